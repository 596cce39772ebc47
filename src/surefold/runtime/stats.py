"""Counts of what this process has done."""

import ctypes
from typing import NamedTuple

from surefold.runtime.capi import immortal

native_launches = immortal(ctypes.c_int64(0))  # The dispatcher adds one for each call that it runs.


class Stats(NamedTuple):
    uploads: int
    downloads: int
    launches: int
    compiles: int


_counts = dict.fromkeys(Stats._fields, 0)


def count(name: str) -> None:
    _counts[name] += 1


def stats() -> Stats:
    """Copies of array contents to and from devices, runs of compiled code, and compiles, so far.

    Code that is loaded from the disk cache is not a compile.
    """
    launches = _counts["launches"] + native_launches.value
    return Stats(_counts["uploads"], _counts["downloads"], launches, _counts["compiles"])
