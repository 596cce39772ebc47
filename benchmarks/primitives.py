"""Each primitive beside the same operation in NumPy, Numba, Polars, JAX and PyArrow.

Every contender finds the data in its own container, and an array that it returns has NumPy's dtype.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

import surefold as sf
from benchmarks import bandwidth
from benchmarks.measure import Contest, Statement, call
from benchmarks.peers import jax_call, with_numba
from benchmarks.results import ARROW, COPY, JAX, NUMBA, NUMBA_PARALLEL, NUMPY, POLARS, READ, SUREFOLD

LENGTHS = {"tiny": 1_000, "small": 100_000, "medium": 3_000_000, "large": 60_000_000}
INTEGERS = ("uint8", "int32", "int64")
FLOATS = ("float32", "float64")
VALUES = 100  # The data's range, so that a limit keeps a whole percentage of it.
TOLERANCES = {"float32": 2e-2, "float64": 1e-9}  # Wide enough for peers that add in order.


@dataclass(frozen=True)
class Operation:
    name: str
    surefold: str
    numpy: str
    numba: str  # A function in `numba_primitives`; "_in_parts" names its form for threads, if it has one.
    jax: object = None
    polars: str = ""
    arrow: str = ""
    dtypes: tuple = INTEGERS + FLOATS
    sizes: tuple = tuple(LENGTHS)
    inputs: tuple = ("x",)
    kept: int = 0  # Per cent.
    traffic: str = ""  # READ or COPY, if it does no more to memory than that.


def lowest(dtype):
    """Signed data is centred, so that peers whose sums wrap still get the right answer."""
    return 0 if dtype == "uint8" else -VALUES // 2


@functools.lru_cache(maxsize=2)
def random_values(dtype, length, low):
    rng = np.random.default_rng(low + VALUES)
    if dtype in FLOATS:
        return rng.random(length, dtype) * VALUES + low
    return rng.integers(low, low + VALUES, length, dtype)


def make_input(name, operation, dtype, length):
    if name == "limit":
        return lowest(dtype) + operation.kept
    if name == "labels":
        return random_values(dtype if dtype in INTEGERS else "int32", length, 0)
    x = random_values(dtype, length, lowest(dtype))
    if name == "matrix":
        columns = math.isqrt(length)
        return x[: length // columns * columns].reshape(-1, columns)
    return x[::2] if "strided" in operation.name else x


FILTERS = [
    Operation(
        f"filter {kept}%",
        "sf.filter(is_below, x)",
        "x.compress(x < limit)",
        "below",
        lambda xp, x, limit, count: x[xp.nonzero(x < limit, size=count)[0]],
        "x.filter(x < limit)",
        "x.filter(pc.less(x, limit))",
        inputs=("x", "limit"),
        kept=kept,
    )
    for kept in (1, 50, 99)
]
SUM = Operation("sum", "sf.sum(x)", "x.sum()", "total", lambda xp, x: x.sum(), "x.sum()", "pc.sum(x)")
MAP = Operation(
    "map",
    "sf.map(double, x)",
    "x * 2",
    "doubled",
    lambda xp, x: x * 2,
    "x * 2",
    "pc.multiply_checked(x, two)",
)
CUMSUM = Operation(
    "cumsum",
    "sf.cumsum(x)",
    "x.cumsum()",
    "cumsum",
    lambda xp, x: x.cumsum(dtype=sum_dtype(x.dtype)),
    "x.cum_sum()",
    "pc.cumulative_sum_checked(x)",
    dtypes=("int64", *FLOATS),
)
OPERATIONS = [
    replace(SUM, traffic=READ),
    Operation("min", "sf.min(x)", "x.min()", "minimum", lambda xp, x: x.min(), "x.min()", "pc.min(x)"),
    Operation(
        "argmax",
        "sf.argmax(x)",
        "x.argmax()",
        "argmax",
        lambda xp, x: x.argmax(),
        "x.arg_max()",
        "pc.index(x, pc.max(x))",
    ),
    Operation(
        "sum axis 0",
        "sf.sum(matrix, axis=0)",
        "matrix.sum(axis=0)",
        "column_sums",
        lambda xp, matrix: matrix.sum(axis=0),
        inputs=("matrix",),
    ),
    Operation(
        "sum axis 1",
        "sf.sum(matrix, axis=1)",
        "matrix.sum(axis=1)",
        "row_sums",
        lambda xp, matrix: matrix.sum(axis=1),
        inputs=("matrix",),
    ),
    replace(MAP, traffic=COPY),
    Operation(
        "reduce max abs",
        "sf.reduce(larger_size, x, zero)",
        "np.abs(x).max()",
        "largest_size",
        lambda xp, x: abs(x).max(),
        "x.abs().max()",
        "pc.max(pc.abs_checked(x))",
    ),
    Operation(
        "reduce xor",
        "sf.reduce(exclusive_or, x, zero)",
        "np.bitwise_xor.reduce(x)",
        "parity",
        lambda xp, x: xp.bitwise_xor.reduce(x),
        "x.bitwise_xor()",
        dtypes=("int32",),
    ),
    CUMSUM,
    replace(
        CUMSUM,
        polars="x.cast(wide).cum_sum()",
        arrow="pc.cumulative_sum_checked(x.cast(wide))",
        dtypes=("uint8", "int32"),
    ),
    replace(
        CUMSUM,
        name="cumsum, same dtype",
        surefold="sf.cumsum(x, dtype=dtype)",
        numpy="x.cumsum(dtype=dtype)",
        numba="narrow_cumsum",
        jax=lambda xp, x: x.cumsum(dtype=x.dtype),
        dtypes=("int32",),
    ),
    *FILTERS,
    Operation(
        "bincount",
        "sf.bincount(labels)",
        "np.bincount(labels)",
        "bincount",
        lambda xp, labels: xp.bincount(labels, length=VALUES),
        "labels.value_counts()",
        "pc.value_counts(labels)",
        dtypes=INTEGERS,
        inputs=("labels",),
    ),
    Operation(
        "bincount",
        "sf.bincount(labels, x)",
        "np.bincount(labels, x)",
        "weighted_bincount",
        lambda xp, labels, x: xp.bincount(labels, x.astype(float), length=VALUES),
        "table.group_by('labels').sum()",
        "table.group_by('labels').aggregate([('x', 'sum')])",
        dtypes=FLOATS,
        inputs=("labels", "x"),
    ),
    # Only NumPy and Numba can hold a strided array.
    *(
        replace(
            operation,
            name=f"{operation.name}, strided",
            jax=None,
            polars="",
            arrow="",
            dtypes=("int32", "float64"),
            sizes=("small", "medium"),
        )
        for operation in (SUM, MAP, CUMSUM, FILTERS[1])
    ),
]


def sum_dtype(dtype):
    return np.zeros(0, dtype).sum().dtype


def surefold_names(inputs, dtype):
    limit = inputs.get("limit")
    return inputs | {
        "sf": sf,
        "dtype": np.dtype(dtype),
        "zero": np.dtype(dtype).type(0),
        "double": lambda v: 2 * v,
        "is_below": lambda v: v < limit,
        "larger_size": lambda top, v: max(top, abs(v)),
        "exclusive_or": lambda a, b: a ^ b,
    }


def numpy_names(inputs, dtype):
    return inputs | {"np": np, "dtype": np.dtype(dtype)}


def polars_names(inputs, dtype):
    import polars as pl

    columns = {name: pl.Series(name, value) for name, value in inputs.items() if name != "limit"}
    wide = pl.Series(np.zeros(0, sum_dtype(dtype))).dtype
    return inputs | columns | {"table": pl.DataFrame(columns), "wide": wide}


def arrow_names(inputs, dtype):
    import pyarrow as pa
    import pyarrow.compute as pc

    columns = {name: pa.array(value) for name, value in inputs.items() if name != "limit"}
    scalars = {"two": 2, "limit": inputs.get("limit", 0)}
    scalars = {name: pa.scalar(np.dtype(dtype).type(value)) for name, value in scalars.items()}
    return (
        columns
        | scalars
        | {"pc": pc, "table": pa.table(columns), "wide": pa.from_numpy_dtype(sum_dtype(dtype))}
    )


def as_numpy(answer):
    """Arrow's scalars, and the tables of labels and totals that stand in for a bincount."""
    if hasattr(answer, "as_py"):
        return answer.as_py()
    if hasattr(answer, "to_arrow") and hasattr(answer, "columns"):
        answer = answer.to_arrow()
    if hasattr(answer, "columns") or type(answer).__name__ == "StructArray":
        labels, totals = map(np.asarray, answer.columns if hasattr(answer, "columns") else answer.flatten())
        return np.bincount(labels, totals).astype(np.float64 if totals.dtype.kind == "f" else np.int64)
    return answer


