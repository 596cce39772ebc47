"""Image pipelines, as array statements."""

import functools

import numpy as np

from benchmarks.nests import halide_pipelines, nest
from benchmarks.results import HALIDE

THIRD, TWELFTH, SENSITIVITY = np.float32(1 / 3), np.float32(1 / 12), np.float32(0.04)
NEAR, MIDDLE, FAR, AMOUNT = np.float32(6 / 16), np.float32(4 / 16), np.float32(1 / 16), np.float32(1.5)


def blur(image):
    across = (image[:, :-2] + image[:, 1:-1] + image[:, 2:]) * THIRD
    return (across[:-2] + across[1:-1] + across[2:]) * THIRD


def unsharp_mask(image):
    down = NEAR * image[2:-2] + MIDDLE * (image[1:-3] + image[3:-1]) + FAR * (image[:-4] + image[4:])
    soft = (
        NEAR * down[:, 2:-2] + MIDDLE * (down[:, 1:-3] + down[:, 3:-1]) + FAR * (down[:, :-4] + down[:, 4:])
    )
    centre = image[2:-2, 2:-2]
    return centre + AMOUNT * (centre - soft)


def _box(a):
    above = a[:-2, :-2] + a[:-2, 1:-1] + a[:-2, 2:]
    return above + a[1:-1, :-2] + a[1:-1, 1:-1] + a[1:-1, 2:] + a[2:, :-2] + a[2:, 1:-1] + a[2:, 2:]


def harris_corners(g):
    gx = (g[:-2, 2:] - g[:-2, :-2] + (g[1:-1, 2:] - g[1:-1, :-2]) * 2 + g[2:, 2:] - g[2:, :-2]) * TWELFTH
    gy = (g[2:, :-2] - g[:-2, :-2] + (g[2:, 1:-1] - g[:-2, 1:-1]) * 2 + g[2:, 2:] - g[:-2, 2:]) * TWELFTH
    xx, yy, xy = _box(gx * gx), _box(gy * gy), _box(gx * gy)
    trace = xx + yy
    return xx * yy - xy * xy - SENSITIVITY * trace * trace


for name, kernel in {"blur": blur, "unsharp mask": unsharp_mask, "Harris corners": harris_corners}.items():
    scheduled = getattr(halide_pipelines, kernel.__name__)
    nest(
        name,
        kernel,
        lambda rng, n: (rng.random((n, n * 5 // 3), np.float32),),
        lambda xp, image, kernel=kernel: kernel(image),
        peers=[(HALIDE, functools.partial(halide_pipelines.halide_call, scheduled))],
        dtype="float32",
        small=120,
        large=1536,
    )
