"""The meaning of the intrinsics that a `portable` function of the library may use."""

from typing import Any

import numpy as np

from surefold.library import intrinsics
from surefold.oracle.grids import Grid
from surefold.oracle.scalars import Function, as_type, common_type, raw, rounder, stored_dtype
from surefold.oracle.sums import Prange, fused


def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return as_type(if_true if condition else if_false, common_type(type(if_true), type(if_false)))


def _fma(a: Any, b: Any, c: Any) -> Any:
    kind = common_type(type(a), type(b), type(c))
    rounded = rounder(stored_dtype(kind))
    return kind(fused(rounded(raw(a)), rounded(raw(b)), rounded(raw(c)), rounded))


INTRINSICS: dict[Any, Function] = {
    intrinsics.prange: Prange,
    intrinsics.extent: int,
    intrinsics.specialised: int,
    intrinsics.is_constant: lambda value: False,
    intrinsics.likely: bool,
    intrinsics.where: _where,
    intrinsics.fma: _fma,
    intrinsics.uninitialised: lambda shape, dtype: Grid(np.zeros(shape, dtype)),
}
