"""Each part of the language has the CPU's bits on a GPU, or is refused."""

import ctypes
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import surefold as sf
from gpu.devices import DEVICE, assert_as_on_cpu
from surefold.numba import njit

rng = np.random.default_rng(0)
LINE, TABLE = rng.normal(size=700), rng.normal(size=(9, 40))
STACK = rng.normal(size=(40, 3, 3)) + 3 * np.eye(3)


@sf.ufunc(identity=0.0)
def hypot(a, b):
    return np.sqrt(a * a + b * b)


@sf.gufunc("(n)->(),()")
def spread(row):
    return row.max() - row.min(), row.argmax()


@sf.gufunc("(n),()->(n)")
def smoothed(x, weight, out):
    level = x[0]
    for i in range(len(x)):
        level += weight * (x[i] - level)
        out[i] = level


@sf.kernel(fastmath=True)
def relaxed(x, table):
    total, out = 0.0, np.empty(len(table))
    for i in range(len(x)):
        total += x[i] * x[i] / 3.0 + 1.0
    for row in sf.prange(len(table)):
        dot = 0.0
        for k in range(table.shape[1]):
            dot += table[row, k] * x[k]
        out[row] = dot
    return total, out


def for_each_matrix(function):
    @sf.kernel
    def each(stack):
        out = np.empty(len(stack))
        for i in sf.prange(len(stack)):
            out[i] = np.sum(function(stack[i]))
        return out

    return each


@sf.kernel
def counted_draws(out):
    for i in sf.prange(len(out)):
        out[i] = sf.random.uniform(7, i) + sf.random.normal(7, i, 1)


@sf.kernel
def product_of_columns(frame):
    total = 0.0
    for i in sf.prange(len(frame)):
        total += frame["a"][i] * frame["b"][i]
    return total


PACKED = np.array([(k % 100, k / 2, (k, -k)) for k in range(300)], [("a", "i1"), ("b", "f8"), ("c", "i4", 2)])
ALIGNED = PACKED.astype(np.dtype([("a", "i1"), ("b", "f8"), ("c", "i4", 2)], align=True))
SHIFTED = np.frombuffer(b"." + np.arange(600.0).tobytes(), [("a", "f8"), ("b", "f8")], offset=1)
WORDS = ["ab", None, "c", "ab", "dd"] * 60
TABLE_WITH_GAPS = pa.table(
    {
        "word": pa.chunked_array([pa.array(part).dictionary_encode() for part in (WORDS[:7], WORDS[7:])]),
        "size": pa.chunked_array(
            [[None if k % 7 == 0 else k for k in part] for part in (range(11), range(289))]
        ),
        "price": pa.array([decimal.Decimal(k - 9) / 4 for k in range(300)], pa.decimal128(20, 2)),
    }
)[3:]


@sf.kernel
def moved(records):
    copy = records.copy()
    for i in sf.prange(len(records)):
        records[i]["b"] += records[i]["a"] * records[i]["c"][1]
    return copy, records[1:], records[2]


@sf.kernel
def takings(table):
    total, dear = 0, 0
    for i in sf.prange(len(table)):
        size = table["size"][i]
        if table["word"][i] == "ab" and size is not None:
            total += size
        dear += table["price"][i] > 30
    return total, dear


@sf.kernel
def walks(rng, out):
    for _ in range(3):
        drift = rng.normal()
        for i in sf.prange(len(out)):
            out[i] += drift + rng.normal() + rng.integers(9)
    return rng.random()


@sf.kernel
def seeded(out):
    np.random.seed(5)
    for i in sf.prange(len(out)):
        out[i] = np.random.exponential()
    return np.random.random()


@sf.kernel
def made_here(out):
    rng = np.random.default_rng(3)
    for i in sf.prange(len(out)):
        out[i] = rng.normal()


RUN = {
    "packed records": (moved, PACKED),
    "aligned records": (moved, ALIGNED),
    "records at an odd address": (lambda: sf.kernel(lambda x: x["b"].sum())(SHIFTED),),
    "strings, nulls and decimals": (takings, TABLE_WITH_GAPS),
    "draws from a generator": (lambda x: walks(np.random.default_rng(1), x), LINE),
    "draws from the global generator": (seeded, LINE),
    "draws from a generator made here": (made_here, LINE),
    "ufunc": (lambda x: hypot(x, x[0]), TABLE),
    "ufunc with where": (lambda x: hypot(x, 2.0, where=x > 0), TABLE),
    "reduce": (lambda x: hypot.reduce(x, axis=1), TABLE),
    "accumulate": (hypot.accumulate, TABLE),
    "reduceat": (hypot.reduceat, LINE, np.array([0, 5, 3, 600])),
    "outer": (hypot.outer, LINE[:9], LINE[:40]),
    "at": (hypot.at, LINE, np.array([1, 1, 9]), 2.0),
    "gufunc that returns": (spread, TABLE),
    "gufunc that fills": (smoothed, TABLE, 0.5),
    "fastmath": (relaxed, LINE, TABLE),
    "det": (for_each_matrix(lambda a: np.linalg.det(a)), STACK),
    "inv": (for_each_matrix(lambda a: np.linalg.inv(a)), STACK),
    "singular": (for_each_matrix(lambda a: np.linalg.inv(a * 0)), STACK),
    "solve": (for_each_matrix(lambda a: np.linalg.solve(a, a[0])), STACK),
    "cholesky": (for_each_matrix(lambda a: np.linalg.cholesky(a @ a.T)), STACK),
    "stacked solve": (sf.kernel(lambda a: np.linalg.solve(a, a)), STACK),
    "draws without state": (counted_draws, LINE),
    "columns": (product_of_columns, pd.DataFrame({"a": LINE, "b": LINE[::-1]})),
    "a field of records": (
        lambda x: sf.sum(x["b"]),
        np.array([(1, 2.5), (3, 4.5)], "i1,f8").view([("a", "i1"), ("b", "f8")]),
    ),
}
HALF = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda v: v / 2)
halved = njit(lambda v: HALF(v))
REFUSED = {
    "a C function": (sf.kernel(lambda v: halved(v)), 3.0),
    "the order of strings": (sf.kernel(lambda x: x[0] < x[1]), pa.array(["b", "a"])),
    "a shuffle": (sf.kernel(lambda x: np.random.shuffle(x)), LINE),
    "a generator": (sf.kernel(lambda g: g.random(9)), np.random.default_rng(1)),
    "the global generator": (sf.kernel(lambda n: np.random.random(n)), 9),
}


@pytest.mark.sampled(one_in=13)
@pytest.mark.parametrize("name", RUN)
def test_it_has_the_cpus_bits(name):
    found = assert_as_on_cpu(*RUN[name])
    assert isinstance(found, Exception) == (name == "singular")


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused(name):
    function, argument = REFUSED[name]
    with sf.options(device=DEVICE), pytest.raises(sf.CompileError, match="GPU"):
        function(argument)
