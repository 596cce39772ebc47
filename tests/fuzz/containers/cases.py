"""A generated program, and the ways in which it can be made smaller."""

import random
import re
from dataclasses import dataclass

from fuzz.containers.grammar import COMPOUND, EXPRESSIONS, STATEMENTS, VARIABLES
from fuzz.shrinking import places_in
from fuzz.trees import Tree

_PREAMBLE = """import bisect, copy, heapq, itertools
from collections import Counter, OrderedDict, defaultdict, deque
import numpy as np
"""
_HOLE = re.compile(r"\$(\w)")


@dataclass
class Case:
    seed: int
    body: Tree
    given: set  # The variables that are arguments.
    runs: list  # Each is the contents of `x`.

    @property
    def source(self):
        named = set(re.findall(r"\b\w\b", str(self.body)))
        used = [name for name in VARIABLES if name in named]
        parameters = [name for name in used if name in self.given]
        own = "".join(f"    {name} = {VARIABLES[name]}\n" for name in used if name not in self.given)
        values = ", ".join(["x", *map(VARIABLES.get, parameters)])
        return (
            f"{_PREAMBLE}\ndef arguments(x):\n    return [{values}]\n"
            f"\ndef kernel({', '.join(['x', *parameters])}):\n    i = total = steps = 0\n{own}{self.body}\n"
            f"    return {', '.join(['total', *used])},\n"
        )

    def shown(self):
        return f"{self.source}# x in {self.runs}"


def _filled(rng, kind, templates, depth):
    template = rng.choice(templates)
    while depth <= 0 and set(_HOLE.findall(template)) - {"K"}:
        template = rng.choice(templates)
    parts = [
        _block(rng, depth - 1, 2) if hole == "S" else _filled(rng, hole, EXPRESSIONS[hole], min(depth, 2) - 1)
        for hole in _HOLE.findall(template)
    ]
    return Tree(kind, _HOLE.sub("{}", template.replace("{", "{{").replace("}", "}}")), parts)


def _block(rng, depth, most):
    choices = (
        COMPOUND if depth > 1 and rng.random() < 0.4 else STATEMENTS for _ in range(rng.randint(1, most))
    )
    return Tree("block", "", [_filled(rng, "statement", each, max(depth, 1)) for each in choices])


def generate(seed):
    rng = random.Random(seed)
    given = {name for name in VARIABLES if rng.random() < 0.3}
    runs = [[rng.randint(-3, 6) for _ in range(length)] for length in (9, 4)]
    return Case(seed, _block(rng, 3, 4), given, runs)


def runs_for(case, finding):
    return [finding.run]


def places(case):
    return places_in(case.body)


def smaller(items, position, case):
    """Lists to put in the item's place."""
    item = items[position]
    if item.kind == "statement":
        return [[], *(part.parts for part in item.parts if part.kind == "block")]
    return [[part] for part in item.walk() if part is not item and part.kind == item.kind != "block"]
