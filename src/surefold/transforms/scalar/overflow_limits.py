"""Where integers are limited to 64 bits, and where they need not be.

An operation whose users want only its low bits is wrapped: its `attr` becomes that number of bits. One
that feeds only `%`, `>>` or `&` is kept whole. Any other whose result may leave 64 bits gets a `limit`.
That is 128 bits for what is computed from a "wide" operation, as decimals are.
"""

from collections import defaultdict
from collections.abc import Collection

from surefold.analysis.intervals import INT64, UINT64, Interval, join, machine_range, meet, width, within
from surefold.analysis.ranges import Analysis, analyse
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, Fault, Kind, Node, Op, Region
from surefold.ir.operations import COMPARISONS, EXACTLY, const, indices
from surefold.ir.registry import OPERATIONS
from surefold.ir.walk import operands, ops, regions, remove, walk
from surefold.transforms.scalar.dead_code import remove_dead

# What users need of a value, past the low bits 1 to 64, in rising order.
_WHOLE, _WHOLE_IF_SUM, _LIMITED = 65, 66, 67

RING = {code for code, operation in OPERATIONS.items() if operation.modular}
_WIDEST: Interval = machine_range(256, signed=True)
_SUM: Interval = machine_range(128, signed=True)
_EITHER = join(INT64, UINT64)
_COMPUTED = RING | {"abs", "shr", "floordiv", "mod", "total", "fold"}


def place_limits(region: Region) -> None:
    _refuse_huge_constants(region)
    for op in ops(region, "get"):  # Code that is never reached may read a cell that is never set.
        op.attr.lo = op.attr.hi = 0
    analyse(region)
    Limits(region).run(region)
    remove(region, list(ops(region, "keep")))
    remove_dead(region)


def _refuse_huge_constants(region: Region) -> None:
    """One past 128 bits may be compared with, or left unchosen; any other use overflows."""
    build = Builder()
    for node in region:
        for part in regions(node):
            _refuse_huge_constants(part)
        for position, value in enumerate(node.args) if isinstance(node, Op) else ():
            if (
                isinstance(node, Op)
                and value.code == "const"
                and value.kind is Kind.INT
                and abs(value.attr) > _SUM[1]
            ):
                build.span, unused = node.span, const(node.code in COMPARISONS)
                if node.code == "select":
                    unused = node.args[0] if position == 2 else build.op("not", node.args[0])
                build.check(unused, Fault("overflow", "OverflowError", "a constant does not fit in 64 bits"))
                node.args = (*node.args[:position], const(_SUM[value.attr > 0]), *node.args[position + 1 :])
        build.add(node)
    region[:] = build.region


class Limits(Analysis):
    """Needs the bounds of an earlier analysis. Limits that are already placed stay."""

    def __init__(self, region: Region, shared: Collection[Cell] = ()) -> None:
        """The `shared` cells are used outside the region too, and keep their bounds."""
        super().__init__()
        nodes = list(walk(region))
        self._shared = shared
        self._wide = _wide_values(nodes)
        self._needs = _needs(nodes, shared)
        self._placed = {node: node.limit for node in nodes if isinstance(node, Op) and node.limit}
        self._wrapped = {n: n.attr for n in nodes if isinstance(n, Op) and n.code in RING and n.attr}
        # `total -= v` adds `-v`, which the program never computes.
        self._subtracted = {op.args[0] for op in ops(region, "fold") if op.args[0].code == "neg"}
        self._assumed = {op: (op.lo, op.hi) for op in ops(region, "assume") if op.lo is not None}

    def settle(self, op: Op, exact: Interval, operands: list[Interval]) -> Interval:
        if op.code == "assume" and op.attr.lo < 0 and operands[0][1] > INT64[1]:
            return self._assumed.get(op) or tuple(op.attr)  # A wrapped operand says nothing of the sign.
        if op.code not in _COMPUTED:
            return exact
        op.limit = None
        need = self._needs[op]
        if op.code in RING:
            op.attr = self._wrapped.get(op)
            if need < _WHOLE and op not in self._placed and _wrapping(exact, need):
                op.attr = min(op.attr or 64, _wrapping(exact, need))
            if op.attr:
                return machine_range(op.attr, signed=False)
        if op in self._placed:
            limit = self._placed[op]
        elif op in self._wide and (op.code in ("total", "fold") or not self._stays_whole(op, exact)):
            limit = _SUM
        elif op.code in ("total", "fold") and (
            need < _LIMITED or op.attr.operator.startswith(("min", "max"))
        ):
            return meet(exact, _SUM)
        elif self._stays_whole(op, exact):
            return exact
        elif exact[0] >= 0:
            limit = UINT64
        else:
            large = [bounds for bounds in operands if bounds[1] > INT64[1]]
            unsigned = large and any(within(bounds, _EITHER) for bounds in (exact, *large))
            limit = _EITHER if unsigned else INT64
        op.limit = None if within(exact, limit) else limit
        return meet(exact, limit)

    def apply_decisions(self, region: Region) -> None:
        """A `wrap` stays, since its operand may be in range only because it is there."""
        self._decided = {op: value for op, value in self._decided.items() if op.code != "wrap"}
        super().apply_decisions(region)

    def _stays_whole(self, op: Op, exact: Interval) -> bool:
        if self._needs[op] == _WHOLE_IF_SUM:
            return op.code == "select" or op in self._subtracted
        return self._needs[op] <= _WHOLE and within(exact, _WIDEST)

    def settle_cell(self, cell: Cell, exact: Interval) -> Interval:
        if cell in self._shared:
            return cell.lo, cell.hi
        need = self._needs[cell]
        if 0 < need < _WHOLE and _wrapping(exact, need):
            return machine_range(_wrapping(exact, need), signed=False)
        return meet(exact, _WIDEST)


