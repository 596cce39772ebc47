"""Which of a ufunc's loops NumPy picks, where ordinary promotion does not tell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_SHORT_INTEGERS = tuple(map(np.dtype, ("bool", "int8", "uint8", "int16", "uint16")))


def chosen_loop(ufunc: np.ufunc, operands: Sequence[Any], dtype: Any) -> tuple[np.dtype[Any], ...] | None:
    """The dtypes of the loop's operands and results, if `dtype=`, short integers or bools decide them.

    Each operand is a dtype, or `int`, `float` or `complex` for a Python number. It raises TypeError where
    NumPy would. There is no float16, so the integers that NumPy would make into one stay with float64.
    """
    given = (*operands, *(None,) * ufunc.nout)
    if dtype is not None:
        loop = ufunc.resolve_dtypes(given, signature=(*(None,) * ufunc.nin, dtype))
        return tuple(np.dtype(np.float64) if each == np.float16 else each for each in loop)
    if not any(isinstance(operand, np.dtype) and operand in _SHORT_INTEGERS for operand in operands):
        return None
    try:
        loop = ufunc.resolve_dtypes(given)
    except TypeError:  # Kernels allow a little more, such as the difference of two bools.
        return None
    is_of_bools = all(isinstance(operand, np.dtype) and operand.kind == "b" for operand in operands)
    return loop if loop[ufunc.nin] == np.float32 or (is_of_bools and loop[0] == np.int8) else None
