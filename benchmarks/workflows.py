"""What a node, a message and a stream item cost, beside the usual tools.

python -m benchmarks.workflows          the comparison
python -m benchmarks.workflows scale    large graphs, and the checker
"""

import math
import queue
import statistics
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask.threaded

import surefold as sf

WORKERS = 2
ROUNDS = 7


def medians(*contenders):
    """Each contender's median seconds. They take turns, so that all meet the same disturbances."""
    times = [[] for _ in contenders]
    for _ in range(ROUNDS + 1):
        for contender, seconds in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds[1:]) for seconds in times]  # The first round warms up.


def row(work, peer, ours, theirs, count, target):
    cells = [
        work,
        f"{ours / count * 1e6:,.2f}",
        peer,
        f"{theirs / count * 1e6:,.2f}",
        f"{ours / theirs:.2f}",
        target,
    ]
    return "| " + " | ".join(cells) + " |"


# A shape lists each node's parents. The last node depends on all the others.


def chain(n):
    return [[node - 1] if node else [] for node in range(n)]


def fan_out(n):
    return [[], *[[0]] * (n - 2), list(range(1, n - 1))]


def lattice(n):
    side = math.isqrt(n)
    return [[node - side] * (node >= side) + [node - 1] * (node % side > 0) for node in range(side * side)]


def deeper(*depths):
    return max(depths) + 1 if depths else 0


def deeper_than_futures(*futures):
    return deeper(*[future.result() for future in futures])


def workflow(shape):
    wf, nodes = sf.Workflow(), []
    for parents in shape:
        nodes.append(wf.task(deeper, *[nodes[parent] for parent in parents]))
    return wf, nodes


def graph_rows(name, shape, pool):
    wf, nodes = workflow(shape)
    graph = {
        f"n{node}": (deeper, *[f"n{parent}" for parent in parents]) for node, parents in enumerate(shape)
    }

    def with_surefold():
        return wf.run(workers=WORKERS)[nodes[-1]]

    def with_dask():
        return dask.threaded.get(graph, f"n{len(shape) - 1}", pool=pool)

    def with_futures():
        futures = []
        for parents in shape:
            futures.append(pool.submit(deeper_than_futures, *[futures[parent] for parent in parents]))
        return futures[-1].result()

    assert with_surefold() == with_dask() == with_futures()
    ours, dasks, futures = medians(with_surefold, with_dask, with_futures)
    work = f"Node of a {name}, {len(shape):,} nodes"
    yield row(work, "Dask, threaded", ours, dasks, len(shape), "0.1")
    yield row(work, "`concurrent.futures`", ours, futures, len(shape), "0.5")


def channel_row(capacity, n=10_000):
    wf = sf.Workflow()
    channel = wf.channel(capacity)
    with wf.lane("producer"):
        for message in range(n):
            wf.send(channel, message)
    with wf.lane("consumer"):
        received = [wf.recv(channel) for _ in range(n)]

    def with_surefold():
        return wf.run(workers=WORKERS)[received[-1]]

    def with_queue():
        messages = queue.Queue(capacity)
        producer = threading.Thread(target=lambda: [messages.put(message) for message in range(n)])
        producer.start()
        received = [messages.get() for _ in range(n)]
        producer.join()
        return received[-1]

    assert with_surefold() == with_queue()
    return row(
        f"Message, capacity {capacity:,}", "`queue.Queue`", *medians(with_surefold, with_queue), n, "0.5"
    )


def stream_row(pool, n=20_000):
    def with_surefold():
        return sum(sf.stream(range(n)).map(deeper, workers=WORKERS))

    def with_executor():
        return sum(pool.map(deeper, range(n)))

    assert with_surefold() == with_executor()
    return row("Stream item", "`Executor.map`", *medians(with_surefold, with_executor), n, "0.5")


def overlap_row():
    @sf.kernel
    def logistic(x, steps):
        for _ in range(steps):  # Each step needs the last, so one call can use only one core.
            x = 3.9 * x * (1.0 - x)
        return x

    steps = 20_000_000
    wf = sf.Workflow()
    calls = [wf.task(logistic, start, steps) for start in (0.2, 0.3)]

    def together():
        result = wf.run(workers=WORKERS)
        return [result[call] for call in calls]

    def in_turn():
        return [logistic(start, steps) for start in (0.2, 0.3)]

    assert together() == in_turn()
    return row(
        "Two serial kernels at once", "One after the other", *medians(together, in_turn), 1, "near 0.5"
    )


def rows():
    with ThreadPoolExecutor(WORKERS) as pool:
        for name, shape in [("chain", chain), ("fan-out", fan_out), ("lattice", lattice)]:
            yield from graph_rows(name, shape(2_500), pool)
        yield from graph_rows("chain", chain(10), pool)
        for capacity in (1, 16, 1_000):
            yield channel_row(capacity)
        yield stream_row(pool)
    yield overlap_row()


def markdown():
    heading = ["| Work | Surefold, µs | Peer | Peer, µs | Ratio | Target |", "|---|--:|---|--:|--:|--:|"]
    return "\n".join([*heading, *rows()])


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def size_row(n):
    shape = lattice(n)
    tracemalloc.start()  # In a pass of its own, since tracing is slow.
    workflow(shape)[0].run(workers=WORKERS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (wf, _), building = timed(workflow, shape)
    seconds = [building, *(timed(wf.run, {}, WORKERS)[1] for _ in range(2))]
    cells = [f"{len(shape):,}", *(f"{each / len(shape) * 1e6:.1f}" for each in seconds), f"{peak / n:.0f}"]
    return "| " + " | ".join(cells) + " |"


def philosophers(order, seats):
    wf = sf.Workflow()
    forks, table = [wf.mutex() for _ in range(12)], [wf.semaphore(seats)] if seats else []
    for number in range(12):
        locks = table + [forks[place] for place in order([number, (number + 1) % 12])]
        with wf.lane(str(number)):
            for _ in range(2 * number):  # Thinking unevenly hides the deadlock from an ordinary run.
                wf.task(int)
            for lock in locks:
                wf.lock(lock)
            for lock in locks:
                wf.unlock(lock)
    return wf


def scale():
    print("| Nodes | Build, µs a node | First run | Later run | Peak bytes a node |")
    print("|--:|--:|--:|--:|--:|")
    for n in (10**4, 10**5, 10**6):
        print(size_row(n), flush=True)
    print("\n| Twelve philosophers | Verdict | States | Seconds |\n|---|---|--:|--:|")
    tables = [
        ("Lower fork first", sorted, 0),
        ("Left fork first", list, 0),
        ("Left first, 11 seats", list, 11),
    ]
    for name, order, seats in tables:
        report, seconds = timed(philosophers(order, seats).check)
        print(f"| {name} | {report.verdict} | {report.states:,} | {seconds:.3f} |")


if __name__ == "__main__":
    scale() if sys.argv[1:] == ["scale"] else print(markdown())
