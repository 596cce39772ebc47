import contextvars
import operator
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from workflow.shapes import PATIENCE

from surefold import settings
from surefold.support.system import busy_threads
from surefold.workflow import Workflow, WorkflowError

any_workers = pytest.mark.parametrize("workers", [1, 2, 8])


class Payload:
    pass


@any_workers
def test_eight_node_protocol_completes_with_warnings_yet_is_unsafe(workers):
    wf = Workflow()
    channel, mutex, condvar, barrier = wf.channel(), wf.mutex(), wf.condvar(), wf.barrier()
    locked = wf.lock(mutex, after=[wf.send(channel, 1, after=[wf.spawn()])])
    wait, signal = wf.wait(condvar, after=[locked]), wf.signal(condvar, after=[locked])
    wf.join(after=[wf.arrive(barrier, after=[wait]), wf.arrive(barrier, after=[signal])])
    result = wf.run(workers=workers)
    assert (result.state, result.completed) == ("completed", 8)
    held, unread = result.warnings
    assert "still held" in held and "1 unread message" in unread
    report = wf.check()
    assert (report.verdict, report.error.lost_signals) == ("unsafe", (signal,))


@any_workers
def test_random_dataflow_matches_evaluating_in_order(workers):
    def mix(salt, *values):
        return hash((salt, *values))

    for seed in range(20):
        rng, wf, nodes, expected = random.Random(seed), Workflow(), [], []
        for salt in range(60):
            parents = rng.choices(range(salt), k=rng.randint(0, 3)) if salt else []
            nodes.append(wf.task(mix, salt, *[nodes[parent] for parent in parents]))
            expected.append(mix(salt, *[expected[parent] for parent in parents]))
        result = wf.run(workers=workers, keep=nodes)
        assert [result[node] for node in nodes] == expected


def test_nodes_inside_a_list_tuple_or_dict_become_values():
    wf = Workflow()
    a, b, untouched = wf.input("a"), wf.input("b"), [0]
    listed = [a, 0, b]
    node = wf.task(lambda *args: args, listed, a, (b,), {"k": b, "j": 0}, untouched)
    listed.clear()
    value = wf.run({"a": 1, "b": 2})[node]
    assert value == ([1, 0, 2], 1, (2,), {"k": 2, "j": 0}, [0])
    assert value[-1] is untouched


def test_nodes_start_in_the_order_they_became_ready():
    wf, order = Workflow(), []
    a, b = wf.task(order.append, "a"), wf.task(order.append, "b")
    wf.task(order.append, "after b", after=b)
    wf.task(order.append, "after a", after=a, holding=[wf.mutex()])
    wf.task(order.append, "also after a", after=a)
    wf.run(workers=1)
    assert order == ["a", "b", "after a", "also after a", "after b"]


def test_a_lane_chains_its_nodes_and_can_be_continued():
    wf, order = Workflow(), []
    with wf.lane("outer"):
        wf.task(order.append, 1, after=wf.spawn())
        with wf.lane("inner"):
            wf.task(order.append, 0)
        wf.task(order.append, 2)
    with wf.lane("outer"):
        wf.task(order.append, 3)
    wf.run(workers=1)
    assert order == [0, 1, 2, 3]


def test_values_are_freed_after_their_last_reader():
    wf = Workflow()
    made, kept = wf.task(Payload), wf.task(Payload)
    references = wf.task(lambda *values: list(map(weakref.ref, values)), made, kept)
    alive = wf.task(lambda references: [each() is not None for each in references], references)
    result = wf.run(workers=1, keep=[kept])
    assert result[alive] == [False, True]
    assert isinstance(result[kept], Payload)
    with pytest.raises(KeyError, match="keep="):
        result[made]
    with pytest.raises(KeyError, match="another workflow"):
        result[Workflow().spawn()]


@any_workers
@pytest.mark.parametrize("capacity", [1, 3])
def test_channels_are_fifo_and_bounded(workers, capacity):
    wf = Workflow()
    channel, sent = wf.channel(capacity), []
    with wf.lane("producer"):
        for message in range(30):
            wf.send(channel, wf.task(str, message))
            wf.task(sent.append, message)
    with wf.lane("consumer"):
        seen = [wf.task(lambda message: (message, len(sent)), wf.recv(channel)) for _ in range(30)]
    result = wf.run(workers=workers)
    assert [result[node][0] for node in seen] == [str(message) for message in range(30)]
    assert all(result[node][1] <= place + 1 + capacity for place, node in enumerate(seen))
    assert result.warnings == []


