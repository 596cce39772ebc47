"""Sliced, chunked and null-bearing columns of each type, against plain Python on `to_pylist()`."""

import collections
import decimal
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import surefold as sf
from surefold.inputs.conversion import Containers
from surefold.interop.tabular.opened import Strand

WORDS = ["", "AAPL", "IBM", "é{0}", "a", "b", "ab", *map(str, range(9))]
TYPES = {
    "int16": (pa.int16(), lambda r: r.randint(-999, 999)),
    "float64": (pa.float64(), lambda r: r.randint(-999, 999) / 4),
    "bool": (pa.bool_(), lambda r: r.random() < 0.5),
    "timestamp": (pa.timestamp("us"), lambda r: r.randint(-(10**15), 10**15)),
    "date": (pa.date32(), lambda r: r.randint(-999, 99_999)),
    "duration": (pa.duration("ms"), lambda r: r.randint(-999, 999)),
    "decimal": (
        pa.decimal128(38, 3),
        lambda r: Decimal(f"{r.getrandbits(r.choice([9] * 60 + [99])) - 300}E-3"),
    ),
    "string": (pa.string(), lambda r: r.choice(WORDS)),
    "category": (pa.string(), lambda r: r.choice(WORDS)),
}


@pytest.fixture(autouse=True)
def exact_decimals():
    with decimal.localcontext(prec=200):
        yield


def column(name, rng, rows, chunks=5, nulls=0.2):
    """Each chunk is a slice, some have no nulls, and each has a dictionary of its own."""
    dtype, draw = TYPES[name]
    cuts, pieces = sorted(rng.randint(0, rows) for _ in range(chunks - 1)), []
    for start, stop in zip([0, *cuts], [*cuts, rows], strict=True):
        skipped, rate = rng.randint(0, 11), rng.choice([0, nulls, nulls]) if chunks > 1 else nulls
        items = [None if rng.random() < rate else draw(rng) for _ in range(skipped + stop - start)]
        piece = pa.array(items, dtype)
        pieces.append((piece.dictionary_encode() if name == "category" else piece).slice(skipped))
    return pa.chunked_array(pieces)


