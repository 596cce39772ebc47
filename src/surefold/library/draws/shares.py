"""Distributions over the parts of a whole. Each draw is a row."""

from typing import Any

import numpy as np

from surefold.library.draws import variates
from surefold.library.draws.bits import in_numpy, stored
from surefold.library.draws.distributions import integer_type, is_number, room_for

_SMALL_ALPHA = 0.1  # Below this, every gamma of a row might be zero.
# The styles that draw each part from their own binomial. NumPy's RandomState went back to that in 2.5.
_BY_PARTS = ("stream", "Numba") + ("RandomState",) * (np.lib.NumpyVersion(np.__version__) >= "2.5.0")


def _row(values: Any) -> Any:
    if np.ndim(values) != 1:
        raise ValueError("in a kernel, the parameters of this distribution must have one dimension")
    return stored(np.asarray(values).astype(np.float64))


def _rows(size: Any, width: int, dtype: Any) -> tuple[Any, Any]:
    """Zeros of the shape to give, and a view of them as a matrix."""
    shape = () if size is None else (size,) if is_number(size) else tuple(size)
    out, count = room_for((*shape, width), dtype), 1
    for length in shape:
        count *= length
    out[...] = 0
    return out, out.reshape(count, width)


def multinomial(source: Any, n: Any, pvals: Any, size: Any = None) -> Any:
    chances = _row(pvals)
    if not len(chances) and source.style == "Generator":
        raise ValueError("pvals must have at least one element")
    if not np.all((chances >= 0) & (chances <= 1)):
        raise ValueError("pvals < 0, pvals > 1 or pvals contains NaNs")
    if np.sum(chances[: max(len(chances) - 1, 0)]) > 1.0 + 1e-12:
        raise ValueError("sum(pvals[:-1]) > 1.0")
    if int(n) < 0:
        raise ValueError("n < 0")
    out, rows = _rows(size, len(chances), np.int64)
    for k in range(len(rows) if len(chances) else 0):
        if source.style in _BY_PARTS:
            _share_out(source, np.int64(n), chances, rows[k])
        else:
            room = np.zeros(variates.BINOMIAL_WORDS)
            in_numpy(
                "random_multinomial", np.int64, source, np.int64(n), rows[k], chances, len(chances), room
            )
    return out.astype(integer_type(source))


def _share_out(source: Any, left: Any, chances: Any, row: Any) -> None:
    rest = np.float64(1)
    for k in range(len(row) - 1):
        row[k] = variates.binomial(source, left, min(chances[k] / rest, 1.0))
        left, rest = left - row[k], rest - chances[k]
        if left <= 0:
            return
    row[len(row) - 1] = left


def dirichlet(source: Any, alpha: Any, size: Any = None) -> Any:
    shapes = _row(alpha)
    if np.any(shapes < 0 if source.style in ("Generator", "stream") else shapes <= 0):
        raise ValueError("alpha is too small")
    out, rows = _rows(size, len(shapes), np.float64)
    for k in range(len(rows)):
        if source.style in ("Generator", "stream") and np.all(shapes < _SMALL_ALPHA):
            _break_stick(source, shapes, rows[k])
            continue
        total = np.float64(0)
        for j in range(len(shapes)):
            rows[k, j] = variates.gamma(source, shapes[j], 1.0)
            total += rows[k, j]
        for j in range(len(shapes)):
            rows[k, j] = rows[k, j] / total if source.style == "Numba" else rows[k, j] * (1.0 / total)
    return out


def _break_stick(source: Any, shapes: Any, row: Any) -> None:
    later, total = np.empty(len(shapes)), np.float64(0)
    for k in range(len(shapes) - 1, -1, -1):
        later[k] = total
        total += shapes[k]
    if total > 0:
        rest = np.float64(1)
        for k in range(len(shapes) - 1):
            part = variates.beta(source, shapes[k], later[k])
            row[k], rest = rest * part, rest * (1.0 - part)
            if later[k] == 0:
                break
        row[len(row) - 1] = rest
