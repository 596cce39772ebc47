"""Surefold on a GPU beside a device copy, CuPy, PyTorch and numba-cuda: `python -m benchmarks.gpu`.

All data is on the GPU beforehand, and each sample ends when the GPU has finished. Peers that are missing
are left out. Every answer is first compared with Surefold's on the CPU.
"""

import argparse
import importlib
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import surefold as sf
from benchmarks.measure import agree
from examples import floyd_warshall, nbody
from surefold.runtime.cuda.device import device_named

_SAMPLES, _SECONDS = 20, 1.0  # A contender's best of so many, or of as many as fit in that time.
_TOLERANCE = 1e-3  # For peers, which group float sums in their own ways.


class Row(NamedTuple):
    name: str
    data: np.ndarray
    ours: Callable
    theirs: Callable | None = None  # Of a NumPy-like module and its array.
    by_hand: str | None = None  # A function of `gpu_numba`.
    streams: int = 0  # How many times the data's size it must read and write.


@sf.kernel
def _energy(x):
    return sf.sum(sf.map(lambda v: v * v + 1, sf.filter(lambda v: v > 0.5, x)))


def _blur(x):
    rows = x[:, :-2] + x[:, 1:-1] + x[:, 2:]
    return (rows[:-2] + rows[1:-1] + rows[2:]) / 9


@sf.kernel
def _box_blur(x):
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2), x.dtype)
    for i in sf.prange(out.shape[0]):
        for j in sf.prange(out.shape[1]):
            above = x[i, j] + x[i, j + 1] + x[i, j + 2]
            level = x[i + 1, j] + x[i + 1, j + 1] + x[i + 1, j + 2]
            below = x[i + 2, j] + x[i + 2, j + 1] + x[i + 2, j + 2]
            out[i, j] = (above + level + below) / 9
    return out


@sf.kernel
def _weighted(x):
    return sf.bincount(x, x * 0.5)


def _twice(v):
    return 2 * v


def _orbit(state):
    for _ in range(10):
        state = nbody.step(state, sf.zeros(state.shape, np.float32), 0.01, 0.05)
    return state


