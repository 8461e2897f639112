"""Grid models: a cluster is a connected set of cells that each hold enough rows."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from sklearn.decomposition import PCA

from coinclust.core import Bools, Floats, Ints
from coinclust.study.rivals.common import select_by_cluster_count


def assign_grid_cells(X: Floats, intervals: int) -> Ints:
    """Cut each column's range into equal intervals, and return the interval of each value."""
    ranges = np.ptp(X, axis=0)
    fractions = (X - X.min(axis=0)) / np.where(ranges > 0, ranges, 1)
    return np.minimum(fractions * intervals, intervals - 1).astype(np.int64)


def count_rows_per_cell(cells: Ints, intervals: int) -> Ints:
    """Count the rows in each cell, in an array with an axis for each column."""
    shape = (intervals,) * cells.shape[1]
    flat_indices = np.ravel_multi_index(tuple(cells.T), shape)
    return np.bincount(flat_indices, minlength=intervals ** len(shape)).reshape(shape)


@dataclass
class STING:
    """Wang, Yang and Muntz's hierarchical grid, queried for its dense regions.

    It is a spatial method, so wider tables are first reduced to two principal components.

    Parameters
    ----------
    depths : list of int
        Numbers of subdivisions of the grid. Each is tried with each setting.
    settings : list of float
        Minimum row counts of a dense cell, as fractions of the mean cluster size.
    """

    n_clusters: int
    depths: list[int]
    settings: list[float]

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        plane = X if X.shape[1] == 2 else PCA(2, svd_solver="full").fit_transform(X)
        mean_size = len(X) / self.n_clusters
        results = (
            label_dense_regions(plane, depth, fraction * mean_size)
            for depth in self.depths
            for fraction in self.settings
        )
        return select_by_cluster_count(results, self.n_clusters)


def label_dense_regions(plane: Floats, depth: int, min_rows: float) -> Ints:
    """Label each row by its region of dense cells in the bottom layer, or as noise."""
    cells = assign_grid_cells(plane, 2**depth)
    layers = [count_rows_per_cell(cells, 2**depth)]
    for level in reversed(range(1, depth)):
        side = 2**level
        layers.append(layers[-1].reshape(side, 2, side, 2).sum(axis=(1, 3)))

    is_relevant: Bools = np.ones((1, 1), bool)
    for counts in reversed(layers):
        has_relevant_parent = is_relevant.repeat(2, axis=0).repeat(2, axis=1)
        is_relevant = has_relevant_parent & (counts >= min_rows)
    regions, _ = ndimage.label(is_relevant, np.ones((3, 3)))  # adjacent at sides and corners
    return regions[tuple(cells.T)].astype(np.int64) - 1  # the background's 0 becomes noise
