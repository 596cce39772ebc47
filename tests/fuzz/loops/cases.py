"""A generated program, with the calls to make of it."""

import re
from dataclasses import dataclass

from fuzz.loops import carried, idioms, statements, vectors
from fuzz.loops.arguments import Parameter, Run
from fuzz.loops.drafts import SIZES, Draft
from fuzz.trees import Tree, statement

_PREAMBLE = "import math\n\nimport numpy as np\n\nimport surefold as sf"
_AROUND_WIDTHS = (4, 8, 16, 16, 32, 32, 48, 64, 64, 80, 128, 144)
_AROUND_BLOCKS = (256, 512, 1024, 2048, 4096, 8192)
_TEMPERS = ("calm", "spiked", "spiked", "mixed", "wild", "flat")
_OPENERS = {
    statements.loop: 24,
    idioms.idiom: 12,
    carried.seeming_dependence: 4,
    vectors.whole_array: 4,
    statements.nest: 2,
    statements.rows_with_scratch: 2,
    statements.rows_in_two_passes: 2,
    statements.rows_that_wait: 2,
    statements.triangle: 1,
    statements.time_loop: 1,
    vectors.statistics: 1,
    None: 2,  # Any statement.
}


@dataclass
class Case:
    seed: int
    helpers: list
    body: Tree
    declared: list  # Parameters, some of which the body may not name.
    openings: list  # "sizes" takes them from the arrays; "asserts" tells the prover that the arrays match.
    runs: list
    exact: bool  # Whether the "python" device must give the same bits.
    portable: bool  # Whether a GPU must, which it need not if floats may be scatter-added.

    @property
    def parameters(self):
        named = set(re.findall(r"\w+", str(self.body) + " n m k" * ("asserts" in self.openings)))
        used = [parameter for parameter in self.declared if parameter.name in named]
        measured = {axis for p in used for axis in p.axes} if "sizes" in self.openings else ()
        return [parameter for parameter in used if parameter.name not in measured]

    @property
    def source(self):
        names = ", ".join(parameter.name for parameter in self.parameters)
        kernel = f"def kernel({names}):\n{''.join(self._opening())}{self.body}\n"
        called = [text for text in map(str, self.helpers) if re.search(r"helper\d+\(", text)[0] in kernel]
        return "\n\n\n".join([_PREAMBLE, *called, kernel])

    def shown(self):
        parameters = ("  " + " ".join(map(str, filter(None, parameter))) for parameter in self.parameters)
        return "\n".join([*parameters, self.source[self.source.index("def ") :]])

    def _opening(self):
        axes = [(f"{p.name}.shape[{n}]", axis) for p in self.parameters for n, axis in enumerate(p.axes)]
        if "sizes" in self.openings:
            first = {axis: size for size, axis in reversed(axes) if axis in "nmk"}
            yield from (f"    {axis} = {size}\n" for axis, size in first.items())
        if "asserts" in self.openings:
            yield from (f"    assert {size} == {SIZES[axis]}\n" for size, axis in axes if axis in SIZES)


def generate(seed):
    d = Draft(seed)
    while True:
        write = d.rng.choices(list(_OPENERS), _OPENERS.values())[0]
        statements.add_statement(d, write)
        if d.budget <= 1 or d.chance(0.5):
            break
    last = [value for value in d.unread() if str(value) not in map(str, d.results.parts)]
    last += [vectors.array_result(d)] if d.chance(0.08) else []
    lines = d.scope.lines
    if any(d.results is part for line in lines for part in line.walk()):
        lines.append(statement("return {0}", d.results))  # Every return must give the same types.
    else:
        lines.append(statement("return {0}", Tree("items", "", d.results.parts + last)))
    sizes = [Parameter(name, "int") for name in "nmk"]
    openings = ["sizes"] * d.chance(0.75) + ["asserts"] * d.chance(0.5)
    body, exact = Tree("block", "", lines), not d.regroups
    portable = exact or not d.scatters
    return Case(seed, d.helpers, body, sizes + d.parameters, openings, _runs(d), exact, portable)


def _runs(d):
    def run(n, m, temper=None):
        return Run(d.rng.randrange(2**32), n, m, temper or d.pick(*_TEMPERS))

    def near(sizes):
        return d.pick(*sizes) + d.pick(-1, 0, 0, 1, 2, 3, 7)

    longest = (5000,) if d.may_be_quadratic else (9000, 17000, 33000)  # Or it would pass for a hang.
    return [
        run(near(_AROUND_WIDTHS), d.pick(2, 3, 5), "calm"),
        run(near(_AROUND_WIDTHS), d.pick(2, 4)),
        run(near(_AROUND_WIDTHS[:5]), near((8, 16, 32))),
        run(d.pick(0, 1, 2, 3, 5), d.pick(0, 1, 2, 70)) if d.chance(0.25) else run(near((16, 64)), 3),
        run(near(_AROUND_BLOCKS[:1]), d.pick(2, 3)),
        run(near(_AROUND_BLOCKS[:2]), d.pick(2, 3, 7)),
        run(near(_AROUND_BLOCKS[:3]), d.pick(3, 7, 17, 67)),
        run(near(_AROUND_BLOCKS), d.pick(2, 3, 5)),
        run(d.pick(*longest) + d.pick(0, 1, 77), d.pick(2, 3), d.pick("calm", None)),
    ]
