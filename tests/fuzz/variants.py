"""The ways to compile one function, and what a call of each gives."""

import contextlib
import functools
import math
import re
import traceback
import warnings
from typing import NamedTuple
from unittest import mock

import llvmlite.binding as llvm
import numpy as np
from gpu.devices import any_shape

import surefold as sf
from surefold.analysis import ranges
from surefold.analysis.costs import Vectors
from surefold.backend.cuda import host
from surefold.backend.llvm.cpu import Processor
from surefold.driver import pipeline
from surefold.driver.calls import cache_entries
from surefold.driver.calls.dispatch import Dispatcher
from surefold.ir.nodes import For
from surefold.ir.walk import remove, walk
from surefold.prove import prover
from surefold.runtime import jit, zeros
from surefold.transforms.vectorize import distribution, vectoriser


def _keep_checks(self):
    remove(self.survey.body, self.survey.with_code["decreases"])


def _width(bits):
    return pipeline, "processor", lambda *_: Processor(Vectors(bits, 32, True), "plain")


@functools.cache
def _plain_machine(target):
    machine = llvm.Target.from_triple(target.triple).create_target_machine
    return machine(cpu=target.cpu, features=target.features, opt=0, reloc="pic", codemodel="small")


def _compile_plainly(text, target, loops):
    module = llvm.parse_assembly(f'target triple = "{target.triple}"\n{text}')
    module.verify()
    if zeros.may_select_zero(text):  # That fault is in LLVM's back end, which this shares.
        module = llvm.parse_assembly(zeros.with_zeros_hidden(str(module)))
    return _plain_machine(target).emit_object(module)


_NO_LANES = pipeline, "choose_lanes", lambda *_: None
# Lanes wherever they are legal, even if they do not pay.
_EAGER = (vectoriser, "_WORTHWHILE", math.inf), (distribution, "_LEAST_WORK", 0)
_UNOPTIMISED = jit, "compile_object", _compile_plainly  # Quicker, and it shares no fault with LLVM's passes.

# What each variant replaces in the compiler. In "checked", a check that was wrongly proved still fires.
PATCHES = {
    "checked": [
        _NO_LANES,
        _UNOPTIMISED,
        (prover._Prover, "drop_what_is_decided", _keep_checks),
        (ranges, "prune", ranges.analyse),
    ],
    "scalar": [_NO_LANES, _UNOPTIMISED],
    "default": [],
    "eager": [*_EAGER],
    "256": [*_EAGER, _width(256)],
    "512": [*_EAGER, _width(512)],
}


class Variant(Dispatcher):
    """Compiles afresh, with the compiler changed as `PATCHES` says. Any other name is a device."""

    def __init__(self, function, name):
        super().__init__(function, None if name in PATCHES else name)
        self.name = name
        self.has_lanes = self.has_threads = False

    def prepare(self, start):
        if self.name not in PATCHES:
            return super().prepare(start)
        inputs, bodies = start(), []
        with contextlib.ExitStack() as patches:
            observing = pipeline, "observers", [*pipeline.observers, bodies.append]
            for patch in (*PATCHES[self.name], observing):
                patches.enter_context(mock.patch.object(*patch))
            compiled = pipeline.compile_call(inputs)
        loops = [node for node in walk(bodies[-1]) if isinstance(node, For)]
        self.has_lanes |= any(loop.schedule.lanes for loop in loops)
        self.has_threads |= any(loop.schedule.threaded for loop in loops)
        return inputs, compiled

    def outcome(self, arguments, storage, **options):
        """`storage` is every array that the call may change. It is put back afterwards."""
        before = [array.copy() for array in storage]
        with warnings.catch_warnings(), sf.options(**options):
            warnings.simplefilter("ignore")
            try:
                values = [*_flat(self.builtin()(*arguments)), *storage]
                return Outcome([v.copy() if isinstance(v, np.ndarray) else v for v in values])
            except Exception as error:
                return Outcome([], type(error).__name__, _words(error), _place(error))
            finally:
                for array, old in zip(storage, before, strict=True):
                    array[...] = old


class Hosted(Variant):
    """The emulator as large jobs use it: the host drives every loop that it can, and shapes vary."""

    def __init__(self, function):
        super().__init__(function, "emulator")
        self.name = "hosted"

    def outcome(self, arguments, storage, **options):
        with (
            mock.patch.object(host, "_WORTH_A_LAUNCH", 0.0),
            mock.patch.multiple(cache_entries, find=lambda *_: None, save=lambda *_: None),
            any_shape(0),
        ):
            return super().outcome(arguments, storage, **options)


class Outcome(NamedTuple):
    values: list
    error: str | None = None
    message: str = ""
    place: str = ""  # The innermost frame, which says where an error of the compiler's own came from.

    def __str__(self):
        return f"{self.error}: {self.message} ({self.place})" if self.error else "no error"

    @property
    def left_64_bits(self):
        """Whether it is the overflow that the contract permits, for a value that is truly that wide."""
        if self.error != "OverflowError":
            return False
        if rounded := re.match(r"(-?[\d.]+e\+\d+) does not fit in int64", self.message):
            return not -(2**63) <= float(rounded[1]) < 2**63
        if "does not fit in 64 bits" not in self.message:
            return False
        sketch = re.match(r"(-?\d+) (\S+) (-?\d+) does not fit", self.message)
        if not sketch or sketch[2] == "<<":
            return True
        return not -(2**63) <= eval(f"({sketch[1]}) {sketch[2]} ({sketch[3]})") < 2**63


def _words(error):
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def _place(error):
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{frame.filename.rpartition('/')[2]}:{frame.lineno}"


def _flat(value):
    return [part for item in value for part in _flat(item)] if isinstance(value, tuple) else [value]


def difference(found, expected, same_words):
    """How two outcomes differ, if they do. `same_words` asks for the same error message too."""
    if found.error or expected.error:
        same = found.error == expected.error and (not same_words or found.message == expected.message)
        return None if same else f"{found}\nbut expected {expected}"
    for position, (ours, theirs) in enumerate(zip(found.values, expected.values, strict=True)):
        if problem := _unequal(ours, theirs):
            return f"value {position}: {problem}"
    return None


def _unequal(found, expected):
    if not isinstance(expected, np.ndarray):
        found, expected = (v.item() if isinstance(v, np.generic) else v for v in (found, expected))
        return None if repr(found) == repr(expected) else f"{found!r}, but expected {expected!r}"
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype}{found.shape}, but expected {expected.dtype}{expected.shape}"
    if found.tobytes() == expected.tobytes():
        return None
    wrong = np.flatnonzero(_differing(found.real, expected.real) | _differing(found.imag, expected.imag))
    if not wrong.size:
        return None
    first = wrong[0]
    return f"{wrong.size} differ; [{first}] is {found.flat[first]!r}, but expected {expected.flat[first]!r}"


def _differing(found, expected):
    """A zero's sign counts, and a NaN's does not."""
    differs = (found != expected) | (np.signbit(found) != np.signbit(expected))
    return differs & ~(np.isnan(found) & np.isnan(expected))
