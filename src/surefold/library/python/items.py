"""Comparing the items of containers. In Python an item matches itself, whatever `==` says."""

from typing import Any

import numpy as np

NAN_HAS_NO_IDENTITY = "in a kernel, a NaN has no identity to be found by: use math.isnan"
_WITHOUT_IDENTITY = int, float, complex, np.generic, tuple, str, bytes, range, np.ndarray


def has_nan(item: Any) -> Any:
    if isinstance(item, tuple):
        found = False
        for part in item:
            found |= has_nan(part)
        return found
    return isinstance(item, (float, complex, np.inexact)) and bool(item != item)


def matches(item: Any, wanted: Any) -> Any:
    if not isinstance(wanted, _WITHOUT_IDENTITY) and item is wanted:
        return True
    if item == wanted:
        return True
    if has_nan(wanted) and has_nan(item):
        raise ValueError(NAN_HAS_NO_IDENTITY)
    return False
