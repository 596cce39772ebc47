"""Random small loop nests, and what CPython does on them: an oracle that shares nothing with the prover."""

import importlib.util
import itertools
import random
import sys
from collections import defaultdict

import numpy as np

PRECONDITIONS = [
    "len(a) == len(b)",
    "0 <= n <= len(a)",
    "n == len(a)",
    "m >= 1",
    "0 <= m < len(a)",
    "n >= 0 and m >= 0 and len(a) == n * m",
    "len(a) >= 2",
    "len(b) >= n",
    "len(a) % 2 == 0",
    "len(p) == len(a)",
]
RANGES = [
    "len(a)",
    "len(a)",
    "n",
    "n",
    "1, len(a)",
    "len(a) - 1",
    "1, len(a) - 1",
    "m, n",
    "len(a) // 2",
    "0, len(a), 2",
    "len(a) - 1, -1, -1",
    "min(len(a), len(b))",
    "len(p)",
]
INNER_RANGES = [
    "m",
    "m",
    "2",
    "i",
    "i + 1, len(a)",
    "max(0, i - 1), min(len(a), i + 2)",
    "p[i], p[i] + 2",
    "c",
]
INDICES = """
    {v}; {v}; {v}; {v} + 1; {v} - 1; {v} + {w}; {v} - {w}; 2 * {v}; 2 * {v} + 1; {v} // 2; {v} % 2
    {v} * m + {w}; {v} * m; {v} + m; len(a) - 1 - {v}; -{v}; -1; 0; m; c; c; d; c - 1; (c + d) // 2
    {v} % len(a); p[{v}]; min({v} + 1, len(a) - 1); max({v} - 1, 0); abs({v} - m); {v} & 3; {v} & m
    {v} >> 1; {v} // m; {v} % m; ({v} if {v} < m else m); {v} * {v}; {v} * ({v} + 1) // 2 + {w}
    p[c]; p[0]; b[{v}] + {v}; clamp({v} + m, len(a))
"""
CONDITIONS = """
    {e} < len(a); 0 <= {e} < len(a); {v} > 0; {v} % 2 == 0; {v} != m; {v} < m; c < d; b[{v}] > 0; m > 1
    {v} == 0 or {v} > 2; c < len(a); not {e} >= n; 0 <= p[0] < len(a)
"""
UPDATES = """
    c += 1; c += 1; c -= 1; c += m; d -= 1; d += 2; c = {v}; d = {e}; c, d = d, c; c = (c + d) // 2 + 1
    a, b = b, a; c = max(c, {v}); d = min(d, {e})
"""
HEADER = """import surefold as sf
def clamp(k, size):
    if k < 0:
        return 0
    if k >= size:
        return size - 1
    return k
def nest(a, b, p, n, m):"""
WHILE_CONDITIONS = ["c < d", "c < len(a)", "c <= d", "d > 0", "c != d", "c < n and d > 0"]
MOST_STEPS = 3000


