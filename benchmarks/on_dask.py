"""The lazy primitives beside `dask.array`'s own, on its threaded scheduler: python -m benchmarks.on_dask"""

import dask.array as da
import numpy as np

import surefold as sf
from benchmarks.report import duration, table, times
from benchmarks.workflows import medians

LENGTH, CHUNK = 32_000_000, 2_000_000

# Each has Surefold's call, dask.array's, and the least speed-up that is wanted.
WORK = {
    "sum": (sf.sum, da.sum, 1),
    "cumsum": (sf.cumsum, lambda x: da.cumsum(x, axis=0), 2),
    "filter": (lambda x: sf.filter(lambda v: v > 500, x), lambda x: x[x > 500], 2),
}


def row(name, x):
    """A time includes building the graph. Results stay in their chunks, as large ones must."""
    ours, theirs, target = WORK[name]
    np.testing.assert_allclose(ours(x[: CHUNK + 99]).compute(), theirs(x[: CHUNK + 99]).compute(), rtol=1e-9)
    seconds = medians(lambda: ours(x).persist(), lambda: theirs(x).persist())
    return [name, str(x.dtype), *map(duration, seconds), times(seconds[1] / seconds[0]), times(target)]


def markdown():
    values = np.random.default_rng(0).integers(0, 1000, LENGTH)
    arrays = (
        da.from_array(values.astype(dtype), CHUNK, name=False) for dtype in ("int32", "int64", "float64")
    )
    rows = sorted(row(name, x) for x in arrays for name in WORK)
    headings = ["Row", "Type", "Surefold", "`dask.array`", "Speed-up", "Target"]
    return f"{LENGTH:,} elements in chunks of {CHUNK:,}.\n\n{table(headings, rows, text_columns=2)}"


if __name__ == "__main__":
    print(markdown())
