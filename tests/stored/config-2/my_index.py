"""A similarity index of one's own."""

import numpy as np


def dice(X, Y, strictness=1):
    """Return the multiset Dice index of each row of X with each row of Y, from 0 to 1."""
    x, y = X[:, np.newaxis], Y[np.newaxis]
    shared = np.where(x * y > 0, np.minimum(abs(x), abs(y)), 0).sum(axis=2)
    return (2 * shared / (abs(x) + abs(y)).sum(axis=2)) ** strictness
