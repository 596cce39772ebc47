"""Programs as people write them in plain Python, each with a maker of its arguments."""

import bisect
import heapq
import math
from collections import Counter, defaultdict, deque, namedtuple

import numpy as np

PROGRAMS = {}


def given(make):
    return lambda function: PROGRAMS.setdefault(function.__name__, (function, make))[0]


def edges(rng, n=30, m=70):
    return n, rng.integers(0, n, (m, 2))


def weighted(rng, n=30):
    return n, [
        (u, v, round(w, 2)) for (u, v), w in zip(edges(rng)[1].tolist(), rng.random(70).tolist(), strict=True)
    ]


def adjacency(n, pairs):
    graph = [[] for _ in range(n)]
    for u, v in pairs:
        graph[u].append(v)
        graph[v].append(u)
    return graph


@given(edges)
def breadth_first(n, pairs):
    graph = adjacency(n, pairs)
    depth = {0: 0}
    queue = deque([0])
    while queue:
        u = queue.popleft()
        for v in graph[u]:
            if v not in depth:
                depth[v] = depth[u] + 1
                queue.append(v)
    return depth


@given(lambda rng: edges(rng, 40, 25))
def components(n, pairs):
    graph, seen, found = adjacency(n, pairs), set(), []
    for start in range(n):
        if start in seen:
            continue
        seen.add(start)
        members = [start]
        for u in members:
            for v in graph[u]:
                if v not in seen:
                    seen.add(v)
                    members.append(v)
        found.append(sorted(members))
    return found


@given(weighted)
def dijkstra(n, roads):
    graph = defaultdict(list)
    for u, v, w in roads:
        graph[u].append((v, w))
    distance = [math.inf] * n
    before = [None] * n
    distance[0] = 0
    heap = [(0, 0)]
    while heap:
        d, u = heapq.heappop(heap)
        if d > distance[u]:
            continue
        for v, w in graph[u]:
            if d + w < distance[v]:
                distance[v], before[v] = d + w, u
                heapq.heappush(heap, (d + w, v))
    return distance, before


@given(lambda rng: (rng.random((12, 12)) < 0.2,))
def a_star(walls):
    goal = (walls.shape[0] - 1, walls.shape[1] - 1)
    frontier, cost, came_from = [(0, (0, 0))], {(0, 0): 0}, {}
    while frontier:
        _, here = heapq.heappop(frontier)
        if here == goal:
            path = [here]
            while path[-1] in came_from:
                path.append(came_from[path[-1]])
            return path[::-1]
        for dr, dc in [(0, 1), (1, 0), (0, -1), (-1, 0)]:
            r, c = step = here[0] + dr, here[1] + dc
            is_open = 0 <= r <= goal[0] and 0 <= c <= goal[1] and not walls[r, c]
            if is_open and cost[here] + 1 < cost.get(step, 10**9):
                cost[step], came_from[step] = cost[here] + 1, here
                heapq.heappush(frontier, (cost[step] + goal[0] - r + goal[1] - c, step))
    return []


@given(weighted)
def kruskal(n, roads):
    parent = list(range(n))

    def find(u):
        while parent[u] != u:
            parent[u] = parent[parent[u]]
            u = parent[u]
        return u

    tree = []
    for u, v, w in sorted(roads, key=lambda road: road[2]):
        a, b = find(u), find(v)
        if a != b:
            parent[a] = b
            tree.append((u, v, w))
    return tree, sum(w for _, _, w in tree)


@given(lambda rng: ({u: [v for v in range(u + 1, 15) if rng.random() < 0.2] for u in range(15)},))
def topological_order(graph):
    waiting = Counter(v for targets in graph.values() for v in targets)
    ready = [u for u in graph if waiting[u] == 0]
    order = []
    while ready:
        order.append(u := ready.pop())
        for v in graph[u]:
            waiting[v] -= 1
            if not waiting[v]:
                ready.append(v)
    return order


@given(lambda rng: (rng.random((80, 2)), 0.15))
def cell_lists(points, reach):
    cells = {}
    for i, (x, y) in enumerate(points):
        cells.setdefault((int(x / reach), int(y / reach)), []).append(i)
    pairs = []
    for (cx, cy), members in cells.items():
        for dx in (-1, 0, 1):
            for dy in range(-1, 2):
                for j in cells.get((cx + dx, cy + dy), []):
                    pairs += [
                        (i, j) for i in members if i < j and ((points[i] - points[j]) ** 2).sum() < reach**2
                    ]
    return np.array(pairs)


Order = namedtuple("Order", "side price quantity")


@given(
    lambda rng: (
        [
            Order(("buy", "sell")[s], 95 + p, 1 + q)
            for s, p, q in rng.integers(0, [2, 10, 9], (60, 3)).tolist()
        ],
    )
)
def order_book(orders):
    bids, asks, trades = [], [], []
    for number, order in enumerate(orders):
        own, other, sign = (bids, asks, 1) if order.side == "buy" else (asks, bids, -1)
        left = order.quantity
        while left and other and other[0][0] <= sign * order.price:
            price, resting, size = other[0]
            done = min(left, size[0])
            trades.append((resting, number, abs(price), done))
            left, size[0] = left - done, size[0] - done
            if size[0] == 0:
                heapq.heappop(other)
        if left:
            heapq.heappush(own, (-sign * order.price, number, [left]))
    return trades


