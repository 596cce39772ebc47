"""Syntax and meanings that depend on the version of Python."""

import math
import os
import subprocess
import sys

import pytest

import surefold as sf
from surefold.numba import njit

GENERIC = """
class Box[T]:
    v: T
    def __init__(self, v: T): self.v = v
    def plus[U](self, u: U): return self.v + u
def f[T](x: T) -> T:
    def twice[U](v: U) -> U: return 2 * v
    return Box(twice(x)).plus(1)
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is newer")
@pytest.mark.parametrize("device", ["cpu", "python"])
def test_type_parameters(module_from, device):
    assert sf.kernel(module_from(GENERIC).f, device=device)(3) == 7


def test_arithmetic_on_literals_in_a_numba_function():
    def literals(x):
        return x + (2 + 3) * (7 - 6) + 2**3 + (1000 - 998) + 2**-1

    assert njit(literals)(1) == literals(1)


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_a_real_number_meets_a_complex_one_as_in_this_python(device):
    def mixed(z, x):
        return z + x, x + z, z - x, x - z, z * x, x * z

    kernel = sf.kernel(mixed, device=device)
    for z in (complex(1, -0.0), complex(1, 0.0), complex(math.inf, 1), 2 - 3j):
        for x in (2.0, -0.0):
            assert repr(kernel(z, x)) == repr(mixed(z, x))


@pytest.mark.skipif(sys.version_info < (3, 14), reason="the prompt keeps no source that `inspect` finds")
def test_a_function_that_is_typed_at_the_prompt_has_its_source():
    typed = "import surefold as sf\ndef f(n): return [k * n for k in range(3)][2]\n\nprint(sf.kernel(f)(4))\n"
    environment = {**os.environ, "PYTHON_BASIC_REPL": "1"}
    done = subprocess.run(
        [sys.executable, "-i"], input=typed, capture_output=True, text=True, env=environment
    )
    assert done.stdout == "8\n", done.stderr
