"""`for`, `while`, and the loops of generator expressions."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from surefold.frontend.arrays.elements import is_unevaluated, traits_of
from surefold.frontend.context import INT64, Context, Parallel, UnknownLength, Unreachable
from surefold.frontend.control.generators import Consumer
from surefold.frontend.control.streams import streamed
from surefold.frontend.declared.threads import IN_ORDER
from surefold.frontend.draws.sources import GENERATOR, SEEDED
from surefold.frontend.source.fastmath import regrouped_in
from surefold.frontend.source.liveness import Names, assigned, liveness
from surefold.frontend.statements.assignments import bind
from surefold.frontend.statements.cases import each_case
from surefold.frontend.statements.expressions import condition, conjuncts, evaluate, evaluate_sequence
from surefold.frontend.statements.loop_carried import repeat
from surefold.frontend.statements.merges import Junction, branch
from surefold.frontend.table import implements
from surefold.frontend.values import unpacking
from surefold.frontend.values.conversions import fit
from surefold.frontend.values.model import (
    FALSE,
    Array,
    Counted,
    Cursor,
    Frame,
    Generator,
    Selection,
    Suspended,
    Tuple,
    Value,
    clock,
    integer,
)
from surefold.frontend.values.unpacking import (
    AS_STREAM,
    counted,
    drained,
    items_of,
    opened,
    require_unwritten,
)
from surefold.ir.nodes import For, Kind, Loop, Memory, Op, Order, Region
from surefold.ir.operations import const
from surefold.ir.walk import ops
from surefold.support.abi import MAX_EXTENT

Execute = Callable[[Context, Sequence[ast.stmt]], None]
Visit = Callable[[Value], None]
MAX_LOOP_DEPTH = 48
_TOTAL = "result"  # The variable in which `iterables.folded` keeps a sum.


class Jumps(NamedTuple):
    on_break: Junction
    on_continue: Junction


class _Iteration(NamedTuple):
    """The statement that iterates."""

    carried: Names
    live: Names
    target: ast.expr | None
    regrouped: Names = frozenset()
    is_typed: bool = False  # Its items have a type even if there are none, as in `[0.0 for _ in range(0)]`.


def _carried(cx: Context, node: ast.For | ast.While) -> Names:
    """What the loop assigns and then needs. The rest are forgotten, so that no old value is ever read."""
    frame = cx.frame
    carried = assigned(node) & liveness(frame.function.node).at_top(node)
    stale = assigned(node) - carried
    frame.variables = {name: value for name, value in frame.variables.items() if name not in stale}
    return carried


def _body(cx: Context, node: ast.For | ast.While, leaving: Junction, execute: Execute) -> None:
    frame, going_on = cx.frame, Junction(cx)
    frame.loops.append(Jumps(leaving, going_on))
    try:
        going_on.run(lambda: execute(cx, node.body), liveness(frame.function.node).at_top(node))
    finally:
        frame.loops.pop()


def for_statement(cx: Context, node: ast.For, execute: Execute) -> None:
    live = liveness(cx.frame.function.node).after(node)

    def over(source: ast.expr) -> None:
        if isinstance(source, ast.IfExp):  # Each path gets a loop, since iterators cannot merge.
            branch(
                cx, condition(cx, source.test), lambda: over(source.body), lambda: over(source.orelse), live
            )
        else:
            iterable = evaluate_sequence(cx, source, splits=True)
            each_case(cx, [iterable], lambda case: _for(cx, node, case, execute), live)

    over(node.iter)


def _only_yields(node: ast.For, live: Names) -> bool:
    """Whether it is `yield from`, written out."""
    match node:
        case ast.For(ast.Name(target), _, [ast.Expr(ast.Yield(ast.Name(item)))], []):
            return target == item and item not in live
    return False


def _for(cx: Context, node: ast.For, iterable: Value, execute: Execute) -> None:
    live, leaving = liveness(cx.frame.function.node), Junction(cx)
    if _only_yields(node, live.after(node)) and isinstance(iterable := opened(cx, iterable), Suspended):
        cx.frame.consumer.delegate(iterable)
        return
    carried = _carried(cx, node)
    is_plain = isinstance(iterable, Array | Selection | Counted)

    def visit(item: Value) -> None:
        bind(cx, node.target, item)
        _body(cx, node, leaving, execute)

    def run() -> None:
        _iterate(
            cx,
            iterable,
            _Iteration(
                carried, live.at_top(node), node.target, regrouped_in(node) if is_plain else frozenset()
            ),
            visit,
        )
        execute(cx, node.orelse)

    leaving.run(run, live.after(node), looped=True)


def while_statement(cx: Context, node: ast.While, execute: Execute) -> None:
    live, leaving, span, trusted = liveness(cx.frame.function.node), Junction(cx), cx.span, cx.trusted
    _limit_depth(cx)

    def finish() -> None:
        execute(cx, node.orelse)
        leaving.leave()

    def iteration() -> None:
        # With an exit of its own, a test on which all lanes agree stays a plain branch.
        for test in [node.test] if node.orelse else conjuncts(node.test):
            branch(cx, condition(cx, test), lambda: None, finish)
        _body(cx, node, leaving, execute)

    def run() -> None:
        repeat(
            cx,
            _carried(cx, node),
            iteration,
            lambda body: Loop(body, span, trusted),
            ends=False,
        )

    leaving.run(run, live.after(node), looped=True)


def _limit_depth(cx: Context) -> None:
    if len(cx.loop_path) > MAX_LOOP_DEPTH:
        raise cx.error(f"loops may nest at most {MAX_LOOP_DEPTH} deep", "merge some of them into one")


def _iterate(
    cx: Context, iterable: Value, loop: _Iteration, visit: Visit, order: Order | None = None
) -> None:
    iterable = opened(cx, iterable)
    if isinstance(iterable, Cursor) and order:  # A sum takes all that is left.
        _count(cx, drained(cx, iterable), loop, visit, order)
    elif isinstance(iterable, Cursor):
        _resume(cx, iterable, loop, visit)
    elif isinstance(iterable, Suspended):
        Consumer(cx, loop.carried, visit).consume(iterable)
    elif isinstance(iterable, Generator):
        order = Order.TRUSTED if iterable.regrouped else None

        def each(source: Value, target: ast.expr, inner: Visit, frame: Frame) -> None:
            lazy = is_unevaluated(source) and cx.trusted and not frame.trusted
            snapshots = [(traits_of(source).reads, len(cx.writes))] if lazy else []
            with cx.at(None if frame.trusted else frame.span(iterable.node)):
                own = loop._replace(target=target, is_typed=frame.declaration is not None)
                _iterate(cx, source, own, inner, order)
                require_unwritten(cx, snapshots)

        _generate(cx, iterable, visit, each, loop.live)
    else:
        items = counted(cx, iterable, streaming=True)
        if items.unrolled:
            for index in range(items.start.attr, items.stop.attr):
                with cx.heap.copy(index):
                    visit(items.item(const(index)))
        elif items.axes and not order:
            _nest(cx, items.axes, loop, visit, ())
        elif items.more and order and not items.streams:
            _count_unchanged(cx, items, loop, visit, order)
        elif items.more:
            _while_more(cx, items, loop, visit)
        else:
            _count(cx, items, loop, visit, order)
        require_unwritten(cx, [each for each in items.snapshots if not (items.more and _on_heap(each[0]))])
        unpacking.finish(cx, items)


def _nest(
    cx: Context, axes: tuple[Counted, ...], loop: _Iteration, visit: Visit, place: tuple[Value, ...]
) -> None:
    """A loop for each axis, so that no index need be found by dividing."""
    if len(place) == len(axes):
        return visit(Tuple(place))
    names = loop.target.elts if isinstance(loop.target, ast.Tuple) else []
    own = loop._replace(target=names[len(place)] if len(names) == len(axes) else None)
    return _count(cx, axes[len(place)], own, lambda at: _nest(cx, axes, loop, visit, (*place, at)), None)


def _on_heap(memories: frozenset[Memory]) -> bool:
    return all(memory.origin == "heap" for memory in memories)


def _count_unchanged(cx: Context, items: Counted, loop: _Iteration, visit: Visit, order: Order) -> None:
    """The grouping of a sum depends on how many terms it has, so its container may not change size."""
    more, problem = items.more, "a container changed size during a sum over it"
    assert more

    def item(index: Op) -> Value:
        cx.limit(more(index), "RuntimeError", problem)
        return items.item(index)

    _count(cx, replace(items, item=item), loop, visit, order)
    cx.limit(cx.op("not", more(items.stop)), "RuntimeError", problem)


def _while_more(cx: Context, items: Counted, loop: _Iteration, visit: Visit) -> None:
    """The body may change the container, so each step asks whether there is another item."""
    done, more = Junction(cx), items.more
    assert more

    def item(index: Op) -> Value:
        branch(cx, more(index), lambda: None, done.leave)
        return items.item(index)

    def run() -> None:
        _count(cx, replace(items, stop=const(MAX_EXTENT), item=item), loop, visit, None)
        cx.require(FALSE, "raise", "MemoryError", "a container cannot be so large")
        raise Unreachable

    done.run(run, loop.live, looped=True)


def _resume(cx: Context, cursor: Cursor, loop: _Iteration, visit: Visit) -> None:
    """The body may leave early, or take items itself, so each step starts from the cursor's position."""
    items = cursor.items

    def step(_: Value) -> None:
        index = cx.op("assume", cx.get(cursor.position), attr=INT64)

        def take() -> None:
            cx.set(cursor.position, cx.op("add", index, 1))
            visit(items.item(index))

        branch(cx, cx.op("lt", index, items.stop), take, lambda: None, loop.live)

    _count(cx, Counted(cx.get(cursor.position), items.stop, integer), loop, step, None)


