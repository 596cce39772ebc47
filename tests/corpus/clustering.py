"""Clustering and neighbour search."""

import math

import numpy as np

import surefold as sf
from corpus.registry import program


def squared_distance(p, q):
    assert len(p) == len(q)
    total = 0.0
    for a, b in zip(p, q):  # noqa: B905
        total += (a - b) ** 2
    return total


@program(
    lambda rng: (rng.integers(0, 64, (131, 3)) / 8, rng.random((4, 3)) * 8, 2),
    indirect=("[labels[i]",),
)
def k_means(points, centres, rounds):
    n, dims = points.shape
    k = len(centres)
    assert centres.shape[1] == dims
    labels = np.zeros(n, np.int64)
    inertia = 0.0
    for _ in range(rounds):
        inertia = 0.0
        for i in sf.prange(n):
            best = np.inf
            for c in range(k):
                distance = squared_distance(points[i], centres[c])
                if distance < best:
                    best = distance
                    labels[i] = c
            inertia += best
        sums = np.zeros((k, dims))
        counts = np.zeros(k, np.int64)
        for i in sf.prange(n):
            counts[labels[i]] += 1
            for d in range(dims):
                sums[labels[i], d] += points[i, d]
        for c in range(k):
            if counts[c] > 0:
                centres[c] = sums[c] / counts[c]
    return labels, inertia


@program(lambda rng: (rng.random((35, 3)),))
def symmetric_distances(points):
    n = len(points)
    out = np.zeros((n, n))
    for i in sf.prange(n):
        for j in range(i + 1, n):
            out[i, j] = out[j, i] = math.sqrt(squared_distance(points[i], points[j]))
    return out


@program(lambda rng: (rng.random((33, 2), np.float32), rng.random((19, 2), np.float32), 3))
def nearest_neighbours(points, queries, k):
    assert points.shape[1] == queries.shape[1] and 0 <= k <= len(points)
    nearest = np.empty((len(queries), k), np.int64)
    for q in sf.prange(len(queries)):
        distances = ((points - queries[q]) ** 2).sum(axis=1)
        nearest[q] = np.argsort(distances)[:k]
    return nearest


@program(lambda rng: (rng.random(45), rng.random(45), 0.25), indirect=("neighbours[at]",))
def neighbour_lists(x, y, radius):
    n = len(x)
    assert len(y) == n
    counts = np.zeros(n, np.int64)
    for i in sf.prange(n):
        for j in range(n):
            if j != i and (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 < radius * radius:
                counts[i] += 1
    starts = np.zeros(n + 1, np.int64)
    starts[1:] = np.cumsum(counts)
    neighbours = np.empty(starts[n], np.int32)
    for i in sf.prange(n):
        j = 0
        for at in range(starts[i], starts[i + 1]):
            while j < n and (j == i or (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 >= radius * radius):
                j += 1
            neighbours[at] = j
            j += 1
    return starts, neighbours


@program(lambda rng: (rng.random((41, 3)), 1.0, 12), indirect=("bins[int(",))
def pair_correlation(positions, box, count):
    assert positions.shape[1] == 3
    bins = np.zeros(count, np.int64)
    for i in sf.prange(len(positions)):
        for j in range(i):
            squared = 0.0
            for axis in range(3):
                delta = positions[i, axis] - positions[j, axis]
                delta -= box * round(delta / box)
                squared += delta * delta
            distance = math.sqrt(squared)
            if distance >= box / 2:
                continue
            bins[int(distance / (box / 2) * count)] += 1
    return bins


def haversine(lat1, lon1, lat2, lon2):
    a = math.sin((lat2 - lat1) / 2) ** 2 + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371.0 * math.asin(math.sqrt(a))


@program(lambda rng: (rng.random((37, 2)), rng.random((11, 2))), tolerance=1e-12)
def nearest_station(homes, stations):
    assert homes.shape[1] == 2 and stations.shape[1] == 2
    which = np.full(len(homes), -1)
    how_far = np.full(len(homes), np.inf)
    for i in sf.prange(len(homes)):
        lat, lon = homes[i]
        for s in range(len(stations)):
            distance = haversine(lat, lon, stations[s, 0], stations[s, 1])
            if distance < how_far[i]:
                which[i], how_far[i] = s, distance
    return which, how_far


@program(
    lambda rng: (rng.random((101, 2)), np.array([[0.1, 0.1], [0.9, 0.2], [0.5, 0.5], [0.7, 0.9], [0.2, 0.7]]))
)
def inside_polygon(points, corners):
    assert points.shape[1] == corners.shape[1] == 2
    inside = np.zeros(len(points), np.bool_)
    for p in sf.prange(len(points)):
        x, y = points[p, 0], points[p, 1]
        crossed = False
        for i in range(len(corners)):
            x1, y1 = corners[i - 1, 0], corners[i - 1, 1]
            x2, y2 = corners[i, 0], corners[i, 1]
            if (y1 > y) != (y2 > y) and x < (x2 - x1) * (y - y1) / (y2 - y1) + x1:
                crossed = not crossed
        inside[p] = crossed
    return inside
