"""LLVM text to object code, and object code to addresses in this process."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from surefold.errors import DeviceError
from surefold.runtime import zeros
from surefold.runtime.capi import immortal
from surefold.support import compiler_thread

COMPILE_LOCK = threading.RLock()  # One compile at a time.
compiler_thread.hold_across_forks(COMPILE_LOCK)

_PROCESSORS = ("x86_64", "aarch64", "arm64")
_library_numbers = itertools.count()


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str  # As LLVM lists them: "+avx2,+fma,-avx512f".


AVX2 = Target("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx,+avx2,+fma,+bmi2")
AVX512 = Target(
    "x86_64-unknown-linux-gnu", "x86-64-v4", f"{AVX2.features},+avx512f,+avx512vl,+avx512bw,+avx512dq"
)
NEON = Target("aarch64-unknown-linux-gnu", "generic", "+neon")


@functools.cache
def _llvm() -> Any:
    if os.name != "posix":
        raise DeviceError("compiled code needs POSIX threads: on Windows, use WSL or device='python'")
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@functools.cache
@compiler_thread.sheltered
def host_target() -> Target:
    llvm = _llvm()
    triple = llvm.get_process_triple()
    if (processor := triple.partition("-")[0]) not in _PROCESSORS:  # LLVM would end the process later.
        raise DeviceError(
            f"compiled code needs an x86-64 or Arm64 processor, not {processor}: use device='python'"
        )
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # The system does not list them; the processor's name implies them.
        features = ""
    return Target(triple, llvm.get_host_cpu_name(), features)


@functools.cache
def _machine(target: Target, effort: int = 2) -> Any:
    llvm = _llvm()
    if target.triple != host_target().triple:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=effort, reloc="pic", codemodel="small"
    )


def _parsed(text: str, target: Target) -> Any:
    header = f'target triple = "{target.triple}"\ntarget datalayout = "{_machine(target).target_data}"\n'
    module = _llvm().parse_assembly(header + text)
    module.verify()  # LLVM would end the process on a module that is malformed.
    return module


def _optimised(text: str, target: Target, loops: bool) -> Any:
    llvm, machine, module = _llvm(), _machine(target), _parsed(text, target)
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_unrolling = False
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, tuning))
    if loops:
        # The per-function pipeline has CSE, rotation and LICM, and neither vectoriser.
        builder = llvm.create_pass_builder(machine, tuning)
        for function in module.functions:
            if not function.is_declaration:
                builder.getFunctionPassManager().run(function, builder)
    return _keeping_zeros(module, text, target)


def _keeping_zeros(module: Any, text: str, target: Target) -> Any:
    if not target.triple.startswith("x86") and zeros.may_select_zero(text):
        shown = str(module)
        if (mended := zeros.with_zeros_hidden(shown)) != shown:
            return _llvm().parse_assembly(mended)
    return module


def start_object(text: str, *, loops: bool = True) -> Callable[[], bytes]:
    """Begins `compile_object`, whose longest step then runs without the GIL. What it gives waits for that."""
    target = host_target()
    modules = compiler_thread.start(lambda: [_optimised(text, target, loops)])()
    return compiler_thread.start(lambda: _machine(target).emit_object(modules.pop()))


@compiler_thread.sheltered
def compile_object(text: str, target: Target | None = None, *, loops: bool = True) -> bytes:
    """The object file for a module that names no triple or data layout; optimised less without `loops`."""
    target = target or host_target()
    return bytes(_machine(target).emit_object(_optimised(text, target, loops)))


@compiler_thread.sheltered
def compile_plainly(text: str, target: Target) -> bytes:
    """As `compile_object`, with none of LLVM's optimisations."""
    return bytes(_machine(target, 0).emit_object(_keeping_zeros(_parsed(text, target), text, target)))


@compiler_thread.sheltered
def assembly(text: str, target: Target | None = None, *, loops: bool = True) -> str:
    target = target or host_target()
    return str(_machine(target).emit_assembly(_optimised(text, target, loops)))


@functools.cache
def _linker() -> Any:
    return immortal(_llvm().create_lljit_compiler(use_jit_link=True, suppress_errors=True))


@compiler_thread.sheltered
def load(code: bytes, exports: Iterable[str], imports: Mapping[str, int]) -> dict[str, int]:
    """Links an object against `imports` and the process, for good, and gives the addresses of `exports`."""
    builder = _llvm().JITLibraryBuilder().add_object_img(code).add_current_process()
    for name, address in imports.items():
        builder.import_symbol(name, address)
    for name in (exports := list(exports)):
        builder.export_symbol(name)
    library = immortal(builder.link(_linker(), f"surefold{next(_library_numbers)}"))
    return {name: library[name] for name in exports}
