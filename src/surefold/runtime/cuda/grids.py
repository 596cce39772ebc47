"""Runs a kernel's own LLVM IR on the host, a block at a time, with NVVM's intrinsics from `scheduler`."""

import ctypes
import functools
import itertools
import random
import re
import threading
from collections import deque
from typing import Any, NamedTuple

from surefold.runtime import jit
from surefold.runtime.capi import immortal
from surefold.runtime.cuda import scheduler
from surefold.runtime.cuda.protocol import KERNEL, MOST_THREADS, SHARED
from surefold.runtime.cuda.ptx import check_calls
from surefold.runtime.native.translator import translate
from surefold.support import system

MOST_SHARED_BYTES = 48 * 1024
POISON = 0xCD
_RESIDENT_BLOCKS = 4
_ALIGNED_ACCESS = re.compile(r"^(?:\S+ = load|store) [^\n]*, ptr (%\w+), align (2|4|8|16)\b", re.MULTILINE)

# Saves the place to resume at and the stack pointer, and takes up another's. LLVM saves what is clobbered.
_SWITCHES = {
    "arm64": (
        "adr x3, 1f; stp x3, x29, [sp, #-16]!; mov x3, sp; str x3, [x0];"
        " mov sp, x1; ldp x3, x29, [sp], #16; br x3; 1:",
        ("x0", "x1"),
        ("x3", "lr", *(f"x{k}" for k in range(19, 29)), *(f"d{k}" for k in range(8, 16))),
    ),
    "x86": (
        "pushq %rbp; leaq 1f(%rip), %rax; pushq %rax; movq %rsp, (%rdi); movq %rsi, %rsp; retq; 1: popq %rbp",
        ("rdi", "rsi"),
        ("rax", "rbx", "r12", "r13", "r14", "r15", *(f"xmm{k}" for k in range(6, 16))),
    ),
}

_shared = immortal((ctypes.c_uint64 * (MOST_SHARED_BYTES // 8 + 2))())
_SHARED_ADDRESS = ctypes.addressof(_shared) + -ctypes.addressof(_shared) % 16
_lock = threading.Lock()  # The scheduler and shared memory serve one grid at a time.


class Misbehaviour(Exception):
    """A kernel did what a GPU would not survive."""


_MISBEHAVIOURS = {
    scheduler.MISMATCHED: "wait for each other at different places, or for threads that have finished",
    scheduler.MISALIGNED: "use a misaligned address",
}


class Compiled(NamedTuple):
    address: int
    parameter_bytes: int


@functools.cache
def _scheduler() -> dict[str, int]:
    import llvmlite.binding as llvm

    triple = jit.host_target().triple
    llvm.initialize_native_asmparser()
    code, inputs, clobbered = _SWITCHES["x86" if triple.startswith("x86") else "arm64"]
    constraints = ",".join([*(f"{{{name}}}" for name in inputs), *(f"~{{{name}}}" for name in clobbered)])
    switch = (
        "define void @switch_stack(i64 %saved, i64 %next) noinline noredzone nounwind {\n"
        f'call void asm sideeffect "{code.replace(";", chr(10))}", "{constraints},~{{memory}}"'
        "(i64 %saved, i64 %next)\nret void\n}\n"
        # Windows' own probe of a large frame knows only the thread's stack, and ours need none.
        "define void @skip_probe() nounwind {\nret void\n}"
    )
    imports = jit.load(jit.compile_object(switch), ["switch_stack", "skip_probe"], {})
    functions = (scheduler.start_block, scheduler.run_block, scheduler.check_alignment, *scheduler.INTRINSICS)
    return imports | jit.load(
        jit.compile_object(translate(functions, triple)), [f.__name__ for f in functions], imports
    )


@functools.cache
def compiled(text: str) -> Compiled:
    """Only names and the calling convention change. Each call of an intrinsic gains a number of its own."""
    check_calls(text)
    sites = itertools.count(1)

    def renamed(found: re.Match[str]) -> str:
        site = "i64" if found[1] == "declare" else f"i64 {next(sites)}"
        return f"{found[1]} {found[2]} @emulated.{found[3].replace('.', '_')}({site}{found[4] or ', '}"

    parameter = re.search(r"byval\(\[(\d+) x i8\]\) ", text)
    assert parameter
    text = re.sub(r"(declare|call) (\w+) @llvm\.nvvm\.([\w.]+)\((\))?", renamed, text)
    text = text.replace(parameter[0], "").replace("ptx_kernel ", "")
    text = _ALIGNED_ACCESS.sub(r"call void @emulated.check_alignment(ptr \1, i64 \2)\n\g<0>", text)
    text += "declare void @emulated.check_alignment(ptr, i64)\n"
    imports = {f"emulated.{name}": address for name, address in _scheduler().items()}
    imports["__chkstk"] = imports["emulated.skip_probe"]
    code = jit.compile_object(text, loops=False)
    return Compiled(jit.load(code, [KERNEL], imports | {SHARED: _SHARED_ADDRESS})[KERNEL], int(parameter[1]))


class _Seat:
    """Room for one block."""

    def __init__(self) -> None:
        self.words = (ctypes.c_int64 * (scheduler.BLOCK_WORDS + scheduler.THREAD_WORDS * MOST_THREADS))()
        self._stacks = system.untouched_memory(scheduler.STACK_SIZE * MOST_THREADS)
        self.words[scheduler.STACKS] = ctypes.addressof(ctypes.c_char.from_buffer(self._stacks))
        self.shared = b""


@functools.cache
def _machine() -> tuple[list[_Seat], Any, Any]:
    native = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
    seats = immortal([_Seat() for _ in range(_RESIDENT_BLOCKS)])
    return seats, native(_scheduler()["start_block"]), native(_scheduler()["run_block"])


def run_grid(
    kernel: Compiled, blocks: int, threads: int, shared: int, parameters: bytes, order: random.Random
) -> None:
    """Blocks start in any order, but one seat is kept for the earliest, which a GPU too would have begun."""
    seats, start, run = _machine()
    given = ctypes.create_string_buffer(parameters)
    waiting, free, paused = order.sample(range(blocks), blocks), list(seats), deque[_Seat]()
    poison = bytes([POISON]) * shared
    with _lock:
        while waiting or paused:
            if waiting and free:
                seat = free.pop()
                number = waiting.pop(-1 if free else waiting.index(min(waiting)))
                seat.words[: scheduler.STACKS] = [kernel.address, ctypes.addressof(given), number, threads]
                seat.words[scheduler.SEED], seat.shared = order.getrandbits(62), poison
                start(seat.words)
            else:
                seat = paused.popleft()
            ctypes.memmove(_SHARED_ADDRESS, seat.shared, shared)
            state = run(seat.words)
            if state in _MISBEHAVIOURS:
                raise Misbehaviour(f"threads of block {seat.words[scheduler.NUMBER]} {_MISBEHAVIOURS[state]}")
            if state == scheduler.PAUSED:
                seat.shared = ctypes.string_at(_SHARED_ADDRESS, shared)
            (paused if state == scheduler.PAUSED else free).append(seat)


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


system.at_fork(after_in_child=_renew_lock)
