import pickle
import sys

import pytest

from surefold.workflow import Workflow, WorkflowError


def rejection(wf, **arguments):
    with pytest.raises(WorkflowError) as caught:
        wf.run(**arguments)
    return caught.value


def test_empty_graph():
    error = rejection(Workflow())
    assert (error.status, error.node) == (1, None)
    assert "no nodes" in str(error)


def test_lone_barrier():
    wf = Workflow()
    node = wf.arrive(wf.barrier())
    error = rejection(wf)
    assert (error.status, error.node) == (14, node)


def test_unlock_of_free_mutex():
    wf = Workflow()
    node = wf.unlock(wf.mutex())
    error = rejection(wf)
    assert (error.status, error.node) == (12, node)
    assert wf.check().error.status == 12


def test_cycle_is_named_in_order_without_what_hangs_from_it():
    wf = Workflow()
    behind = wf.task(int, name="behind")
    a = wf.task(int, name="a")
    c = wf.task(int, wf.task(int, a, name="b"), name="c")
    wf.edge(c, a)
    wf.edge(c, behind)
    error = rejection(wf)
    assert error.status == 9
    names = [part.split()[1] for part in str(error).split("cycle: ")[1].split(" -> ")]
    assert "".join(names) in ("abca", "bcab", "cabc")
    with pytest.raises(WorkflowError, match="cycle"):
        wf.check()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda wf: wf.lock(wf.channel()),
        lambda wf: wf.lock(wf.mutex(), shared=True),
        lambda wf: wf.unlock(wf.event()),
        lambda wf: wf.send(wf.cell(0), 1),
        lambda wf: wf.recv(wf.mutex()),
        lambda wf: wf.wait(wf.barrier()),
        lambda wf: wf.wait(wf.condvar(), wf.semaphore(2)),
        lambda wf: wf.arrive(wf.event()),
        lambda wf: wf.read(wf.channel()),
        lambda wf: wf.task(int, holding=[wf.cell(0)]),
        lambda wf: wf.task(int, holding=wf.semaphore(2).shared),
        lambda wf: wf.task(int, holding=[wf.mutex()] * 2),
        lambda wf: wf.lock(Workflow().mutex()),
        lambda wf: wf.join(after=[Workflow().spawn()]),
        lambda wf: wf.task(int, Workflow().spawn()),
        lambda wf: wf.edge(node := wf.spawn(), node),
        lambda wf: wf.edge(wf.spawn(), Workflow().spawn()),
    ],
)
def test_invalid_graphs(misuse):
    wf = Workflow()
    node = misuse(wf)
    error = rejection(wf)
    assert (error.status, error.node) == (1, node)


def test_all_faults_are_reported_with_their_lines_before_anything_runs():
    wf, ran = Workflow(), []
    wf.task(ran.append, 1)
    line = sys._getframe().f_lineno
    wf.lock(wf.channel())
    wf.edge(wf.join(after=(first := wf.spawn())), first)
    wf.edge(wf.join(after=(second := wf.spawn())), second)
    with wf.lane("alone"):
        wf.arrive(wf.barrier())
    error = rejection(wf)
    assert [fault.status for fault in error.faults] == [1, 9, 9, 14]
    assert all(f"{__file__}:{line + offset}" in str(error) for offset in (1, 2, 3, 5))
    assert not ran


def test_barrier_groups_outside_lanes_go_by_depth():
    wf = Workflow()
    barrier = wf.barrier()
    first = [wf.arrive(barrier) for _ in range(2)]
    late = wf.arrive(barrier, after=first)
    assert rejection(wf).node is late
    wf.arrive(barrier, after=wf.spawn())
    assert wf.run().completed == 5


def test_barrier_cannot_mix_lanes_and_depths():
    wf = Workflow()
    barrier = wf.barrier()
    wf.arrive(barrier)
    with wf.lane("one"):
        wf.arrive(barrier)
    assert rejection(wf).status == 1


def test_inputs_and_keep_are_checked():
    wf = Workflow()
    wf.input("size")
    message = str(rejection(wf, inputs={"sise": 1}))
    assert "input size" in message and "no input 'sise'" in message
    assert "another workflow" in str(rejection(wf, inputs={"size": 1}, keep=[Workflow().spawn()]))


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda wf: wf.task(3), TypeError, "function"),
        (lambda wf: wf.update(wf.cell(0), 3), TypeError, "function"),
        (lambda wf: wf.join(after=["a"]), TypeError, "after takes nodes"),
        (lambda wf: wf.edge(1, 2), TypeError, "edge takes nodes"),
        (lambda wf: wf.lock("m"), TypeError, "mutex"),
        (lambda wf: wf.task(int, holding=[3]), TypeError, "mutex"),
        (lambda wf: wf.input(3), TypeError, "name"),
        (lambda wf: wf.channel(0), ValueError, "capacity"),
        (lambda wf: wf.semaphore(1.5), TypeError, "positive integer"),
        (lambda wf: wf.run(workers=0), ValueError, "workers"),
        (lambda wf: wf.run(timeout=-1), ValueError, "timeout"),
        (lambda wf: wf.run(timeout=float("nan")), ValueError, "timeout"),
        (lambda wf: wf.run(timeout="1"), TypeError, "timeout"),
        (lambda wf: wf.run(inputs=[1]), TypeError, "inputs"),
        (lambda wf: wf.check(budget=0), ValueError, "budget"),
    ],
)
def test_bad_arguments_raise_at_once_and_leave_the_graph_whole(misuse, error, words):
    wf = Workflow()
    wf.spawn()
    with pytest.raises(error, match=words):
        misuse(wf)
    assert wf.run().completed == 1


def test_running_freezes_the_graph_but_checking_does_not():
    wf = Workflow()
    first = wf.spawn()
    wf.check()
    second = wf.join()
    assert wf.run().completed == 2
    for change in (wf.spawn, wf.mutex, lambda: wf.edge(first, second)):
        with pytest.raises(WorkflowError, match="cannot change"):
            change()


def test_errors_pickle_without_their_graph():
    wf = Workflow()
    wf.task(lambda: None, after=wf.recv(wf.channel()))
    error = rejection(wf)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.status) == (type(error), str(error), error.status)
