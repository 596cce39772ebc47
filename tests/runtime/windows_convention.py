"""Runs kernels that were compiled for Windows on Linux, through adapters between the calling conventions."""

import platform
import re
import sys
from contextlib import contextmanager
from unittest import mock

from surefold.runtime import jit
from surefold.support import compiler_options, system
from surefold.support.abi import ENTRY

IS_POSSIBLE = (sys.platform, platform.machine()) == ("linux", "x86_64")

# LLVM may add calls of these.
_IMPLIED = {name: ("ptr", "ptr, i64, i64") for name in ("memcpy", "memmove", "memset")} | {
    "fma": ("double", "double, double, double"),
    "fmaf": ("float", "float, float, float"),
}
_SPECIAL = """
define void @win.__chkstk() nounwind {
  ret void
}
define i64 @enter(ptr %context, ptr %pair, i64 %task) nounwind {
  %function = load ptr, ptr %pair
  %second = getelementptr ptr, ptr %pair, i64 1
  %environment = load ptr, ptr %second
  %status = call win64cc i64 %function(ptr %context, ptr %environment, i64 %task)
  ret i64 %status
}
declare i64 @sf_launch(ptr, ptr, ptr, i64, i64)
define win64cc i64 @win.sf_launch(ptr %context, ptr %function, ptr %environment, i64 %tasks, i64 %time) {
  %pair = alloca [2 x ptr]
  %second = getelementptr ptr, ptr %pair, i64 1
  store ptr %function, ptr %pair
  store ptr %environment, ptr %second
  %status = call i64 @sf_launch(ptr %context, ptr @enter, ptr %pair, i64 %tasks, i64 %time)
  ret i64 %status
}
"""


def _adapter(name, result, types, outer, inner):
    given = ", ".join(f"{each} %a{k}" for k, each in enumerate(types.split(", ")))
    return (
        f"declare {inner} {result} @{name}({types})\n"
        f"define {outer} {result} @win.{name}({given}) nounwind {{\n"
        f"%answer = call {inner} {result} @{name}({given})\nret {result} %answer\n}}\n"
    )


@contextmanager
def in_use():
    """Gives a list of the objects that have been linked in this way."""
    host, compile_object, load = jit.host_target(), jit.compile_object, jit.load
    windows = jit.target_for("x86_64-pc-windows-msvc", host.cpu, host.features)
    texts, linked = {}, []

    def compile_for_windows(text, target=None, **options):
        if f"@{ENTRY}(" not in text:  # A part of the runtime.
            return compile_object(text, target, **options)
        code = compile_object(text, windows, **options)
        texts[code] = text
        return code

    def link(code, exports, imports):
        if code not in texts:
            return load(code, exports, imports)
        declared = re.findall(r"declare (\w+) @(\w+)\((.*?)\)", texts[code])
        signatures = _IMPLIED | {name: (result, types) for result, name, types in declared}
        needed = jit.undefined_symbols(code)
        plain = [name for name in needed if name not in ("__chkstk", "sf_launch")]
        text = _SPECIAL + "".join(_adapter(name, *signatures[name], "win64cc", "") for name in plain)
        real = {name: system.c_function(name) for name in plain} | imports
        adapters = load(compile_object(text), [f"win.{name}" for name in needed], real)
        entry = jit._with_mcjit(code, exports, {name: adapters[f"win.{name}"] for name in needed})
        linked.append(code)
        way_in = compile_object(_adapter(ENTRY, "i64", "ptr, ptr, ptr", "", "win64cc"))
        return {ENTRY: load(way_in, [f"win.{ENTRY}"], entry)[f"win.{ENTRY}"]}

    # An observer keeps these objects out of the disk cache.
    with mock.patch.multiple(jit, compile_object=compile_for_windows, load=link):
        with compiler_options.using(observer=lambda program: None):
            yield linked
