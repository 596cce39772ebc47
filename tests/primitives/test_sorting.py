import numpy as np
import pytest
from samples import assert_same_bits, on_every_schedule, sample

import surefold as sf

SIZES = [0, 1, 2, 16, 17, 500, 20_001]


@sf.kernel
def both(x):
    return np.sort(x), np.argsort(x)


def shuffles(dtype, size):
    x, rng = sample(dtype, size, size), np.random.default_rng(size)
    yield from (x, np.sort(x), np.sort(x)[::-1].copy(), sample(dtype, size, size, small=True))
    # Clusters within clusters, whose leading bits tie again and again.
    nested = (rng.integers(0, 3, (size, 4)) << [60, 38, 14, 0]).sum(axis=1)
    yield nested.view(dtype) if x.itemsize == 8 else nested.astype(dtype)
    if x.dtype.kind == "f":
        limits = np.finfo(dtype)
        for scale in (1, limits.max, 1000 * limits.smallest_subnormal):  # Its range or scale may overflow.
            yield (rng.uniform(-1, 1, size) * scale).astype(dtype)
        yield np.exp(rng.normal(0, 9, size)).astype(dtype)
        yield np.where(
            rng.random(size) < 0.5, x, rng.choice([0.0, -0.0, np.nan, -np.inf], size).astype(dtype)
        )


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64"])
def test_sorts_are_stable(dtype):
    for size in SIZES:
        for x in shuffles(dtype, size):
            order = np.argsort(x, kind="stable")
            assert_same_bits(on_every_schedule(lambda x=x: both(x)), (x[order], order))


def test_each_row_is_sorted_apart():
    for shape in ((3, 900), (200, 5), (130, 20), (9, 21), (50, 40)):
        x = sample("float32", shape)
        assert_same_bits(on_every_schedule(lambda x=x: both(x)), (np.sort(x), np.argsort(x, kind="stable")))
