"""`map`, `filter`, `scan` and `reduce` of times. The function sees each as a `times.Time`."""

import contextlib
import datetime
import operator
from types import CellType, FunctionType
from typing import Any

import numpy as np

from surefold import settings
from surefold.interop.calling import Function, compiled, primitive
from surefold.interop.columns import Column
from surefold.interop.containers import contents
from surefold.interop.times import exact_scalar, in_unit, stored_in, ticks_of
from surefold.library.primitives import times
from surefold.support.diagnostics import names_in

_SCALARS = (np.datetime64, np.timedelta64, datetime.date, datetime.timedelta)
_UFUNCS: dict[Any, Function] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.minimum: times.minimum,
    np.maximum: times.maximum,
}


def has_times(value: Any) -> bool:
    """It reads no container that would have to be copied."""
    if isinstance(value, tuple):
        return any(map(has_times, value))
    if isinstance(value, _SCALARS):
        return True
    if hasattr(type(value), "__arrow_c_array__") or hasattr(type(value), "__arrow_c_stream__"):
        with contextlib.suppress(TypeError):  # The call itself will say which argument is unsupported.
            value = value if hasattr(getattr(value, "dtype", None), "kind") else contents(value)
    return getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m")


def map_(fn: Function, *arrays: Any, dtype: Any = None, out: Any = None) -> Any:
    operands, dtypes = zip(*map(_operand, arrays), strict=True)
    result = _decoded(
        *_run(times.map_times, fn, dtypes, None if dtype is None else np.dtype(dtype), *operands)
    )
    return _delivered(result, out)


def filter_(fn: Function, x: Any) -> Any:
    ticks, dtype = _operand(x)
    return _run(times.filter_times, fn, ticks, dtype).view(dtype)


def scan(fn: Function, x: Any, dtype: Any = None, out: Any = None, associative: Any = False) -> Any:
    ticks, unit = _operand(x)
    if dtype is not None and dtype != unit:
        raise TypeError(f"the scan of {unit} has that dtype: convert the input with astype for another")
    return _delivered(_run(times.scan_times, fn, ticks, unit, associative).view(unit), out)


def reduce(fn: Function, x: Any, initial: Any, associative: Any = False) -> Any:
    """In order. A time in `initial` starts in the finest unit that it shares with the elements."""
    operands, dtypes = zip(*map(_operand, x if isinstance(x, tuple) else (x,)), strict=True)
    ticks = [times.tick_of(each) for each in dtypes if each.kind in "Mm"]

    def started(part: Any) -> Any:
        if not isinstance(part, _SCALARS):
            return part
        time = exact_scalar(part)
        zero = np.zeros((), time.dtype)
        return _as_time(in_unit(time, sum((0 * tick for tick in ticks), zero).dtype))

    start = (
        tuple.__new__(type(initial), map(started, initial))
        if isinstance(initial, tuple)
        else started(initial)
    )
    found = _run(times.reduce_times, fn, dtypes, start, isinstance(x, tuple) or None, *operands)
    parts = tuple(_decoded(*part) for part in found)
    return parts if isinstance(initial, tuple) else parts[0]


PRIMITIVES: dict[str, Function] = {"map": map_, "filter": filter_, "scan": scan, "reduce": reduce}


def _run(function: Function, fn: Function, *args: Any) -> Any:
    """The "python" device knows only the public primitives."""
    device = "cpu" if settings.CURRENT.get().device == "python" else None
    return compiled(function, device)(_UFUNCS.get(fn) or _with_times(fn, ()), *args)


def _operand(value: Any) -> tuple[Any, np.dtype[Any]]:
    """With ticks in place of times."""
    if not has_times(value):
        return value, np.dtype(np.int64)
    found: Any = np.asarray(exact_scalar(value)) if isinstance(value, _SCALARS) else contents(value)
    values = found.joined() if isinstance(found, Column) else found
    return ticks_of(values), values.dtype.newbyteorder("=")


def _decoded(value: Any, letters: tuple[int, ...]) -> Any:
    if not letters:
        return value
    ticks = np.asarray(value, np.int64).view(bytes(letters).decode())
    return ticks if isinstance(value, np.ndarray) else ticks[()]


def _delivered(result: Any, out: Any) -> Any:
    if out is None:
        return result
    return stored_in(out, result) if result.dtype.kind in "Mm" else primitive("map")(_same, result, out=out)


def _same(value: Any) -> Any:
    return value


def _as_time(value: Any) -> times.Time:
    scalar = exact_scalar(value)
    return times.Time(scalar.astype(np.int64), scalar.dtype)


def _with_times(value: Any, callers: tuple[FunctionType, ...]) -> Any:
    """A function's twin, in which each captured time is a `Time`. It has the same code, so compiles once."""
    if isinstance(value, _SCALARS):
        return _as_time(value)
    if type(value) is tuple:
        return tuple(_with_times(item, callers) for item in value)
    if (
        not isinstance(value, FunctionType)
        or value in callers
        or str(value.__module__).startswith(("numpy", "surefold."))
    ):
        return value
    callers = (*callers, value)
    cells = tuple(CellType() for _ in value.__closure__ or ())
    for cell, original in zip(cells, value.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It is empty.
            cell.cell_contents = _with_times(original.cell_contents, callers)
    scope, names = value.__globals__, ("__name__", "__builtins__", *names_in(value.__code__))
    used = {name: _with_times(scope[name], callers) for name in names if name in scope}
    twin = FunctionType(value.__code__, used, None, _with_times(value.__defaults__, callers), cells)
    twin.__kwdefaults__, twin.__annotations__ = value.__kwdefaults__, value.__annotations__
    return twin
