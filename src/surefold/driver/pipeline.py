"""Takes one call through the front end, the passes and the back end."""

import time

from surefold.analysis.aliases import roots
from surefold.analysis.costs import Vectors
from surefold.backend.line_tables import with_line_tables
from surefold.backend.llvm.cpu import Processor, processor
from surefold.backend.llvm.emitter import emit
from surefold.driver.headroom import with_room
from surefold.driver.passes import Compilation, passes_for
from surefold.errors import CompileError
from surefold.frontend import translate
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For, Loop, Op, Program, Region
from surefold.ir.operations import can_fail
from surefold.ir.walk import (
    carried_cells,
    memory_writes,
    ops,
    recursive_loops,
    regions,
    walk,
    written_memories,
)
from surefold.prove.obligations import Obligation
from surefold.runtime import jit, loader
from surefold.support import compiler_options
from surefold.support.abi import Compiled, Site
from surefold.support.diagnostics import describe
from surefold.transforms.loops.reductions import recognise_folds
from surefold.transforms.passes import dump, run_passes
from surefold.transforms.scalar.simplify import simplify

_MOST_EXITS = 64  # From one loop. Past this, LLVM's loop passes take more than linear time.


def _is_associative(
    region: Region, left: list[Op], right: list[Op], results: list[Op], with_nan: bool
) -> bool:
    from surefold.prove.associativity import is_associative

    return is_associative(region, left, right, results, with_nan)


def _is_plain_fold(region: Region) -> bool:
    simplify(region)
    recognise_folds(region)
    return not any(isinstance(node, For) and carried_cells(node.body) for node in walk(region))


def translated(inputs: Inputs) -> Program:
    """The front end alone."""
    return translate(inputs, associative=_is_associative, plain_fold=_is_plain_fold)


@with_room
def proved(inputs: Inputs) -> Program:
    """The program for this machine, just after its loops have been given their verdicts."""
    passes, program = passes_for("cpu"), translated(inputs)
    count = 1 + [each.name for each in passes].index("prove")
    run_passes(
        passes[:count], Compilation(program, inputs, _processor(jit.host_target()).vectors, False, False)
    )
    return program


def lower(inputs: Inputs, vectors: Vectors | None, strict: bool, thorough: bool) -> Compilation:
    """The front end and the passes. With no `vectors`, it is for a GPU."""
    began = time.perf_counter()
    program = translated(inputs)
    if not vectors and (loop := next(recursive_loops(program.body), None)):
        cure = 'use device="cpu", or write a loop with an array as its stack'
        raise CompileError(describe("a GPU cannot run a recursive function", loop.span, cure))
    if vectors is None and (used := next((op for op in ops(program.body) if op.effects.heap), None)):
        cure = "use arrays and tuples, or run it on the CPU"
        raise CompileError(describe("a GPU cannot use a list, dict, set or other object", used.span, cure))
    if not vectors and (resume := next(ops(program.body, "resume"), None)):
        cure = 'use device="cpu", or take the items in a kernel'
        raise CompileError(describe("a GPU cannot yield items to Python", resume.span, cure))
    compilation = Compilation(program, inputs, vectors, strict, thorough)
    dump("translate", program.name, began, compilation.text)
    run_passes(passes_for("cpu" if vectors else "gpu"), compilation)
    if observer := compiler_options.current().observer:
        observer(program)
    return compilation


def _processor(target: jit.Target) -> Processor:
    if bits := compiler_options.current().vector_bits:
        return Processor(Vectors(bits, 32, True), "plain")
    return processor(target.triple, target.features)


@with_room
def plan(
    inputs: Inputs, target: jit.Target, strict: bool = False, thorough: bool = False
) -> tuple[Program, list[Obligation]]:
    """The program after its last pass, for a CPU."""
    compilation = lower(inputs, _processor(target).vectors, strict, thorough)
    return compilation.program, compilation.obligations


def analyse(inputs: Inputs, strict: bool = False) -> tuple[Program, list[Obligation]]:
    """As `plan`, for this machine and with the solver's full effort."""
    return plan(inputs, jit.host_target(), strict, thorough=True)


@with_room
def to_llvm(program: Program, target: jit.Target) -> tuple[str, tuple[Site, ...]]:
    began = time.perf_counter()
    text, sites = emit(program, _processor(target))
    dump("emit", program.name, began, lambda: text)
    return text, sites


def to_assembly(program: Program, target: jit.Target) -> str:
    return jit.assembly(to_llvm(program, target)[0], target, loops=_has_few_exits(program))


@with_room
def compile_call(inputs: Inputs, strict: bool = False) -> Compiled:
    target = jit.host_target()
    program, _ = plan(inputs, target, strict, thorough=strict)
    text, sites = to_llvm(program, target)
    text = loader.loadable(text, inputs.function.value.__qualname__)
    if compiler_options.current().line_tables:
        text = with_line_tables(text)
    began, loops = time.perf_counter(), _has_few_exits(program)
    if compiler_options.current().optimise:
        code = jit.compile_object(text, target, loops=loops)
    else:
        code = jit.compile_plainly(text, target)
    dump("llvm", program.name, began, lambda: jit.assembly(text, target, loops=loops))
    return compiled(program, code, sites)


def compiled(program: Program, code: bytes, sites: tuple[Site, ...]) -> Compiled:
    writes = [op for op in memory_writes(program.body) if op.code not in ("descend", "resume")]
    targets = *written_memories([*writes]), *program.assigned
    stored = {root for memory in targets for root in roots(memory)}
    written = tuple(sorted(root.slot for root in stored if root.slot is not None))
    return Compiled(code, sites, program.result, program.result_words, written, program.types)


def _has_few_exits(program: Program) -> bool:
    return _most_exits(program.body)[1] <= _MOST_EXITS


def _most_exits(region: Region) -> tuple[int, int]:
    """How many checks lie outside the region's loops, and the most that lie directly in any one loop."""
    own = most = 0
    for node in region:
        own += isinstance(node, Op) and can_fail(node)
        for loose, inner in map(_most_exits, regions(node)):
            is_loop = isinstance(node, For | Loop)
            own, most = own + loose * (not is_loop), max(most, inner, loose * is_loop)
    return own, most
