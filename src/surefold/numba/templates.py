"""Kernel code from which `jitclass` and `stencil` are made."""

from typing import Any

import numpy as np

from surefold.numba.special import pndindex

# The compiler reads the user's code with guards and checks, and it knows its own by the module's name.
__name__ = "<surefold.numba>"


def accessors(storage: str) -> tuple[Any, Any]:
    """A field's getter and setter. Their `value` is declared with its type."""

    def get(self: Any) -> Any:
        value = getattr(self, storage)
        return value  # noqa: RET504

    def put(self: Any, given: Any) -> None:
        value = given
        setattr(self, storage, value)

    return get, put


def forwarding(compiled: Any) -> Any:
    def method(*args: Any, **keywords: Any) -> Any:
        return compiled(*args, **keywords)

    return method


def reading(compiled: Any, storage: str) -> Any:
    """As `forwarding`, for a getter: Python needs no kernel to read a field."""

    def get(self: Any) -> Any:
        value = getattr(self, storage) if compiled else None
        return value.item() if isinstance(value, np.generic) else value

    return get


class Relative:
    """An array whose indices count from `at`."""

    def __init__(self, array: Any, at: Any) -> None:
        self.array, self.at, self.shape = array, at, array.shape

    def __getitem__(self, index: Any) -> Any:
        steps = index if isinstance(index, tuple) else (index,)
        return self.array[tuple(_moved(step, start) for step, start in zip(steps, self.at, strict=True))]


def _moved(step: Any, start: int) -> Any:
    return slice(start + step.start, start + step.stop) if isinstance(step, slice) else start + step


def stencil_of(kernel: Any, roles: tuple[str, ...], margins: tuple[tuple[int, int], ...], cval: Any) -> Any:
    """`roles` says of each parameter whether an array given for it is "relative"."""

    def element(args: Any, corner: Any) -> Any:
        at = tuple(k + before for k, (before, _) in zip(corner, margins, strict=True))
        given = tuple(
            Relative(arg, at) if role == "relative" and isinstance(arg, np.ndarray) else arg
            for arg, role in zip(args, roles, strict=True)
        )
        return at, kernel(*given)

    def apply(*args: Any, out: Any = None) -> Any:
        shape = args[0].shape
        inner = tuple(max(n - before - after, 0) for n, (before, after) in zip(shape, margins, strict=True))
        if out is None:
            examples = [
                element(args, inner)[1] for _ in range(-len(args[0]))
            ]  # There are none, but they have a type.
            result = np.zeros(shape, np.array(examples).dtype)
        else:
            result = out
        if cval is not None:
            result[...] = cval
        for corner in pndindex(*inner):
            at, value = element(args, corner)
            result[at] = value
        return result

    return apply