def _wide_values(nodes: list[Node]) -> set[object]:
    every = [node for node in nodes if isinstance(node, Op)]
    found: set[object] = {op for op in every if op.code == "wide"}
    count = 0
    while count != (count := len(found)):
        for op in every:
            is_state = op.code in ("get", "set", "open", "fold", "total")
            passes_on = is_state or op.code in _COMPUTED or op.code in ("min", "max")
            if passes_on and ((is_state and op.attr in found) or not found.isdisjoint(op.args)):
                found.update((op, op.attr) if is_state else (op,))
    return found


def _wrapping(exact: Interval, need: int) -> int:
    """The width to wrap to, or zero if the exact value is no wider."""
    bits = width((0, 2**need - 1))
    return 0 if within(exact, machine_range(bits, signed=exact[0] < 0)) else bits


def _needs(nodes: list[Node], shared: Collection[Cell]) -> defaultdict[Op | Cell, int]:
    cursors = [n.attr for n in nodes if isinstance(n, Op) and n.effects.reads_cell and n.code != "get"]
    needs = defaultdict[Op | Cell, int](int, dict.fromkeys([*shared, *cursors], _LIMITED))
    changed = True
    while changed:
        changed = False
        for node in reversed(nodes):
            if isinstance(node, Op) and node.code == "get":
                need = _LIMITED if needs[node] == _WHOLE and not node.attr.holds_total else needs[node]
                changed |= need > needs[node.attr]
                needs[node.attr] = max(needs[node.attr], need)
            for position, value in enumerate(operands(node)):
                if value.kind is Kind.INT:
                    need = _need(node, position, needs) if isinstance(node, Op) else _LIMITED
                    needs[value] = max(needs[value], need)
    return needs


def _need(user: Op, position: int, needs: defaultdict[Op | Cell, int]) -> int:
    code = user.code
    passed = _LIMITED if user.limit else needs[user]
    if code == "and":
        # Only one operand serves as the mask, and it is kept whole: it must clear the other's high bits.
        masks = [a for a in user.args if a.lo is not None and within((a.lo, a.hi), UINT64)]
        mask = min(masks, key=lambda a: (a.hi, a.code != "const"), default=None)
        if mask and mask is not user.args[position]:
            return min(passed, max(1, int(mask.hi).bit_length()))
        return min(passed, _WHOLE)
    if code in RING and not (code == "shl" and position == 1):
        return passed if passed <= _WHOLE or code == "select" else _LIMITED
    if code in ("mod", "shr") and position == 0:
        count = user.args[1]
        return min(passed + count.attr, _WHOLE) if code == "shr" and count.code == "const" else _WHOLE
    if code == "wrap":
        return width(user.attr)
    if code == "from_bits":
        return 32 if user.kind is Kind.F32 else 64
    if code in ("assume", "buffer", "offset") or (
        code in ("load", "store") and position <= len(indices(user))
    ):
        return 64
    if code == "set":
        return needs[user.attr]
    if code == "check" or user.attr is EXACTLY or (code == "store" and user.args[0].attr.dtype == "int128"):
        return _WHOLE
    summed = code in ("open", "fold") and user.attr.operator in ("add", "prefix")
    return _WHOLE_IF_SUM if summed or code in ("result", "to_float", "fit") else _LIMITED
