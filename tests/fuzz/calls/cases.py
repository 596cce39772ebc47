"""A generated kernel, with inner functions and generators that call each other.

Every function takes a depth `d`, which each call lowers, an integer `a`, an array `v` and a list `s`, and has
an integer `b`. All share the kernel's array `x` and its variable `count`. Numbers stay small.
"""

import random
from dataclasses import dataclass
from typing import NamedTuple

_CLASSES = (
    "IndexError",
    "ValueError",
    "ZeroDivisionError",
    "(KeyError, ValueError)",
    "LookupError",
    "Exception",
)


class Line(NamedTuple):
    text: str
    body: list = ()
    is_needed: bool = False


class Place(NamedTuple):
    """What a statement may do where it stands."""

    kind: str  # "kernel", "f" for a function, or "g" for a generator.
    number: int
    room: int = 2  # For nested blocks.
    in_loop: bool = False
    in_handler: bool = False
    may_yield: bool = True


@dataclass
class Case:
    seed: int
    lines: list
    runs: list

    @property
    def source(self):
        return f"import itertools\n\nimport numpy as np\n\n\ndef kernel(x, d, a):\n{_text(self.lines, 1)}"

    def shown(self):
        return self.source


def _text(lines, level):
    indent = "    " * level
    blocks = (
        f"{indent}{text}\n{_text(body, level + 1) if text[-1] == ':' else ''}" for text, body, _ in lines
    )
    return "".join(blocks) or f"{indent}pass\n"


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.functions, self.generators = self.pick(0, 1, 1, 2), self.pick(0, 1, 2)
        self.uses_lists, self.calls_left = self.pick(True, False), 0

    def pick(self, *choices):
        return self.rng.choice(choices)

    def number(self):
        simple = self.pick("a", "b", "d", "count", str(self.rng.randrange(5)), "int(v[0])", "int(x[a % 4])")
        lookup = "{0: 1, 1: 5}[b % 3]" if self.uses_lists else "6 % (b % 4)"
        risky = "int(x[b % 6])", "9 // (a % 3)", "int(v[a % 3])", lookup
        return self.pick(simple, simple, f"({simple} * 3 + {self.pick('a', 'b')}) % 11", self.pick(*risky))

    def arguments(self):
        return f"d - 1, {self.number()}, {self.pick('v', 'v', 'v[1:]', 'x[a % 3 :]', 'v + 1', 'v[::-1]')}, s"

    def items(self, place):
        """Generators loop only over earlier ones."""
        count = place.number if place.kind == "g" else self.generators
        return count and f"g{self.rng.randrange(count)}({self.arguments()})"

    def block(self, place, most=3):
        return [line for _ in range(self.rng.randint(1, most)) for line in self.statement(place)]

    def statement(self, place):
        rules = [self.plain] * 3 + [self.call, self.call, self.jump, self.consumption]
        rules += [self.compound, self.attempt] * (2 * (place.room > 0))
        rules += [self.production] * (4 * (place.kind == "g" and place.may_yield))
        return self.pick(*rules)(place) or self.plain(place)

    def plain(self, place):
        value = self.number()
        forms = [f"a = {value}", f"b = (b + {value}) % 13", f"count = (count * 3 + {value}) % 1009"] * 2
        forms += [f"x[b % 5] = {value}", f"v[0] = {value}", f"v = np.full(2, {value})", "v = v.copy()"]
        forms += ["x[:2] = x[v[:1] % 6]", "x[v % 5] = a", "x[v % 5] += 1"]
        forms += [f"s.append({value})", "b = s.pop()", "s = [b]", "s = s[-2:] + [a]"] * self.uses_lists
        return [Line(self.pick(*forms))]

    def call(self, place):
        if not self.functions or not self.calls_left or place.kind == "g":
            return None
        self.calls_left -= 1
        targets = self.pick("b, v, s", "a, _, _", "b, _, s", "_, v, _")
        return [Line(f"{targets} = f{self.rng.randrange(self.functions)}({self.arguments()})")]

    def jump(self, place):
        jumps = ["raise ValueError(a)", "raise KeyError", "assert b != 3"] + ["raise"] * (
            4 * place.in_handler
        )
        jumps += ["break", "continue"] * (2 * place.in_loop) + [_ending(place)] * 2
        return [Line(f"if {self.number()} % 3 == 0:", [Line(self.pick(*jumps))])]

    def production(self, place):
        again = f"g{self.rng.randint(0, place.number)}({self.arguments()})"
        return [
            Line(self.pick(*[f"yield {self.number()}"] * 3, f"yield from {again}", "yield from range(a % 3)"))
        ]

    def consumption(self, place):
        if not (items := self.items(place)) or not self.calls_left:
            return None
        self.calls_left -= 1
        inner = place._replace(room=place.room - 1, in_loop=True)
        return self.pick(
            [Line(f"for a in {items}:", self.block(inner, 2))],
            [Line(f"for a in {items}:", self.block(inner, 2))],
            [Line(f"for b, a in zip(range(3), {items}):", self.block(inner, 2))],
            [Line(f"b = sum({items}) % 13")],
            [Line(f"b = max(itertools.islice({items}, 2), default=0)")],
            [Line(f"items = {items}; a = next(items, 1); b = next(items, 2); del items")],
        )

    def compound(self, place):
        inner = place._replace(room=place.room - 1)
        if self.pick(True, False):
            return [Line(f"for b in range({self.number()} % 3):", self.block(inner._replace(in_loop=True)))]
        return [Line(f"if {self.number()} % 2:", self.block(inner), True), Line("else:", self.block(inner))]

    def attempt(self, place):
        clauses = self.pick(0, 1, 1, 2)
        cleans_up = not clauses or self.pick(True, False, False)
        inner = place._replace(room=place.room - 1, may_yield=place.may_yield and not cleans_up)
        lines = [Line("try:", self.block(inner), True)]
        for name in self.rng.sample(_CLASSES, clauses):
            lines.append(Line(f"except {name}:", self.block(inner._replace(in_handler=True), 2), True))
        if clauses and self.pick(True, False, False):
            lines.append(Line("else:", self.block(inner, 1)))
        return lines + [Line("finally:", self.block(inner._replace(in_handler=False), 2), True)] * cleans_up

    def definition(self, kind, number):
        place, self.calls_left = Place(kind, number), 2
        # A generator that shares a variable cannot be advanced by steps, so most have their own.
        first = "count = 0" if kind == "g" and self.rng.random() < 0.8 else "nonlocal count"
        start = [Line(first, (), True), Line("b = 1", (), True)]
        start.append(Line("if d <= 0:", [Line(_ending(place), (), True)], True))
        last = Line("yield b" if kind == "g" else _ending(place), (), True)
        body = [*start, *self.block(place), *(self.call(place) or ()), last]
        return Line(f"def {kind}{number}(d, a, v, s):", body, True)


def _ending(place):
    return {"g": "return", "f": "return b, v, s"}.get(place.kind, "return a, b, count, v, len(s)")


def generate(seed):
    writer, place = _Writer(seed), Place("kernel", 0)
    lines = [Line(f"b, count, v, s = 2, 0, x[1:] * 1, {'[1]' if writer.uses_lists else '()'}", (), True)]
    lines += [writer.definition("g", k) for k in range(writer.generators)]
    lines += [writer.definition("f", k) for k in range(writer.functions)]
    writer.calls_left = 3
    lines += [*(writer.consumption(place) or ()), *(writer.call(place) or ()), *writer.block(place, 2)]
    runs = [(writer.pick(2, 3, 4, 5), writer.rng.randrange(12)) for _ in range(8)]
    return Case(seed, [*lines, Line(_ending(place), (), True)], runs)


def places(case):
    def within(lines):
        for position in reversed(range(len(lines))):
            yield lines, position
            yield from within(lines[position].body) if position < len(lines) else ()

    return within(case.lines)


def smaller(lines, position, case):
    return [] if lines[position].is_needed else [[]]


def runs_for(case, finding):
    return [finding.run]
