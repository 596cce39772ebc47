"""Scratch arrays inside kernels. Each block and each thread has an arena, which the launch provides.

A thread lists the arrays that it holds in its own context. Threads that are together all make the same
choices, and so agree on an address without meeting. A full arena fails the kernel, which is launched again.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from surefold.backend.cuda.context import KernelContext, header
from surefold.backend.llvm import memory
from surefold.backend.llvm.context import CONTEXT
from surefold.backend.llvm.writer import Function, Module, Value, constant
from surefold.ir.nodes import For, Kind, Loop, Op, Region
from surefold.ir.walk import carried_cells, ops, walk
from surefold.runtime.cuda.protocol import BLOCK_ARENA_FULL, THREAD_ARENA_FULL
from surefold.support.abi import CONTEXT_RESERVED, CONTEXT_SITE, CONTEXT_VALUES, WORD

_BASE, _CAPACITY, _SITE, _SERIAL, _HELD, _TABLE = (CONTEXT_RESERVED + WORD * k for k in range(6))
_START, _END, _AGE, _ENTRY = (WORD * k for k in range(4))
_ALIGNMENT = 16
_MOST_LOCAL_BYTES = 2048  # The driver reserves this much for every thread that the GPU can hold.
_MOST_SHARED_BYTES = 20480


def fixed_allocations(region: Region, spread: frozenset[For], together: bool) -> set[Op]:
    """Those that go in a thread's stack or the block's shared memory."""
    small, found = memory.stack_allocations(region), set()
    apart = {op for loop in spread for op in ops(loop.body, "allocate")}
    room = {False: _MOST_LOCAL_BYTES, True: _MOST_SHARED_BYTES}
    for op in ops(region, "allocate"):
        is_shared = together and op not in apart
        if op in small and op.args[0].attr <= room[is_shared]:
            room[is_shared] -= op.args[0].attr + _ALIGNMENT
            found.add(op)
    return found


def context_size(region: Region) -> int:
    """Each allocation is held once, and once more for each variable that carries an array round a loop."""
    loops = (node for node in walk(region) if isinstance(node, For | Loop))
    carried = sum(cell.kind is Kind.ADDRESS for loop in loops for cell in carried_cells(loop.body))
    return _TABLE + _ENTRY * (carried + len(list(ops(region, "allocate"))))


def begin(c: KernelContext) -> None:
    c.allocates = True
    for define in (_define_allocate, _define_mark, _define_release):
        define(c.unit.module)
    for field in (_SERIAL, _HELD):
        c.f.store(c.f.offset(CONTEXT, field), constant(0))
    use(c)


def use(c: KernelContext) -> None:
    """From now on, the block's arena if its threads are together, and otherwise the thread's."""
    if not c.allocates:
        return
    f = c.f
    common, own = header(f, "block_arena"), header(f, "thread_arena")
    base = f.binary("mul", c.block, f.binary("add", common, f.binary("mul", own, c.threads)))
    base = f.binary("add", header(f, "arena"), base)
    if not c.together:
        base = f.binary("add", base, f.binary("add", common, f.binary("mul", own, c.thread)))
    capacity, site = (common, BLOCK_ARENA_FULL) if c.together else (own, THREAD_ARENA_FULL)
    for field, value in ((_BASE, base), (_CAPACITY, capacity), (_SITE, constant(site))):
        f.store(f.offset(CONTEXT, field), value)


def allocate(c: KernelContext, op: Op) -> Value:
    f, (storage, zeroed) = c.f, op.attr
    if op in c.unit.on_stack:
        address = c.shared(op.args[0].attr) if c.together else f.stack(op.args[0].attr + WORD)
    else:
        address = memory.allocate(c, Op(op.code, op.kind, op.args, (storage, False), op.span))
    if zeroed:
        first, stride = (c.thread, c.threads) if c.together else (constant(0), constant(1))
        size, word = c.word(op.args[0]), f.variable(first)
        if c.together:
            c.barrier()
        with f.repeat() as after:
            place = f.binary("mul", f.get(word), WORD)
            f.leave_unless(f.compare("ult", place, size), after)
            f.store(f.offset(address, place), constant(0))
            f.set(word, f.binary("add", f.get(word), stride))
        if c.together:
            c.barrier()
    return address


def _helper(module: Module, result: str, name: str, parameters: str = "") -> Function:
    """Never inlined: arrays that share an address in turn have different alias notes."""
    module.globals[name] = ""
    return Function(module, f"internal {result} @{name}({CONTEXT}{parameters}) noinline nounwind")


def _word(f: Function, record: Value, field: int) -> Value:
    return f.load(f.offset(record, field), "i64")


def _entry(f: Function, number: Value) -> Value:
    return f.offset(f.offset(CONTEXT, _TABLE), f.binary("mul", number, _ENTRY))


@contextmanager
def _each_entry(f: Function) -> Iterator[Value]:
    with f.count(constant(0), _word(f, CONTEXT, _HELD)) as number:
        yield _entry(f, number)


def _define_allocate(module: Module) -> None:
    """First fit."""
    f, asked = _helper(module, "ptr", "sf_allocate", ", i64 %asked, i64 %zeroed"), Value("i64", "%asked")
    size = f.binary("and", f.binary("add", asked, _ALIGNMENT), -_ALIGNMENT)
    base, again = _word(f, CONTEXT, _BASE), f.label()
    candidate = f.variable(base)
    f.at(again)
    start = f.get(candidate)
    end = f.binary("add", start, size)
    needed = f.binary("sub", end, base)
    with f.when(f.compare("ugt", needed, _word(f, CONTEXT, _CAPACITY))):
        f.store(f.offset(CONTEXT, CONTEXT_SITE), _word(f, CONTEXT, _SITE))
        f.store(f.offset(CONTEXT, CONTEXT_VALUES), asked)
        f.store(f.offset(CONTEXT, CONTEXT_VALUES + WORD), needed)
        f.end("ret ptr null")
    with _each_entry(f) as entry:
        taken_until = _word(f, entry, _END)
        meets = f.compare("ult", _word(f, entry, _START), end), f.compare("ult", start, taken_until)
        with f.when(f.binary("and", *meets)):
            f.set(candidate, taken_until)
            f.jump(again)
    held, serial = _word(f, CONTEXT, _HELD), f.binary("add", _word(f, CONTEXT, _SERIAL), 1)
    for field, value in ((_START, start), (_END, end), (_AGE, serial)):
        f.store(f.offset(_entry(f, held), field), value)
    f.store(f.offset(CONTEXT, _HELD), f.binary("add", held, 1))
    f.store(f.offset(CONTEXT, _SERIAL), serial)
    f.end(f"ret {f.cast('inttoptr', start, 'ptr')}")


def _define_mark(module: Module) -> None:
    f = _helper(module, "i64", "sf_mark")
    f.end(f"ret {_word(f, CONTEXT, _SERIAL)}")


def _define_release(module: Module) -> None:
    f = _helper(module, "i64", "sf_release", ", i64 %mark, ptr %kept, i64 %count")
    held = f.variable(constant(0))
    with _each_entry(f) as entry:
        start, end, age = (_word(f, entry, field) for field in (_START, _END, _AGE))
        stays = f.variable(f.compare("sle", age, Value("i64", "%mark")))
        with f.count(constant(0), Value("i64", "%count")) as position:
            kept = f.load(f.offset(Value("ptr", "%kept"), f.binary("mul", position, WORD)), "i64")
            holds = f.compare("ult", f.binary("sub", kept, start), f.binary("sub", end, start))
            f.set(stays, f.binary("or", f.get(stays), holds))
        with f.when(f.get(stays)):
            for field, value in ((_START, start), (_END, end), (_AGE, age)):
                f.store(f.offset(_entry(f, f.get(held)), field), value)
            f.set(held, f.binary("add", f.get(held), 1))
    f.store(f.offset(CONTEXT, _HELD), f.get(held))
    f.end("ret i64 0")
