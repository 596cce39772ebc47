"""A program that is being written: its parameters, its scopes, and the table of rules that write it."""

import random
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from fuzz.loops.arguments import INTEGERS, LAYOUTS, Parameter
from fuzz.trees import Tree, tree

FLOATS = ("float32", "float64")
COMPLEXES = ("complex64", "complex128")
LONG_AXES = "nhdef"
SIZES = {"n": "n", "m": "m", "k": "k", "c": "3", "h": "(n * 2 // 3)", "d": "(2 * n)", "f": "(n * m)"}

RULES = defaultdict(list)


def rule(weight, *families):
    """Registers a way to write an expression of these kinds, or a "statement". It may decline with None."""

    def register(write):
        for family in families:
            RULES[family].append((write, weight))
        return write

    return register


def kind_of(dtype):
    return "int" if dtype in INTEGERS else dtype


class Index(NamedTuple):
    """A loop's variable."""

    name: str
    axis: str  # What it is a valid position on, if anything.
    margin: bool = False  # Whether its neighbours are valid too.


class Accumulator(NamedTuple):
    name: str
    kind: str
    form: str  # The statement that combines into it.


@dataclass
class Scope:
    depth: int = 0  # How many loops enclose it.
    index: Index | None = None
    lines: list = field(default_factory=list)
    variables: list = field(default_factory=list)
    assignable: list = field(default_factory=list)
    arrays: list = field(default_factory=list)
    written: list = field(default_factory=list)  # Expressions, which later ones may repeat.
    accumulators: list = field(default_factory=list)  # Of the loop that is being written here,
    results: list = field(default_factory=list)  # and what becomes readable after that loop.


class Draft:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        # Each program favours a few rules and dtypes, so that rare ones get to meet each other.
        self._taste = defaultdict(lambda: rng.choice((0.02, 0.3, 1, 1, 4)))
        self._integers = rng.sample(INTEGERS, rng.choice((1, 1, 2, 3)))
        self.kinds = rng.choice(
            [("int",)] * 5
            + [("float32",), ("float64",), FLOATS, ("int", "float32"), ("int", "float64"), ("int", *FLOATS)]
            + [rng.choice([("complex64", "float32"), ("complex128", "float64")])]
        )
        self.may_regroup = rng.random() < 0.12  # Whether it may scatter-add floats,
        self.regroups = False  # and whether it does. The "python" device adds those in another order.
        self.has_elementary = rng.random() < 0.12  # They are slow to compile.
        self.has_records = rng.random() < 0.12  # Whether it favours rows of a few fields.
        self.parameters = []
        self.helpers = []
        self.results = tree("items", "")
        self.scopes = [Scope()]
        self.in_helper = None  # Or the kind that it returns.
        self.sums_floats = self.scatters = False
        self.may_be_quadratic = False  # It reads a whole array's sum, perhaps in a loop.
        self.budget = rng.choice((2, 2, 3, 3, 4, 4, 6, 9, 13))  # Statements.
        self._unread = set()
        self._count = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def name(self, stem):
        self._count += 1
        return f"{stem}{self._count}"

    def apply(self, family, *args):
        """What a random rule of the family writes."""
        rules = RULES[family]
        weights = [weight * self._taste[write] for write, weight in rules]
        while True:
            made = self.rng.choices(rules, weights)[0][0](self, *args)
            if made is not None:
                return made

    def kind(self):
        return self.pick(*self.kinds)

    def dtype(self, kind):
        return self.pick(*self._integers) if kind == "int" else kind

    # Scopes

    @property
    def scope(self):
        return self.scopes[-1]

    @property
    def indices(self):
        return [scope.index for scope in self.scopes if scope.index]

    @property
    def in_long_loop(self):
        return self.in_helper or any(index.axis and index.axis in LONG_AXES for index in self.indices)

    @contextmanager
    def nested(self, index=None):
        self.scopes.append(Scope(self.scope.depth + bool(index), index))
        yield self.scope
        self.scopes.pop()

    def visible(self, attribute):
        return [item for scope in self.scopes for item in getattr(scope, attribute)]

    def define(self, kind, name):
        self.scope.variables.append(Tree(kind, name))
        self._unread.add(name)

    def variable(self, kind):
        found = [v for v in self.visible("variables") if v.kind == kind]
        if not found:
            return None
        chosen = self.pick(*found, *found[-2:], *[v for v in found if v.template in self._unread] * 3)
        self._unread.discard(chosen.template)
        self.may_be_quadratic |= chosen.template.endswith(".sum()")
        return chosen.copy()

    def unread(self):
        return [v.copy() for v in self.scope.variables if v.template in self._unread]

    # Parameters

    def number(self, kind):
        found = [p for p in self.parameters if not p.axes and p.name.startswith(f"{kind}_")]
        if not found or self.chance(0.3):
            dtype = self.pick("int", "int", self.dtype(kind)) if kind == "int" else kind
            found = [Parameter(self.name(f"{kind}_"), dtype)]
            self.parameters += found
        return self.pick(*found).name

    def array(self, kind, axes, role="input", fresh=0.25):
        """A parameter or a scratch array; often one that the program has used before."""
        roles = ("input", "output") if role == "input" and self.chance(0.15) else (role,)
        pool = self.parameters + self.visible("arrays") * 3
        found = [p for p in pool if (kind_of(p.dtype), p.axes) == (kind, axes) and p.role in roles]
        if found and not self.chance(fresh):
            return self.pick(*found)
        dtype = "int64" if kind == "int" and role == "output" and self.chance(0.35) else self.dtype(kind)
        layout = self.pick(*LAYOUTS)
        made = Parameter(self.name(role[0]), dtype, axes, role, layout)
        if role == "output" and layout == "broadcast":
            made = made._replace(layout="plain")
        twins = [p for p in self.parameters if p[1:3] == made[1:3] and p.layout == "plain"]
        twins = [p for p in twins if not p.overlaps and not p.indexes]
        if twins and self.chance(0.12):
            made = made._replace(overlaps=self.pick(*twins).name, shift=self.pick(0, 0, 0, 1, 5))
        self.parameters.append(made)
        return made

    def positions(self, axes, onto, role="indices"):
        found = [p for p in self.parameters if (p.axes, p.indexes, p.role) == (axes, onto, role)]
        if not found:
            dtype = self.pick("int64", "int64", "int32", "uint32", "uint64")
            layout = self.pick("plain", "plain", "strided")
            found = [Parameter(self.name(role[:2] + "_"), dtype, axes, role, layout, onto)]
            self.parameters += found
        return found[0].name

    def own_axes(self):
        """Those of the enclosing loops, with at most one that is long."""
        own = dict.fromkeys(index.axis for index in self.indices if index.axis)
        long = [axis for axis in own if axis in LONG_AXES]
        return "".join(axis for axis in own if axis not in long[:-1])

    def axes(self):
        """Of an array that suits the enclosing loops."""
        own = [index.axis for index in self.indices if index.axis]
        if not own:
            return self.pick("n", "n", "m", "k")
        if self.has_records and own[0] == "n" and self.chance(0.7):
            return "nc"
        if self.chance(0.1):
            return self.pick("k", "c", own[-1] + "c") if own[-1] in "nm" else "k"
        if (scratch := self.visible("arrays")) and self.chance(0.35):
            return self.pick(*scratch).axes
        distinct = self.own_axes()
        pair = distinct[::2] if len(distinct) == 3 and self.chance(0.6) else distinct[-2:]
        return self.pick(pair, pair, pair, pair[::-1], own[-1], own[0])
