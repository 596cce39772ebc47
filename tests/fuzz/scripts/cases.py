"""A generated script, and the ways in which it can be made smaller."""

import re
from dataclasses import dataclass

from fuzz.scripts.drafts import Draft, Input, is_numeric, setup_of
from fuzz.scripts.props import Spot, Tank
from fuzz.shrinking import places_in
from fuzz.trees import Tree

_PREAMBLE = "from fuzz.scripts.props import *"
_MOST_TRIES = 40


@dataclass
class Case:
    seed: int
    declared: list  # Inputs, some of which the body may not name.
    body: Tree
    results: Tree
    runs: list  # The values of `call`. One kernel serves them all, so that a stale guard shows.

    @property
    def inputs(self):
        named, used = set(re.findall(r"\w+", f"{self.body} {self.results}")), []
        for each in reversed(self.declared):
            if each.name in named:
                used.insert(0, each)
                named.update(re.findall(r"\w+", str(each.value)))
        return used

    @property
    def parameters(self):
        named = set(re.findall(r"\w+", f"{self.body} {self.results}"))
        return [each.name for each in self.declared if each.name in named and not each.is_global]

    @property
    def source(self):
        return f"{_PREAMBLE}\n\n\n{self._kernel()}"

    def shown(self):
        return f"{_PREAMBLE}\nfor call in {self.runs}: ...\n{setup_of(self.inputs)}{self._kernel()}"

    def _kernel(self):
        return f"def kernel({', '.join(self.parameters)}):\n{self.body}\n    return {self.results}\n"


def generate(seed):
    d = Draft(seed)
    length = d.pick(2, 3, 3, 4, 4, 5)
    for _ in range(_MOST_TRIES):
        if len(d.statements) < length and not d.has_failed:
            d.add_statement()
    body, results = Tree("block", "", d.statements), []
    for name in (name for statement in d.statements for name in statement.defines):
        # A variable that is not returned may be fused away, which has to be tested too.
        readers = [each for each in d.statements if re.search(rf"\b{name}\b", str(each))]
        if (name in d.rounded or _can_be_returned(d.values.get(name))) and (
            len(readers) < 2 or d.chance(0.6)
        ):
            results.append(Tree("result", name))
    runs = [0, 1] if not d.has_failed and d.bears_another_call() else [0]
    return Case(seed, d.inputs, body, Tree("items", "", results), runs)


def _can_be_returned(value):
    if isinstance(value, tuple | list):
        return all(map(_can_be_returned, value))
    return is_numeric(value) or hasattr(value, "__array__") or type(value) in (Spot, Tank)


def runs_for(case, finding):
    return [call for call in case.runs if call <= finding.run]


def places(case):
    for position in reversed(range(len(case.results.parts))):
        yield case.results.parts, position
    yield from places_in(case.body)
    yield from ((case.declared, case.declared.index(each)) for each in case.inputs)
    yield case.runs, 0


def smaller(items, position, case):
    """Lists to put in the item's place."""
    item = items[position]
    if items is case.runs:
        return [[]] * (len(items) > 1)
    if isinstance(item, Input):
        plainer = [[Input(item.name, part, item.is_global)] for part in item.value.parts]
        return plainer + [[Input(item.name, item.value)]] * item.is_global
    if item.kind == "statement":
        others = " ".join(str(part) for part in (*items, case.results) if part is not item)
        return [[]] * (not set(item.defines) & set(re.findall(r"\w+", others)))
    return [[]] if item.kind == "result" else [[part] for part in item.parts if part.kind == item.kind]
