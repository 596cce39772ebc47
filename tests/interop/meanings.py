"""Operations and kinds of container, and a judge of each pair against the undecorated function."""

import array
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xarray as xr

import surefold as sf


class Doubling(np.ndarray):
    def __getitem__(self, key):
        return 2 * np.asarray(self)[key]

    def sum(self, *args, **kwargs):
        return 0


class OneBased:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, position):
        return self.values[range(len(self))[position - 1]]


def _jax(values):
    import jax.numpy as jnp

    return jnp.asarray(values)


DATA = {
    "int": np.array([3, 0, 2, 1]),
    "byte": np.array([3, 0, 2, 1], np.uint8),
    "float": np.array([0.5, np.nan, -2, 0]),
    "single": np.array([0.1, 3, -2, 7], np.float32),
}
KINDS = {
    "list": np.ndarray.tolist,
    "list of scalars": list,
    "nested list": lambda x: x.reshape(2, 2).tolist(),
    "list of arrays": lambda x: list(x.reshape(2, 2)),
    "range": lambda x: range(4),
    "bytes": lambda x: bytes([3, 0, 2, 1]),
    "bytearray": lambda x: bytearray([3, 0, 2, 1]),
    "array": lambda x: array.array(x.dtype.char, x),
    "memoryview": memoryview,
    "series": pd.Series,
    "nullable": lambda x: pd.Series(pd.array(np.nan_to_num(x))),
    "pandas on arrow": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(np.nan_to_num(x)))),
    "index": pd.Index,
    "frame": lambda x: pd.DataFrame(x.reshape(2, 2)),
    "matrix": lambda x: x.reshape(2, 2).view(np.matrix),
    "masked": np.ma.array,
    "subclass": lambda x: x.view(Doubling),
    "xarray": xr.DataArray,
    "xarray 2-d": lambda x: xr.DataArray(x.reshape(2, 2), {"row": [5, 6]}, ("row", "column")),
    "polars": pl.Series,
    "arrow": pa.array,
    "jax": _jax,
    "unknown": OneBased,
}
# `x` is the container, and `a` a NumPy array of its shape.
OPERATIONS = [
    *"x * 2; 2.5 * x; x + x; x + 1; x - a; a + x; x * a; x * x; x / 2; x / x; x // 2; x % 2".split("; "),
    *"abs(x); x * np.float64(2); x == x; x == 2; x != a; a == x; x < x; x > 1; (x > 0) & x; x @ x".split(
        "; "
    ),
    *"2 in x; np.float32(0.1) in x; bool(x); not x[:0]; bool(x[1:2]); len(x); x.shape; x.T".split("; "),
    *"x[0]; x[1] * np.float32(3); x[1:]; x[1:] * 2; x[0] * 2; x[0, 1]; x[a > 0]; x[x > 0]; x[[1, 0]]".split(
        "; "
    ),
    *"x[1:] - x[:-1]; x[1:] + x[1:]; x[::-1] + x; x[x > 0] + x[x > 0]; a[x > 0]".split("; "),
    *"sum(x); max(x); min(x); any(x); sum(v * np.float32(3) for v in x); sum(x, 1)".split("; "),
    *(f"x.{name}()" for name in "sum mean std var min argmax prod cumsum any all copy ravel round".split()),
    *(f"np.{name}(x)" for name in "sum mean std max argmin cumsum sqrt asarray sort diff flip size".split()),
    *"x.sum(axis=0); x.std(ddof=0); np.mean(x, axis=-1); x.clip(0, 2); x.astype(np.float64) * 2".split("; "),
    *"(x * 2).std(); x[1:].std(); np.abs(x).sum(); np.sort(x).std(); np.dot(x, x)".split("; "),
    *"np.add(x, a).std(); np.zeros_like(x) * 2.5; np.add.reduce(x); isinstance(x, np.ndarray)".split("; "),
    *("x ** 2", "-x", "np.where(a > 0, x, 0)", "x == a", "x < a", "np.maximum.accumulate(x).std()"),
    "a += x\nreturn a.std()",
    "return divmod(x, 2)[0].sum() + pow(x, 2).sum()",
    "y = x[:2]\ny[0] = 1\nreturn x",
    "y = x[:2]\nx[0] = 1\nreturn y",
    "y = x.copy()\ny[0] = 1.5\nreturn y",
    "y = x.copy()\nz = y[1:]\nz[0] = 9\nreturn y",
    "y = x\ny += x\nreturn x",
    "y = x\ny *= 2\nreturn x",
    "y = x + x\nz = y\ny += 1\nreturn z",
    "x[0] += 1\nreturn x",
    "x[:2] = x[:1]\nreturn x",
    "a += x\nreturn a",
    "y = x\nfor _ in range(len(a)):\n    y = y * 2\nreturn y.std()",
    "y = x if len(a) > 9 else a\nreturn y.std()",
    "y = a if len(a) > 9 else x\nreturn y * 2",
]
REFUSALS = (sf.CompileError, TypeError, ValueError, OverflowError, ZeroDivisionError, IndexError)


def function_of(operation):
    body = operation if "return" in operation else f"return {operation}"
    names = {"np": np}
    exec("def operation(x, a):\n    " + body.replace("\n", "\n    "), names)
    return names["operation"]


def operands(kind, data):
    x = KINDS[kind](DATA[data].copy())
    shape = (4,) if kind == "bytes" else np.shape(x)
    return x, np.array([1, 0, 2, 2], DATA[data].dtype).reshape(shape)


def numbers(value):
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        return np.array(None)
    return np.asarray(memoryview(value) if isinstance(value, bytes) else value)


def verdict(operation, kind, data, device):
    """ "agrees", "refused" or "lacking", or else what is wrong."""
    function = function_of(operation)
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = numbers(function(*operands(kind, data)))
    except Exception:
        expected = None
    try:
        found = numbers(sf.kernel(function, device=device)(*operands(kind, data)))
    except REFUSALS:
        return "lacking" if expected is None else "refused"
    if expected is None:
        return "lacking"
    if expected.dtype == np.float16:  # Surefold has no such dtype.
        return "lacking"
    is_float = expected.dtype.kind == "f"
    is_right = (
        found.shape == expected.shape
        and expected.dtype.kind in "biuf"
        and (found.dtype.kind == "f") == is_float
        and np.allclose(found, expected, rtol=1e-6 if is_float else 0, atol=0, equal_nan=True)
    )
    # JAX narrows what it is given, and Arrow's scalars come back as Python's.
    is_typed = not is_float or kind in ("jax", "arrow") or found.dtype == expected.dtype
    return "agrees" if is_right and is_typed else f"gave {found!r} for {expected!r}"
