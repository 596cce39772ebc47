"""How many cores this process may use, how many are taken, and how large their caches are."""

import ctypes
import functools
import math
import os
from pathlib import Path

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


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
