import copy
import inspect
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import numpy as np
import pytest
from runtime.handmade import run_python

import surefold as sf

FACTOR = 2


@sf.kernel
def scaled(x, offset=0):
    """Multiplies by a global."""
    return x * FACTOR + offset


def halve(v):
    return v // 2


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOLD_CACHE_DIR", str(tmp_path / "cache"))


def test_kernels_and_primitives_look_like_functions():
    assert (scaled.__name__, scaled.__doc__) == ("scaled", "Multiplies by a global.")
    assert str(inspect.signature(scaled)) == "(x, offset=0)" and "scaled" in repr(scaled)
    assert str(inspect.signature(sf.sum)) == "(x, axis=None, keepdims=False)"
    assert list(inspect.signature(sf.map).parameters) == ["fn", "arrays", "dtype", "out"]
    for function in (scaled, sf.sum, sf.map, sf.random.uniform):
        assert pickle.loads(pickle.dumps(function)) is function is copy.deepcopy(function)
    twin = pickle.loads(pickle.dumps(sf.kernel(strict=True)(halve)))
    assert twin.strict and twin(9) == 4


def test_bad_decorations():
    with pytest.raises(TypeError, match="def or lambda"):
        sf.kernel("cpu")
    with pytest.raises(ValueError, match="unknown device"):
        sf.kernel(device="gpu")


def test_a_changed_global_is_seen_without_a_compile(monkeypatch):
    assert scaled(np.array([3])).tolist() == [6]
    before = sf.stats()
    monkeypatch.setitem(globals(), "FACTOR", 5)
    assert scaled(np.array([3])).tolist() == [15]
    assert sf.stats() == before._replace(launches=before.launches + 1)


def test_a_method_serves_every_instance():
    class Spring:
        def __init__(self, stiffness):
            self.stiffness = stiffness

        @sf.kernel
        def force(self, stretch):
            return self.stiffness * stretch

    before = sf.stats().compiles
    assert [Spring(k).force(2) for k in range(4)] == [0, 2, 4, 6]
    assert sf.stats().compiles == before + 1


def test_replaced_code_is_seen():
    function = lambda v: v + 1  # noqa: E731
    compiled = sf.kernel(function)
    assert compiled(8) == 9
    function.__code__ = halve.__code__
    assert compiled(8) == 4


def test_the_kernels_device_overrides_the_contexts():
    with sf.options(device="cuda"):
        assert sf.kernel(device="cpu")(halve)(9) == sf.kernel(device="python")(halve)(9) == 4
    on_gpu = sf.kernel(device="cuda:99")(halve)
    for _ in range(2):
        with pytest.raises(sf.DeviceError):
            on_gpu(9)


def test_threads_make_the_first_call_together():
    @sf.kernel
    def total(x):
        s = 0
        for i in sf.prange(len(x)):
            s += x[i]
        return s

    start, before = threading.Barrier(4), sf.stats().compiles

    def call(n):
        start.wait()
        return total(np.arange(n))

    sizes = [10, 1000, 100_000, 300_000]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(call, sizes)) == [n * (n - 1) // 2 for n in sizes]
    assert sf.stats().compiles == before + 1


def test_errors_show_only_the_users_frames(monkeypatch):
    monkeypatch.delenv("SUREFOLD_TRACEBACK", raising=False)
    for function, error in [(lambda v: 1 // v, ZeroDivisionError), (lambda v: open(v), sf.CompileError)]:
        compiled = sf.kernel(function)
        for _ in range(2):
            with pytest.raises(error) as caught:
                compiled(0)
            assert len(caught.traceback) == 1


@pytest.mark.posix
def test_import_starts_nothing_and_a_fork_during_a_compile_is_safe():
    program = """
        import os, sys, threading, warnings
        import numpy as np
        import surefold as sf

        print("llvmlite.binding" in sys.modules, threading.active_count())
        warnings.simplefilter("ignore", DeprecationWarning)
        x = np.arange(10**6)
        compiling = threading.Thread(target=sf.sum, args=(x,))
        compiling.start()
        while "llvmlite.binding" not in sys.modules:
            pass
        if not (child := os.fork()):
            os._exit(0 if (sf.sum(x), sf.max(x)) == (x.sum(), x.max()) else 1)
        print(os.waitpid(child, 0)[1], sf.sum(x) == x.sum())
    """
    assert run_python(program).split() == ["False", "1", "0", "True"]


def test_answers_that_were_compiled_in_are_guarded():
    same = sf.kernel(lambda a, b: a is b)
    x, y = np.zeros(3), np.zeros(3)
    assert [same(x, y), same(x, x), same(y, x), same(y, y)] == [False, True, False, True]

    def of_length(n):
        def first(row: Annotated[np.ndarray, sf.Shape(str(n))]):
            return row[0]

        return first

    apply = sf.kernel(lambda function, row: function(row))
    assert apply(of_length(3), x) == 0
    with pytest.raises(ValueError, match="annotated"):
        apply(of_length(4), x)


def test_a_global_that_another_lambda_used_is_not_converted(monkeypatch):
    assert sf.map(lambda v: v * FACTOR, [1]).tolist() == [2]
    monkeypatch.setitem(globals(), "FACTOR", ["not", "numbers"])
    assert sf.map(lambda v: v + 1, [1]).tolist() == [2]
