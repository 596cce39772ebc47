"""A call that is like an earlier one skips Python's search, staging and planning, and nothing else."""

import contextlib
from unittest import mock

import numpy as np
import pytest

import surefold as sf
from surefold.driver.calls import offload
from surefold.runtime.cuda import launch_shapes


@contextlib.contextmanager
def natively():
    with (
        mock.patch.object(launch_shapes, "choose", side_effect=AssertionError("it was planned again")),
        mock.patch.object(offload, "staged", side_effect=AssertionError("it was staged")),
    ):
        yield


@sf.kernel
def shares(x, out):
    for i in sf.prange(len(x)):
        out[i] = 12 // x[i]
    return out, out[1:], out + 1, out.sum()


def test_a_repeated_call_goes_straight_to_the_driver(cuda):
    x, out = sf.full(3000, 3, np.int32), sf.zeros(3000, np.int32)
    with sf.options(device=cuda):
        shares(x, out=out)
        sf.fill(x, 4)
    assert out[0] == 4  # The host now has a copy, which the next call outdates.
    with natively():
        same, view, new, total = shares(x, out=out)
    assert same is out and view.serial == out.serial and new.device == cuda
    assert (out[0], view[0], new[0], total) == (3, 3, 4, 9000)


def test_a_repeated_call_fails_and_recovers(cuda):
    with sf.options(device=cuda):
        good, bad, out = (sf.fill(sf.zeros(3000, np.int32), value) for value in (6, 0, 1))
        shares(good, out=out)
        with natively(), pytest.raises(ZeroDivisionError, match="i = 0"):
            shares(bad, out=out)
        assert shares(good, out=out)[3] == 6000
        assert shares(good[:2000], out=out[:2000])[3] == 4000


def test_a_repeated_call_sees_what_has_become_of_its_arrays(cuda):
    with sf.options(device=cuda):
        x, out = (sf.fill(sf.zeros(3000, np.int32), 2) for _ in range(2))
        shares(x, out=out)
        x[:] = 12
        assert shares(x, out=out)[3] == 3000
        seen = np.asarray(out.readonly())
        assert shares(sf.fill(x, 6), out=out)[3] == 6000 and seen[0] == 2
        with pytest.raises(ValueError, match="read-only"):
            shares(x, out=x.readonly())
        x.discard()
        with pytest.raises(sf.OwnershipError):
            shares(x, out=out)
