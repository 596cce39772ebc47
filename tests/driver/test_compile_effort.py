"""What keeps a compile short, counted rather than timed."""

import gc
import re

import numpy as np
import pytest

import surefold as sf
from surefold.frontend.control import recursion
from surefold.support import compiler_options


def test_the_collectors_threshold_is_put_back():
    before = gc.get_threshold()
    assert sf.kernel(lambda v: v + 1, device="cpu")(1) == 2
    with pytest.raises(sf.CompileError):
        sf.kernel(lambda v: open(v), device="cpu")(1)  # noqa: SIM115
    assert gc.get_threshold() == before


def test_equal_loops_share_one_task():
    def three_copies(a, b, c):
        return 2 * a, 2 * b, 3 * c

    arrays = [np.arange(1.0, 90_000.0) * k for k in (1, 2, 3)]
    kernel = sf.kernel(three_copies)
    assert len(re.findall(r"^define .*@task", kernel.explain(*arrays).llvm(), re.MULTILINE)) == 2
    np.testing.assert_array_equal(kernel(*arrays), three_copies(*arrays))


def fill_halves(x, low, high):
    if high - low == 1:
        for k in range(low, len(x)):
            x[k] += 1
    else:
        middle = (low + high) // 2
        fill_halves(x, low, middle)
        fill_halves(x, middle, high)


def test_a_plain_recursion_is_translated_once(monkeypatch):
    attempts, attempt = [], recursion._Procedure._attempt
    monkeypatch.setattr(recursion._Procedure, "_attempt", lambda *args: attempts.append(1) or attempt(*args))
    x = np.zeros(5, np.int64)
    with compiler_options.using(optimise=False):  # Which also keeps it from the disk cache.
        sf.kernel(fill_halves, device="cpu")(x, 0, 5)
    assert x.tolist() == [1, 2, 3, 4, 5] and len(attempts) == 1
