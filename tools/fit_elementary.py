"""Derives the constants and polynomials of `surefold.library.elementary`: python tools/fit_elementary.py

Writes `single.py` and `double.py` there. Each polynomial is the shortest that meets its tolerance.
"""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp

mp.mp.prec = 320
PACKAGE = Path(__file__).parent.parent / "src/surefold/library/elementary"
NODES = 140
LAWSON_STEPS = 8
LN2 = mp.log(2)


class Format(NamedTuple):
    module: str
    dtype: str
    width: int
    precision: int
    bias: int

    def rounded(self, value, spare_bits=0):
        with mp.workprec(self.precision - spare_bits):
            return float(+mp.mpf(value))

    def parts(self, value, count=2, spare_bits=0):
        """Floats that add up to `value`; the first ends in `spare_bits` zeros."""
        first = self.rounded(value, spare_bits)
        return (first, *self.parts(value - first, count - 1)) if count > 1 else (first,)

    def bits(self, value):
        return int.from_bytes(struct.pack(">f" if self.width == 32 else ">d", value))


SINGLE = Format("single", "float32", 32, 24, 127)
DOUBLE = Format("double", "float64", 64, 53, 1023)


class Fit(NamedTuple):
    """A polynomial near `target`, whose error times `weight` is the relative error of the final result."""

    target: Callable
    weight: Callable
    low: float
    high: float
    tolerance: float  # In units of 2**-precision, which is half an ulp to one ulp.


def least_squares(columns, values, emphasis, rounded):
    """Rounds each coefficient as it is found, lowest degree first, so that later ones make up for it."""
    columns = columns[::-1]
    rows = []
    for column in columns:
        weighted = [e * c for e, c in zip(emphasis, column, strict=True)]
        rows.append([mp.fdot(weighted, other) for other in (*columns, values)])
    for k, pivot in enumerate(rows):
        for row in rows[k + 1 :]:
            factor = row[k] / pivot[k]
            row[:] = [a - factor * b for a, b in zip(row, pivot, strict=True)]
    found = []
    for k, row in reversed(list(enumerate(rows))):
        found.append(rounded((row[-1] - mp.fdot(row[k + 1 : -1], found[::-1])) / row[k]))
    return found


def polynomial(fit, form):
    """Lawson's iteration on Chebyshev nodes, which converges to the minimax polynomial."""
    middle, radius = (mp.mpf(fit.high) + fit.low) / 2, (mp.mpf(fit.high) - fit.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(k + 0.5) / NODES) for k in range(NODES)]
    columns = [[abs(fit.weight(x)) * 2**form.precision for x in nodes]]
    values = [w * fit.target(x) for w, x in zip(columns[0], nodes, strict=True)]
    while len(columns) < 40:
        columns.append([c * x for c, x in zip(columns[-1], nodes, strict=True)])
        emphasis = [1] * NODES
        for _ in range(LAWSON_STEPS):
            found = least_squares(columns, values, emphasis, form.rounded)
            errors = [abs(mp.fdot(found, row[1:]) - row[0]) for row in zip(values, *columns, strict=True)]
            if max(errors) <= fit.tolerance:
                return tuple(found), float(max(errors))
            if max(errors) > 4 * fit.tolerance:
                break
            emphasis = [e * error for e, error in zip(emphasis, errors, strict=True)]
    raise ArithmeticError(f"no polynomial meets the tolerance of {fit}")


