"""An estimator of one's own."""

import numpy as np
from scipy import ndimage


class GridClustering:
    """Lay a grid over the data, and join the occupied cells that touch."""

    def __init__(self, cells=10):
        self.cells = cells

    def fit_predict(self, X):
        """Return one integer label for each row. A negative one would mark noise."""
        scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
        cell = tuple(np.minimum(scaled * self.cells, self.cells - 1).astype(int).T)
        occupied = np.zeros([self.cells] * X.shape[1], bool)
        occupied[cell] = True
        islands, _ = ndimage.label(occupied, np.ones([3] * X.shape[1]))
        return islands[cell]
