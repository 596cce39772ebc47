"""Floats, with one rounding per operation; and comparisons and booleans."""

from surefold.analysis.intervals import bounds, join, machine_range, width, within
from surefold.backend.llvm.context import Context
from surefold.backend.llvm.integers import common, condition, reloaded
from surefold.backend.llvm.masks import WideMaskFunction
from surefold.backend.llvm.writer import Function, Value, bits_of, constant, constants
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, identity, range_test

_INTRINSICS = {"abs": "fabs", "min": "minimum", "max": "maximum", "rint": "roundeven"}


def comparison(c: Context, op: Op) -> Value:
    lanes, code = c.lanes(op), op.code
    if lanes and c.step and c.step.lanes.uniformity.compares_position(op):
        return _by_lane_number(c, op, lanes)
    if op.args[0].kind is Kind.INT:
        left, right, signed = common(c, op, lanes)
        return c.f.compare(code if code in ("eq", "ne") else ("s" if signed else "u") + code, left, right)
    if c.unit.processor.family == "neon" and lanes >= 4 and _bounds_a_size(op):
        return _compare_sizes(c, op, lanes)
    if op.args[0].kind in FLOATS:
        code = "une" if code == "ne" else "o" + code
    elif code in ("lt", "le"):
        code = "u" + code
    return c.f.compare(code, *(c.read(a, lanes) for a in op.args))


def _bounds_a_size(op: Op) -> bool:
    """As `abs(x) < 1e-9` and `isfinite(x)` do."""
    if op.code not in ("lt", "le") or op.args[0].kind not in FLOATS:
        return False
    sizes = [a.code == "abs" for a in op.args]
    return any(sizes) and all(a.code == "abs" or (a.code == "const" and a.attr >= 0) for a in op.args)


def _compare_sizes(c: Context, op: Op, lanes: int) -> Value:
    """One instruction on NEON, which LLVM does not find."""
    f, (less, more) = c.f, (c.read(a.args[0] if a.code == "abs" else a, lanes) for a in op.args)
    assert isinstance(f, WideMaskFunction)
    bits, count = less.bits, 128 // less.bits
    name = f"llvm.aarch64.neon.fac{'gt' if op.code == 'lt' else 'ge'}.v{count}i{bits}.v{count}f{bits}"
    pairs = zip(f.split(more, count), f.split(less, count), strict=True)
    return f.as_mask(f.concatenate([f.call(name, pair, f"i{bits}", count) for pair in pairs]))


def _by_lane_number(c: Context, op: Op, lanes: int) -> Value:
    """Compares lane numbers with a clamped difference, which takes narrow lanes and one broadcast."""
    f, moving = c.f, op.args[1] in c.spaced
    gap = f.binary("sub", c.word(op.args[not moving]), c.spaced[op.args[moving]].first)
    bits = max(f.mask_bits, width((-1, lanes)))  # A signed byte cannot hold 128.
    gap = f.splat(f.resize(f.intrinsic("smin", f.intrinsic("smax", gap, -1), lanes), bits, True), lanes)
    pair = constants(range(lanes), gap.element), gap
    return f.compare(op.code if op.code in ("eq", "ne") else "s" + op.code, *pair[:: -1 if moving else 1])


