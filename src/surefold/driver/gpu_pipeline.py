"""The passes that follow the proofs, for a GPU."""

from surefold.analysis import ranges
from surefold.backend.cuda import host
from surefold.driver.pipeline import prove_call, run_passes, written_slots
from surefold.driver.recursion_limit import with_room
from surefold.runtime import jit
from surefold.runtime.cuda.protocol import Package
from surefold.support.abi import Compiled
from surefold.support.inputs import Inputs
from surefold.transforms.gpu.atomics import use_atomics
from surefold.transforms.gpu.overwrites import overwritten_slots
from surefold.transforms.gpu.rewrites import assume_many_workers, buffer_long_terms, deliver_after_loops
from surefold.transforms.parallel.privatisation import privatise
from surefold.transforms.scalar.overflow_limits import place_limits
from surefold.transforms.scalar.simplify import simplify


@with_room
def compile_call(inputs: Inputs, strict: bool = False) -> Compiled:
    """Its code is a `Package`, which serves any GPU and the emulator."""
    program, _ = prove_call(inputs, strict, thorough=strict)
    overwritten = overwritten_slots(program.body, inputs)
    run_passes(
        program,
        [
            assume_many_workers,
            use_atomics,
            lambda _: privatise(program),
            deliver_after_loops,
            buffer_long_terms,
            lambda body: simplify(body, late=True),
            ranges.prune,
            lambda body: simplify(body, late=True),
            place_limits,
        ],
    )
    text, sites, launches = host.emit(program)
    package = Package(jit.compile_object(text, loops=False), launches, overwritten)
    return Compiled(package.to_bytes(), sites, program.result, program.result_words, written_slots(program))
