"""The ways to compile one function, and what a call of each gives."""

import re
import traceback
import warnings
from typing import NamedTuple

import numpy as np
from gpu.devices import any_shape

import surefold as sf
from surefold.driver.calls.dispatch import Dispatcher
from surefold.ir.nodes import For
from surefold.ir.walk import walk
from surefold.support import compiler_options

_SCALAR = {"skip": {"vectorise"}, "optimise": False}

# The compiler's options for each variant. In "checked", a check that was wrongly proved still fires.
PATCHES = {
    "checked": {**_SCALAR, "keep_checks": True},
    "scalar": _SCALAR,
    "default": {},
    "eager": {"always_vectorise": True},
    "256": {"always_vectorise": True, "vector_bits": 256},
    "512": {"always_vectorise": True, "vector_bits": 512},
}


class Variant(Dispatcher):
    """Compiles afresh, with the options that `PATCHES` gives. Any other name is a device."""

    def __init__(self, function, name):
        super().__init__(function, None if name in PATCHES else name)
        self.name = name
        self.has_lanes = self.has_threads = False

    def prepare(self, start):
        with compiler_options.using(**PATCHES[self.name], verify=True, observer=self._observe):
            return super().prepare(start)

    def _observe(self, program):
        loops = [node for node in walk(program.body) if isinstance(node, For)]
        self.has_lanes |= any(loop.schedule.lanes for loop in loops)
        self.has_threads |= any(loop.schedule.threaded for loop in loops)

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
        with compiler_options.using(always_launch=True), any_shape(0):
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
