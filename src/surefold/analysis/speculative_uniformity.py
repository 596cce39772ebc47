"""Speculative uniformity: which values would be uniform or evenly spaced in the usual case.

For example, no lane's index is clamped or wraps round. The vectoriser turns each assumption into a check.
"""

from surefold.analysis.intervals import INT64, bounds, width, within
from surefold.analysis.uniformity import Uniformity, counters
from surefold.analysis.variance import backward_slice, forward_slice, is_not_a_load
from surefold.ir.nodes import For, Kind, Op, Region
from surefold.ir.operations import COMPARISONS, indices
from surefold.ir.walk import ops, walk

ARITHMETIC = ("add", "sub", "mul", "neg", "shl")
CHOICES = ("select", "min", "max")
_SHORTEST_PERIOD = 64  # A smaller constant divisor would split most vectors.


class SpeculativeUniformity(Uniformity):
    """The uniformity that values will have once its `assumptions` are checked."""

    def __init__(self, index: Op, body: Region, speculative: bool) -> None:
        self.assumptions: dict[Op, Op | None] = {}  # With the operand that replaces it, if one does.
        self.level: set[Op] = set()  # Uniform differences of values with one step, such as a window's length.
        self._speculative = speculative
        self._inner = {node.index for node in walk(body) if isinstance(node, For)}
        counting = counters(body)
        self._inner.update(op for op in ops(body, "get") if op.attr in counting)
        self._per_trip = forward_slice(self._inner, body)
        ends = (end for node in walk(body) if isinstance(node, For) for end in (node.start, node.stop))
        positions = (position for access in ops(body, "load", "store") for position in indices(access))
        self._addressing = backward_slice([*positions, *ends], body, through=is_not_a_load)
        conditions = (check.args[0] for check in ops(body, "check"))
        self._checked = backward_slice(conditions, body, through=lambda op: op.code == "and")
        super().__init__(index, body)

    def classify(self, op: Op) -> None:
        self.assumptions.pop(op, None)
        wide = op.kind is Kind.INT and op.code in ARITHMETIC and width(bounds(op)) > 64
        if (op.limit or op.code == "fit" or wide) and self._has_ends(op) and self.follow_steps(op):
            self.assumptions[op] = None
        elif not (self._has_ends(op) and self._assume(op)):
            super().classify(op)
        if self.steps.get(op) == 0 and (op in self.assumptions or within(bounds(op), INT64)):
            del self.steps[op]
            self.level.add(op)
        else:
            self.level.discard(op)

    def _has_ends(self, op: Op) -> bool:
        """Whether each operand is monotonic across the lanes, so that testing the end lanes tests all."""
        spaced = [a for a in op.args if a in self.steps]
        exact = all(within(bounds(a), INT64) or a in self.assumptions for a in spaced)
        known = op not in self.masked or all(self.steps[a] is not None for a in spaced)
        return exact and known and op not in self.varying and self.varying.isdisjoint(op.args)

    def _assume(self, op: Op) -> bool:
        if op.code in COMPARISONS:
            agrees = self._inner.isdisjoint(op.args) if op.code in ("lt", "le") else op not in self._per_trip
            if op in self._checked and op.code != "ne" or (self._speculative and agrees):
                self.assumptions[op] = None
            return op in self.assumptions
        if not self._speculative or op not in self._addressing:
            return False
        choices = op.args[1:] if op.code == "select" else op.args
        rising = [a for a in choices if self.steps.get(a) == 1]
        if op.code in CHOICES and len(rising) == 1:
            if op.code == "select" and not any(
                part in self.assumptions for part in (op.args[0], *op.args[0].args)
            ):
                return False
            self.assumptions[op], self.steps[op] = rising[0], 1
        elif op.code in ("mod", "floordiv") and rising == [op.args[0]] and self.is_uniform(op.args[1]):
            if op.args[1].code == "const" and op.args[1].attr < _SHORTEST_PERIOD:
                return False
            self.assumptions[op] = None
            self.steps.update({op: 1} if op.code == "mod" else {})
        return op in self.assumptions
