"""An estimator of one's own."""

import numpy as np
from scipy import ndimage


class GridClustering:
    """Lay a grid over the data, and join the occupied cells that touch."""

    def __init__(self, cells=10):
        self.cells = cells

    def fit_predict(self, X):
        """Return one integer label for each row. A negative one would mark noise."""
        dimensions = X.shape[1]
        scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
        coordinates = np.minimum(scaled * self.cells, self.cells - 1).astype(int)
        cell_of_row = tuple(coordinates.T)
        occupied = np.zeros([self.cells] * dimensions, bool)
        occupied[cell_of_row] = True
        neighbourhood = np.ones([3] * dimensions)  # cells that meet at a corner touch too
        islands, _ = ndimage.label(occupied, neighbourhood)
        return islands[cell_of_row]
