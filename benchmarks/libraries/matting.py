"""pymatting: cutting a foreground out of a photograph."""

import importlib

import numpy as np

from benchmarks.libraries import hot


def _library():
    return importlib.import_module("pymatting")


def _scene(rng, size):
    """A bright disc with a soft edge on a noisy ground, its trimap, and its true alpha."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    radius = np.hypot(x, y)
    alpha = np.clip((0.7 - radius) * 5, 0, 1)
    image = alpha[..., None] * [0.9, 0.5, 0.2] + (1 - alpha[..., None]) * [0.1, 0.3, 0.6]
    trimap = np.select([radius < 0.45, radius > 0.75], [1.0, 0.0], 0.5)
    return np.clip(image + rng.normal(0, 0.02, image.shape), 0, 1), trimap, alpha


def _closed_form(rng):
    _library().estimate_alpha_cf(*_scene(rng, 160)[:2])


def _shared(rng):
    _library().estimate_alpha_sm(*_scene(rng, 128)[:2])


def _neighbours(rng):
    points = rng.random((20_000, 5), np.float32)
    _library().knn(points, points[:4000], 10)


def _foreground(rng):
    _library().estimate_foreground_ml(*_scene(rng, 200)[::2])


hot("pymatting.laplacian.cf_laplacian:_cf_laplacian", _closed_form)
hot("pymatting.preconditioner.ichol:_backsub_L_csc_inplace", _closed_form, restore=(3,))
hot("pymatting.preconditioner.ichol:_backsub_LT_csc_inplace", _closed_form, restore=(3,))
hot("pymatting.alpha.estimate_alpha_sm:expand_trimap", _shared, dtype="float32")
hot("pymatting.alpha.estimate_alpha_sm:local_smoothing", _shared, dtype="float32", tolerance=1e-3)
hot("pymatting.util.kdtree:_make_tree", _neighbours, dtype="float32", restore=(7, 8))
hot("pymatting.util.kdtree:_find_knn", _neighbours, dtype="float32")
hot("pymatting.foreground.estimate_foreground_ml:_estimate_fb_ml", _foreground, dtype="float32")
hot(
    "pymatting.util.boxfilter:boxfilter_rows_same",
    lambda rng: _library().boxfilter(rng.random((700, 700)), 5),
)
hot(
    "pymatting.util.distance:_propagate_distance",
    lambda rng: _library().distance_transform(rng.random((500, 500)) < 0.01),
    restore=(0,),
)
