"""An error about an argument names it, and following its cure works."""

import collections
import re
import types
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.typing import ArrayLike, NDArray

import surefold as sf

X = np.arange(3.0)
Pair = collections.namedtuple("Pair", "low high")


def test_an_unsupported_argument_is_named():
    kernel = sf.kernel(lambda x, weights: x[0])
    kernel(X, X)
    half = X.astype(np.float16)
    for weights, name in [
        (half, "weights"),
        (Pair(X, half), "weights.high"),
        ((X, 2**70, half), "weights[2]"),
    ]:
        with pytest.raises(TypeError, match=re.escape(f"`{name}`: dtype float16")):
            kernel(X, weights=weights)
    with pytest.raises(TypeError, match="`weights`: "):
        kernel(X, half)
    with pytest.raises(OverflowError, match="`weights`: "):
        kernel(X, 2**70)
    with pytest.raises(TypeError, match="`argument 2`: "):
        sf.map(lambda a, b: a, X, pa.array([[1], [2], [3]]))
    with pytest.raises(TypeError, match="`model.bias`: "):
        sf.kernel(lambda model: model.bias[0])(types.SimpleNamespace(bias=half))


def test_a_read_only_argument_is_named():
    kernel, fixed = sf.kernel(lambda x, out: np.add(x, 1, out=out)), np.broadcast_to(0.0, 3)
    with pytest.raises(ValueError, match=re.escape("`out`: ") + ".*" + re.escape("np.array(out)")):
        kernel(X, fixed)
    assert kernel(X, np.array(fixed)).tolist() == [1, 2, 3]


def test_an_unsupported_scalar():
    kernel = sf.kernel(lambda t: t + 0)
    with pytest.raises(TypeError, match=re.escape("float()")):
        kernel(np.float16(0.5))
    assert kernel(float(np.float16(0.5))) == 0.5


def annotated(hint, device):
    def first(x):
        return 1

    first.__annotations__["x"] = hint
    return sf.kernel(first, device=device)


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_an_annotated_dtype_is_enforced(device):
    single, whole = NDArray[np.float32], X.astype(int)
    for hint, given in [
        (single, X),
        (single, pd.Series(X)),
        (single | None, X),
        ("NDArray[np.float32]", X),
        (NDArray[np.floating[Any]], whole),
        (tuple[single, ...], (X,)),
    ]:
        with pytest.raises(TypeError, match="`x` is annotated as float") as caught:
            annotated(hint, device)(given)
        dtype = re.search(r"astype\(np\.(\w+)\)", str(caught.value))[1]
        cured = (X.astype(dtype),) if isinstance(given, tuple) else given.astype(dtype)
        assert annotated(hint, device)(cured) == 1
    for hint, given in [(single | NDArray[np.float64], X), (single, None), (ArrayLike, X), (NDArray[Any], X)]:
        assert annotated(hint, device)(given) == 1
    with pytest.raises(TypeError, match="may lose part"):
        annotated(NDArray[np.int32], device)(X)
