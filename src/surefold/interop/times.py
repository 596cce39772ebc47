"""`datetime64` and `timedelta64`, computed on their integer ticks. Units and NaT behave as in NumPy."""

import contextlib
import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.interop.calling import primitive
from surefold.interop.chunked import reduce_column
from surefold.interop.columns import Chunk, Column
from surefold.interop.containers import contents
from surefold.library.elements.times import NAT, parsed_time

ORDERING = frozenset({"min", "max", "nanmin", "nanmax", "argmin", "argmax"})
ADDING = frozenset({"sum", "mean", "nansum", "nanmean"})
TESTING = frozenset({"any", "all"})

_SKIPPING_NAT = ("nansum", "nanmean") if np.lib.NumpyVersion(np.__version__) >= "2.6.0" else ()
_LATEST = 2**63 - 1
_DURATION_UNITS = {"us": datetime.timedelta(microseconds=1), "ms": datetime.timedelta(milliseconds=1)}


def has_times(value: Any) -> bool:
    """It reads no container that would have to be copied."""
    if isinstance(value, tuple):
        return any(map(has_times, value))
    if isinstance(value, datetime.date | datetime.timedelta):
        return True
    if hasattr(type(value), "__arrow_c_array__") or hasattr(type(value), "__arrow_c_stream__"):
        with contextlib.suppress(TypeError):  # The call itself will say which argument is unsupported.
            value = value if hasattr(getattr(value, "dtype", None), "kind") else contents(value)
    return getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m")


