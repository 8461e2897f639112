"""Merge records, and their conversion to SciPy's linkage matrix.

The merges are sorted by height and labelled with a union-find structure, as in [1]_.

References
----------
.. [1] D. Müllner, "Modern hierarchical, agglomerative clustering algorithms", arXiv:1109.2378,
   2011.
"""

import math

import numpy as np
from numpy.typing import NDArray

from coinclust.core.arrays import Floats, Ints
from coinclust.core.engine.codes import DEFERRED_ROOT, SINGLE, WARD
from coinclust.core.engine.jit import (
    allocating_entry_point,
    inline,
    returning_entry_point,
    unsigned,
)
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.simd import maximum, minimum

Records = NDArray[np.void]

MERGE = np.dtype(
    [
        ("a", "u4"),  # the cluster whose index the union keeps
        ("b", "u4"),  # the cluster that is absorbed
        ("height", "f8"),
        ("fraction_a", "f8"),  # the fraction of the union's weight that comes from a
        ("size_a", "f8"),
        ("size_b", "f8"),
    ]
)


def concatenate_merges(batches: list[Records]) -> Records:
    """Concatenate arrays of merge records. NumPy copies them many times faster as bytes."""
    return np.concatenate([batch.view(np.uint8) for batch in batches]).view(MERGE)


def relabel_merges(merges: Records, representatives: Ints) -> Records:
    """Return a copy of `merges` with each cluster index replaced by its representative row."""
    merges = concatenate_merges([merges])
    merges["a"] = representatives[merges["a"]]
    merges["b"] = representatives[merges["b"]]
    return merges


@returning_entry_point
def enforce_monotonic_heights(method: int, merges: Records) -> Floats:
    """Return the heights of `merges` as a column, each at least as high as its children.

    A merge is recorded after its children, and only rounding can make it lower. Single linkage is
    exempt: it has no rounding, and may record the edges of a spanning tree in any order.
    """
    heights = np.empty((len(merges), 1))
    cluster_height = np.empty(len(merges) + 1)
    for i in range(len(cluster_height)):
        cluster_height[i] = 0.0
    for t in range(len(merges)):
        a = merges[t]["a"]
        b = merges[t]["b"]
        height = merges[t]["height"]
        if method != SINGLE:
            height = maximum(height, maximum(cluster_height[a], cluster_height[b]))
        heights[t, 0] = height
        cluster_height[a] = height
    return heights


@allocating_entry_point
def write_linkage(
    params: KernelParameters,
    merges: Records,
    heights: Floats,
    height_order: Ints,
    leaf: Ints,
    scale: float,
    Z: Floats,
) -> None:
    """Fill the linkage matrix `Z` from `merges`, in which point `i` is the input row `leaf[i]`.

    Each height is multiplied by `scale`, after its square root is taken if it is a square.
    """
    take_root = params.method == WARD or params.formula == DEFERRED_ROOT
    n = len(leaf)
    parent = np.empty(2 * n - 1, np.int64)  # a union-find over the tree's nodes
    for node in range(2 * n - 1):
        parent[node] = node
    for row in range(n - 1):  # a separate loop, so that the memory latencies overlap
        t = height_order[row]
        Z[row, 0] = leaf[merges[t]["a"]]
        Z[row, 1] = leaf[merges[t]["b"]]
        Z[row, 2] = scale * (math.sqrt(heights[t, 0]) if take_root else heights[t, 0])
    for row in range(n - 1):
        node_a = find_root(parent, int(Z[row, 0]))
        node_b = find_root(parent, int(Z[row, 1]))
        parent[node_a] = n + row
        parent[node_b] = n + row
        size_a = 1.0 if node_a < n else Z[node_a - n, 3]
        size_b = 1.0 if node_b < n else Z[node_b - n, 3]
        Z[row, 0] = minimum(node_a, node_b)
        Z[row, 1] = maximum(node_a, node_b)
        Z[row, 3] = size_a + size_b


@inline
def find_root(parent: Ints, node: int) -> int:
    """Return the root of `node` in the union-find forest `parent`, with path halving."""
    ancestor = parent[unsigned(node)]
    while parent[unsigned(ancestor)] != ancestor:
        parent[unsigned(node)] = parent[unsigned(ancestor)]
        node = parent[unsigned(node)]
        ancestor = parent[unsigned(node)]
    return ancestor
