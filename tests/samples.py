"""Inputs and schedules that several tests share."""

import numpy as np

import surefold as sf
from surefold.settings import CURRENT

MAX, MIN = 2**63 - 1, -(2**63)
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float32", "float64"]
SIZES = [1, 2, 15, 16, 17, 63, 64, 65, 255, 257, 1000, 4096, 4097, 8200, 40_003]
SCHEDULES = [(1, None), (2, None), (2, 7), (3, 300), (5, 5000)]


def on_every_schedule(call):
    """The call's outcome, after checking that it is the same however the CPU's work is cut."""
    outcomes = []
    for workers, chunk_size in SCHEDULES if CURRENT.get().device in (None, "cpu") else SCHEDULES[:1]:
        with sf.options(workers=workers, chunk_size=chunk_size):
            try:
                outcomes.append(call())
            except (ArithmeticError, ValueError, IndexError, AssertionError) as error:
                outcomes.append(error)
    for other in outcomes[1:]:
        assert_same_bits(other, outcomes[0])
    if isinstance(outcomes[0], Exception):
        raise outcomes[0]
    return outcomes[0]


def assert_same_bits(actual, expected):
    if isinstance(expected, Exception):
        assert (type(actual), str(actual)) == (type(expected), str(expected))
    elif isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same_bits(*pair)
    elif isinstance(expected, int):
        assert actual == expected
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)
        if np.asarray(expected).dtype.kind == "f":
            assert np.array_equal(
                np.signbit(actual) | np.isnan(actual), np.signbit(expected) | np.isnan(expected)
            )


def sample(dtype, shape, seed=0, small=False):
    """Integers span the dtype, with its limits among them, unless they are `small`."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "fc":
        values = rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)
        return (values + 1j * rng.normal(size=shape) if dtype.kind == "c" else values).astype(dtype)
    lo, hi = np.iinfo(dtype).min, np.iinfo(dtype).max
    if small:
        return rng.integers(max(lo, -50), 50, shape, dtype)
    values = rng.integers(lo, hi, shape, dtype, endpoint=True)
    edges = np.array([lo, hi, 0, 1, hi - 1, lo + 1], dtype)[rng.integers(0, 6, shape)]
    return np.where(rng.random(shape) < 0.1, edges, values)


def layouts(x):
    """The same values, lying in memory in other ways."""
    yield x
    spread = np.zeros([2 * n for n in x.shape], x.dtype)[(slice(None, None, -2),) * x.ndim]
    spread[...] = x
    yield spread
    if x.ndim > 1:
        yield np.asfortranarray(x)
        padded = np.zeros((*x.shape[:-1], x.shape[-1] + 3), x.dtype)[..., : x.shape[-1]]
        padded[...] = x
        yield padded
