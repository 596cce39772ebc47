"""Random integer expressions, against CPython's own integers."""

import ast
import linecache
import os
import random

import numpy as np
import pytest
from samples import INTEGERS, MAX, MIN, layouts, on_every_schedule, sample

import surefold as sf

CONSTANTS = [0, 1, 2, 3, 7, -1, -5, 100, 255, 256, 2**31, 2**32 - 1, 2**40 + 1, MAX, MIN, 2**64 - 1]


def expression(rng, depth):
    if depth == 0:
        return rng.choice(["a", "a", "b", "b", "k", f"({rng.choice(CONSTANTS)})"])
    x, y, z = (expression(rng, rng.randrange(depth)) for _ in range(3))
    forms = [f"{x} {symbol} {y}" for symbol in ("+", "-", "*", "//", "%", "&", "|", "^")]
    forms += [
        f"-{x}",
        f"abs({x})",
        f"min({x}, {y})",
        f"max({x}, {y})",
        f"{x} << ({y} & 7)",
        f"{x} >> ({y} & 127)",
    ]
    forms += [
        f"{x} if {y} {rng.choice(['<', '<=', '==', '!='])} {z} else {y}",
        f"{x} // {rng.choice([3, 8, -7])}",
    ]
    forms += [
        f"({x} * {y} + {z}) & {rng.choice([255, 2**20 - 1, 2**64 - 1])}",
        f"{x} * {y} % {z}",
        f"{x} * {y} >> 64",
    ]
    return f"({rng.choice(forms)})"


def defined(text, name, k):
    source = f"def fn(a, b):\n    return {text}\n"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    scope = {"k": k}
    exec(compile(source, name, "exec"), scope)
    return scope["fn"]


class Watcher(ast.NodeTransformer):
    def visit(self, node):
        node = self.generic_visit(node)
        watched = isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call)
        return ast.Call(ast.Name("watch", ast.Load()), [node], []) if watched else node


def python_outcomes(text, a, b, k):
    """For each element, its value or exception type, and whether any value on the way left int64."""
    code = compile(ast.fix_missing_locations(Watcher().visit(ast.parse(text, mode="eval"))), "", "eval")
    for left, right in zip(a.tolist(), b.tolist(), strict=True):
        seen = []
        try:
            value = eval(
                code, {"a": left, "b": right, "k": k, "watch": lambda v, seen=seen: seen.append(v) or v}
            )
        except ZeroDivisionError:
            value = ZeroDivisionError
        yield value, any(not MIN <= v <= MAX for v in seen)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SUREFOLD_TEST_EXPRESSIONS", 100))))
def test_a_map_is_exact_or_raises(seed):
    rng = random.Random(seed)
    text, k = expression(rng, rng.randint(1, 3)), rng.choice(CONSTANTS)
    fn, dtype = defined(text, f"<expression {seed}>", k), np.dtype(rng.choice(["int64", "int64", *INTEGERS]))
    dtypes, layout = [rng.choice(INTEGERS) for _ in range(2)], rng.random() < 0.2
    for small in (True, False):
        a, b = (sample(each, 400, seed + n, small) for n, each in enumerate(dtypes))
        outcomes = list(python_outcomes(text, a, b, k))
        fits = [
            v is not ZeroDivisionError and np.iinfo(dtype).min <= v <= np.iinfo(dtype).max
            for v, _ in outcomes
        ]
        easy = [i for i, (_, wide) in enumerate(outcomes) if fits[i] and not wide]
        hard = [i for i in range(len(a)) if i not in easy]

        def run(places, a=a, b=b):
            x, y = (list(layouts(values[places]))[layout] for values in (a, b))
            return on_every_schedule(lambda: sf.map(fn, x, y, dtype=dtype)).tolist()

        assert run(easy) == [outcomes[i][0] for i in easy], text
        for i in hard[:20]:
            places = [*easy[:37], i, *easy[:90]]
            try:
                assert run(places) == [outcomes[p][0] for p in places], text
            except (OverflowError, ZeroDivisionError) as error:
                assert f"element {len(easy[:37])}\n" in f"{error}\n", text
                assert outcomes[i][1] or isinstance(error, ZeroDivisionError) == (
                    outcomes[i][0] is ZeroDivisionError
                )


@pytest.mark.parametrize(
    "text",
    [
        "(a * 0x9E3779B97F4A7C15 + b) & 0xFFFFFFFFFFFFFFFF",
        "((a << 40) ^ (a * b * b - k)) & 0xFFFFFFFF",
        "(a * b) & (k - 1)",
        "a * b % (b | 1)",
        "(a * b + a) % k",
        "a * b >> 64",
    ],
)
def test_hashes_and_modular_products_are_never_limited(text):
    fn = defined(text, f"<{text}>", 2**61 - 1)
    a, b = sample("uint64", 1000, 1), sample("uint64", 1000, 2)
    assert sf.map(fn, a, b, dtype=np.uint64).tolist() == list(map(fn, a.tolist(), b.tolist()))
