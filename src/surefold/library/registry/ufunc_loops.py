"""Which of a ufunc's loops NumPy picks, where ordinary promotion does not tell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_SHORT_INTEGERS = tuple(map(np.dtype, ("bool", "int8", "uint8", "int16", "uint16")))


def refuse_halves(name: str, result: np.dtype[Any]) -> None:
    if result == np.float16:
        raise TypeError(
            f"np.{name} of bools or 8-bit integers gives float16, which is not supported: convert the operand"
            " first, as in np.float32(x) or np.float64(x)"
        )


def chosen_loop(ufunc: np.ufunc, operands: Sequence[Any], dtype: Any) -> tuple[np.dtype[Any], ...] | None:
    """The dtypes of the loop's operands and results, if `dtype=`, short integers or bools decide them.

    Each operand is a dtype, or `int`, `float` or `complex` for a Python number. It raises TypeError where
    NumPy would, and where NumPy's result would be a float16.
    """
    given = (*operands, *(None,) * ufunc.nout)
    if dtype is not None:
        loop = ufunc.resolve_dtypes(given, signature=(*(None,) * ufunc.nin, dtype))
        refuse_halves(ufunc.__name__, loop[ufunc.nin])
        return tuple(np.dtype(np.float64) if each == np.float16 else each for each in loop)
    if not any(isinstance(operand, np.dtype) and operand in _SHORT_INTEGERS for operand in operands):
        return None
    try:
        loop = ufunc.resolve_dtypes(given)
    except TypeError:  # Kernels allow a little more, such as the difference of two bools.
        return None
    refuse_halves(ufunc.__name__, loop[ufunc.nin])
    is_of_bools = all(isinstance(operand, np.dtype) and operand.kind == "b" for operand in operands)
    return loop if loop[ufunc.nin] == np.float32 or (is_of_bools and loop[0] == np.int8) else None