def test_hundred_tasks_behind_one_semaphore_complete_on_one_worker():
    wf, order = Workflow(), []
    gate = wf.semaphore(1)
    closed = wf.lock(gate)
    for number in range(100):
        wf.task(order.append, number, holding=[gate], after=closed)
    wf.unlock(gate, after=wf.task(order.append, "open", after=closed))
    assert wf.run(workers=1).completed == 103
    assert order == ["open", *range(100)]


def test_semaphore_admits_exactly_its_count():
    wf, inside, crowds, three = Workflow(), [], [], threading.Barrier(3)

    def visit():
        inside.append(None)
        three.wait(PATIENCE)
        crowds.append(len(inside))
        three.wait(PATIENCE)
        inside.pop()

    gate = wf.semaphore(3)
    for _ in range(30):
        wf.task(visit, holding=gate)
    wf.run(workers=8)
    assert crowds == [3] * 30


def test_readers_share_and_do_not_overtake_a_waiting_writer():
    wf, order, both = Workflow(), [], threading.Barrier(2)
    lock = wf.rwlock()
    for _ in range(2):
        wf.task(lambda: (both.wait(PATIENCE), order.append("early reader")), holding=[lock.shared])
    wf.task(order.append, "writer", holding=[lock])
    wf.unlock(lock, after=wf.task(order.append, "late reader", after=wf.lock(lock, shared=True)))
    wf.run(workers=4)
    assert order == ["early reader", "early reader", "writer", "late reader"]


def test_a_task_waiting_for_several_locks_keeps_nobody_from_a_free_one():
    wf, order = Workflow(), []
    a, b = wf.mutex(), wf.mutex()
    with wf.lane("nested"):
        held = wf.lock(b)
    for number in range(3):
        wf.task(order.append, number, holding=[a, b], after=held)
    with wf.lane("nested"):
        wf.lock(a)
        wf.unlock(b)
        wf.task(order.append, "lane")
        wf.unlock(a)
    wf.run(workers=1)
    assert order == ["lane", 0, 1, 2]
    assert wf.check().verdict == "safe"


@any_workers
def test_tasks_holding_random_locks_exclude_each_other(workers):
    def use(guards):
        assert all(guard.acquire(False) for guard in guards)
        threading.Event().wait(1e-6)  # Lets other workers run.
        for guard in guards:
            guard.release()

    rng, wf = random.Random(1), Workflow()
    locks = {wf.mutex(): threading.Lock() for _ in range(4)}
    for _ in range(400):
        held = rng.sample(list(locks), rng.randint(1, 3))
        wf.task(use, [locks[lock] for lock in held], holding=held)
    result = wf.run(workers=workers)
    assert (result.completed, result.warnings) == (400, [])


def test_wait_releases_its_mutex_and_takes_it_back():
    wf, order = Workflow(), []
    mutex, condvar = wf.mutex(), wf.condvar()
    with wf.lane("waiter"):
        locked = wf.lock(mutex)
        wf.wait(condvar, mutex)
        wf.task(order.append, "woken")
        wf.unlock(mutex)
    with wf.lane("signaller"):
        wf.lock(mutex, after=locked)
        wf.signal(condvar)
        wf.spawn()
        wf.task(order.append, "signalled")
        wf.unlock(mutex)
    assert wf.run(workers=1).warnings == []
    assert order == ["signalled", "woken"]
    assert wf.check().verdict == "safe"


def test_wait_needs_its_mutex_held():
    wf = Workflow()
    node = wf.wait(wf.condvar(), wf.mutex())
    with pytest.raises(WorkflowError) as caught:
        wf.run()
    assert (caught.value.status, caught.value.node) == (12, node)


def test_an_event_stays_set_and_a_condvar_does_not():
    wf = Workflow()
    event = wf.event()
    wf.wait(event)
    wf.wait(event)
    wf.wait(event, after=wf.signal(event))
    lost = wf.signal(wf.condvar())
    (warning,) = wf.run().warnings
    assert "lost" in warning and str(lost) in warning


@any_workers
def test_barrier_keeps_lanes_in_step(workers):
    wf, rounds = Workflow(), []
    barrier = wf.barrier()
    for lane in range(4):
        with wf.lane(str(lane)):
            for number in range(5):
                for _ in range(lane + 1):
                    wf.task(rounds.append, number)
                wf.arrive(barrier)
    wf.run(workers=workers)
    assert rounds == sorted(rounds) and len(rounds) == 50


