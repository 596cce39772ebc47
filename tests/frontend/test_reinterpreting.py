import numpy as np
import pytest
from frontend.agreement import agree, same
from numpy.lib.stride_tricks import as_strided

import surefold as sf


def flip_signs(x):
    bits = x.view(np.uint64)
    for i in range(1, len(x)):
        bits[i] ^= np.uint64(1 << 63)
        x[i] += x[i - 1]
    return bits, x.view(np.complex128)[1:]


def bytes_of_a_new_array(x):
    made = np.zeros(2, np.int32)
    made[1] = len(x)
    made.view(np.uint8)[0] = 7
    return made[0], made.view(np.int64), (x * 2).view(np.int32).sum()


def overlapping_stores(x):
    windows = as_strided(x, (len(x) - 2, 3), x.strides * 2)
    for i in range(len(windows)):
        windows[i, 2] += windows[i, 0]
    return windows.sum(axis=1), x[::2].flags.c_contiguous, x.reshape(2, -1).T.flags.f_contiguous


@pytest.mark.parametrize("function", [flip_signs, bytes_of_a_new_array, overlapping_stores])
def test_both_views_show_each_store(function):
    agree(function, np.arange(100.0))
    same(sf.kernel(function, device="python")(np.arange(6.0)), function(np.arange(6.0)))


def test_the_python_device_refuses_a_view_outside_its_array():
    windows = sf.kernel(lambda x, n: as_strided(x, (n,), (16,)).sum(), device="python")
    assert windows(np.arange(6.0), 3) == 6
    with pytest.raises(IndexError, match="reaches outside"):
        windows(np.arange(6.0), 4)


def test_a_view_stays_inside_its_array():
    windows, x = sf.kernel(lambda x, n, step: as_strided(x, (n,), (step,)).sum()), np.arange(6.0)
    assert (windows(x, 3, 16), windows(x[::-1], 2, -8), windows(x, 0, 800)) == (6, 9, 0)
    for args in ((x, 4, 16), (x, 2, -8), (x[:0], 1, 0)):
        with pytest.raises(IndexError, match="reaches outside"):
            windows(*args)
    with pytest.raises(ValueError, match="whole elements"):
        windows(x, 2, 4)
    with pytest.raises(ValueError, match="must be contiguous"):
        sf.kernel(lambda x: x[::2].view(np.int32)[0])(x)


def test_a_constant_strings_methods_run_while_compiling():
    agree(lambda mode: (mode.lower().startswith("ab"), mode[0] == "A", mode.find("c")), "Abc")
