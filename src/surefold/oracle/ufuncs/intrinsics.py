"""The meaning of the intrinsics that `library.ufuncs` uses."""

from typing import Any

import numpy as np

from surefold.library import intrinsics
from surefold.library.ufuncs import plans
from surefold.oracle.grids import Cast, Grid, same_tuple
from surefold.oracle.scalars import Function, Scalar, raw, stored_dtype


def _dtype_of(value: Any) -> Cast:
    return value.dtype if isinstance(value, Grid) else Cast(stored_dtype(type(value)))


def _may_share(target: Grid, source: Grid) -> bool:
    return np.may_share_memory(target.data, source.data)


def _each(change: Function, value: Any) -> Any:
    return (
        same_tuple(value, [_each(change, item) for item in value])
        if isinstance(value, tuple)
        else change(value)
    )


def _on_constants(function: Function) -> Function:
    """A function that runs while compiling, on Python's own objects."""

    def plain(value: Any) -> Any:
        return value.dtype if isinstance(value, Cast) else raw(value) if isinstance(value, Scalar) else value

    return lambda *args: _each(
        lambda v: Cast(v) if isinstance(v, np.dtype) else v, function(*_each(plain, args))
    )


UFUNC_INTRINSICS: dict[Any, Function] = {
    intrinsics.elements: lambda start, stop, order="range": range(start, stop),
    intrinsics.is_array: lambda value: isinstance(value, Grid),
    intrinsics.dtype_of: _dtype_of,
    intrinsics.converted: lambda value, dtype: Cast(np.dtype(dtype))(value),
    intrinsics.result_of: lambda function, *examples: function(*examples),
    intrinsics.may_share: _may_share,
    **{each: _on_constants(each) for each in vars(plans).values() if hasattr(each, "at_compile_time")},
}
