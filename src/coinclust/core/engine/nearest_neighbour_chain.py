"""The nearest-neighbour chain algorithm [1]_ [2]_, on a distance matrix or on neighbour lists.

All five linkages are reducible: merging two reciprocal nearest neighbours brings neither closer to
a third cluster. Such a pair therefore belongs to the tree whenever it is found. The chain finds one
by following nearest neighbours until its last cluster, the tip, is nearest to its predecessor.

`merge_stored_rows` runs the chain on rows of the distance matrix. Rows are updated lazily: pending
merges are applied when a row is next read, so no merge writes a column.

`merge_from_lists` runs it on the k-nearest-neighbour lists of the clusters that a round starts
with, its members. A cluster is a linked list of members, and has the index of the first. Invariant:
if no member of A lists a member of B, then their distance is at least A's lower bound, which is the
linkage's formula applied to the radii of A's members. The nearest listed candidate is therefore A's
nearest neighbour if it is within that bound. Otherwise the chain is deferred to the next round.

References
----------
.. [1] F. Murtagh, "A survey of recent advances in hierarchical clustering algorithms", The Computer
   Journal 26(4), 1983.
.. [2] D. Müllner, "Modern hierarchical, agglomerative clustering algorithms", arXiv:1109.2378,
   2011.
"""

from typing import NamedTuple

import numpy as np

from coinclust.core.arrays import Floats, Ints
from coinclust.core.engine import costs
from coinclust.core.engine.clusters import Clusters, get_sum_pair, update_centroids
from coinclust.core.engine.codes import (
    CENTROID_DIFFERENCE,
    DEFERRED,
    FREE,
    IN_CHAIN,
    MERGED,
    WARD,
    WEIGHTED,
)
from coinclust.core.engine.dendrogram import MERGE, Records
from coinclust.core.engine.dense_points import sum_rows
from coinclust.core.engine.jit import (
    allocating_entry_point,
    entry_point,
    helper,
    inline,
    returning_entry_point,
)
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.lance_williams import (
    MergeCoefficients,
    accumulate,
    check_method,
    compute_ward_factor,
    get_coefficients,
    get_identity,
    is_mean,
    merge_variances,
    update_distance,
    uses_squared_values,
)
from coinclust.core.engine.neighbour_search import NeighbourLists
from coinclust.core.engine.pairwise import apply_formula
from coinclust.core.engine.simd import LANES, minimum, prefetch
from coinclust.core.engine.thread_pool import ThreadPool

NO_CLUSTER = -1

_NODE = np.dtype(
    [
        ("distance", "f8"),  # while IN_CHAIN: to its predecessor
        ("predecessor", "i8"),  # while IN_CHAIN: the previous cluster, or NO_CLUSTER
        ("status", "i8"),
    ]
)

# Indices into `Chain.state`.
N_MERGES = 0
TIP = 1  # the chain's last cluster, or NO_CLUSTER
_FIRST_FREE = 2  # no cluster before this one is FREE
_STATE_LENGTH = 3

NO_SLOT = -1

_MAX_IN_CACHE_CLUSTERS = 700  # in the CPU cache, reading a column beats recomputing it
_STREAMING_SPEEDUP = 64  # values read sequentially in the time of one random access

_MAX_MEMBERS = 64  # bounds the work of one nearest-neighbour query
_MAX_QUERIES_PER_CLUSTER = 4  # each query pushes a cluster or pops some
_END_OF_LIST = -1
_NO_QUERY = -1

_MEMBER = np.dtype(
    [
        ("cluster", "i4"),  # the cluster that now contains it
        ("next", "i4"),  # that cluster's next member
        ("fraction", "f8"),  # of that cluster's weight
        ("size", "f8"),
    ]
)

_SUMMARY = np.dtype(
    [
        ("n_members", "i4"),
        ("n_points", "i4"),
        ("lower_bound", "f8"),
        ("variance", "f8"),  # as in `Clusters`
        ("height_sum", "f8"),  # of its merges in this round
    ]
)

#: What the neighbour lists of the tip imply about another cluster.
_CANDIDATE = np.dtype(
    [
        ("query", "i4"),  # the query for which the other fields are valid
        ("n_listed", "i4"),  # the pairs of members, one from each cluster, that are in the lists
        ("distance", "f8"),  # exact if all such pairs are listed, and otherwise a lower bound
        ("listed_radii", "f8"),  # the part of the tip's lower bound that the listed pairs replace
    ]
)


class Chain(NamedTuple):
    """The state of one round: each cluster's size and chain node, and the merges in order."""

    size: Floats
    nodes: Records
    merges: Records
    state: Ints


