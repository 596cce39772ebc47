"""A real cluster: a scheduler and two worker processes on the loopback interface."""

import importlib
import logging
import math
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import CancelledError

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, Event
from interop.on_dask.comparing import assert_alike, described, uneven

import surefold as sf
from examples import ledger
from surefold.interop.calling import public

MEMORY_LIMIT = 600 * 2**20  # For each worker. Python with NumPy, pandas, Dask and LLVM takes about half.


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        dask.config.set({"distributed.scheduler.no-workers-timeout": "60s"}),
        Client(
            n_workers=2,
            silence_logs=logging.CRITICAL,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # Its health check, on a free port.
            local_directory=tmp_path_factory.mktemp("spilled"),
        ) as client,
    ):
        yield client


def floats(count):
    rng = np.random.default_rng(count)
    return (rng.normal(size=count) * 10.0 ** rng.integers(-3, 4, count)).astype(np.float32)


CALLS = [
    sf.sum,
    sf.cumsum,
    sf.argmax,
    lambda x: sf.mean(sf.filter(lambda v: v > 0, x)),
    lambda x: sf.reduce(lambda a, b: a * 0.5 + b, x, 1),
    lambda x: sf.map(lambda v: int(v * v), x, dtype=np.int16),
]


def test_results_and_exceptions_are_the_local_ones(client):
    values, rng = floats(50_021), np.random.default_rng(0)
    outcomes = [assert_alike(call, [values], [uneven(values, rng, 12)]) for call in CALLS]
    assert [found[0] is OverflowError for found in outcomes] == [False] * 5 + [True]


MODULE = """
import collections
import numpy as np
import surefold as sf

STEPS = 3
Pair = collections.namedtuple("Pair", "low high")

class Negative(Exception):
    pass

def stepped(v):
    if v < 0:
        raise Negative("below zero")
    for _ in range(STEPS):
        v = 2 * v + 1
    return Pair(0, v).high

@sf.kernel
def smooth(x):
    out = x.copy()
    for i in sf.prange(1, len(x) - 1):
        out[i] = stepped(x[i - 1]) + x[i + 1]
    return out
"""


