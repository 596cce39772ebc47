"""Every pass between the front end and the back end, in order."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from surefold.analysis import ranges
from surefold.analysis.costs import Vectors
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import Program, Region
from surefold.ir.printer import show
from surefold.ir.verifier import verify
from surefold.prove.obligations import Obligation
from surefold.prove.prover import prove
from surefold.support import compiler_options
from surefold.transforms.functions.inlining import inline_calls, outline_cold_calls
from surefold.transforms.gpu.atomics import use_atomics
from surefold.transforms.gpu.overwrites import overwritten_slots
from surefold.transforms.gpu.rewrites import assume_many_workers, buffer_long_terms, deliver_after_loops
from surefold.transforms.loops.guarded_reductions import separate_guards
from surefold.transforms.loops.predictive_commoning import reuse_stored_values
from surefold.transforms.loops.reduction_fusion import fuse_reductions
from surefold.transforms.loops.reductions import recognise_folds
from surefold.transforms.loops.slot_prefetching import prefetch_slots
from surefold.transforms.loops.specialisation import specialise
from surefold.transforms.loops.state_promotion import promote_state
from surefold.transforms.loops.tabulation import tabulate
from surefold.transforms.loops.versioning import version_loops
from surefold.transforms.nests.optimiser import optimise_nests
from surefold.transforms.nests.stages.groups import run_stages_together
from surefold.transforms.parallel.privatisation import privatise
from surefold.transforms.parallel.threads import choose_threads, estimate_work
from surefold.transforms.passes import Device, Has, Pass
from surefold.transforms.scalar.counters import trust_counters
from surefold.transforms.scalar.exponential_tests import compare_logarithms
from surefold.transforms.scalar.field_promotion import promote_fields
from surefold.transforms.scalar.index_checks import shorten_index_checks
from surefold.transforms.scalar.overflow_limits import place_limits
from surefold.transforms.scalar.popcount import recognise_popcounts
from surefold.transforms.scalar.scratch_sinking import sink_scratch_arrays
from surefold.transforms.scalar.short_circuits import drop_repeated_tests
from surefold.transforms.scalar.simplify import simplify
from surefold.transforms.scalar.small_arrays import dissolve_small_arrays
from surefold.transforms.scalar.zero_fills import skip_needless_zeroing
from surefold.transforms.vectorize.vector_form import STEPS
from surefold.transforms.vectorize.vectoriser import vectorise


@dataclass
class Compilation:
    """One call's program on its way through the passes, and what they find out beside it."""

    program: Program
    inputs: Inputs
    vectors: Vectors | None  # None for a GPU.
    strict: bool
    thorough: bool  # The solver makes its full effort, and looks for witnesses.
    obligations: list[Obligation] = field(default_factory=list)
    overwritten: tuple[int, ...] = ()  # Input slots that need no upload.

    def title(self) -> str:
        return self.program.name

    def verify(self) -> None:
        verify(self.program.body)

    def text(self) -> str:
        return show(self.program.body)


def _on_body(name: str, run: Callable[[Region], object], **facts: Any) -> Pass[Compilation]:
    """A pass that needs nothing but the program's body."""
    return Pass(name, lambda c: run(c.program.body), **facts)


def _prune(body: Region) -> None:
    (ranges.analyse if compiler_options.current().keep_checks else ranges.prune)(body)


def _prove(c: Compilation) -> None:
    c.obligations = prove(c.program, c.strict, c.thorough, inputs=c.inputs, on_cpu=c.vectors is not None)


def _find_overwritten(c: Compilation) -> None:
    c.overwritten = overwritten_slots(c.program.body, c.inputs)


def _simplify_late(body: Region) -> None:
    simplify(body, late=True)


def _optimise_nests(c: Compilation) -> None:
    assert c.vectors
    optimise_nests(c.program.body, c.vectors)


def _dissolve(body: Region) -> None:
    if dissolve_small_arrays(body):
        simplify(body)


def _vectorise(c: Compilation) -> None:
    assert c.vectors
    vectorise(c.program.body, c.vectors)


FROM_FRONT_END = Has.SOURCE_FORM | Has.MOVABLE_TESTS

_SIMPLIFY = _on_body("simplify", simplify, needs=Has.MOVABLE_TESTS, breaks=Has.RANGES)
_SIMPLIFY_LATE = _on_body(
    "simplify_late", _simplify_late, needs=Has.MOVABLE_TESTS, breaks=Has.RANGES | Has.SOURCE_FORM
)
_DISSOLVE = _on_body("dissolve_small_arrays", _dissolve, needs=Has.MOVABLE_TESTS, breaks=Has.RANGES)
_PRUNE = _on_body("prune", _prune, gives=Has.RANGES)

