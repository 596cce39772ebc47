"""Each variant must give the bits, or the exception, that untransformed scalar code gives."""

import math
import runpy

import surefold as sf
from fuzz.judge import FILE, Disagreement
from fuzz.outcomes import difference
from fuzz.variants import Variant, named_variant

ROTATION = ("tiled", "quick-eager", "tiled", "quick-256", "tiled", "eager", "tiled", "quick-512")
_MOST_INTERPRETED = 1200
_SCHEDULES = {"workers": 1}, {"workers": 3, "chunk_size": 2}


def summary(tally):
    changes = ", ".join(f"{count} {key[1:]}" for key, count in sorted(tally.items()) if key.startswith("+"))
    return f"{tally['failed']} of {tally['runs']} runs raised; {changes}"


def examine(case, names, hearing):
    hearing.path.write_text(case.source)
    kernel = sf.kernel(runpy.run_path(str(hearing.path))["kernel"], fastmath=case.fastmath).py_func
    scalar, *others = (named_variant(kernel, name) for name in ("scalar", *names))
    for run in case.runs:
        made = case.arguments(run)
        hearing.starting("scalar", run)
        expected = scalar.outcome(*made, workers=1)
        if expected.error in ("RaceError", "CompileError", "TypeCompileError"):
            hearing.tally.update({f"refused: {expected.error}": 1})
            return
        hearing.tally.update(runs=1, failed=bool(expected.error))
        if case.fastmath and not expected.error and math.prod(run.sizes) < _MOST_INTERPRETED:
            hearing.starting("python", run)
            hearing.tally.update(["+runs of fastmath on the python device"])
            if problem := difference(Variant(kernel, "python").outcome(*made), expected, same_words=False):
                raise Disagreement("fastmath's bits", "python", run, problem)
        for variant in others:
            for options in _SCHEDULES:
                hearing.starting(variant.name, run)
                found = variant.outcome(*made, **options)
                problem = difference(found, expected, same_words=True)
                if found.error and FILE not in found.message:
                    problem = f"the compiler's own {found}"
                if not problem and found.error and variant.name == "tiled" and _keeps_order(case):
                    problem = difference(found._replace(error=None), expected._replace(error=None), True)
                if problem:
                    raise Disagreement(f"{found.error} for {expected.error}", variant.name, run, problem)
    hearing.tally.update({f"+{change}" for variant in others for change in variant.changes})


def _keeps_order(case):
    """If so, then without lanes an exception leaves the arrays just as Python would."""
    return "prange" not in case.source and "[:" not in case.source and ":]" not in case.source
