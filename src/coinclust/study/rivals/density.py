"""Density models: a cluster is a connected region that is dense with rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import cluster
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import NearestNeighbors

from coinclust.core import Floats, Ints
from coinclust.study.rivals.common import select_by_cluster_count

MIN_CLUSTER_SIZE = 2  # the lowest `min_cluster_size` that scikit-learn accepts


def _compute_core_distances(X: Floats, min_samples: int, **options: Any) -> Floats:
    """Return each row's distance to its `min_samples`-th nearest row, counting itself."""
    distances, _ = NearestNeighbors(n_neighbors=min_samples, **options).fit(X).kneighbors(X)
    return np.ascontiguousarray(distances[:, -1])


@dataclass
class _DensityMethod:
    n_clusters: int
    min_samples: int
    settings: list[float]

    def _list_min_cluster_sizes(self, X: Floats) -> list[int]:
        """Convert each setting from a fraction of the mean cluster size to a row count."""
        sizes = [round(fraction * len(X) / self.n_clusters) for fraction in self.settings]
        return [max(size, MIN_CLUSTER_SIZE) for size in sizes]


class DBSCAN(_DensityMethod):
    """scikit-learn's DBSCAN. Each setting is the fraction of rows that are to be core points."""

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        core_distances = _compute_core_distances(X, self.min_samples)
        results = [
            cluster.DBSCAN(radius, min_samples=self.min_samples).fit_predict(X)
            for radius in np.quantile(core_distances, self.settings)
        ]
        return select_by_cluster_count(results, self.n_clusters)


class OPTICS(_DensityMethod):
    """scikit-learn's OPTICS. Each setting is the minimum cluster size, relative to the mean."""

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        fitted = cluster.OPTICS(min_samples=self.min_samples).fit(X)
        results = []
        for size in self._list_min_cluster_sizes(X):
            labels, _ = cluster.cluster_optics_xi(
                reachability=fitted.reachability_,
                predecessor=fitted.predecessor_,
                ordering=fitted.ordering_,
                min_samples=self.min_samples,
                min_cluster_size=size,
            )
            results.append(labels)
        return select_by_cluster_count(results, self.n_clusters)


class HDBSCAN(_DensityMethod):
    """scikit-learn's HDBSCAN. Each setting is the minimum cluster size, relative to the mean."""

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        results = run_stable_hdbscan(X, self.min_samples, self._list_min_cluster_sizes(X))
        return select_by_cluster_count(results, self.n_clusters)


def run_stable_hdbscan(X: Floats, min_samples: int, min_cluster_sizes: Iterable[int]) -> list[Ints]:
    """Return the labels of `sklearn.cluster.HDBSCAN` for each size, with a stable order of ties.

    That estimator sorts the edges of its spanning tree, many of which tie, with NumPy's default
    sort, whose order of ties depends on the processor's vector width. It has no option for another
    sort, so this function calls its stages, which are private, as scikit-learn 1.10 defines them.
    """
    from sklearn.cluster._hdbscan._linkage import make_single_linkage, mst_from_data_matrix
    from sklearn.cluster._hdbscan._tree import tree_to_labels

    X = np.ascontiguousarray(X, np.float64)
    core_distances = _compute_core_distances(X, min_samples, algorithm="kd_tree", leaf_size=40)
    edges = mst_from_data_matrix(X, core_distances, DistanceMetric.get_metric("euclidean"))
    tree = make_single_linkage(edges[np.argsort(edges["distance"], kind="stable")])
    return [tree_to_labels(tree, size)[0] for size in min_cluster_sizes]


@dataclass
class MeanShift:
    """scikit-learn's mean shift, seeded at random rows.

    Parameters
    ----------
    starts : int
        Number of seeds per cluster.
    settings : list of float
        Quantiles for `estimate_bandwidth`.
    """

    n_clusters: int
    random_state: int
    starts: int
    settings: list[float]

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        shuffled = np.random.default_rng(self.random_state).permutation(X)
        seeds = shuffled[: self.starts * self.n_clusters]
        bandwidths = [
            cluster.estimate_bandwidth(X, quantile=fraction) for fraction in self.settings
        ]
        results = (
            cluster.MeanShift(bandwidth=bandwidth, seeds=seeds).fit_predict(X)
            for bandwidth in bandwidths
            if bandwidth > 0
        )
        return select_by_cluster_count(results, self.n_clusters)
