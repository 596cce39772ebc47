"""`print` of containers and arrays. An array sends the elements that NumPy would show, and then its shape."""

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


def _show_each(values: Any, opening: str, closing: str, are_pairs: bool = False) -> None:
    print(opening, end="")
    for k, item in enumerate(values):
        if k:
            print(", ", end="")
        if are_pairs:
            show_item(item[0])
            print(": ", end="")
        show_item(item[1] if are_pairs else item)
    print(closing, end="")


def show_letters(text: Any) -> None:
    for letter in text:
        print(letter, end="")


def show_item(value: Any) -> None:
    """A list, dict or set, or something that one holds."""
    if type(value) is list:
        _show_each(value, "[", "]")
    elif type(value) is dict:
        _show_each(value.items(), "{", "}", are_pairs=True)
    elif type(value) is tuple:
        _show_each(value, "(", "")
        print(",)" if len(value) == 1 else ")", end="")
    elif type(value) is not set:
        print(repr(value), end="")
    elif value:
        _show_each(value, "{", "}")
    else:
        print("set()", end="")
