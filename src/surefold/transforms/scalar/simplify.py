"""Common subexpression elimination, value forwarding, branch folding, and unrolling of short loops."""

import math
from dataclasses import dataclass, field
from typing import Any

from surefold.analysis.aliases import may_alias
from surefold.analysis.costs import constant_trips
from surefold.ir.attributes import Word
from surefold.ir.builder import Builder
from surefold.ir.nodes import Attempt, Block, Cell, Exit, For, If, Kind, Loop, Node, Op, Order, Region
from surefold.ir.operations import const, identity, is_atomic, memories, needs_no_mask
from surefold.ir.walk import (
    carried_cells,
    clone,
    is_innermost,
    operands,
    ops,
    private_state,
    regions,
    replace_operands,
    walk,
)
from surefold.support.abi import UnrolledSpan
from surefold.transforms.scalar.algebra import AFTER_PROOFS, ALWAYS, IN_LANES
from surefold.transforms.scalar.dead_code import remove_dead
from surefold.transforms.scalar.exits import remove_tail_exits

_MOST_UNROLLED_TRIPS = 8
_MOST_UNROLLED_BITS = 32
_MOST_UNROLLED_NODES = 500
_MOST_SPECULATED = 6


def simplify(region: Region, late: bool = False, speculative: bool = False) -> None:
    """`late` allows what would hide the user's loops and divisions from the prover.

    `speculative` is for the body of a loop in lanes, which may meet an overflow that the program would not.
    """
    outputs = carried_cells(region) if speculative else []
    remove_tail_exits(region)
    simplifier = _Simplifier(region, late, speculative)
    region[:] = simplifier.nested(region, _Known())
    remove_dead(region, outputs)


@dataclass
class _Known:
    """What holds at one point."""

    cells: dict[Cell, Op] = field(default_factory=dict)
    loads: dict[tuple[Any, ...], Op] = field(default_factory=dict)
    # Of the heap, by `Word` and then address. Copies share the inner dicts, so those are never changed.
    words: dict[Word, dict[object, Op]] = field(default_factory=dict)

    def copy(self) -> "_Known":
        return _Known(dict(self.cells), dict(self.loads), dict(self.words))

    def forget(self, effect: Op) -> None:
        if effect.effects.writes_cell:
            self.cells.pop(effect.attr, None)
        if effect.code == "descend":  # Later passes make arrays that it does not list.
            self.loads, self.words = {}, {}
        if effect.effects.writes_heap and self.words:
            if effect.code == "put":
                self.words.pop(effect.attr, None)
            else:
                self.words = {}
        for memory in memories(effect) if effect.effects.writes_memory and self.loads else ():
            self.loads = {k: v for k, v in self.loads.items() if not may_alias(k[0].attr, memory)}

    def forget_all(self, region: Region) -> None:
        if self.cells or self.loads or self.words:
            for effect in walk(region):
                if type(effect) is Op and not effect.effects.stateless:
                    self.forget(effect)


