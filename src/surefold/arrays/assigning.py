"""Stores into a NumPy array from values that may lie in it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def assign(array: NDArray[Any], key: Any, values: Any) -> None:
    """As `array[key] = values`, which overwrites what it has yet to read if the two step differently."""
    if isinstance(values, np.ndarray) and np.may_share_memory(array, values):
        target = array[key]
        in_step = np.may_share_memory(target, array) and target.strides == values.strides
        values = values if in_step else values.copy()
    array[key] = values