@given(lambda rng: (rng.integers(0, 4, 300).astype(np.uint8), 3))
def kmer_counts(bases, k):
    counts, code = defaultdict(int), 0
    for position, base in enumerate(bases):
        code = (code << 2 | int(base)) & (4**k - 1)
        if position >= k - 1:
            counts[code] += 1
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:10]


@given(lambda rng: (np.cumsum(rng.random(50)), 3 * rng.random(50), 2))
def queue_simulation(arrivals, services, servers):
    events = [(t, 0, k) for k, t in enumerate(arrivals)]
    heapq.heapify(events)
    line, waits = deque(), {}
    while events:
        now, is_departure, k = heapq.heappop(events)
        if is_departure:
            servers += 1
        else:
            line.append(k)
        if servers and line:
            k = line.popleft()
            servers -= 1
            waits[k] = now - arrivals[k]
            heapq.heappush(events, (now + services[k], 1, k))
    return waits


@given(lambda rng: (rng.integers(0, 100, 40), rng.integers(1, 12, 40)))
def interval_overlaps(starts, lengths):
    active, overlaps = [], []
    for start, stop, k in sorted(zip(starts, starts + lengths, range(len(starts)), strict=False)):
        active = [(end, j) for end, j in active if end > start]
        overlaps.extend((j, k) for _, j in active)
        active.append((stop, k))
    return overlaps


@given(lambda rng: ([[a, a + b] for a, b in rng.integers(0, [90, 9], (25, 2)).tolist()],))
def merged_intervals(intervals):
    intervals.sort()
    merged = []
    for interval in intervals:
        if merged and interval[0] <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], interval[1])
        else:
            merged.append(interval)
    return merged


@given(lambda rng: (rng.random(60), 7))
def sliding_maximum(x, width):
    window, best = deque(), []
    for i, value in enumerate(x):
        while window and x[window[-1]] <= value:
            window.pop()
        window.append(i)
        if window[0] <= i - width:
            window.popleft()
        best.append(x[window[0]])
    return np.array(best)


@given(lambda rng: (rng.random(60), 5))
def rolling_median(x, width):
    recent, ordered, medians = deque(maxlen=width), [], []
    for value in x:
        if len(recent) == width:
            del ordered[bisect.bisect_left(ordered, recent[0])]
        recent.append(value)
        bisect.insort(ordered, value)
        medians.append(ordered[len(ordered) // 2])
    return medians


@given(lambda rng: (rng.integers(0, 20, 200), 8))
def least_recently_used(requests, capacity):
    cache, hits = {}, 0
    for key in requests:
        if key in cache:
            hits += 1
            del cache[key]
        elif len(cache) == capacity:
            cache.pop(next(iter(cache)))
        cache[key] = True
    return hits, list(cache)


@given(lambda rng: ({tuple(cell) for cell in rng.integers(0, 7, (25, 2)).tolist()}, 6))
def life(cells, steps):
    for _ in range(steps):
        near = Counter(
            (r + dr, c + dc) for r, c in cells for dr in range(-1, 2) for dc in range(-1, 2) if dr or dc
        )
        cells = {cell for cell, n in near.items() if n == 3 or (n == 2 and cell in cells)}
    return cells


@given(lambda rng: (rng.random((40, 2)),))
def convex_hull(points):
    def half(ordered):
        hull = []
        for x, y in ordered:
            while len(hull) > 1:
                (ax, ay), (bx, by) = hull[-2:]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                hull.pop()
            hull.append((x, y))
        return hull[:-1]

    ordered = sorted((p[0], p[1]) for p in points)
    return np.array(half(ordered) + half(reversed(ordered)))


@given(lambda rng: (rng.integers(0, 30, 25).tolist(), rng.integers(0, 30, 20).tolist()))
def common_subsequence(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            table[i + 1][j + 1] = table[i][j] + 1 if x == y else max(table[i][j + 1], table[i + 1][j])
    return table[-1]


@given(lambda rng: (rng.integers(0, 5, 40), rng.random((40, 3))))
def group_means(labels, rows):
    groups = defaultdict(list)
    for label, row in zip(labels, rows, strict=True):
        groups[label].append(row)
    return {label: np.stack(members).mean(axis=0) for label, members in groups.items()}


@given(lambda rng: (np.array([1.0, 0.0]), 0.1))
def adaptive_steps(state, step):
    times, states = [0.0], [state]
    while times[-1] < 3:
        x, v = states[-1]
        dt = step / (1 + abs(v))
        states.append(states[-1] + dt * np.array([v, -x]))
        times.append(times[-1] + dt)
    return np.array(times), np.vstack(states), states[:2]


@given(lambda rng: (6,))
def queens(n):
    stack, solutions = [[]], []
    while stack:
        placed = stack.pop()
        if len(placed) == n:
            solutions.append(placed)
        for column in range(n if len(placed) < n else 0):
            if all(column != c and abs(column - c) != len(placed) - r for r, c in enumerate(placed)):
                stack.append([*placed, column])
    return solutions
