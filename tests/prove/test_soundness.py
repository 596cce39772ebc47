"""Brute force never contradicts a proof, and every witness reproduces.

SUREFOLD_NESTS=FIRST:LAST tries other seeds, or more of them.
"""

import contextlib
import itertools
import os
import re
import warnings

import pytest
from prove.nests import HEADER, INDICES, RANGES, Endless, Run, as_arrays, options, small_calls, written

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For, Order
from surefold.ir.walk import walk
from surefold.runtime.jit import host_target

SEEDS = range(*map(int, os.environ.get("SUREFOLD_NESTS", "0:30").split(":")))
ERRORS = {
    "bounds": IndexError,
    "division": ZeroDivisionError,
    "assert": AssertionError,
    "termination": Endless,
}
EXAMPLE = {"a": [0] * 3, "b": [0] * 3, "p": [0] * 3, "n": 3, "m": 3}


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_agree_with_brute_force(seed, tmp_path):
    function = written(seed, tmp_path)
    program, obligations = pipeline.analyse(Inputs(function, (), as_arrays(EXAMPLE)))
    runs = [Run(function, call) for call in small_calls(seed)]

    unproved = {(ERRORS.get(o.kind), o.line) for o in obligations if o.verdict != "proved"}
    for run in runs:
        if run.error is Endless:
            assert Endless in {error for error, _ in unproved}, run.arguments
        elif run.error:
            assert (run.error, run.line) in unproved, run.arguments

    if any(o.kind == "race" and o.verdict == "proved" for o in obligations):
        assert not any(run.collides(excusing=True) for run in runs)
    for loop in walk(program.body):
        if isinstance(loop, For) and loop.user and loop.name == "i" and loop.order is Order.SERIAL:
            assert not (loop.verdict.independent and any(run.collides() for run in runs))

    for obligation in obligations:
        assert obligation.witness or obligation.verdict != "refuted"
        if obligation.witness and obligation.witness.arguments:
            run = Run(function, obligation.witness.arguments)
            if obligation.kind == "race":
                assert run.collides(), obligation
            else:
                assert run.error is ERRORS[obligation.kind], obligation
                assert run.error is Endless or run.line == obligation.line, obligation


@pytest.mark.parametrize("bounds", sorted(set(RANGES)))
def test_every_index_in_every_range(bounds, tmp_path):
    indices = [
        index.format(v="i", w="i") for index in options(INDICES) if not re.search(r"\b[bcdp]\b", index)
    ]
    lines = [
        *HEADER.splitlines(),
        "    assert 0 <= m <= n <= len(a) <= len(b)",
        "    s = 0",
        f"    for i in range({bounds}):",
    ]
    lines += [f"        if p[0] == {k}: s += a[{index}]" for k, index in enumerate(indices)] + [
        "    return s"
    ]
    function = written(0, tmp_path, lines)
    _, obligations = pipeline.plan(Inputs(function, (), as_arrays(EXAMPLE)), host_target())
    unproved = {o.line for o in obligations if o.kind == "bounds" and o.verdict != "proved"}
    proved = [k for k in range(len(indices)) if len(lines) - len(indices) + k not in unproved]
    for k, (m, n, size) in itertools.product(proved, itertools.combinations_with_replacement(range(6), 3)):
        with contextlib.suppress(ZeroDivisionError):
            function([0] * size, [0] * size, [k], n, m)
    assert len(proved) >= 3 or bounds == "len(p)"


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_compiled_nests_do_what_python_does(seed, tmp_path):
    function = written(seed, tmp_path)
    kernel = sf.kernel(function)
    is_prange = "prange" in (tmp_path / f"nest{seed}.py").read_text()
    for call in small_calls(seed):
        run, arrays = Run(function, call), as_arrays(call)
        if run.error is Endless or (run.error is AssertionError and call["m"]):
            continue
        with warnings.catch_warnings(record=True) as caught, sf.options(workers=3, chunk_size=1):
            warnings.simplefilter("always")
            try:
                result, error = kernel(**arrays), None
            except sf.RaceError:
                return
            except (IndexError, ZeroDivisionError, AssertionError) as raised:
                result, error = None, type(raised)
        assert (result, error) == (run.result, run.error), call
        if not error:
            assert [list(arrays[name]) for name in "abp"] == [
                list.copy(run.arguments[name]) for name in "abp"
            ], call
            assert caught or not (is_prange and run.collides(excusing=True)), call
