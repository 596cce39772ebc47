"""Public calls of each library. As a program, it makes one library's calls and saves what they give.

It imports nothing of Surefold's, so that Numba's runs do not pay for that.
"""

import importlib
import pickle
import sys
import time

import numpy as np


def _numbagg(numbagg, rng):
    x = np.where(rng.random((200, 5000)) < 0.1, np.nan, rng.random((200, 5000)))
    labels = rng.integers(0, 12, 5000)
    yield "move_mean", lambda: numbagg.move_mean(x, window=20, min_count=1)
    yield "nanvar", lambda: numbagg.nanvar(x, axis=1)
    yield "group_nansum", lambda: numbagg.group_nansum(x, labels, axis=-1)
    yield "move_exp_nanmean", lambda: numbagg.move_exp_nanmean(x, alpha=0.1)
    yield "ffill", lambda: numbagg.ffill(x)


def _sparse(sparse, rng):
    a, b = (sparse.COO(rng.random((1000, 1000)) * (rng.random((1000, 1000)) < 0.02)) for _ in range(2))
    dense = rng.random((1000, 32))
    yield "COO @ COO", lambda: (a @ b).data
    yield "COO @ array", lambda: a @ dense
    yield "COO * COO", lambda: (a * b).data
    yield "COO[slices]", lambda: a[100:900:3, 50:].data
    yield "GCXS[rows]", lambda: a.asformat("gcxs")[np.arange(0, 1000, 2)].data
    yield "argmax", lambda: sparse.argmax(a, axis=0).todense()


def _quantecon(qe, rng):
    chain = rng.dirichlet(np.ones(200), 200)
    rewards, moves = rng.random((100, 10)), rng.dirichlet(np.ones(100), (100, 10))
    game, incomes = qe.game_theory.random_game((8, 8), random_state=1), rng.random(3000)
    yield "stationary_distributions", lambda: qe.MarkovChain(chain).stationary_distributions
    yield "simulate", lambda: qe.MarkovChain(chain).simulate(100_000, init=0, random_state=1)
    yield "DiscreteDP.solve", lambda: qe.markov.DiscreteDP(rewards, moves, 0.95).solve("vi").v
    yield "lemke_howson", lambda: qe.game_theory.lemke_howson(game)
    yield "minmax", lambda: qe.optimize.minmax(chain[:50, :50].copy())[1]
    yield "gini_coefficient", lambda: qe.gini_coefficient(incomes)
    yield "simplex_grid", lambda: qe.simplex_grid(5, 30)
    yield "qnwnorm", lambda: qe.quad.qnwnorm([9, 9])


def _pymatting(pymatting, rng):
    radius = np.hypot(*np.mgrid[-1:1:96j, -1:1:96j])
    alpha = np.clip((0.7 - radius) * 5, 0, 1)
    image = alpha[..., None] * [0.9, 0.5, 0.2] + (1 - alpha[..., None]) * [0.1, 0.3, 0.6]
    image = np.clip(image + rng.normal(0, 0.02, image.shape), 0, 1)
    trimap = np.select([radius < 0.45, radius > 0.75], [1.0, 0.0], 0.5)
    points = rng.random((20_000, 5), np.float32)
    for method in ("cf", "knn", "lbdm", "lkm", "rw", "sm"):
        estimate = getattr(pymatting, f"estimate_alpha_{method}")
        yield estimate.__name__, lambda estimate=estimate: estimate(image, trimap)
    yield "estimate_foreground_ml", lambda: pymatting.estimate_foreground_ml(image, alpha)
    yield "estimate_foreground_cf", lambda: pymatting.estimate_foreground_cf(image[::3, ::3], alpha[::3, ::3])
    yield "knn", lambda: pymatting.knn(points, points[:4000], 10)
    yield (
        "boxfilter",
        lambda: [pymatting.boxfilter(image, 4, mode).sum(0)[:80] for mode in ("valid", "same", "full")],
    )
    yield "distance_transform", lambda: pymatting.distance_transform(alpha > 0.5)


def _fast_hdbscan(library, rng):
    from sklearn.neighbors import kneighbors_graph

    points = (rng.normal(size=(8, 1, 3)) * 6 + rng.normal(size=(8, 400, 3))).reshape(-1, 3)
    graph, weights = kneighbors_graph(points, 15, mode="distance"), rng.uniform(0.5, 2, len(points))

    def clustered(data=points, sample_weight=None, **options):
        model = library.HDBSCAN(min_cluster_size=20, **options).fit(data, sample_weight=sample_weight)
        return model.labels_, model.probabilities_

    yield "HDBSCAN", clustered
    yield "leaf clusters", lambda: clustered(cluster_selection_method="leaf", reproducible=True)
    yield (
        "merged clusters",
        lambda: clustered(cluster_selection_epsilon=0.8, cluster_selection_persistence=0.05),
    )
    yield "sample weights", lambda: clustered(sample_weight=weights.astype(np.float32))
    yield "kruskal", lambda: clustered(algorithm="kruskal", knn_k=15)
    yield "precomputed", lambda: clustered(graph, metric="precomputed", min_samples=5)
    yield "dbscan_clustering", lambda: library.HDBSCAN().fit(points).dbscan_clustering(0.7)
    yield "PLSCAN", lambda: library.PLSCAN().fit(points).labels_
    yield "BranchDetector", lambda: library.BranchDetector().fit(library.HDBSCAN().fit(points)).labels_


CALLS = {
    "numbagg": _numbagg,
    "sparse": _sparse,
    "quantecon": _quantecon,
    "pymatting": _pymatting,
    "fast_hdbscan": _fast_hdbscan,
}


def _timed(call):
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def main(library, file, count):
    """Saves, for the first `count` calls: the result or an error, when it came, and the best later time."""
    found = {}
    for name, call in CALLS[library](importlib.import_module(library), np.random.default_rng(0)):
        try:
            found[name] = call(), time.time(), min(_timed(call)[1] for _ in range(3))
        except Exception as error:
            found[name] = f"{type(error).__name__}: {error}", time.time(), None
        if len(found) == int(count):
            break
    with open(file, "wb") as saved:
        pickle.dump(found, saved)


if __name__ == "__main__":
    main(*sys.argv[1:])
