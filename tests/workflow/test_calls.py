"""Keyword arguments, retries, parts of values, partial results, skipped items and the reuse of threads."""

import itertools
import threading
from pathlib import Path

import numpy as np
import pytest

import surefold as sf
from surefold.workflow import pool


def flaky(failures):
    calls = itertools.count(1)

    def attempt():
        if (call := next(calls)) <= failures:
            raise OSError(f"call {call}")
        return call

    return attempt


def test_keyword_arguments_take_nodes():
    wf = sf.Workflow()
    a, b = wf.input("a"), wf.task(int, "5")
    node = wf.task(
        lambda x, *, y, parts, name: (x, y, parts, name), a, kwargs={"y": b, "parts": [a, b], "name": "n"}
    )
    assert wf.run({"a": 1})[node] == (1, 5, [1, 5], "n")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"kwargs": {1: 2}}, TypeError),
        ({"kwargs": [1]}, TypeError),
        ({"retries": -1}, ValueError),
        ({"retries": 1.5}, TypeError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        sf.Workflow().task(print, **options)


def test_a_task_is_tried_again():
    wf = sf.Workflow()
    node = wf.task(flaky(2), retries=2)
    assert wf.run()[node] == 3


def test_the_last_attempts_exception_comes_out():
    wf = sf.Workflow()
    wf.task(flaky(3), retries=2)
    with pytest.raises(OSError, match="call 3") as caught:
        wf.run()
    assert caught.value.__notes__[0] == "on attempt 3 of 3"


def test_a_stopped_run_tries_no_more():
    submitted, calls = threading.Event(), []

    def cancel_and_fail():
        submitted.wait()
        calls.append(handle.cancel())
        raise OSError

    wf = sf.Workflow()
    wf.task(cancel_and_fail, retries=100)
    handle = wf.submit()
    submitted.set()
    with pytest.raises(BaseException, match="cancelled"):
        handle.wait()
    assert calls == [True]


def test_parts_of_a_value():
    wf = sf.Workflow()
    with wf.lane("only"):
        whole = wf.task(lambda: {"pair": (3, 4), "list": [5, 6, 7]})
        first, sliced, chosen = whole["pair"][0], whole["list"][1:], whole["list"][wf.input("at")]
    total = wf.task(sum, [whole["pair"][1], chosen])
    result = wf.run({"at": 2})
    assert (result[first], result[whole["pair"][0]], result[sliced], result[total]) == (3, 3, [6, 7], 11)
    assert (first.lane, first.file) == (None, __file__)
    with pytest.raises(sf.WorkflowError, match=r"result\[node\]\[key\]"):
        total[0]
    with pytest.raises(TypeError, match="not iterable"):
        list(whole)


def test_a_missing_part_names_its_key():
    wf = sf.Workflow()
    wf.task(dict)["absent"]
    with pytest.raises(KeyError, match=r"dict\['absent'\]"):
        wf.run()


def test_finished_values_outlive_a_failure():
    wf = sf.Workflow()
    kept, freed, alone = wf.task(int, "1"), wf.task(int, "2"), wf.task(int, "3")
    failing = wf.task(lambda a, b: 1 // 0, kept, freed, after=alone)
    wf.task(int, after=failing)
    handle = wf.submit(keep=[kept])
    with pytest.raises(ZeroDivisionError):
        handle.wait()
    assert handle.partial == {kept: 1, alone: 3}


def test_a_failures_note_shows_the_arguments_briefly():
    class Costly:
        def __repr__(self):
            raise AssertionError

    wf = sf.Workflow()
    arguments = (Path("d") / "a.npy", np.zeros((9, 2)), Costly(), list(range(10**5)), 10**5000)
    wf.task(lambda *_, mode: 1 // 0, *arguments, kwargs={"mode": wf.input("mode")})
    with pytest.raises(ZeroDivisionError) as caught:
        wf.run({"mode": "r"})
    assert caught.value.__notes__[1] == (
        f"called with ({arguments[0]!r}, <ndarray of shape (9, 2)>, <Costly>,"
        " [0, 1, 2, 3, 4, 5, ...], <int>, mode='r')"
    )


def test_a_stream_hands_over_failed_items_in_order_and_goes_on():
    events = []
    numbers = sf.stream(["1", "x", "3", "y"]).map(
        int, 3, on_error=lambda item, e: events.append((item, type(e)))
    )
    for number in numbers:
        events.append(number)
    assert events == [1, ("x", ValueError), 3, ("y", ValueError)]
    assert [(stage.items_in, stage.items_out) for stage in numbers.stats()] == [(4, 2)]


def test_a_callback_that_raises_ends_the_stream():
    def give_up(item, error):
        raise LookupError(item) from error

    seen = []
    with pytest.raises(LookupError, match="x"):
        seen.extend(sf.stream("1x3").filter(int, on_error=give_up))
    assert seen == ["1"]


def test_runs_reuse_a_thread(monkeypatch):
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 600)
    wf = sf.Workflow()
    node = wf.task(threading.current_thread)
    assert len({wf.run()[node] for _ in range(20)}) == 1