@returning_entry_point
def make_chain(initial_size: Floats) -> Chain:
    """Return an empty chain over clusters of `initial_size`."""
    n_clusters = len(initial_size)
    size = np.empty(n_clusters)
    nodes = np.empty(n_clusters, _NODE)
    for c in range(n_clusters):
        size[c] = initial_size[c]
        nodes[c]["status"] = FREE
    state = np.empty(_STATE_LENGTH, np.int64)
    state[N_MERGES] = 0
    state[TIP] = NO_CLUSTER
    state[_FIRST_FREE] = 0
    return Chain(size, nodes, np.empty(n_clusters, MERGE), state)


def get_merges(chain: Chain) -> Records:
    """Return the merges so far."""
    return chain.merges[: chain.state[N_MERGES]]


def get_roots(chain: Chain) -> Ints:
    """Return the clusters that have not been merged into another."""
    return np.flatnonzero(chain.nodes["status"] != MERGED)


@inline
def _push_cluster(chain: Chain, cluster: int, distance: float) -> None:
    """Make `cluster` the tip, at `distance` from the previous tip."""
    node = chain.nodes[cluster]
    node["status"] = IN_CHAIN
    node["predecessor"] = chain.state[TIP]
    node["distance"] = distance
    chain.state[TIP] = cluster


@inline
def _get_tip(chain: Chain) -> int:
    """Return the tip, starting a new chain if necessary, or NO_CLUSTER if no cluster is FREE."""
    state = chain.state
    while state[TIP] == NO_CLUSTER and state[_FIRST_FREE] < len(chain.nodes):
        if chain.nodes[state[_FIRST_FREE]]["status"] == FREE:
            _push_cluster(chain, state[_FIRST_FREE], np.inf)
        else:
            state[_FIRST_FREE] += 1
    return state[TIP]


@inline
def _defer_chain(chain: Chain) -> None:
    """Defer the tip, and the rest of the chain that depends on it, to a later round."""
    state = chain.state
    while state[TIP] != NO_CLUSTER:
        chain.nodes[state[TIP]]["status"] = DEFERRED
        state[TIP] = chain.nodes[state[TIP]]["predecessor"]


@inline
def _is_reciprocal(chain: Chain, tip: int, nearest: int, distance: float) -> bool:
    """Return whether `tip` and its predecessor are reciprocal nearest neighbours.

    `nearest` is the tip's nearest neighbour, at `distance`. Distances strictly decrease along the
    chain, so ties cannot create a cycle. An earlier cluster of the chain can appear nearer than the
    predecessor only through rounding, which is also treated as a tie.
    """
    return distance >= chain.nodes[tip]["distance"] or chain.nodes[nearest]["status"] == IN_CHAIN


@inline
def _merge_tip(chain: Chain, method: int) -> np.void:
    """Merge the tip into its predecessor, pop both from the chain, and return the merge record."""
    b = chain.state[TIP]
    a = chain.nodes[b]["predecessor"]
    chain.state[TIP] = chain.nodes[a]["predecessor"]
    return record_merge(chain, method, a, b, chain.nodes[b]["distance"])


@inline
def record_merge(chain: Chain, method: int, a: int, b: int, height: float) -> np.void:
    """Merge cluster `b` into cluster `a`, and return the merge record."""
    size, nodes, merges, state = chain
    merge = merges[state[N_MERGES]]
    merge["a"] = a
    merge["b"] = b
    merge["height"] = height
    merge["size_a"] = size[a]
    merge["size_b"] = size[b]
    size[a] += size[b]
    merge["fraction_a"] = 0.5 if method == WEIGHTED else merge["size_a"] / size[a]

    nodes[a]["status"] = FREE
    nodes[b]["status"] = MERGED
    state[N_MERGES] += 1
    return merge


class StoredRows(NamedTuple):
    """Rows of the distance matrix. A cluster's `slot` is its row in `matrix`, or NO_SLOT.

    Invariant: `matrix[slot[c]]` holds the dissimilarities of cluster `c` to the clusters as they
    were after `merges_seen[c]` merges, with infinity for itself and for merged clusters.
    """

    matrix: Floats
    slot: Ints
    merges_seen: Ints


def merge_from_matrix(
    method: int, stored: StoredRows, chain: Chain, max_height: float, pool: ThreadPool
) -> None:
    """Make all merges up to `max_height` from a full distance matrix."""
    n_clusters = len(stored.matrix)
    n_merges = n_clusters - 1
    # Python reports progress and handles SIGINT between batches.
    batch_size = costs.MAX_STORED_DISTANCES // n_clusters + 1
    for n_done in range(0, n_merges, batch_size):
        merge_stored_rows(method, stored, chain, min(n_done + batch_size, n_merges), max_height)
        pool.report(f"merging {n_clusters:,} clusters", chain.state[N_MERGES] / n_merges)


