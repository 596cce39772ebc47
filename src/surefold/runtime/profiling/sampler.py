"""Counts the addresses at which this process's threads are running, on a timer of CPU time."""

import ctypes
import functools
import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from surefold.runtime import capi, jit
from surefold.runtime.profiling.objects import require_linux

_PROGRAM_COUNTER = {"aarch64": 440, "x86_64": 168}  # Its offset in Linux's `ucontext_t`.
_SLOTS = 2**20  # Of a hash table of addresses and their counts.
_MOST_PROBES = 64
_INTERVAL = 0.001  # Seconds. Linux rounds it up to its own tick.
_SA_SIGINFO, _SA_RESTART = 0x4, 0x10000000
_in_use = threading.Lock()

_HANDLER = """
define void @sample(i32 %signal, ptr %info, ptr %registers) nounwind {{
start:
  %place = getelementptr i8, ptr %registers, i64 {counter}
  %address = load i64, ptr %place
  %product = mul i64 %address, -7046029254386353131
  %hash = lshr i64 %product, 32
  br label %probe
probe:
  %tries = phi i64 [0, %start], [%next, %taken]
  %position = add i64 %hash, %tries
  %slot = urem i64 %position, {slots}
  %key = getelementptr [2 x i64], ptr inttoptr (i64 {table} to ptr), i64 %slot
  %exchange = cmpxchg ptr %key, i64 0, i64 %address monotonic monotonic
  %held = extractvalue {{i64, i1}} %exchange, 0
  %was_free = extractvalue {{i64, i1}} %exchange, 1
  %is_same = icmp eq i64 %held, %address
  %is_ours = or i1 %was_free, %is_same
  br i1 %is_ours, label %found, label %taken
taken:
  %next = add i64 %tries, 1
  %again = icmp ult i64 %next, {probes}
  br i1 %again, label %probe, label %done
found:
  %count = getelementptr i64, ptr %key, i64 1
  %before = atomicrmw add ptr %count, i64 1 monotonic
  br label %done
done:
  ret void
}}
"""


class _Action(ctypes.Structure):
    """Linux's `struct sigaction`."""

    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_uint64 * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


@functools.cache
def _handler() -> tuple[int, np.ndarray]:
    table = capi.immortal(np.zeros((_SLOTS, 2), np.uint64))
    text = _HANDLER.format(
        counter=_PROGRAM_COUNTER[platform.machine()],
        slots=_SLOTS,
        probes=_MOST_PROBES,
        table=table.ctypes.data,
    )
    with jit.COMPILE_LOCK:
        return jit.load(jit.compile_object(text, loops=False), ["sample"], {})["sample"], table


@contextmanager
def sampling(counts: dict[int, int]) -> Iterator[None]:
    """Fills `counts`, by address, when the block ends."""
    require_linux()
    if any(signal.getitimer(signal.ITIMER_PROF)) or not _in_use.acquire(blocking=False):
        raise RuntimeError("another profiler is using this process's SIGPROF timer: run one at a time")
    try:
        handler, table = _handler()
        sigaction, previous = ctypes.CDLL(None).sigaction, _Action()
        ours = _Action(handler, flags=_SA_SIGINFO | _SA_RESTART)
        sigaction(signal.SIGPROF, ctypes.byref(ours), ctypes.byref(previous))
        try:
            signal.setitimer(signal.ITIMER_PROF, _INTERVAL, _INTERVAL)
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            # Ignoring it discards one that is still on its way, which by default would end the process.
            sigaction(signal.SIGPROF, ctypes.byref(_Action(int(signal.SIG_IGN))), None)
            sigaction(signal.SIGPROF, ctypes.byref(previous), None)
            used = np.flatnonzero(table[:, 0])
            counts.update(table[used].tolist())
            table[used] = 0
    finally:
        _in_use.release()


@contextmanager
def paused() -> Iterator[None]:
    timer = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        if _in_use.locked():
            signal.setitimer(signal.ITIMER_PROF, *timer)
