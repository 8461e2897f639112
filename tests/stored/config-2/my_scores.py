"""A score of one's own."""

import numpy as np


def purest(X, truth, labels):
    """Return the share of the least pure cluster that its main class has."""
    clusters = [truth[labels == label] for label in np.unique(labels)]
    return min(np.bincount(classes).max() / len(classes) for classes in clusters)