@entry_point
def merge_stored_rows(
    method: int, stored: StoredRows, chain: Chain, n_merges: int, max_height: float
) -> int:
    """Run the chain until it has made `n_merges`, or all merges up to `max_height`.

    Return NO_CLUSTER on completion. If the chain needs a row that is not stored, stop early and
    return the cluster of that row.
    """
    check_method(method)
    matrix, slot, merges_seen = stored
    while chain.state[N_MERGES] < n_merges:
        tip = _get_tip(chain)
        if tip == NO_CLUSTER or slot[tip] == NO_SLOT:
            return tip
        _update_row(method, stored, chain, tip)
        tip_row = matrix[slot[tip]]
        nearest = _find_last_minimum(tip_row)
        if not _is_reciprocal(chain, tip, nearest, tip_row[nearest]):
            if tip_row[nearest] <= max_height:
                _push_cluster(chain, nearest, tip_row[nearest])
            else:
                _defer_chain(chain)
            continue

        kept = chain.nodes[tip]["predecessor"]
        if slot[kept] == NO_SLOT:
            return kept
        _update_row(method, stored, chain, kept)
        kept_row = matrix[slot[kept]]
        merge = _merge_tip(chain, method)
        _merge_rows(method, get_coefficients(merge), kept_row, tip_row, chain.size)
        kept_row[tip] = np.inf
        merges_seen[kept] += 1
    return NO_CLUSTER


@entry_point
def update_rows(method: int, stored: StoredRows, chain: Chain, clusters: Ints) -> None:
    """Apply the pending merges to the rows of `clusters`."""
    for k in range(len(clusters)):
        _update_row(method, stored, chain, clusters[k])


@inline
def _update_row(method: int, stored: StoredRows, chain: Chain, cluster: int) -> None:
    """Apply the pending merges to the row of `cluster`."""
    matrix, slot, merges_seen = stored
    row = matrix[slot[cluster]]
    size = chain.size[cluster]
    pending = chain.merges[merges_seen[cluster] : chain.state[N_MERGES]]
    all_rows_are_stored = len(matrix) == len(row)
    if all_rows_are_stored and len(row) <= _MAX_IN_CACHE_CLUSTERS:
        # Each union's row was computed after this cluster last changed, so it holds the value.
        column = matrix[:, cluster]
        for t in range(len(pending)):
            a = pending[t]["a"]
            b = pending[t]["b"]
            row[a] = column[a]
            row[b] = np.inf
    else:
        if len(pending) > len(row) // _STREAMING_SPEEDUP:
            for j in range(0, len(row), LANES):
                prefetch(row, j)
        for t in range(len(pending)):
            a = pending[t]["a"]
            b = pending[t]["b"]
            row[a] = update_distance(method, get_coefficients(pending[t]), row[a], row[b], size)
            row[b] = np.inf
    row[cluster] = np.inf
    merges_seen[cluster] = chain.state[N_MERGES]


@helper
def _merge_rows(
    method: int, coefficients: MergeCoefficients, row_a: Floats, row_b: Floats, size: Floats
) -> None:
    """Overwrite `row_a` with the row of the union of a and b."""
    if method == WARD:  # a constant compiles a separate vectorised loop for the costly formula
        for j in range(len(row_a)):
            row_a[j] = update_distance(WARD, coefficients, row_a[j], row_b[j], size[j])
    else:  # the other formulas ignore the size
        for j in range(len(row_a)):
            row_a[j] = update_distance(method, coefficients, row_a[j], row_b[j], 0.0)


@inline
def _find_last_minimum(values: Floats) -> int:
    """Return the last index of the minimum. Unlike `argmin`, these two loops vectorise."""
    min_value = np.inf
    for j in range(len(values)):
        min_value = minimum(min_value, values[j])
    index = np.int32(0)  # a SIMD register holds twice as many 32-bit indices
    for j in range(len(values)):
        index = max(index, np.int32(j) if values[j] == min_value else np.int32(0))
    return np.int64(index)  # type: ignore[return-value]


