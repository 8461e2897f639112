"""Hierarchical methods that `linkage` alone does not provide. Each sets `linkage_`."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform

from coinclust.core import Bools, Floats, Ints, cut, linkage


@dataclass
class Logarithms:
    """A tree of the Euclidean distances between logarithms, by the linkage `method`.

    A zero counts as half the least positive value in its column, so no column's unit matters.
    """

    n_clusters: int
    method: str = "average"

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        if (X < 0).any():
            raise ValueError("X must be non-negative to take logarithms")
        nonzero_columns = X[:, X.any(axis=0)]
        min_positive = nonzero_columns.min(axis=0, where=nonzero_columns > 0, initial=np.inf)
        logarithms = np.log(np.maximum(nonzero_columns, min_positive / 2))
        self.linkage_ = linkage(logarithms, self.method, "euclidean", n_jobs=1)
        return cut(self.linkage_, self.n_clusters)


@dataclass
class Divisive:
    """Kaufman and Rousseeuw's DIANA, on Euclidean distances. A branch's height is its diameter."""

    n_clusters: int

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        self.linkage_ = build_divisive_tree(squareform(pdist(X)))
        return cut(self.linkage_, self.n_clusters)


def build_divisive_tree(D: Floats) -> Floats:
    """Split the widest cluster until all are single rows, and return SciPy's linkage matrix."""
    n = len(D)
    tree = np.empty((n - 1, 4))
    # Each entry has a cluster's diameter, its rows, and the cell of `tree` that refers to it.
    unsplit: list[tuple[float, Ints, tuple[int, int] | None]] = [(D.max(), np.arange(n), None)]
    for merge in reversed(range(n - 1)):  # the first split is the last merge
        unsplit.sort(key=lambda cluster: cluster[0])
        diameter, rows, cell_in_parent = unsplit.pop()
        if cell_in_parent is not None:
            tree[cell_in_parent] = n + merge
        tree[merge, 2:] = diameter, len(rows)
        in_splinter = _find_splinter_group(D[np.ix_(rows, rows)])
        for side, part in enumerate([rows[in_splinter], rows[~in_splinter]]):
            if len(part) == 1:
                tree[merge, side] = part[0]
            else:
                unsplit.append((D[np.ix_(part, part)].max(), part, (merge, side)))
    tree[:, :2].sort(axis=1)
    return tree


def _find_splinter_group(D: Floats) -> Bools:
    """Start from the most distant row, and add rows that are nearer to the group on average."""
    n = len(D)
    total_distances = D.sum(axis=1)
    splinter_distances = np.zeros(n)
    in_splinter = np.zeros(n, bool)
    next_row = total_distances.argmax()
    for size in range(1, n):
        in_splinter[next_row] = True
        splinter_distances += D[next_row]
        remaining_count = n - size - 1
        if remaining_count == 0:
            break
        gain = (total_distances - splinter_distances) / remaining_count - splinter_distances / size
        gain[in_splinter] = -np.inf
        next_row = gain.argmax()
        if gain[next_row] <= 0:
            break
    return in_splinter
