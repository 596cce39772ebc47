import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
from workflow.shapes import PATIENCE

import surefold as sf
from examples import pipeline


@sf.kernel
def spin(flag):
    while flag[0] == 0:
        flag[1] ^= 1


def test_kernels_and_primitives_are_tasks_and_stages():
    wf = sf.Workflow()
    total = wf.task(sf.sum, wf.task(sf.map, lambda v: 2 * v, wf.input("x")))
    assert wf.run({"x": np.arange(1000)})[total] == 999_000
    assert list(sf.stream(np.arange(6).reshape(3, 2)).map(sf.sum, workers=2)) == [1, 5, 9]


def test_a_kernels_exception_keeps_its_type():
    wf = sf.Workflow()
    node = wf.task(sf.map, lambda v: 2 * v, np.array([100], np.int8))
    with pytest.raises(OverflowError) as caught:
        wf.run()
    assert f"in workflow node {node}" in caught.value.__notes__


def test_cancel_and_close_interrupt_a_running_kernel(live_threads):
    def endless(_=None):
        started.set()
        spin(np.zeros(2, np.int64))

    wf, started = sf.Workflow(), threading.Event()
    wf.task(endless)
    handle = wf.submit()
    assert started.wait(PATIENCE) and handle.cancel()
    with pytest.raises(CancelledError):
        handle.wait(PATIENCE)

    started.clear()
    with iter(sf.stream([int, endless]).map(lambda call: call())) as items:
        assert next(items) == 0 and started.wait(PATIENCE)
    assert not live_threads()


def test_pipeline_example(tmp_path, capsys):
    chunks = np.random.default_rng(0).random((7, 50))
    for number, chunk in enumerate(chunks):
        np.save(tmp_path / f"{number}.npy", chunk)
    pipeline.main([str(tmp_path), str(tmp_path / "out")])
    padded = np.pad(chunks, [(0, 0), (1, 1)], mode="edge")
    expected = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 3
    assert np.array_equal([np.load(tmp_path / "out" / f"{number}.npy") for number in range(7)], expected)
    assert f"is safe. It wrote 7 chunks, which sum to {expected.sum():.6f}" in capsys.readouterr().out
