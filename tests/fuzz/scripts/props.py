"""What a script may name. Each starts by importing all of this."""

import array  # noqa: F401
import copy  # noqa: F401
import enum
import functools
import itertools  # noqa: F401
import math
import operator  # noqa: F401
import random
import types
from dataclasses import dataclass, field
from functools import partial  # noqa: F401
from typing import NamedTuple

import numpy as np
import pandas as pd  # noqa: F401
from numpy import inf, nan
from numpy.lib.stride_tricks import sliding_window_view  # noqa: F401

from surefold import wrapping  # noqa: F401


def data(seed, shape, dtype, odd=False):
    """Small multiples of a half, whose sums and products are exact. `odd` adds a NaN or an infinity."""
    rng, dtype = random.Random(seed), np.dtype(dtype)
    values = [rng.randint(-6, 9) for _ in range(math.prod(shape))]
    if dtype.kind == "c":
        values = [complex(value, rng.randint(-3, 3)) for value in values]
    if dtype.kind == "b":
        values = [value > 1 for value in values]
    if dtype.kind == "f":
        values = [value / 2 for value in values]
        if odd and values:
            values[rng.randrange(len(values))] = rng.choice([nan, nan, inf, -inf])
    return np.array(values, dtype).reshape(shape)


_FIELDS = [("n", "i4"), ("x", "f8"), ("y", "f4"), ("pair", "f8", 2), ("inner", [("k", "i8"), ("z", "c16")])]
PACKED, ALIGNED = np.dtype(_FIELDS), np.dtype(_FIELDS, align=True)


def table(seed, count, dtype):
    made = np.zeros(count, dtype)
    columns = [made[name] for name in ("n", "x", "y", "pair")] + [made["inner"][name] for name in "kz"]
    for k, column in enumerate(columns):
        column[...] = data(6 * seed + k, column.shape, column.dtype)
    return made


def laid_out(x, layout):
    """The same values, lying in memory in another way."""
    if layout == "fortran":
        made = np.zeros(x.shape, x.dtype, order="F")
    elif layout == "rotated":
        made = np.moveaxis(np.zeros(x.shape[1:] + x.shape[:1], x.dtype), -1, 0)
    elif layout == "padded":
        made = np.zeros((*x.shape[:-1], x.shape[-1] + 2), x.dtype)[..., 1:-1]
    elif layout == "unaligned":
        made = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    else:
        step = {"reversed": -1, "strided": 2, "readonly": 1}[layout]
        made = np.zeros([abs(step) * n for n in x.shape], x.dtype)[(slice(None, None, step),) * x.ndim]
    made[...] = x
    made.flags.writeable = layout != "readonly"
    return made


LAYOUTS = ("fortran", "fortran", "rotated", "padded", "reversed", "strided", "unaligned", "readonly")


class Rod:
    gain = 2

    def __init__(self, u, k):
        self.u, self.k = u, k

    @property
    def energy(self):
        return self.u.sum()

    @property
    def tail(self):
        return self.u[1:]

    @property
    def doubled(self):
        return self.u * 2

    def cool(self, by=1):
        self.u[...] -= by

    def scaled(self, v, *, shift=0):
        return v * self.gain + self.k + shift

    @staticmethod
    def mirrored(v):
        return -v

    @classmethod
    def gained(cls, v):
        return v * cls.gain

    def __call__(self, v):
        return v + self.k


class Bar(Rod):
    gain = 3

    @property
    def energy(self):
        return self.u.max()

    def scaled(self, v, *, shift=1):
        return Rod.scaled(self, v, shift=shift) - 1


@dataclass(frozen=True)
class Venue:
    """All are equal, whatever their fees."""

    name: str
    fee: float = field(compare=False)


class Tank:
    """Scripts make and change these."""

    def __init__(self, level, below=None):
        self.level, self.below, self.fills = level, below, 0

    def fill(self, amount):
        self.fills += 1
        if self.level + amount < 0:
            raise ValueError("the tank would be less than empty")
        self.level += float(amount)


@dataclass(frozen=True, order=True)
class Spot:
    x: float
    y: float

    def __add__(self, other):
        return Spot(self.x + other.x, self.y - other.y)


class Point(NamedTuple):
    x: float
    y: float

    @property
    def total(self):
        return self.x + self.y

    def moved(self, by):
        return Point(self.x + by, self.y - by)


class Vector(NamedTuple):
    """Its operators are not a tuple's."""

    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor)

    def __eq__(self, other):
        return self.x == other.x

    def __lt__(self, other):
        return self.y < other.y


class Mode(enum.Enum):
    ADD = 1
    SCALE = 2
    PLUS = ADD

    def apply(self, v):
        return v + 1 if self is Mode.ADD else v * 2


class Level(enum.IntEnum):
    OFF = 0
    LOW = 1
    HIGH = 2


def affine(v, gain=1, *, shift=0):
    return v * gain + shift


def adder(k):
    def add(v):
        return v + k

    return add


def bump(x, by=1):
    x += by


def _overwrite(x, *_):
    x[...] = 1
    return x


@functools.wraps(np.abs, ("__name__",), ())
def not_abs(v):
    return v - 1


# Functions that have the names of NumPy's readers, and write.
own = types.SimpleNamespace(clip=_overwrite, sum=_overwrite, abs=_overwrite, where=_overwrite)
