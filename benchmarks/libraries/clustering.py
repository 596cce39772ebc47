"""fast_hdbscan: spanning trees and cluster trees of a graph of distances."""

import importlib

from benchmarks.libraries import hot


def _kruskal(rng, points=20_000):
    from sklearn.neighbors import kneighbors_graph

    graph = kneighbors_graph(rng.normal(size=(points, 3)), 12, mode="distance")
    library = importlib.import_module("fast_hdbscan")
    library.HDBSCAN(min_cluster_size=10, metric="precomputed", algorithm="kruskal").fit(graph)


hot("fast_hdbscan.precomputed:_core_distances_csr", _kruskal)
hot("fast_hdbscan.kruskal:_compute_mrd_csr_flat", _kruskal)
hot("fast_hdbscan.kruskal:_kruskal_core", _kruskal)
hot("fast_hdbscan.hdbscan:mst_to_linkage_tree", _kruskal)
