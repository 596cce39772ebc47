"""Faults that users of other tools have met."""

import operator
import subprocess
import sys

import numpy as np
import pytest
from samples import MAX, MIN, assert_same_bits, layouts, on_every_schedule

import surefold as sf

LARGE = 50_001


def test_reducing_by_lambdas():
    x = np.arange(1025, dtype=np.int32)
    assert sf.reduce(lambda a, b: a + b, x, 0) == 524800
    assert sf.reduce(lambda a, b: a if a < b else b, x, 2**31 - 1) == 0
    assert sf.reduce(lambda a, b: a if a > b else b, x, -(2**31)) == 1024
    assert sf.sum(sf.filter(lambda v: v % 2 == 0, x)) == 262656


@pytest.mark.parametrize("repeats", [1, LARGE])
def test_sums_never_wrap(repeats):
    assert sf.sum(np.full(3 * repeats, 2**30, np.int32)) == 3221225472 * repeats
    assert sf.sum(np.tile([MAX, 5], repeats)) == (MAX + 5) * repeats
    assert sf.sum(np.tile([MIN, -1], repeats)) == (MIN - 1) * repeats
    assert type(sf.sum(np.ones(repeats, np.uint8))) is int


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 4])
def test_overflow_does_not_depend_on_chunks(chunk_size):
    x = np.array([-1, 0, MAX, 1])
    with sf.options(workers=4, chunk_size=chunk_size):
        assert sf.sum(x) == sf.reduce(operator.add, x, 0) == sf.cumsum(x)[-1] == MAX


@pytest.mark.parametrize("scan", [sf.cumsum, lambda x, **options: sf.scan(lambda a, b: a + b, x, **options)])
def test_scans_never_wrap(scan):
    x = np.array([200, 100], np.uint8)
    assert scan(x).tolist() == [200, 300]
    with pytest.raises(OverflowError, match=r"300.*uint8.*element 1\b"):
        scan(x, dtype=np.uint8)


@pytest.mark.parametrize("count", [1, LARGE])
def test_uint64_never_passes_through_a_float(count):
    a, b = np.full(count, 2**60 + 1, np.uint64), np.full(count, 2**60, np.uint64)
    assert not sf.map(lambda a, b, c: a >= b + c, a, b, np.full(count, 2)).any()


def test_division_rounds_down():
    a, b = np.tile([-9, -9, 9], 100), np.tile([4, 4, -4], 100)
    assert sf.map(lambda a, b: a // b, a, b)[0] == -3
    assert sf.map(lambda a, b: a % b, a, b)[:3].tolist() == [3, 3, -3]


def test_negative_power_raises():
    with pytest.raises(ValueError, match="negative"):
        sf.map(lambda a, b: a**b, np.array([4]), np.array([-1]))


@pytest.mark.parametrize(
    ("value", "error"), [(np.nan, ValueError), (np.inf, OverflowError), (1e30, OverflowError)]
)
def test_float_to_int(value, error):
    x = np.full(LARGE, -2.7)
    assert (sf.map(lambda v: int(v), x) == -2).all()
    x[777] = value
    with pytest.raises(error, match=r"element 777\b"):
        sf.map(lambda v: int(v), x)


def test_float_sums_do_not_depend_on_chunks_or_strides():
    x = np.tile([1e16, 1, -1e16, 1], 50_000)
    first, second = (on_every_schedule(lambda y=y: sf.sum(y)) for y in layouts(x))
    assert_same_bits(first, second)


def test_the_first_failure_is_raised():
    def share(v):
        return 12 // v

    x = np.ones(100_000, np.int64)
    x[[70_000, 90_000]] = 0
    with pytest.raises(ZeroDivisionError, match=r"element 70000\b"):
        on_every_schedule(lambda: sf.map(lambda v: share(v), x))


def test_an_overflow_names_its_element_and_line_and_spares_out():
    x, out = np.ones(LARGE, np.int32), np.full(LARGE, 7, np.int32)
    x[[40_000, 45_000]] = 2**30
    with pytest.raises(OverflowError, match=r"2147483648.*int32.*element 40000\b") as caught:
        on_every_schedule(lambda: sf.map(lambda v: 2 * v, x, out=out))
    assert "lambda v: 2 * v" in str(caught.value) and "test_cases.py" in str(caught.value)
    with pytest.raises(OverflowError, match=r"element 45000\b"):
        on_every_schedule(lambda: sf.cumsum(x, out=out))
    with pytest.raises(OverflowError, match=r"element 45000\b"):
        on_every_schedule(lambda: sf.scan(lambda a, b: a * b, x, out=out))
    assert (out == 7).all()


@pytest.mark.parametrize("count", [4, LARGE])
def test_out_may_overlap_an_input(count):
    x = np.arange(1, count + 1)
    expected = np.r_[1, x[:-1] + x[1:]]
    sf.map(operator.add, x[:-1], x[1:], out=x[1:])
    assert_same_bits(x, expected)
    expected = np.cumsum(x[::-1])
    assert sf.cumsum(x[::-1], out=x) is x
    assert_same_bits(x, expected)


def test_float32_does_not_drift():
    ones = np.broadcast_to(np.float32(1), (20_000_000, 2))
    assert sf.sum(ones[:, 0]) == 20_000_000
    assert sf.sum(ones, axis=0).tolist() == [20_000_000] * 2


@pytest.mark.parametrize("repeats", [1, LARGE])
def test_nan_is_not_skipped(repeats):
    x = np.tile([4, np.nan, 9, np.nan], repeats)
    assert np.isnan(sf.max(x)) and np.isnan(sf.min(x))
    assert sf.argmax(x) == sf.argmin(x) == 1
    assert sf.filter(lambda v: v == v, np.tile([1, np.nan, 5], repeats)).tolist() == [1, 5] * repeats


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)])
def test_empty_input(shape):
    x = np.zeros(shape, np.int32)
    assert sf.sum(x) == 0 and sf.reduce(max, x, 7) == 7
    with pytest.raises(ValueError, match="empty"):
        sf.min(x)
    assert sf.map(lambda v: v + 1, x).shape == shape
    assert sf.scan(max, x).shape == sf.cumsum(x).shape == sf.filter(lambda v: v > 0, x).shape == (0,)