def plain(value):
    if isinstance(value, dict):
        return [(plain(key), plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def summary(t, order):
    a, b = t["a"], t["b"]
    less = np.zeros(len(t), np.int8)
    same = 0
    for i in sf.prange(len(t)):
        x, y = a[i], b[order[i]]
        if x is not None and y is not None:
            less[i] = x < y
            same += x == y
    counts = {}
    for value in a[1::2]:
        counts[value] = counts.get(value, 0) + 1
    return less, same, counts, b[-1]


class Lists(dict):
    def __len__(self):
        return len(self["a"])


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("name", TYPES)
def test_a_kernel_sees_what_to_pylist_gives(name):
    rng, compiled = random.Random(name), sf.kernel(summary)
    for rows in (*(rng.randint(300, 700) for _ in range(8)), 5000):
        table = pa.table({"a": column(name, rng, rows), "b": column(name, rng, rows), "unused": [[1]] * rows})
        if not (table["a"].null_count and table["b"].null_count):  # That is another type, and compile.
            continue
        order = np.array([rng.randrange(rows) for _ in range(rows)])
        expected = plain(summary(Lists(table.to_pydict()), order))
        assert plain(compiled(table, order)) == expected
    with sf.options(device="python"):
        assert plain(compiled(table, order)) == expected


def turnover(t):
    total, by_symbol = 0, collections.defaultdict(int)
    for i in sf.prange(len(t)):
        if t["size"][i] is not None and t["symbol"][i] != "IBM":
            total += t["price"][i] * t["size"][i]
    for symbol, price in zip(t["symbol"], t["price"]):  # noqa: B905
        by_symbol[symbol] -= price
    return total, by_symbol


LIBRARIES = {
    "polars": lambda table: pl.from_arrow(table, rechunk=False),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas": lambda table: table.to_pandas(types_mapper={pa.int16(): pd.Int16Dtype()}.get),
}


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("library", LIBRARIES)
def test_each_library_gives_pythons_decimals(library):
    rng = random.Random(1)
    table = pa.table(
        {
            "a": range(900),
            "price": column("decimal", rng, 900, nulls=0),
            "size": column("int16", rng, 900),
            "symbol": column("category", rng, 900),
        }
    )
    expected = turnover(Lists(table.to_pydict()))
    assert repr(sf.kernel(turnover)(LIBRARIES[library](table))) == repr(expected)


def addresses(items):
    return [low for low, _ in items.spans()] if isinstance(items, Strand) else [items.ctypes.data]


@pytest.mark.parametrize("name", [name for name in TYPES if name != "string"])
@pytest.mark.parametrize("chunks", [1, 4])
def test_nothing_is_copied(name, chunks):
    source = column(name, random.Random(2), 400, chunks)
    pieces = [piece.indices if name == "category" else piece for piece in source.chunks if len(piece)]
    given = [source, pd.Series(pd.arrays.ArrowExtensionArray(source))]
    for each in given + [pl.from_arrow(source, rechunk=False)] * (name != "category"):
        found = Containers().opened(each)
        bits = pieces[0].type.bit_width
        assert addresses(found.values) == [p.buffers()[1].address + p.offset * bits // 8 for p in pieces]
        bitmaps = {p.buffers()[0].address + p.offset // 8 for p in pieces if p.null_count}
        assert isinstance(each, pl.Series) or bitmaps <= {*addresses(found.present)}  # Polars realigns them.


def test_a_kernel_reads_the_very_memory():
    first, second = np.zeros(50, np.int64), np.zeros(70, np.int64)
    table = pa.table({"x": pa.chunked_array([first, second])})

    @sf.kernel
    def watch(t):
        yield t["x"][60]
        yield t["x"][61]

    steps = watch(table)
    assert next(steps) == 0
    second[11] = 7
    assert next(steps) == 7
    with pytest.raises(ValueError, match="memory that a column shares"):
        sf.kernel(lambda t, out: sf.fill(out, t["x"][0]))(table, second)


def test_a_null_that_is_used_as_a_number_names_its_column_and_row():
    with pytest.raises(TypeError, match=r"`t\['size'\]` is null at row 2"):
        sf.kernel(lambda t: sum(2 * size for size in t["size"][1:]))(pl.DataFrame({"size": [None, 1, None]}))


def test_a_null_test_and_a_decimal_sum_run_in_lanes():
    rng = random.Random(3)
    table = pa.table({name: column(kind, rng, 99) for name, kind in (("p", "decimal"), ("s", "category"))})

    @sf.kernel
    def total(t):
        found = Decimal(0)
        for i in sf.prange(len(t)):
            if (price := t["p"][i]) is not None:
                found += price
        return found

    (loop,) = total.explain(table).loops
    assert loop.parallel and loop.lanes > 1
    assert "ymm" in total.explain(table).assembly("avx2")


def arithmetic(a, b):
    return a + b, a - 7, -a * 3, abs(b), a < b, a == b, float(a), round(a, 1), min(a, b), bool(a)


def test_decimals_are_exact_to_128_bits_or_raise():
    rng, compiled, product = random.Random(4), sf.kernel(arithmetic), sf.kernel(lambda a, b: a * b)
    for _ in range(400):
        a, b = (rng.choice([-1, 1]) * rng.getrandbits(rng.randint(1, 118)) for _ in "ab")
        x, y = Decimal(f"{a}E-2"), Decimal(f"{b}E-4")
        assert compiled(x, y) == arithmetic(x, y)
        if -(2**127) <= a * b < 2**127:
            assert product(x, y) == x * y
        else:
            with pytest.raises(OverflowError, match="128 bits"):
                product(x, y)
    largest = pa.array([Decimal(10**38 - 1)] * 70_000, pa.decimal128(38, 0))
    assert sf.sum(largest[:1]) == 10**38 - 1
    with pytest.raises(OverflowError, match="128 bits"):
        sf.sum(largest)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda t: t["p"][0] * 1.5, "Decimals and integers"),
        (lambda t: t["p"][0] == 1.5, "Decimals and integers"),
        (lambda t: t["p"][0] / 2, "not exact"),
        (lambda t: t["s"][0] + 1, "cannot apply"),
        (lambda t: t["q"], "no column 'q'"),
        (lambda t: t[0], "column's name"),
        (lambda t: t["p"].sum(), "sf.map"),
    ],
)
def test_what_is_not_modelled_is_refused(use, message):
    with pytest.raises(sf.CompileError, match=message):
        sf.kernel(use)(pa.table({"p": [Decimal("1.5")], "s": ["a"]}))


def test_strings_and_decimals_pass_in_containers():
    @sf.kernel
    def book(symbols, rates, totals):
        for symbol in symbols:
            totals[symbol] = totals.get(symbol, 0) + rates[symbol]

    rates, totals = {word: Decimal(k) / 4 for k, word in enumerate(WORDS)}, {}
    for _ in range(2):
        book(pd.Series(["b", "IBM", "b"]), rates, totals)
    assert totals == {"b": 4 * rates["b"], "IBM": 2 * rates["IBM"]}


def test_equal_keys_meet_whatever_their_scale_or_unit():
    @sf.kernel
    def found(price, time):
        return Decimal("2") in {price}, 2 in {price}, np.datetime64("2024-03") in {time}, price in {1, 3}

    assert found(Decimal("2.000"), np.datetime64("2024-03-01", "ns")) == (True, True, True, False)


def shifted(times, step):
    out = np.empty(len(times), times.dtype)
    for i in range(len(times)):
        out[i] = times[i]
        out[i] += i * step
    return out, out[1:].view(np.int64), max(times) - min(times)


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_arrays_of_times_are_made_and_written(device):
    given = np.array(["2024-02-28", "1960-01-01"], "M8[s]"), np.timedelta64(1500, "ms")
    assert repr(sf.kernel(shifted, device=device)(*given)) == repr(shifted(*given))


def test_primitives():
    rng = random.Random(5)
    prices, sizes, words = column("decimal", rng, 300), column("int16", rng, 300), column("string", rng, 300)
    known = [price for price in prices.to_pylist() if price is not None]
    assert (sf.sum(prices), sf.min(prices)) == (sum(known), min(known))
    assert sf.max(words) == max(word for word in words.to_pylist() if word is not None)
    assert sf.filter(lambda price: price is not None, prices).tolist() == known
    assert sf.map(lambda size, word: word == "a" or size is None, sizes, words).tolist() == [
        word == "a" or size is None for size, word in zip(sizes.to_pylist(), words.to_pylist(), strict=True)
    ]
    assert sf.reduce(lambda count, size: count + (size is None), sizes, 0) == sizes.null_count


def test_a_gpu_refuses_what_it_cannot_give():
    with pytest.raises(sf.CompileError, match="GPU cannot"):
        sf.kernel(lambda price: -price, device="emulator")(Decimal("1.5"))
