"""Takes one call through the compiler, for a GPU."""

from surefold.backend.cuda import host
from surefold.driver.headroom import with_room
from surefold.driver.pipeline import compiled, lower
from surefold.errors import CompileError
from surefold.inputs.slots import Inputs
from surefold.runtime import jit
from surefold.runtime.cuda.protocol import Package
from surefold.support.abi import Compiled


@with_room
def compile_call(inputs: Inputs, strict: bool = False) -> Compiled:
    """Its code is a `Package`, which serves any GPU and the emulator."""
    compilation = lower(inputs, None, strict, thorough=strict)
    if any(slot.origin.how == "generator" for slot in inputs.slots):
        raise CompileError(
            f"{compilation.program.name}() draws from a random generator, whose state a GPU cannot reach\n"
            '  help: use device="cpu", or sf.random.uniform(seed, *counters), with new counters at each draw'
        )
    if compilation.program.types:
        raise CompileError(
            f"{compilation.program.name}() returns a time, a decimal or a string, which a GPU cannot\n"
            '  help: use device="cpu", or return numbers'
        )
    text, sites, launches = host.emit(compilation.program)
    package = Package(jit.compile_object(text, loops=False), launches, compilation.overwritten)
    return compiled(compilation.program, package.to_bytes(), sites)
