"""Classes of the kinds that users pass to kernels."""

import collections
import copy
import enum
import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Tank:
    leak = 0.5

    def __init__(self, *levels):
        self.levels = np.array(levels)
        self.__secret = 7

    @property
    def volume(self):
        return self.levels.sum()

    @functools.cached_property
    def first(self):
        return self.levels[0]

    @staticmethod
    def twice(v):
        return 2 * v

    @classmethod
    def _make(cls, pair):
        return pair[0] * cls.leak

    def __len__(self):
        return len(self.levels)

    def __getitem__(self, i):
        return self.levels[i]

    def __contains__(self, v):
        return v in self.levels

    def secret(self):
        return (lambda: self.__secret)()


class Wrapper:
    def __init__(self, inner):
        self.inner = inner
        self.options = {"gain": 3}

    def __getattr__(self, name):
        if name == "inner":
            raise AttributeError(name)
        return getattr(self.inner, name)

    @property
    def gain(self):
        return self.options["gain"]

    def __deepcopy__(self, memo):
        return Wrapper(copy.deepcopy(self.inner))


class Options(dict):
    __getattr__ = dict.get

    def __deepcopy__(self, memo):
        return Options(self)


class Total:
    def __get__(self, instance, owner):
        return 1.0 if instance is None else instance.levels.sum()


class Described(Tank):
    total = Total()


class Intercepting(Tank):
    def __getattribute__(self, name):
        return super().__getattribute__(name)


@dataclass
class Site:
    name: str
    rent: float = field(compare=False)


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2

    @property
    def doubled(self):
        return self.value * 2

    def above(self, other):
        return self > other


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2
    RUN = 4


class Option(enum.Flag):
    NONE = 0
    A = 1
    B = 2


class Method(enum.StrEnum):
    MEAN = "mean"
    TOP = "top"


class Planet(enum.Enum):
    EARTH = (6.0, 2.0)

    def __init__(self, mass, radius):
        self.mass, self.radius = mass, radius

    @property
    def gravity(self):
        return self.mass / self.radius**2


class Metres(float):
    def feet(self):
        return self * 3.25


class Modular(int):
    def __add__(self, other):
        return Modular((int(self) + other) % 7)


class Caseless(str):
    __slots__ = ()

    def __eq__(self, other):
        return other in ("ab", "AB")

    __hash__ = None


class Pair(NamedTuple):
    a: float
    b: float = 5.0

    def __eq__(self, other):
        return bool(self[0] == other[0])

    def __gt__(self, other):
        return bool(self[1] > other[1])

    def __rmul__(self, k):
        return Pair(k * self.a, k * self.b)


class Summed(tuple):
    __slots__ = ()

    def __add__(self, other):
        return self[0] + other[0]


class Scaled(collections.namedtuple("Scaled", "v")):
    scale = 1


def scaled(v, scale):
    made = Scaled(v)
    made.scale = scale
    return made
