"""Cutting a tree into flat clusters, and choosing the number of clusters.

SciPy's `fcluster` is not used: with tied heights it returns fewer clusters than requested.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coinclust.core.arrays import Floats, Ints
from coinclust.core.trees import compute_parents, get_children, get_node_sizes
from coinclust.core.validation import validate_count, validate_linkage, validate_real

_TIE_TOLERANCE = 1e-9  # the relative difference up to which two heights are tied


def cut(
    Z: ArrayLike, n_clusters: int | None = None, *, height: float | None = None, min_size: int = 1
) -> Ints:
    """Cut a tree into flat clusters, by their number or at a height.

    Parameters
    ----------
    Z : array-like of shape (n - 1, 4), or a stack of shape (T, n - 1, 4)
        A linkage matrix.
    n_clusters : int, optional
        The exact number of clusters, even with tied heights. Cuts are nested.
    height : float, optional
        Keeps the merges at or below this height.
    min_size : int
        Smaller branches are labelled -1 and do not count towards `n_clusters`: the cut descends
        until it has enough large clusters. Increase it if an outlier forms its own cluster.

    Returns
    -------
    ndarray of shape (n,), or (T, n)
        Labels from 0, numbered in order of first appearance among the rows.

    Examples
    --------
    >>> Z = [[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 5, 4]]
    >>> cut(Z, 2)
    array([0, 0, 1, 1])
    >>> cut(Z, height=1.5, min_size=2)
    array([ 0,  0, -1, -1])
    """
    tree = validate_linkage(Z, stack=True)
    min_size = validate_count(min_size, "min_size")
    if (n_clusters is None) == (height is None):
        raise ValueError("specify either n_clusters or height")
    n = tree.shape[-2] + 1
    trees = tree if tree.ndim == 3 else tree[None]
    if height is None:
        n_clusters = validate_count(n_clusters, "n_clusters", n)
        merge_counts = _count_merges_for_clusters(trees, n_clusters, min_size)
    else:
        merge_counts = (trees[..., 2] <= validate_real(height, "height")).sum(axis=1)
        if (np.diff(trees[..., 2]) < 0).any():
            raise ValueError("a cut by height requires non-decreasing heights in Z")
    return _label_leaves(trees, merge_counts, min_size).reshape(*tree.shape[:-2], n)


def count_large_clusters(Z: Floats, min_size: int) -> Ints:
    """Count the clusters of at least `min_size` rows after undoing the last 0, 1, ... merges."""
    is_large = get_node_sizes(Z) >= min_size
    # Undoing a merge replaces its node by the two children.
    increments = is_large[get_children(Z)].sum(axis=1) - is_large[len(Z) + 1 :]
    return np.append(is_large[-1], increments[::-1]).cumsum()


def compute_separated_fractions(Z: Floats) -> Floats:
    """Return the fraction of all pairs of rows that the cuts into 2, 3, ... clusters separate."""
    return 2 * get_node_sizes(Z)[get_children(Z)].prod(axis=1)[::-1].cumsum() / (len(Z) + 1) ** 2


def _count_merges_for_clusters(trees: Floats, n_clusters: int, min_size: int) -> Ints:
    """Return each tree's largest number of merges that leaves `n_clusters` large clusters."""
    n = trees.shape[1] + 1
    if min_size == 1:
        return np.full(len(trees), n - n_clusters)
    undone_counts = []
    for Z in trees:
        counts = count_large_clusters(Z, min_size)
        if counts.max() < n_clusters:
            raise ValueError(
                f"no cut has {n_clusters} clusters of at least {min_size} rows; the maximum is "
                f"{counts.max()}. Request fewer clusters or a smaller minimum size"
            )
        undone_counts.append(np.argmax(counts == n_clusters))
    return n - 1 - np.array(undone_counts, np.int64)


def _find_cluster_roots(trees: Floats, merge_counts: Ints) -> Ints:
    """Return the root of each leaf's cluster, as an index into the nodes of all trees."""
    n = trees.shape[1] + 1
    parents = compute_parents(trees)
    nodes = np.arange(parents.size).reshape(parents.shape)
    tree_offsets = nodes[:, :1]
    is_merged = parents < n + merge_counts[:, None]
    roots = np.where(is_merged, tree_offsets + parents, nodes).ravel()
    while True:  # pointer jumping
        ancestors = roots[roots]
        if np.array_equal(roots, ancestors):
            return roots.reshape(parents.shape)[:, :n].ravel()
        roots = ancestors


def _label_leaves(trees: Floats, merge_counts: Ints, min_size: int) -> Ints:
    """Label the leaves of each tree after its first `merge_counts` merges."""
    n = trees.shape[1] + 1
    roots = _find_cluster_roots(trees, merge_counts)
    leaves = np.arange(len(roots))
    first_leaf_by_node = np.full(len(trees) * (2 * n - 1), len(leaves))
    np.minimum.at(first_leaf_by_node, roots, leaves)
    first_leaves = first_leaf_by_node[roots]
    in_large_cluster = np.bincount(roots)[roots] >= min_size
    starts_cluster = (first_leaves == leaves) & in_large_cluster
    running_labels = starts_cluster.reshape(-1, n).cumsum(axis=1).ravel() - 1
    return np.where(in_large_cluster, running_labels[first_leaves], -1)


class Candidate(NamedTuple):
    """A number of clusters, its support from 0 to 1, and the range of heights that give it."""

    n_clusters: int
    support: float
    low: float
    high: float


def suggest_clusters(Z: ArrayLike, *, max_clusters: int = 30, min_size: int = 1) -> list[Candidate]:
    """Rank the numbers of clusters that a tree supports, best first.

    A cut's support is its relative height range, ``(high - low) / high``, times the probability
    that it puts two random rows in different clusters. The second factor keeps a single outlier
    from ranking first. This ranks cuts; it does not test whether the data has clusters.

    Parameters
    ----------
    Z : array-like of shape (n - 1, 4)
        A linkage matrix.
    max_clusters : int
        The largest number to consider. It is also limited to n / 2 and to 1.5 * sqrt(n).
    min_size : int
        As in `cut`.

    Returns
    -------
    list of Candidate
        If every cut is between tied heights, only one cluster, with zero support.

    Examples
    --------
    >>> suggest_clusters([[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 5, 4]])
    [Candidate(n_clusters=2, support=0.3, low=2.0, high=5.0)]
    """
    tree = validate_linkage(Z)
    n = len(tree) + 1
    max_clusters = validate_count(max_clusters, "max_clusters")
    min_size = validate_count(min_size, "min_size")

    # These three arrays are indexed by the number of undone merges.
    counts = count_large_clusters(tree, min_size)
    heights = np.append(tree[::-1, 2], 0.0)
    separated_fractions = np.append(0, compute_separated_fractions(tree))

    # The lowest merges of a small table have wide relative ranges by chance.
    size_limit = max(min(n // 2, int(1.5 * n**0.5)), 2)
    candidates = []
    for n_clusters in range(2, min(max_clusters, size_limit, int(counts.max())) + 1):
        first = int(np.argmax(counts == n_clusters))
        run_length = int(np.argmax(np.append(counts[first:], 0) != n_clusters))
        high = float(heights[first - 1])
        low = float(heights[first + run_length - 1])
        if high - low > _TIE_TOLERANCE * high:
            support = (high - low) / high * float(separated_fractions[first])
            candidates.append(Candidate(n_clusters, support, low, high))
    if not candidates:
        root_height = float(heights[0])
        return [Candidate(1, 0.0, root_height, root_height)]
    return sorted(candidates, key=lambda candidate: -candidate.support)