def options(text):
    return [option.strip() for option in text.replace("\n", ";").split(";") if option.strip()]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = HEADER.splitlines()
        self.has_state = self.random.random() < 0.45
        for condition in self.random.sample(PRECONDITIONS, self.random.randint(1, 3)):
            self.add(1, f"assert {condition}")
        self.add(
            1, f"c, d, s = {self.pick(['0', '0', '1', 'm'])}, {self.pick(['len(a)', 'len(a) - 1', 'n'])}, 0"
        )
        if self.has_state and self.random.random() < 0.4:
            self.loop_while(1, ["c", "d"])
        else:
            self.add(1, f"for i in {self.pick(['range', 'sf.prange', 'sf.prange'])}({self.pick(RANGES)}):")
            self.block(2, ["i"])
        if self.has_state:
            self.add(1, f"s += a[{self.pick(['c', 'c - 1', 'd', 'min(c, d)'])}]")
        self.add(1, "return s")

    def pick(self, choices):
        return self.random.choice(choices)

    def add(self, depth, text):
        self.lines.append("    " * depth + text)

    def filled(self, templates, names):
        index = self.pick(options(INDICES))
        return self.pick(options(templates)).replace("{e}", index).format(v=self.pick(names), w=names[-1])

    def loop_while(self, depth, names):
        self.add(depth, f"while {self.pick(WHILE_CONDITIONS)}:")
        self.add(depth + 1, self.pick(["c += 1", "d -= 1", "c += m", "d = (c + d) // 2", "d //= 2"]))
        self.block(depth + 1, names)

    def block(self, depth, names):
        for _ in range(self.random.randint(1, 2)):
            roll, index, array = self.random.random(), self.filled(INDICES, names), self.pick("aaaaabbp")
            if roll < 0.2 and depth < 4:
                self.add(depth, f"if {self.filled(CONDITIONS, names)}:")
                if self.random.random() < 0.3:
                    self.add(depth + 1, self.pick(["continue", "continue", "break", "return s"]))
                    continue
                self.block(depth + 1, names)
                if self.random.random() < 0.3:
                    self.add(depth, "else:")
                    self.block(depth + 1, names)
            elif roll < 0.35 and names == ["i"]:
                self.add(depth, f"for j in range({self.pick(INNER_RANGES)}):")
                self.block(depth + 1, ["i", "j"])
            elif roll < 0.38 and self.has_state and depth < 3:
                self.loop_while(depth, names)
            elif roll < 0.55 and self.has_state:
                self.add(depth, self.filled(UPDATES, names))
            elif roll < 0.7:
                self.add(depth, f"s += {array}[{index}]")
            elif roll < 0.75:
                self.add(depth, f"{array}[{index}] += {names[-1]} + 1")
            else:
                self.add(depth, f"{array}[{index}] = {names[0]} + 10")


def written(seed, folder, lines=None):
    """The nest as a function that has a source file."""
    path = folder / f"nest{seed}.py"
    path.write_text("\n".join(lines or Writer(seed).lines) + "\n")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.nest


def small_calls(seed):
    generator = random.Random(seed)
    for size, n, m in itertools.product(range(7), range(-1, 7), range(-1, 4)):
        for other in {size, generator.randrange(7)}:
            count = generator.choice([size, size, other])
            order = generator.sample(range(count), count)
            order = generator.choice([order, sorted(order), [generator.randint(-2, 6) for _ in order]])
            data = [generator.randint(-1, 1) for _ in range(other)]
            yield {"a": list(range(size)), "b": data, "p": order, "n": n, "m": m}


def as_arrays(call):
    return {name: np.array(v, np.int64) if isinstance(v, list) else v for name, v in call.items()}


class Endless(Exception):
    pass


class Watched(list):
    def __getitem__(self, index):
        value = super().__getitem__(index)
        self.run.touch(id(self), index % len(self), None)
        return value

    def __setitem__(self, index, value):
        changes = super().__getitem__(index) != value
        super().__setitem__(index, value)
        self.run.touch(id(self), index % len(self), changes)


class Run:
    """One call in CPython: how it ended, and which iterations of its outer `for` met on an element."""

    def __init__(self, function, call):
        self.arguments = {k: int(v) if np.ndim(v) == 0 else Watched(map(int, v)) for k, v in call.items()}
        for value in self.arguments.values():
            if isinstance(value, Watched):
                value.run = self
        self.result = self.error = self.line = None
        self._touches, self._steps, self._code = defaultdict(list), 0, function.__code__
        self._source = open(self._code.co_filename).read().splitlines()  # noqa: SIM115
        previous = sys.gettrace()
        sys.settrace(self._trace)
        try:
            self.result = function(**self.arguments)
        except Exception as error:
            self.error = type(error)
        finally:
            sys.settrace(previous)

    def _trace(self, frame, event, _):
        if frame.f_code is not self._code:
            return None
        if event == "line":
            self.line, self._frame, self._steps = frame.f_lineno, frame, self._steps + 1
            if self._steps > MOST_STEPS:
                raise Endless
        return self._trace

    def touch(self, array, element, changes):
        """`changes` is None for a read."""
        text = self._source[self.line - 1]
        if text.startswith(" " * 8) and "i" in self._frame.f_locals:
            combines = "] +=" in text
            self._touches[array, element].append((self._frame.f_locals["i"], changes, combines))

    def collides(self, excusing=False):
        """`excusing` leaves out combinations by `+=`, and writes that change nothing."""
        for touches in self._touches.values():
            writes = any(changes if excusing else changes is not None for _, changes, _ in touches)
            excused = excusing and all(combines for *_, combines in touches)
            if writes and not excused and len({i for i, *_ in touches}) > 1:
                return True
        return False
