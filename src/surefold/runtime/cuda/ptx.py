"""A kernel's LLVM text to PTX, which the driver compiles for its own GPU."""

import re

from surefold.errors import CompileError
from surefold.runtime import jit
from surefold.runtime.cuda.protocol import CAPABILITIES

# LLVM ends the process on some other intrinsics, and makes a misspelt one an external function.
_ALLOWED = re.compile(
    r"llvm\.(fabs|sqrt|fma|floor|ceil|trunc|roundeven|copysign|minimum|maximum|minnum|maxnum|arithmetic\.fence)\.f(32|64)"
    r"|llvm\.([su](min|max|(add|sub|mul)\.with\.overflow)|abs|ctlz|cttz|ctpop|fsh[lr]|[su](add|sub)\.sat)\.i\d+"
    r"|llvm\.(sideeffect|assume)"
    r"|llvm\.nvvm\.(read\.ptx\.sreg\.(tid|ntid|ctaid)\.x|barrier\.cta\.sync\.aligned\.all|nanosleep"
    r"|bar\.warp\.sync|shfl\.sync\.(down|bfly|idx)\.i32|vote\.ballot\.sync)"
)
_ACCESS = re.compile(r"\b((?:load|store) (i\d+|float|double|ptr)\b[^\n]*, align )1(?=(, !tbaa)|\n)")
_SIZES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "float": 4}
_SIGN_CHANGE = re.compile(r"\b(neg|abs)\.f(32|64)(\s[^;]*);")


def with_alignment(text: str, of_arrays: bool) -> str:
    """The emitter promises none, which a GPU would take to mean a byte at a time."""

    def aligned(access: re.Match[str]) -> str:
        return access[0] if access[3] and not of_arrays else f"{access[1]}{_SIZES.get(access[2], 8)}"

    return _ACCESS.sub(aligned, text)


def check_calls(text: str) -> None:
    for name in re.findall(r"^declare [^@]*@([^(]+)\(", text, re.MULTILINE):
        if not _ALLOWED.fullmatch(name):
            raise CompileError(f"this code needs {name}, which a GPU does not have: run it on device 'cpu'")


def to_ptx(text: str, capability: int) -> str:
    known = [candidate for candidate in CAPABILITIES if candidate <= capability]
    check_calls(text)
    ptx = jit.assembly(text, jit.Target("nvptx64-nvidia-cuda", f"sm_{known[-1]}", ""))
    return _SIGN_CHANGE.sub(_on_bits, ptx)


def _on_bits(change: re.Match[str]) -> str:
    """PTX's `neg` and `abs` leave a NaN's sign open, and `copysign` would show it.

    This cannot be done in LLVM's IR, whose optimiser turns the bit operations back.
    """
    code, bits, operands = change.groups()
    sign = 1 << int(bits) - 1
    return f"xor.b{bits}{operands}, {sign:#x};" if code == "neg" else f"and.b{bits}{operands}, {sign - 1:#x};"
