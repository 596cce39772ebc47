"""Python's floor division and remainder, at any width, with no call to a C library."""

from surefold.analysis.intervals import INT64, bounds, width, within
from surefold.backend.llvm.context import Context
from surefold.backend.llvm.writer import Function, Value, constant
from surefold.ir.nodes import Op

_HELPER = "divide_128_by_64"


def divide(c: Context, op: Op, lanes: int, bits: int) -> Value:
    if lanes or c.predicate or not _wraps_around(op):
        return _by_either_sign(c, op, lanes, bits)
    f, (value, length) = c.f, (c.read(arg, 0, bits) for arg in op.args)
    result = f.variable(value)
    with f.when(f.compare("uge", value, length), usually=False):
        f.set(result, _by_either_sign(c, op, lanes, bits))
    return f.get(result)


def _wraps_around(op: Op) -> bool:
    """As `(i + 1) % n` does, which seldom needs its division."""
    value, length = op.args
    value = value.args[0] if value.code == "fit" else value
    is_step = value.code in ("add", "sub") and value.args[0].code in ("index", "get")
    fits = length.lo >= 0 and all(within(bounds(arg), INT64) for arg in op.args)
    return op.code == "mod" and is_step and value.args[1].code == "const" and length.code != "const" and fits


def _by_either_sign(c: Context, op: Op, lanes: int, bits: int) -> Value:
    f, divisor = c.f, op.args[1]
    if divisor.lo >= 0 or c.lanes(divisor) or divisor in c.spaced or divisor.code == "const":
        return _divided(c, op, lanes, bits, divisor.lo < 0)
    result, done = f.slot(f"i{bits}", lanes), f.label()
    with f.when(f.compare("slt", c.read(divisor), 0), usually=False):
        f.set(result, _divided(c, op, lanes, bits, True))
        f.jump(done)
    f.set(result, _divided(c, op, lanes, bits, False))
    f.at(done)
    return f.get(result)


def _divided(c: Context, op: Op, lanes: int, bits: int, by_negative: bool) -> Value:
    f, (dividend, divisor) = c.f, op.args
    value = c.read(dividend, lanes)
    negative = f.compare("slt", value, 0) if dividend.lo < 0 else constant(False, "i1", lanes)
    by = c.read(divisor, lanes)
    if by_negative:
        # a // b is -a // -b. With b positive, a negative n has n // b == ~(~n // b).
        flipped = f.compare("slt", by, 0)
        by = f.intrinsic("abs", by, constant(False, "i1"))
        size = f.select(negative, f.binary("mul", value, -1), value)
        negative = f.binary("and", f.binary("xor", negative, flipped), f.compare("ne", value, 0))
        size = f.binary("sub", size, f.resize(negative, size.bits, False))
    else:
        size = f.select(negative, f.invert(value), value)
    if lanes and divisor.code != "const":
        by = f.intrinsic("umax", by, 1)  # Idle lanes must not trap.
    largest = [width((0, max(-a.lo, a.hi))) for a in op.args]
    quotient = f.resize(_unsigned(f, size, by, *largest), bits, False)
    quotient = f.binary("xor", quotient, f.resize(negative, bits, True))
    is_cpu = c.unit.processor.family != "plain"
    if op in c.outer_divisions and divisor.code != "const" and (lanes, bits) == (0, 64) and is_cpu:
        # LLVM hoists no address that it can trace to a division, and so computes it on each inner trip.
        hidden = f.intrinsic("arithmetic.fence", f.cast("bitcast", quotient, "double"))
        quotient = f.cast("bitcast", hidden, "i64")
    if op.code == "floordiv":
        return quotient
    return f.binary(
        "sub", c.read(dividend, lanes, bits), f.binary("mul", quotient, c.read(divisor, lanes, bits))
    )


def _unsigned(f: Function, size: Value, by: Value, size_bits: int, by_bits: int) -> Value:
    if size_bits == 128 and by_bits <= 64:
        if _HELPER not in f.module.globals:
            _define_helper(Function(f.module, f"internal i128 @{_HELPER}(i128 %a, i64 %d) noinline nounwind"))
        size, by = f.resize(size, 128, False), f.resize(by, 64, False)
        quotient, done = f.slot("i128"), f.label()
        with f.when(f.compare("ult", size, 2**64)):  # In line, where a constant divisor becomes a product.
            f.set(quotient, f.resize(f.binary("udiv", f.resize(size, 64, False), by), 128, False))
            f.jump(done)
        f.set(quotient, f.call(_HELPER, [size, by], "i128"))
        f.at(done)
        return f.get(quotient)
    bits = max(size_bits, by_bits)
    bits = 192 if bits == 128 else bits  # LLVM expands this width in line, but calls a library for 128.
    return f.binary("udiv", f.resize(size, bits, False), f.resize(by, bits, False))


def _define_helper(f: Function) -> None:
    """Long division in base 2**32, after scaling the divisor so that each guessed digit is nearly right."""
    f.module.globals[_HELPER] = ""
    number, divisor = Value("i128", "%a"), Value("i64", "%d")
    high, low = f.resize(f.binary("lshr", number, 64), 64, False), f.resize(number, 64, False)
    quotient = f.resize(f.binary("udiv", high, divisor), 128, False)
    scale = f.intrinsic("ctlz", divisor, constant(False, "i1"))
    rest = f.intrinsic("fshl", f.binary("urem", high, divisor), low, scale)
    low, divisor = f.binary("shl", low, scale), f.binary("shl", divisor, scale)
    wide = f.resize(divisor, 128, False)
    for digit in (f.binary("lshr", low, 32), f.binary("and", low, 2**32 - 1)):
        guess = f.intrinsic("umin", f.binary("udiv", rest, f.binary("lshr", divisor, 32)), 2**32 - 1)
        guess = f.resize(guess, 128, False)
        left = f.binary("or", f.binary("shl", f.resize(rest, 128, False), 32), f.resize(digit, 128, False))
        left = f.binary("sub", left, f.binary("mul", guess, wide))
        for _ in range(2):  # The guess is at most two too large.
            over = f.binary("ashr", left, 127)
            guess, left = f.binary("add", guess, over), f.binary("add", left, f.binary("and", wide, over))
        quotient, rest = f.binary("or", f.binary("shl", quotient, 32), guess), f.resize(left, 64, False)
    f.end(f"ret {quotient}")