class _Simplifier(Builder):
    def __init__(self, region: Region, late: bool, speculative: bool) -> None:
        super().__init__()
        self._speculative = speculative
        self._late = late
        self._algebra = IN_LANES if speculative else AFTER_PROOFS if late else ALWAYS
        self._values: dict[Op, Op] = {}
        self._common: dict[object, Op] = {}  # Insertion order lets a scope drop its own entries.
        self._fixed = _fixed_cells(region)

    def nested(self, region: Region, known: _Known, truth: tuple[Op, bool] | None = None) -> Region:
        size = len(self._common)
        if truth:
            self._common.setdefault(("truth", truth[0]), const(truth[1]))
        with self.into([]) as made:
            self._nodes(region, known)
        while len(self._common) > size:
            self._common.popitem()
        return made

    def place(self, op: Op) -> Op:
        better = self._algebra.rewritten(self, op)
        if better:
            return better
        if not op.effects.stateless or op.kind is Kind.VOID:
            return super().place(op)
        attr = op.attr.range if op.code == "fit" else op.attr
        key = (op.code, op.kind, attr, *map(identity, op.args))
        if key not in self._common:
            self._common[key] = super().place(op)
        return self._common[key]

    def _value(self, op: Op) -> Op:
        op = self._values.get(op, op)
        return self._common.get(("truth", op), op) if op.kind is Kind.BOOL else op

    def _nodes(self, region: Region, known: _Known) -> None:
        for node in region:
            if self.region and type(self.region[-1]) is Exit:
                return
            if type(node) is Op:
                self._values[node] = self._op(node, known)
            elif isinstance(node, If):
                self._if(node, known)
            elif isinstance(node, For) and self._unrolls(node):
                for index in range(self._value(node.start).attr, self._value(node.stop).attr):
                    self._nodes(_trip(node, index), known)
            else:
                self._structure(node, known)

    def _op(self, op: Op, known: _Known) -> Op:
        args = tuple(map(self._value, op.args))
        if op.code == "get" and op.attr in known.cells:
            return known.cells[op.attr]
        if op.code == "set" and known.cells.get(op.attr) is args[0]:
            return op
        if op.code == "check":
            if args[0].code == "const" and args[0].attr:
                return op
            if args[0].code != "const":
                self._common["truth", args[0]] = const(True)
        key = tuple(map(identity, args)) if op.code == "load" else ()
        if key in known.loads:
            return known.loads[key]
        address = identity(args[0]) if op.code in ("fetch", "put") else None
        if op.code == "fetch" and address in known.words.get(op.attr, ()):
            return known.words[op.attr][address]
        self.span = op.span
        if op.limit:  # It may raise, so it stays as it is.
            op.args = args
            return Builder.place(self, op)
        made = self.op(op.code, *args, kind=op.kind, attr=op.attr)
        if made.lo is None:
            made.lo, made.hi = op.lo, op.hi
        if op.effects.stateless:
            return made
        known.forget(made if made.code == op.code else op)
        if op.code in ("get", "set"):
            known.cells[op.attr] = args[0] if args else made
        elif address:
            value = made if op.code == "fetch" else args[1]
            known.words[op.attr] = known.words.get(op.attr, {}) | {address: value}
        elif op.code == "load":
            known.loads[key] = made
        elif op.code == "store" and self._late and not is_atomic(op):
            known.loads[tuple(map(identity, args[:-1]))] = args[-1]
        return made

    def _if(self, node: If, known: _Known) -> None:
        condition, arms = self._value(node.condition), [node.then, node.otherwise]
        if condition.code == "const":
            self._nodes(arms[not condition.attr], known)
            return
        if condition.code == "not":
            condition, arms = condition.args[0], arms[::-1]
        made = [self.nested(arm, known.copy(), (condition, not side)) for side, arm in enumerate(arms)]
        raising = [side for side in (0, 1) if _only_raises(made[side])]
        if raising:
            failure = made[raising[0]][0]
            assert isinstance(failure, Op)
            passes = condition if raising[0] else self.op("not", condition)
            self._op(Op("check", Kind.VOID, (passes, *failure.args[1:]), failure.attr, failure.span), known)
            self._nodes(made[1 - raising[0]], known)
        elif not self._select(condition, made, known):
            self.add(If(condition, *made))
            known.forget_all(made[0] + made[1])

    def _select(self, condition: Op, arms: list[Region], known: _Known) -> bool:
        """Replace a branch that only chooses between values."""
        nodes = [node for arm in arms for node in arm if isinstance(node, Op) and _is_harmless(node)]
        costly = [op for op in nodes if op.code == "likely" or op.kind not in (Kind.BOOL, Kind.VOID)]
        if len(nodes) != len(arms[0]) + len(arms[1]) or len(costly) > _MOST_SPECULATED * self._speculative:
            return False
        if any(op.code == "likely" for op in costly):
            return False
        for op in costly:
            op.lo = op.hi = None  # They held only under the condition.
        self._nodes([node for node in nodes if node.code != "set"], known)
        choices = [{op.attr: self._value(op.args[0]) for op in ops(arm, "set")} for arm in arms]
        for cell in {**choices[0], **choices[1]}:
            values = [
                choice.get(cell) or self._op(Op("get", cell.kind, attr=cell), known) for choice in choices
            ]
            self._op(Op("set", Kind.VOID, (self.op("select", condition, *values),), cell), known)
        return True

    def _structure(self, node: Node, known: _Known) -> None:
        if isinstance(node, For | Loop):
            kept = {cell: known.cells[cell] for cell in self._fixed if cell in known.cells}
            known.forget_all(node.body)
            known.cells.update(kept)
            node.body = self.nested(node.body, known.copy())
        elif isinstance(node, Block):
            node.body = self.nested(node.body, known.copy())
            known.forget_all(node.body)
        elif isinstance(node, Attempt):
            known.forget_all(node.body + node.fallback)
            node.body, node.fallback = (
                self.nested(part, known.copy()) for part in (node.body, node.fallback)
            )
        if isinstance(node, For):
            replace_operands(node, {op: self._value(op) for op in operands(node)})
        self.add(node)

    def _unrolls(self, loop: For) -> bool:
        start, stop = self._value(loop.start), self._value(loop.stop)
        if not self._late or start.code != "const" or stop.code != "const":
            return False
        trips = stop.attr - start.attr
        if trips > (_MOST_UNROLLED_BITS if _goes_through_bits(loop) else _MOST_UNROLLED_TRIPS):
            return False
        nodes = list(walk(loop.body))
        if loop.order is not Order.SERIAL and any(isinstance(node, For | Loop) for node in nodes):
            return False
        size = _unrolled_size(loop) if loop.schedule.keeps_name else trips * len(nodes)
        # Some folds go by the loop's positions; an allocation is freed when its iteration ends.
        return size <= _MOST_UNROLLED_NODES and not any(
            op.effects.allocates
            or op.effects.grows_heap
            or op.code == "descend"
            or (op.code == "fold" and op.attr.by_position)
            for op in ops(loop.body)
        )


