"""The primitives, and the commonest of NumPy's functions, as methods."""

from typing import Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from surefold.interop.calling import Function, compiled, primitive
from surefold.library.primitives.hosted import call_method

Axis = int | tuple[int, ...] | None


def delivered(result: Any, out: Any) -> Any:
    return result if out is None else primitive("map")(np.positive, result, out=out)


def _reduction(name: str) -> Function:
    # `dtype` and `out` are here because `np.sum(x)` and its kin pass them to the method.
    def method(
        self: Any,
        axis: Axis = None,
        keepdims: bool = False,
        *,
        dtype: Any = None,
        out: Any = None,
        **masking: Any,
    ) -> Any:
        if not isinstance(keepdims, int | np.integer | np.bool_ | None):
            # NumPy's methods have `dtype` or `out` in this position.
            raise TypeError(f"Array.{name} takes keepdims after axis: pass dtype= and out= by keyword")
        values = self if dtype is None else self.astype(dtype)
        if unknown := masking.keys() - {"where", "initial"}:
            raise TypeError(f"Array.{name}() got an unexpected keyword argument {min(unknown)!r}")
        if masking:
            options = {"axis": axis, "keepdims": bool(keepdims), **masking}
            return delivered(compiled(call_method)(values, getattr(np, name), **options), out)
        return delivered(primitive(name)(values, axis, keepdims), out)

    method.__name__, method.__qualname__ = name, f"Array.{name}"
    method.__doc__ = f"`sf.{name}` of this array."
    return method


def _as_in_kernels(function: Any) -> Function:
    def method(self: Any, *args: Any, out: Any = None, **options: Any) -> Any:
        given = {name: value for name, value in options.items() if value is not None or name == "axis"}
        return delivered(compiled(call_method)(self, function, *args, **given), out)

    method.__name__, method.__qualname__ = function.__name__, f"Array.{function.__name__}"
    method.__doc__ = f"`np.{function.__name__}` of this array, as a kernel computes it."
    return method


class PrimitiveMethods:
    __slots__ = ()

    def map(self, fn: Function, *others: Any, dtype: DTypeLike | None = None, out: Any = None) -> Self:
        """`fn` of each element, and of the matching elements of `others`."""
        return cast(Self, primitive("map")(fn, self, *others, dtype=dtype, out=out))

    def reduce(self, fn: Function, initial: Any, associative: bool = False) -> Any:
        """The left fold in row-major order."""
        return primitive("reduce")(fn, self, initial, associative=associative)

    def scan(
        self, fn: Function, dtype: DTypeLike | None = None, out: Any = None, associative: bool = False
    ) -> Self:
        """The inclusive running fold."""
        return cast(Self, primitive("scan")(fn, self, dtype=dtype, out=out, associative=associative))

    def filter(self, fn: Function) -> Self:
        """The elements for which `fn` is true, in row-major order."""
        return cast(Self, primitive("filter")(fn, self))

    def map_rows(self, fn: Function) -> Self:
        """Calls `fn(i, row)` for each row in parallel, and returns this array."""
        return cast(Self, primitive("map_rows")(fn, self))

    def fill(self, value: Any) -> Self:
        """Sets every element, and returns this array."""
        return cast(Self, primitive("fill")(self, value))

    def cumsum(self, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None) -> Self:
        """The running sum."""
        return cast(Self, primitive("cumsum")(self, axis, dtype, out))

    def bincount(self, weights: Any = None, minlength: int = 0) -> Self:
        """The count, or total weight, of each value."""
        return cast(Self, primitive("bincount")(self, weights, minlength))

    sum = _reduction("sum")
    min = _reduction("min")
    max = _reduction("max")
    mean = _reduction("mean")
    prod = _reduction("prod")
    any = _reduction("any")
    all = _reduction("all")
    argmin = _reduction("argmin")
    argmax = _reduction("argmax")
    nansum = _reduction("nansum")
    nanmin = _reduction("nanmin")
    nanmax = _reduction("nanmax")
    nanmean = _reduction("nanmean")

    var = _as_in_kernels(np.var)
    std = _as_in_kernels(np.std)
    cumprod = _as_in_kernels(np.cumprod)
    clip = _as_in_kernels(np.clip)
    round = _as_in_kernels(np.round)
    dot = _as_in_kernels(np.dot)
    nonzero = _as_in_kernels(np.nonzero)
    argsort = _as_in_kernels(np.argsort)

    def conj(self: Any) -> Any:
        """The complex conjugate. A real array is its own, so it is not copied."""
        return primitive("map")(np.conjugate, self) if self.dtype.kind == "c" else self

    def flatten(self: Any, order: Any = "C") -> Any:
        """A copy of the elements in that order, as one line."""
        return self.copy(order).ravel(order)

    def __format__(self: Any, spec: str) -> str:
        return format(self.item(), spec) if spec and self.ndim == 0 else super().__format__(spec)
