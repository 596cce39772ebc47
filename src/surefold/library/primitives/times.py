"""`datetime64` and `timedelta64` inside a primitive's function: integer ticks, with a constant dtype.

NumPy says which operations have a meaning, and in what unit. Where it would wrap, these raise.
"""

from typing import Any, NamedTuple

import numpy as np

from surefold.library.axes import refuse
from surefold.library.intrinsics import at_compile_time, converted, dtype_of, example, result_of
from surefold.library.primitives import folds
from surefold.library.primitives.filters import filter
from surefold.library.primitives.maps import map
from surefold.library.primitives.scans import scan

NAT = -(2**63)  # The least tick.


class Time(NamedTuple):
    ticks: Any
    dtype: Any

    def __add__(self, other: Any) -> Any:
        return _joined(np.add, self, other)

    def __radd__(self, other: Any) -> Any:
        return _joined(np.add, other, self)

    def __sub__(self, other: Any) -> Any:
        return _joined(np.subtract, self, other)

    def __rsub__(self, other: Any) -> Any:
        return _joined(np.subtract, other, self)

    def __mod__(self, other: Any) -> Any:
        return _joined(np.remainder, self, other)

    def __mul__(self, other: Any) -> Any:
        return _scaled(np.multiply, self, other)

    def __rmul__(self, other: Any) -> Any:
        return _scaled(np.multiply, self, other)

    def __truediv__(self, other: Any) -> Any:
        if not isinstance(other, Time):
            return _scaled(np.divide, self, other)
        a, b = _in_one_unit(np.divide, self, other)
        return np.float64(np.nan) if a == NAT or b == NAT else np.float64(a) / np.float64(b)

    def __floordiv__(self, other: Any) -> Any:
        if not isinstance(other, Time):
            return _scaled(np.divide, self, other)
        a, b = _in_one_unit(np.floor_divide, self, other)
        if a == NAT or b == NAT:
            raise ValueError("NaT has no integer quotient: test for it with np.isnat")
        return np.int64(a // b)

    def __neg__(self) -> Any:
        return _scaled(np.multiply, self, -1)

    def __abs__(self) -> Any:
        return _scaled(np.multiply, self, -1 if self.ticks < 0 else 1)

    def __bool__(self) -> Any:
        return self.ticks != 0

    def __eq__(self, other: Any) -> Any:
        return _compared(np.equal, self, other)

    def __ne__(self, other: Any) -> Any:
        return np.logical_not(_compared(np.equal, self, other))

    def __lt__(self, other: Any) -> Any:
        return _compared(np.less, self, other)

    def __le__(self, other: Any) -> Any:
        return _compared(np.less_equal, self, other)

    def __gt__(self, other: Any) -> Any:
        return _compared(np.greater, self, other)

    def __ge__(self, other: Any) -> Any:
        return _compared(np.greater_equal, self, other)

    def astype(self, dtype: Any) -> Any:
        if not _is_time(dtype):
            return converted(self.ticks, _as_dtype(dtype))
        return Time(_rescaled(self.ticks, self.dtype, _as_dtype(dtype)), _as_dtype(dtype))


Time.__array_ufunc__ = None  # type: ignore[attr-defined]  # NumPy then leaves `number * time` to `Time`.


@at_compile_time
def _as_dtype(dtype: Any) -> Any:
    return np.dtype(dtype)


@at_compile_time
def _is_time(dtype: Any) -> bool:
    return np.dtype(dtype).kind in "Mm"


@at_compile_time
def _resolved(ufunc: Any, first: Any, second: Any) -> Any:
    try:
        return ufunc.resolve_dtypes((first, second, None))
    except TypeError:
        raise TypeError(f"np.{ufunc.__name__} has no meaning for {first} and {second}") from None


@at_compile_time
def _conversion(source: Any, target: Any) -> tuple[int, int, int]:
    """The months in a date's tick, or zero if its length is fixed; and then a factor and a divisor."""
    if source.kind not in "Mm" or "generic" in (np.datetime_data(source)[0], np.datetime_data(target)[0]):
        return 0, 1, 1
    old, new, month = tick_of(source), tick_of(target), np.timedelta64(1, "M")
    from_months, to_months = (np.datetime_data(each)[0] in ("Y", "M") for each in (source, target))
    months = int(old // month) if source.kind == "M" and from_months and not to_months else 0
    if source.kind != target.kind or (from_months != to_months and not months):
        raise TypeError(f"{source} cannot become {target} here: convert the array with astype first")
    old = np.timedelta64(1, "D") if months else old
    tick = tick_of(np.result_type(old, new))
    return months, int(old // tick), int(new // tick)


def tick_of(dtype: Any) -> Any:
    return np.ones((), dtype.str.replace("M8", "m8"))[()]


def _days_before(months: Any) -> Any:
    """From 1970 to the start of that month. A year that starts in March has its leap day last."""
    year, month = divmod(months + 1970 * 12 - 2, 12)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_468


def _checked(ticks: Any) -> Any:
    if not NAT < ticks < 2**63:
        raise OverflowError("a time does not fit its unit: convert it to a coarser one with astype")
    return np.int64(ticks)


def _rescaled(ticks: Any, source: Any, target: Any) -> Any:
    months, factor, divisor = _conversion(source, target)
    if months == 0 and factor == divisor:
        return ticks
    if ticks == NAT:
        return np.int64(NAT)
    return _checked((_days_before(ticks * months) if months else ticks) * factor // divisor)


def _parts(value: Any) -> Any:
    return (value.ticks, value.dtype) if isinstance(value, Time) else (value, dtype_of(value))


def _in_one_unit(ufunc: Any, first: Any, second: Any) -> Any:
    (a, a_dtype), (b, b_dtype) = _parts(first), _parts(second)
    dtypes = _resolved(ufunc, a_dtype, b_dtype)
    return _rescaled(a, a_dtype, dtypes[0]), _rescaled(b, b_dtype, dtypes[1])


def _joined(ufunc: Any, first: Any, second: Any) -> Any:
    a, b = _in_one_unit(ufunc, first, second)
    dtype = _resolved(ufunc, _parts(first)[1], _parts(second)[1])[2]
    return Time(np.int64(NAT) if a == NAT or b == NAT else _checked(ufunc(a, b)), dtype)


def _compared(ufunc: Any, first: Any, second: Any) -> Any:
    a, b = _in_one_unit(ufunc, first, second)
    return (a != NAT) & (b != NAT) & ufunc(a, b)


def _scaled(ufunc: Any, time: Any, number: Any) -> Any:
    """A fraction of a tick is dropped, towards zero."""
    dtype = _resolved(ufunc, time.dtype, _parts(number)[1])[2]
    if time.ticks == NAT or number != number:
        return Time(np.int64(NAT), dtype)
    if ufunc is np.multiply or dtype_of(number).kind == "f":
        return Time(_checked(int(ufunc(time.ticks, number))), dtype)
    size = abs(time.ticks) // abs(number)
    return Time(np.int64(size if (time.ticks < 0) == (number < 0) else -size), dtype)


def isnat(time: Any) -> Any:
    refuse("np.isnat takes one datetime64 or timedelta64", unless=isinstance(time, Time))
    return time.ticks == NAT


def minimum(first: Any, second: Any) -> Any:
    return _joined(np.minimum, first, second)


def maximum(first: Any, second: Any) -> Any:
    return _joined(np.maximum, first, second)


def parsed_time(kind: Any, value: Any, *unit: Any) -> Any:
    """NumPy wraps a date that its unit cannot reach, which then lies in another year."""
    time = kind(value, *unit)
    if kind is np.datetime64 and isinstance(value, str) and not np.isnat(time):
        year = np.datetime64(value, "Y")
        if abs(time.astype("M8[s]").astype("M8[Y]") - year).astype(int) > 1 and time.dtype != year.dtype:
            raise OverflowError(f"{value} does not fit {time.dtype}: use a nearer time, or a coarser unit")
    return time


@at_compile_time
def _parsed(kind: Any, *args: Any) -> tuple[int, Any]:
    value = parsed_time(kind, *args)
    return int(value.astype(np.int64)), value.dtype


def made(kind: Any, value: Any, *unit: Any) -> Any:
    """`np.datetime64(...)` or `np.timedelta64(...)`, of constant text or of a count."""
    if isinstance(value, str):
        ticks, dtype = _parsed(kind, value, *unit)
        return Time(np.int64(ticks), dtype)
    refuse("a time is made from text, or from an integer and a unit", unless=dtype_of(value).kind in "iu")
    return Time(np.int64(value), _parsed(kind, 0, *unit)[1])


# The primitives. `dtypes` has one for each array, whose elements are ticks if it is a time's.


def _timed(values: Any, dtypes: Any) -> Any:
    return tuple(
        Time(values[k], dtypes[k]) if _is_time(dtypes[k]) else values[k] for k in tuple(range(len(values)))
    )


@at_compile_time
def _spelled(dtype: Any) -> tuple[int, ...]:
    return tuple(dtype.str.encode())


def _returned(value: Any) -> Any:
    """As a kernel can return it: a number, or else ticks and the letters of their dtype."""
    return (value.ticks, _spelled(value.dtype)) if isinstance(value, Time) else (folds._exact(value), ())


def map_times(fn: Any, dtypes: Any, dtype: Any, *arrays: Any) -> Any:
    model = result_of(fn, *_timed(tuple(example(array) for array in arrays), dtypes))
    if not isinstance(model, Time):
        return map(lambda *values: fn(*_timed(values, dtypes)), *arrays, dtype=dtype), ()
    wanted = model.dtype if dtype is None else dtype
    found = map(lambda *values: _parts(fn(*_timed(values, dtypes)).astype(wanted))[0], *arrays)
    return found, _spelled(wanted) if _is_time(wanted) else ()


def filter_times(fn: Any, ticks: Any, dtype: Any) -> Any:
    return filter(lambda value: fn(Time(value, dtype)), ticks)


def scan_times(fn: Any, ticks: Any, dtype: Any, associative: Any) -> Any:
    def step(state: Any, value: Any) -> Any:
        found = fn(Time(state, dtype), Time(value, dtype))
        refuse("a scan of times must give times of the same dtype", unless=_parts(found)[1] == dtype)
        return found.ticks

    return scan(step, ticks, None, None, associative)


def reduce_times(fn: Any, dtypes: Any, initial: Any, is_zipped: Any, *arrays: Any) -> Any:
    def step(state: Any, values: Any) -> Any:
        return fn(state, _timed(values, dtypes) if is_zipped is not None else _timed(values, dtypes)[0])

    lines = folds._lines(arrays)
    state = folds.left_fold(step, initial, lines, 0, len(lines[0]))
    if isinstance(state, Time) or not isinstance(state, tuple):
        return (_returned(state),)
    return tuple(_returned(part) for part in state)
