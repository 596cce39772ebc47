"""The ways to compile one function, and what a call of each gives."""

import warnings
from unittest import mock

from gpu.devices import any_shape

import surefold as sf
from fuzz.outcomes import Outcome
from surefold.driver.calls.dispatch import Dispatcher
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For
from surefold.ir.verifier import verify
from surefold.ir.walk import ops, walk
from surefold.prove import prover
from surefold.support import compiler_options
from surefold.transforms.loops.if_conversion import erratic_branches

_SCALAR = {
    "skip": {
        "vectorise",
        "run_stages_together",
        "optimise_nests",
        "sink_scratch_arrays",
        "trust_counters",
        "tabulate",
        "compare_logarithms",
        "drop_repeated_tests",
    },
    "optimise": False,
}
_EAGER = {"always_vectorise": True, "tiny_tiles": True, "verify": True}

# The compiler's options for each variant. In "checked", a check that was wrongly proved still fires.
PATCHES = {
    "checked": {**_SCALAR, "keep_checks": True},
    "scalar": _SCALAR,
    "tiled": {**_SCALAR, "skip": {"vectorise"}, "tiny_tiles": True, "verify": True},
    "default": {},
    "eager": _EAGER,
    "256": {**_EAGER, "vector_bits": 256},
    "512": {**_EAGER, "vector_bits": 512},
}
_QUICK = "quick-"  # Before a variant's name, it leaves out LLVM's optimiser.


class Variant(Dispatcher):
    """Compiles afresh, with the options that `PATCHES` gives. Any other name is a device."""

    def __init__(self, function, name):
        stem = name.removeprefix(_QUICK)
        super().__init__(function, None if stem in PATCHES else name)
        self.name, self._options = name, PATCHES.get(stem, {}) | ({"optimise": False} if stem != name else {})
        self.has_lanes = self.has_threads = False
        self.changes = set()  # What the nest optimiser did, up to each note's first comma.

    def prepare(self, start):
        with compiler_options.using(**self._options, observer=self._observe):
            return super().prepare(start)

    def _observe(self, program):
        verify(program.body)
        loops = [node for node in walk(program.body) if isinstance(node, For)]
        self.has_lanes |= any(loop.schedule.lanes for loop in loops)
        self.changes |= {note.partition(",")[0] for loop in loops for note in loop.schedule.changes}
        self.changes |= {"branches sampled" for loop in loops if erratic_branches(loop)}
        forms = (loop.schedule.lanes.body for loop in loops if loop.schedule.lanes)
        self.changes |= {"pairs in lanes" for body in forms if any(ops(body, "in_turn"))}
        self.has_threads |= any(loop.schedule.threaded for loop in loops)

    def outcome(self, arguments, storage, **options):
        """`storage` is every array that the call may change. It is put back afterwards."""
        before = [array.copy() for array in storage]
        with warnings.catch_warnings(), sf.options(**options):
            warnings.simplefilter("ignore")
            try:
                result = self.builtin()(*arguments)
            except Exception as error:
                return Outcome.of_error(error, storage)
            else:
                return Outcome.of_result(result, storage)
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


class Strict(Variant):
    """With all that `strict=True` proves. A kernel that it would refuse is compiled all the same."""

    def __init__(self, function):
        super().__init__(function, "scalar")
        self.name, self.strict, self.is_accepted = "strict", True, False

    def prepare(self, start):
        with mock.patch.object(prover, "require_proofs", self._judge_proofs):
            return super().prepare(start)

    def _judge_proofs(self, name, obligations):
        self.is_accepted = not any(obligation.fails_strict for obligation in obligations)


class Specialised(Variant):
    """As a first large call is compiled, for each call that the code so far does not serve."""

    def __init__(self, function):
        super().__init__(function, "default")
        self.name = "specialised"

    def prepare(self, start):
        with mock.patch.object(Inputs, "should_specialise", True):
            inputs, compiled = super().prepare(start)
        if any(slot.modest for slot in inputs.slots):
            self.changes.add("specialised" if any(s.sizes or s.pinned for s in inputs.slots) else "narrowed")
        return inputs, compiled


def named_variant(function, name):
    special = {"hosted": Hosted, "strict": Strict, "specialised": Specialised}
    return special[name](function) if name in special else Variant(function, name)
