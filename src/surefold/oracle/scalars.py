"""Numbers with a dtype. Integers are unbounded; floats round to their dtype after each operation.

Python's own numbers stay as they are, and are weak in promotion.
"""

import ctypes
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from surefold.interop.dtypes import SUPPORTED

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
DType = np.dtype[Any]

BOOL, INT64, UINT64, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = map(np.dtype, "?qQfdFD")
PYTHON_NUMBERS = (bool, int, float, complex)
PYTHON_TYPE_OF_KIND: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def remembered(function: F) -> F:
    """`functools.cache`, whose own annotations refuse classes as arguments."""
    return cast(F, functools.cache(function))


class Scalar:
    """There is one subclass for each dtype. `install_operators` gives them their arithmetic."""

    __slots__ = ("value", "was_pythons")
    __array_ufunc__ = None
    dtype: ClassVar[DType]
    shape, ndim, size = (), 0, 1

    def __init__(self, value: Any) -> None:
        self.value = value
        self.was_pythons = False  # It has a dtype only because paths met, so it raises as Python's do.

    @property
    def real(self) -> Any:
        return TYPES[part_dtype(self.dtype)](self.value.real) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Any:
        return convert(self.value.imag, part_dtype(self.dtype))

    def conjugate(self) -> Any:
        return type(self)(self.value.conjugate()) if self.dtype.kind == "c" else self

    conj = conjugate

    def astype(self, dtype: Any) -> Any:
        return convert(self, np.dtype(dtype))

    def view(self, dtype: Any) -> Any:
        return from_numpy(to_numpy(self).view(np.dtype(dtype)))

    def copy(self) -> Any:
        return self

    def item(self) -> Any:
        return self.value

    def bit_count(self) -> int:
        return operator.index(self).bit_count()

    def bit_length(self) -> int:
        return operator.index(self).bit_length()

    def is_integer(self) -> bool:
        return float(self.value).is_integer()

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return int(operator.index(self.value))

    def __int__(self) -> int:
        return int(self.value)

    def __floor__(self) -> int:
        return int(math.floor(self.value))

    def __ceil__(self) -> int:
        return int(math.ceil(self.value))

    __trunc__ = __int__

    def __float__(self) -> float:
        return float(self.value)

    def __complex__(self) -> complex:
        return complex(self.value)

    def __hash__(self) -> int:
        return hash(self.value)

    def __str__(self) -> str:
        return str(self.value if self.dtype.kind in "iu" else to_numpy(self))

    def __format__(self, spec: str) -> str:
        return format(self.value if self.dtype.kind in "iu" else to_numpy(self), spec)

    def __repr__(self) -> str:
        return f"np.{self.dtype}({self})" if self.dtype.kind in "iu" else repr(to_numpy(self))


TYPES: dict[DType, type[Scalar]] = {
    dtype: type(dtype.name, (Scalar,), {"__slots__": (), "dtype": dtype}) for dtype in SUPPORTED
}
NUMBERS = (Scalar, *PYTHON_NUMBERS)


def raw(number: Any) -> Any:
    return number.value if isinstance(number, Scalar) else number


def from_numpy(number: Any) -> Scalar:
    return TYPES[number.dtype](number.item())


def to_numpy(number: Scalar) -> Any:
    """NumPy's scalar, or a Python int where the value has outgrown its dtype."""
    if number.dtype.kind in "iu" and not fits(number.value, number.dtype):
        return number.value
    return number.dtype.type(number.value)


def dtype_of(number: Any) -> DType:
    if isinstance(number, Scalar):
        return number.dtype
    if not isinstance(number, PYTHON_NUMBERS):
        raise TypeError(f"expected a number, not {type(number).__name__}")
    return np.dtype(type(number))


def part_dtype(dtype: DType) -> DType:
    return {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}.get(dtype, dtype)


@functools.cache
def limits(dtype: DType) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def fits(value: int, dtype: DType) -> bool:
    low, high = limits(dtype)
    return low <= value <= high