@allocating_entry_point
def merge_from_lists(
    params: KernelParameters,
    clusters: Clusters,
    neighbours: NeighbourLists,
    chain: Chain,
    centroids: Floats,
    max_pairs: float,
) -> None:
    """Run the chain until `neighbours` certifies no cluster's nearest neighbour.

    Ward's `centroids` are updated in place. A query compares at most `max_pairs` pairs of points,
    and is deferred to the next round if it needs more.
    """
    method = params.method
    _, nodes, merges, state = chain
    n_clusters = len(nodes)
    members = np.empty(n_clusters, _MEMBER)
    summaries = np.empty(n_clusters, _SUMMARY)
    candidates = np.empty(n_clusters, _CANDIDATE)
    others = np.empty(n_clusters, np.int64)
    for c in range(n_clusters):
        members[c]["cluster"] = c
        members[c]["next"] = _END_OF_LIST
        members[c]["fraction"] = 1.0
        members[c]["size"] = clusters.size[c]
        summaries[c]["n_members"] = 1
        summaries[c]["n_points"] = clusters.start[c + 1] - clusters.start[c]
        summaries[c]["lower_bound"] = neighbours.radius[c]
        summaries[c]["variance"] = clusters.variance[c]
        summaries[c]["height_sum"] = 0.0
        candidates[c]["query"] = _NO_QUERY

    for query in range(_MAX_QUERIES_PER_CLUSTER * n_clusters):
        tip = _get_tip(chain)
        if tip == NO_CLUSTER:
            return
        n_candidates = _gather_candidates(
            method, neighbours, members, summaries, candidates, chain, query, others
        )
        nearest, distance = _find_nearest(
            params,
            clusters,
            centroids,
            members,
            summaries,
            candidates,
            chain,
            others[:n_candidates],
            max_pairs,
        )
        if (
            nearest == NO_CLUSTER
            or nodes[nearest]["status"] == DEFERRED
            or summaries[tip]["n_members"] > _MAX_MEMBERS
        ):
            _defer_chain(chain)
        elif not _is_reciprocal(chain, tip, nearest, distance):
            _push_cluster(chain, nearest, distance)
        else:
            _merge_members(method, members, summaries, _merge_tip(chain, method))
            if params.summand == CENTROID_DIFFERENCE:
                last_merge = merges[state[N_MERGES] - 1 : state[N_MERGES]]
                update_centroids(last_merge, centroids)


@inline
def _gather_candidates(
    method: int,
    neighbours: NeighbourLists,
    members: Records,
    summaries: Records,
    candidates: Records,
    chain: Chain,
    query: int,
    others: Ints,
) -> int:
    """Fill `candidates` from the tip's lists, put their indices in `others`, and count them.

    The squared Ward height of two clusters is linear in those of their members. It is their sum,
    each weighted by the sizes of its two members, minus each cluster's `height_sum` times the other
    cluster's size, all divided by the sum of the two sizes.
    """
    tip = chain.state[TIP]
    n_candidates = 0
    min_radius = np.inf
    radius_sum = 0.0
    weighted_radius_sum = 0.0
    member = tip
    while member != _END_OF_LIST:
        radius = neighbours.radius[member]
        fraction = members[member]["fraction"]
        size = members[member]["size"]
        min_radius = minimum(min_radius, radius)
        radius_sum += radius
        weighted_radius_sum += size * radius
        for k in range(neighbours.indices.shape[1]):
            listed = members[neighbours.indices[member, k]]
            if listed["cluster"] == tip:
                continue
            candidate = candidates[listed["cluster"]]
            if candidate["query"] != query:
                candidate["query"] = query
                candidate["n_listed"] = 0
                candidate["distance"] = get_identity(method)
                candidate["listed_radii"] = 0.0
                others[n_candidates] = listed["cluster"]
                n_candidates += 1
            weight = size + listed["size"] if method == WARD else fraction * listed["fraction"]
            distance = neighbours.distance[member, k]
            candidate["n_listed"] += 1
            candidate["distance"] = accumulate(method, candidate["distance"], distance, weight)
            candidate["listed_radii"] += weight * radius
        member = members[member]["next"]

    # The distance of an unlisted pair is at least the member's radius.
    for k in range(n_candidates):
        other = others[k]
        candidate = candidates[other]
        n_members = summaries[other]["n_members"]
        if candidate["n_listed"] < n_members * summaries[tip]["n_members"]:
            if method == WARD:
                all_radii = n_members * weighted_radius_sum + chain.size[other] * radius_sum
                unlisted = all_radii - candidate["listed_radii"]
            elif is_mean(method):
                unlisted = summaries[tip]["lower_bound"] - candidate["listed_radii"]
            else:
                unlisted = min_radius
            candidate["distance"] = accumulate(method, candidate["distance"], unlisted, 1.0)
        if method == WARD:
            candidate["distance"] -= chain.size[other] * summaries[tip]["height_sum"]
            candidate["distance"] -= chain.size[tip] * summaries[other]["height_sum"]
            candidate["distance"] /= chain.size[tip] + chain.size[other]
    return n_candidates


