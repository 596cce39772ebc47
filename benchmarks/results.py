"""What a row of any suite is, and what running it gives."""

import statistics
from dataclasses import dataclass, field

SUREFOLD = "Surefold"
DEFAULT = "Surefold, default"  # Without `fastmath`, in the rows where Numba has it and so we do.
NUMPY = "NumPy"
NUMBA = "Numba"
NUMBA_PARALLEL = "Numba parallel"
POLARS = "Polars"
JAX = "JAX"
HALIDE = "Halide"
ARROW = "PyArrow"
READ, COPY = "read", "copy"  # Not peers: the time that the machine takes just to move the row's data.
NOT_PEERS = (SUREFOLD, DEFAULT, READ, COPY)


@dataclass(kw_only=True)
class Heading:
    suite: str
    name: str
    dtype: str
    size: str
    in_mean: bool = True

    @property
    def label(self):
        return f"{self.name}, {self.dtype}, {self.size}"

    def result(self, **fields):
        return Result(
            suite=self.suite, name=self.name, dtype=self.dtype, size=self.size, in_mean=self.in_mean, **fields
        )


@dataclass(kw_only=True)
class Result(Heading):
    seconds: dict[str, float] = field(default_factory=dict)
    bytes_moved: int = 0
    notes: list[str] = field(default_factory=list)
    failure: str = ""  # Surefold raised, or its answer was wrong.

    @property
    def fastest_peer(self):
        peers = [name for name in self.seconds if name not in NOT_PEERS]
        return min(peers, key=self.seconds.get, default=None)

    def ratio(self, name):
        """How many times faster Surefold is than that contender, if both were timed."""
        both = name in self.seconds and SUREFOLD in self.seconds
        return self.seconds[name] / self.seconds[SUREFOLD] if both else None

    @property
    def speedup(self):
        return self.ratio(self.fastest_peer)


def mean_speedup(results):
    speedups = [result.speedup for result in results if result.in_mean and result.speedup]
    return statistics.geometric_mean(speedups) if speedups else None


def grouped(results, attribute):
    groups = {}
    for result in results:
        groups.setdefault(getattr(result, attribute), []).append(result)
    return groups
