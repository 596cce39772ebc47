"""The clock and the threads: all the native code that depends on the operating system or on Python's version.

Locks are CPython's, and memory is the C library's, which are the same everywhere. CPython's threads do not
serve, since they cannot be joined and need the GIL to get a stack of a chosen size.
"""

import sys

from surefold.runtime.native.language import (
    CACHE_LINE,
    Record,
    Word,
    address,
    c,
    field,
    inline,
    int32,
    on_windows,
    stack,
    unhurried,
)
from surefold.runtime.native.objects import host
from surefold.support.abi import WORD

STACK_SIZE = 16 * 1024 * 1024
CORE_SET_SIZE = 128  # A cpu_set_t.
ONLY_RESERVE_STACK, FOREVER = 0x10000, 0xFFFFFFFF  # Windows' STACK_SIZE_PARAM_IS_A_RESERVATION and INFINITE.
CLOCK_IS_PUBLIC = int(sys.version_info >= (3, 13))


class Thread(Record):
    handle: Word
    steered: Word
    affinity: Word = field(size=CORE_SET_SIZE, aligned=CACHE_LINE)  # What it was before `steer`.


def now() -> Word:
    """`time.perf_counter_ns`, without the GIL."""
    time = stack(WORD)
    if CLOCK_IS_PUBLIC:
        c.PyTime_PerfCounterRaw(time)
    else:
        time[0] = c._PyTime_GetPerfCounter()
    return time[0]


@inline
def is_main_thread() -> Word:
    difference = c.PyThread_get_thread_ident() ^ host.main_thread
    if on_windows:
        difference = int32(difference)  # It is a C `long`.
    return not difference


@inline
def yield_core() -> None:
    if on_windows:
        c.SwitchToThread()
    else:
        c.sched_yield()


@unhurried
def start_thread(thread: Word, function: Word, argument: Word) -> Word:
    """Whether it started."""
    if on_windows:
        thread.handle = c.CreateThread(0, STACK_SIZE, function, argument, ONLY_RESERVE_STACK, 0)
        started = thread.handle != 0
    else:
        attributes = stack(128)
        c.pthread_attr_init(attributes)
        c.pthread_attr_setstacksize(attributes, STACK_SIZE)
        started = not int32(c.pthread_create(address(thread.handle), attributes, function, argument))
        c.pthread_attr_destroy(attributes)
    return started


@unhurried
def join_thread(thread: Word) -> None:
    if on_windows:
        c.WaitForSingleObject(thread.handle, FOREVER)
        c.CloseHandle(thread.handle)
    else:
        c.pthread_join(thread.handle, 0)


@unhurried
def steer(thread: Word) -> None:
    """Keeps a thread off this core until it has woken. Linux may queue it here even when others are idle."""
    thread.steered = 0
    if not host.current_core or not host.get_affinity or not host.set_affinity:
        return
    core = int32(host.current_core())
    if 0 <= core < 8 * CORE_SET_SIZE and not int32(
        host.get_affinity(thread.handle, CORE_SET_SIZE, address(thread.affinity))
    ):
        others = stack(CORE_SET_SIZE)
        c.memcpy(others, address(thread.affinity), CORE_SET_SIZE)
        others[core // 64] &= -1 ^ (1 << core % 64)
        thread.steered = not int32(host.set_affinity(thread.handle, CORE_SET_SIZE, others))


@inline
def stop_steering(thread: Word) -> None:
    if thread.steered:
        host.set_affinity(thread.handle, CORE_SET_SIZE, address(thread.affinity))
