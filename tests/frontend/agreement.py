"""Compares a kernel with the same function run by CPython and NumPy."""

import copy

import numpy as np

import surefold as sf


def agree(function, *args, rtol=1e-12, **keywords):
    """The results, and the arguments afterwards, have equal values, shapes and dtypes."""
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    with np.errstate(all="ignore"):
        expected = function(*theirs, **keywords)
    same(sf.kernel(function)(*ours, **keywords), expected, rtol)
    same(ours, theirs, rtol)


def same(found, expected, rtol=1e-12, where="result"):
    if isinstance(expected, tuple):
        assert type(found) is type(expected) and len(found) == len(expected), where
        for k, pair in enumerate(zip(found, expected, strict=True)):
            same(*pair, rtol, f"{where}[{k}]")
    elif isinstance(expected, np.ndarray | np.void) and expected.dtype.names:
        assert (type(found), found.dtype) == (type(expected), expected.dtype), where
        for name in expected.dtype.names:
            same(np.asarray(found)[name], np.asarray(expected)[name], rtol, f"{where}[{name!r}]")
    elif expected is None or callable(expected) or isinstance(expected, str):
        assert found == expected, where
    elif isinstance(expected, int | np.integer) and not isinstance(expected, bool):
        assert type(found) is int and found == expected, (where, found, expected)
    else:
        assert isinstance(found, np.ndarray) == isinstance(expected, np.ndarray), where
        found, expected = np.asarray(found), np.asarray(expected)
        if expected.dtype.kind in "fc":
            rtol = max(rtol, 8 * np.finfo(expected.dtype).eps)
            np.testing.assert_allclose(found, expected, rtol, rtol / 100, strict=True, err_msg=where)
        else:
            np.testing.assert_array_equal(found, expected, strict=True, err_msg=where)
