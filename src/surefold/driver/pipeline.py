"""The passes, in order."""

from collections.abc import Callable
from typing import Any

from surefold.analysis import ranges
from surefold.analysis.aliases import roots
from surefold.backend.llvm.cpu import processor
from surefold.backend.llvm.emitter import emit
from surefold.driver.recursion_limit import with_room
from surefold.frontend import translate
from surefold.ir.nodes import For, Loop, Op, Program, Region
from surefold.ir.operations import can_fail
from surefold.ir.walk import carried_cells, regions, walk, written_memories
from surefold.prove.prover import prove
from surefold.runtime import jit
from surefold.support.abi import Compiled, Site
from surefold.support.inputs import Inputs
from surefold.transforms.loops.guarded_reductions import separate_guards
from surefold.transforms.loops.predictive_commoning import carry_stores
from surefold.transforms.loops.reduction_fusion import fuse_reductions
from surefold.transforms.loops.reductions import recognise_folds
from surefold.transforms.loops.versioning import hoist_checks
from surefold.transforms.parallel.privatisation import privatise
from surefold.transforms.parallel.threads import choose_threads, estimate_work
from surefold.transforms.scalar.index_checks import shorten_index_checks
from surefold.transforms.scalar.overflow_limits import place_limits
from surefold.transforms.scalar.popcount import count_ones_at_once
from surefold.transforms.scalar.simplify import simplify
from surefold.transforms.vectorize.vectoriser import choose_lanes

_MOST_EXITS = 64  # From one loop. Past this, LLVM's loop passes take more than linear time.

# Called with the program's body after each pass. The tests put the verifier here.
observers: list[Callable[[Region], None]] = []


def _is_associative(
    region: Region, left: list[Op], right: list[Op], results: list[Op], with_nan: bool
) -> bool:
    from surefold.prove.associativity import is_associative

    return is_associative(region, left, right, results, with_nan)


def _is_plain_fold(region: Region) -> bool:
    simplify(region)
    recognise_folds(region)
    return not any(isinstance(node, For) and carried_cells(node.body) for node in walk(region))


def run_passes(program: Program, passes: list[Callable[[Region], object]]) -> None:
    for run in passes:
        run(program.body)
        for observer in observers:
            observer(program.body)


def prove_call(inputs: Inputs, strict: bool = False, thorough: bool = False) -> tuple[Program, list[Any]]:
    """The passes that do not depend on the device."""
    program = translate(inputs, associative=_is_associative, plain_fold=_is_plain_fold)
    obligations: list[Any] = []
    run_passes(
        program,
        [
            simplify,
            separate_guards,
            recognise_folds,
            simplify,
            ranges.prune,
            fuse_reductions,
            simplify,
            ranges.analyse,
            lambda _: obligations.extend(prove(program, strict, thorough, inputs=inputs)),
        ],
    )
    return program, obligations


def plan(
    inputs: Inputs, target: jit.Target, strict: bool = False, thorough: bool = False
) -> tuple[Program, list[Any]]:
    program, obligations = prove_call(inputs, strict, thorough)
    run_passes(
        program,
        [
            lambda _: privatise(program),
            lambda body: simplify(body, late=True),
            count_ones_at_once,
            ranges.prune,
            lambda body: simplify(body, late=True),
            hoist_checks,  # No simplifying after this: it would merge these tests with values that can raise.
            carry_stores,
            choose_threads,
            place_limits,
            lambda body: choose_lanes(body, processor(target.triple, target.features).vectors),
            estimate_work,
            shorten_index_checks,
        ],
    )
    return program, obligations


def written_slots(program: Program) -> tuple[int, ...]:
    stored = {root for memory in written_memories(program.body) for root in roots(memory)}
    return tuple(sorted(root.slot for root in stored if root.slot is not None))


@with_room
def analyse(inputs: Inputs, strict: bool = False) -> tuple[Program, list[Any]]:
    """The planned program and every obligation, with the solver's full effort."""
    return plan(inputs, jit.host_target(), strict, thorough=True)


def to_llvm(program: Program, target: jit.Target) -> tuple[str, tuple[Site, ...]]:
    return emit(program, processor(target.triple, target.features))


@with_room
def compile_call(inputs: Inputs, strict: bool = False) -> Compiled:
    target = jit.host_target()
    program, _ = plan(inputs, target, strict, thorough=strict)
    text, sites = to_llvm(program, target)
    written = written_slots(program)
    code = jit.compile_object(text, target, loops=_most_exits(program.body)[1] <= _MOST_EXITS)
    return Compiled(code, sites, program.result, program.result_words, written)


def _most_exits(region: Region) -> tuple[int, int]:
    """How many checks lie outside the region's loops, and the most that lie directly in any one loop."""
    own = most = 0
    for node in region:
        own += isinstance(node, Op) and can_fail(node)
        for loose, inner in map(_most_exits, regions(node)):
            is_loop = isinstance(node, For | Loop)
            own, most = own + loose * (not is_loop), max(most, inner, loose * is_loop)
    return own, most
