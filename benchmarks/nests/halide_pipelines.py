"""The image pipelines in Halide, scheduled by hand: strips of rows for threads, lanes, and sliding windows.

Halide is optional. Its first axis is NumPy's last.
"""

import numpy as np

from benchmarks.measure import call

_STRIP, _LANES = 64, 16


def blur(hl, image, x, y):
    across, out = hl.Func(), hl.Func()
    across[x, y] = (image[x, y] + image[x + 1, y] + image[x + 2, y]) * hl.f32(1 / 3)
    out[x, y] = (across[x, y] + across[x, y + 1] + across[x, y + 2]) * hl.f32(1 / 3)
    return out, [across], 2


def unsharp_mask(hl, image, x, y):
    def smoothed(a, b, c, d, e):
        return hl.f32(6 / 16) * c + hl.f32(4 / 16) * (b + d) + hl.f32(1 / 16) * (a + e)

    down, out = hl.Func(), hl.Func()
    down[x, y] = smoothed(*(image[x, y + k] for k in range(5)))
    centre = image[x + 2, y + 2]
    out[x, y] = centre + hl.f32(1.5) * (centre - smoothed(*(down[x + k, y] for k in range(5))))
    return out, [down], 4


def harris_corners(hl, g, x, y):
    def box(a, b):
        first, *rest = (a[x + j, y + i] * b[x + j, y + i] for i in range(3) for j in range(3))
        return sum(rest, first)

    gx, gy, out = hl.Func(), hl.Func(), hl.Func()
    across, down = (
        [g[x + 2, y + k] - g[x, y + k] for k in range(3)],
        [g[x + k, y + 2] - g[x + k, y] for k in range(3)],
    )
    for gradient, (first, middle, last) in ((gx, across), (gy, down)):
        gradient[x, y] = (first + middle * 2 + last) * hl.f32(1 / 12)
    xx, yy, xy = box(gx, gx), box(gy, gy), box(gx, gy)
    out[x, y] = xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy)
    return out, [gx, gy], 4


def halide_call(pipeline, image):
    """A pipeline gives its result, the stages that it stores, and how much smaller the result is."""
    import halide as hl

    x, y, strip = hl.Var(), hl.Var(), hl.Var()
    source = hl.ImageParam(hl.Float(32), 2)
    out, stored, margin = pipeline(hl, source, x, y)
    out.split(y, strip, y, _STRIP).parallel(strip).vectorize(x, _LANES)
    for stage in stored:
        stage.store_at(out, strip).compute_at(out, y).vectorize(x, _LANES)
    for stage in stored[1:]:
        stage.compute_with(hl.LoopLevel(stored[0], x, 0))
    # Release 14 keeps NumPy's order of axes, and later ones reverse it.
    wrap = (lambda array: hl.Buffer(array.T)) if hl.Buffer(image).dim(0).stride() > 1 else hl.Buffer
    source.set(given := wrap(image))
    result = np.empty([size - margin for size in image.shape], np.float32)
    out.compile_jit()

    def run(target, _alive):
        out.realize(target)
        return result

    return call(run, wrap(result), given)
