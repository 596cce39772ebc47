"""`print` of an array: sends the elements that NumPy would show, and then the shape to show them in."""

from typing import Any

import numpy as np

from surefold.library.axes import flat
from surefold.library.intrinsics import generated, where

_EDGE, _LONGEST = 3, 1000  # NumPy's defaults.


def send(action: str, message: str, *numbers: Any) -> None:
    """Hands numbers to `driver.calls.raising`. The front end gives this its meaning."""
    raise NotImplementedError


def show(x: Any, dtype: str) -> None:
    brief = x.size > _LONGEST
    shape = tuple(where(brief, min(n, 2 * _EDGE + 1), n) for n in x.shape)

    def shown(*index: Any) -> Any:
        return x[tuple(where(i > _EDGE, i + n - m, i) for i, n, m in zip(index, x.shape, shape, strict=True))]

    for value in flat(generated(shape, shown)):
        send("print element", "", np.real(value), np.imag(value))
    send("print array", dtype, brief, *shape)