def contenders(operation, dtype, length):
    def inputs():
        return {name: make_input(name, operation, dtype, length) for name in operation.inputs}

    def statement(text, names):
        return lambda: Statement(text, names(inputs(), dtype))

    def numba_call(parallel):
        from benchmarks import numba_primitives

        function = getattr(numba_primitives, operation.numba)
        if parallel:
            function = getattr(numba_primitives, f"{operation.numba}_in_parts", function)
        return call(with_numba(function, parallel), *inputs().values())

    def compiled_by_jax():
        given = inputs()
        if operation.kept:  # JAX must know the result's length, and is told it for nothing.
            given["count"] = int(np.count_nonzero(given["x"] < given["limit"]))
        return jax_call(operation.jax, *given.values())

    found = {
        SUREFOLD: statement(operation.surefold, surefold_names),
        NUMPY: statement(operation.numpy, numpy_names),
        NUMBA: lambda: numba_call(False),
        NUMBA_PARALLEL: lambda: numba_call(True),
    }
    if operation.polars:
        found[POLARS] = statement(operation.polars, polars_names)
    # JAX's filter is far behind at every size, and at the largest it would take minutes in all.
    if operation.jax and not (operation.kept and length == LENGTHS["large"]):
        found[JAX] = compiled_by_jax
    if operation.arrow:
        found[ARROW] = statement(operation.arrow, arrow_names)
    if operation.traffic and length == LENGTHS["large"]:
        move = bandwidth.reading if operation.traffic == READ else bandwidth.copying
        found[operation.traffic] = lambda: move(inputs()["x"])
    return found


def rows():
    for size, length in LENGTHS.items():
        for dtype in INTEGERS + FLOATS:
            for operation in OPERATIONS:
                if dtype in operation.dtypes and size in operation.sizes:
                    passes = {READ: 1, COPY: 2}.get(operation.traffic, 0)
                    yield Contest(
                        suite="primitives",
                        name=operation.name,
                        dtype=dtype,
                        size=size,
                        contenders=contenders(operation, dtype, length),
                        tolerance=TOLERANCES.get(dtype, 0),
                        as_numpy=as_numpy,
                        bytes_moved=passes * length * np.dtype(dtype).itemsize,
                    )
