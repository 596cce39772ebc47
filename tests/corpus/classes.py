"""Programs with classes, as plain Python. `CALLS` makes each one's arguments for a size."""

import heapq
import math
from dataclasses import dataclass, field

import numpy as np

from surefold import prange


@dataclass(frozen=True)
class Vector:
    x: float
    y: float
    z: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def dot(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    @property
    def unit(self):
        return self * (1.0 / math.sqrt(self.dot(self)))


@dataclass
class Hit:
    distance: float
    normal: Vector


def intersection(direction, centre, radius):
    along = centre.dot(direction)
    square = radius * radius - centre.dot(centre) + along * along
    if square < 0:
        return None
    distance = along - math.sqrt(square)
    return Hit(distance, (direction * distance - centre).unit)


def shaded_spheres(spheres, size):
    image = np.zeros((size, size))
    light = Vector(1.0, 1.0, -1.0).unit
    for i in prange(size):
        for j in range(size):
            direction = Vector(j / size - 0.5, i / size - 0.5, 1.0).unit
            nearest = None
            for s in spheres:
                hit = intersection(direction, Vector(s[0], s[1], s[2]), s[3])
                if hit is not None and (nearest is None or hit.distance < nearest.distance):
                    nearest = hit
            if nearest is not None:
                image[i, j] = max(nearest.normal.dot(light), 0.0)
    return image


class Moments:
    def __init__(self):
        self.count = 0
        self.mean = 0.0
        self.squares = 0.0

    def add(self, value):
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self.squares += step * (value - self.mean)

    @property
    def variance(self):
        return self.squares / self.count


def row_variances(x):
    out = np.empty(len(x))
    for i in prange(len(x)):
        moments = Moments()
        for value in x[i]:
            moments.add(value)
        out[i] = moments.variance
    return out


class DisjointSets:
    def __init__(self, n):
        self.parent = np.arange(n)
        self.size = np.ones(n, np.int64)
        self.count = n

    def find(self, i):
        while self.parent[i] != i:
            self.parent[i] = self.parent[self.parent[i]]
            i = self.parent[i]
        return i

    def join(self, i, j):
        i, j = self.find(i), self.find(j)
        if i != j:
            if self.size[i] < self.size[j]:
                i, j = j, i
            self.parent[j] = i
            self.size[i] += self.size[j]
            self.count -= 1


def components(n, edges):
    sets = DisjointSets(n)
    for edge in edges:
        sets.join(edge[0], edge[1])
    return sets.count, sets.size.max()


class Plate:
    def __init__(self, heat):
        self.heat, self.spare = heat, heat.copy()
        self.time = 0.0

    def step(self, dt):
        for i in prange(1, self.heat.shape[0] - 1):
            for j in range(1, self.heat.shape[1] - 1):
                around = self.heat[i - 1, j] + self.heat[i + 1, j] + self.heat[i, j - 1] + self.heat[i, j + 1]
                self.spare[i, j] = self.heat[i, j] + dt * (around - 4 * self.heat[i, j])
        self.heat, self.spare = self.spare, self.heat
        self.time += dt


def cool(plate, steps):
    for _ in range(steps):
        plate.step(0.125)
    return plate.time


@dataclass(order=True)
class Event:
    time: float
    server: int = field(compare=False)


def queue_waits(arrivals, services, servers):
    free = [Event(-1.0 - k, k) for k in range(servers)]
    heapq.heapify(free)
    waited, served = 0.0, np.zeros(servers, np.int64)
    for i in range(len(arrivals)):
        event = heapq.heappop(free)
        start = max(event.time, arrivals[i])
        waited += start - arrivals[i]
        served[event.server] += 1
        heapq.heappush(free, Event(start + services[i], event.server))
    return waited, served


class Node:
    def __init__(self, key):
        self.key = key
        self.left = None
        self.right = None


def height(node):
    return 0 if node is None else 1 + max(height(node.left), height(node.right))


def search_tree(keys):
    root = Node(keys[0])
    for key in keys[1:]:
        node = root
        while key != node.key:
            if key < node.key:
                if node.left is None:
                    node.left = Node(key)
                node = node.left
            else:
                if node.right is None:
                    node.right = Node(key)
                node = node.right
    return height(root)


class Link:
    def __init__(self, key):
        self.key = key
        self.before = self.after = self

    def unlink(self):
        self.before.after, self.after.before = self.after, self.before

    def follow(self, link):
        self.before, self.after = link, link.after
        link.after.before = self
        link.after = self


def cache_hits(keys, room):
    head, links, hits = Link(-1), {}, 0
    for key in keys:
        if key in links:
            hits += 1
            links[key].unlink()
        else:
            if len(links) == room:
                oldest = head.before
                oldest.unlink()
                del links[oldest.key]
            links[key] = Link(key)
        links[key].follow(head)
    return hits


@dataclass
class Walker:
    position: float
    velocity: float
    bounces: int = 0

    def move(self, dt):
        self.position += self.velocity * dt
        if abs(self.position) > 1:
            self.velocity = -self.velocity
            self.bounces += 1


def total_bounces(velocities, steps):
    walkers = [Walker(0.0, v) for v in velocities]
    for _ in range(steps):
        for walker in walkers:
            walker.move(0.125)
    return sum(walker.bounces for walker in walkers)


CALLS = {
    shaded_spheres: lambda rng, n: (rng.random((12, 4)) * (4, 4, 2, 1) + (-2, -2, 4, 0), math.isqrt(n)),
    row_variances: lambda rng, n: (rng.random((n // 10, 40)),),
    components: lambda rng, n: (n, rng.integers(0, n, (n, 2))),
    cool: lambda rng, n: (Plate(rng.random((math.isqrt(n),) * 2)), 5),
    queue_waits: lambda rng, n: (rng.random(n).cumsum(), 9 * rng.random(n), 10),
    search_tree: lambda rng, n: (rng.integers(0, n, n // 4),),
    cache_hits: lambda rng, n: (rng.integers(0, n // 5, n), n // 10),
    total_bounces: lambda rng, n: (rng.normal(size=n // 20), 100),
}
