"""Code that is as large or as deep as the limits allow compiles, in about linear time; more is refused."""

import runpy
import sys

import numpy as np
import pytest
from runtime.handmade import run_python

import surefold as sf
from surefold.driver import pipeline
from surefold.frontend.statements.calls import MAX_CALL_DEPTH
from surefold.frontend.statements.loops import MAX_LOOP_DEPTH
from surefold.inputs.slots import Inputs

X = np.arange(1, 2)


@pytest.fixture
def define(tmp_path):
    def define(source):
        path = tmp_path / f"large{len(source)}.py"
        path.write_text(f"import surefold as sf\n{source}\n")
        return runpy.run_path(str(path))["f0"]

    return define


def calls(depth):
    links = (f"def f{k}(x): return f{k + 1}(x) + 1\n" for k in range(depth - 1))
    return f"{''.join(links)}def f{depth - 1}(x): return x[0]"


def loops(depth):
    link = "def f{}(x):\n    s = 0\n    for i in range(len(x)):\n        s += f{}(x) % 7\n    return s\n"
    return f"{''.join(link.format(k, k + 1) for k in range(depth))}def f{depth}(x): return x[0]"


@pytest.mark.parametrize(("write", "limit"), [(calls, MAX_CALL_DEPTH), (loops, MAX_LOOP_DEPTH)])
def test_the_stated_depths_are_the_real_ones(define, write, limit):
    function, usual = define(write(limit)), sys.getrecursionlimit()
    assert sf.kernel(function)(X) == function(X)
    with pytest.raises(sf.CompileError, match=f"at most {limit} deep"):
        sf.kernel(define(write(limit + 1)))(X)
    assert sys.getrecursionlimit() == usual


def test_a_long_chain_of_elif(define):
    arms = "".join(f"    elif x[0] == {k}: v = {k * k}\n" for k in range(200, 0, -1))
    function = define(f"def f0(x):\n    if x[0] < 0: v = 0\n{arms}    else: v = -1\n    return v")
    assert sf.kernel(function)(X) == 1


def test_every_rank_that_numpy_has():
    x = np.arange(12).reshape(2, *[1] * 61, 2, 3)
    assert (sf.kernel(lambda x: (x * 2 + 1).sum(axis=0))(x) == (x * 2 + 1).sum(axis=0)).all()
    assert (sf.map(lambda v: -v, x) == -x).all()
    with pytest.raises(ValueError, match="64"):
        sf.kernel(lambda x: x[None])(x)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_code_that_doubles_forty_times_is_refused_in_little_memory(tmp_path):
    links = "".join(f"def f{k}(v): return f{k + 1}(v) + f{k + 1}(v + 1)\n" for k in range(40))
    (tmp_path / "doubling.py").write_text(f"""
import resource
import surefold as sf
from faults.soak import usage
{links}
def f40(v): return v

sf.kernel(f40)(1.0)
resource.setrlimit(resource.RLIMIT_AS, (usage().address_space + 2**28,) * 2)
try:
    sf.kernel(f0)(1.0)
except sf.CompileError as error:
    print(error)
""")
    assert "too large" in run_python(tmp_path / "doubling.py")


@pytest.mark.parametrize(
    "line", ["v += x[i + {}]", "if v > {}: v = v // 2 + x[i]", "v = v * x[i] + {}", "v += x[x[i] + {}]"]
)
def test_ten_times_the_statements_take_about_ten_times_the_work(define, line):
    def work(count):
        body = "".join(f"        {line.format(k)}\n" for k in range(count))
        function = define(
            f"def f0(x, y):\n    for i in sf.prange(len(y)):\n        v = 0\n{body}        y[i] = v"
        )
        events = iter(range(2**62))
        sys.setprofile(lambda *_: next(events))
        try:
            pipeline.plan(Inputs(function, (X, X.copy()), {}), pipeline.jit.NEON)
        finally:
            sys.setprofile(None)
        return next(events)

    work(1)
    assert work(120) < 20 * work(12)
