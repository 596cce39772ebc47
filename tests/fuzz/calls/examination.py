"""The result or the exception, and what is left in the array either way, must be CPython's."""

import runpy

import numpy as np

import surefold as sf
from fuzz.judge import Disagreement
from fuzz.variants import Variant

ROTATION = ("default", "scalar", "scalar")


def summary(tally):
    return f"{tally['refused']} were refused; {tally['raised']} of {tally['calls']} calls raised"


def _outcome(function, run, scatters):
    """An array statement that fails outside any `try` may have written some of its elements."""
    x = np.array([3, 0, 4, 1])
    try:
        *numbers, v, length = function(x, *run)
    except sf.CompileError:
        raise
    except Exception as error:
        return type(error).__name__, None if scatters else x.tolist()
    return (*numbers, v.tolist(), np.shares_memory(v, x), length), x.tolist()


def examine(case, names, hearing):
    hearing.path.write_text(case.source)
    function = runpy.run_path(str(hearing.path))["kernel"]
    kernels = {name: Variant(function, name).builtin() for name in (*names, "python")}
    scatters = "x[v % 5] =" in case.source or "x[:2] =" in case.source
    for run in case.runs:
        expected = _outcome(function, run, scatters)
        for name, kernel in kernels.items():
            hearing.starting(name, run)
            try:
                found = _outcome(kernel, run, scatters)
            except sf.CompileError as error:
                hearing.tally.update(["refused", f"refused: {str(error).splitlines()[0][:100]}"])
                return
            if found != expected:
                signature = "the array" if found[0] == expected[0] else "the result"
                raise Disagreement(signature, name, run, f"{found}, but expected {expected}")
        hearing.tally.update(calls=1, raised=isinstance(expected[0], str))
