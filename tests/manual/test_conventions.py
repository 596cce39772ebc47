"""What users expect of any numerical library: thread limits, logging, help and types."""

import inspect
import logging
import pydoc
import subprocess
import sys
import textwrap
import threading
from importlib.metadata import version

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import surefold as sf
from surefold.settings import CURRENT

PUBLIC = [getattr(sf, name) for name in sf.__all__] + [getattr(sf.random, name) for name in sf.random.__all__]


def test_threadpoolctl_sees_and_limits_the_workers():
    with sf.options(workers=5, chunk_size=7):
        (ours,) = [pool for pool in threadpool_info() if pool["user_api"] == "surefold"]
        assert (ours["num_threads"], ours["version"]) == (5, version("surefold"))
        with threadpool_limits(1, user_api="blas"):
            assert CURRENT.get().workers == 5
        with threadpool_limits(2):
            assert (CURRENT.get().workers, CURRENT.get().chunk_size) == (2, 7)
        assert CURRENT.get().workers == 5


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_limit_of_one_starts_no_thread():
    """It compares ids, since the compiler's threads may take any time to end."""
    program = """
import os, threadpoolctl, numpy as np, surefold as sf
x, threads = np.ones(10**7), lambda: set(os.listdir("/proc/self/task"))
with sf.options(workers=2):
    with threadpoolctl.threadpool_limits(1, user_api="surefold"):
        sf.sum(x[:1])
        before = threads()
        sf.sum(x)
        limited = threads()
    sf.sum(x)
print(len(limited - before), len(threads() - limited))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["0", "1"]


def test_a_limit_stays_in_its_thread():
    before = CURRENT.get().workers
    other = threading.Thread(target=threadpool_limits, args=(before + 1, "surefold"))
    other.start()
    other.join()
    assert CURRENT.get().workers == before


def test_compiles_and_cache_hits_are_logged(caplog, tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOLD_CACHE_DIR", str(tmp_path / "cache"))

    def shifted(x, by):
        return x + by

    with caplog.at_level(logging.DEBUG, "surefold"):
        for kernel in (sf.kernel(shifted), sf.kernel(shifted)):
            kernel(np.ones(3, np.int32), by=0.5)
            kernel(np.ones(4, np.int32), by=1.5)
    compiled, loaded = caplog.messages
    assert compiled.startswith("compiled ") and "shifted(1-d C int32, by=float) for cpu in " in compiled
    assert loaded.startswith("loaded ") and "disk cache" in loaded


def test_everything_public_has_help():
    for thing in PUBLIC:
        assert thing.__doc__, thing
        if inspect.isroutine(thing):
            page = pydoc.render_doc(thing, renderer=pydoc.plaintext)
            assert f"{thing.__name__}(" in page and "(...)" not in page, page
    for cls in (sf.Array, sf.Workflow):
        methods = [f for name, f in inspect.getmembers(cls, inspect.isfunction) if not name.startswith("_")]
        assert not [method.__qualname__ for method in methods if not method.__doc__]


def test_a_kernel_keeps_its_functions_face():
    @sf.kernel(device="cpu", strict=True)
    def scaled(v: float, /, *, by: int = 2) -> float:
        """Multiplies."""
        return v * by

    page = pydoc.render_doc(scaled, renderer=pydoc.plaintext)
    assert "scaled(v" in page and "Multiplies." in page
    assert str(inspect.signature(scaled)) == "(v: float, /, *, by: int = 2) -> float"
    assert "return v * by" in inspect.getsource(scaled)
    assert repr(scaled).endswith("scaled(v, by), device='cpu', strict=True>")


def test_a_users_type_checker_knows_the_signatures(tmp_path):
    program = """
        import numpy as np
        import surefold as sf
        from numpy.typing import NDArray
        from typing import assert_type

        @sf.kernel
        def first(x: NDArray[np.float64], at: int = 0) -> float:
            return float(x[at])

        @sf.kernel(strict=True)
        def twice(v: int) -> int:
            return 2 * v

        x = np.ones(3)
        good: float = first(x, at=twice(1))
        lines: list[int] = [loop.line for loop in first.explain(x).loops]
        moved: sf.Array = sf.zeros(3).move()
        sf.Workflow().task(sf.sum, x)
        list(sf.stream([1]).map(twice))
        counts: NDArray[np.int32] = np.ones(3, np.int32)
        owned = sf.array(counts)
        assert_type(sf.sum(counts), int)
        assert_type(sf.mean(counts), np.float64)
        assert_type(sf.sum(x), np.float64)
        assert_type(sf.max(counts), np.int32)
        assert_type(sf.argmax(x), np.int64)
        assert_type(sf.filter(bool, counts), NDArray[np.int32])
        assert_type(sf.map(abs, counts, dtype=np.float32), NDArray[np.float32])
        assert_type(sf.map(abs, counts, out=counts), NDArray[np.int32])
        assert_type(sf.cumsum(owned), sf.Array)
        assert_type(owned.filter(bool).map(abs), sf.Array)
        assert_type(sf.bincount(counts), NDArray[np.int64])
        assert_type(sf.reduce(twice, counts, 0), int)
        assert_type(sf.random.uniform(1), float)
        sf.sum(x, axis=0).append(1)  # wrong
        sf.map(abs, x).append(1)  # wrong
        first(x, at="1")  # wrong
        text: str = twice(1)  # wrong
        sf.sum(x, axes=0)  # wrong
        sf.random.uniform("seed")  # wrong
        sf.Workflow().tasks(print)  # wrong
        sf.Workflw  # wrong
    """
    lines = textwrap.dedent(program).splitlines()
    (tmp_path / "user.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", "user.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    flagged = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert flagged == {n for n, line in enumerate(lines, 1) if line.endswith("# wrong")}, report


def test_numbas_options_are_explained():
    with pytest.raises(TypeError, match="not parallel=. Numba's other options are not needed"):
        sf.kernel(parallel=True)


def test_an_array_has_numpys_everyday_methods():
    values = np.array([[1.25, -2.0, 0.0], [4.5, 3.0, 8.75]])
    for use in (
        lambda x: x.std(axis=0, ddof=1),
        lambda x: np.var(x),
        lambda x: np.clip(x, None, 3),
        lambda x: np.round(x, 1),
        lambda x: x.dot(x.T).conj(),
        lambda x: x.T.flatten().nonzero()[0],
        lambda x: np.argsort(x, axis=None).cumprod(),
    ):
        np.testing.assert_allclose(np.asarray(use(sf.array(values))), use(values), strict=True)
    assert f"{sf.array(2.5):.2f} {sf.array([1])}" == "2.50 [1]"


def test_a_kernel_with_no_name_pickles():
    program = """
import pickle, surefold as sf
def scaler(k):
    return sf.kernel(lambda v: v * k)
print(pickle.loads(pickle.dumps(scaler(3)))(2))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "6\n"