def test_positions_past_32_bits():
    x = np.zeros(2**32 + 3, np.uint8)  # Untouched pages take no memory.
    x[-1] = 1
    assert sf.sum(x) == 1 and sf.argmax(x) == 2**32 + 2


@pytest.mark.parametrize("shape", [(70000, 2, 2), (2, 70000, 2), (2, 2, 70000)])
def test_long_dimensions(shape):
    assert sf.sum(sf.map(lambda v: v + 1, np.zeros(shape, np.int32))) == 280000


def test_odd_layouts():
    assert sf.cumsum(np.array([1, 2, 3])[::-1]).tolist() == [3, 5, 6]
    x = np.asfortranarray([[1, 2], [3, 4]])
    assert sf.filter(lambda v: v > 1, x).tolist() == [2, 3, 4]
    sf.map(lambda v: 2 * v, x, out=x)
    assert x.tolist() == [[2, 4], [6, 8]]
    assert sf.sum(np.array([1, 256], ">i4")) == 257
    unaligned = np.frombuffer(b"\0" + np.arange(100).tobytes(), np.int64, offset=1)
    assert sf.sum(unaligned) == 4950


def test_read_only():
    x = np.array([1, 2])
    x.flags.writeable = False
    assert sf.sum(x) == 3
    with pytest.raises(ValueError, match="read-only"):
        sf.map(lambda v: v, np.array([5, 6]), out=x)


def test_masked_values_are_not_data():
    assert sf.sum(np.ma.array([10, 999, 5], mask=[False, True, False])) == 15


factor = 2


def test_globals_are_read_at_each_call(monkeypatch):
    def scale(v):
        return v * factor

    assert sf.map(scale, np.array([3])).tolist() == [6]
    compiles = sf.stats().compiles
    monkeypatch.setitem(globals(), "factor", 5)
    assert sf.map(scale, np.array([3])).tolist() == [15]
    assert sf.stats().compiles == compiles


def test_each_lambda_is_its_own():
    x = np.array([3])
    assert (sf.map(lambda v: v + 1, x)[0], sf.map(lambda v: v + 2, x)[0]) == (4, 5)
    spread = sf.map(
        lambda v: (
            v  # Over three lines.
            * 10
        ),
        x,
    )
    assert spread[0] == 30


@pytest.mark.parametrize("how", ["-", "-c"])
def test_source_that_is_in_no_file(how):
    program = (
        "import surefold as sf\nk = 2\nprint(sf.map(lambda v: v * k if v > 1 else -v, [1, 2, 3]).tolist())"
    )
    command = [sys.executable, how] + [program] * (how == "-c")
    done = subprocess.run(command, input=program, capture_output=True, text=True, check=False)
    assert done.stdout.strip() == "[-1, 4, 6]", done.stderr


def test_unsupported_input_names_the_cure():
    with pytest.raises(TypeError, match="float16.*float32"):
        sf.sum(np.zeros(3, np.float16))
    with pytest.raises(sf.CompileError, match="list"):
        sf.map(lambda v: [v], np.zeros(3))
    with pytest.raises(TypeError, match="dtype="):
        sf.map(lambda v: v / 2, np.arange(3), out=np.arange(3))
    with pytest.raises(np.exceptions.AxisError):
        sf.sum(np.zeros(3), axis=1)
