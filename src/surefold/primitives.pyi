"""The primitives' types. The first overload that fits is taken, so they go from the most particular."""
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from surefold.arrays import Array

_Axis: TypeAlias = int | tuple[int, ...] | None
_Fn: TypeAlias = Callable[..., object]
_False: TypeAlias = Literal[False]
_Integer: TypeAlias = np.signedinteger[Any] | np.unsignedinteger[Any] | np.bool
_T = TypeVar("_T", bound=np.generic)
_Inexact = TypeVar("_Inexact", bound=np.inexact[Any])
_Given = TypeVar("_Given")
_Out = TypeVar("_Out", bound=NDArray[Any] | Array)
_State = TypeVar("_State")

class _Lazy(Protocol):
    """A Dask collection, or one that may hold one. Its results are Dask's."""

    def __dask_graph__(self) -> Any: ...

@overload
def map(fn: _Fn, *arrays: object, dtype: DTypeLike | None = None, out: _Out) -> _Out: ...
@overload
def map(fn: _Fn, x: _Lazy, /, *arrays: object, dtype: DTypeLike | None = None, out: None = None) -> Any: ...
@overload
def map(fn: _Fn, x: Array, /, *arrays: object, dtype: DTypeLike | None = None, out: None = None) -> Array: ...
@overload
def map(fn: _Fn, *arrays: object, dtype: type[_T] | np.dtype[_T], out: None = None) -> NDArray[_T]: ...
@overload
def map(fn: _Fn, *arrays: object, dtype: DTypeLike | None = None, out: object = None) -> NDArray[Any]: ...
def map_rows(fn: _Fn, matrix: _Given) -> _Given: ...
def fill(x: _Given, value: object) -> _Given: ...
@overload
def filter(fn: _Fn, x: NDArray[_T]) -> NDArray[_T]: ...
@overload
def filter(fn: _Fn, x: Array) -> Array: ...
@overload
def filter(fn: _Fn, x: _Lazy) -> Any: ...
@overload
def filter(fn: _Fn, x: object) -> NDArray[Any]: ...
@overload
def reduce(fn: _Fn, x: _Lazy, initial: object, associative: bool = False) -> Any: ...
@overload
def reduce(
    fn: Callable[..., _State], x: object, initial: _Given, associative: bool = False
) -> _State | _Given: ...
@overload
def scan(
    fn: _Fn, x: object, dtype: DTypeLike | None = None, *, out: _Out, associative: bool = False
) -> _Out: ...
@overload
def scan(
    fn: _Fn, x: _Lazy, dtype: DTypeLike | None = None, out: None = None, associative: bool = False
) -> Any: ...
@overload
def scan(
    fn: _Fn, x: Array, dtype: DTypeLike | None = None, out: None = None, associative: bool = False
) -> Array: ...
@overload
def scan(
    fn: _Fn, x: object, dtype: DTypeLike | None = None, out: object = None, associative: bool = False
) -> NDArray[Any]: ...
@overload
def cumsum(x: object, axis: int | None = None, dtype: DTypeLike | None = None, *, out: _Out) -> _Out: ...
@overload
def cumsum(x: NDArray[_Inexact], axis: int | None = None) -> NDArray[_Inexact]: ...
@overload
def cumsum(x: _Lazy, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None) -> Any: ...
@overload
def cumsum(x: Array, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None) -> Array: ...
@overload
def cumsum(
    x: object, axis: int | None = None, dtype: DTypeLike | None = None, out: object = None
) -> NDArray[Any]: ...
@overload
def bincount(x: _Lazy, weights: object = None, minlength: int = 0) -> Any: ...
@overload
def bincount(x: Array, weights: object = None, minlength: int = 0) -> Array: ...
@overload
def bincount(x: object, weights: None = None, minlength: int = 0) -> NDArray[np.int64]: ...
@overload
def bincount(x: object, weights: object, minlength: int = 0) -> NDArray[Any]: ...

# A reduction along an axis is an array, unless that was the only axis: hence `| Any`.

_OfIntegers = TypeVar("_OfIntegers")
_Found = TypeVar("_Found", bound=np.generic, covariant=True)

class _Total(Protocol[_OfIntegers]):
    @overload
    def __call__(
        self, x: NDArray[_Integer] | Sequence[int], axis: None = None, keepdims: _False = False
    ) -> _OfIntegers: ...
    @overload
    def __call__(self, x: NDArray[_Inexact], axis: None = None, keepdims: _False = False) -> _Inexact: ...
    @overload
    def __call__(
        self, x: NDArray[_Inexact], axis: _Axis = None, keepdims: bool = False
    ) -> NDArray[_Inexact] | Any: ...
    @overload
    def __call__(
        self, x: NDArray[_Integer], axis: _Axis = None, keepdims: bool = False
    ) -> NDArray[Any] | Any: ...
    @overload
    def __call__(self, x: object, axis: _Axis = None, keepdims: bool = False) -> Any: ...

class _Extreme(Protocol):
    @overload
    def __call__(self, x: NDArray[_T], axis: None = None, keepdims: _False = False) -> _T: ...
    @overload
    def __call__(self, x: NDArray[_T], axis: _Axis = None, keepdims: bool = False) -> NDArray[_T] | Any: ...
    @overload
    def __call__(self, x: object, axis: _Axis = None, keepdims: bool = False) -> Any: ...

class _Search(Protocol[_Found]):
    @overload
    def __call__(self, x: _Lazy, axis: _Axis = None, keepdims: bool = False) -> Any: ...
    @overload
    def __call__(self, x: object, axis: None = None, keepdims: _False = False) -> _Found: ...
    @overload
    def __call__(self, x: Array, axis: _Axis = None, keepdims: bool = False) -> Array | Any: ...
    @overload
    def __call__(self, x: object, axis: _Axis = None, keepdims: bool = False) -> NDArray[_Found] | Any: ...

sum: _Total[int]
nansum: _Total[int]
prod: _Total[np.integer[Any]]
mean: _Total[np.float64]
nanmean: _Total[np.float64]
min: _Extreme
max: _Extreme
nanmin: _Extreme
nanmax: _Extreme
any: _Search[np.bool]
all: _Search[np.bool]
argmin: _Search[np.int64]
argmax: _Search[np.int64]
