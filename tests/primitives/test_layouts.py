"""Arrays whose axes are permuted, reversed, spread out or stretched, which only the running code can see."""

import functools
import itertools

import numpy as np
import pytest
from samples import assert_same_bits, on_every_schedule, sample

import surefold as sf

SHAPES = [(2, 3, 5), (700, 3, 2), (9, 40, 33), (2, 2, 9000), (1, 70, 1), (3, 300, 7)]


def scrambled(x, rng):
    """Equal to `x`, in storage whose last axis is never contiguous, so that one compile serves all."""
    while True:
        order, steps = rng.permutation(x.ndim), rng.choice([1, 1, 1, -1, 2, -3], x.ndim)
        storage = np.zeros(
            [x.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)], x.dtype
        )
        view = storage[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
        if view.strides[-1] != x.itemsize and not view.flags.forc:
            view[...] = x
            return view


def cases(dtype, small=False):
    rng = np.random.default_rng(0)
    for seed, shape in enumerate(SHAPES * 5):
        x = sample(dtype, shape, seed, small)
        yield x, scrambled(x, rng)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("sum", "int64"), ("sum", "float32"), ("sum", "complex128"), ("min", "int8"), ("argmax", "int16")],
)
def test_whole_reductions(name, dtype):
    for x, y in cases(dtype):
        assert_same_bits(on_every_schedule(lambda y=y: getattr(sf, name)(y)), getattr(sf, name)(x))


def test_a_float_sum_of_long_transposed_rows():
    for shape in [(2, 512), (3, 2049), (70, 700), (33, 2303), (5, 4100)]:
        x = sample("float32", shape)
        assert_same_bits(on_every_schedule(lambda x=x: sf.sum(np.asfortranarray(x))), sf.sum(x))


def test_stretched_and_empty_arrays():
    row = sample("int64", 50, small=True)[::2]
    assert sf.sum(np.broadcast_to(row, (400, 3, 25))) == 1200 * row.sum()
    assert_same_bits(sf.map(abs, np.broadcast_to(row, (4, 3, 25))), np.tile(abs(row), (4, 3, 1)))
    assert sf.kernel(lambda x: x[:, :0].sum())(np.ones((4, 6))[:, ::2]) == 0


@pytest.mark.parametrize("dtype", ["int16", "float64"])
def test_maps_pair_their_elements(dtype):
    rng = np.random.default_rng(1)
    for x, y in cases(dtype, small=True):
        other, out = scrambled(x[::-1], rng), scrambled(x, rng)
        assert_same_bits(on_every_schedule(lambda y=y, z=other: sf.map(np.subtract, y, z)), x - x[::-1])
        sf.map(np.subtract, y, other, out=out)
        assert_same_bits(out, x - x[::-1])
        assert_same_bits(sf.map(np.add, y, y, out=y), x + x)


def test_a_result_lies_as_its_operand_does():
    x = np.ones((4, 5, 6), np.float32).transpose(2, 0, 1)
    assert sf.map(abs, x).strides == abs(x).strides


def test_the_first_overflow_is_in_row_major_order():
    x = scrambled(np.zeros((30, 20, 10), np.int16), np.random.default_rng(2))
    x[4, 19, 9] = x[5, 0, 0] = x[29, 0, 0] = 2**14
    with pytest.raises(OverflowError, match=r"element 999\b"):
        on_every_schedule(lambda: sf.map(lambda v: 2 * v, x))


def test_fill_touches_nothing_else():
    for x, y in cases("uint8"):
        sf.fill(y, 1)
        assert y.all() and y.base.sum() == x.size


def test_broadcasting_over_several_axes():
    x = sample("float32", (5, 60, 3, 40))
    for other in (x[0], x[:, :1], x[0, :, :, :1]):
        assert_same_bits(sf.map(np.subtract, x, other), x - other)


@pytest.mark.parametrize("step", [-1, 2, 3])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_strided_row_is_read_to_its_last_element(dtype, step):
    for size in (*range(2, 140), 1000):
        x = sample(dtype, size, size)[::step]
        assert_same_bits(sf.map(abs, x), abs(x))


FOLDS = [
    (lambda top, v: max(top, v), -1),
    (lambda s, v: (min(s[0], v), max(s[1], v)), (np.inf, -np.inf)),
    (lambda s, v: (s[0] + (v > 0), v), (0, 0.0)),
    (lambda s, v: s + v * v, 0.0),
]


@pytest.mark.parametrize(("fn", "initial"), FOLDS)
def test_a_fold_of_a_transposed_array_keeps_row_major_order(fn, initial):
    rng = np.random.default_rng(3)
    for choices, shape in itertools.product(([0.0, -0.0], [0.5, -2, np.nan, 7]), ((3, 4), (90, 70))):
        x = np.asfortranarray(rng.choice(np.float32(choices), shape))
        actual = on_every_schedule(lambda x=x: sf.reduce(fn, x, initial))
        assert_same_bits(np.float64(actual), np.float64(functools.reduce(fn, x.ravel().tolist(), initial)))
