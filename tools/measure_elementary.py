"""Prints each elementary function's largest error in ulp: python tools/measure_elementary.py [NAME ...]

It draws the tests' kinds of arguments, but thousands of times as many, and takes about a minute.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests/library"))
import test_elementary as cases  # noqa: E402

STRIDE = 127
HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant > 60


def largest_error(name, reference, *arrays):
    """`reference` is given the arguments in the next wider type."""
    got = cases.apply(name, *arrays)
    info, wide = np.finfo(got.dtype), np.float64 if got.dtype == np.float32 else np.longdouble
    beyond = np.ldexp(wide(1), info.maxexp)
    exact = reference(*(array.astype(wide) for array in arrays)).clip(-beyond, beyond)
    exponent = np.maximum(np.where(exact == 0, info.minexp, np.frexp(exact)[1] - 1), info.minexp)
    errors = np.ldexp(abs(got.astype(wide).clip(-beyond, beyond) - exact), info.nmant - exponent)
    return np.where(np.isnan(got) & np.isnan(exact), 0, np.nan_to_num(errors, nan=np.inf)).max()


def unary_errors(name):
    oracle, reference, _ = cases.UNARY[name]
    single = largest_error(name, reference, cases.arguments(name, np.float32, 10**6))
    for start in range(0, 2**32, 2**26):
        x = np.arange(start, start + 2**26, STRIDE).astype(np.uint32).view(np.float32)
        single = max(single, largest_error(name, reference, x[np.isfinite(x)]))
    if HAS_LONG_DOUBLE and hasattr(np, name):
        return single, largest_error(name, reference, cases.arguments(name, np.float64, 300_000))
    return single, cases.worst_error(name, oracle, cases.arguments(name, np.float64, 5_000))[0]


def binary_errors(name):
    oracle, make = cases.BINARY[name]
    single = largest_error(name, getattr(np, name), *make(np.float32, 10**6))
    if HAS_LONG_DOUBLE:
        return single, largest_error(name, getattr(np, name), *make(np.float64, 10**5))
    return single, cases.worst_error(name, oracle, *make(np.float64, 5_000))[0]


if __name__ == "__main__":
    np.seterr(all="ignore")
    for name in sys.argv[1:] or [*cases.UNARY, *cases.BINARY]:
        single, double = binary_errors(name) if name in cases.BINARY else unary_errors(name)
        print(f"{name:8} float32 {single:.2f}  float64 {double:.2f}", flush=True)