def plain(c: Context, op: Op) -> Value:
    """An operation whose result is a float, a bool or an address."""
    f, lanes, code = c.f, c.lanes(op), op.code
    element = c.element(op, lanes)
    if code == "select" and c.unit.processor.family == "neon" and (clamp := _clamp(op)):
        return f.intrinsic(clamp, c.read(op.args[2], lanes), c.read(op.args[1], lanes))
    if code == "select":
        return f.select(condition(c, op, lanes), c.read(op.args[1], lanes), c.read(op.args[2], lanes))
    if code == "to_float":
        return _to_float(c, op.args[0], element, lanes)
    if code == "from_bits":
        return f.cast("bitcast", c.read(op.args[0], lanes, bits_of(element)), element)
    if code == "offset":
        return f.offset(c.read(op.args[0]), c.word(op.args[1]))
    if (tested := range_test(op)) and (not c.step or c.lanes(tested[0])) and tested[1].lo >= 0:
        bits = c.bits(join(*map(bounds, tested)), lanes)
        return f.compare("ult", *(c.read(value, lanes, bits) for value in tested))
    args = [c.read(a, lanes) for a in op.args]
    if code == "fma" and lanes and op.args[2].code == "const" and c.unit.processor.family == "neon":
        args[2] = reloaded(c, args[2], op.args[2].attr)
    if code == "likely":
        return args[0]
    if code == "not":
        return f.invert(args[0])
    if op.kind is Kind.BOOL:
        return f.binary(code, *args)
    if code in ("add", "sub", "mul", "div"):
        return f.binary("f" + code, *args)
    if code == "neg":
        return f.new(f"fneg {args[0]}", element, lanes)
    return f.intrinsic(_INTRINSICS.get(code, code), *args)


def _clamp(select: Op) -> str | None:
    """Python's `max(value, bound)` is IEEE's, unless the bound is a zero or NaN; likewise `min`."""
    test, bound, value = select.args
    if select.kind not in FLOATS or test.code not in ("lt", "le") or bound.code != "const":
        return None
    orders = {(value, identity(bound)): "maximum", (identity(bound), value): "minimum"}
    return orders.get((identity(test.args[0]), identity(test.args[1]))) if abs(bound.attr) > 0 else None


def _to_float(c: Context, source: Op, element: str, lanes: int) -> Value:
    if source.kind is not Kind.INT:
        return c.f.cast("fpext" if element == "double" else "fptrunc", c.read(source, lanes), element)
    if width(bounds(source)) > 64:
        return _wide_to_float(c.f, c.read(source, lanes), element, source.lo < 0)
    bits = max(32, c.bits(bounds(source), lanes))
    signed = within(bounds(source), machine_range(bits, signed=True))
    if lanes and c.unit.processor.family == "neon" and bits < bits_of(element):
        bits, signed = 64, True
    value = c.read(source, lanes, bits)
    if lanes and source in c.values and c.values[source].bits < bits:
        value = c.f.fenced(value)  # Or LLVM converts the narrow lanes, one at a time.
    if lanes and (bits, element) == (64, "double") and not c.unit.processor.vectors.converts_64:
        return _by_halves(c.f, value, signed)
    return c.f.cast("sitofp" if signed else "uitofp", value, element)


def _by_halves(f: Function, value: Value, signed: bool) -> Value:
    """Each half becomes the low bits of a large float. Taking those floats away rounds just once."""
    low = f.binary("or", f.binary("and", value, 2**32 - 1), (1023 + 52) << 52)
    high = f.binary("xor", f.binary("lshr", value, 32), (1023 + 84) << 52 | signed << 31)
    upper = f.binary("fsub", f.cast("bitcast", high, "double"), 2.0**84 + 2.0**52 + signed * 2.0**63)
    return f.binary("fadd", upper, f.cast("bitcast", low, "double"))


def _wide_to_float(f: Function, value: Value, element: str, signed: bool) -> Value:
    """Keeps the top 64 bits, with the lowest of them set if any below are, so that it rounds just once."""
    negative = f.compare("slt", value, 0) if signed else constant(False, "i1")
    size = f.select(negative, f.binary("mul", value, -1), value)
    zeros = f.intrinsic("ctlz", size, constant(False, "i1"))
    shift = f.intrinsic("usub.sat", constant(size.bits - 64, size.element), zeros)
    top = f.binary("lshr", size, shift)
    inexact = f.resize(f.compare("ne", f.binary("shl", top, shift), size), 64, False)
    rounded = f.cast("uitofp", f.binary("or", f.resize(top, 64, False), inexact), element)
    scale = f.cast(
        "bitcast", f.binary("shl", f.binary("add", f.resize(shift, 64, False), 1023), 52), "double"
    )
    result = f.binary("fmul", rounded, scale if element == "double" else f.cast("fptrunc", scale, element))
    return f.select(negative, f.new(f"fneg {result}", element), result)
