"""Work is counted in function calls, which unlike time is the same on every run."""

import sys
import threading
from contextlib import suppress
from itertools import count

import pytest

from surefold.workflow import Workflow, WorkflowError


def chain(wf, n):
    node = wf.task(int)
    for _ in range(n):
        node = wf.task(abs, node)
    return node


def ring(wf, n):
    first = wf.spawn()
    with wf.lane("ring"):
        wf.spawn(after=first)
        wf.edge([wf.spawn() for _ in range(n)][-1], first)


def nested_locks(wf, n):
    locks = [wf.mutex() for _ in range(n)]
    for lane in "ab":
        with wf.lane(lane):
            for lock in locks:
                wf.lock(lock)
            for lock in reversed(locks):
                wf.unlock(lock)


def crowd_stuck_behind_a_crowd(wf, n):
    gate = wf.semaphore(n)
    for _ in range(2 * n):
        wf.lock(gate)


def wide_barrier(wf, n):
    barrier = wf.barrier()
    wf.join(after=[wf.arrive(barrier) for _ in range(n)])


def pairs_waiting_while_two_locks_alternate(wf, n):
    a, b = wf.mutex(), wf.mutex()
    with wf.lane("hand over hand"):
        held = wf.lock(a)
    for _ in range(n):
        wf.task(int, holding=[a, b], after=held)
    with wf.lane("hand over hand"):
        for _ in range(n):
            wf.lock(b)
            wf.unlock(a)
            a, b = b, a
        wf.unlock(a)


def calls_to_build_check_draw_and_run(shape, n):
    calls, before = count(), (sys.getprofile(), threading.getprofile())
    sys.setprofile(lambda *_: next(calls))
    threading.setprofile(lambda *_: next(calls))
    try:
        wf = Workflow()
        shape(wf, n)
        wf.picture().svg()
        with suppress(WorkflowError):
            wf.check(budget=1)
            wf.run(workers=1)
    finally:
        sys.setprofile(before[0])
        threading.setprofile(before[1])
    return next(calls)


@pytest.mark.parametrize(
    "shape",
    [
        chain,
        ring,
        nested_locks,
        crowd_stuck_behind_a_crowd,
        wide_barrier,
        pairs_waiting_while_two_locks_alternate,
    ],
)
def test_work_grows_linearly(shape):
    small, large = (calls_to_build_check_draw_and_run(shape, n) for n in (300, 1200))
    assert large < 4.4 * small


def test_a_deep_graph_needs_no_recursion():
    wf = Workflow()
    last = chain(wf, 100_000)
    assert wf.run()[last] == 0
    assert wf.check().verdict == "safe"


def test_messages_about_huge_graphs_stay_short():
    for shape in (ring, crowd_stuck_behind_a_crowd):
        wf = Workflow()
        shape(wf, 5_000)
        with pytest.raises(WorkflowError, match="more") as caught:
            wf.run()
        assert str(caught.value).count("node ") < 200