def _count(cx: Context, items: Counted, loop: _Iteration, visit: Visit, order: Order | None) -> None:
    _limit_depth(cx)
    start, stop = fit(cx, items.start, "int64"), fit(cx, items.stop, "int64")
    if start.code == stop.code == "const" and start.attr >= stop.attr and cx.trusted and not loop.is_typed:
        return
    node = For(start, start, stop, [], items.order, items.label, cx.span, user=not cx.trusted)
    node.regrouped = loop.regrouped
    around, place, written = cx.pranges, len(cx.region), len(cx.writes)
    # Without `parallel=True`, Numba's prange draws as a range does.
    draws_in_order = bool(cx.frame.declaration and not cx.frame.declaration.is_parallel)
    draws_in_order |= bool(cx.frame.declaration and (SEEDED, cx.span) in cx.lessons)
    # Nor has a declared function asked for threads in its array operations.
    author = next((frame.declaration for frame in reversed(cx.frames) if not frame.trusted), None)
    node.is_optional = draws_in_order or bool(
        cx.trusted and author and not author.is_parallel and items.order is not Order.PRANGE
    )

    def body() -> None:
        index = node.index = Op("index", Kind.INT, span=node.span)  # Made here, so it counts as inside.
        cx.known[index] = max(cx.interval(start)[0], INT64[0]), min(cx.interval(stop)[1], INT64[1]) - 1
        if items.order is Order.PRANGE and not draws_in_order:
            cx.pranges = [*around, Parallel(index, clock())]
        item = items.item(index)
        if node.span and (node.user or order):
            node.name = _variable_holding(index, loop.target, item) or node.name or _step_of(loop.target)
        visit(item)

    def finished(region: Region) -> For:
        node.body = region
        names = {memory.name for memory in cx.writes[written:]}
        if (draws_in_order and GENERATOR in names) or (node.user and IN_ORDER in names):
            node.order = Order.SERIAL
        changed = (cx.heap.owners[op.attr.memory].root for op in ops(region, "put"))
        is_shared = items.order is Order.PRANGE and any(node.span not in kind.scopes for kind in changed)
        node.owns_objects = items.order is not Order.SERIAL and not is_shared
        if order and not any(
            op.code == "store" or op.effects.in_order for op in ops(region) if not op.effects.heap
        ):
            node.order = order
        elif order:  # The terms keep their order, but not their grouping.
            node.regrouped |= {_TOTAL}
        return node

    outer, scopes = cx.parallel_since, cx.scopes
    cx.scopes |= {node.span} if items.order is Order.PRANGE else frozenset()
    cx.parallel_since = clock() if items.order is Order.PRANGE else outer
    try:
        repeat(cx, loop.carried, body, finished)
        for added in cx.pranges[len(around) :]:
            cx.region[place:place], node.body[:0] = added.before, added.at_top
            cx.region += added.after
    finally:
        cx.parallel_since, cx.pranges, cx.scopes = outer, around, scopes


