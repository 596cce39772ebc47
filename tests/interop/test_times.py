"""Functions of `datetime64` and `timedelta64`, against the same functions on NumPy's arrays."""

import datetime
import functools

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import surefold as sf

DATES = np.array(["2024-02-29T12:00:01", "NaT", "1969-12-31T23:59:59", "1600-03-01", "2024-03-01"], "M8[s]")
SPANS = np.array([-7001, 5, "NaT", 86_400_000, 3], "m8[ms]")
MARCH, HOUR = np.datetime64("2024-03"), np.timedelta64(1, "h")


def alike(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def test_an_element_scales_a_duration_from_the_left():
    counts = np.arange(len(SPANS))
    alike(sf.map(lambda count, span: count * span, counts, SPANS), counts * SPANS)


def since_march(date):
    return date - MARCH


@pytest.mark.parametrize(
    "fn",
    [
        lambda date, span: date + span - 2 * HOUR,
        lambda date, span: since_march(date) / HOUR,
        lambda date, span: (date >= MARCH) | (span != span) | (span < 0),
        lambda date, span: abs(-span) % HOUR + span // 2 + span * 0.5 + span / -3,
        lambda date, span: date.astype("M8[D]") + np.timedelta64(1, "W"),
        lambda date, span: (np.datetime64("1999") < date) & ~np.isnat(span),
    ],
)
def test_map_has_numpys_units_and_nat(fn):
    alike(sf.map(fn, DATES, SPANS), fn(DATES, SPANS))


def test_every_month_starts_on_numpys_day():
    months = np.arange(-30_000, 9_000).astype("M8[M]")
    alike(sf.map(lambda month: month.astype("M8[D]"), months), months.astype("M8[D]"))


@pytest.mark.parametrize(
    "wrap",
    [np.array, pa.array, pd.Series, lambda x: pl.Series(x.astype("M8[ms]")), lambda x: da.from_array(x, 2)],
)
def test_filter_in_any_container(wrap):
    dates = DATES[~np.isnat(DATES)]
    kept = np.asarray(sf.filter(lambda date: np.datetime64("1900-01-01") < date < MARCH, wrap(dates)))
    assert kept.dtype.kind == "M" and kept.tolist() == dates[:2].tolist()


def test_a_captured_time_of_any_class_is_read_at_each_call():
    def after(start):
        return sf.filter(lambda date: date > start, DATES).tolist()

    tokyo = datetime.timezone(datetime.timedelta(hours=9))
    for start in (datetime.datetime(2024, 2, 29, 21, 0, 1, tzinfo=tokyo), pd.Timestamp("2024-02-29T13")):
        assert after(start) == [DATES[4].item()]
    assert len(after(datetime.date(1970, 1, 1))) == 2
    before = sf.stats().compiles
    assert len(after(datetime.date(1900, 1, 1))) == 3 and sf.stats().compiles == before


def test_folds():
    dates = np.roll(DATES, 3)
    alike(sf.scan(np.maximum, dates), np.maximum.accumulate(dates))
    alike(sf.scan(lambda a, b: a + b, SPANS), SPANS.cumsum())
    alike(sf.reduce(max, DATES, np.datetime64("2000")), functools.reduce(max, DATES))
    late, total = sf.reduce(
        lambda s, v: (s[0] + (v[0] >= MARCH), s[1] + v[1]),
        (DATES[3:], SPANS[3:]),
        (0, np.timedelta64(0, "h")),
    )
    assert late == 1 and repr(total) == repr(SPANS[3:].sum())


def test_out_and_scalar_operands():
    out = np.empty_like(DATES)
    assert sf.map(np.add, DATES, HOUR, out=out) is out
    alike(out, DATES + HOUR)
    with pytest.raises(TypeError, match="out= must be"):
        sf.map(np.add, DATES, SPANS, out=out)


def test_what_has_no_meaning_or_does_not_fit_raises():
    with pytest.raises(TypeError, match="no meaning"):
        sf.map(lambda date: date + date, DATES)
    with pytest.raises(TypeError, match="no meaning"):
        sf.filter(lambda date: date > 5, DATES)
    with pytest.raises(OverflowError, match="at element 3"):
        sf.map(lambda date: date.astype("M8[ns]"), DATES)
    with pytest.raises(TypeError, match="null"):
        sf.filter(lambda date: date > MARCH, pa.array([None, 1], pa.timestamp("s")))


FAR = datetime.datetime(9999, 12, 31)


@pytest.mark.parametrize(
    "call",
    [
        lambda dates: sf.reduce(min, dates, FAR),
        lambda dates: sf.reduce(lambda s, v: (min(s[0], v), s[1]), dates, (FAR.date(), 0)),
        lambda dates: sf.reduce(min, dates - dates, datetime.timedelta(days=200_000)),
        lambda dates: sf.filter(lambda date: date < FAR, dates),
        lambda dates: sf.filter(lambda date: date < np.datetime64("9999-01-01", "ns"), dates),
        lambda dates: sf.map(np.minimum, dates, FAR),
        lambda dates: sf.fill(dates, FAR),
        lambda dates: sf.fill(dates, "9999-01-01T00:00:00.000000001"),
        lambda dates: sf.reduce(min, dates - dates, datetime.timedelta.max),
    ],
)
def test_a_time_that_its_unit_cannot_reach_raises(call):
    with pytest.raises((OverflowError, sf.CompileError)):
        call(np.array(["2024"], "M8[ns]"))


def test_scalars_keep_their_nanoseconds_zones_and_ends():
    dates, stamp = np.zeros(1, "M8[ns]"), pd.Timestamp("2024-01-01T09:00:00.000000001", tz="Asia/Tokyo")
    alike(sf.fill(dates, stamp), np.array(["2024-01-01T00:00:00.000000001"], "M8[ns]"))
    alike(sf.fill(dates - dates, pd.Timedelta(1)), np.array([1], "m8[ns]"))
    last = datetime.datetime.max.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=-5)))
    assert sf.reduce(max, DATES[:1].astype("M8[us]"), last) == np.datetime64("10000-01-01T04:59:59.999999")
    assert sf.reduce(max, SPANS[:1], datetime.timedelta(days=999_999_999)) == np.timedelta64(999_999_999, "D")


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_expressions_over_arrays_of_times(device):
    def gaps(times):
        days = (times - times[0]) / np.timedelta64(1, "D")
        return np.diff(times), days, times > times[0], times.max(), times + np.arange(3)

    times = np.array(["2024-01-31", "NaT", "2024-03-05T07"], "M8[h]")
    for found, expected in zip(sf.kernel(gaps, device=device)(times), gaps(times), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
