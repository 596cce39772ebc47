import signal
import threading

import numpy as np
import pytest
from faults.interrupting import ctrl_c_once_launched
from runtime.handmade import run_python

import surefold as sf
from surefold.support import compiler_thread


def spin(limit):
    n = 0
    while n != limit:
        n = (n + 1) % 1000
    return n


def count(limit):
    state = 1
    for _ in range(limit % 2**62):
        state = (state * 31 + 7) % 1009
    return state


def nest(limit):
    total = 0.0
    for i in sf.prange(limit % 2**31):
        for j in range(limit % 2**31):
            total += i ^ j
    return total


def lanes(limit):
    out = np.zeros(64, np.int64)
    for i in sf.prange(64):
        out[i] = spin(limit + i % 2 - 1)
    return out.sum()


def scratch(limit):
    while limit:
        limit += np.ones(100 + limit % 7, np.int64).sum() // 200 - (limit > 0)
    return limit


def in_primitive(limit):
    return sf.sum(sf.map(lambda v: spin(v), np.full(1000, limit)))


@pytest.mark.parametrize("function", [spin, count, nest, lanes, scratch, in_primitive])
def test_ctrl_c_stops_endless_work_and_the_next_call_works(function):
    compiled = sf.kernel(function)
    assert compiled(5) == function(5)
    for workers in (1, 3):
        with sf.options(workers=workers):
            with ctrl_c_once_launched():
                compiled(-1)
            assert compiled(7) == function(7)


def test_ctrl_c_at_any_place_in_a_first_call(tmp_path):
    program = """
        import threading, warnings
        import numpy as np
        import surefold as sf
        from faults.interrupting import interrupted_everywhere

        def chosen(file, number):
            stateful = "driver/calls", "runtime", "arrays", "support/compiler_thread"
            has_state = any(f"surefold/{part}" in file for part in stateful)
            return has_state and "translator" not in file or "surefold" in file and number % 200 == 0

        warnings.simplefilter("ignore", ResourceWarning)  # For a file opened just before a `with`.
        x, out = sf.array(np.arange(50_000)), sf.zeros(50_000, np.int64)
        call = lambda: int(sf.map(lambda v: v + 1, x, out=out)[7])
        answer, interrupts = interrupted_everywhere(call, chosen)
        print(answer, interrupts > 200)
        other = threading.Thread(target=lambda: print(call(), sf.max(out)))  # No lock or claim is left held.
        other.start()
        other.join()
    """
    assert run_python(program, SUREFOLD_CACHE_DIR=str(tmp_path)).split() == ["8", "True", "8", "50000"]


def test_ctrl_c_does_not_wait_for_llvm_or_the_solver():
    may_end = threading.Event()

    def work():
        signal.raise_signal(signal.SIGINT)  # Like Windows, this does not wake the main thread.
        may_end.wait()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiler_thread.sheltered(work)()
    finally:
        may_end.set()
        signal.signal(signal.SIGINT, previous)
    assert compiler_thread.sheltered(int)("5") == 5


def test_the_solver_leaves_ctrl_c_to_python():
    program = """
        import signal, threading, time
        from surefold.prove import smt

        signal.signal(signal.SIGINT, lambda *_: None)

        def press_until_solved():
            while not solved:
                signal.raise_signal(signal.SIGINT)
                time.sleep(0.001)

        pigeons = [f"p{k}" for k in range(7)]
        script = "".join(f"(declare-const {p} Int)(assert (< 0 {p} 7))" for p in pigeons)
        solved, presser = False, threading.Thread(target=press_until_solved)
        presser.start()
        print(smt.decide(f"{script}(assert (distinct {' '.join(pigeons)}))", steps=10**9))
        solved = True
        presser.join()
    """
    assert run_python(program) == "False"