def odd(function, limit, tolerance):
    """function(x) = x + x**3 * P(x**2), up to `limit`."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        limit**2,
        tolerance,
    )


def relative(function, low, high, tolerance):
    return Fit(function, lambda x: 1 / function(x), low, high, tolerance)


def exp_fit(tolerance):
    """exp(r) = 1 + r + r**2 * P(r)."""
    return Fit(lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.exp(r), -0.3467, 0.3467, tolerance)


def atanh_fit(leading, tolerance):
    """2 * atanh(s) is `leading` terms of its series, plus the next power of s times P(s**2)."""

    def target(z):
        series = sum(2 * z**k / (2 * k + 1) for k in range(leading))
        return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - series) / z**leading

    return Fit(target, lambda z: z**leading / 2, 0, 0.17158**2, tolerance)


def erfc_exponent(t):
    """erfc(a) = exp(P(t) - a**2) / (1 + 1.25 * a), where t = (a - 3) / (a + 3)."""
    a = 3 * (1 + t) / (1 - t)
    return mp.log(mp.erfc(a) * (1 + 1.25 * a)) + a * a


def two_over_pi_words(count):
    """In words of 64 bits, the first of which is its whole part."""
    with mp.workprec(64 * count + 64):
        digits = int(mp.ldexp(2 / mp.pi, 64 * (count - 1)))
    return tuple(digits >> 64 * k & 2**64 - 1 for k in reversed(range(count)))


def shared_definitions(form):
    single = form is SINGLE
    fraction = form.precision - 1
    rounder = 1.5 * 2**fraction
    angle = mp.pi / 4 + (0.012 if single else 0.0002)  # The quadrant is found with a rounded 2/pi.
    word_shifts = (1, 1) if single else (8, 4, 2, 1, 1)  # They add up to the largest exponent, in words.
    erf_limit, erfc_limit = (4.0, 10.25) if single else (6.0, 27.5)
    return {
        "FRACTION_BITS": fraction,
        "SIGN_POSITION": form.width - 1,
        "BIAS": form.bias,
        "WORD_MASK": 2**form.width - 1,
        "FRACTION_MASK": 2**fraction - 1,
        "SIGN_MASK": 2 ** (form.width - 1),
        "SQRT_HALF_BITS": form.bits(mp.sqrt(0.5)),
        "ONE_BITS": form.bits(1),
        "WHOLE_BITS": form.bits(2**fraction),
        "WHOLE": 2.0**fraction,
        "ROUNDER": rounder,
        "BIASED_ROUNDER": rounder + form.bias,
        "SMALLEST_NORMAL": 2.0 ** (1 - form.bias),
        "NEGLIGIBLE": 2.0 ** -(form.precision + 2),
        "SQUARE_LIMIT": 2.0 ** (form.bias * 3 // 8),
        "SQUARE_RESCALE": 2.0 ** (form.bias * 3 // 4),
        "EXP_LIMIT": float(mp.ceil((form.bias + form.precision + 8) * LN2)),
        "EXP2_LIMIT": float(form.bias + form.precision + 8),
        "EXPM1_HIGH": form.rounded((form.bias + 1.25) * LN2),
        "EXPM1_LOW": -float(form.precision),
        "TANH_LIMIT": float(form.precision // 2),
        "ERF_LIMIT": erf_limit,
        "ERFC_LIMIT": erfc_limit,
        "ANGLE_LIMIT": 2.0 ** (18 if single else 40),
        "LN_2": form.parts(LN2),
        "LOG2_E": form.parts(1 / LN2),
        "LOG10_E": form.parts(1 / mp.log(10)),
        "LOG10_2": form.parts(mp.log10(2)),
        "HALF_PI": form.parts(mp.pi / 2, 3),
        "TWO_OVER_PI": form.rounded(2 / mp.pi),
        "TWO_OVER_PI_WORDS": two_over_pi_words(4 + sum(word_shifts)),
        "WORD_SHIFTS": word_shifts,
        "CBRT_2": form.rounded(mp.cbrt(2)),
        "EXP": exp_fit(0.2),
        "EXP_PRECISE": exp_fit(0.02),
        "EXP2": Fit(lambda r: (2**r - 1) / r, lambda r: r / 2**r, -0.5, 0.5, 0.3),
        "LOG": Fit(lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f), -0.293, 0.4143, 0.7)
        if single
        else atanh_fit(1, 0.2),
        "SIN": odd(mp.sin, angle, 0.15),
        "COS": Fit(
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z)), 0, angle**2, 0.7
        ),
        "TAN": odd(mp.tan, angle, 0.45),
        "ARCSIN": odd(mp.asin, 0.5, 0.15),
        "ARCTAN": odd(mp.atan, 1, 0.3),
        "SINH": odd(mp.sinh, 1, 0.5),
        "TANH": odd(mp.tanh, 0.625, 0.5),
        "CBRT": relative(lambda f: mp.cbrt(1 + f), -0.293, 0.4143, 2 ** (form.precision / 2 - 2)),
        "ERF_NEAR": Fit(
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
            0,
            1,
            0.8,
        ),
        "ERF_FAR": Fit(
            lambda t: mp.log(mp.erfc(1 + t), 2), lambda t: LN2 * mp.erfc(1 + t), 0, erf_limit - 1, 0.4
        ),
        "ERFC": Fit(erfc_exponent, lambda t: 1, -1, (erfc_limit - 3) / (erfc_limit + 3), 0.5),
    }


def lgamma_fit(zero, slope):
    """lgamma(zero + t) = t * (slope + P(t))."""
    return Fit(
        lambda t: mp.loggamma(zero + t) / t - slope, lambda t: t / mp.loggamma(zero + t), -0.125, 0.125, 0.2
    )


def stirling_rest(z):
    """lgamma(y) is Stirling's formula plus P(1 / y**2) / y."""
    y = 1 / mp.sqrt(z)
    return y * (mp.loggamma(y) - (y - 0.5) * mp.log(y) + y - mp.log(2 * mp.pi) / 2)


