"""The subscripts of `np.mgrid`, `np.ogrid`, `np.r_` and `np.c_`. The "python" device runs this same text."""

import math
from typing import Any

import numpy as np


def _bounds(piece: Any) -> Any:
    """The start, the stop, and the size of the step; and whether that is a number of points."""
    if not isinstance(piece, slice) or piece.stop is None:
        raise TypeError("a grid takes slices, each with a stop")
    step = 1 if piece.step is None else piece.step
    counts = np.iscomplexobj(step)
    return 0 if piece.start is None else piece.start, piece.stop, abs(step) if counts else step, counts


def _axis(piece: Any, dtype: Any) -> Any:
    start, stop, step, counts = _bounds(piece)
    if step == 0 and not counts:
        raise ZeroDivisionError("the step of a grid must not be zero")
    count = int(step) if counts else math.ceil((stop - start) / step)
    if counts:
        step = (stop - start) / float(count - 1) if count != 1 else 1.0
    return count, (np.arange(count, dtype=dtype) * step + start).copy()


def _line(piece: Any) -> Any:
    start, stop, step, counts = _bounds(piece)
    return (
        _axis(piece, np.result_type(start, stop, step))[1] if counts else np.arange(start, stop, step).copy()
    )


def _axes(key: Any, sparse: bool) -> Any:
    dtype = np.result_type(0, *(bound for piece in key for bound in _bounds(piece)[:3]))
    axes = tuple(_axis(piece, dtype) for piece in key)
    for count, _ in axes:
        if count < 0 and not sparse:
            raise ValueError("negative dimensions are not allowed")
    return np.meshgrid(*(line for _, line in axes), indexing="ij", sparse=sparse)


def mgrid(key: Any) -> Any:
    return np.stack(_axes(key, False)) if isinstance(key, tuple) else _line(key)


def ogrid(key: Any) -> Any:
    return _axes(key, True) if isinstance(key, tuple) else _line(key)


def _piece(item: Any) -> Any:
    if isinstance(item, str):
        raise TypeError("in a kernel, np.r_ and np.c_ take no directive: use np.concatenate")
    if not isinstance(item, slice):
        return item if np.isscalar(item) else np.asarray(item)
    start, stop, step, counts = _bounds(item)
    return np.linspace(start, stop, int(step)) if counts else np.arange(start, stop, step)


def _pieces(key: Any) -> Any:
    pieces = tuple(_piece(item) for item in (key if isinstance(key, tuple) else (key,)))
    dtype = np.result_type(*pieces)
    return tuple(np.atleast_1d(np.asarray(piece, dtype)) for piece in pieces)


def r_(key: Any) -> Any:
    return np.concatenate(_pieces(key))


def c_(key: Any) -> Any:
    return np.concatenate(tuple(piece[:, None] if piece.ndim == 1 else piece for piece in _pieces(key)), -1)


SUBSCRIPTED = {id(getattr(np, f.__name__)): f for f in (mgrid, ogrid, r_, c_)}
