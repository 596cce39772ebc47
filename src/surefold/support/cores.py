"""How many cores this process may use, and how many are taken."""

import ctypes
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


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