PASSES: tuple[Pass[Compilation], ...] = (
    _on_body("skip_zero_fills", skip_needless_zeroing, needs=Has.SOURCE_FORM),
    _on_body("sink_scratch_arrays", sink_scratch_arrays, needs=Has.SOURCE_FORM, only="cpu"),
    # Before the proofs.
    _on_body("inline_calls", inline_calls, breaks=Has.RANGES),
    _SIMPLIFY,
    _DISSOLVE,
    _on_body("separate_guards", separate_guards, needs=Has.MOVABLE_TESTS, breaks=Has.RANGES),
    _on_body("recognise_reductions", recognise_folds, gives=Has.REDUCTIONS, breaks=Has.RANGES),
    _SIMPLIFY,
    _PRUNE,
    _on_body("fuse_reductions", fuse_reductions, needs=Has.REDUCTIONS),
    _SIMPLIFY,
    _on_body("find_ranges", ranges.analyse, gives=Has.RANGES),
    Pass("prove", _prove, needs=Has.SOURCE_FORM | Has.RANGES | Has.REDUCTIONS, gives=Has.VERDICTS),
    # Scatters, and the shapes that a GPU wants.
    Pass("find_overwritten", _find_overwritten, needs=Has.SOURCE_FORM, only="gpu"),
    _on_body("assume_many_workers", assume_many_workers, only="gpu"),
    _on_body("use_atomics", use_atomics, needs=Has.VERDICTS | Has.RANGES, only="gpu"),
    _on_body("privatise", privatise, needs=Has.VERDICTS | Has.RANGES, breaks=Has.RANGES),
    _on_body("deliver_after_loops", deliver_after_loops, needs=Has.VERDICTS, breaks=Has.RANGES, only="gpu"),
    _on_body("buffer_long_terms", buffer_long_terms, needs=Has.VERDICTS, breaks=Has.RANGES, only="gpu"),
    # Scalar code.
    Pass(
        "specialise",
        lambda c: specialise(c.program.body, c.inputs),
        needs=Has.VERDICTS | Has.MOVABLE_TESTS,
        breaks=Has.RANGES | Has.SOURCE_FORM,
        only="cpu",
    ),
    _SIMPLIFY_LATE,
    _on_body("count_ones", recognise_popcounts, needs=Has.REDUCTIONS, breaks=Has.RANGES, only="cpu"),
    _PRUNE,
    _on_body("tabulate", tabulate, needs=Has.RANGES | Has.VERDICTS, breaks=Has.RANGES, only="cpu"),
    _SIMPLIFY_LATE,
    _DISSOLVE,
    _on_body(
        "run_stages_together",
        run_stages_together,
        needs=Has.VERDICTS | Has.REDUCTIONS | Has.MOVABLE_TESTS,
        breaks=Has.RANGES,
        only="cpu",
    ),
    # The tests that these two add must never raise, so they may not be merged with equal ones that can.
    Pass(
        "optimise_nests",
        _optimise_nests,
        needs=Has.VERDICTS | Has.REDUCTIONS,
        breaks=Has.MOVABLE_TESTS | Has.RANGES,
        only="cpu",
    ),
    _on_body("version_loops", version_loops, breaks=Has.MOVABLE_TESTS | Has.RANGES),
    _on_body("predictive_commoning", reuse_stored_values, needs=Has.VERDICTS, breaks=Has.RANGES, only="cpu"),
    _on_body("promote_state", promote_state, needs=Has.VERDICTS, breaks=Has.RANGES, only="cpu"),
    # Threads and lanes.
    _on_body(
        "choose_threads", choose_threads, needs=Has.VERDICTS, gives=Has.THREADS, breaks=Has.RANGES, only="cpu"
    ),
    _on_body("limit_integers", place_limits, gives=Has.LIMITS | Has.RANGES),
    Pass(
        "vectorise",
        _vectorise,
        needs=Has.VERDICTS | Has.THREADS | Has.LIMITS | Has.RANGES,
        gives=Has.LANES,
        only="cpu",
        steps=STEPS,
    ),
    _on_body("estimate_work", estimate_work, needs=Has.THREADS | Has.LANES, only="cpu"),
    _on_body("compare_logarithms", compare_logarithms, needs=Has.LANES | Has.LIMITS, only="cpu"),
    _on_body("outline_cold_calls", outline_cold_calls, needs=Has.LANES | Has.LIMITS, only="cpu"),
    _on_body("trust_counters", trust_counters, needs=Has.LIMITS | Has.LANES, only="cpu"),
    _on_body("drop_repeated_tests", drop_repeated_tests, needs=Has.LIMITS | Has.LANES, only="cpu"),
    _on_body("shorten_index_checks", shorten_index_checks, needs=Has.RANGES | Has.LANES, only="cpu"),
    _on_body("prefetch_slots", prefetch_slots, needs=Has.LIMITS | Has.LANES, only="cpu"),
    _on_body("promote_fields", promote_fields, needs=Has.THREADS | Has.LANES, only="cpu"),
)


def passes_for(device: Device) -> list[Pass[Compilation]]:
    return [each for each in PASSES if each.only in (None, device)]
