"""Centroid models: each cluster has a centre, and a row belongs to the nearest."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning

from coinclust.core import Floats, Ints
from coinclust.study.rivals.common import (
    cluster_subsample,
    find_nearest_rows,
    select_by_cluster_count,
)


@dataclass
class KMedians:
    """Lloyd's algorithm with city-block distances and medians, from `starts` k-means++ seedings."""

    n_clusters: int
    random_state: int
    starts: int

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        state = np.random.RandomState(self.random_state)
        results = []
        for _ in range(self.starts):
            centres, _ = cluster.kmeans_plusplus(X, self.n_clusters, random_state=state)
            results.append(_iterate_k_medians(X, centres))
        _, labels = min(results, key=lambda result: result[0])
        return labels


def _iterate_k_medians(X: Floats, centres: Floats) -> tuple[float, Ints]:
    """Update `centres` until the sum of distances stops decreasing. Return it and the labels."""
    previous_cost = np.inf
    while True:
        labels, distances = find_nearest_rows(X, centres, "cityblock")
        cost = distances.sum()
        if cost >= previous_cost:
            return cost, labels
        previous_cost = cost
        for label in np.unique(labels):
            centres[label] = np.median(X[labels == label], axis=0)


@dataclass
class FuzzyCMeans:
    """scikit-fuzzy's c-means, with each row in the cluster of its highest membership.

    Parameters
    ----------
    fuzziness : float
        The exponent m of the memberships.
    tolerance, iterations : float, int
        The convergence threshold and the maximum number of iterations.
    """

    n_clusters: int
    random_state: int
    fuzziness: float
    tolerance: float
    iterations: int

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        from skfuzzy.cluster import cmeans

        _, memberships, *_ = cmeans(
            X.T,
            self.n_clusters,
            self.fuzziness,
            self.tolerance,
            self.iterations,
            seed=self.random_state,
        )
        return memberships.argmax(axis=0)


@dataclass
class AffinityPropagation:
    """scikit-learn's affinity propagation, which selects rows as the clusters' exemplars.

    Parameters
    ----------
    damping : float
        scikit-learn's `damping`.
    patience : int
        Number of iterations with unchanged exemplars that counts as convergence.
    most_rows : int
        Larger tables are subsampled to this size.
    settings : list of float
        Costs of an exemplar, in median squared distances. The library's default is 1.
    """

    n_clusters: int
    random_state: int
    damping: float
    patience: int
    most_rows: int
    settings: list[float]

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        # A run that does not converge is also ranked by its cluster count.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return cluster_subsample(self._cluster, X, self.most_rows, self.random_state)

    def _cluster(self, X: Floats) -> Ints:
        median = np.median(pdist(X, "sqeuclidean"))
        results = (
            cluster.AffinityPropagation(
                damping=self.damping,
                convergence_iter=self.patience,
                preference=-cost * median,
                random_state=self.random_state,
            ).fit_predict(X)
            for cost in self.settings
        )
        return select_by_cluster_count(results, self.n_clusters)