def _variable_holding(index: Op, target: ast.expr | None, item: Value) -> str | None:
    if isinstance(target, ast.Tuple) and isinstance(item, Tuple) and item.items:
        return _variable_holding(index, target.elts[0], item.items[0])
    return target.id if isinstance(target, ast.Name) and getattr(item, "op", None) is index else None


def _step_of(target: ast.expr | None) -> str | None:
    """For a loop whose variable is not its index."""
    return f"step {{}} of the loop over {target.id}" if isinstance(target, ast.Name) else None


Each = Callable[[Value, ast.expr, Visit, Frame], None]


def _generate(cx: Context, generator: Generator, visit: Visit, each: Each, live: Names | None) -> None:
    """Visits the generator's items. Its own expressions are evaluated in a frame of their own."""
    home, clauses = generator.frame, generator.node.generators
    frame = Frame(home.function, {}, home.caller, home, is_generator=True)
    frame.wraps = generator.node.elt in cx.wrapping_text or bool(home.declaration and home.declaration.wraps)

    def clause(k: int) -> None:
        if k == len(clauses):
            with cx.within(frame):
                item = evaluate(cx, generator.node.elt)
            return visit(item)
        with cx.within(frame):
            source = evaluate_sequence(cx, clauses[k].iter) if k else generator.first

        def take(item: Value) -> None:
            with cx.within(frame):
                bind(cx, clauses[k].target, item)
            test(k, 0)

        return each(source, clauses[k].target, take, frame)

    def test(k: int, n: int) -> None:
        if n == len(clauses[k].ifs):
            return clause(k + 1)
        with cx.within(frame):
            passes = condition(cx, clauses[k].ifs[n])
        if live is None and passes.code != "const":
            raise cx.error(
                "the length of this tuple would be known only as the code runs", "use a list", UnknownLength
            )
        branch(cx, passes, lambda: test(k, n + 1), lambda: None, live)
        return None

    clause(0)


@implements(AS_STREAM.value)
def _as_stream(cx: Context, source: Value) -> Value:
    loop = _Iteration(frozenset(), frozenset(cx.frame.variables), None)
    return streamed(cx, lambda visit: _iterate(cx, source, loop, visit))


def unrolled(cx: Context, generator: Generator) -> Tuple:
    """`tuple(generator)`."""
    found: list[Value] = []

    def each(source: Value, target: ast.expr, visit: Visit, frame: Frame) -> None:
        for index, item in enumerate(items_of(cx, source)):
            with cx.heap.copy(index):
                visit(item)

    _generate(cx, generator, found.append, each, None)
    return Tuple(tuple(found))


def sample(cx: Context, iterable: Value) -> list[Value]:
    """Items of every type that it gives. Nothing runs."""
    found: list[Value] = []
    variables = cx.frame.variables
    with cx.trial(sketch=True):
        _iterate(cx, iterable, _Iteration(frozenset(), frozenset(), None), found.append)
    cx.frame.variables = variables
    return found
