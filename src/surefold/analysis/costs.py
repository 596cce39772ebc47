"""The cost model, in simple instructions: it decides when vectors and threads pay."""

from collections.abc import Container
from typing import NamedTuple

from surefold.analysis.intervals import join, width
from surefold.analysis.uniformity import Uniformity
from surefold.analysis.variance import forward_slice
from surefold.ir.nodes import Exit, For, If, Kind, Loop, Node, Op, Region
from surefold.ir.operations import FLOATS, can_fail, indices, item_size, needs_no_mask, strides
from surefold.ir.walk import carried_cells, escapes, ops, regions

INSTRUCTIONS_PER_NANOSECOND = 8
USUAL_TRIPS = 64
_FREE = {
    "const",
    "get",
    "set",
    "assume",
    "likely",
    "buffer",
    "open",
    "total",
    "lane",
    "bits",
    "from_bits",
    "inlined",
}
_SLOW = {"div": 10, "sqrt": 12, "floordiv": 12, "mod": 14, "allocate": 60, "pack": 4, "store": 1.5}
_INTEGER_UNITS = 0.5  # Processors have about twice as many as they have vector units.
_MOST_BRANCH_FREE = 8
_MOST_SKIPPED = 4
_LOOP_OVERHEAD = 2
_BRANCH = 6  # With its share of mispredictions.
_EXIT_BRANCH = 2  # A branch that is seldom taken twice.
_STORE_ACROSS_ROWS = 5  # In an inner loop, each lane writes a row of its own, and so no two stores merge.
_DEPENDENT_LOAD = 40
_FLOAT_LATENCY = 9  # A float operation that the next must wait for.


class Vectors(NamedTuple):
    """What the cost model needs to know of a processor's vector unit."""

    bits: int
    registers: int
    multiplies_64: bool
    converts_64: bool = False  # Between floats and 64-bit integers.


def lane_bits(op: Op) -> int:
    """The width of the lanes in which a varying operation works."""
    if op.code in ("load", "store", "pack"):
        return 8 * item_size(op.args[0].attr.dtype)
    if op.code in ("mark", "marked") or (op.code == "fold" and op.args[0].code == "mark"):
        return 8
    if op.code == "fold" and op.attr.operator == "prefix" and op.kind is Kind.INT:
        return 64
    values = [op, *op.args] if op.code in _READS_WHOLE else [op]
    whole = [(v.lo, v.hi) for v in values if v.kind is Kind.INT]
    floats = [32 if v.kind is Kind.F32 else 64 for v in (op, *op.args) if v.kind in (Kind.F32, Kind.F64)]
    return max(
        [width(join(whole[-2], whole[-1])) if op.code in _JOINS and whole else 8, *map(width, whole), *floats]
    )


_JOINS = {"lt", "le", "eq", "ne", "min", "max"}
_READS_WHOLE = {
    "lt",
    "le",
    "eq",
    "ne",
    "min",
    "max",
    "abs",
    "shr",
    "floordiv",
    "mod",
    "fit",
    "fold",
    "to_float",
}


def constant_trips(loop: For) -> int | None:
    return max(0, loop.stop.attr - loop.start.attr) if loop.start.code == loop.stop.code == "const" else None


def own_cost(loop: For | Loop) -> float:
    """One iteration as planned, without the loops inside it."""
    if isinstance(loop, For) and loop.schedule.lanes:
        return float(loop.schedule.lanes.own_cost)
    return scalar_cost(loop, 0)


def scalar_cost(loop: For | Loop, trips: int) -> float:
    """One iteration in scalar code, if inner loops of unknown length take so many trips."""
    return max(
        scalar_work(loop, trips),
        _FLOAT_LATENCY * _recurrence_length(loop),
        _DEPENDENT_LOAD * _is_binary_search(loop),
    )


def scalar_work(loop: For | Loop, trips: int) -> float:
    """The same, counting throughput alone and no latency."""
    return _LOOP_OVERHEAD + _scalar(loop.body, trips)