def test_barrier_arrivals_are_counted_per_group():
    wf, order = Workflow(), []
    barrier, start = wf.barrier(), wf.spawn()
    wf.task(order.append, "passed", after=wf.arrive(barrier, after=start))
    for _ in range(2):
        wf.arrive(barrier, after=wf.spawn(after=start))
    event = wf.event()
    wf.arrive(barrier, after=wf.wait(event))
    with wf.lane("slow"):
        for number in range(6):
            wf.task(order.append, number)
        wf.signal(event)
    wf.run(workers=1)
    assert order == [*range(6), "passed"]


@any_workers
def test_updates_are_atomic(workers):
    def slow_add(total, amount):
        threading.Event().wait(1e-6)
        return total + amount

    wf = Workflow()
    cell = wf.cell(0)
    start = wf.write(cell, wf.input("start"))
    total = wf.read(cell, after=[wf.update(cell, slow_add, amount, after=start) for amount in range(200)])
    assert wf.run({"start": 7}, workers)[total] == 7 + sum(range(200))


def test_runs_from_many_threads_each_get_fresh_state():
    wf = Workflow()
    channel, cell = wf.channel(2), wf.cell([])
    with wf.lane("only"):
        wf.lock(wf.mutex())
        wf.send(channel, [wf.input("x")])
        wf.send(channel, ["unread"])
        value = wf.update(cell, operator.iadd, wf.recv(channel))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda x: wf.run({"x": x})[value], range(200))) == [[x] for x in range(200)]


def test_an_update_in_place_changes_no_earlier_value():
    wf, given = Workflow(), [[0]]

    def grow(rows):
        rows[0].append(len(rows[0]))
        return rows

    cell, other = wf.cell(), wf.cell()
    with wf.lane("only"):
        wf.write(cell, given)
        first = wf.update(cell, grow)
        wf.update(cell, grow)
        snapshot = wf.read(cell)
        wf.update(cell, grow)
        wf.write(other, snapshot)
        wf.update(other, grow)
        wf.update(other, lambda _, rows: rows, snapshot)
        wf.update(other, grow)
        last = wf.read(cell)
    for _ in range(2):
        result = wf.run(keep=[first, snapshot])
        assert [result[node] for node in (first, snapshot, last)] == [[[0, 1]], [[0, 1, 2]], [[0, 1, 2, 3]]]
    assert given == [[0]]


def test_updates_that_nothing_reads_copy_nothing():
    wf, seen = Workflow(), []
    cell = wf.cell([])
    wf.read(cell, after=[wf.update(cell, lambda items: seen.append(items) or items) for _ in range(3)])
    wf.run()
    assert seen[0] is seen[1] is seen[2]


def test_a_value_that_cannot_be_copied_is_updated_only_until_it_is_read():
    guard = threading.Lock()

    def updated(reads):
        wf = Workflow()
        cell = wf.cell(name="guard")
        written = wf.write(cell, guard)
        node = wf.update(cell, lambda lock: lock, after=wf.read(cell, after=written) if reads else written)
        return wf.run()[node]

    assert updated(reads=False) is guard
    with pytest.raises(TypeError, match="cell 'guard'.*cannot be copied"):
        updated(reads=True)


def test_a_cell_that_cannot_be_copied_says_so():
    wf = Workflow()
    wf.read(wf.cell(threading.Lock(), name="guard"))
    with pytest.raises(TypeError, match="cell 'guard'.*cannot be copied"):
        wf.run()


def test_tasks_inherit_options_and_leak_no_context():
    mark = contextvars.ContextVar("mark", default="clean")
    wf = Workflow()
    seen = wf.task(lambda: (settings.CURRENT.get().chunk_size, mark.get()), after=wf.task(mark.set, "dirty"))
    with settings.options(chunk_size=77, workers=1):
        assert wf.run()[seen] == (77, "clean")


def test_tasks_overlap_and_are_counted_as_busy():
    def count():
        everyone.wait(PATIENCE)
        busy = busy_threads.value
        everyone.wait(PATIENCE)
        return busy

    wf, everyone = Workflow(), threading.Barrier(5)
    start = wf.task(int)
    nodes = [wf.task(count, after=start) for _ in range(5)]
    result = wf.run(workers=8)
    assert [result[node] for node in nodes] == [5] * 5


def test_a_workflow_runs_inside_a_task_on_one_worker():
    inner, outer = Workflow(), Workflow()
    doubled = inner.task(operator.mul, inner.input("x"), 2)
    node = outer.task(lambda: inner.run({"x": 21})[doubled])
    assert outer.run(workers=1)[node] == 42