def _trip(loop: For, index: int) -> Region:
    body = clone(loop.body, {loop.index: const(index)}, private_state(loop.body))
    if loop.schedule.keeps_name and loop.name:
        for op in ops(body):
            if op.span:
                span = UnrolledSpan(*op.span)
                span.trips = (*getattr(op.span, "trips", ()), (loop.name, index))
                op.span = span
    return body


def _unrolled_size(node: Node) -> float:
    """Infinite unless every loop in it is short."""
    size = 1 + sum(_unrolled_size(inner) for part in regions(node) for inner in part)
    if not isinstance(node, For | Loop):
        return size
    trips = constant_trips(node) if isinstance(node, For) else None
    return math.inf if trips is None or trips > _MOST_UNROLLED_TRIPS else max(trips, 1) * size


def _goes_through_bits(loop: For) -> bool:
    """Unrolled, its shifts have tight bounds, and so need no checks."""
    plain = loop.order is Order.SERIAL and is_innermost(loop) and not any(ops(loop.body, "store"))
    return plain and any(ops(loop.body, "shl"))


def _is_harmless(op: Op) -> bool:
    in_bounds_anyway = op.code == "load" and needs_no_mask(op) and len(op.args) == 2
    return op.code == "set" or op.effects.speculatable or in_bounds_anyway


def _only_raises(region: Region) -> bool:
    first = region[0] if region else None
    return isinstance(first, Op) and first.code == "check" and first.args[0].code == "const"


def _fixed_cells(region: Region) -> set[Cell]:
    """Cells that are set once, and after that only to their own value."""
    sets: dict[Cell, list[bool]] = {}
    for op in (op for op in ops(region) if op.effects.writes_cell):
        sets.setdefault(op.attr, []).append(
            op.code == "set" and op.args[0].code == "get" and op.args[0].attr is op.attr
        )
    return {cell for cell, own in sets.items() if len(own) > 1 and all(own[1:])}
