"""Functions and calls: their summaries, where they are inlined, and the code for those that are not."""

import math
import re
from unittest import mock

import numpy as np
import pytest
from gpu.devices import assert_as_on_cpu
from samples import assert_same_bits

import surefold as sf
from surefold.driver import pipeline
from surefold.frontend.values import templates
from surefold.inputs.slots import Inputs
from surefold.ir.builder import Builder
from surefold.ir.functions import function, parameter
from surefold.ir.nodes import Cell, Fault, For, Kind, Op
from surefold.ir.operations import can_fail, const
from surefold.ir.printer import show
from surefold.ir.verifier import verify
from surefold.ir.walk import ops
from surefold.library import elementary
from surefold.prove.symbolic.interpreter import Interpreter
from surefold.runtime import jit
from surefold.support import compiler_options
from surefold.transforms.functions import inlining
from surefold.transforms.functions.bodies import scalar_body
from surefold.transforms.scalar.simplify import simplify

X = parameter(Kind.F64)


def define(name, compute, kind=Kind.F64):
    build, x = Builder(), parameter(kind)
    return function(name, [x], build.region, compute(build, x))


def _square(build, x):
    build.set(cell := Cell(Kind.F64), build.op("mul", x, x))
    return build.get(cell)


SQUARE = define("square", _square)
FOURTH = define("fourth", lambda build, x: build.op("call", build.op("call", x, attr=SQUARE), attr=SQUARE))
NOISY = define("noisy", lambda build, x: build.op("report", x, attr=Fault("raise", "print", "{}")) and x)


def test_a_summary_has_what_a_caller_can_notice():
    assert FOURTH.effects.pure and not FOURTH.effects.speculatable
    assert define("outer", lambda build, x: build.op("call", x, attr=NOISY)).effects.in_order
    assert define("twice", lambda build, n: build.op("add", n, n), Kind.INT).effects.may_raise


def test_passes_treat_a_call_by_its_summary():
    build = Builder()
    for callee in (SQUARE, SQUARE, NOISY, NOISY):
        build.op("keep", build.op("call", X, attr=callee))
    for callee in (FOURTH, NOISY):
        build.op("call", X, attr=callee)
    simplify(build.region)
    assert [call.attr for call in ops(build.region, "call")] == [SQUARE, NOISY, NOISY, NOISY]


def test_calls_are_printed_verified_and_interpreted():
    build = Builder()
    call = build.op("call", const(3.0), attr=FOURTH)
    verify(build.region)
    assert re.findall(r"function (\w+)\(%\d+: float64\):", show(build.region)) == ["fourth", "square"]
    interpreter = Interpreter({}, {})
    interpreter.run(build.region)
    assert interpreter.value(call) == 81.0
    with pytest.raises(AssertionError, match="call is"):
        verify([Op("call", Kind.F64, (const(3),), SQUARE)])
    with pytest.raises(AssertionError, match="outside its region"):
        verify([Op("call", Kind.F64, (const(3.0),), define("open", lambda build, x: X))])


def test_hot_calls_and_calls_with_effects_are_inlined():
    build = Builder()
    for callee in [FOURTH, NOISY] * 100:
        build.op("call", X, attr=callee)
    build.add(loop := For(Op("index", Kind.INT), const(0), const(9), []))
    Builder(loop.body).op("call", X, attr=FOURTH)
    inlining.inline_calls(build.region)
    verify(build.region, frozenset([X]))
    assert [call.attr for call in ops(build.region, "call")] == [FOURTH] * 100
    assert len(list(ops(build.region, "report"))) == 100 and len(list(ops(loop.body, "mul"))) == 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_no_elementary_function_can_raise(module_from, dtype):
    names = sorted(set(elementary.__all__) - {"frexp", "ldexp"})
    pairs = ("arctan2", "fmod", "hypot", "nextafter", "power")
    calls = (f"{'np' if hasattr(np, name) else 'math'}.{name}(x{', x' * (name in pairs)})" for name in names)
    module = module_from(f"import math\nimport numpy as np\ndef f(x):\n return {', '.join(calls)}")
    with mock.patch.object(templates, "_functions", {}) as made:
        pipeline.translate(Inputs(module.f, (dtype(1),), {}), associative=None, plain_fold=None)
    assert {name for name, _ in made} == set(names)
    assert not any(can_fail(op) for callee in made.values() for op in ops(scalar_body(callee)[0]))


def llvm_text(kernel, *arguments, target=jit.NEON):
    return pipeline.to_llvm(pipeline.plan(Inputs(kernel, arguments, {}), target)[0], target)[0]


def test_lanes_inline_what_the_scalar_copy_calls():
    def waves(x, out):
        for i in range(len(x)):
            out[i] = math.sin(x[i]) + math.sin(2 * x[i])

    x = np.linspace(0, 9, 43)
    x[20] = 1e22  # Its step is replayed.
    text = llvm_text(waves, x, x.copy())
    assert re.findall(r"define internal (.+) @sf\.\d", text) == ["double"]
    assert "call double @sf." in text
    out, sine = x.copy(), sf.kernel(lambda v: math.sin(v))
    sf.kernel(waves)(x, out)
    assert out.tolist() == [sine(v) + sine(2 * v) for v in x]


def test_a_scalar_copy_that_may_do_all_the_work_makes_no_call():
    def rows(x, out):
        assert x.shape == out.shape
        for i in range(len(x)):
            for j in range(x.shape[1]):
                out[i, j] = math.sin(x[i, j]) + math.sin(j)

    assert not re.search(r"@sf\.\d", llvm_text(rows, np.ones((9, 3)), np.ones((9, 3))))


@pytest.mark.parametrize("target", [jit.NEON, jit.AVX2])
def test_a_long_formula_has_one_sine_for_each_width(module_from, target):
    terms = "".join(f"  out[i] += math.sin({k} * x[i])\n" for k in range(2, 42))
    module = module_from(f"import math\ndef f(x, out):\n for i in range(len(x)):\n{terms}")
    text = llvm_text(module.f, np.zeros(9), np.zeros(9), target=target)
    assert len(re.findall(r"define internal .+ @sf\.\d", text)) == 2
    assert len(re.findall(r"call <\d+ x double> @sf\.\d", text)) == 40
    assert "sf.0.sin_float64.v" in jit.assembly(text, target)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_calls_give_the_bits_of_inlined_code(dtype):
    def mixed(x, out):
        for i in sf.prange(len(x)):
            v = x[i]
            out[i] = np.tan(v) + np.fmod(v, dtype(0.7)) + (abs(v) ** v if v < 1 else np.exp(-v))
        return np.cos(x[0])

    x = np.random.default_rng(0).normal(0, 3, 150).astype(dtype)
    x[[7, 50, 90, 91]] = 1e22, np.nan, np.inf, 0
    expected = assert_as_on_cpu(sf.kernel(mixed), x, x.copy())
    with mock.patch.object(inlining, "_MOST_IN_ALL", 0), compiler_options.using(observer=id):
        assert re.search(r"call <\d+ x \w+> @sf\.\d", llvm_text(mixed, x, x.copy()))
        assert_same_bits(assert_as_on_cpu(sf.kernel(mixed), x, x.copy()), expected)
