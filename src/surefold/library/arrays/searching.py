"""Finding positions."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays.indexing import along, axis_number
from surefold.library.arrays.reducing import unwrapped
from surefold.library.arrays.sorting import comes_before
from surefold.library.axes import flat, piece, pieces, refuse
from surefold.library.intrinsics import (
    at_compile_time,
    dtype_of,
    elementwise,
    extent,
    generated,
    is_in_loop,
    prange,
    stored,
    uninitialised,
    where,
)
from surefold.library.primitives.filters import packed

_BLOCK = 128


def flatnonzero(a: Any) -> Any:
    keep = flat(a) if a.dtype == np.bool_ else flat(a) != 0
    return packed(generated(keep.shape, lambda i: i), keep)


def _coordinate(places: Any, shape: Any, axis: int) -> Any:
    stride = extent(math.prod(shape[axis + 1 :]))

    def of(place: Any) -> Any:
        whole = extent(place) // max(stride, 1)
        return np.int64(whole % max(shape[axis], 1) if axis else whole)

    return elementwise(of, places)


def nonzero(a: Any) -> Any:
    if a.ndim == 0:
        raise ValueError("nonzero needs an array with at least one dimension")
    places = flatnonzero(a)
    if a.ndim == 1:
        return (places,)
    return tuple(_coordinate(places, a.shape, axis).copy() for axis in range(a.ndim))


def argwhere(a: Any) -> Any:
    return np.stack(nonzero(a), axis=1)


@at_compile_time
def _is_right(side: str) -> bool:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    return side == "right"


def _count_leading(a: Any, test: Any) -> Any:
    """Of those that pass, which come first. It halves without a branch, in a fixed number of steps."""
    base, count = 0, len(a)
    while count > 1:
        half = count // 2
        base = extent(where(test(a[base + half - 1]), base + half, base))
        count = extent(count - half)
    return base + (count > 0 and test(a[base]))


def _bisect(a: Any, value: Any, right: Any) -> Any:
    if a.dtype.kind == "c" or dtype_of(value).kind == "c":
        return _count_leading(a, lambda v: not comes_before(value, v) if right else comes_before(v, value))
    if value != value and not right:
        return _count_leading(a, lambda v: v == v)
    return where(value != value, len(a), _count_leading(a, lambda v: v <= value if right else v < value))


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if a.ndim != 1:
        raise ValueError("searchsorted needs a sorted array of one dimension")
    if sorter is not None:
        order = np.asarray(sorter)
        refuse("sorter must only contain integers", unless=order.dtype.kind in "iu")
        if order.shape != a.shape or np.any((order < 0) | (order >= len(a))):
            raise ValueError("the sorter must hold one index of the array for each of its elements")
        return searchsorted(a[order], v, side)
    right = _is_right(side)
    return unwrapped(elementwise(lambda value: np.int64(_bisect(a, value, right)), v))


def _descends(bins: Any) -> Any:
    is_sorted = True
    for k in range(1, len(bins)):
        is_sorted &= bins[k - 1] <= bins[k]
    if is_sorted:
        return False
    rises = falls = False
    for k in range(1, len(bins)):
        rises |= bins[k - 1] < bins[k]
        falls |= bins[k - 1] > bins[k]
    if rises and falls:
        raise ValueError("the bins of digitize must all increase or all decrease")
    return falls or (len(bins) > 1 and bins[0] != bins[0])  # NaN sorts last.


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    refuse("digitize takes real numbers", unless="c" not in (x.dtype.kind, bins.dtype.kind))
    if bins.ndim != 1:
        raise ValueError("the bins of digitize have one dimension")
    descends = _descends(bins)

    def place(value: Any) -> Any:
        def is_passed(edge: Any) -> Any:
            return comes_before(edge, value) if right else (edge <= value) | (value != value)

        return np.int64(_count_leading(bins, lambda edge: is_passed(edge) != descends))

    return unwrapped(elementwise(place, x))


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    if xp.ndim != 1 or fp.ndim != 1:
        raise ValueError("the points and heights of interp have one dimension")
    if period is not None:
        if period == 0 or len(xp) != len(fp) or len(xp) == 0:
            raise ValueError("a periodic interp needs a period that is not zero, and a height for each point")
        turn, n = abs(float(period)), len(xp)
        phases = xp.astype(np.float64) % turn
        order = np.argsort(phases)
        ring = np.concatenate((order[n - 1 : n], order, order[:1]))
        points = phases[ring] + turn * (np.arange(-1, n + 1) // n)
        return interp(x.astype(np.float64) % turn, points.copy(), fp[ring].copy())
    knots, heights, n = xp.astype(np.float64), fp.astype(np.float64), len(xp)
    if n == 0 or len(heights) != n:
        raise ValueError(
            f"interp needs as many heights as points, and at least one, not {len(heights)} and {n}"
        )
    below = heights[0] if left is None else np.float64(left)
    above = heights[n - 1] if right is None else np.float64(right)

    def at(value: Any, k: Any) -> Any:
        before, after = extent(max(k - 1, 0)), extent(min(k, n - 1))
        start, stop, low, high = knots[before], knots[after], heights[before], heights[after]
        slope = (high - low) / (stop - start)
        flat_value = where(k == 0, below, where(start == value, low, above))
        found = where((k == 0) | (k == n) | (start == value), flat_value, slope * (value - start) + low)
        if found != found and 0 < k < n and start != value:
            found = slope * (value - stop) + high  # Beside an infinity, this line may still have a value.
            found = where((found != found) & (low == high), low, found)
        return where(value == value, found, where(n == 1, heights[0], value))

    values = x if x.dtype == np.float64 else x.astype(np.float64)
    return unwrapped((by_blocks if x.ndim == 1 and not is_in_loop() else one_by_one)(at, knots, values))


def one_by_one(at: Any, knots: Any, values: Any) -> Any:
    """`at(value, k)` for each value, where `k` of the knots are not above it."""
    return elementwise(lambda value: at(value, _bisect(knots, value, True)), values)


def by_blocks(at: Any, knots: Any, values: Any) -> Any:
    """The same. Neighbours are often close, so a block takes the steps that its extremes agree on once."""
    values, out = stored(values), uninitialised(len(values), np.float64)
    for block in prange(pieces(len(values), _BLOCK)):
        start, stop = piece(block, _BLOCK, len(values))
        part, results = values[start:stop], out[start:stop]
        base, count = _shared_steps(knots, part)
        if count == 0:
            for i in prange(len(part)):
                results[i] = at(part[i], base)
        else:
            for i in prange(len(part)):
                results[i] = at(part[i], extent(base + _bisect(knots[base : base + count], part[i], True)))
    return out


def _shared_steps(knots: Any, values: Any) -> Any:
    """Where `_count_leading` stands when the values part ways, with a count of zero if they never do."""
    least, greatest, base, count = np.min(values), np.max(values), 0, len(knots)
    while count > 0 and least == least:
        half = max(1, count // 2)
        knot = knots[extent(base + half - 1)]
        if least < knot <= greatest:
            break
        base, count = extent(where(knot <= least, base + half, base)), extent(count - half)
    return base, count


def take(a: Any, indices: Any, axis: Any = None, mode: str = "raise") -> Any:
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    refuse("take needs integer indices", unless=np.asarray(indices).dtype.kind in "biu")
    source = flat(a) if axis is None else a
    number = 0 if axis is None else axis_number(axis, a.ndim)
    n = source.shape[number]

    def place(k: Any) -> Any:
        if mode != "raise" and n > 0:
            return extent(int(k) % n if mode == "wrap" else min(max(int(k), 0), n - 1))
        if not -n <= k < n:
            raise IndexError(f"index {k} is outside 0..{n - 1}")
        return where(k < 0, k + n, k)

    return along(source, number, elementwise(place, indices))