def reduce_times(name: str, column: Column, axis: Any, keepdims: bool) -> Any:
    """With an axis or `keepdims`, the column must be plain."""
    dtype = column.dtype.newbyteorder("=")
    ticks = _mapped(column, ticks_of)

    def over(reduction: str, source: Column = ticks) -> Any:
        if axis is None and not keepdims:
            return reduce_column(reduction, source)
        return primitive(reduction)(source.joined(), axis, keepdims)

    if name in TESTING:
        return over(name)
    if name in ADDING:
        _require_durations(name, dtype)
        present = sum(chunk.present for chunk in ticks.chunks)
        has_nat = present and np.any(over("min") == NAT)
        nats = over("sum", _mapped(ticks, lambda values: (values == NAT).astype(np.int64))) if has_nat else 0
        total = over("sum", _replacing_nat(ticks, 0) if has_nat else ticks)
        return added(name, total, present // max(np.size(total), 1), nats, dtype)
    if name in ("min", "nanmax"):  # A minimum finds NaT, and a maximum passes it by.
        return _times(over(name.removeprefix("nan")), dtype)
    if name == "argmin":
        return over(name)
    lowest = over("min")
    spoiled = lowest == NAT
    if name == "argmax":
        return np.where(spoiled, over("argmin"), over("argmax"))[()] if np.any(spoiled) else over("argmax")
    if name == "max":
        return _times(np.where(spoiled, NAT, over("max")), dtype)
    if np.any(spoiled):
        lowest = np.where(over("max") == NAT, NAT, over("min", _replacing_nat(ticks, _LATEST)))
    return _times(lowest, dtype)


def added(name: str, total: Any, count: int, nats: Any, dtype: np.dtype[Any]) -> Any:
    """The sum or mean of `count` durations, of which `nats` are NaT and the rest have that exact total."""
    spoiled = np.logical_and(nats, name not in _SKIPPING_NAT)
    if name.endswith("mean"):
        others = np.maximum(count - nats, 1)
        if isinstance(total, int):  # It may have more than 64 bits.
            others = int(others)
        total = (abs(total) // others) * np.where(total < 0, -1, 1)
        spoiled = spoiled | (nats == count)
    else:
        _require_room(total, spoiled, dtype)
    return _times(np.where(spoiled, NAT, np.where(spoiled, 0, total).astype(np.int64)), dtype)


def as_running_sums(ticks: NDArray[Any], spoiled: Any, unit: np.dtype[Any]) -> NDArray[Any]:
    _require_room(ticks, spoiled, unit)
    return (ticks if spoiled is False else np.where(spoiled, NAT, ticks)).view(unit)


def cumsum_times(values: NDArray[Any], axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    _require_durations("cumsum", values.dtype)
    unit = values.dtype.newbyteorder("=")
    if dtype is not None and dtype != unit:
        raise TypeError(f"the cumsum of {unit} has that dtype: convert the input with astype for another")
    ticks = ticks_of(values)
    spoiled: Any = False
    if ticks.size and primitive("min")(ticks) == NAT:
        spoiled = primitive("cumsum")(ticks == NAT, axis) > 0
        ticks = np.where(spoiled.reshape(ticks.shape), 0, ticks)
    sums = as_running_sums(primitive("cumsum")(ticks, axis), spoiled, unit)
    return sums if out is None else stored_in(out, sums)


def stored_in(out: Any, result: NDArray[Any]) -> Any:
    if getattr(out, "dtype", None) != result.dtype:
        raise TypeError(f"out= must be an array of {result.dtype}, which the result is")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
    out[...] = result
    return out


def fill_times(values: NDArray[Any], value: Any) -> NDArray[Any]:
    if isinstance(value, datetime.date | datetime.timedelta):
        value = exact_scalar(value)
    elif isinstance(value, str):
        value = parsed_time(values.dtype.type, value)
    stored = in_unit(np.asarray(value, values.dtype.kind + "8"), values.dtype)
    # Both are in the same byte order, so their bytes can be copied as they are.
    primitive("fill")(values.view(np.int64), stored.view(np.int64)[()])
    return values


def exact_scalar(value: Any) -> Any:
    """A time of any class as NumPy's own. One with a zone is taken in UTC, as a column's are."""
    if isinstance(value, np.generic):
        return value
    if hasattr(value, "to_numpy"):  # pandas' scalars have nanoseconds.
        return value.to_numpy()
    if isinstance(value, datetime.timedelta):
        for unit, tick in _DURATION_UNITS.items():  # The longest durations do not fit in microseconds.
            if not value % tick and abs(value // tick) <= _LATEST:
                return np.timedelta64(value // tick, unit)  # type: ignore[call-overload]
        raise OverflowError(f"{value!r} does not fit in 64 bits of microseconds: round it to milliseconds")
    if isinstance(value, datetime.datetime) and (offset := value.utcoffset()) is not None:
        return np.datetime64(value.replace(tzinfo=None)) - np.timedelta64(offset)
    return np.datetime64(value)


def in_unit(time: Any, dtype: np.dtype[Any]) -> Any:
    """As `astype`, which would wrap or round."""
    stored = time.astype(dtype)
    if np.all(np.isnat(time) | (stored.astype(time.dtype) == time)):
        return stored
    if np.result_type(time.dtype, dtype) == dtype.newbyteorder("="):
        raise OverflowError(f"{time} does not fit {dtype}: use a nearer time, or a coarser unit")
    raise ValueError(f"{time} cannot be held exactly as {dtype}: round it with astype first")


def ticks_of(values: NDArray[Any]) -> NDArray[np.int64]:
    return values.astype(values.dtype.newbyteorder("="), copy=False).view(np.int64)


def _times(ticks: Any, dtype: np.dtype[Any]) -> Any:
    return np.asarray(ticks, np.int64).view(dtype)[()]


def _mapped(column: Column, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Column:
    return column._replace(chunks=[Chunk(change(chunk.values), chunk.missing) for chunk in column.chunks])


def _replacing_nat(ticks: Column, filler: int) -> Column:
    return _mapped(ticks, lambda values: np.where(values == NAT, filler, values))


def _require_durations(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind == "M":
        raise TypeError(f"{name} has no meaning for {dtype}: subtract a start time to get durations")


def _require_room(total: Any, spoiled: Any, dtype: np.dtype[Any]) -> None:
    outside = not NAT < total <= _LATEST if isinstance(total, int) else total == NAT
    if np.any(outside & ~np.asarray(spoiled)):
        raise OverflowError(f"the sum does not fit {dtype}: convert it to a coarser unit with astype")
