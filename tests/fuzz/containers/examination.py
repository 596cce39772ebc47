"""What a program on containers must do: what CPython does, and no leak."""

import contextlib
import ctypes
import runpy
import traceback
from unittest import mock

import numpy as np
from heap.comparing import alike, outcome

import surefold as sf
from fuzz.judge import Disagreement
from surefold.backend.llvm import heap
from surefold.support import compiler_options

ROTATION = ["collecting", "default", "quick-collecting", "python"]
_REPEATS = 20


class _MallocInfo(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "e", "f", "used", "g", "h")
    ]


def _allocated():
    """Bytes, where the C library can tell."""
    if not (info := getattr(ctypes.pythonapi, "mallinfo2", None)):
        return 0
    info.restype = _MallocInfo
    return (found := info()).used + found.mapped


def _leaks(call):
    """Caches fill at first, but a leak goes on."""
    for _ in range(4):
        before = _allocated()
        for _ in range(_REPEATS):
            call()
        if _allocated() - before < 64 * _REPEATS:
            return False
    return True


@contextlib.contextmanager
def collecting_always(**options):
    """Every iteration of every loop collects, so that a lost reference shows at once."""
    with mock.patch.object(heap, "LEAST_GARBAGE", -(2**62)), compiler_options.using(observer=id, **options):
        yield


def examine(case, names, hearing):
    hearing.path.write_text(case.source)
    module = runpy.run_path(str(hearing.path))
    for name in names:
        kernel = sf.kernel(module["kernel"], device="python" if name == "python" else "cpu")
        for run in case.runs:
            hearing.starting(name, run)
            args = module["arguments"](np.array(run))
            collecting = collecting_always(optimise=name == "collecting", tiny_tiles=True)
            with collecting if name.endswith("collecting") else contextlib.nullcontext():
                _compare(kernel, module["kernel"], args, name, run, hearing.tally)


def _compare(kernel, function, args, name, run, tally):
    expected = outcome(function, args)
    tally.update(calls=1, raising=isinstance(expected[0], type))
    try:
        alike(outcome(kernel, args), expected)
    except sf.CompileError as error:
        tally.update(["refused", f"refused: {str(error).splitlines()[0]}"])
        return
    except Exception as error:
        raise Disagreement(type(error).__name__, name, run, traceback.format_exc(-3)) from None
    if name == "default" and _leaks(lambda: outcome(kernel, args)):
        raise Disagreement("a leak", name, run)


def summary(tally):
    return f"{tally['calls']} calls, of which {tally['raising']} raise and {tally['refused']} are refused"
