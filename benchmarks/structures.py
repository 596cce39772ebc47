"""Programs on containers and strings, each from one source that Surefold and Numba both compile."""

import functools
import heapq

import numpy as np

import surefold as sf
from benchmarks import strings
from benchmarks.measure import Contest, call
from benchmarks.peers import with_numba
from benchmarks.results import NUMBA, NUMPY, SUREFOLD


def count_keys(keys):
    counts = {}
    for key in keys:
        if key in counts:
            counts[key] += 1
        else:
            counts[key] = 1
    best = 0
    for count in counts.values():
        best = max(best, count)
    return len(counts), best


def consecutive_keys(keys):
    n = len(keys)
    places = {}
    for k in range(n):
        places[k] = n - k
    total = 0
    for k in range(n):
        total += places[k]
    return total


def count_cells(keys):
    cells = {(0, 0): 0.0}
    for k in range(1, len(keys)):
        cell = (keys[k] % 61, keys[k - 1] % 67)
        cells[cell] = cells.get(cell, 0.0) + 0.5
    return len(cells)


def distinct_keys(keys):
    seen = set()
    repeats = 0
    for key in keys:
        if key in seen:
            repeats += 1
        else:
            seen.add(key)
    return repeats


def sliding_dict(keys):
    window = {keys[0]: 0}
    found = 0
    for k in range(100, len(keys)):
        found += keys[k] % 1000 in window
        window[keys[k] % 1000] = k
        window.pop(keys[k - 100] % 1000, 0)
    return found


def filter_to_list(keys):
    kept = []
    for key in keys:
        if key % 16:
            kept.append(key)
    return np.array(kept)


def next_greater(keys):
    stack = [0]
    total = 0
    for k in range(1, len(keys)):
        while len(stack) and keys[stack[-1]] < keys[k]:
            total += k - stack.pop()
        stack.append(k)
    return total


def short_lists(keys):
    total = 0
    for key in keys:
        digits = []
        while key:
            digits.append(key % 100)
            key //= 100
        total += digits[len(digits) // 2]
    return total


def sort_list(keys):
    ordered = sorted([key for key in keys])  # noqa: C416
    return ordered[len(ordered) // 3]


def sort_pairs(keys):
    pairs = [(keys[k] % 1000, k) for k in range(len(keys))]
    pairs.sort()
    return pairs[len(pairs) // 3]


def heap_sort(keys):
    heap = [keys[0]]
    for key in keys[1:]:
        heapq.heappush(heap, key)
    total = 0
    while len(heap):
        total = total // 2 + heapq.heappop(heap)
    return total


def _graph(keys):
    n = len(keys) // 4
    graph = [[((u + 1) % n, 9.0)] for u in range(n)]
    for k in range(len(keys)):
        graph[k % n].append(((keys[k] + k) % n, keys[k] % 7 + 1.0))
    return graph


def breadth_first(keys):
    graph = _graph(keys)
    depth = {0: 0}
    queue = [0]
    head = 0
    while head < len(queue):
        u = queue[head]
        head += 1
        for v, _ in graph[u]:
            if v not in depth:
                depth[v] = depth[u] + 1
                queue.append(v)
    return depth[queue[-1]]


def dijkstra(keys):
    graph = _graph(keys)
    distance = np.full(len(graph), 1e18)
    distance[0] = 0.0
    heap = [(0.0, 0)]
    while len(heap):
        d, u = heapq.heappop(heap)
        if d <= distance[u]:
            for v, w in graph[u]:
                if d + w < distance[v]:
                    distance[v] = d + w
                    heapq.heappush(heap, (d + w, v))
    return distance


KERNELS = (
    *(count_keys, consecutive_keys, count_cells, distinct_keys, sliding_dict),
    *(filter_to_list, next_greater, short_lists, sort_list, sort_pairs, heap_sort, breadth_first, dijkstra),
)


@functools.cache
def keys_of(n):
    """Scattered, with each repeated about four times."""
    rng = np.random.default_rng(0)
    return rng.choice(rng.integers(1, 2**40, n // 4), n)


def _row(kernel, size, n):
    dtype, data = ("str", strings.text_of) if kernel in strings.KERNELS else ("int64", keys_of)

    def contender(make):
        return lambda: call(make(kernel), data(n))

    return Contest(
        suite="structures",
        name=kernel.__name__.replace("_", " ").capitalize(),
        dtype=dtype,
        size=size,
        contenders={
            SUREFOLD: contender(sf.kernel),
            NUMPY: contender(lambda plain: plain),
            NUMBA: contender(with_numba),
        },
        tolerance=0,
    )


def rows():
    return [
        _row(kernel, size, n)
        for kernel in KERNELS + strings.KERNELS
        for size, n in (("small", 10_000), ("large", 1_000_000))
    ]
