from collections import Counter

import pytest
from workflow.random_graphs import brute_force, build, random_spec
from workflow.shapes import philosophers

from surefold.workflow import DeadlockError, Workflow, WorkflowError
from surefold.workflow.deadlocks.search import Budget, Search
from surefold.workflow.deadlocks.structure import Structure


def assert_replays(wf, report):
    with pytest.raises(WorkflowError) as caught:
        wf.run(schedule=report.schedule)
    assert (type(caught.value), str(caught.value)) == (type(report.error), str(report.error))


@pytest.mark.parametrize("size", [5, 7, 9, 11])
def test_random_graphs_agree_with_brute_force_and_with_real_runs(size):
    verdicts = Counter()
    for seed in range(1000 * size, 1000 * size + 1000):
        spec = random_spec(seed, size)
        wf, expected = build(spec), brute_force(spec)
        report = wf.check()
        assert report.verdict == expected, seed
        # The cheap arguments settle most graphs, so the search is also put to each on its own.
        bad_order = Search(Structure(wf._admitted()), Budget(10**7)).find_bad_order()
        assert (bad_order is None) == (expected == "safe"), seed
        if expected == "unsafe":
            assert_replays(wf, report)
        else:
            assert all(wf.run(workers=workers).completed == len(spec.ops) for workers in (1, 2, 8)), seed
        verdicts[expected] += 1
    assert min(verdicts["safe"], verdicts["unsafe"]) > 200


@pytest.mark.parametrize("meals", [1, 3])
def test_twelve_philosophers(meals):
    assert philosophers(12, ordered=True, meals=meals).check().verdict == "safe"
    wf = philosophers(12, ordered=False, meals=meals)
    report = wf.check()
    assert report.verdict == "unsafe" and len(report.error.waits) == 12
    assert_replays(wf, report)


def test_a_table_with_a_seat_too_few_needs_the_search_and_its_budget():
    wf = philosophers(6, ordered=False, seats=5)
    report = wf.check()
    assert report.verdict == "safe" and report.states > 0
    report = wf.check(budget=200)
    assert (report.verdict, report.schedule) == ("unknown", None)


def test_a_conflict_that_is_not_ready_yet_is_still_explored():
    wf = Workflow()
    condvar, channel = wf.condvar(), wf.channel()
    with wf.lane("waiter"):
        wf.send(channel)
        wf.wait(condvar)
    with wf.lane("signaller"):
        wf.recv(channel)
        for _ in range(5):
            wf.task(int)
        wf.signal(condvar)
    assert wf.run().warnings == []
    assert wf.check().verdict == "unsafe"


def test_a_reader_that_locks_again_can_be_stuck_behind_a_writer():
    wf = Workflow()
    lock = wf.rwlock()
    wf.task(int, holding=[lock])
    with wf.lane("reader"):
        for _ in range(2):
            wf.lock(lock, shared=True)
        for _ in range(2):
            wf.unlock(lock)
    report = wf.check()
    assert isinstance(report.error, DeadlockError)
    assert_replays(wf, report)


@pytest.mark.parametrize(
    ("taken", "verdict"), [(400, "safe"), (398, "safe"), (397, "unsafe"), (401, "unsafe")]
)
def test_pools_of_workers_are_settled_without_a_search(taken, verdict):
    wf = Workflow()
    channels, log = [wf.channel(2) for _ in range(4)], wf.mutex()
    for item in range(400):
        wf.send(channels[0], item)
    for stage in range(3):
        for worker in range(8):
            with wf.lane(f"{stage}.{worker}"):
                for _ in range(50):
                    wf.send(channels[stage + 1], wf.task(abs, wf.recv(channels[stage]), holding=[log]))
    for _ in range(taken):
        wf.recv(channels[-1])
    report = wf.check()
    assert (report.verdict, report.states) == (verdict, 0)


def test_check_runs_no_user_code():
    wf, ran = Workflow(), []
    wf.task(ran.append, wf.input("missing"), holding=[wf.mutex()])
    wf.update(wf.cell(0), ran.append)
    assert wf.check().verdict == "safe" and not ran


def test_a_schedule_must_be_possible():
    wf = Workflow()
    second = wf.join(after=wf.spawn())
    with pytest.raises(WorkflowError, match="not ready") as caught:
        wf.run(schedule=[second])
    assert caught.value.node is second
