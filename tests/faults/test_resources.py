"""Memory, threads and disk space that run out, and calls that must not use them up."""

import sys

import pytest
from runtime.handmade import run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@linux_only
def test_a_failed_allocation_is_memory_error_and_the_next_call_works():
    program = """
        import resource
        import numpy as np
        import surefold as sf
        from faults.soak import usage

        @sf.kernel
        def scratch(sizes):
            total = 0
            for i in sf.prange(len(sizes)):
                total += np.ones(sizes[i], np.int64)[::-1].copy()[i]
            return total

        def ones(n):
            return np.broadcast_to(np.int64(1), n)

        calls = [
            lambda n: sf.map(lambda v: v + 1, ones(n))[0],
            lambda n: sf.cumsum(ones(n))[1],
            lambda n: sf.filter(lambda v: v > 0, ones(n))[0] + 1,
            lambda n: sf.bincount(np.array([0, 0, n]))[0],
            lambda n: scratch(np.array([50] * 39 + [n])) // 20,
        ]
        assert [call(50) for call in calls] == [2] * 5
        limit = usage().address_space + 2**23  # Too little for a worker's stack, too.
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        with sf.options(workers=16, chunk_size=2**20):
            for call in calls * 2:
                try:
                    call(2**27)
                except MemoryError:
                    print(call(50))
        with sf.options(workers=16, chunk_size=1):
            print(calls[-1](50))
    """
    assert run_python(program).split() == ["2"] * 11


@linux_only
def test_mixed_calls_leave_memory_threads_and_descriptors_flat():
    assert "flat" in run_python("from faults.soak import main; main(40_000)").split()


FIRST_CALL = "import numpy as np, surefold as sf; print(sf.sum(np.arange(5)), sf.stats().compiles)"


@pytest.mark.posix
def test_a_cache_that_is_full_and_then_damaged_only_costs_compiles(tmp_path):
    def run(prelude=""):
        return run_python(prelude + FIRST_CALL, SUREFOLD_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")

    def entries():
        return [path for path in tmp_path.rglob("*") if path.is_file()]

    assert run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); ") == "10 1"
    assert not entries()
    assert run() == "10 1"
    for entry in entries():
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 1
        entry.write_bytes(content)
    assert [run(), run()] == ["10 1", "10 0"]
