"""What a container costs beyond the NumPy array that it holds: python -m benchmarks.containers"""

import array
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import surefold as sf
from benchmarks.measure import call, timed
from benchmarks.report import table
from benchmarks.results import SUREFOLD

SIZES = (1_000, 3_000_000)
ROUNDS = 7
ALLOWED_SECONDS, ALLOWED_SHARE = 5e-6, 0.1


@sf.kernel
def above(x, limit):
    return np.asarray(x) > limit


class Tensor:
    """Offers DLPack alone, so that no tensor library's own cost is counted."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


def containers(values, folder):
    """Each with a NumPy array of the same memory, since where that lies matters more than a tenth."""
    yield "`sf.Array`", (owned := sf.array(values)), np.asarray(owned)
    yield "`array.array`", (buffer := array.array("q", values.tobytes())), np.asarray(buffer)
    values.tofile(path := Path(folder, str(len(values))))
    yield "Memory map", (mapped := np.memmap(path, values.dtype, "r")), np.asarray(mapped)
    nullable = pd.arrays.IntegerArray(values, np.zeros(len(values), bool))
    for name, container in {
        "Masked array": np.ma.array(values),
        "DLPack": Tensor(values),
        "Arrow array": pa.array(values),
        "Arrow chunked array": pa.chunked_array([values]),
        "Polars series": pl.Series(values),
        "pandas series": pd.Series(values, copy=False),
        "pandas, nullable": pd.Series(nullable, copy=False),
        "pandas, on Arrow": pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    }.items():
        yield name, container, values


def overhead(function, container, plain, *rest):
    assert np.array_equal(function(container, *rest), function(plain, *rest))
    seconds = timed(
        {SUREFOLD: call(function, container, *rest), "plain": call(function, plain, *rest)}, ROUNDS
    )
    extra = seconds[SUREFOLD] - seconds["plain"]
    missed = extra > max(ALLOWED_SECONDS, ALLOWED_SHARE * seconds["plain"])
    text = f"{extra * 1e6:+.1f} µs" if len(plain) == SIZES[0] else f"{extra / seconds['plain']:+.0%}"
    return f"**{text}**" if missed else text


def markdown():
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            for name, container, plain in containers(np.arange(size), folder):
                cells = overhead(sf.sum, container, plain), overhead(above, container, plain, 5)
                rows.setdefault(name, [name]).extend(cells)
    headings = [f"{work}, {size:,}" for size in SIZES for work in ("`sf.sum`", "A kernel")]
    note = "The time added to a call on `int64`. Bold is over both 5 µs and a tenth."
    return f"{note}\n\n{table(['Container', *headings], rows.values())}"


if __name__ == "__main__":
    print(markdown())