def test_code_travels_to_workers_that_cannot_import_it(client, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("only_here")
    values = np.arange(40)
    expected = module.smooth(values)
    x = da.from_array(values, 15)
    lazy = (
        sf.map(lambda v: module.stepped(v), x),
        x.map_overlap(module.smooth, 1, boundary="none"),
        x.rechunk(-1).map_blocks(module.smooth),
    )
    failing = sf.map(module.stepped, 20 - x)
    pickled = [client.compute(each) for each in (*lazy, failing)]
    assert client.run(lambda: "only_here" in sys.modules) == dict.fromkeys(client.nthreads(), False)
    assert [future.result().tolist() for future in pickled[:3]] == [
        (8 * values + 7).tolist(),
        *[expected.tolist()] * 2,
    ]
    with pytest.raises(module.Negative, match='at element 21(.|\n)*raise Negative\\("below zero"\\)'):
        pickled[3].result()


def test_code_travels_from_a_program_that_has_no_file(client):
    program = MODULE + textwrap.dedent(f"""
        import dask.array as da, distributed
        with distributed.Client({client.scheduler.address!r}):
            x = da.arange(6, chunks=3)
            print(x.map_blocks(smooth, dtype=int).compute(), sf.sum(sf.map(stepped, x)).compute())
    """)
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[ 0  9  2  3 36  5] 162\n"


def test_our_pool_adds_no_threads_to_a_worker(client):
    def workers():
        from surefold import settings

        return settings.CURRENT.get().workers

    assert client.submit(workers).result() == 1  # Which is what a kernel in map_blocks gets.
    seen = []
    with sf.options(workers=8), pytest.MonkeyPatch.context() as patch:
        total = sf.sum(da.ones(9, chunks=3))
        patch.setattr(public, "sum", lambda *args, local=sf.sum: (seen.append(workers()), local(*args))[1])
        assert total.compute(scheduler="threads") == 9
    assert set(seen) == {1}


def test_data_of_four_times_a_workers_memory(client):
    count = 4 * MEMORY_LIMIT // 8
    x, workers = da.arange(count, chunks=2**21, dtype=np.int64), set(client.nthreads())
    found = dask.compute(sf.sum(x), sf.sum(sf.cumsum(x)), sf.sum(sf.filter(lambda v: v % 2 == 1, x)))
    assert found == (math.comb(count, 2), math.comb(count + 1, 3), (count // 2) ** 2)
    assert set(client.nthreads()) == workers  # None was restarted for lack of memory.


def test_a_workflow_runs_on_the_workers(client):
    wf = sf.Workflow()
    values = wf.task(np.arange, wf.input("count"))
    totals = [wf.task(lambda x, k: sf.sum(sf.map(lambda v: v * k, x)), values, k) for k in range(4)]
    total = wf.task(sum, totals)
    process = wf.task(os.getpid, after=wf.join(after=total))
    result = wf.run({"count": 10}, keep=[values], client=client)
    assert (result[total], result[values].tolist(), result.completed) == (270, list(range(10)), 9)
    assert result[process] in client.run(os.getpid).values()
    assert wf.run({"count": 3}, client=client)[total] == wf.run({"count": 3})[total] == 18


def test_a_workflow_fails_and_stops_as_it_does_locally(client):
    wf = sf.Workflow()
    wf.task(pytest.fail, "it started", after=wf.task(divmod, 1, 0, name="ratio"))
    with pytest.raises(ZeroDivisionError, match="in workflow node task ratio"):
        wf.run(client=client)

    started, release = Event(), Event()
    wf = sf.Workflow()
    wf.task(lambda: (started.set(), release.wait(60)))
    handle = wf.submit(client=client)
    assert started.wait(60) and handle.cancel()
    with pytest.raises(CancelledError):
        handle.wait()
    release.set()


def test_a_workflow_that_cannot_leave_this_process_is_refused(client):
    wf = sf.Workflow()
    wf.task(int, holding=wf.mutex(name="disk"))
    wf.send(wf.channel(name="jobs"))
    with pytest.raises(sf.WorkflowError, match="mutex 'disk', which exists only(.|\n)*channel 'jobs'"):
        wf.run(client=client)
    wf = sf.Workflow()
    wf.task(id, threading.Lock())
    with pytest.raises(TypeError, match="cannot be sent to the cluster.*lock"):
        wf.run(client=client)
    with pytest.raises(TypeError, match="distributed.Client"):
        wf.run(client="localhost")


def test_the_ledger_is_exact_here_and_on_the_cluster(client, tmp_path, capsys):
    path = tmp_path / "ledger.parquet"
    ledger.generate(path, rows=300_000, accounts=3)
    accounts, cents = pq.read_table(path).to_pydict().values()
    balances = np.cumsum(np.array(cents, object))
    expected = {
        "total": sum(cents),
        "large deposits": sum(amount for amount in cents if amount >= ledger.LARGE),
        "per account": [sum(c for a, c in zip(accounts, cents, strict=True) if a == k) for k in range(3)],
        "lowest balance": min(balances),
        "lowest at": balances.argmin(),
    }
    for found in (ledger.locally(path), ledger.on_cluster(path, client)):
        assert {name: np.asarray(value).tolist() for name, value in found.items()} == expected
    ledger.main([str(path)])
    assert f"Closing balance: {ledger.money(sum(cents))}\n" in capsys.readouterr().out
    pq.write_table(pa.table({"account": [0, 1], "cents": [5, None]}), path)
    with pytest.raises(SystemExit, match="'cents' has nulls"):
        ledger.main([str(path)])


def test_a_worker_that_dies_in_the_middle_changes_nothing(client, tmp_path):
    values, marker = floats(200_000), tmp_path / "died"

    def dies_once(block, block_id):
        if block_id == (20,) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    x = da.from_array(values, 7001).map_blocks(dies_once, meta=values[:0])
    before = set(client.nthreads())
    found = dask.compute(*(call(x) for call in CALLS[:5]))
    assert marker.exists() and not before <= set(client.nthreads())
    assert described(found) == described(tuple(call(values) for call in CALLS[:5]))
    client.wait_for_workers(2, timeout=120)
