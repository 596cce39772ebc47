"""What the operating system provides: cores, memory, stacks, forks, private files and C functions.

The rest of the package's Python is the same on every system. `runtime/native/system.py` is the native half.
"""

import _thread
import ctypes
import functools
import math
import mmap
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

HUGE_PAGES: int = getattr(mmap, "MADV_HUGEPAGE", 0)  # The advice for `madvise`, or zero.
# The last has `__chkstk`, which LLVM calls to grow a stack.
_WINDOWS_LIBRARIES = ("ucrtbase", "vcruntime140", "kernel32", "ntdll")

# Workflow and stream threads now running user code. A launch leaves a core to each of the others.
busy_threads = ctypes.c_int64(0)


def usable_cores() -> int:
    """The cores in the affinity mask, capped by the container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, container_quota() or cores))


def container_quota(root: Path = Path("/")) -> int | None:
    """The tightest CPU quota on this process's cgroup and its ancestors, rounded up."""
    mount = root / "sys/fs/cgroup"
    groups = {Path()}
    for line in _read(root / "proc/self/cgroup").splitlines():
        group = Path(line.split(":", 2)[-1].lstrip("/"))
        groups |= {group, *group.parents}
    quotas = []
    for group in groups:
        version_1 = [_read(mount / "cpu" / group / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        quota, period, *_ = _read(mount / group / "cpu.max").split() or version_1
        if quota.isdigit() and period.isdigit():
            quotas.append(math.ceil(int(quota) / int(period)))
    return min(quotas, default=None)


@functools.cache
def cache_sizes(root: Path = Path("/")) -> tuple[int, int]:
    """The bytes in a core's first and second levels of data cache, or usual sizes if the system is silent."""
    sizes = {"1": 32 * 1024, "2": 1024 * 1024}
    for folder in (root / "sys/devices/system/cpu/cpu0/cache").glob("index*"):
        kibibytes = _read(folder / "size").removesuffix("K")
        if kibibytes.isdigit() and int(kibibytes) and _read(folder / "type") != "Instruction":
            sizes[_read(folder / "level")] = 1024 * int(kibibytes)
    return sizes["1"], sizes["2"]


def usable_memory() -> int:
    """Bytes of physical memory, capped by the container's limit."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # A MEMORYSTATUSEX, which starts with its size.
        ctypes.WinDLL("kernel32").GlobalMemoryStatusEx(status)
        physical = int(status[1])
    else:
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = (_read(Path("/sys/fs/cgroup", name)) for name in ("memory.max", "memory/memory.limit_in_bytes"))
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


def untouched_memory(size: int) -> mmap.mmap:
    """Zeros that take no physical memory until they are used."""
    if sys.platform == "win32":
        return mmap.mmap(-1, size)
    no_reserve = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | no_reserve)


def stack_size() -> int | None:
    """Of this thread, in bytes, if the system tells."""
    if sys.platform == "win32":
        low, high = ctypes.c_size_t(), ctypes.c_size_t()
        ctypes.WinDLL("kernel32").GetCurrentThreadStackLimits(ctypes.byref(low), ctypes.byref(high))
        return high.value - low.value
    c, me = ctypes.CDLL(None), ctypes.c_void_p(threading.get_ident())
    size, attributes = ctypes.c_size_t(), (ctypes.c_int64 * 32)()
    if hasattr(c, "pthread_get_stacksize_np"):
        return int(c.pthread_get_stacksize_np(me))
    if hasattr(c, "pthread_getattr_np") and not c.pthread_getattr_np(me, attributes):
        c.pthread_attr_getstacksize(attributes, ctypes.byref(size))
        c.pthread_attr_destroy(attributes)
    return size.value or None


def acquire(lock: _thread.LockType) -> None:
    """Waits in a way that Ctrl-C can end. On Windows it cannot end a plain `acquire`."""
    while not lock.acquire(timeout=0.05):
        pass


def at_fork(**hooks: Callable[[], object]) -> None:
    """`os.register_at_fork`, where there are forks."""
    if sys.platform != "win32":
        os.register_at_fork(**hooks)


def hold_across_forks(lock: Any) -> None:
    """So that a child never inherits half of the work that the lock covers. Later locks are taken first."""
    at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def is_private(path: Path, status: os.stat_result) -> bool:
    """Whether only this user can write it. Windows keeps a user's profile so, and has no modes to read."""
    if sys.platform == "win32":
        return "USERPROFILE" in os.environ and path.resolve().is_relative_to(Path.home().resolve())
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def c_function(name: str) -> int:
    """The address of a function of CPython or of the system, or zero."""
    libraries: list[ctypes.CDLL] = [ctypes.pythonapi]  # Elsewhere this is the whole process.
    if sys.platform == "win32":
        libraries += map(ctypes.CDLL, _WINDOWS_LIBRARIES)
    found = (getattr(library, name) for library in libraries if hasattr(library, name))
    return ctypes.cast(next(found, 0), ctypes.c_void_p).value or 0


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
