"""Single linkage as a minimum spanning tree [1]_, built by Borůvka's algorithm [2]_.

Each cluster's shortest outgoing edge belongs to the tree. The edges come from neighbour lists,
which in a few dimensions are refreshed from a k-d tree, as in [3]_.

The endpoints of an edge are not stored. A cluster merges under the index of the cluster that its
edge reaches, so each cluster has the index of a point on its shortest edge. Invariant: an outgoing
edge starts at a point that is connected to this point at or below the edge's height. The sorted
merges therefore give the same tree as the true endpoints would.

References
----------
.. [1] J. C. Gower and G. J. S. Ross, "Minimum spanning trees and single linkage cluster analysis",
   Applied Statistics 18(1), 1969.
.. [2] O. Borůvka, "O jistém problému minimálním", 1926.
.. [3] W. B. March, P. Ram and A. G. Gray, "Fast Euclidean minimum spanning tree: algorithm,
   analysis, and applications", KDD 2010.
"""

from typing import Any

import numpy as np

from coinclust.core.arrays import Floats, Ints
from coinclust.core.engine.codes import SINGLE
from coinclust.core.engine.dendrogram import Records, find_root, relabel_merges
from coinclust.core.engine.dense_points import DensePoints
from coinclust.core.engine.jit import allocating_entry_point
from coinclust.core.engine.kd_tree import (
    LEAF_LENGTH,
    KDTree,
    compute_kd_order,
    convert_sums_to_distances,
)
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.nearest_neighbour_chain import (
    N_MERGES,
    Chain,
    get_merges,
    make_chain,
    record_merge,
)
from coinclust.core.engine.neighbour_search import NeighbourLists
from coinclust.core.engine.simd import minimum
from coinclust.core.engine.thread_pool import ThreadPool

_NEIGHBOUR_COUNT = 3  # longer lists save searches, but each takes longer


@allocating_entry_point
def merge_shortest_edges(
    neighbours: NeighbourLists, chain: Chain, root: Ints, shortest_edge: Floats
) -> None:
    """Run Borůvka steps until `neighbours` certifies no cluster's shortest edge.

    `root` maps each member to its cluster, and is updated. `shortest_edge` is set to the length of
    each cluster's shortest listed edge, or to infinity.
    """
    indices, distance, radius = neighbours
    n_members, k = indices.shape
    cluster_of = np.empty(n_members, np.int64)  # at the start of each step
    edge_source = np.empty(n_members, np.int64)  # the member that lists a cluster's shortest edge
    lower_bound = np.empty(n_members)  # on the edges that are not listed
    first_external = np.empty(n_members, np.int64)  # earlier list entries are in the same cluster
    active = np.empty(n_members, np.int64)  # the members whose lists may contain another cluster
    member: Any
    for member in range(n_members):
        shortest_edge[member] = np.inf
        lower_bound[member] = np.inf
        first_external[member] = 0
        active[member] = member

    n_merges = -1
    while chain.state[N_MERGES] > n_merges:
        n_merges = chain.state[N_MERGES]
        for member in active:
            cluster = cluster_of[member] = find_root(root, member)
            shortest_edge[cluster] = np.inf

        n_active = 0
        for member in active:
            cluster = cluster_of[member]
            index = first_external[member]
            while index < k and find_root(root, indices[member, index]) == cluster:
                index += 1
            if index == k:
                lower_bound[cluster] = minimum(lower_bound[cluster], radius[member])
                continue
            first_external[member] = index
            active[n_active] = member
            n_active += 1
            if distance[member, index] <= shortest_edge[cluster]:
                shortest_edge[cluster] = distance[member, index]
                edge_source[cluster] = member
        active = active[:n_active]

        for member in active:
            cluster = cluster_of[member]
            if edge_source[cluster] == member and shortest_edge[cluster] <= lower_bound[cluster]:
                other = find_root(root, indices[member, first_external[member]])
                if other != cluster:
                    record_merge(chain, SINGLE, other, cluster, shortest_edge[cluster])
                    root[cluster] = other
                    lower_bound[other] = minimum(lower_bound[other], lower_bound[cluster])
    for member in range(n_members):
        root[member] = find_root(root, member)


def build_minimum_spanning_tree(
    params: KernelParameters, points: DensePoints, representatives: Ints, pool: ThreadPool
) -> Records:
    """Return the unsorted single-linkage merges of `points`, indexed by `representatives`."""
    order = compute_kd_order(points.rows, LEAF_LENGTH)
    n_points = len(order)
    tree = KDTree(params.summand, points.take(order), _NEIGHBOUR_COUNT, pool)
    chain = make_chain(np.ones(n_points))
    root = np.arange(n_points)
    shortest_edge = np.full(n_points, np.inf)
    while (n_clusters := n_points - chain.state[N_MERGES]) > 1:
        largest = chain.size.argmax()
        if chain.size[largest] > 1:  # it need not search, because the others will reach it
            shortest_edge[largest] = 0.0
        tree.update_neighbours(f"joining {n_clusters:,} clusters", root, shortest_edge)
        merge_shortest_edges(tree.neighbours, chain, root, shortest_edge)

    merges = relabel_merges(get_merges(chain), representatives[order])
    heights = merges["height"].copy()
    convert_sums_to_distances(params, heights)
    merges["height"] = heights
    return merges
