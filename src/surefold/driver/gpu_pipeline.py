"""Takes one call through the compiler, for a GPU."""

from surefold.analysis.aliases import roots
from surefold.backend.cuda import host
from surefold.driver.headroom import with_room
from surefold.driver.pipeline import compiled, lower
from surefold.errors import CompileError
from surefold.inputs.slots import Inputs
from surefold.ir.walk import ops
from surefold.runtime import jit
from surefold.runtime.cuda.protocol import Package
from surefold.support.abi import Compiled
from surefold.support.diagnostics import describe


@with_room
def compile_call(inputs: Inputs, strict: bool = False) -> Compiled:
    """Its code is a `Package`, which serves any GPU and the emulator."""
    compilation = lower(inputs, None, strict, thorough=strict)
    if read := next(ops(compilation.program.body, "column_item"), None):
        cure = 'use device="cpu", or compare them with == and !='
        raise CompileError(describe("a GPU cannot put strings in order", read.span, cure))
    if call := next((op for op in ops(compilation.program.body, "external") if op.attr.address), None):
        cure = 'use device="cpu", or write the function in Python'
        raise CompileError(describe("a GPU cannot call a C function", call.span, cure))
    if compilation.program.types:
        raise CompileError(
            f"{compilation.program.name}() returns a time, a decimal or a string, which a GPU cannot\n"
            '  help: use device="cpu", or return numbers'
        )
    on_host = {slot.number for slot in inputs.slots if slot.origin.how == "generator"}
    text, sites, launches = host.emit(compilation.program, on_host)
    is_packed = any(
        root.is_packed for op in ops(compilation.program.body, "buffer") for root in roots(op.attr)
    )
    code = jit.compile_object(text, loops=False)
    package = Package(code, launches, compilation.overwritten, is_packed)
    return compiled(compilation.program, package.to_bytes(), sites)