def rows(shrink):
    rng = np.random.default_rng(0)
    floats, side = rng.random(2**27 // shrink**2, np.float32), 2**13 // shrink
    integers, matrix = (floats * 1000).astype(np.int32), floats.reshape(side, -1)
    weights = rng.random((2048 // shrink,) * 2, np.float32)
    yield Row("a call: sum of 1,000", floats[:1000], sf.sum, lambda xp, x: x.sum())
    yield Row("a call: map of 1,000", floats[:1000], lambda x: sf.map(_twice, x), lambda xp, x: 2 * x)
    small = (floats * 100).astype(np.uint8)
    yield Row("map 2v, uint8", small, lambda x: sf.map(_twice, x), lambda xp, x: 2 * x, streams=2)
    for x in (floats, integers):
        yield Row(
            f"map 2v, {x.dtype}", x, lambda x: sf.map(lambda v: 2 * v, x), lambda xp, x: 2 * x, streams=2
        )
        yield Row(f"sum, {x.dtype}", x, sf.sum, lambda xp, x: x.sum(), streams=1)
        yield Row(f"cumsum, {x.dtype}", x, sf.cumsum, lambda xp, x: xp.cumsum(x, 0))
    yield Row("max, float32", floats, sf.max, lambda xp, x: x.max(), streams=1)
    yield Row("filter half, float32", floats, lambda x: x.filter(lambda v: v > 0.5), lambda xp, x: x[x > 0.5])
    yield Row("filter, map, sum", floats, _energy, lambda xp, x: (x[x > 0.5] ** 2 + 1).sum(), streams=1)
    yield Row("bincount, 1000 bins", integers, sf.bincount, lambda xp, x: xp.bincount(x))
    yield Row("bincount, weighted", integers, _weighted, lambda xp, x: xp.bincount(x, x * 0.5))
    yield Row("argmax, axis 0", matrix, lambda x: sf.argmax(x, 0), lambda xp, x: x.argmax(0), streams=1)
    yield Row("3 x 3 blur", matrix, _box_blur, lambda xp, x: _blur(x), streams=2)
    yield Row("matrix product", weights, lambda x: x @ x, lambda xp, x: x @ x)
    for axis in (0, 1):
        ours, theirs = lambda x, axis=axis: sf.sum(x, axis), lambda xp, x, axis=axis: x.sum(axis)
        yield Row(f"sum, axis {axis}", matrix, ours, theirs, streams=1)
    yield Row("N-body, 10 steps", nbody.initial_state(2**14 // shrink), _orbit, by_hand="orbit")
    yield Row("Floyd-Warshall", weights, lambda x: floyd_warshall.relax(x.copy()), by_hand="shortest_paths")


def _installed(name, is_usable):
    try:
        module = importlib.import_module(name)
        return module if is_usable(module) else None
    except Exception as error:  # A peer may be missing, or built for another CUDA.
        print(f"{name} is left out: {type(error).__name__}: {error}")
        return None


class Contender(NamedTuple):
    put: Callable
    run: Callable
    get: Callable


def _peers(row, cupy, torch, numba):
    if row.theirs and cupy:
        yield "CuPy", Contender(cupy.asarray, lambda x: row.theirs(cupy, x), cupy.asnumpy)
    if row.theirs and torch:
        put = lambda data: torch.from_numpy(data).cuda()  # noqa: E731
        yield "PyTorch", Contender(put, lambda x: row.theirs(torch, x), lambda y: y.cpu().numpy())
    if row.by_hand and numba:
        run = getattr(importlib.import_module("benchmarks.gpu_numba"), row.by_hand)
        yield "numba-cuda", Contender(numba.to_device, run, lambda y: y.copy_to_host())


def best_seconds(call, gpu):
    samples = []
    while len(samples) < _SAMPLES and sum(samples) < _SECONDS:
        gpu.call("wait", None)
        start = time.perf_counter()
        call()
        gpu.call("wait", None)
        samples.append(time.perf_counter() - start)
    return min(samples)


def _seconds(contender, row, expected, tolerance, gpu):
    data = contender.put(row.data)
    if not agree(np.asarray(contender.get(contender.run(data)), expected.dtype), expected, tolerance):
        raise ValueError("the answer differs from the CPU's")
    return best_seconds(lambda: contender.run(data), gpu)


def _copy_seconds(gpu, size):
    source, target = gpu.allocate(size), gpu.allocate(size)
    gpu.fill(source.address, b"\1", size)
    return best_seconds(lambda: gpu.call("copy", target.address, source.address, size), gpu)


def _line(row, gpu, libraries):
    with sf.options(device="cpu"):
        expected = np.asarray(row.ours(sf.array(row.data)))
    with sf.options(device=gpu.name):
        ours = _seconds(Contender(sf.array, row.ours, np.asarray), row, expected, 0, gpu)
    parts = [f"{row.name:<22}{1000 * ours:10.3f} ms"]
    if row.streams:
        parts.append(
            f"{row.streams / 2 * _copy_seconds(gpu, row.data.nbytes) / ours:.0%} of a copy's bandwidth"
        )
    for name, contender in _peers(row, *libraries):
        try:
            theirs = _seconds(contender, row, expected, _TOLERANCE, gpu)
            parts.append(f"{name} {1000 * theirs:.3f} ms ({theirs / ours:.2f}x ours)")
        except Exception as error:  # One broken peer should not cost the whole run.
            parts.append(f"{name} failed ({type(error).__name__}: {str(error)[:60]})")
    return "   ".join(parts)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shrink", type=int, default=1, help="divide each side by this power of two")
    options = parser.parse_args(arguments)
    gpu, libraries, failures = device_named(options.device), (None, None, None), 0
    if gpu.ordinal is None:
        print("The emulator only checks the answers: its times say nothing about any GPU.")
    else:
        print(f"{gpu.properties.name}, best of {_SAMPLES}")
        libraries = (
            _installed("cupy", lambda cupy: cupy.cuda.is_available()),
            _installed("torch", lambda torch: torch.cuda.is_available()),
            _installed("numba.cuda", lambda cuda: cuda.is_available()),
        )
    for row in rows(options.shrink):
        try:
            print(_line(row, gpu, libraries), flush=True)
        except (ValueError, MemoryError, sf.DeviceError) as error:
            failures += 1
            print(f"{row.name:<22}FAILED: {error}", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
