"""Kernel code for `jitclass`, `stencil`, pointers and Numba's small helpers."""

import math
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


def stub(*args: Any, **keywords: Any) -> None:
    """Only its overloads are compiled."""


class Pointer:
    """What a `cfunc` is given for a pointer. Nothing says where its `elements` really end."""

    def __init__(self, elements: Any) -> None:
        self.elements = elements

    def __getitem__(self, index: Any) -> Any:
        assert index >= 0, "a pointer cannot have a negative index"
        return self.elements[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        assert index >= 0, "a pointer cannot have a negative index"
        self.elements[index] = value


def carray(ptr: Any, shape: Any, dtype: Any = None) -> Any:
    elements = ptr.elements if dtype is None else ptr.elements.view(dtype)
    return elements[: math.prod(shape) if isinstance(shape, tuple) else shape].reshape(shape)


def farray(ptr: Any, shape: Any, dtype: Any = None) -> Any:
    return carray(ptr, shape[::-1] if isinstance(shape, tuple) else shape, dtype).T


def to_fixed_tuple(array: Any, length: int) -> Any:
    return tuple(array[k] for k in range(length))


def tuple_setitem(tup: Any, idx: int, val: Any) -> Any:
    assert 0 <= idx < len(tup)
    return tuple(type(item)(val) if k == idx else item for k, item in enumerate(tup))


def cross2d(a: Any, b: Any) -> Any:
    first, second = np.asarray(a), np.asarray(b)
    if first.shape[-1] != 2 or second.shape[-1] != 2:
        raise ValueError("Incompatible dimensions for 2D cross product")
    return np.asarray(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])
