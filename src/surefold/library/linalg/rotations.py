"""The implicit QR iteration, which diagonalises a real tridiagonal or bidiagonal matrix by rotations."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from surefold.library.intrinsics import extent, prange, rarely, uninitialised
from surefold.library.linalg.updates import minus_product

_ROUNDING = 2.0**-53
_NEGLIGIBLE = 2.0**-900  # Beside the largest element, which the callers have scaled to about one.
_BATCH = 32  # Sweeps.
_MOST_SWEEPS = 30  # For each value, on average.


def _rotation(f: Any, g: Any) -> Any:
    """The cosine and sine that take `(f, g)` to `(r, 0)`, and that `r`."""
    square, unit = f * f + g * g, 1.0
    if rarely(square < 2.0**-900):
        f, g, unit = f * 2.0**600, g * 2.0**600, 2.0**-600
        if f == 0 and g == 0:
            f, unit = np.float64(1), 0.0
        square = f * f + g * g
    r = np.sqrt(square)
    return f / r, g / r, r * unit


def _rotate(rows: Any, spans: Any, turns: Any) -> None:
    """Applies a batch of sweeps. Each turns every row of its span with the next, in order.

    A few columns go through the whole batch while they are cached.
    """
    for j in prange(rows.shape[1]):
        for sweep in range(len(spans)):
            first, last = extent(spans[sweep, 0]), extent(spans[sweep, 1])
            carried = rows[first, j]
            for k in range(first, last):
                cosine, sine, below = turns[sweep, k, 0], turns[sweep, k, 1], rows[k + 1, j]
                rows[k, j] = minus_product(sine * below, -cosine, carried)
                carried = minus_product(cosine * below, sine, carried)
            rows[last, j] = carried


def _last_block(d: Any, e: Any, last: Any) -> Any:
    """Where the block that ends at `last` starts, and the size of its rounding errors."""
    first, largest = last, abs(d[last])
    while first > 0 and e[first - 1] != 0:
        first = extent(first - 1)
        largest = max(largest, abs(d[first]), abs(e[first]))
    noise = max(_ROUNDING * largest, _NEGLIGIBLE)
    for k in range(first, last):
        if abs(e[k]) <= noise / 16 or abs(e[k]) <= _ROUNDING * (abs(d[k]) + abs(d[k + 1])):
            e[k], first = 0, k + 1
    return first, noise


def _iterate(d: Any, e: Any, sweep: Any, *sides: Any) -> Any:
    """Sweeps the last block until none is left, and says whether that happened.

    `sweep(first, last, noise, *turns)` notes its cosines and sines, for each of the `sides` to be turned by.
    """
    last, allowed, batch = len(d) - 1, _MOST_SWEEPS * len(d), min(len(d), _BATCH)
    spans = uninitialised((batch, 2), np.int64)
    logs = tuple(uninitialised((batch, len(d), 2), np.float64) for _ in sides)
    while last > 0 and allowed > 0:
        count = 0
        while last > 0 and count < batch:
            first, noise = _last_block(d, e, extent(last))
            if first == last:
                last -= 1
            else:
                sweep(extent(first), extent(last), noise, *(log[count] for log in logs))
                spans[count, 0], spans[count, 1] = first, last
                count = extent(count + 1)
        allowed -= count
        for rows, log in zip(sides, logs, strict=True):
            if rows is not None:
                _rotate(rows, spans[:count], log)
    return last <= 0


def _nearer_eigenvalue(a: Any, b: Any, c: Any) -> Any:
    """Wilkinson's shift: of `[[a, b], [b, c]]`, the one nearer to `c`."""
    half = (a - c) / 2
    gap = half + np.copysign(_rotation(half, b)[2], half)
    return c - b * (b / gap) if gap != 0 else c


def diagonalise_symmetric(d: Any, e: Any, vectors: Any) -> None:
    """Leaves the eigenvalues in `d`, and turns the rows of `vectors`, if there are any, to match."""

    def sweep(first: Any, last: Any, noise: Any, turns: Any) -> None:
        f, g = d[first] - _nearer_eigenvalue(d[last - 1], e[last - 1], d[last]), e[first]
        for k in range(first, last):
            c, s, r = _rotation(f, g)
            if k > first:
                e[k - 1] = r
            mixed = s * (d[k + 1] - d[k]) + 2 * c * e[k]
            d[k], d[k + 1] = d[k] + s * mixed, d[k + 1] - s * mixed
            e[k] = f = c * mixed - e[k]
            g, e[k + 1] = s * e[k + 1], c * e[k + 1]
            turns[k, 0], turns[k, 1] = c, s

    if not _iterate(d, e, sweep, vectors):
        raise LinAlgError("Eigenvalues did not converge")


def _shifted_sweep(d: Any, e: Any, first: Any, last: Any, left: Any, right: Any) -> None:
    """Golub and Kahan's step. It works out the shift on elements that are divided by a large one."""
    unit = max(abs(d[first]), abs(e[first]), abs(d[last - 1]), abs(e[last - 1]), abs(d[last]))
    a, b, c, top = d[last - 1] / unit, e[last - 1] / unit, d[last] / unit, d[first] / unit
    above = e[last - 2] / unit if last - 1 > first else np.float64(0)
    shift = _nearer_eigenvalue(a * a + above * above, a * b, b * b + c * c)
    f, g = top * top - shift, top * (e[first] / unit)
    for k in range(first, last):
        c, s, r = _rotation(f, g)
        if k > first:
            e[k - 1] = r
        right[k, 0], right[k, 1] = c, s
        f, beside = c * d[k] + s * e[k], c * e[k] - s * d[k]
        g, after = s * d[k + 1], c * d[k + 1]
        c, s, d[k] = _rotation(f, g)
        left[k, 0], left[k, 1] = c, s
        f, d[k + 1] = c * beside + s * after, c * after - s * beside
        g, e[k + 1] = s * e[k + 1], c * e[k + 1]
    e[last - 1] = f


def _unshifted_sweep(d: Any, e: Any, first: Any, last: Any, left: Any, right: Any) -> None:
    """Demmel and Kahan's step. It moves a zero on the diagonal to the end, where it splits off."""
    c, left_c, left_s = np.float64(1), np.float64(1), np.float64(0)
    for k in range(first, last):
        c, s, r = _rotation(d[k] * c, e[k])
        if k > first:
            e[k - 1] = left_s * r
        left_c, left_s, d[k] = _rotation(left_c * r, d[k + 1] * s)
        right[k, 0], right[k, 1], left[k, 0], left[k, 1] = c, s, left_c, left_s
    e[last - 1], d[last] = d[last] * c * left_s, d[last] * c * left_c


def diagonalise_bidiagonal(d: Any, e: Any, left_vectors: Any, right_vectors: Any) -> None:
    """As `diagonalise_symmetric`, with `e` above the diagonal. The singular values may have either sign."""

    def sweep(first: Any, last: Any, noise: Any, left: Any, right: Any) -> None:
        smallest = abs(d[last])
        for k in range(first, last):
            smallest = min(smallest, abs(d[k]))
        if smallest <= noise:
            _unshifted_sweep(d, e, first, last, left, right)
        else:
            _shifted_sweep(d, e, first, last, left, right)

    if not _iterate(d, e, sweep, left_vectors, right_vectors):
        raise LinAlgError("SVD did not converge")
