"""Host code that estimates an iteration's work, so that a launch can be shaped to the sizes it meets."""

from collections.abc import Collection

from surefold.analysis.costs import instructions
from surefold.backend.llvm.context import Context
from surefold.backend.llvm.writer import Value, constant
from surefold.ir.nodes import For, Loop, Op, Region
from surefold.ir.operations import indices, item_size, strides
from surefold.ir.walk import defined, regions, walk
from surefold.transforms.gpu.nests import outer_folds

USUAL_TRIPS, _USUAL_SERIAL_TRIPS = 64.0, 8.0
_ACCESS, _SCATTERED_ACCESS = 4, 32
_MEETING, _JOINING = 16, 64  # For the barriers around a spread loop, and for each of its folds.
_MOST = 1e15
_MIRRORED = {"add": "fadd", "sub": "fsub", "mul": "fmul", "floordiv": "fdiv"}


class Estimate:
    """Mirrors trip counts in floats, taking each index at its middle."""

    def __init__(self, c: Context, node: For | Loop, unknown: float = USUAL_TRIPS) -> None:
        """`unknown` stands for the trips of a spread loop whose bounds come from data."""
        self._c, self._f, self._unknown = c, c.f, unknown
        self._inside = defined([node])
        self._mirrors: dict[Op, Value | None] = {}
        if isinstance(node, For):
            self._trips(node, unknown)

    def of_thread(self, loop: For) -> Value:
        """One iteration, when neighbouring threads have its neighbours."""
        return self._costs(loop.body, (), _scattered(loop))[0]

    def of_block(self, region: Region, spread: Collection[For]) -> tuple[Value, Value]:
        """A `protocol.Cost`."""
        return self._costs(region, spread, set())

    def _costs(self, region: Region, spread: Collection[For], scattered: set[Op]) -> tuple[Value, Value]:
        f = self._f
        own = sum(_cost(node, scattered) for node in region if isinstance(node, Op))
        serial, divisible = constant(1.0 + own, "double"), constant(0.0, "double")
        for node in region:
            if isinstance(node, For) and node in spread:
                trips, each = self._trips(node, self._unknown), self.of_thread(node)
                step = f.binary("fadd", each, float(_MEETING + _JOINING * len(outer_folds(node.body))))
                costs = [(step, f.binary("fmul", each, trips))]
            elif isinstance(node, For | Loop):
                trips = self._trips(node, _USUAL_SERIAL_TRIPS)
                once = self._costs(node.body, spread, scattered)
                costs = [(f.binary("fmul", once[0], trips), f.binary("fmul", once[1], trips))]
            else:
                costs = [self._costs(part, spread, scattered) for part in regions(node)]
            for cost in costs:
                serial, divisible = f.binary("fadd", serial, cost[0]), f.binary("fadd", divisible, cost[1])
        return f.intrinsic("minnum", serial, _MOST), f.intrinsic("minnum", divisible, _MOST)

    def _trips(self, loop: For | Loop, otherwise: float) -> Value:
        f = self._f
        if (
            isinstance(loop, For)
            and (start := self._mirror(loop.start))
            and (stop := self._mirror(loop.stop))
        ):
            self._mirrors[loop.index] = f.binary("fmul", f.binary("fadd", start, stop), 0.5)
            return f.intrinsic("minnum", f.intrinsic("maxnum", f.binary("fsub", stop, start), 0.0), _MOST)
        return constant(otherwise, "double")

    def _mirror(self, op: Op) -> Value | None:
        if op not in self._mirrors:
            self._mirrors[op] = self._mirrored(op)
        return self._mirrors[op]

    def _mirrored(self, op: Op) -> Value | None:
        f = self._f
        if op not in self._inside:
            return f.cast("sitofp", self._c.word(op), "double")
        if op.code == "mod":
            return constant(0.0, "double")
        if op.code == "shr" and op.args[1].code == "const":
            value = self._mirror(op.args[0])
            return value and f.intrinsic("floor", f.binary("fmul", value, 0.5 ** op.args[1].attr))
        if op.code == "select":
            first, second = map(self._mirror, op.args[1:])
            return first and second and f.intrinsic("maxnum", first, second)
        if op.code not in (*_MIRRORED, "min", "max", "assume", "fit"):
            return None
        args = [found for found in map(self._mirror, op.args) if found]
        if len(args) < len(op.args):
            return None
        if op.code in _MIRRORED:
            value = f.binary(_MIRRORED[op.code], *args)
            return f.intrinsic("floor", value) if op.code == "floordiv" else value
        return f.intrinsic(f"{op.code}num", *args) if len(args) > 1 else args[0]


def _cost(op: Op, scattered: set[Op]) -> float:
    if op.code in ("call", "inlined"):
        return instructions(op)
    return _SCATTERED_ACCESS if op in scattered else _ACCESS if op.code in ("load", "store") else 1


def _scattered(loop: For) -> set[Op]:
    """The accesses that neighbouring iterations make far apart."""
    moving, leaping, found = {loop.index}, set[Op](), set[Op]()
    for node in walk(loop.body):
        if isinstance(node, For) and node.start in moving:
            moving.add(node.index)
            leaping.update([node.index] * (node.start in leaping))
        elif isinstance(node, Op) and moving.intersection(node.args):
            moving.add(node)
            if node.code in ("mul", "shl", "load") or leaping.intersection(node.args):
                leaping.add(node)
            elif node.code == "floordiv":  # Neighbours mostly agree.
                moving.remove(node)
            if node.code in ("load", "store") and _is_far(node, moving, leaping):
                found.add(node)
    return found


def _is_far(access: Op, moving: set[Op], leaping: set[Op]) -> bool:
    buffer = access.args[0]
    near = 2 * item_size(buffer.attr.dtype)  # A complex number's parts.
    return buffer in moving or any(
        index in leaping or (index in moving and not (stride.code == "const" and abs(stride.attr) <= near))
        for index, stride in zip(indices(access), strides(buffer), strict=True)
    )
