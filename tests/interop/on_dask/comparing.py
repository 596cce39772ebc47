"""Runs one call on NumPy arrays and on Dask arrays of them, and demands the same bits or exception."""

import dask
import dask.array as da
import numpy as np


def uneven(values, rng, most=6):
    """Cut at random, with some chunks empty."""
    cuts = (np.sort(rng.integers(0, extent + 1, rng.integers(1, most))) for extent in values.shape)
    sizes = (np.diff([0, *at, extent]).tolist() for at, extent in zip(cuts, values.shape, strict=True))
    return da.from_array(values, tuple(map(tuple, sizes)), name=False)


def of_unknown_length(x):
    return x.map_blocks(np.copy, chunks=((np.nan,) * x.numblocks[0], *x.chunks[1:]), meta=x._meta)


def described(result):
    if isinstance(result, tuple):
        return tuple(map(described, result))
    values = np.asarray(result)
    if type(result) is int:
        return result
    if values.dtype.kind in "fc":  # A NaN's sign and payload may differ.
        parts = values.reshape(-1).copy().view(values.real.dtype)
        values = np.where(np.isnan(parts), np.nan, parts).view(values.dtype).reshape(values.shape)
    return type(result), values.dtype, values.shape, values.tobytes()


def outcome(call, *args):
    try:
        return described(call(*args))
    except Exception as error:
        return type(error), str(error), getattr(error, "__notes__", None)


def computed(result):
    assert dask.is_dask_collection(result)
    value = result.compute()
    if isinstance(result, da.Array) and type(value) is not int:
        assert result.dtype == value.dtype
        assert all(
            np.isnan(said) or said == found for said, found in zip(result.shape, value.shape, strict=True)
        )
    return value


def assert_alike(call, arrays, lazy):
    expected = outcome(call, *(values.copy() for values in arrays))
    found = outcome(lambda *args: computed(call(*args)), *(x.copy() for x in lazy))
    assert found == expected, [x.chunks for x in lazy]
    return expected