def double_definitions():
    """For the code that evaluates both types in float64."""
    second, fourth = -(mp.pi**2) / 6, mp.pi**4 / 120
    return {
        "SHORT_LN_2": DOUBLE.parts(LN2, spare_bits=11),
        "TWO_THIRDS": DOUBLE.parts(mp.mpf(2) / 3),
        "LOG_PRECISE": atanh_fit(2, 0.15 / DOUBLE.bias),
        "SHORT_LOG2": relative(lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / LN2, 0, 0.17158**2, 2**19),
        "SHORT_EXP2": relative(lambda r: 2**r, -0.5, 0.5, 2**25),
        "STIRLING_CONSTANT": DOUBLE.parts((mp.log(2 * mp.pi) - 1) / 2),
        "STIRLING": Fit(stirling_rest, mp.sqrt, 0, 1 / 64, 0.005),
        "SINC_LEADING": (DOUBLE.parts(fourth), DOUBLE.parts(second), (1.0, 0.0)),
        "SINC": Fit(
            lambda z: (mp.sincpi(mp.sqrt(z)) - 1 - second * z - fourth * z * z) / z**3,
            lambda z: z**3,
            0,
            0.25,
            0.002,
        ),
        "LGAMMA_NEAR_1": lgamma_fit(1, -0.5),
        "LGAMMA_NEAR_2": lgamma_fit(2, 0.5),
    }


def literal(value):
    if isinstance(value, tuple):
        return "(" + ", ".join(map(literal, value)) + ")"
    return f"0x{value:X}" if isinstance(value, int) and value > 0xFFFF else repr(value)


def write(form, definitions):
    lines = [
        f'"""Constants for {form.dtype}. Written by tools/fit_elementary.py: change that, not this.',
        "",
        "A polynomial starts with its constant term. Other tuples of floats are parts of one number.",
        '"""',
        "",
        "import numpy as np",
        "",
        f"FLOAT = np.{form.dtype}",
    ]
    for name, value in definitions.items():
        if isinstance(value, Fit):
            value, error = polynomial(value, form)
            print(f"{form.dtype} {name}: {len(value)} terms, error {error:.3g}")
        line = f"{name} = {literal(value)}"
        lines += [line] if len(line) <= 110 else [f"{name} = (", *(f"    {literal(v)}," for v in value), ")"]
    (PACKAGE / f"{form.module}.py").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write(SINGLE, shared_definitions(SINGLE))
    write(DOUBLE, shared_definitions(DOUBLE) | double_definitions())
