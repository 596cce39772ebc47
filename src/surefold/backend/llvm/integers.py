"""Exact integer operations, each at the width that its bounds call for."""

from collections.abc import Callable

import numpy as np

from surefold.analysis import intervals
from surefold.analysis.intervals import Interval, bounds, join, machine_range, width, within
from surefold.backend.llvm.context import Context, Spaced
from surefold.backend.llvm.division import divide
from surefold.backend.llvm.writer import Value, constant
from surefold.ir.attributes import Lane
from surefold.ir.nodes import Fault, Kind, Op
from surefold.transforms.scalar.overflow_limits import RING

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "shl": "<<", "shr": ">>", "floordiv": "//", "mod": "%"}
_SYMBOLS |= {"and": "&", "or": "|", "xor": "^"}
_LONGEST_SHIFT = 65  # Shifting further overflows just the same.


def integer(c: Context, op: Op) -> Value:
    lanes = c.lanes(op)
    bits = c.bits(bounds(op), lanes)
    bits = c.held_bits(op, bits) if op.code == "and" else bits
    if op.limit:
        return _limited(c, op, lanes, bits)
    value = _RULES[op.code](c, op, lanes, bits)
    if op.code in ("mul", "shl", "neg") and op.args[0] in c.values:
        c.cleared(value, c.is_cleared(c.values[op.args[0]]))
    wrapped = op.attr if op.code in RING else None
    return c.f.binary("and", value, 2**wrapped - 1) if wrapped and wrapped < bits else value


def _limited(c: Context, op: Op, lanes: int, bits: int) -> Value:
    assert op.limit
    f, signed, machine = c.f, op.limit[0] < 0, width(op.limit)
    operands = [bounds(a) for a in op.args if a.kind is Kind.INT]
    native = op.limit == machine_range(machine, signed) and all(within(b, op.limit) for b in operands)
    if op.code == "mul" and op.args[1].code == "const" and op.args[1].attr:
        _confine(c, op, c.read(op.args[0], lanes), operands[0], intervals.preimage(op, op.limit))
        return _ring(c, op, lanes, bits)
    is_wide_sum = op.code in ("add", "sub") and native and signed and lanes and machine >= 32
    if is_wide_sum and c.unit.processor.family == "neon":  # A saturated sum is right unless it is at an end.
        value = f.intrinsic(f"s{op.code}.sat", *(c.read(a, lanes, machine) for a in op.args))
        _confine(c, op, value, op.limit, (op.limit[0] + 1, op.limit[1] - 1))
    elif is_wide_sum:
        left, right = (c.read(a, lanes, machine) for a in op.args)
        value = f.binary(op.code, left, right)
        unlike = f.binary("xor", right, value if op.code == "add" else left)
        c.doubt(f.binary("and", f.binary("xor", left, value), unlike), "or", op.limit[1])  # The sign tells.
    elif op.code == "shl" and native and lanes and operands[1][1] < machine:
        value = _checked_shift(c, op, lanes, machine)
    elif op.code == "mul" and native and machine == 128 and not lanes:
        value = _wide_product(c, op)
    elif op.code == "shl" and native and machine == 64 and not lanes:
        value = _checked_word_shift(c, op, signed)
    elif op.code in ("add", "sub", "mul") and native:
        name = ("s" if signed else "u") + op.code
        left, right = (c.read(a, lanes, machine) for a in op.args)
        if c.predicate and not signed and op.args[1].code != "const":
            right = f.select(c.predicate, right, 0)  # In an arm that is not taken, it may well be negative.
        value, bad = f.with_overflow(name, left, right)
        _fail_if(c, op, bad)
        if c.predicate and op.args[1].code == "const":  # Apart from its flag, it can fuse with the choice.
            value = f.binary(
                op.code, f.new(f"freeze {c.read(op.args[0], 0, machine)}", value.element), op.args[1].attr
            )
    else:
        if op.code == "shl":
            operands[1] = (0, min(operands[1][1], _LONGEST_SHIFT))
        exact = join(*operands) if op.code == "select" else intervals.apply(op.code, *operands)
        value, signed = _RULES[op.code](c, op, lanes, c.bits(exact, lanes)), exact[0] < 0
        _confine(c, op, value, exact, op.limit)
    return f.resize(value, bits, signed)