@remembered
def common_type(*types: type) -> type:
    """Promotion: a subclass of Scalar, or one of Python's number types if all are weak."""
    strong = [kind.dtype for kind in types if issubclass(kind, Scalar)]
    weak: list[Any] = [kind for kind in types if not issubclass(kind, Scalar)]
    if not strong:
        return cast(type, max(weak, key=PYTHON_NUMBERS.index))
    dtype = np.result_type(*strong)
    if dtype.kind == "f" and all(each.kind in "biu" for each in strong):
        dtype = INT64  # NumPy takes uint64 with a signed type through a float.
    return TYPES[np.result_type(dtype, *(kind() for kind in weak))]


def counting(kind: type) -> type:
    """The type for arithmetic, in which bools count as integers."""
    return int if kind is bool else TYPES[INT64] if kind is TYPES[BOOL] else kind


def stored_dtype(kind: type) -> DType:
    return kind.dtype if issubclass(kind, Scalar) else np.dtype(kind)


def single(value: Any) -> float:
    """The nearest float32."""
    if isinstance(value, int) and (spare := abs(value).bit_length() - 53) > 0:
        # Rounding to odd first keeps the second rounding correct.
        value = (value >> spare | bool(value % (1 << spare))) << spare
    return ctypes.c_float(double(value)).value


def double(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def _single_complex(value: Any) -> complex:
    return complex(single(value.real), single(value.imag))


_ROUNDERS: dict[DType, Function] = {
    BOOL: bool,
    FLOAT32: single,
    FLOAT64: double,
    COMPLEX64: _single_complex,
    COMPLEX128: complex,
}


def rounder(dtype: DType) -> Function:
    """What makes a Python number into a value of the dtype, without limiting an integer."""
    return _ROUNDERS.get(dtype, int)


def as_type(number: Any, kind: type) -> Any:
    value = rounder(stored_dtype(kind))(raw(number))
    return kind(value)


def stored(number: Any, dtype: DType) -> Any:
    """The Python number that a store or cast leaves in that dtype."""
    value = raw(number)
    if not isinstance(value, PYTHON_NUMBERS):
        raise TypeError(f"cannot store {type(number).__name__} in an array of {dtype}")
    if type(value) is complex and dtype.kind not in "cb":
        raise TypeError(f"a complex number cannot become {dtype}: take its .real, .imag or abs()")
    value = rounder(dtype)(value)
    if dtype.kind in "iu" and not fits(value, dtype):
        raise OverflowError(f"{value} does not fit {dtype}: use a wider dtype, sf.wrap or sf.saturate")
    return value


def convert(number: Any, dtype: DType) -> Scalar:
    return TYPES[dtype](stored(number, dtype))


def is_pythons(number: Any) -> bool:
    return number.was_pythons if isinstance(number, Scalar) else type(number) in PYTHON_NUMBERS


def promoted(number: Any, kind: type) -> Any:
    result = as_type(number, kind)
    if isinstance(result, Scalar):
        result.was_pythons = is_pythons(number)
    return result


def merged(number: Any, kind: type) -> Any:
    """The number in a type that it shares with others only because control flow merges."""
    result = promoted(number, kind)
    value = raw(number)
    if isinstance(value, int) and raw(result) != value:
        raise OverflowError(
            f"{value} shares a variable with {stored_dtype(kind)}, which cannot hold it exactly"
        )
    return result


def widened(is_wide: bool, value: Any) -> Any:
    """A variable that started as a Python number, and that a loop updates, holds its floats as float64."""
    return strengthened(is_wide, value) if isinstance(value, Scalar) else value


def strengthened(is_wide: bool, value: Any) -> Any:
    """As `widened`, for a variable that is known to be given typed values, and so is never weak."""
    if not is_wide or not isinstance(value, NUMBERS) or (kind := dtype_of(value).kind) not in "fc":
        return value
    return promoted(value, TYPES[FLOAT64 if kind == "f" else COMPLEX128])
