"""Nests over short rows, which the planner joins where they lie end to end."""

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.walk import ops

RNG = np.random.default_rng(8)


def is_joined(function, *arguments):
    program, _ = pipeline.analyse(Inputs(function, arguments, {}))
    return any(buffer.attr.origin == "view" for buffer in ops(program.body, "buffer"))


def accumulate(a, b, first):
    total = 0
    for i in sf.prange(max(first, 0), a.shape[0]):
        for k in range(a.shape[1]):
            a[i, k] += b[i, k]
            total += b[i, k]
    return total


def threshold(image, out):
    for i in sf.prange(image.shape[0]):
        for j in range(image.shape[1]):
            for c in range(image.shape[2]):
                if image[i, j, c] > 100:
                    out[i, j, c] = 255


def small(*shape):
    return RNG.integers(-50, 50, shape, np.int8)


def test_rows_of_every_length_and_from_any_start():
    assert is_joined(accumulate, small(2, 3), small(2, 3), 0)
    for columns, first in ((0, 0), (1, 0), (3, 7), (24, 0), (25, 0), (3, 2**62)):
        assert_agree(accumulate, small(70, columns), small(70, columns), first, variants=("default", "256"))


def test_rows_that_do_not_lie_end_to_end():
    for other in (small(70, 4), small(70, 4)[:, :3], small(70, 2), small(69, 3), small(80, 3)):
        assert_agree(accumulate, small(70, 3), other, 0, variants=("default",))


def test_a_store_under_a_condition():
    image = RNG.integers(0, 256, (5, 47, 3), np.uint8)
    out = np.ones_like(image)
    assert is_joined(threshold, image, out)
    sf.kernel(threshold)(image, out)
    np.testing.assert_array_equal(out, np.where(image > 100, 255, 1))


def test_an_error_names_its_row_and_column():
    a = np.ones((500, 3), np.int8)
    a[[321, 400], [2, 0]] = 127
    with pytest.raises(OverflowError, match="i = 321, k = 2"):
        sf.kernel(accumulate)(a, np.ones_like(a), 0)