@inline
def _find_nearest(
    params: KernelParameters,
    clusters: Clusters,
    centroids: Floats,
    members: Records,
    summaries: Records,
    candidates: Records,
    chain: Chain,
    others: Ints,
    max_pairs: float,
) -> tuple[int, float]:
    """Return the tip's nearest neighbour, or NO_CLUSTER if it is uncertain, and its distance."""
    tip = chain.state[TIP]
    predecessor = chain.nodes[tip]["predecessor"]
    nearest = predecessor
    min_distance = chain.nodes[tip]["distance"]
    lower_bound = summaries[tip]["lower_bound"]  # on every cluster that is not computed below
    pair_budget = max_pairs

    for k in range(len(others)):  # the best candidate goes first, to prune the others
        if candidates[others[k]]["distance"] < candidates[others[0]]["distance"]:
            others[0], others[k] = others[k], others[0]

    for k in range(len(others)):
        other = others[k]
        distance = candidates[other]["distance"]
        if distance >= min_distance or distance > lower_bound or other == predecessor:
            continue
        member_pairs = summaries[tip]["n_members"] * summaries[other]["n_members"]
        is_exact = candidates[other]["n_listed"] == member_pairs
        if not is_exact and params.summand == CENTROID_DIFFERENCE:
            squared = sum_rows(CENTROID_DIFFERENCE, centroids[tip], centroids[other])
            distance = compute_ward_factor(chain.size[tip], chain.size[other]) * squared
        elif not is_exact:
            point_pairs = np.int64(summaries[tip]["n_points"]) * summaries[other]["n_points"]
            if point_pairs > pair_budget:
                lower_bound = distance
                continue
            pair_budget -= point_pairs
            distance = _compute_distance(params, clusters, members, tip, other)
            if params.method == WARD:
                distance -= summaries[tip]["variance"] + summaries[other]["variance"]
                distance *= compute_ward_factor(chain.size[tip], chain.size[other])
        if distance < min_distance:
            nearest = other
            min_distance = distance

    if min_distance > lower_bound:
        nearest = NO_CLUSTER
    return nearest, min_distance


@helper
def _compute_distance(
    params: KernelParameters, clusters: Clusters, members: Records, a: int, b: int
) -> float:
    """Reduce the dissimilarities of all pairs of points from clusters `a` and `b`."""
    points = clusters.points
    norms = points.norms
    sum_pair = get_sum_pair(points)
    start = clusters.start
    distance = get_identity(params.method)
    member_a = a
    while member_a != _END_OF_LIST:
        for i in range(start[member_a], start[member_a + 1]):
            weight_i = members[member_a]["fraction"] * clusters.weight[i]
            member_b = b
            while member_b != _END_OF_LIST:
                for j in range(start[member_b], start[member_b + 1]):
                    total = sum_pair(params.summand, points, i, j)
                    value = apply_formula(params.formula, params, total, norms[i], norms[j])
                    if uses_squared_values(params):
                        value *= value
                    weight = weight_i * members[member_b]["fraction"] * clusters.weight[j]
                    distance = accumulate(params.method, distance, value, weight)
                member_b = members[member_b]["next"]
        member_a = members[member_a]["next"]
    return distance


@inline
def _merge_members(method: int, members: Records, summaries: Records, merge: np.void) -> None:
    """Append the members of the merge's cluster b to those of a, and update a's summary."""
    a = np.int64(merge["a"])
    b = np.int64(merge["b"])
    union = summaries[a]
    absorbed = summaries[b]
    # Ward's formula increases with the third cluster's size, so size 1 gives a bound for all.
    union["lower_bound"] = update_distance(
        method, get_coefficients(merge), union["lower_bound"], absorbed["lower_bound"], 1.0
    )
    union["variance"] = merge_variances(
        get_coefficients(merge), union["variance"], absorbed["variance"]
    )
    union["height_sum"] += absorbed["height_sum"] + merge["height"]
    union["n_members"] += absorbed["n_members"]
    union["n_points"] += absorbed["n_points"]

    fraction_a = merge["fraction_a"]
    current = a
    while current != _END_OF_LIST:
        member = members[current]
        was_in_a = member["cluster"] == a
        if was_in_a and member["next"] == _END_OF_LIST:
            member["next"] = b
        member["fraction"] *= fraction_a if was_in_a else 1.0 - fraction_a
        member["cluster"] = a
        current = member["next"]
