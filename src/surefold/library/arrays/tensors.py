"""Products over any axes, and a function along one. The "python" device runs them too."""

import math
from typing import Any

import numpy as np

from surefold.library.axes import refuse
from surefold.library.intrinsics import at_compile_time

_UNNAMED = 256  # Axes under `...` get letters from this code point on.


def _spelled_out(term: str, rank: int, spare: str) -> str:
    """Its `...` takes the last of the spare letters, as broadcasting does."""
    named = term.replace("...", "", 1)
    if named and not (named.isascii() and named.isalpha()):
        raise ValueError(f"einsum's subscripts must be letters, not {term!r}")
    if len(named) > rank or (len(named) < rank and "..." not in term):
        raise ValueError(f"the subscripts {term!r} do not suit an operand of {rank} dimensions")
    return term.replace("...", spare[len(spare) - (rank - len(named)) :])


@at_compile_time
def _plan(subscripts: str, ranks: tuple[int, ...]) -> Any:
    """For each operand, the place of each axis in the product; the rank of that; and the axes to sum."""
    if not isinstance(subscripts, str):
        raise TypeError("in a kernel, einsum takes its subscripts as one string")
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(ranks):
        raise ValueError(f"einsum has subscripts for {len(terms)} operands, but got {len(ranks)}")
    hidden = [rank - len(term) + 3 for term, rank in zip(terms, ranks, strict=True) if "..." in term]
    spare = "".join(chr(_UNNAMED + k) for k in range(max([0, *hidden])))
    terms = [_spelled_out(term, rank, spare) for term, rank in zip(terms, ranks, strict=True)]
    every = "".join(terms)
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in every if every.count(c) == 1 and c not in spare))
    kept = _spelled_out(wanted, len(wanted.replace("...", "")) + len(spare), spare)
    if len(set(kept)) < len(kept) or not set(kept) <= set(every):
        raise ValueError(f"einsum's output {wanted!r} must name distinct axes of its operands")
    order = "".join(dict.fromkeys(kept + every))
    if len(terms) == 1 and len(order) == len(kept):
        raise TypeError("in a kernel, einsum cannot give a view: use np.transpose or np.diagonal")
    places = tuple(tuple(order.index(c) for c in term) for term in terms)
    return places, len(order), tuple(range(len(kept), len(order)))


@at_compile_time
def _repeated(places: tuple[int, ...]) -> Any:
    """Two axes that have one place, and the places of the axes of their diagonal; or None."""
    for second, place in enumerate(places):
        if (first := places.index(place)) < second:
            return first, second, (*(p for k, p in enumerate(places) if k not in (first, second)), place)
    return None


@at_compile_time
def _alignment(places: tuple[int, ...], rank: int) -> Any:
    """A transposition, and the axes to add."""
    order = sorted(range(len(places)), key=lambda axis: places[axis])
    return tuple(order), tuple(axis for axis in range(rank) if axis not in places)


def _aligned(x: Any, places: Any, rank: int) -> Any:
    if (twice := _repeated(places)) is not None:
        if x.shape[twice[0]] != x.shape[twice[1]]:
            raise ValueError(f"axes with one subscript must have one length, unlike those of {x.shape}")
        return _aligned(np.diagonal(x, 0, twice[0], twice[1]), twice[2], rank)
    order, added = _alignment(places, rank)
    return np.expand_dims(np.transpose(x, order), added)


def einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    arrays = tuple(np.asarray(each) for each in operands)
    places, rank, summed = _plan(subscripts, tuple(each.ndim for each in arrays))
    dtype = np.result_type(*tuple(each.dtype for each in arrays))
    terms = _aligned(arrays[0], places[0], rank).astype(dtype)
    for each, own in zip(arrays[1:], places[1:], strict=True):
        factor = _aligned(each, own, rank).astype(dtype)
        terms = terms & factor if dtype.kind == "b" else terms * factor
    if not len(summed):
        return terms
    return np.any(terms, summed) if dtype.kind == "b" else np.sum(terms, summed, dtype)


@at_compile_time
def _paired(axes: Any, first: int, second: int) -> Any:
    """For each array, its other axes and its summed ones."""
    given = axes if isinstance(axes, tuple) else (tuple(range(-axes, 0)), tuple(range(axes)))
    found = []
    for own, rank in zip(given, (first, second), strict=True):
        summed = np.lib.array_utils.normalize_axis_tuple(own, rank)
        found.append((tuple(axis for axis in range(rank) if axis not in summed), summed))
    if len(found[0][1]) != len(found[1][1]):
        raise ValueError("shape-mismatch for sum")
    return tuple(found)


def _lengths(x: Any, axes: Any) -> Any:
    return tuple(x.shape[axis] for axis in axes)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    (rows, across), (columns, down) = _paired(axes, a.ndim, b.ndim)
    if _lengths(a, across) != _lengths(b, down):
        raise ValueError("shape-mismatch for sum")
    depth = math.prod(_lengths(a, across))
    left = np.transpose(a, rows + across).reshape(math.prod(_lengths(a, rows)), depth)
    right = np.transpose(b, down + columns).reshape(depth, math.prod(_lengths(b, columns)))
    return np.dot(left, right).reshape(_lengths(a, rows) + _lengths(b, columns))


def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any) -> Any:
    lines = np.moveaxis(arr, axis, -1)
    outer = lines.shape[:-1]
    if math.prod(outer) == 0:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first = np.asarray(func1d(lines[(0,) * len(outer) + (...,)], *args))
    results = np.empty(outer + first.shape, first.dtype)
    results[(0,) * len(outer) + (...,)] = first
    for k, place in enumerate(np.ndindex(outer)):
        if k:
            found = np.asarray(func1d(lines[(*place, ...)], *args))
            refuse("the function must give arrays of one rank", unless=found.ndim == first.ndim)
            if found.shape != first.shape:
                raise ValueError("in a kernel, the function of apply_along_axis must give one shape")
            results[(*place, ...)] = found
    own, start = range(len(outer), results.ndim), axis % arr.ndim
    return np.moveaxis(results, tuple(own), tuple(start + k for k in range(first.ndim)))
