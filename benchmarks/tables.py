"""The kernels of `examples/trades.py` beside Polars, on a table as Polars has read it from Parquet."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import Contest, call
from benchmarks.results import POLARS, SUREFOLD

SIZES = {"small": 100_000, "large": 5_000_000}
JOBS = {"as-of join": ("as_of", "LAG"), "moving sizes": ("moving_sizes", "WINDOW"), "turnover": ("turnover",)}


@functools.lru_cache(maxsize=1)
def _table(rows):
    from examples import trades

    with tempfile.TemporaryDirectory() as folder:
        trades.write_trades(path := Path(folder, "trades.parquet"), rows)
        return trades.READERS["Polars"](path)


def _job(suffix, rows, name, *constants):
    from examples import trades

    return call(getattr(trades, name + suffix), _table(rows), *(getattr(trades, each) for each in constants))


def _as_numpy(answer):
    if isinstance(answer, dict):
        return np.frombuffer(repr(sorted(answer.items())).encode(), np.uint8)
    return tuple(map(np.nan_to_num, answer)) if isinstance(answer, tuple) else answer


def rows():
    return [
        Contest(
            suite="tables",
            name=name,
            dtype="int64",
            size=size,
            contenders={
                SUREFOLD: functools.partial(_job, "", count, *job),
                POLARS: functools.partial(_job, "_in_polars", count, *job),
            },
            reference=POLARS,
            as_numpy=_as_numpy,
        )
        for size, count in SIZES.items()
        for name, job in JOBS.items()
    ]
