"""Options for the current context: workers, chunk size, device, and the flag that stops its kernels."""

import ctypes
import operator
import os
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from surefold.support.system import usable_cores

_DEVICE = re.compile(r"cpu|python|auto|emulator|cuda(:\d+)?")
_LARGEST = 2**62


class StopFlag:
    """Once set, running kernels that watch it raise `Interrupted`."""

    def __init__(self) -> None:
        self.cell = ctypes.c_int64(0)

    def set(self) -> None:
        self.cell.value = 1


class Settings(NamedTuple):
    packed: bytes  # First, for generated code: workers, chunk size, "not the CPU", the stop flag's address.
    workers: int
    chunk_size: int | None
    device: str | None
    stop: StopFlag


def _settings(workers: int, chunk_size: int | None, device: str | None, stop: StopFlag) -> Settings:
    elsewhere = device not in (None, "cpu")
    packed = struct.pack("qqqP", workers, chunk_size or 0, elsewhere, ctypes.addressof(stop.cell))
    return Settings(packed, workers, chunk_size, device, stop)


def positive(name: str, value: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a positive integer, not {value!r}")
    if value < 1:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")
    return min(operator.index(value), _LARGEST)


def checked_device(device: str) -> str:
    if not isinstance(device, str) or not _DEVICE.fullmatch(device):
        raise ValueError(
            f"unknown device {device!r}: use 'cpu', 'cuda', 'cuda:N', 'auto', 'emulator' or 'python'"
        )
    return device


def _default_workers() -> int:
    """Dask and joblib start a process for each core or few, and use OMP_NUM_THREADS to give it its share."""
    processes, share = sys.modules.get("multiprocessing"), os.environ.get("OMP_NUM_THREADS", "")
    is_child = processes is not None and processes.current_process().name != "MainProcess"
    limit = int(share) if is_child and share.isdecimal() else 0
    return min(usable_cores(), limit or _LARGEST)


def _from_environment() -> Settings:
    workers = os.environ.get("SUREFOLD_WORKERS", "").strip()
    if workers and not (workers.isdecimal() and int(workers) > 0):
        raise ValueError(f"SUREFOLD_WORKERS must be a positive integer, not {workers!r}")
    device = os.environ.get("SUREFOLD_DEVICE", "").strip()
    return _settings(
        positive("workers", int(workers)) if workers else _default_workers(),
        None,
        checked_device(device) if device else None,
        StopFlag(),
    )


CURRENT: ContextVar[Settings] = ContextVar("surefold.settings", default=_from_environment())  # noqa: B039


@contextmanager
def _using(settings: Settings) -> Iterator[None]:
    token = CURRENT.set(settings)
    try:
        yield
    finally:
        CURRENT.reset(token)


def options(
    *, workers: int | None = None, chunk_size: int | None = None, device: str | None = None
) -> AbstractContextManager[None]:
    """Set options for a `with` block. Workers and chunk size change speed, never results."""
    now = CURRENT.get()
    return _using(
        _settings(
            now.workers if workers is None else positive("workers", workers),
            now.chunk_size if chunk_size is None else positive("chunk_size", chunk_size),
            now.device if device is None else checked_device(device),
            now.stop,
        )
    )


def set_workers(workers: int) -> None:
    """Change the current context's workers, until further notice."""
    now = CURRENT.get()
    CURRENT.set(_settings(positive("workers", workers), now.chunk_size, now.device, now.stop))


def set_chunk_size(chunk_size: int | None) -> None:
    """Change the current context's chunk size, until further notice."""
    now = CURRENT.get()
    CURRENT.set(
        _settings(now.workers, chunk_size and positive("chunk_size", chunk_size), now.device, now.stop)
    )


def watch(stop: StopFlag) -> None:
    """Make kernels run in the current context stop when `stop` is set."""
    now = CURRENT.get()
    CURRENT.set(_settings(now.workers, now.chunk_size, now.device, stop))
