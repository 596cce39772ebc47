"""Symbolic interval arithmetic: code that computes, before a nest, bounds on a value inside it."""

from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Kind, Op
from surefold.ir.operations import EXACTLY, const
from surefold.ir.walk import defined, walk

Ends = tuple[Op, Op]  # The least and the greatest.


class Extremes:
    """The bounds ignore branches, and treat each use of an index apart, so they may be too wide."""

    def __init__(self, build: Builder, nest: For, given: dict[Op, Op] | None = None) -> None:
        """The `given` indices have just one value."""
        self._build = build
        self._inside = defined([nest])
        self._loops = {node.index: node for node in walk([nest]) if isinstance(node, For)}
        self._ends: dict[Op, Ends | None] = {index: (at, at) for index, at in (given or {}).items()}

    def know(self, ends: dict[Op, Ends]) -> None:
        self._ends |= ends

    def of(self, op: Op) -> Ends | None:
        if op not in self._inside:
            return op, op
        if op not in self._ends:
            self._ends[op] = self._computed(op)
        return self._ends[op]

    def always(self, condition: Op) -> Op | None:
        """A test that passes only if the condition holds in every iteration."""
        if condition not in self._inside:
            return condition
        if condition.code == "and":
            first, second = map(self.always, condition.args)
            return first and second and self._build.op("and", first, second)
        if condition.code not in ("lt", "le") or condition.args[0].kind is not Kind.INT:
            return None
        left, right = map(self.of, condition.args)
        return left and right and self._build.op(condition.code, left[1], right[0], attr=EXACTLY)

    def _computed(self, op: Op) -> Ends | None:
        build, code = self._build, op.code
        operands = (self._loops[op].start, self._loops[op].stop) if code == "index" else op.args
        parts = [ends for value in operands if value.kind is Kind.INT and (ends := self.of(value))]
        if not parts or len(parts) < len(operands):
            return None
        (lo, hi), (least, most) = parts[0], parts[-1]
        if code == "index":
            return lo, build.op("sub", most, 1)
        if code in ("assume", "fit"):
            return lo, hi
        if code == "neg":
            return build.op("neg", hi), build.op("neg", lo)
        if code == "sub":
            return build.op("sub", lo, most), build.op("sub", hi, least)
        by_constant = code in ("shr", "floordiv", "mod") and least.code == "const" and least.attr > 0
        if code == "mod" and by_constant:
            return const(0), const(least.attr - 1)
        if code in ("add", "min", "max") or by_constant:
            return build.op(code, lo, least), build.op(code, hi, most)
        return self.product(*op.args) if code == "mul" else None

    def product(self, first: Op, second: Op) -> Ends | None:
        """If one of the two is invariant."""
        build, moving, fixed = self._build, self.of(first), self.of(second)
        if moving and moving[0] is moving[1]:
            moving, fixed = fixed, moving
        if not (moving and fixed and fixed[0] is fixed[1]):
            return None
        lo, hi = (build.op("mul", end, fixed[0]) for end in moving)
        rises = build.op("le", 0, fixed[0], attr=EXACTLY)
        return build.op("select", rises, lo, hi), build.op("select", rises, hi, lo)
