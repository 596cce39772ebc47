"""What a compile needs from the process, and what it leaves behind."""

import contextlib
import gc
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.printer import show
from surefold.runtime import jit

SMALL_STACKS = """
import threading
import numpy as np, surefold as sf

nested = eval("lambda x: " + "np.abs(" * 60 + "x" + ")" * 60)

def work():
    kernel = sf.kernel(lambda x: np.sort(nested(x) * 3)[0])
    print(kernel(np.ones(10**5)), kernel.explain(np.ones(3)).name)

threading.stack_size(64 * 1024)
thread = threading.Thread(target=work)
thread.start()
thread.join()
print(sf.sum(np.arange(10**6)), threading.stack_size())
"""


@pytest.mark.posix
def test_small_thread_stacks(tmp_path):
    environment = os.environ | {"SUREFOLD_CACHE_DIR": str(tmp_path)}
    text = SMALL_STACKS.replace("64 * 1024", str(max(2**16, os.sysconf("SC_THREAD_STACK_MIN"))))
    words = subprocess.check_output([sys.executable, "-c", text], env=environment, text=True).split()
    assert words[:3] == ["3.0", "<lambda>", "499999500000"] and 0 < int(words[3]) < 2**20


class Model:
    def __init__(self, weights):
        self.weights = weights


def succeeds(model, f, x, items):
    total = 0.0
    for i in sf.prange(len(x)):
        total += f(i) * model.weights[i] if 0 < i < 9 and x[i] else items[0]
    return total


def is_refused(model, f, x, items):
    for i in range(len(x)):
        x[i] = f(i) + model.weights[i].missing


def raises(model, f, x, items):
    return f(0) + model.weights[len(x)]


def races(model, f, x, items):
    for i in sf.prange(len(x)):
        x[0] = f(i) + model.weights[i]


@pytest.mark.parametrize("view", [np.s_[:], np.s_[:, :2], np.s_[:, ::2], np.s_[:1, ::-1]])
def test_a_report_keeps_no_array_alive(view):
    base = np.ones((3, 4))
    watched, kernel = weakref.ref(base), sf.kernel(lambda x, pair: x[0, 0] + pair[0][1, 1])
    with Inputs(kernel.py_func, (base[view], (base[view],))) as inputs:
        program, _ = pipeline.plan(inputs, jit.host_target())
    report = kernel.explain(base[view], (base[view],))
    del base
    assert watched() is None and report.ir() == show(program.body)


@pytest.mark.parametrize("how", ["__call__", "explain"])
@pytest.mark.parametrize("function", [succeeds, is_refused, raises, races])
def test_a_compile_keeps_no_argument_alive(function, how):
    kernel = sf.kernel(function)

    def call():
        weights, captured, x = np.ones(3), np.ones(3), np.ones(3)
        args = Model(weights), lambda i: captured[i], x, memoryview(np.ones(2))
        with contextlib.suppress(sf.CompileError, IndexError):
            getattr(kernel, how)(*args)
        return list(map(weakref.ref, (*args, weights, captured)))

    gc.disable()
    try:
        assert [watched() for watched in call()] == [None] * 6
    finally:
        gc.enable()
