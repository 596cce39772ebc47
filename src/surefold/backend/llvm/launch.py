"""A threaded loop: its body becomes a task function, and the tasks' shares of a fold are merged in order."""

from itertools import accumulate

from surefold.analysis.costs import INSTRUCTIONS_PER_NANOSECOND
from surefold.backend.llvm.context import CONTEXT, Context
from surefold.backend.llvm.loops import outer_sites, run
from surefold.backend.llvm.sums import accumulator
from surefold.backend.llvm.writer import Function, Module, Value, constant
from surefold.ir.nodes import Cell, Fold, For, Kind, Op
from surefold.ir.walk import defined, free_values, ops, walk
from surefold.support.abi import MAX_TASKS, WORD
from surefold.support.sum_tree import LEAF

_ENVIRONMENT = Value("ptr", "%environment")
_GRAIN, _HEAD = 2 * WORD, 3 * WORD  # An environment starts with the start, the stop and the grain.
_MOST_IN_LINE = 24  # Nodes.
_SHORT_JOB = 500.0  # Nanoseconds.
_SUBTREES_PER_TASK = 8  # Their size is a power of two, so it takes several each to share work evenly.


def launch(c: Context, loop: For) -> None:
    f = c.f
    # An array statement in a loop is often so short that even a call would cost as much.
    if not (c.depth and not loop.user and sum(1 for _ in walk(loop.body)) <= _MOST_IN_LINE):
        return _in_tasks(c, loop)
    assert loop.schedule.work
    done = f.label()
    with f.when(f.compare("olt", c.read(loop.schedule.work), _SHORT_JOB)):
        run(c, loop, c.word(loop.start), c.word(loop.stop))
        f.jump(done)
    _in_tasks(c, loop)
    return f.at(done)


def _in_tasks(c: Context, loop: For) -> None:
    f = c.f
    start, stop = c.word(loop.start), c.word(loop.stop)
    folds: list[Fold] = list(dict.fromkeys(site.attr for site in outer_sites(loop.body)))
    captured, cells = captured_by(c, loop)
    with f.when(f.compare("slt", start, stop)):
        assert loop.schedule.work
        work = f.intrinsic("minnum", f.intrinsic("maxnum", c.read(loop.schedule.work), 0.0), 1e15)
        nanoseconds = f.cast("fptosi", work, "i64")
        passed = [c.values[op] for op in captured] + [f.get(c.slot(cell)) for cell in cells]
        name, share = _task(c, loop, folds, captured, cells, passed)
        stride = record_size([value for part in share for value in part])
        shares = f.stack(MAX_TASKS * stride)
        environment = f.stack(_HEAD + record_size([shares, *passed]), 64)
        write_record(f, environment, [start, stop])
        write_record(f, f.offset(environment, _HEAD), [shares, *passed])
        width = constant(loop.schedule.lanes.width if loop.schedule.lanes else 1)
        if loop.verdict.guard:
            width = f.select(c.read(loop.verdict.guard), width, 0)
        spreader = _spreader(f.module, any(fold.operator == "tree" for fold in folds))
        tasks = f.call(spreader, [CONTEXT, Value("ptr", f"@{name}"), environment, nanoseconds, width], "i64")
        f.leave_unless(f.compare("ne", tasks, 0), c.failed, usually=True)
        c.spend(f.binary("mul", nanoseconds, INSTRUCTIONS_PER_NANOSECOND), poll=False)
        if folds:
            with f.count(constant(0), tasks) as task:
                values = iter(read_record(f, f.offset(shares, f.binary("mul", task, stride)), sum(share, [])))
                for fold, part in zip(folds, share, strict=True):
                    c.accumulators[fold].merge([next(values) for _ in part])


def _ceiling(f: Function, count: Value, size: Value) -> Value:
    return f.binary("add", f.binary("udiv", f.binary("sub", count, 1), size), 1)


def _spreader(module: Module, has_tree: bool) -> str:
    """The function that cuts a loop into tasks and runs them. It gives their number, or zero if one fails.

    A task is whole steps of `width` iterations. With a width of zero there is only one.
    """
    name = "sf.spread" + ".tree" * has_tree
    if name in module.globals:
        return name
    module.globals[name] = ""
    task, nanoseconds, width = Value("ptr", "%task"), Value("i64", "%nanoseconds"), Value("i64", "%width")
    parameters = ", ".join(map(str, (CONTEXT, task, _ENVIRONMENT, nanoseconds, width)))
    f = Function(module, f"internal i64 @{name}({parameters}) noinline nounwind")
    start, stop = read_record(f, _ENVIRONMENT, [width, width])
    count = f.binary("sub", stop, start)
    asked = [CONTEXT, f.intrinsic("umin", count, 2**62), nanoseconds]
    wanted = f.call("sf_tasks", asked, "i64", traits="nounwind")
    with f.when(f.binary("and", f.compare("sgt", wanted, 1), f.compare("ne", width, 0))):
        grain = _tree_grain(f, count, wanted) if has_tree else _grain(f, count, wanted, width)
        with f.when(f.compare("ult", grain, count)):
            f.store(f.offset(_ENVIRONMENT, _GRAIN), grain)
            tasks = _ceiling(f, count, grain)
            launched = [CONTEXT, task, _ENVIRONMENT, tasks, nanoseconds]
            status = f.call("sf_launch", launched, "i64", traits="nounwind")
            f.end(f"ret {f.select(f.compare('eq', status, 0), tasks, 0)}")
    f.store(f.offset(_ENVIRONMENT, _GRAIN), count)
    status = f.new(f"call i64 %task({CONTEXT}, {_ENVIRONMENT}, i64 0)", "i64")
    f.end(f"ret {f.resize(f.compare('eq', status, 0), 64, False)}")
    return name


