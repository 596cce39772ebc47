"""A program's parameters, and values for them. Every array touches a page that may not be accessed."""

import ctypes
import functools
import math
import mmap
from typing import NamedTuple

import numpy as np

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
LAYOUTS = ("plain",) * 12 + ("reversed", "strided", "fortran", "padded", "unaligned", "broadcast")
EDGES = sorted({s * 2**b + d for b in (0, 7, 8, 15, 16, 31, 32, 63, 64) for s in (1, -1) for d in (-1, 0, 1)})
_ODD_FLOATS = (math.nan, math.inf, -math.inf, 0.0, -0.0, 1e30, -1e-40, 2.0**31, -(2.0**63), 2.0**53)
_POWERS = 10.0 ** np.arange(-12, 12)

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class Parameter(NamedTuple):
    name: str
    dtype: str  # For a number with no axes, "int", "float" and "bool" are Python's.
    axes: str = ""  # A letter for each: see `Run.size`.
    role: str = "input"  # Or "output", "indices", "permutation" or "offsets".
    layout: str = "plain"
    indexes: str = ""  # The axis that its values are positions on.
    overlaps: str = ""  # The parameter whose storage it shares,
    shift: int = 0  # so many elements further on.


class Run(NamedTuple):
    seed: int
    n: int
    m: int
    temper: str  # "calm", "spiked", "mixed", "wild" or "flat": how extreme the values are.

    def size(self, axis):
        n, m = self.n, self.m
        others = {"k": 2 + self.seed % 9, "c": 3, "h": n * 2 // 3, "d": 2 * n, "e": n + 1, "f": n * m}
        return {"n": n, "m": m, **others}[axis]


def make(parameters, run):
    """The arguments, and all the storage under them."""
    made, storage = {}, {}
    for parameter in parameters:
        # By name, so that dropping one parameter leaves the others' values as they were.
        rng = np.random.default_rng([run.seed, *parameter.name.encode()])
        if not parameter.axes:
            made[parameter.name] = _number(parameter, run, rng)
            continue
        shape = tuple(map(run.size, parameter.axes))
        count = math.prod(shape)
        if parameter.overlaps in storage:
            shared = storage[parameter.overlaps]
            made[parameter.name] = shared[parameter.shift :][:count].reshape(shape)
            continue
        slack = max((p.shift for p in parameters if p.overlaps == parameter.name), default=0)
        room = _room(parameter.layout, shape) + slack
        flat = storage[parameter.name] = _guarded(room, parameter, at_end=rng.random() < 0.7)
        flat[:] = _values(parameter.dtype, room, run.temper if parameter.role == "input" else "calm", rng)
        view = made[parameter.name] = _view(flat, parameter.layout, shape)
        if parameter.indexes:
            view[...] = _positions(parameter, count, run, rng).reshape(shape)
    return list(made.values()), list(storage.values())


def _guarded(count, parameter, at_end):
    size, page = count * np.dtype(parameter.dtype).itemsize, mmap.PAGESIZE
    inner = (size // page + 1) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for guard in (0, page + inner):
        assert _protect(memory.ctypes.data + guard, page, 0) == 0
    gap = parameter.layout == "unaligned"
    start = page + (inner - size - gap if at_end else gap)
    return memory[start : start + size].view(parameter.dtype)


def _room(layout, shape):
    count = math.prod(shape)
    if layout == "padded":
        return math.prod(shape[:-1]) * (shape[-1] + 3)
    return max(0, 2 * count - 1) if layout == "strided" else count


def _view(flat, layout, shape):
    if layout == "padded":
        return flat.reshape(*shape[:-1], shape[-1] + 3)[..., 3:]
    if layout == "fortran":
        return flat.reshape(shape, order="F")
    step = {"reversed": -1, "strided": 2}.get(layout, 1)
    view = flat[::step][: math.prod(shape)].reshape(shape)
    return np.broadcast_to(view[:1], shape) if layout == "broadcast" else view


def _number(parameter, run, rng):
    if parameter.name in ("n", "m", "k"):
        return run.size(parameter.name)
    value = _values(parameter.dtype, 1, run.temper, rng)[0]
    return value.item() if parameter.dtype in ("int", "float", "bool") else value


def _positions(parameter, count, run, rng):
    size = run.size(parameter.indexes)
    if parameter.role == "offsets":
        values = np.sort(rng.integers(0, size + 1, count))
    elif parameter.role == "permutation":
        values = rng.permutation(count)
    else:
        values = rng.integers(-size * (rng.random() < 0.3 and parameter.dtype[0] == "i"), max(size, 1), count)
    if count and run.temper != "calm" and rng.random() < 0.15:
        negative = [] if parameter.role == "offsets" else [-1, -size - 1]
        values[rng.integers(count)] = rng.choice([0, 1, size, size + 1, *negative])
    return values.astype(parameter.dtype)


def _values(dtype, count, temper, rng):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(count) < rng.choice([0.02, 0.5, 0.5, 0.98])
    if dtype.kind == "c":
        return _values(f"f{dtype.itemsize // 2}", 2 * count, temper, rng).view(dtype)
    values = functools.partial(_floats if dtype.kind == "f" else _integers, dtype, rng)
    if temper == "flat":
        return np.repeat(values("odd", 1), count)
    made = values("wild" if temper == "wild" else "calm", count)
    share = {"spiked": 1.5 / (count + 4), "mixed": 0.3}.get(temper, 0)
    places = rng.integers(0, max(count, 1), rng.binomial(count, share))
    made[places] = values("odd", len(places))
    return made


@functools.cache
def _edges(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return np.array([edge for edge in EDGES if low <= edge <= high] + [low, high] * 4, dtype)


def _integers(dtype, rng, style, count):
    edges = _edges(dtype)
    low, high = edges[-2:]
    if style == "odd":
        return edges[rng.integers(0, len(edges), count)]
    if style == "wild":
        shift = dtype.type(rng.integers(8 * dtype.itemsize) * rng.integers(2))
        return rng.integers(low, high, count, dtype, endpoint=True) >> shift
    top = (3, 10, 10, 100)[rng.integers(4)]
    return rng.integers(-top if low and rng.random() < 0.6 else rng.integers(2), top, count, dtype)


def _floats(dtype, rng, style, count):
    if style == "odd":
        return np.array(_ODD_FLOATS, dtype)[rng.integers(0, len(_ODD_FLOATS), count)]
    made = rng.standard_normal(count, dtype) * 4
    coarseness = rng.integers(4)
    if coarseness < 2:
        made = np.rint(made / (1 + 7 * int(coarseness)))  # Many ties, and zeros of both signs.
    return made * _POWERS.astype(dtype)[rng.integers(0, len(_POWERS), count)] if style == "wild" else made
