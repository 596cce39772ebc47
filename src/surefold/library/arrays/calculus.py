"""NumPy's convolutions, integrals, polynomials and covariances.

They use only what any kernel may, so the "python" device runs this same text and gets the same bits.
"""

from typing import Any

import numpy as np

from surefold.library.arrays.reducing import as_tuple, unwrapped
from surefold.library.intrinsics import prange


def _slid(a: Any, v: Any, mode: str, lag: Any) -> Any:
    """The part of the full convolution that `mode` names. `lag` moves an odd element of "same" to the end."""
    if a.ndim != 1 or v.ndim != 1 or len(a) == 0 or len(v) == 0:
        raise ValueError("a convolution needs two arrays of one dimension, neither of them empty")
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    short, long = min(len(a), len(v)), max(len(a), len(v))
    first = 0 if mode == "full" else short - 1 if mode == "valid" else (short - 1 + lag) // 2
    count = long + short - 1 if mode == "full" else long - short + 1 if mode == "valid" else long
    signal, taps, result = a.copy(), v.copy(), np.zeros(count, np.result_type(a.dtype, v.dtype))
    for i in prange(count):
        total = result[i]
        for j in range(max(0, first + i - len(taps) + 1), min(first + i + 1, len(signal))):
            total += signal[j] * taps[first + i - j]
        result[i] = total
    return result


def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    return _slid(np.atleast_1d(a), np.atleast_1d(v), mode, 0)


def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    return _slid(a, v.conj()[::-1], mode, len(a) < len(v))


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    lines = np.moveaxis(y, axis, -1)
    is_aligned = np.ndim(dx) == 0 if x is None else x.ndim in (1, y.ndim)
    if not is_aligned and axis != -1 and not (x is None and axis == y.ndim - 1):
        raise TypeError("in a kernel, trapezoid takes such spacings only with axis=-1")
    if x is not None:
        dx = np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    count = max(lines.shape[-1] - 1, 0)
    return np.sum(dx * (lines[..., 1 : count + 1] + lines[..., :count]) / 2.0, -1)


def _slopes(f: Any, spacing: Any, axis: int, edge_order: int) -> Any:
    lines = np.moveaxis(f if f.dtype.kind in "fc" else f.astype(np.float64), axis, 0)
    n = len(lines)
    if n < max(edge_order + 1, 2):
        raise ValueError("gradient needs at least edge_order + 1 elements on each axis")
    result, is_even = np.empty_like(lines), np.ndim(spacing) == 0
    gaps = np.broadcast_to(spacing, n - 1) if is_even else _gaps(np.asarray(spacing), n)
    first, last = (spacing, spacing) if is_even else (gaps[0], gaps[n - 2])
    if is_even or np.all(gaps == first):
        result[1 : n - 1] = (lines[2:n] - lines[: n - 2]) / (2.0 * first)
    else:
        column = gaps[(slice(None),) + (None,) * (f.ndim - 1)]
        a, b = column[: n - 2], column[1 : n - 1]
        result[1 : n - 1] = (
            -b / (a * (a + b)) * lines[: n - 2]
            + (b - a) / (a * b) * lines[1 : n - 1]
            + a / (b * (a + b)) * lines[2:n]
        )
    if edge_order == 1:
        result[0] = (lines[1] - lines[0]) / first
        result[n - 1] = (lines[n - 1] - lines[n - 2]) / last
    else:
        near, middle, far = _edge_weights(gaps)
        result[0] = near * lines[0] + middle * lines[1] + far * lines[2]
        near, middle, far = _edge_weights(gaps[::-1])
        result[n - 1] = -far * lines[n - 3] + -middle * lines[n - 2] + -near * lines[n - 1]
    return np.moveaxis(result, 0, axis)


def _gaps(points: Any, n: Any) -> Any:
    if points.shape != (n,):
        raise ValueError("the spacing of gradient is a number, or a point for each element along the axis")
    return np.diff(points.astype(np.float64) if points.dtype.kind in "iu" else points).copy()


