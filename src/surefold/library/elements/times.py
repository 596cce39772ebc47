"""`datetime64` and `timedelta64` in compiled code: integer ticks, with a constant dtype.

NumPy says which operations have a meaning, and in what unit. Where it would wrap, these raise.
"""

from typing import Any

import numpy as np

from surefold.library import intrinsics
from surefold.library.axes import refuse
from surefold.library.intrinsics import at_compile_time, dtype_of

NAT = -(2**63)  # The least tick.


class Time:
    FIELDS = ("ticks", "dtype")

    def __init__(self, ticks: Any, dtype: Any) -> None:
        self.ticks, self.dtype = ticks, dtype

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
            raise ValueError("in a kernel, NaT has no integer quotient: test for it with np.isnat")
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

    def __hash__(self) -> Any:
        """The same in every unit: nanoseconds, or a duration's months, modulo 2**64."""
        months, factor, divisor = _in_nanoseconds(self.dtype)
        ticks = _days_before(self.ticks * months) if months else self.ticks
        word = (ticks * factor if divisor == 1 else ticks * factor // divisor) & (2**64 - 1)
        return word ^ (word >> 29)

    def astype(self, dtype: Any) -> Any:
        if not is_time(dtype):
            return intrinsics.converted(self.ticks, _as_dtype(dtype))
        return Time(_rescaled(self.ticks, self.dtype, _as_dtype(dtype)), _as_dtype(dtype))


@at_compile_time
def _as_dtype(dtype: Any) -> Any:
    return np.dtype(dtype)


@at_compile_time
def is_time(dtype: Any) -> bool:
    return np.dtype(dtype).kind in "Mm"


@at_compile_time
def _resolved(ufunc: Any, first: Any, second: Any) -> Any:
    try:
        return ufunc.resolve_dtypes((first, second, None))
    except TypeError:
        raise TypeError(f"np.{ufunc.__name__} has no meaning for {first} and {second}") from None


@at_compile_time
def _conversion(source: Any, target: Any) -> tuple[int, int, int]:
    """A count of months, and then a factor and a divisor.

    Between months and a fixed unit, the count is that in the source's tick, or minus that in the target's.
    """
    if source.kind not in "Mm" or "generic" in (np.datetime_data(source)[0], np.datetime_data(target)[0]):
        return 0, 1, 1
    old, new, month = tick_of(source), tick_of(target), np.timedelta64(1, "M")
    from_months, to_months = (np.datetime_data(each)[0] in ("Y", "M") for each in (source, target))
    months = int(old // month) if source.kind == "M" and from_months and not to_months else 0
    if source.kind != target.kind or (from_months != to_months and source.kind == "m"):
        raise TypeError(f"in a kernel, {source} cannot become {target}: convert it before the call")
    months = -int(new // month) if to_months and not from_months else months
    day = np.timedelta64(1, "D")
    old, new = day if months > 0 else old, day if months < 0 else new
    tick = tick_of(np.result_type(old, new))
    return months, int(old // tick), int(new // tick)


@at_compile_time
def _in_nanoseconds(dtype: Any) -> tuple[int, int, int]:
    is_in_months = dtype.kind == "m" and np.datetime_data(dtype)[0] in ("Y", "M")
    return _conversion(dtype, np.dtype("m8[M]" if is_in_months else f"{dtype.kind}8[ns]"))


def tick_of(dtype: Any) -> Any:
    return np.ones((), dtype.str.replace("M8", "m8"))[()]


def _days_before(months: Any) -> Any:
    """From 1970 to the start of that month. A year that starts in March has its leap day last."""
    year, month = divmod(months + 1970 * 12 - 2, 12)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_468


def _month_of(days: Any) -> Any:
    """The inverse of `_days_before`. Four centuries have 4,800 months, so the guess is within one."""
    guess = days * 4800 // 146_097
    return guess - (days < _days_before(guess)) + (days >= _days_before(guess + 1))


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
    if months < 0:
        return np.int64(_month_of(_checked(ticks * factor // divisor)) // -months)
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


def is_date(value: Any) -> Any:
    return isinstance(value, Time) and value.dtype.kind == "M"


def converted(time: Any, dtype: Any) -> Any:
    refuse("only a time can be stored in an array of times", unless=isinstance(time, Time))
    return time.astype(dtype)
