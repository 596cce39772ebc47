"""Where a new array's elements lie. NumPy decides, since a later reshape is a view only in some layouts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_OPERANDS = 31  # Of NumPy's iterator, beside its result.


def as_ufunc_result(values: NDArray[Any], operands: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The values, laid out as a ufunc of those operands would lay them."""
    if values.ndim < 2 or all(operand.flags.c_contiguous for operand in operands):
        return values
    given: list[Any] = [*operands[:_MOST_OPERANDS], None]
    dtypes: list[Any] = [None] * (len(given) - 1) + [bool]
    made = np.empty_like(np.nditer(given, ["refs_ok"], op_dtypes=dtypes).operands[-1], values.dtype)
    made[...] = values
    return made


def as_same_view(values: NDArray[Any], model: NDArray[Any]) -> NDArray[Any]:
    """The values, with the model's gaps, directions and flag, though their elements differ in size."""
    if model.flags.c_contiguous:
        made = values
    else:
        steps = [stride // model.itemsize for stride in model.strides]
        ends = [(extent - 1) * step for extent, step in zip(model.shape, steps, strict=True)]
        before, size = -sum(end for end in ends if end < 0), values.itemsize
        storage = np.zeros(sum(map(abs, ends)) + 1, values.dtype)
        made = np.ndarray(model.shape, values.dtype, storage, before * size, [step * size for step in steps])
        made[...] = values
    made.flags.writeable = model.flags.writeable
    return made