def _edge_weights(gaps: Any) -> Any:
    """For the slope of the parabola through the first three points."""
    a, b = 1.0 * gaps[0], 1.0 * gaps[1]
    return -(2 * a + b) / (a * (a + b)), (a + b) / (a * b), -a / (b * (a + b))


def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    axes = tuple(range(f.ndim)) if axis is None else as_tuple(axis)
    if len(spacings) != len(axes) and (len(spacings) > 1 or (spacings and np.ndim(spacings[0]) > 0)):
        raise TypeError("gradient takes one spacing, or one for each axis")
    steps = (spacings or (1.0,)) * (1 if len(spacings) > 1 else len(axes))
    results = tuple(_slopes(f, step, number, edge_order) for step, number in zip(steps, axes, strict=True))
    return results[0] if len(axes) == 1 else results


def polyval(p: Any, x: Any) -> Any:
    coefficients, points = p, np.asarray(x)
    if coefficients.ndim != 1:
        raise ValueError("the coefficients of a polynomial have one dimension")
    values, dtype = points.reshape(-1).copy(), np.result_type(coefficients.dtype, points.dtype)
    if dtype != points.dtype and len(coefficients) == 0:  # NumPy's zeros would have the dtype of the points.
        raise ValueError("in a kernel, np.polyval needs a coefficient, or points of the coefficients' dtype")
    result = np.zeros(len(values), dtype)
    for i in prange(len(values)):
        total = result[i]
        for coefficient in coefficients:
            total = total * values[i] + coefficient
        result[i] = total
    return result[0] if points.ndim == 0 else result.reshape(points.shape)


def cov(
    m: Any,
    y: Any = None,
    rowvar: Any = True,
    bias: Any = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
) -> Any:
    if m.ndim not in (1, 2) or (y is not None and y.ndim not in (1, 2)):
        raise ValueError("a covariance needs arrays of one or two dimensions")
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be a whole number")
    rows = _variables(m, rowvar)
    if y is not None:
        others = _variables(y, rowvar or len(y) == 1)
        rows = np.vstack((rows, others[: len(others) if len(rows) else 0]))
    elif m.ndim == 2 and len(rows) == 1:  # NumPy's result would lose its axes.
        raise ValueError("in a kernel, the covariance of one variable needs it as an array of one dimension")
    lost, count = (0 if bias else 1) if ddof is None else ddof, rows.shape[1]
    if fweights is None and aweights is None:
        gaps = weighted = (rows - rows.mean(axis=1, keepdims=True)).copy()
        freedom = count - lost
    else:
        frequencies, shares = _weights(fweights, count), _weights(aweights, count)
        if np.any(frequencies != np.round(frequencies)):
            raise TypeError("fweights must be integer")
        weights = (frequencies * shares).copy()
        gaps = (rows - np.average(rows, 1, weights, keepdims=True)).copy()
        weighted, total = gaps * weights, weights.sum()
        freedom = total - lost * (1.0 if aweights is None else np.sum(weights * shares) / total)
    result = gaps @ (np.conj(weighted.T) if gaps.dtype.kind == "c" else weighted.T) / max(freedom, 0)
    return result[0, 0] if m.ndim == 1 and y is None else result


def _weights(given: Any, count: Any) -> Any:
    weights = np.ones(count) if given is None else np.asarray(given, np.float64)
    if weights.shape != (count,):
        raise RuntimeError("a covariance needs one weight for each observation")
    if np.any(weights < 0):
        raise ValueError("the weights of a covariance cannot be negative")
    return weights


def _variables(m: Any, rowvar: Any) -> Any:
    wide = m.astype(np.result_type(m.dtype, np.float64)).copy()
    return wide[None] if m.ndim == 1 else wide if rowvar else wide.T


