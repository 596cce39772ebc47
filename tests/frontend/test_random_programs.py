"""Random mixes of views, unevaluated arrays, writes and control flow must mean what they do in NumPy."""

import os
import random

import numpy as np
import pytest
from frontend.agreement import agree

SEEDS = range(*map(int, os.environ.get("SUREFOLD_PROGRAMS", "0:8").split(":")))
NAMES = "abcd"
HEADER = """
def bump(x):
    x[0] += 1
    return x[-1]

def doubled(x):
    return x * 2

def either(x, y, flag):
    if flag > 0:
        return x
    return y + 1

def program(a, b, s):
    c, d = a[::-1], b + 1
"""


class Writer:
    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def name(self):
        return self.pick(NAMES)

    def array(self, depth=2):
        if not depth:
            return self.name() + self.pick(["", "", "", "[::-1]", "[:]"])
        x, y = self.array(depth - 1), self.array(self.pick(range(depth)))
        forms = [x, x, f"({x} + {y})", f"({x} - {y})", f"({x} + {self.number(0)})", f"doubled({x})"]
        return self.pick(
            [*forms, f"either({x}, {y}, s)", f"({x} if s > 2 else {y})", f"({x} + bump({self.name()}))"]
        )

    def number(self, depth=1):
        x = self.array(depth)
        return self.pick(["s", f"{x}[1]", f"{x}.sum() % 7", f"{x}[{self.name()} > 2].sum() % 5"])

    def block(self, depth, count, in_loop=False):
        return [line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        x, y = self.name(), self.name()
        kind = self.pick(range(13 if depth else 10))
        if kind >= 10:
            head = self.pick(
                ["for _ in range(2):", "for _ in range(int(s) % 3):", f"if {self.number(0)} > 1:"]
            )
            return [head, *(" " + line for line in self.block(depth - 1, 3, in_loop or head[0] == "f"))]
        return [
            lambda: [f"{x} = {self.array()}"],
            lambda: [
                f"t = {self.array(1)}",
                *self.statement(0, False),
                self.pick(["s = t.sum() % 9", f"{x}[:] = t"]),
            ],
            lambda: [f"{x}[1:] = {self.array()}[:-1]"],
            lambda: [f"{x} {self.pick('+-')}= {self.array(1)}"],
            lambda: [f"{x}, {y} = {self.array(self.pick([0, 1]))}, {self.array(0)}"],
            lambda: [f"m = {y} > 3", f"{x}[m] = {self.number(0)}", f"{self.name()}[m] -= {self.name()}[m]"],
            lambda: [f"s = {self.number()}"],
            lambda: [f"{x}[:2], {y}[2] = {self.array(1)}[1:3], {self.number(0)}"],
            lambda: [f"{x}[{self.array(1)} > 1] += 1"],
            lambda: [f"if s > 4: {self.pick(['break', 'continue']) if in_loop else f'bump({x})'}"],
        ][kind]()


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_numpy(module_from, seed):
    lines = [*Writer(seed).block(2, 4), "return a, b, c, d, s"]
    text = HEADER + "".join(f"    {line}\n" for line in lines)
    print(text)
    for s in (0.0, 5.0):
        agree(module_from(text).program, np.arange(5.0), np.array([3.0, 0, 4, -1, 7]), np.float64(s))
