"""Every function of the registry inside a kernel, beside NumPy: python -m benchmarks.functions --help"""

import itertools
import linecache
import math
import re
import statistics
import sys
import time
import timeit
import warnings
from typing import NamedTuple

import numpy as np

import surefold as sf
from benchmarks.report import duration, table, times
from surefold.library import registry
from surefold.library.registry import samples

SIZES = {"small": 1_026, "large": 252_006}  # The samples split their elements in three, and rows in two.
LAYOUTS = ("C", "F", "strided")  # A reversed array runs the same code as a strided one.
STAND_IN = "uint32"  # For a function that does not take the chosen dtype.
LEVEL = 0.9
SLOWEST_SHOWN = 20
SAMPLE_SECONDS, ROW_SECONDS, ROUNDS = 2e-4, 0.03, 5


class Row(NamedTuple):
    family: str
    source: str
    layout: str
    size: str
    ours: float
    numpy: float

    @property
    def speedup(self):
        return self.numpy / self.ours


def function_of(source):
    text = f"def call({', '.join(samples.operand_names(source))}):\n    return {source}\n"
    file, scope = f"<{source}>", {"np": np, "__name__": __name__}
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    exec(compile(text, file, "exec"), scope)
    return scope["call"]


def operands_of(source, size, dtype, layout):
    made = samples.Operands(np.random.default_rng(0), size, dtype, layout, ties=0)
    return {name: made.make(name) for name in samples.operand_names(source)}


def source_for(entry, dtype, layout):
    """Its first sample that NumPy accepts and that the layout changes, in a form that a kernel can return."""
    least_rank = {"C": 0, "F": 2, "strided": 1}[layout]
    for source in samples.sources(entry)[:3]:
        operands = operands_of(source, SIZES["small"], dtype, layout)
        if max(map(np.ndim, operands.values()), default=0) < least_rank:
            continue
        try:
            result = function_of(source)(*operands.values())
        except (ValueError, TypeError, IndexError):  # Some samples are of errors.
            continue
        if isinstance(result, np.dtype):
            return f"{source}.itemsize"
        return f"tuple({source})" if isinstance(result, list) else source
    return None


def best_times(functions, operands, writes, clock):
    """The functions take turns. One that writes finds the same elements each time."""
    first = {name: np.copy(value) for name, value in operands.items() if writes and np.ndim(value)}

    def restore():
        for name, value in first.items():
            operands[name][...] = value

    statement = f"function({', '.join(operands)})"
    timers = [timeit.Timer(statement, restore, clock, {"function": f, **operands}) for f in functions]
    best = [timer.timeit(1) for timer in timers]  # This compiles.
    deadline = clock() + ROW_SECONDS
    for finished in range(ROUNDS):
        for k, timer in enumerate(timers):
            calls = 1 if writes or not finished else math.ceil(SAMPLE_SECONDS / max(best[k], 1e-7))
            best[k] = min(best[k], timer.timeit(calls) / calls)
        if finished and clock() > deadline:
            break
    return best


def rows_of(family, entry, dtype, layout, clock):
    dtype = dtype if np.dtype(dtype).kind in entry.kinds else STAND_IN
    if not (source := source_for(entry, dtype, layout)):
        return
    plain = function_of(source)
    kernel = sf.kernel(plain)
    for size, count in SIZES.items():
        operands = operands_of(source, count, dtype, layout)
        yield Row(family, source, layout, size, *best_times((kernel, plain), operands, entry.writes, clock))
        if getattr(plain(*operands.values()), "size", 0) > 100 * count:
            break  # The result grows as the square, so a larger one would not fit in memory.


def measured(
    families=registry.FAMILIES, pattern="", dtype="float64", layouts=LAYOUTS, clock=time.perf_counter
):
    entries = [(name, entry) for name in families for entry in registry.family(name)]
    for (family, entry), layout in itertools.product(entries, layouts):
        if re.search(pattern, entry.name):
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                try:
                    yield from rows_of(family, entry, dtype, layout, clock)
                except ArithmeticError as error:  # NumPy wraps an integer, or makes up an answer.
                    print(f"{entry.name} is left out: {error}", file=sys.stderr)


def _mean(rows):
    return times(statistics.geometric_mean(row.speedup for row in rows)) if rows else ""


def cells(row):
    return [
        f"`{row.source}`",
        row.layout,
        row.size,
        duration(row.ours),
        duration(row.numpy),
        times(row.speedup),
    ]


def markdown(rows=None):
    rows = sorted(measured() if rows is None else rows, key=lambda row: row.speedup)
    by_family = [
        [
            heading,
            *(_mean([row for row in found if row.size == size]) for size in SIZES),
            f"{sum(row.speedup < LEVEL for row in found)} of {len(found)}",
        ]
        for family, heading in registry.FAMILIES.items()
        if (found := [row for row in rows if row.family == family])
    ]
    slowest = map(cells, rows[:SLOWEST_SHOWN])
    return "\n\n".join(
        [
            f"Geometric mean against NumPy: **{_mean(rows)}** over {len(rows):,} rows.",
            table(["Family", *(f"{n:,} elements" for n in SIZES.values()), f"Below {LEVEL}×"], by_family),
            table(
                ["Slowest rows", "Layout", "Size", "Surefold", "NumPy", "Speed-up"], slowest, text_columns=3
            ),
        ]
    )
