"""Branches and jumps: where paths meet, the values that differ pass through cells."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, NoReturn

from surefold.frontend.arrays.elements import evaluated
from surefold.frontend.arrays.holding import release
from surefold.frontend.context import INT64, Context, Unreachable
from surefold.frontend.statements.merge_forms import Part, is_conflict
from surefold.frontend.statements.unification import Visible, meet_as_floats, unify
from surefold.frontend.values import mixed
from surefold.frontend.values.arithmetic import either
from surefold.frontend.values.conversions import category
from surefold.frontend.values.model import NONE, STATE, UNBOUND, Instance, Number, Poison, Value, clock
from surefold.ir.nodes import Attempt, Block, Cell, Exit, If, Kind, Memory, Op, Region
from surefold.ir.operations import is_const, same
from surefold.ir.walk import regions
from surefold.support.abi import Span

Action = Callable[[], Value | None]
Names = Container[str] | None  # The variables that are still needed, or None for all.
_MOST_SPECULATED = 12


class Edge(NamedTuple):
    code: Region  # Where the code that leads to the merge goes on.
    variables: dict[str, Value]
    value: Value
    span: Span | None = None


def visible_since(cx: Context, start: int) -> Visible:
    return lambda op: op.serial < start or op.code == "const" or op in cx.everywhere


def merged_memory(name: str, sources: list[Memory], point: object) -> Memory:
    overlaps = any(source.overlaps_itself for source in sources)
    return Memory(
        name or sources[0].name, sources[0].dtype, "merge", sources, point=point, overlaps_itself=overlaps
    )


def merge(cx: Context, edges: Sequence[Edge], start: int, live: Names, looped: bool = False) -> Value:
    """Sets cells on each edge and reads them here. What was made before `start` needs none."""
    point = object()
    visible = visible_since(cx, start)

    def through_cell(name: str, pieces: Sequence[Part]) -> Part:
        ops = [piece for piece in pieces if isinstance(piece, Op)]
        if not ops:
            return merged_memory(name, [piece for piece in pieces if isinstance(piece, Memory)], point)
        shared = next(filter(visible, ops), None)
        if shared and all(same(shared, op) for op in ops):
            return shared
        cell = Cell(ops[0].kind, name)
        for edge, op in zip(edges, ops, strict=True):
            with cx.into(edge.code):
                cx.set(cell, op)
        return cx.get(cell)

    def merged(name: str, values: list[Value]) -> Value:
        if any(value is not values[0] for value in values) or getattr(values[0], "born", 0) > start:
            for k, edge in enumerate(edges):
                with cx.into(edge.code):
                    values[k] = evaluated(cx, release(cx, values[k]))
        form = unify(cx, values, start, visible, looped)
        cx.has_conflict |= is_conflict(form) and not any(isinstance(value, Poison) for value in values)
        splits = []
        for edge, value in zip(edges, values, strict=True):
            with cx.into(edge.code):
                splits.append(form.split(cx, value))
        return form.join(cx, (through_cell(name, pieces) for pieces in zip(*splits, strict=True)))

    names = dict.fromkeys(
        n for edge in edges for n in edge.variables if live is None or n in live or n == STATE
    )
    variables = {name: merged(name, [edge.variables.get(name, UNBOUND) for edge in edges]) for name in names}
    value = merged("", [edge.value for edge in edges])
    cx.frame.variables = variables
    return value


def _follow(cx: Context, paths: Sequence[tuple[Region, Action]]) -> list[Edge]:
    """Translates each path from the present variables, and gives those that reach their end."""
    frame, edges = cx.frame, []
    before = frame.variables
    for region, action in paths:
        frame.variables = dict(before)
        with cx.into(region), cx.path():
            value = action() or NONE
            edges.append(Edge(region, frame.variables, value))
    return edges


def branch(cx: Context, condition: Op, then: Action, otherwise: Action, live: Names = None) -> Value:
    if condition.code == "const":
        return (then if condition.attr else otherwise)() or NONE
    start, before = clock(), cx.frame.variables
    node = If(condition, [], [])
    edges = _follow(cx, [(node.then, then), (node.otherwise, otherwise)])
    if len(edges) == 1:
        return _continue_along(cx, node, edges[0])
    if edges and all(edge.variables == before and _is_harmless(cx, edge.code) for edge in edges):
        first, second = edges[0].value, edges[1].value
        if (
            isinstance(first, Number)
            and isinstance(second, Number)
            and category(first.dtype) == category(second.dtype)
            and not meet_as_floats(cx, first, second)
            and Instance not in (type(first), type(second))
            and not mixed.meet(cx, (first, second))
        ):
            cx.region += node.then + node.otherwise
            return either(cx, condition, first, second)
    cx.add(node)
    if not edges:
        raise Unreachable
    return merge(cx, edges, start, live)


def _is_harmless(cx: Context, region: Region) -> bool:
    return len(region) <= _MOST_SPECULATED and all(
        isinstance(op, Op) and op.effects.speculatable and (op.kind is not Kind.INT or cx.lies_in(op, INT64))
        for op in region
    )


def _continue_along(cx: Context, node: If, edge: Edge) -> Value:
    """The other path has left, so this one goes on after the If, where its values stay visible."""
    taken = edge.code is node.then
    ended = node.otherwise if taken else node.then
    leaves = cx.op("not", node.condition) if taken else node.condition
    last = ended[-1] if ended else None
    if (
        isinstance(last, Op)
        and last.code == "check"
        and is_const(last.args[0], False)
        and _is_harmless(cx, ended[:-1])
    ):
        cx.region += ended[:-1]
        with cx.at(last.span):
            cx.check(cx.op("not", leaves), last.attr, *last.args[1:])
    else:
        cx.add(If(leaves, ended, []))
    cx.region += edge.code
    cx.frame.variables = edge.variables
    return edge.value


def attempt(cx: Context, body: Action, fallback: Action, live: Names) -> None:
    start, node = clock(), Attempt([], [])
    edges = _follow(cx, [(node.body, cx.unhandled()(body)), (node.fallback, fallback)])
    cx.add(node)
    if not edges:
        raise Unreachable
    merge(cx, edges, start, live)


class Junction:
    """The end of a block, which `break`, `continue` or `return` jumps to."""

    def __init__(self, cx: Context) -> None:
        self._cx = cx
        self._block = Block([])
        self._start = clock()
        self._edges: dict[Exit, Edge] = {}

    def leave(self, value: Value = NONE) -> NoReturn:
        jump = Exit(self._block)
        self._cx.add(jump)
        self._edges[jump] = Edge([], self._cx.frame.variables, value, self._cx.span)
        raise Unreachable

    def run(self, body: Action, live: Names, looped: bool = False) -> Value:
        return self.close(self.gather(body), live, looped)

    def gather(self, body: Action) -> list[Edge]:
        """Translates the block, and gives the edges to its end. The one that needs no jump is first."""
        fell_through = False
        with self._cx.into(self._block.body), self._cx.path():
            body()
            fell_through = True
            self.leave()
        if (
            self._edges.keys() - self._block.body[-1:]
        ):  # Some may be in code that a loop tried and threw away.
            self._edges = {jump: self._edges[jump] for _, jump in self._exits(self._block.body)}
        edges = list(self._edges.values())
        return edges[::-1] if fell_through else edges

    def close(self, edges: list[Edge], live: Names, looped: bool = False) -> Value:
        cx, body = self._cx, self._block.body
        if len(edges) == 1 and body[-1] in self._edges:
            cx.region += body[:-1] + edges[0].code
            cx.frame.variables = edges[0].variables
            return edges[0].value
        with cx.into([]) as after:
            value = merge(cx, edges, self._start, live, looped) if edges else None
        for region, jump in self._exits(body) if edges else ():
            region[-1:-1] = self._edges[jump].code
        self._straighten(body)
        cx.region += [self._block, *after] if self._exits(body) else body + after
        if value is None:
            raise Unreachable
        return value

    def _exits(self, region: Region) -> list[tuple[Region, Exit]]:
        found = [
            jump
            for node in region
            if type(node) is not Op
            for inner in regions(node)
            for jump in self._exits(inner)
        ]
        last = region[-1] if region else None
        return [*found, (region, last)] if isinstance(last, Exit) and last.block is self._block else found

    def _leaves(self, region: Region) -> bool:
        last = region[-1] if region else None
        if isinstance(last, If):
            return self._leaves(last.then) and self._leaves(last.otherwise)
        return isinstance(last, Exit) and last.block is self._block

    def _straighten(self, region: Region, depth: int = 0) -> None:
        """Turns `if c: return a` and what follows into an If with two branches, which needs no jump."""
        for k, node in enumerate(region[:-1] if depth < _MOST_SPECULATED else ()):
            if isinstance(node, If) and not node.otherwise and self._leaves(node.then):
                node.otherwise = region[k + 1 :]
                del region[k + 1 :]
                break
        last = region[-1] if region else None
        if isinstance(last, If):
            self._straighten(last.then, depth + 1)
            self._straighten(last.otherwise, depth + 1)
        elif self._leaves(region):
            region.pop()
