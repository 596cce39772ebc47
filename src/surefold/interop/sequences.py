"""Lists and ranges as arrays that hold exactly the same numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_INTEGERS = (int, np.integer, np.bool_)
_NUMBERS = (*_INTEGERS, float, complex, np.inexact)
_FIRST_ROUNDED = 2.0**53


def from_nested(items: Any) -> NDArray[Any]:
    """As `np.array`, which would take `[2**63, -1]` through a float and leave `[2**64]` as objects."""
    try:
        guess = np.array(items)
    except ValueError as error:
        raise TypeError(
            "the rows of this list differ in length: pass a flat array of values and an array of offsets"
        ) from error
    kind = guess.dtype.kind
    if kind not in "fcO" or not guess.size:
        return guess
    if kind != "O" and _starts_inexact(items) and not (np.abs(guess.real) >= _FIRST_ROUNDED).any():
        return guess
    leaves = np.array(items, dtype=object).ravel().tolist()
    for leaf in leaves:
        if not isinstance(leaf, _NUMBERS):
            raise TypeError(f"this list holds {leaf!r}, which is not a number: remove or convert it")
    integers = [int(leaf) for leaf in leaves if isinstance(leaf, _INTEGERS)]
    if len(integers) == len(leaves):
        return np.array(integers, _dtype_holding(min(integers), max(integers))).reshape(guess.shape)
    for integer in integers:
        if float(integer) != integer:
            raise OverflowError(
                f"this list mixes floats with {integer}, which a float cannot hold exactly: "
                "round it yourself with float(), or keep the integers in a list of their own"
            )
    return np.array([float(v) if isinstance(v, int) else v for v in leaves]).reshape(guess.shape)


def from_range(numbers: range) -> NDArray[Any]:
    if not numbers:
        return np.empty(0, np.int64)
    dtype = _dtype_holding(*sorted((numbers[0], numbers[-1])))
    # Arithmetic modulo 2**64 is exact here, since every element fits.
    steps = np.arange(len(numbers), dtype=np.uint64)
    steps *= np.uint64(numbers.step % 2**64)
    steps += np.uint64(numbers.start % 2**64)
    return steps.view(dtype)


def _starts_inexact(items: Any) -> bool:
    while isinstance(items, list | tuple):
        items = items[0]
    return np.asarray(items).dtype.kind in "fc"


def _dtype_holding(low: int, high: int) -> type[np.integer[Any]]:
    if low >= -(2**63) and high < 2**63:
        return np.int64
    if low >= 0 and high < 2**64:
        return np.uint64
    raise OverflowError(
        f"integers from {low} to {high} fit neither int64 nor uint64: "
        "split them into smaller parts, or convert them with float() if rounding is acceptable"
    )