def _grain(f: Function, count: Value, tasks: Value, width: Value) -> Value:
    """How many iterations make a task."""
    size = _ceiling(f, count, tasks)
    whole_steps = f.binary("mul", _ceiling(f, size, width), width)
    return f.select(f.compare("ugt", count, width), whole_steps, size)


def _tree_grain(f: Function, count: Value, tasks: Value) -> Value:
    """As `_grain`, but a power of two, so that each task is a subtree of the sum."""
    subtrees = f.intrinsic("umin", f.binary("mul", tasks, _SUBTREES_PER_TASK), MAX_TASKS)
    least = f.binary("sub", f.intrinsic("umax", _ceiling(f, count, subtrees), LEAF), 1)
    return f.binary("add", f.binary("lshr", constant(-1), f.intrinsic("ctlz", least, constant(0, "i1"))), 1)


def captured_by(c: Context, loop: For) -> tuple[list[Op], list[Cell]]:
    wanted = (
        free_values(loop.body)
        + [index for _, index in c.named_loops]
        + [loop.verdict.guard] * bool(loop.verdict.guard)
    )
    inside = defined(loop.body)
    for node in walk([loop]):  # Simplifying a vector form may have reached back to the operands of those.
        if isinstance(node, For) and node.schedule.lanes:
            used = free_values(node.schedule.lanes.prologue + node.schedule.lanes.body)
            wanted += [op for op in used if op not in inside and op is not node.schedule.lanes.index]
    parts = (part for op in wanted if op for part in (op.args if op.kind is Kind.BUFFER else [op]))
    captured = [op for op in dict.fromkeys(parts) if op.code != "const" and op is not loop.index]
    assigned = {op.attr for op in ops(loop.body, "set")}
    return captured, list(dict.fromkeys(op.attr for op in ops(loop.body, "get") if op.attr not in assigned))


def _task(
    outer: Context, loop: For, folds: list[Fold], captured: list[Op], cells: list[Cell], passed: list[Value]
) -> tuple[str, list[list[Value]]]:
    """Emit the task function. Gives its name and the types of each fold's share."""
    module = outer.unit.module
    name = f"task{len(module.functions)}"
    module.globals[name] = ""
    c = Context(
        outer.unit,
        f"internal i64 @{name}(ptr %context, ptr noalias %environment, i64 %task) noinline nounwind",
    )
    f, task, word = c.f, Value("i64", "%task"), constant(0)
    start, stop, grain, shares, *values = read_record(f, _ENVIRONMENT, [word, word, word, CONTEXT, *passed])
    c.values.update(zip(captured, values, strict=False))
    for cell, value in zip(cells, values[len(captured) :], strict=True):
        f.set(c.slot(cell), value)
    c.named_loops = outer.named_loops
    for fold in folds:
        c.accumulators[fold] = accumulator(c, fold)
        c.accumulators[fold].open(None)
    first = f.binary("add", start, f.binary("mul", task, grain))
    run(c, loop, first, f.binary("add", first, f.intrinsic("umin", f.binary("sub", stop, first), grain)))
    share = [c.accumulators[fold].share() for fold in folds]
    write_record(f, f.offset(shares, f.binary("mul", task, record_size(sum(share, [])))), sum(share, []))
    c.finish()
    return module.shared(name, f), share


def _offsets(values: list[Value]) -> list[int]:
    """Of each value in a record, and then of its end."""
    return list(accumulate((max(8, value.bits // 8) for value in values), initial=0))


def record_size(values: list[Value]) -> int:
    return _offsets(values)[-1]


def write_record(f: Function, record: Value, values: list[Value]) -> None:
    for value, offset in zip(values, _offsets(values), strict=False):
        f.store(f.offset(record, offset), value)


def read_record(f: Function, record: Value, models: list[Value]) -> list[Value]:
    places = zip(models, _offsets(models), strict=False)
    return [f.load(f.offset(record, offset), model.element) for model, offset in places]
