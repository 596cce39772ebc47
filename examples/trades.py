"""An as-of join, moving windows and exact turnover from a file of trades: python examples/trades.py [FILE]

The Parquet file is in order of its `time`. `symbol` is a category or a string, `price` a decimal, and `size`
an integer that may be null. With no file given, one is made in a temporary folder. Each kernel takes the
table as Polars, pandas or Arrow has read it. The results are checked against Polars and Python's `decimal`.
"""

import argparse
import bisect
import collections
import datetime
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import surefold as sf

LAG, WINDOW = datetime.timedelta(seconds=1), datetime.timedelta(minutes=1)
BLOCK = 2**17  # Rows. Each block of moving windows is a task.
READERS = {
    "Polars": pl.read_parquet,
    "pandas": lambda path: pd.read_parquet(path, dtype_backend="pyarrow"),
    "Arrow": pq.read_table,
}


@sf.kernel
def as_of(trades, lag):
    """For each trade, the row of the last one in its symbol that is at least `lag` older, or -1."""
    times, symbols = trades["time"], trades["symbol"]
    rows, latest, older = np.empty(len(trades), np.int64), {}, 0
    for i in range(len(trades)):
        cutoff = times[i] - lag
        while older < len(trades) and times[older] <= cutoff:
            latest[symbols[older]] = older
            older += 1
        rows[i] = latest.get(symbols[i], -1)
    return rows


@sf.kernel
def moving_sizes(trades, window):
    """The total and the mean of the known sizes in each trade's symbol, over the `window` that it ends."""
    times, symbols, sizes = trades["time"], trades["symbol"], trades["size"]
    totals, means = np.empty(len(trades), np.int64), np.empty(len(trades))
    for block in sf.prange(-(-len(trades) // BLOCK)):
        first = last = bisect.bisect_right(times, times[block * BLOCK] - window)
        inside = {}
        for i in range(block * BLOCK, min((block + 1) * BLOCK, len(trades))):
            now = times[i]
            while last < len(trades) and times[last] <= now:
                if (size := sizes[last]) is not None:
                    total, count = inside.get(symbols[last], (0, 0))
                    inside[symbols[last]] = total + size, count + 1
                last += 1
            start = now - window
            while times[first] <= start:
                if (size := sizes[first]) is not None:
                    total, count = inside[symbols[first]]
                    inside[symbols[first]] = total - size, count - 1
                first += 1
            total, count = inside.get(symbols[i], (0, 0))
            totals[i], means[i] = total, total / count if count else np.nan
    return totals, means


@sf.kernel
def turnover(trades):
    totals = collections.defaultdict(int)
    for symbol, price, size in zip(trades["symbol"], trades["price"], trades["size"], strict=True):
        if size is not None:
            totals[symbol] += price * size
    return totals


def as_of_in_polars(trades, lag):
    left = trades.select("symbol", cutoff=pl.col("time") - lag)
    right = trades.select("symbol", "time").with_row_index("row")
    joined = left.join_asof(right, left_on="cutoff", right_on="time", by="symbol", check_sortedness=False)
    return joined["row"].cast(pl.Int64).fill_null(-1).to_numpy()


def moving_sizes_in_polars(trades, window):
    parts = {"total": pl.col("size").fill_null(0), "count": pl.col("size").is_not_null().cast(pl.Int64)}
    sums = {name: part.rolling_sum_by("time", window).over("symbol") for name, part in parts.items()}
    found = trades.select(**sums)
    return found["total"].to_numpy(), (found["total"] / found["count"]).to_numpy()


def turnover_in_polars(trades):
    known = trades.lazy().filter(pl.col("size").is_not_null())
    return dict(known.group_by("symbol").agg((pl.col("price") * pl.col("size")).sum()).collect().iter_rows())


def write_trades(path, rows):
    rng = np.random.default_rng(0)
    gaps = rng.integers(0, 20_000, rows).astype("timedelta64[us]")
    ten_thousandths = np.zeros((rows, 2), np.int64)
    ten_thousandths[:, 0] = rng.integers(10_000, 5_000_000, rows)
    columns = {
        "time": pa.array(np.datetime64("2024-03-01T14:30") + gaps.cumsum(), pa.timestamp("us", "UTC")),
        "symbol": pa.DictionaryArray.from_arrays(
            rng.integers(0, 500, rows, np.int32), [f"S{k:03}" for k in range(500)]
        ),
        "price": pa.Array.from_buffers(pa.decimal128(18, 4), rows, [None, pa.py_buffer(ten_thousandths)]),
        "size": pa.array(rng.integers(1, 10_000, rows), mask=rng.random(rows) < 0.02),
    }
    pq.write_table(pa.table(columns), path, row_group_size=max(1, rows // 8))


def report(path, libraries=tuple(READERS)):
    frame = pl.read_parquet(path)
    expected = as_of_in_polars(frame, LAG), *moving_sizes_in_polars(frame, WINDOW)
    exact = turnover.py_func(frame.to_dict(as_series=False))
    assert exact == turnover_in_polars(frame)
    for library in libraries:
        trades = READERS[library](path)
        for _ in range(2):  # The first call compiles.
            began = time.perf_counter()
            arrays, totals = (as_of(trades, LAG), *moving_sizes(trades, WINDOW)), turnover(trades)
        elapsed = time.perf_counter() - began
        for found, wanted in zip(arrays, expected, strict=True):
            np.testing.assert_array_equal(found, wanted)
        assert totals == exact
        print(f"{library}: {len(trades):,} trades in {1000 * elapsed:.0f} ms, equal to Polars and decimal")
    for symbol in sorted(totals, key=totals.get, reverse=True)[:3]:
        print(f"{symbol}: {totals[symbol]:,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("file", nargs="?", type=Path)
    file = parser.parse_args().file
    if file and not file.is_file():
        parser.error(f"there is no file {file}")
    with tempfile.TemporaryDirectory() as folder:
        if not file:
            write_trades(file := Path(folder, "trades.parquet"), 200_000)
        report(file)


if __name__ == "__main__":
    main()
