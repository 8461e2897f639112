"""A tree method of one's own."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage


class ByRadius:
    """Ward's tree of the points' distances from the origin."""

    def __init__(self, n_clusters):
        self.n_clusters = n_clusters

    def fit_predict(self, X):
        """Return a label for each row, and keep the tree."""
        self.linkage_ = linkage(np.linalg.norm(X, axis=1, keepdims=True), "ward")
        return fcluster(self.linkage_, self.n_clusters, "maxclust")
