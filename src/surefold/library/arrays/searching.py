"""Finding positions."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays.indexing import along, axis_number
from surefold.library.arrays.sorting import comes_before
from surefold.library.axes import flat
from surefold.library.intrinsics import at_compile_time, elementwise, extent, generated, where
from surefold.library.primitives.filters import packed


def flatnonzero(a: Any) -> Any:
    keep = flat(a) if a.dtype == np.bool_ else flat(a) != 0
    return packed(generated(keep.shape, lambda i: i), keep)


def _coordinate(places: Any, shape: Any, axis: int) -> Any:
    stride = extent(math.prod(shape[axis + 1 :]))
    return places // stride % shape[axis]


def nonzero(a: Any) -> Any:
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


def _bisect(a: Any, value: Any, right: Any) -> Any:
    """Halves without a branch, so that every value takes the same number of steps."""

    def goes_after(k: int) -> Any:
        return not comes_before(value, a[k]) if right else comes_before(a[k], value)

    base, count = 0, len(a)
    while count > 1:
        half = count // 2
        base = extent(where(goes_after(base + half - 1), base + half, base))
        count = extent(count - half)
    return base + (count > 0 and goes_after(base))


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if a.ndim != 1:
        raise ValueError("searchsorted needs a sorted array of one dimension")
    right = _is_right(side)
    return elementwise(lambda value: np.int64(_bisect(a, value, right)), v)


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    edges = np.asarray(bins)
    if len(edges) > 1 and edges[0] > edges[len(edges) - 1]:
        raise ValueError("in a kernel, the bins of digitize must increase")
    return elementwise(lambda value: np.int64(_bisect(edges, value, not right)), x)


def interp(x: Any, xp: Any, fp: Any) -> Any:
    knots, heights = np.asarray(xp), np.asarray(fp)
    n = len(knots)
    if n == 0 or len(heights) != n:
        raise ValueError(
            f"interp needs as many heights as points, and at least one, not {len(heights)} and {n}"
        )

    def at(value: Any) -> Any:
        k = _bisect(knots, value, True)
        if value != value:
            return np.float64(value)
        if k == 0 or k == n or knots[k - 1] == value:
            return np.float64(heights[max(k - 1, 0)])
        left, low = np.float64(knots[k - 1]), np.float64(heights[k - 1])
        return (heights[k] - low) / (knots[k] - left) * (value - left) + low

    return elementwise(at, x)


def take(a: Any, indices: Any, axis: Any = None) -> Any:
    source = flat(a) if axis is None else a
    number = 0 if axis is None else axis_number(axis, a.ndim)
    n = source.shape[number]

    def place(k: Any) -> Any:
        if not -n <= k < n:
            raise IndexError(f"index {k} is outside 0..{n - 1}")
        return where(k < 0, k + n, k)

    return along(source, number, elementwise(place, indices))