def _recurrence_length(loop: For | Loop) -> int:
    """The number of float operations in the longest loop-carried dependence chain."""
    carried = {cell for cell in carried_cells(loop.body) if cell.kind is not Kind.INT}
    longest = int(
        any(op.attr.operator == "ordered" or "_" in op.attr.operator for op in ops(loop.body, "fold"))
    )
    lengths: dict[Op, int] = {}
    for op in ops(loop.body) if carried else ():
        before = [lengths[operand] for operand in op.args if operand in lengths]
        if op.code == "set" and op.attr in carried:
            longest = max(longest, 1, *before)
        elif before or (op.code == "get" and op.attr in carried):
            lengths[op] = max(before, default=0) + (op.kind in FLOATS and op.code not in _FREE)
    return longest


def _is_binary_search(loop: For | Loop) -> bool:
    """Whether it looks like one, so that each address must wait for the load before."""
    following = forward_slice(ops(loop.body, "get"), loop.body) if isinstance(loop, Loop) else set()
    return any(op.code == "load" for op in following) and any(
        op.code in ("shr", "floordiv") for op in following
    )


def _scalar(region: Region, trips: int) -> float:
    total = 0.0
    for node in region:
        if isinstance(node, Op):
            quick = node.kind in (Kind.INT, Kind.BOOL) and node.code not in (*_SLOW, "load")
            total += (instructions(node) + 2 * (node.limit is not None)) * (_INTEGER_UNITS if quick else 1)
        elif isinstance(node, For | Loop):
            count = _trips(node, trips)
            lanes = node.schedule.lanes if isinstance(node, For) else None
            if count:
                total += 10 + count * (
                    lanes.cost if lanes and count >= lanes.widths[-1] else scalar_cost(node, trips)
                )
        else:
            arms = [_scalar(part, trips) for part in regions(node)]
            total += _branch(node, *arms) if isinstance(node, If) else sum(arms)
    return total


def _branch(branch: If, then: float, otherwise: float) -> float:
    if is_branch_free(branch):
        return 1 + then + otherwise
    if branch.condition.code == "likely":
        return 1 + then
    leaves = any(isinstance(node, Exit) for node in branch.then + branch.otherwise)
    return (_EXIT_BRANCH if leaves else _BRANCH) + 0.6 * (then + otherwise)


def is_branch_free(branch: If, most: int = _MOST_BRANCH_FREE) -> bool:
    """Whether scalar code is if-converted: it computes both arms, to avoid a mispredicted branch."""
    nodes = branch.then + branch.otherwise
    cheap = [
        n
        for n in nodes
        if isinstance(n, Op) and (n.effects.speculatable or n.code in ("set", "get")) and n.code not in _SLOW
    ]
    return branch.condition.code != "likely" and len(cheap) == len(nodes) <= most


def instructions(op: Op) -> float:
    if op.code == "call":
        return float(op.attr.size)
    if op.code == "column_item":
        return float(4 + 3 * (op.attr.dtype == "bit") + 6 * op.attr.is_chunked)
    if op.code in ("floordiv", "mod") and op.args[1].code == "const":
        return 4
    return 0 if op.code in _FREE else _SLOW.get(op.code, 1)


def _trips(loop: For | Loop, usual: int) -> int:
    known = constant_trips(loop) if isinstance(loop, For) and usual else None
    if isinstance(loop, For) and loop.schedule.ragged:
        return usual // 16
    return usual if known is None else known


def byte_step(access: Op, uniformity: Uniformity) -> int | None:
    """The constant distance between the lanes of an access, if it has one."""
    total = 0
    for position, stride in zip(indices(access), strides(access.args[0]), strict=True):
        if not uniformity.is_uniform(position):
            step = uniformity.steps.get(position)
            if step is None or stride.code != "const":
                return None
            total += step * stride.attr
    return total


def takes_every(load: Op, uniformity: Uniformity) -> int:
    """The stride of a load in elements, if it is best done by wide loads and a shuffle; otherwise zero."""
    size = item_size(load.args[0].attr.dtype)
    count, rest = divmod(byte_step(load, uniformity) or 0, size)
    return count if not rest and 2 <= count <= _MOST_SKIPPED and count * size <= 16 else 0


