"""Methods for large tables, which summarise the rows or search a subset of the solutions."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from sklearn import cluster

from coinclust.core import Floats, Ints
from coinclust.study.rivals.common import find_nearest_rows


def _compute_rms_radius(X: Floats) -> float:
    """Return the root mean square of the rows' distances from their mean."""
    return np.sqrt(X.var(axis=0).sum())


@dataclass
class Birch:
    """scikit-learn's BIRCH, with a threshold that does not depend on the data's unit.

    Parameters
    ----------
    radius : float
        The threshold, as a fraction of the data's root-mean-square radius.
    """

    n_clusters: int
    radius: float

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        threshold = self.radius * _compute_rms_radius(X)
        return cluster.Birch(threshold=threshold, n_clusters=self.n_clusters).fit_predict(X)


@dataclass
class CLARANS:
    """Ng and Han's k-medoids by random search.

    A search swaps a random medoid for a random row if that lowers the sum of distances.

    Parameters
    ----------
    searches : int
        Number of searches, of which the best is kept.
    patience : int
        Number of consecutive rejected swaps that ends a search.
    """

    n_clusters: int
    random_state: int
    searches: int
    patience: int

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels, and keep the medoids' rows as `medoid_indices_`."""
        rng = np.random.default_rng(self.random_state)
        solutions = [self._search(X, rng) for _ in range(self.searches)]
        self.medoid_indices_ = min(
            solutions, key=lambda medoids: _compute_cost(cdist(X[medoids], X))
        )
        labels, _ = find_nearest_rows(X, X[self.medoid_indices_])
        return labels

    def _search(self, X: Floats, rng: Generator) -> Ints:
        medoids = rng.choice(len(X), self.n_clusters, replace=False)
        distances = cdist(X[medoids], X)
        failure_count = 0
        while failure_count < self.patience:
            medoid_index = rng.integers(self.n_clusters)
            row = rng.integers(len(X))
            swapped = distances.copy()
            swapped[medoid_index] = cdist(X[row, None], X)
            if _compute_cost(swapped) < _compute_cost(distances):
                medoids[medoid_index] = row
                distances = swapped
                failure_count = 0
            else:
                failure_count += 1
        return medoids


def _compute_cost(distances_from_medoids: Floats) -> float:
    return distances_from_medoids.min(axis=0).sum()


def find_canopies(X: Floats, tight: float, loose: float) -> list[Ints]:
    """Cover the rows with overlapping canopies (McCallum, Nigam and Ungar).

    The first remaining candidate becomes a centre. The rows within `loose` of it form its canopy,
    and those within `tight` are removed from the candidates.
    """
    is_candidate = np.ones(len(X), bool)
    canopies = []
    while is_candidate.any():
        centre = is_candidate.argmax()
        (distances,) = cdist(X[centre, None], X)
        canopies.append(np.flatnonzero(distances <= loose))
        is_candidate &= distances > tight
    return canopies


@dataclass
class Canopy:
    """Canopy pre-clustering, and then k-means from the means of the largest canopies.

    Parameters
    ----------
    looseness : float
        Ratio of the loose radius to the tight one.
    settings : list of float
        Tight radii, as fractions of the data's root-mean-square radius. The largest that gives
        `n_clusters` canopies is used.
    """

    n_clusters: int
    random_state: int
    looseness: float
    settings: list[float]

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        shuffled = np.random.default_rng(self.random_state).permutation(X)
        for fraction in sorted(self.settings, reverse=True):
            tight = fraction * _compute_rms_radius(shuffled)
            canopies = find_canopies(shuffled, tight, self.looseness * tight)
            if len(canopies) >= self.n_clusters:
                break
        largest = sorted(canopies, key=len, reverse=True)
        initial_centres = [shuffled[rows].mean(axis=0) for rows in largest[: self.n_clusters]]
        return cluster.KMeans(
            len(initial_centres), init=np.array(initial_centres), n_init=1
        ).fit_predict(X)
