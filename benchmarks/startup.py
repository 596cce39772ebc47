"""Overheads: the time to a first result, a call on tiny arrays, and the memory that fused primitives need."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import surefold as sf
from benchmarks import bandwidth
from benchmarks.measure import Contest, call
from benchmarks.peers import with_numba
from benchmarks.primitives import LENGTHS, random_values
from benchmarks.results import NUMBA, NUMBA_PARALLEL, NUMPY, READ, SUREFOLD, Heading
from surefold import prange

HERE = Path(__file__).parent
FOLLOWED_BY = {"smooth": "potential", "potential": "smooth"}
SCALE = 2.5
# Packages that pip installs have their bytecode. Without it, imports would take several times as long.
WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(HERE.parent / "build/bytecode")}


def python_output(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | environment, cwd=HERE.parent, capture_output=True, text=True
    )
    if done.returncode:
        raise ChildProcessError(done.stderr)
    return json.loads(done.stdout)


@functools.cache
def first_calls(contender, kernel, attempt):
    """Seconds by stage, from two processes that share a new disk cache."""
    with tempfile.TemporaryDirectory() as cache:
        start = functools.partial(
            python_output, SUREFOLD_CACHE_DIR=cache, NUMBA_CACHE_DIR=cache, **WITH_BYTECODE
        )
        script = ("-P", HERE / "first_call.py", contender, kernel)
        cold, later = start(*script, FOLLOWED_BY[kernel])
        (cached,) = start(*script)
    return {"cold start": cold, "cached start": cached, "later compile": later}


@dataclass(kw_only=True)
class Start(Heading):
    stage: str
    first_kernel: str
    contenders: tuple

    def run(self, plan):
        result = self.result()
        for name in filter(plan.includes, self.contenders):
            try:
                first_calls(name, "smooth", "writes the bytecode")
                attempts = [first_calls(name, self.first_kernel, k) for k in range(min(plan.rounds, 2))]
                result.seconds[name] = min(attempt[self.stage] for attempt in attempts)
            except ChildProcessError as error:
                result.failure = str(error)
        return result


def start_rows():
    for stage in ("cold start", "cached start", "later compile"):
        for first, later in FOLLOWED_BY.items():
            is_later = stage == "later compile"
            yield Start(
                suite="startup",
                name=f"{stage}: {later if is_later else first}",
                dtype="float64",
                size="tiny",
                stage=stage,
                first_kernel=first,
                contenders=(SUREFOLD, NUMBA_PARALLEL) if is_later else (SUREFOLD, NUMBA, NUMBA_PARALLEL),
            )


def total(x):
    found = 0.0
    for i in prange(len(x)):
        found += x[i]
    return found


def axpy(a, x, y, out):
    for i in prange(len(x)):
        out[i] = a * x[i] + y[i]
    return out[0]


def scaled(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        out[i] = SCALE * x[i]
    return out


def call_rows():
    x = np.arange(1.0, 9.0)
    for name, function, with_numpy, arguments in [
        ("one array", total, np.sum, (x,)),
        ("three arrays", axpy, lambda a, x, y, out: (a * x + y)[0], (2.0, x, x + 1, np.zeros_like(x))),
        ("a global, a new array", scaled, lambda x: SCALE * x, (x,)),
    ]:
        contenders = {
            SUREFOLD: lambda f=function, a=arguments: call(sf.kernel(f), *a),
            NUMPY: functools.partial(call, with_numpy, *arguments),
            NUMBA: lambda f=function, a=arguments: call(with_numba(f), *a),
        }
        yield Contest(
            suite="startup", name=f"call: {name}", dtype="float64", size="tiny", contenders=contenders
        )


def fused_by_hand(x):
    found = 0
    for i in prange(len(x)):
        found += 3 * x[i] * (x[i] & 1 == 0)
    return found


class Fusion(Contest):
    def run(self, plan):
        result = super().run(plan)
        if not result.failure:
            grown = python_output("-m", "benchmarks.fusion", LENGTHS["large"])
            result.notes.append(f"the process's peak memory grew by {grown / 1e6:.2f} MB.")
        return result


def fusion_row(dtype):
    from benchmarks.fusion import fused

    def x():
        return random_values(dtype, LENGTHS["large"], 0)

    contenders = {
        SUREFOLD: lambda: call(fused, x()),
        NUMPY: lambda: call(lambda x: (3 * x.compress(x & 1 == 0)).sum(), x()),
        NUMBA_PARALLEL: lambda: call(with_numba(fused_by_hand, True), x()),
        READ: lambda: bandwidth.reading(x()),
    }
    return Fusion(
        suite="startup",
        name="fused filter, map and sum",
        dtype=dtype,
        size="large",
        contenders=contenders,
        bytes_moved=np.dtype(dtype).itemsize * LENGTHS["large"],
    )


def rows():
    return [*start_rows(), *call_rows(), *map(fusion_row, ("int32", "int64"))]
