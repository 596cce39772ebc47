import itertools
import random
import threading
import weakref

import pytest
from workflow.shapes import PATIENCE

from surefold import settings
from surefold.support.system import busy_threads
from surefold.workflow import Workflow, stream


def pause():
    threading.Event().wait(1e-6)  # Lets other threads run.


def test_random_pipelines_match_plain_python():
    def mix(item):
        if hash(str(item)) % 9 == 0:
            pause()
        return len(repr(item)) * 31 + sum(map(ord, repr(item)))

    def keeps(item):
        return mix(item) % 3

    for seed in range(150):
        rng = random.Random(seed)
        expected = list(range(rng.choice([0, 1, 7, 300])))
        pipeline = stream(iter(expected))
        for _ in range(rng.randint(0, 4)):
            workers, buffer, n = rng.randint(1, 5), rng.choice([None, 1, 3]), rng.randint(1, 4)
            pipeline, expected = rng.choice(
                [
                    (pipeline.map(mix, workers, buffer=buffer), [mix(item) for item in expected]),
                    (
                        pipeline.filter(keeps, workers, buffer=buffer),
                        [item for item in expected if keeps(item)],
                    ),
                    (pipeline.batch(n), [expected[at : at + n] for at in range(0, len(expected), n)]),
                ]
            )
        assert list(pipeline) == expected, seed


def test_order_holds_when_a_later_item_finishes_first():
    second_done = threading.Event()

    def work(item):
        return second_done.wait(PATIENCE) if item == 0 else second_done.set()

    assert list(stream(range(2)).map(work, workers=2)) == [True, None]


@pytest.mark.parametrize(("buffer", "bound"), [(None, 2 * 128 + 4), (3, 2 * 3 + 4)])
def test_endless_source_before_a_slow_stage_keeps_memory_flat(buffer, bound):
    class Item:
        pass

    alive, peak = weakref.WeakSet(), 0

    def endless():
        while True:
            alive.add(item := Item())
            yield item

    pipeline = stream(endless()).map(lambda item: item, buffer=buffer)
    for _ in itertools.islice(pipeline.map(lambda item: pause() or item, buffer=buffer), 2000):
        peak = max(peak, len(alive))
    assert 0 < peak <= bound


def test_an_error_comes_out_at_its_items_place(live_threads):
    def invert(item):
        return 1 // (item - 5)

    seen = []
    with pytest.raises(ZeroDivisionError) as caught:
        seen.extend(stream(itertools.count()).map(invert, workers=4).map(str, workers=2).batch(3))
    assert seen == [["-1"] * 3, ["-1"] * 2]
    assert caught.value.__notes__ == ["in stream stage map(invert), on its item 5", "called with (5)"]
    assert not live_threads()


def test_the_earlier_of_two_errors_wins():
    later_failed = threading.Event()

    def fail(item):
        later_failed.wait(PATIENCE) if item == 0 else later_failed.set()
        raise KeyError(item)

    with pytest.raises(KeyError) as caught:
        list(stream(range(2)).map(fail, workers=2))
    assert caught.value.args == (0,)


def test_a_sources_error_follows_its_items():
    def source():
        yield from range(3)
        raise OSError("disk")

    items = iter(stream(source()).map(str, workers=2))
    assert [next(items) for _ in range(3)] == ["0", "1", "2"]
    with pytest.raises(OSError, match="disk"):
        next(items)
    assert list(items) == []


def test_stop_iteration_in_a_stage_does_not_end_the_stream_quietly():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(stream([iter([1]), iter([])]).map(next))


@pytest.mark.parametrize("how", ["close", "with", "drop"])
def test_closing_stops_every_stage_and_the_source(how, live_threads):
    closed = []

    def source():
        try:
            yield from itertools.count()
        finally:
            closed.append(True)

    items = iter(stream(stream(source()).map(abs)).map(str, workers=3).filter(bool).batch(2))
    assert next(items) == ["0", "1"]
    if how == "close":
        items.close()
    elif how == "with":
        with items:
            pass
    else:
        del items
    assert closed and not live_threads()


def test_a_source_that_waits_delays_neither_results_nor_closing():
    waiting, more = threading.Event(), threading.Event()

    def source():
        yield 1
        waiting.set()
        calls.append(more.wait(PATIENCE))
        yield 2

    calls = []
    with iter(stream(source()).map(calls.append, workers=2)) as items:
        assert next(items) is None and waiting.wait(PATIENCE)
    assert calls == [1]
    more.set()


def test_stages_inherit_options_and_closing_sets_their_stop_flag():
    with settings.options(chunk_size=5):
        seen = next(iter(stream([0, 1]).map(lambda _: settings.CURRENT.get())))
    assert seen.chunk_size == 5
    assert (seen.stop.cell.value, settings.CURRENT.get().stop.cell.value) == (1, 0)


def test_runs_submitted_by_a_stage_outlive_a_stream_that_ends_normally():
    wf, go = Workflow(), threading.Event()
    node = wf.task(lambda x: go.wait(PATIENCE) and x, wf.input("x"))
    handles = list(stream([{"x": 1}, {"x": 2}]).map(wf.submit))
    go.set()
    assert [handle.wait()[node] for handle in handles] == [1, 2]


def test_workers_overlap_and_are_counted_as_busy():
    everyone = threading.Barrier(3)

    def count(_):
        everyone.wait(PATIENCE)
        busy = busy_threads.value
        everyone.wait(PATIENCE)
        return busy

    assert list(stream(range(9)).map(count, workers=3)) == [3] * 9


def test_statistics_count_each_stage_of_the_latest_iteration():
    pipeline = stream(range(10)).map(abs, workers=2).filter(lambda item: item % 2).batch(2)
    assert [stage.items_in for stage in pipeline.stats()] == [0, 0, 0]
    for _ in range(2):
        assert list(pipeline) == [[1, 3], [5, 7], [9]]
        assert [stage[:4] for stage in pipeline.stats()] == [
            ("map(abs)", 2, 10, 10),
            ("filter(<lambda>)", 1, 10, 5),
            ("batch(2)", 0, 5, 3),
        ]
    assert all(stage.busy >= 0 and stage.starved >= 0 and stage.blocked >= 0 for stage in pipeline.stats())


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda: stream(3), TypeError, "iterable"),
        (lambda: stream([]).map(3), TypeError, "function"),
        (lambda: stream([]).map(abs, workers=0), ValueError, "workers"),
        (lambda: stream([]).filter(abs, buffer=0), ValueError, "buffer"),
        (lambda: stream([]).batch(0), ValueError, "positive"),
    ],
)
def test_bad_arguments(misuse, error, words):
    with pytest.raises(error, match=words):
        misuse()


def test_a_stream_shows_its_stages():
    assert repr(stream(range(3)).map(abs).batch(2)) == "<Stream: range -> map(abs) -> batch(2)>"