def _checked_shift(c: Context, op: Op, lanes: int, bits: int) -> Value:
    """In lanes that are no wider than its limit, by a count that is less than their width."""
    assert op.limit
    f, (lo, hi) = c.f, op.limit
    value, by = c.read(op.args[0], lanes, bits), op.args[1]
    if c.unit.processor.family == "neon" and 16 <= bits <= 32 and bits * lanes >= 128:
        # Any count is harmless, and a saturated result is right unless it is at an end.
        count = c.read(by.args[0] if by.code == "fit" else by, lanes, bits)
        name = f"llvm.aarch64.neon.{'s' if lo else 'u'}qshl.v{128 // bits}i{bits}"
        pairs = zip(f.split(value, 128 // bits), f.split(count, 128 // bits), strict=True)
        shifted = f.concatenate([f.call(name, pair, value.element, 128 // bits) for pair in pairs])
        _confine(c, op, shifted, op.limit, (lo + (lo < 0), hi - 1))
        return shifted
    count = _short_count(c, by, lanes, bits)
    shifted = f.binary("shl", value, count)  # It has lost no bit if shifting back undoes it.
    c.doubt(f.binary("xor", f.binary("ashr" if lo else "lshr", shifted, count), value), "or", 0)
    return shifted


def _short_count(c: Context, count: Op, lanes: int, bits: int) -> Value:
    """One that is below `bits`. An idle lane may hold any, and LLVM leaves a long shift undefined."""
    return c.f.binary("and", c.read(count, lanes, bits), bits - 1)


def _checked_word_shift(c: Context, op: Op, signed: bool) -> Value:
    """In scalar code, where the count may be 64 or more."""
    f, (number, count) = c.f, map(c.word, op.args)
    is_long, short = f.compare("ugt", count, 63), _short_count(c, op.args[1], 0, 64)
    value = f.binary("shl", number, short)
    restored = f.select(is_long, constant(0), f.binary("ashr" if signed else "lshr", value, short))
    _fail_if(c, op, f.compare("ne", restored, number))
    return value


def _wide_product(c: Context, op: Op) -> Value:
    """Factors usually fit in 64 bits, and then one multiplication does, with no test."""
    f, factors = c.f, [c.read(a, 0, 128) for a in op.args]
    short = [f.resize(f.resize(factor, 64, True), 128, True) for factor in factors]
    product = f.variable(f.binary("mul", *short))
    is_long = f.binary("or", *(f.compare("ne", *pair) for pair in zip(factors, short, strict=True)))
    with f.when(is_long, usually=False):
        exact = f.binary("mul", *(f.resize(factor, 256, True) for factor in factors))
        f.set(product, f.resize(exact, 128, True))
        _fail_if(c, op, f.compare("ne", f.resize(f.get(product), 256, True), exact))
    return f.get(product)


def _wide(c: Context, op: Op, lanes: int, bits: int) -> Value:
    high, low = (c.f.resize(c.read(a, lanes, 64), bits, False) for a in op.args)
    return c.f.binary("or", c.f.binary("shl", high, 64), low)


def overflow(op: Op) -> Fault:
    sketch = {"neg": "-({0})", "abs": "abs({0})", "total": "a sum", "fold": "a sum"}.get(
        op.code, "an integer"
    )
    sketch = f"{{0}} {_SYMBOLS[op.code]} {{1}}" if op.code in _SYMBOLS else sketch
    if op.limit and op.limit[1] > 2**64:
        return Fault("overflow", "OverflowError", "a decimal needs more than 128 bits: use round(x, places)")
    return Fault("overflow", "OverflowError", f"{sketch} does not fit in 64 bits")


def outside(c: Context, value: Value, known: Interval, allowed: Interval) -> Value:
    """Whether a value that lies in `known` is outside `allowed`."""
    lo, hi = _held(value, known, allowed)
    if lo > hi:
        return constant(True, "i1", value.lanes)
    return c.f.compare("ugt", c.f.binary("sub", value, lo), hi - lo)


def _held(value: Value, known: Interval, allowed: Interval) -> Interval:
    possible = machine_range(value.bits, signed=known[0] < 0)
    return max(allowed[0], possible[0]), min(allowed[1], possible[1])


def _confine(c: Context, op: Op, value: Value, known: Interval, allowed: Interval) -> None:
    f, (lo, hi) = c.f, _held(value, known, allowed)
    if not value.lanes or lo > hi or value.bits > 64:
        _fail_if(c, op, outside(c, value, known, allowed))
        return
    span = 2 ** ((hi - lo + 1).bit_length() - 1)
    if span != hi - lo + 1 and (value.bits <= 32 or span < 2**31):
        if value.bits <= 32:
            while _may_halve(c, value) and _has_room(value, lo, hi):
                unit = 2 ** (value.bits // 2)
                value, lo, hi = _high_halves(c, value), -(-lo // unit), (hi + 1) // unit - 1
            c.doubt(f.binary("sub", value, lo), "umax", hi - lo)
        else:
            _fail_if(c, op, outside(c, value, known, allowed))
        return
    # Lanes of 64 bits have no quick maximum, so there the test errs on the safe side of a power of two.
    lo = max(lo, min(-span // 2, hi - span + 1))
    distance, half, dropped = f.binary("sub", value, lo), value.bits // 2, 0
    if value.bits >= 32:
        while _may_halve(c, value) and not (lo | span) % 2 ** (dropped + half):
            value, dropped, half = _high_halves(c, value), dropped + half, half // 2
    if dropped:
        distance, span = f.binary("sub", value, lo >> dropped), span >> dropped
    elif lo and span >= 2**half and half >= 8 and c.unit.processor.family == "neon":
        distance, span = (
            f.resize(f.binary("lshr", distance, half), half, False),
            span >> half,
        )  # One instruction.
    c.doubt(distance, "or", span - 1)


def _may_halve(c: Context, value: Value) -> bool:
    """On NEON, taking the high halves of two registers is one instruction, and halves what follows."""
    return c.unit.processor.family == "neon" and value.bits > 8 and value.bits * value.lanes > 128


def _high_halves(c: Context, value: Value) -> Value:
    halves = c.f.cast("bitcast", value, f"i{value.bits // 2}", 2 * value.lanes)
    return c.f.fenced(c.f.shuffle(halves, range(1, halves.lanes, 2)))


def _has_room(value: Value, lo: int, hi: int) -> bool:
    """Whether few steps would be replayed for nothing, if the range were rounded inwards to the high halves.

    Data may well fill a range that is most of its type's, but seldom one that only a formula sets.
    """
    unit = 1 << value.bits // 2
    lost = -lo % unit + (hi + 1) % unit
    return lost * (32 if hi - lo < 0.75 * unit**2 else 2**14) < hi - lo and min(-lo, hi) > 8 * unit


def _fail_if(c: Context, op: Op, bad: Value) -> None:
    if bad.lanes:
        c.doubt(c.f.resize(bad, min(64, c.bits(op.limit or bounds(op.args[0]), bad.lanes)), True), "or", 0)
    elif op.code == "fit":
        c.fail_if(bad, op.attr.fault, op.span, op.args)
    else:
        c.fail_if(bad, overflow(op), op.span, op.args if op.code in (*_SYMBOLS, "neg", "abs") else ())


def fit(c: Context, op: Op) -> Value:
    source, lanes = op.args[0], c.lanes(op)
    value = c.read(source, lanes)
    clears = bool(lanes and c.mask and within((0, 0), op.attr.range))
    if clears:  # Once idle lanes are zero, neither this test nor a sum of the value needs the mask.
        value = c.blend(value, 0)
    with c.unmasked(clears):
        _confine(c, op, value, bounds(source), op.attr.range)
    narrow = c.f.resize(value, c.bits(bounds(op), lanes), source.lo < 0)
    if lanes and (value.bits, narrow.bits) == (64, 32) and c.unit.processor.family == "neon":
        narrow = c.f.fenced(narrow)  # Or LLVM widens it again by two shifts, and then narrows that.
    return c.cleared(narrow, clears)


def common(c: Context, op: Op, lanes: int) -> tuple[Value, Value, bool]:
    """Both operands at one width that loses nothing, and whether that is signed."""
    both = join(bounds(op.args[0]), bounds(op.args[1]))
    left, right = (c.read(a, lanes, c.held_bits(op, c.bits(both, lanes))) for a in op.args)
    return left, right, both[0] < 0 or both[1] < 2 ** (left.bits - 1)


def _ring(c: Context, op: Op, lanes: int, bits: int) -> Value:
    is_slow = op.code == "mul" and lanes and bits == 64 and not c.unit.processor.vectors.multiplies_64
    f, (left, right) = c.f, (_factor(c, op, a, lanes) if is_slow else c.read(a, lanes, bits) for a in op.args)
    factor = op.args[1].attr if op.args[1].code == "const" else 0
    if is_slow and factor > 2:
        power = (factor + 1).bit_length() - 1 if (factor + 1).bit_count() == 1 else factor.bit_length() - 1
        rest = factor - 2**power
        if power < 64 and abs(rest).bit_count() == 1:
            shifted = f.fenced(f.binary("shl", left, power))
            return f.binary("add" if rest > 0 else "sub", shifted, f.binary("mul", left, abs(rest)))
    if lanes and bits <= 32 and c.unit.processor.family == "neon" and _is_multiply_add(op):
        return f.binary("add", left, reloaded(c, right, -factor if op.code == "sub" else factor))
    return f.binary(op.code, left, right)


def _is_multiply_add(op: Op) -> bool:
    product, addend = op.args
    if op.code not in ("add", "sub") or addend.code != "const" or product.code != "mul":
        return False
    return product.args[1].code != "const" or abs(product.args[1].attr).bit_count() > 1


def reloaded(c: Context, like: Value, addend: float) -> Value:
    """NEON overwrites a product's addend. A copy would take a vector unit's time, and a load does not."""
    f, count = c.f, 128 // like.bits
    if like.element in ("float", "double"):
        contents = np.array(addend, f"float{like.bits}").tobytes()
    else:
        contents = (int(addend) % 2**like.bits).to_bytes(like.bits // 8, "little")
    table = f.module.table(f"c{contents.hex()}", contents * count)
    load = f"load volatile <{count} x {like.element}>, {table}"
    parts = [f.new(load, like.element, count) for _ in range(max(1, like.lanes // count))]
    return f.split(f.concatenate(parts), like.lanes)[0]


def _factor(c: Context, product: Op, op: Op, lanes: int) -> Value:
    """In 64-bit lanes. One that is not data is widened last, or LLVM would not see that it is narrow."""
    if op.code == "const" or c.lanes(op) or width(bounds(op)) > 32:
        return c.read(op, lanes, 64)
    signed = op.hi < 2**31 and any(factor.lo < 0 for factor in product.args)
    return c.f.resize(c.f.fenced(c.read(op, lanes, 32)), 64, signed)


def _negate(c: Context, op: Op, lanes: int, bits: int) -> Value:
    return c.f.binary("sub", constant(0, f"i{bits}", lanes), c.read(op.args[0], lanes, bits))


def _absolute(c: Context, op: Op, lanes: int, bits: int) -> Value:
    value = c.read(op.args[0], lanes)
    return c.f.resize(
        c.f.intrinsic("abs", value, constant(False, "i1")) if op.args[0].lo < 0 else value, bits, False
    )


def _extreme(c: Context, op: Op, lanes: int, bits: int) -> Value:
    left, right, signed = common(c, op, lanes)
    return c.f.resize(c.f.intrinsic(("s" if signed else "u") + op.code, left, right), bits, signed)


def _shift(c: Context, op: Op, lanes: int, bits: int) -> Value:
    f, (source, count) = c.f, op.args
    value = c.read(source, lanes, bits if op.code == "shl" else None)
    instruction = "shl" if op.code == "shl" else "ashr" if source.lo < 0 else "lshr"
    count_lanes = lanes if c.lanes(count) or count in c.spaced else 0
    if count_lanes and count.hi < value.bits and value.bits.bit_count() == 1:
        shifted = f.binary(instruction, value, _short_count(c, count, lanes, value.bits))
        return f.resize(shifted, bits, source.lo < 0)
    distance = c.read(count, count_lanes, max(16, c.bits(bounds(count), count_lanes)))
    # Always clamped: an idle lane may hold any count, and LLVM leaves a long shift undefined.
    capped = op.code == "shl" and op.limit
    longest = min(value.bits - 1, _LONGEST_SHIFT) if capped else value.bits - 1
    clamped = f.splat(f.resize(f.intrinsic("umin", distance, longest), value.bits, False), lanes)
    shifted = f.binary(instruction, value, clamped)
    if count.hi >= value.bits and instruction != "ashr" and not capped:
        shifted = f.select(f.compare("ult", distance, value.bits), shifted, 0)
    return f.resize(shifted, bits, source.lo < 0)


def _wrap(c: Context, op: Op, lanes: int, bits: int) -> Value:
    return c.f.resize(c.read(op.args[0], lanes, width(op.attr)), bits, op.attr.lo < 0)


def _to_int(c: Context, op: Op, lanes: int, bits: int) -> Value:
    source, signed = c.read(op.args[0], lanes), op.lo < 0 or op.hi < 2 ** (max(32, bits) - 1)
    value = c.f.cast("fptosi" if signed else "fptoui", source, f"i{max(32, bits)}")
    return c.f.resize(c.f.new(f"freeze {value}", value.element, lanes), bits, signed)


def _bits(c: Context, op: Op, lanes: int, bits: int) -> Value:
    source = c.read(op.args[0], lanes)
    return c.f.resize(c.f.cast("bitcast", source, f"i{source.bits}"), bits, False)


def _lane(c: Context, op: Op, lanes: int, bits: int) -> Value:
    assert c.step
    first, step = c.spacing(op.args[0])
    return (
        c.f.binary("add", first, c.f.binary("mul", step, c.step.width - 1)) if op.attr is Lane.LAST else first
    )


def condition(c: Context, op: Op, lanes: int) -> Value:
    """A select's condition, which stays scalar if the lanes agree."""
    return c.read(op.args[0], lanes and c.lanes(op.args[0]))


def _select(c: Context, op: Op, lanes: int, bits: int) -> Value:
    f, then, otherwise = c.f, c.read(op.args[1], lanes, bits), c.read(op.args[2], lanes, bits)
    if lanes or op.args[0].code != "likely":
        return f.select(condition(c, op, lanes), then, otherwise)
    chosen = f.variable(then)  # A branch that is never taken costs less, and does not delay the value.
    with f.when(f.invert(c.read(op.args[0])), usually=False):
        f.call("llvm.sideeffect", [], "void")
        f.set(chosen, otherwise)
    return f.get(chosen)


_RULES: dict[str, Callable[[Context, Op, int, int], Value]] = {
    **dict.fromkeys(("add", "sub", "mul", "and", "or", "xor"), _ring),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("shl", "shr"), _shift),
    **dict.fromkeys(("floordiv", "mod"), divide),
    "neg": _negate,
    "abs": _absolute,
    "wrap": _wrap,
    "wide": _wide,
    "to_int": _to_int,
    "bits": _bits,
    "lane": _lane,
    "assume": lambda c, op, lanes, bits: c.read(op.args[0], lanes, bits),
    "from_bool": lambda c, op, lanes, bits: c.f.resize(c.read(op.args[0], lanes), bits, False),
    "popcount": lambda c, op, lanes, bits: c.f.resize(
        c.f.intrinsic("ctpop", c.read(op.args[0], lanes)), bits, False
    ),
    "select": _select,
}


def spaced(c: Context, op: Op) -> Spaced:
    """An operation on evenly spaced lanes works on the first lane and the step."""
    assert c.step
    f, steps = c.f, c.step.lanes.uniformity.steps
    parts = [c.spacing(a) for a in op.args if a.kind is Kind.INT]
    if op.code == "assume":
        return parts[0]
    if op.code == "select":
        first, step = (f.select(c.read(op.args[0]), *pair) for pair in zip(*parts, strict=True))
    elif op.code == "neg":
        first, step = (f.binary("mul", value, -1) for value in parts[0])
    elif op.code in ("mul", "shl"):
        # The factor may be spaced too, with a step of zero.
        moving, factor = parts if steps.get(op.args[0], 0) != 0 or op.code == "shl" else parts[::-1]
        first, step = (f.binary(op.code, value, factor.first) for value in moving)
    else:
        first, step = (f.binary(op.code, *pair) for pair in zip(*parts, strict=True))
    known = steps[op]
    return Spaced(first, step if known is None else constant(known))
