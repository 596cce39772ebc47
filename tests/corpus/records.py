"""Programs on structured arrays, as plain Python. `CALLS` makes each one's arguments for a size."""

import math

import numpy as np

from surefold import prange

BODY = np.dtype([("position", "f8", 3), ("velocity", "f8", 3), ("mass", "f8")])
TRADE = np.dtype([("time", "i8"), ("side", "i1"), ("price", "f8"), ("size", "i4")])  # Packed.
BAR = np.dtype([("open", "f8"), ("high", "f8"), ("low", "f8"), ("close", "f8"), ("volume", "i8")])
SPAN = np.dtype([("start", "i8"), ("stop", "i8")])
NODE = np.dtype([("feature", "u1"), ("threshold", "f4"), ("left", "i4"), ("right", "i4")], align=True)
EDGE = np.dtype([("ends", [("source", "i4"), ("target", "i4")]), ("weight", "f4")])
PARTICLE = np.dtype([(name, "f4") for name in ("x", "y", "vx", "vy")] + [("alive", "?")], align=True)


def gravity(bodies, dt):
    for i in prange(len(bodies)):
        body = bodies[i]
        ax = ay = az = 0.0
        for other in bodies:
            dx = other["position"][0] - body["position"][0]
            dy = other["position"][1] - body["position"][1]
            dz = other["position"][2] - body["position"][2]
            square = dx * dx + dy * dy + dz * dz + 0.01
            pull = other["mass"] / (square * math.sqrt(square))
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        body["velocity"][0] += ax * dt
        body["velocity"][1] += ay * dt
        body["velocity"][2] += az * dt


def bounce(particles, dt):
    for i in prange(len(particles)):
        p = particles[i]
        if p.alive:
            p.vy -= 9.8 * dt
            p.x += p.vx * dt
            p.y += p.vy * dt
            if p.y < 0:
                p.y, p.vy = -p.y, -p.vy


def candles(trades, period):
    bars = np.zeros(trades[-1]["time"] // period + 1, BAR)
    for trade in trades:
        bar = bars[trade["time"] // period]
        if bar["volume"] == 0:
            bar["open"] = bar["high"] = bar["low"] = trade["price"]
        bar["high"] = max(bar["high"], trade["price"])
        bar["low"] = min(bar["low"], trade["price"])
        bar["close"] = trade["price"]
        bar["volume"] += trade["size"]
    return bars


def large_buys(trades, least):
    chosen = np.empty(len(trades), TRADE)
    count = 0
    for trade in trades:
        if trade["side"] > 0 and trade["price"] * trade["size"] >= least:
            chosen[count] = trade
            count += 1
    return chosen[:count]


def weighted_price(trades):
    return (trades["price"] * trades["size"]).sum() / trades["size"].sum()


def merged_spans(spans):
    ordered = spans[np.argsort(spans["start"], kind="mergesort")]
    last = 0
    for span in ordered[1:]:
        if span["start"] <= ordered[last]["stop"]:
            ordered[last]["stop"] = max(ordered[last]["stop"], span["stop"])
        else:
            last += 1
            ordered[last] = span
    return ordered[: last + 1]


def leaves_reached(tree, samples):
    leaves = np.empty(len(samples), np.int64)
    for i in prange(len(samples)):
        at = 0
        while tree[at]["left"] >= 0:
            node = tree[at]
            at = node["left"] if samples[i, node["feature"]] <= node["threshold"] else node["right"]
        leaves[i] = at
    return leaves


def bellman_ford(edges, count):
    distance = np.full(count, np.inf)
    distance[0] = 0.0
    for _ in range(count):
        changed = False
        for edge in edges:
            through = distance[edge["ends"]["source"]] + edge["weight"]
            if through < distance[edge["ends"]["target"]]:
                distance[edge["ends"]["target"]] = through
                changed = True
        if not changed:
            break
    return distance


def _table(dtype, **columns):
    made = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        made[name] = column
    return made


def _trades(rng, n):
    time, side, size = rng.integers(0, 3, n).cumsum(), rng.choice([-1, 1], n), rng.integers(1, 99, n)
    return _table(TRADE, time=time, side=side, price=rng.random(n) + 9, size=size)


def _bodies(rng, n):
    n = 2 * math.isqrt(n)
    return _table(BODY, position=rng.random((n, 3)), mass=rng.random(n))


def _particles(rng, n):
    columns = {name: rng.normal(size=n) for name in ("x", "y", "vx", "vy")}
    return _table(PARTICLE, alive=rng.random(n) < 0.9, **columns).view(np.recarray)


def _spans(rng, n):
    start = rng.integers(0, 10 * n, n)
    return _table(SPAN, start=start, stop=start + rng.integers(1, 20, n))


def _tree(rng, count=1023):
    left = np.where(np.arange(count) < count // 2, 2 * np.arange(count) + 1, -1)
    return _table(
        NODE, feature=rng.integers(0, 8, count), threshold=rng.random(count), left=left, right=left + 1
    )


def _edges(rng, n):
    edges = _table(EDGE, weight=rng.random(n))
    edges["ends"]["source"], edges["ends"]["target"] = rng.integers(0, n // 8, (2, n))
    return edges


CALLS = {
    gravity: lambda rng, n: (_bodies(rng, n), 0.01),
    bounce: lambda rng, n: (_particles(rng, n), 0.125),
    candles: lambda rng, n: (_trades(rng, n), 20),
    large_buys: lambda rng, n: (_trades(rng, n), 400.0),
    weighted_price: lambda rng, n: (_trades(rng, n),),
    merged_spans: lambda rng, n: (_spans(rng, n),),
    leaves_reached: lambda rng, n: (_tree(rng), rng.random((n, 8))),
    bellman_ford: lambda rng, n: (_edges(rng, n), n // 8),
}
