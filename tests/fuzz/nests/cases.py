"""A generated nest, with the calls to make of it."""

import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzz.nests import irregular, narrow, shapes, stages, tables

_PREAMBLE = "import numpy as np\n\nimport surefold as sf\n\n\n"
_SHAPES = shapes.SHAPES | irregular.SHAPES | narrow.SHAPES | tables.SHAPES | stages.SHAPES
_MARGIN = 2  # Subscripts stray by so much past the sizes.


class Array(NamedTuple):
    rank: int
    dtype: str
    layout: str  # "C", "F" or "strided".


class Run(NamedTuple):
    seed: int
    sizes: tuple  # n, m and p.
    short: str | None  # This array is too short on one axis.


@dataclass
class Case:
    seed: int
    arrays: dict
    lines: list
    runs: list
    fastmath: bool = False

    @property
    def source(self):
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"{_PREAMBLE}def kernel({', '.join([*self.arrays, 'n', 'm', 'p'])}):\n{body}"

    def shown(self):
        return f"{self.arrays}, fastmath={self.fastmath}\n{self.source.removeprefix(_PREAMBLE)}"

    def arguments(self, run):
        """With the arrays among them. Those of a rank have one shape, so that array statements fit."""
        rng, made = np.random.default_rng(run.seed), []
        for name, (rank, dtype, layout) in self.arrays.items():
            shape = [max(*run.sizes, 0) + _MARGIN] * rank
            if name == run.short:
                shape[rng.integers(rank)] = rng.integers(2, shape[0] + 1)
            shape[-1] *= 1 + (layout == "strided")
            values = rng.normal(0, 9, shape)
            if dtype.startswith("float") and rng.random() < 0.2:
                values.flat[rng.integers(values.size, size=3)] = np.nan, -0.0, np.inf
            array = values.astype(dtype, order="F" if layout == "F" else "C")
            made.append(array[..., ::2] if layout == "strided" else array)
        return [*made, *run.sizes], made


def generate(seed, choices=_SHAPES):
    rng = random.Random(seed)
    writer = shapes.Writer(rng)
    rng.choices(list(choices), choices.values())[0](writer)
    arrays = {
        name: Array(rank, dtype, rng.choices(["C", "F", "strided"], [12, 1, 1])[0])
        for name, (rank, dtype) in writer.arrays.items()
    }

    def run(*choices, short=None):
        return Run(rng.randrange(2**32), tuple(rng.choice(choices) for _ in range(3)), short)

    usual = range(3, 20)
    runs = [run(*usual), run(*usual), run(-1, 0, 1, 2, 9), run(4, 8, 33)]
    runs += [run(*usual, short=rng.choice(list(arrays))) for _ in "ab"]
    return Case(seed, arrays, writer.lines, runs, fastmath=rng.random() < 0.3)


def places(case):
    return ((case.lines, position) for position in reversed(range(len(case.lines))))


def smaller(lines, position, case):
    yield []


def runs_for(case, finding):
    return [finding.run]