def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    spread = cov(x, y, rowvar)
    if np.ndim(spread) == 0:
        return spread / spread
    scale = np.sqrt(np.diag(spread).real)
    result = spread / scale[:, None] / scale
    if result.dtype.kind == "c":
        return np.clip(result.real, -1, 1) + 1j * np.clip(result.imag, -1, 1)
    return np.clip(result, -1, 1)


def kron(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.dot(a, b)
    if a.ndim == 1 and b.ndim == 1:
        return np.outer(a, b).reshape(-1)
    left, right = np.atleast_2d(a), np.atleast_2d(b)
    if left.ndim > 2 or right.ndim > 2:
        raise ValueError("in a kernel, kron takes vectors and matrices")
    blocks = left[:, None, :, None] * right[:, None]
    return blocks.reshape(left.shape[0] * right.shape[0], left.shape[1] * right.shape[1])


def logspace(start: Any, stop: Any, num: int = 50, endpoint: Any = True, base: Any = 10.0) -> Any:
    return np.power(base, np.linspace(start, stop, num, endpoint))


def nancumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumsum(np.where(a == a, a, a.dtype.type(0)), axis, dtype)


def nancumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumprod(np.where(a == a, a, a.dtype.type(1)), axis, dtype)


def _end_piece(values: Any, dtype: Any) -> Any:
    given = np.zeros(0, dtype) if values is None else np.asarray(values).reshape(-1)
    if not np.can_cast(given.dtype, dtype, "same_kind"):
        raise TypeError("the ends given to ediff1d must have the array's kind of dtype")
    return given.astype(dtype)


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    line = ary.reshape(-1)
    steps = (line[min(1, len(line)) :] - line[: max(len(line) - 1, 0)]).astype(ary.dtype)
    return np.concatenate((_end_piece(to_begin, ary.dtype), steps, _end_piece(to_end, ary.dtype)))


def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    count = len(x) if N is None else N
    if x.ndim != 1 or count < 0:
        raise ValueError("vander needs an array of one dimension, and a count that is not negative")
    result = np.ones((len(x), count), np.promote_types(x.dtype, np.int64))
    for i in range(len(x)):
        for k in range(1, count):
            at, before = (k, k - 1) if increasing else (count - 1 - k, count - k)
            result[i, at] = x[i] if k == 1 else result[i, before] * x[i]
    return result


def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Any:
    if p.dtype.kind != "f":
        raise TypeError("in a kernel, unwrap takes floats: convert with astype")
    result = p.copy()
    lines, half = np.moveaxis(result, axis, -1), period / 2
    steps = np.diff(lines).copy()
    reduced = np.mod(steps + half, period) - half
    corrections = np.where((reduced == -half) & (steps > 0), half, reduced) - steps
    is_small = np.abs(steps) < (half if discont is None else discont)
    lines[..., min(1, lines.shape[-1]) :] += np.cumsum(np.where(is_small, 0, corrections), -1)
    return result


def iscomplex(x: Any) -> Any:
    return unwrapped(np.asarray(np.imag(x) != 0))


def isreal(x: Any) -> Any:
    return unwrapped(np.asarray(np.imag(x) == 0))


def isrealobj(x: Any) -> Any:
    return not np.iscomplexobj(x)


def polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, w: Any = None) -> Any:
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or y.ndim not in (1, 2) or not len(x) or len(x) != len(y):
        raise TypeError("expected a vector x, and as many numbers or rows in y")
    powers, sides = np.vander(x + 0.0, int(deg) + 1), y + 0.0
    if w is not None:
        if w.shape != x.shape:
            raise TypeError("expected a weight for each x")
        powers = (powers * (w[:, None] + 0.0)).astype(powers.dtype)
        sides = (sides.T * (w + 0.0)).T.astype(sides.dtype)
    scale = np.sqrt((powers * powers).sum(0)).copy()
    least = len(x) * np.finfo((x + 0.0).dtype).eps if rcond is None else rcond
    return (np.linalg.lstsq(powers / scale, sides, least)[0].T / scale).T
