"""A generator whose items are taken one at a time, as by `next` or `zip`.

It is translated once, and made a state machine. Each request for an item runs a copy of that.
"""

import ast
from collections.abc import Callable

from surefold.frontend.context import Context, Detached, Retranslate
from surefold.frontend.control.channels import Channel
from surefold.frontend.control.faults import ARITHMETIC_ERRORS
from surefold.frontend.control.handlers import Handler, handling, is_awaited
from surefold.frontend.source.liveness import parameters
from surefold.frontend.values.model import ZERO, Counted, Frame, Stream, Value, clock
from surefold.ir.nodes import Attempt, Block, Cell, Kind, Memory, Op, Region
from surefold.ir.operations import const
from surefold.ir.resuming import FINISHED, resumable
from surefold.ir.walk import carried_cells, clone, recursive_loops, regions, walk
from surefold.support.abi import MAX_EXTENT

Visit = Callable[[Value], None]


def streamed(cx: Context, loop: Callable[[Visit], None]) -> Stream:
    """`loop(visit)` translates a loop over the items."""
    return Stream(_Machine(cx, loop).counted)


class _Machine:
    def __init__(self, cx: Context, loop: Callable[[Visit], None]) -> None:
        self._cx, self._position = cx, Cell(Kind.INT, "position")
        self._items, stops = Channel(cx, "an item", clock()), list[Block]()

        def visit(item: Value) -> None:
            self._items.send(item)
            stops.append(Block([]))
            cx.add(stops[-1])

        variables, written = cx.frame.variables, len(cx.writes)
        # A clause around some later request may await an arithmetic error, which must then be tested for.
        self._lessons = {kind: ("awaited", cx.span, kind) for kind in ARITHMETIC_ERRORS}
        awaited = tuple(kind for kind, lesson in self._lessons.items() if lesson in cx.lessons)
        awaiting, outer = Handler(cx.frame, awaited, cx.never), cx.detached
        self._detached = cx.detached = Detached(clock(), outer.reads if outer else {})
        cx.frame.variables = dict(variables)
        try:
            with cx.into([]) as body, handling(cx, [*cx.handlers, awaiting, None]), cx.path():
                loop(visit)
        finally:
            cx.frame.variables, cx.detached = variables, outer
        if any(node in stops for each in recursive_loops(body) for node in walk(each.body)):
            raise cx.error(
                "a recursive generator cannot be advanced one item at a time",
                "loop over it directly, or make a list of its items first",
            )
        while not self._items.settle(set(walk(body))):
            pass
        self._writes = cx.writes[written:]
        self._machine = resumable(body, stops, self._position)
        _clear(cx, dict.fromkeys([self._position, *carried_cells(self._machine), *self._items.cells]))

    def counted(self) -> Counted:
        """The items from now on. Each use keeps its latest item to itself, as `zip(items, items)` needs."""
        cx, (own, take) = self._cx, self._items.branched()
        take()

        def more(index: Op) -> Op:
            for kind, lesson in self._lessons.items():
                if is_awaited(cx, kind) and lesson not in cx.lessons:
                    raise Retranslate(lesson)
            _refuse_rebound(cx, self._detached.reads)
            cx.spend(sum(1 for _ in walk(self._machine)))
            cx.region += _with_handlers(cx, clone(self._machine, {}))
            cx.writes += self._writes
            take()
            return cx.op("ne", cx.get(self._position), FINISHED)

        def item(index: Op) -> Value:
            return own.receive() if own.is_known else cx.never()

        return Counted(ZERO, const(MAX_EXTENT), item, more=more, streams=True)


def _clear(cx: Context, cells: dict[Cell, None]) -> None:
    nowhere = cx.op("allocate", 0, attr=(Memory("nothing", "uint8", "fresh"), False))
    for cell in cells:
        zero = const(False if cell.kind is Kind.BOOL else 0, cell.kind)
        cx.set(cell, nowhere if cell.kind is Kind.ADDRESS else zero)


def _with_handlers(cx: Context, region: Region) -> Region:
    """Its checks are made again, for the handlers that stand around this request."""
    if not cx.handlers:
        return region
    with cx.into([]) as made:
        for node in region:
            if isinstance(node, Op) and node.code == "check":
                with cx.at(node.span):
                    cx.check(node.args[0], node.attr, *node.args[1:])
                continue
            for part in (node.fallback,) if isinstance(node, Attempt) else regions(node):
                part[:] = _with_handlers(cx, part)
            cx.add(node)
    return made


def _refuse_rebound(cx: Context, reads: dict[tuple[Frame, str], Value]) -> None:
    for (frame, name), value in reads.items():
        node = frame.function.node
        stores = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        is_fixed = sum(each.id == name for each in stores) + (name in parameters(node)) <= 1
        if not is_fixed and frame.variables.get(name) is not value:
            raise cx.error(
                f"this generator reads `{name}`, which may change between its items",
                f"pass `{name}` to a generator function as an argument",
            )
