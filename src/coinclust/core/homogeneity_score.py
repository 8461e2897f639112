"""The paper's scores of a tree's branch lengths: homogeneity H and relevance r.

Each node except the root has a branch, whose length is its parent's height minus its own::

    H    = mean(lengths) / std(lengths)
    r[i] = lengths[i] / mean(lengths)
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coinclust.core.arrays import Floats
from coinclust.core.trees import compute_branch_lengths
from coinclust.core.validation import validate_linkage


def homogeneity(Z: ArrayLike) -> Any:
    """Return H, the mean of a tree's branch lengths divided by their standard deviation.

    The branches of the leaves are included. H is dimensionless. It is low if a few branches are
    much longer than the rest, and infinite if all are equal. Compare it only between trees of
    the same method and size.

    Parameters
    ----------
    Z : array-like of shape (n - 1, 4), or a stack of shape (T, n - 1, 4)
        A linkage matrix.

    Returns
    -------
    float, or ndarray of shape (T,)

    Examples
    --------
    >>> round(homogeneity([[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 5, 4]]), 5)
    2.03026
    """
    lengths = _compute_relative_lengths(Z)
    if not lengths.shape[-1]:
        lengths = np.ones((*lengths.shape[:-1], 1))
    with np.errstate(divide="ignore"):
        H = lengths.mean(axis=-1) / lengths.std(axis=-1)
    return H if H.ndim else float(H)


def relevance(Z: ArrayLike) -> Floats:
    """Return r, each node's branch length divided by the mean branch length.

    A node whose r is far above 1 is likely to be a true cluster or an outlier.

    Parameters
    ----------
    Z : array-like of shape (n - 1, 4), or a stack of shape (T, n - 1, 4)
        A linkage matrix.

    Returns
    -------
    ndarray of shape (2n - 2,), or (T, 2n - 2)
        One value for each node except the root.

    Examples
    --------
    >>> relevance([[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 5, 4]]) * 13 / 6
    array([1., 1., 2., 2., 4., 3.])
    """
    lengths = _compute_relative_lengths(Z)
    return lengths / lengths.mean(axis=-1, keepdims=True) if lengths.size else lengths


def _compute_relative_lengths(Z: ArrayLike) -> Floats:
    """Return branch lengths divided by their maximum, so that no sum overflows. 0 / 0 gives 1."""
    lengths = compute_branch_lengths(validate_linkage(Z, stack=True))
    max_length = lengths.max(axis=-1, keepdims=True, initial=0)
    return np.divide(lengths, max_length, out=np.ones_like(lengths), where=max_length > 0)
