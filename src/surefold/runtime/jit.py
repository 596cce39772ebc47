"""LLVM text to object code, and object code to addresses in this process."""

import functools
import io
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from surefold.errors import DeviceError
from surefold.runtime import zeros
from surefold.runtime.capi import immortal
from surefold.support import compiler_thread, system

COMPILE_LOCK = threading.RLock()  # One compile at a time.
system.hold_across_forks(COMPILE_LOCK)

_PROCESSORS = ("x86_64", "aarch64", "arm64")
_library_numbers = itertools.count()


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str  # As LLVM lists them: "+avx2,+fma,-avx512f".
    linker: str = "jitlink"  # Or "mcjit".


def target_for(triple: str, cpu: str, features: str) -> Target:
    """JITLink does not work on Windows. MCJIT does, if its objects are ELF."""
    if "windows" in triple:
        return Target(f"{triple}-elf", cpu, features, "mcjit")
    return Target(triple, cpu, features)


AVX2 = Target("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx,+avx2,+fma,+bmi2")
AVX512 = Target(
    "x86_64-unknown-linux-gnu", "x86-64-v4", f"{AVX2.features},+avx512f,+avx512vl,+avx512bw,+avx512dq"
)
NEON = Target("aarch64-unknown-linux-gnu", "generic", "+neon")


@functools.cache
def _llvm() -> Any:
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
    target = target_for(triple, llvm.get_host_cpu_name(), features)
    linker = os.environ.get("SUREFOLD_LINKER") or target.linker
    if linker not in (target.linker, "mcjit"):
        raise ValueError(f"SUREFOLD_LINKER is {linker!r}: set it to 'mcjit', or leave it out")
    return target._replace(linker=linker)


def _new_machine(target: Target, effort: int = 2) -> Any:
    llvm = _llvm()
    if target.triple != host_target().triple:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    # MCJIT may put an object's sections, and what it calls, at any distance from each other.
    relocation, model = ("static", "large") if target.linker == "mcjit" else ("pic", "small")
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=effort, reloc=relocation, codemodel=model
    )


_machine = functools.cache(_new_machine)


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
    """Begins `compile_object`, which runs almost wholly without the GIL. What it gives waits for the end."""
    return compiler_thread.start(lambda: compile_object(text, loops=loops))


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


@compiler_thread.sheltered
def load(code: bytes, exports: Iterable[str], imports: Mapping[str, int]) -> dict[str, int]:
    """Links an object against `imports` and the process, for good, and gives the addresses of `exports`."""
    link = _with_mcjit if host_target().linker == "mcjit" else _with_jitlink
    return link(code, list(exports), imports)


@functools.cache
def _session() -> Any:
    return immortal(_llvm().create_lljit_compiler(use_jit_link=True, suppress_errors=True))


def _with_jitlink(code: bytes, exports: list[str], imports: Mapping[str, int]) -> dict[str, int]:
    builder = _llvm().JITLibraryBuilder().add_object_img(code).add_current_process()
    for name, address in imports.items():
        builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    library = immortal(builder.link(_session(), f"surefold{next(_library_numbers)}"))
    return {name: library[name] for name in exports}


def undefined_symbols(code: bytes) -> list[str]:
    """Of an ELF object."""
    from elftools.elf.elffile import ELFFile

    table: Any = ELFFile(io.BytesIO(code)).get_section_by_name(".symtab")
    return [each.name for each in table.iter_symbols() if each.name and each["st_shndx"] == "SHN_UNDEF"]


def _with_mcjit(code: bytes, exports: list[str], imports: Mapping[str, int]) -> dict[str, int]:
    """Each object has its own engine, since their names clash.

    We find every symbol for it. MCJIT would end the process for a missing one, and on Windows it might take
    `malloc` from one C library and `free` from another.
    """
    llvm, target = _llvm(), host_target()
    needed = {name: imports.get(name) or system.c_function(name) for name in undefined_symbols(code)}
    if missing := [name for name, address in needed.items() if not address]:
        raise DeviceError(f"compiled code needs {', '.join(missing)}, which this system does not have")
    declared = _parsed("".join(f'declare void @"{name}"()\n' for name in needed), target)
    engine = immortal(llvm.create_mcjit_compiler(declared, _new_machine(target)))
    for function in declared.functions:
        engine.add_global_mapping(function, needed[function.name])
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return {name: engine.get_global_value_address(name) for name in exports}
