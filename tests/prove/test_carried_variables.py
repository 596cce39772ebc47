"""Random loops that copy, swap and replace three variables: parallel or not, they give CPython's result."""

import random
import runpy

import numpy as np
import pytest

import surefold as sf

NAMES = "abc"


def statement(rng, depth):
    u, v = rng.sample(NAMES, 2)
    new = rng.choice(["x[i]", "x[i]", "i", "y[i]", "3"])
    if depth == 0 or rng.random() < 0.35:
        simple = [f"{u} = {v}", f"{u}, {v} = {v}, {u}", f"out[i] = {u}", f"{u} = max({u}, {new})"]
        return [rng.choice([*simple, f"{u} = {v} if y[i] == 1 else {u}", *[f"{u} = {new}"] * 4])]
    body = [line for _ in range(rng.randint(1, 2)) for line in statement(rng, depth - 1)]
    comparison = rng.choice(["<", "<=", ">", ">="])
    tests = ["if y[i] == 1:", "if flag:", "if not flag:", "for _ in range(y[i]):", "for _ in range(flag):"]
    head = rng.choice([*tests, *[f"if {new} {comparison} {u}:"] * 4])
    if head.endswith(f"{u}:"):
        body.insert(rng.randint(0, 1) * len(body), f"{u} = {new}")
    elif rng.random() < 0.1:
        body.append("continue")
    lines = [head, *(f"    {line}" for line in body)]
    if head.startswith("if") and rng.random() < 0.2:
        lines += ["else:", *(f"    {line}" for line in statement(rng, depth - 1))]
    return lines


def source(seed):
    rng = random.Random(seed)
    body = [line for _ in range(rng.randint(1, 2)) for line in statement(rng, 2)]
    results = ", ".join(rng.sample(NAMES, rng.randint(1, 3)))
    lines = ["a, b, c = x[0], x[1], x[2]", "for i in sf.prange(len(x)):", *(f"    {line}" for line in body)]
    return "import surefold as sf\ndef kernel(x, y, flag, out):\n" + "".join(
        f"    {line}\n" for line in [*lines, f"return {results}"]
    )


def check(seed, folder):
    path = folder / f"carried{seed}.py"
    path.write_text(source(seed))
    function = runpy.run_path(str(path))["kernel"]
    kernel, rng = sf.kernel(function), np.random.default_rng(seed)
    for flag, rarity in [(0, 2), (1, 2), (1, 1500), (2, 700)]:
        x, y = rng.integers(-900, 900, 3100), rng.integers(1, 3, 3100) * (rng.integers(0, rarity, 3100) == 0)
        found, expected = np.zeros((2, 3100), np.int64)
        with sf.options(workers=3, chunk_size=1):
            assert kernel(x, y, flag, found) == function(x, y, flag, expected), source(seed)
        assert np.array_equal(found, expected), source(seed)


@pytest.mark.filterwarnings("ignore::surefold.SerialWarning")
@pytest.mark.parametrize("seed", range(25))
def test_a_generated_loop_gives_the_result_of_running_in_order(seed, tmp_path):
    check(seed, tmp_path)


def test_a_swap_in_an_inner_loop_keeps_the_order():
    @sf.kernel
    def swapped(a, counts):
        b = 1
        for i in sf.prange(len(counts)):
            for _ in range(counts[i]):
                a, b = b, a
        return a

    with pytest.warns(sf.SerialWarning):
        assert swapped(3, np.array([1, 0, 1])) == 3