class VectorCost:
    def __init__(self, uniformity: Uniformity, lanes: int, vectors: Vectors, shuffled: Container[Op]) -> None:
        """The `shuffled` accesses are served by interleaved or transposed loads and stores."""
        self._shuffled = shuffled
        self._uniformity, self._lanes, self._vectors = uniformity, lanes, vectors

    def iteration(self, body: Region, trips: int) -> float:
        chained = any(
            op.attr.operator == "ordered"
            for op in ops(body, "fold")
            if op.attr not in self._uniformity.varying
        )
        return max((_LOOP_OVERHEAD + self._region(body, trips)) / self._lanes, _FLOAT_LATENCY * chained)

    def _region(self, region: Region, trips: int) -> float:
        return sum(self._node(node, trips) for node in region)

    def _node(self, node: Node, trips: int) -> float:
        if isinstance(node, Op):
            return self._op(node)
        if (
            isinstance(node, If)
            and not any(ops([node], "store", "set", "fold", "pack"))
            and not escapes([node])
        ):
            return _BRANCH if self._uniformity.is_uniform(node.condition) else 2 * _BRANCH  # It only checks.
        if (
            isinstance(node, For)
            and node.schedule.lane_by_lane
            and _trips(node, trips) >= 2 * node.schedule.lanes.width
        ):
            return self._lanes * _scalar([node], trips)
        inner = sum(self._region(part, trips) for part in regions(node))
        if isinstance(node, For | Loop):
            idle = 1.5 if self._uniformity.diverges(node) else 1  # Lanes that finish early wait.
            return _trips(node, trips) and _trips(node, trips) * idle * (inner + _LOOP_OVERHEAD)
        return inner + _BRANCH * isinstance(node, If)

    def _op(self, op: Op) -> float:
        uniformity, lanes, code = self._uniformity, self._lanes, op.code
        if code == "in_turn":
            return lanes * (0.5 if op.kind is Kind.INT else 1.5)
        scalar = op.kind is not Kind.VOID or all(map(uniformity.is_uniform, op.args))
        if scalar and code not in ("fold", "pack") and op not in uniformity.varying:
            return instructions(op) / 2
        bits = 32 if uniformity.compares_position(op) else lane_bits(op)
        if bits > 64:
            return 6 * lanes
        registers = max(1, bits * lanes // self._vectors.bits)
        if code in ("load", "store"):
            if op in self._shuffled:
                return 2 * registers
            unmasked = op not in uniformity.masked or needs_no_mask(op)
            if unmasked and abs(byte_step(op, uniformity) or 0) == bits // 8:
                return registers * (3 if needs_no_mask(op) and code == "store" else 1)
            if unmasked and code == "load" and takes_every(op, uniformity):
                return 2 * registers * takes_every(op, uniformity)
            if not (unmasked and uniformity.varying.isdisjoint(indices(op))):
                return lanes * 3
            return lanes * (_STORE_ACROSS_ROWS if code == "store" and uniformity.depths[op] else 1.5)
        if code == "column_item":
            return (
                registers * op.attr.words
                if uniformity.steps.get(op.args[-1]) == 1
                else lanes * instructions(op)
            )
        if code in ("floordiv", "mod"):
            return (
                8 * registers if op.args[1].code == "const" and bits < 64 else lanes * (instructions(op) + 2)
            )
        if code == "mul" and op.kind is Kind.INT and bits == 64 and not self._vectors.multiplies_64:
            narrow = all(width((a.lo, a.hi)) <= 32 or a.code == "const" for a in op.args)
            return 2 * registers if narrow else 2.5 * lanes
        if code == "fold":
            return {
                "ordered": 2 * lanes * (op.attr not in uniformity.varying),
                "prefix": 3 * registers,
            }.get(op.attr.operator, 0) + registers
        if code == "set":
            return registers * (op in uniformity.masked)
        checking = 3 + registers if can_fail(op) else 0
        return checking + instructions(op) * registers
