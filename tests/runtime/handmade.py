"""Specialisations written by hand in LLVM, to test the runtime apart from the compiler."""

from surefold import abi
from surefold.calls.dispatch import Dispatcher
from surefold.runtime import jit

DECLARATIONS = "".join(
    f"declare i64 @{name}(ptr{', i64' * (len(parameters) - 1)})\n"
    for name, parameters in abi.RUNTIME_FUNCTIONS.items()
)
NONE = abi.Result("none")


def compiled(inputs, body, result=NONE, sites=(), written=(), helpers=""):
    """`body` sees its input words as %w0, %w1... and pointers to its result words as %r0, %r1..."""
    loads = "".join(
        f"%p{k} = getelementptr i64, ptr %in, i64 {k}\n%w{k} = load i64, ptr %p{k}\n"
        for k in range(inputs.words)
    )
    places = "".join(f"%r{k} = getelementptr i64, ptr %out, i64 {k}\n" for k in range(16))
    entry = (
        f"define i64 @{abi.ENTRY}(ptr %context, ptr %in, ptr %out) {{\n{loads}{places}{body}\nret i64 0\n}}"
    )
    return abi.Compiled(jit.compile_object(DECLARATIONS + helpers + entry), tuple(sites), result, 16, written)


def put(*words):
    return "".join(f"store i64 {word}, ptr %r{k}\n" for k, word in enumerate(words))


class Handmade(Dispatcher):
    def compile(self, inputs):
        self.compiles += 1
        return self.py_func(inputs)


def handmade(compiler):
    """A callable whose specialisations are made by `compiler(inputs)`."""
    dispatcher = Handmade(compiler)
    dispatcher.compiles = 0
    return dispatcher.builtin()
