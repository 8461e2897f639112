"""A k-d tree [1]_ with bucket leaves, and its exact k-nearest-neighbour search [2]_.

Each node is split near the median of its widest coordinate. The order of the leaves also groups the
clusters into tiles for `neighbour_search`. The search handles single points in a few dimensions,
for metrics that increase with a sum of coordinate differences, and compares those sums directly.

References
----------
.. [1] J. L. Bentley, "Multidimensional binary search trees used for associative searching",
   Communications of the ACM 18(9), 1975.
.. [2] J. H. Friedman, J. L. Bentley and R. A. Finkel, "An algorithm for finding best matches in
   logarithmic expected time", ACM Transactions on Mathematical Software 3(3), 1977.
"""

from typing import NamedTuple, TypeGuard

import numpy as np

from coinclust.core.arrays import Floats, Ints
from coinclust.core.engine.clusters import AnyPoints, Clusters, take_clusters
from coinclust.core.engine.codes import ABSOLUTE_DIFFERENCE, SQUARED_DIFFERENCE, UNIFORM
from coinclust.core.engine.dense_points import CHUNK_STEP, UNROLL, DensePoints, sum_four_panels
from coinclust.core.engine.jit import (
    FALSE,
    ZERO,
    allocating_entry_point,
    entry_point,
    helper,
    inline,
    unsigned,
)
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.lance_williams import uses_squared_values
from coinclust.core.engine.nearest_neighbour_chain import NO_CLUSTER
from coinclust.core.engine.neighbour_search import (
    NeighbourLists,
    insert_neighbour,
    make_empty_lists,
)
from coinclust.core.engine.pairwise import add_two_coordinates, apply_formula
from coinclust.core.engine.simd import (
    LANES,
    broadcast,
    load,
    mask_less_than,
    maximum,
    minimum,
    store,
    trailing_zeros,
)
from coinclust.core.engine.thread_pool import ThreadPool

_RANGE_SAMPLE_SIZE = 16  # points sampled to find the widest coordinate
_MAX_DEPTH = 64  # exceeds the depth of any tree

LEAF_LENGTH = CHUNK_STEP  # points, which are compared with one row at once
MIN_POINTS_PER_ORTHANT = 30  # per 2**width; with fewer, a search visits most leaves
_MAX_MAGNITUDE = 1e300
_TASK_COUNT = 16
_SEARCH_COST = 200  # nanoseconds for each point and coordinate
_UNKNOWN_RADIUS = -1.0  # neither certifies a list nor admits a candidate


def compute_kd_order(rows: Floats, leaf_length: int) -> Ints:
    """Return the order of `rows` in a k-d tree. All leaves but the last have `leaf_length` rows.

    SciPy's `KDTree` does not align its splits with multiples of the leaf length.
    """
    order = np.arange(len(rows))
    _sort_into_leaves(rows, leaf_length, order)
    return order


@inline
def _get_middle_leaf(start: int, stop: int) -> int:
    """Return the first leaf of the right child of the node with the leaves `start:stop`."""
    return (start + stop + 1) // 2


@allocating_entry_point
def _sort_into_leaves(rows: Floats, leaf_length: int, order: Ints) -> None:
    n_rows = len(rows)
    keys = np.empty(n_rows)
    stack = np.empty((_MAX_DEPTH, 2), np.int64)  # ranges of leaves
    stack[0, 0] = 0
    stack[0, 1] = (n_rows - 1) // leaf_length + 1
    stack_size = 1
    while stack_size:
        stack_size -= 1
        start = stack[stack_size, 0]
        stop = stack[stack_size, 1]
        while stop - start > 1:
            middle = _get_middle_leaf(start, stop)
            indices = order[start * leaf_length : stop * leaf_length]
            column = _find_widest_column(rows, indices)
            for i in range(len(indices)):
                keys[i] = rows[unsigned(indices[i]), column]
            _quickselect(keys, indices, (middle - start) * leaf_length)
            stack[stack_size, 0] = middle
            stack[stack_size, 1] = stop
            stack_size += 1
            stop = middle


@inline
def _find_widest_column(rows: Floats, indices: Ints) -> int:
    widest = 0
    widest_range = 0.0
    for column in range(rows.shape[1]):
        low = high = rows[indices[0], column]
        for i in range(0, len(indices), len(indices) // _RANGE_SAMPLE_SIZE + 1):
            low = minimum(low, rows[unsigned(indices[i]), column])
            high = maximum(high, rows[unsigned(indices[i]), column])
        if high - low > widest_range:
            widest = column
            widest_range = high - low
    return widest


@inline
def _quickselect(keys: Floats, indices: Ints, rank: int) -> None:
    """Reorder `keys`, and `indices` with them, so that the `rank` smallest come first."""
    start = ZERO
    stop = len(indices)
    while start < rank < stop:
        # The median of three interior keys, because the input is often sorted.
        step = (stop - start) // 4
        a = keys[start + step]
        b = keys[(start + stop) // 2]
        c = keys[stop - 1 - step]
        pivot = maximum(minimum(a, b), minimum(maximum(a, b), c))
        split = _partition(keys, indices, start, stop, pivot, FALSE)
        if split > rank:
            stop = split
        elif split > start:
            start = split
        else:  # the pivot is the minimum, so moving its copies to the front sorts them
            start = _partition(keys, indices, start, stop, pivot, not FALSE)


@helper
def _partition(
    keys: Floats, indices: Ints, start: int, stop: int, pivot: float, or_equal: bool
) -> int:
    """Move the keys below `pivot` to the front, without branches, and return the split index."""
    split = unsigned(start)
    for i in range(unsigned(start), unsigned(stop)):
        key = keys[i]
        row = indices[i]
        keys[i] = keys[split]
        indices[i] = indices[split]
        keys[split] = key
        indices[split] = row
        split += unsigned((key < pivot) | (or_equal & (key == pivot)))
    return np.int64(split)  # type: ignore[return-value]


def sort_in_kd_order(clusters: Clusters, length: int) -> tuple[Clusters, Ints]:
    """Return `clusters` in the k-d order of their first points, and that order.

    Clusters whose points are not dense keep their order.
    """
    if not isinstance(clusters.points, DensePoints):
        return clusters, np.arange(len(clusters.size))
    first_points = clusters.points.rows.take(clusters.start[:-1], axis=0)
    order = compute_kd_order(first_points, length)
    del first_points
    return take_clusters(clusters, order), order


class _Nodes(NamedTuple):
    """The nodes of a k-d tree, in preorder.

    A node covers the leaves `leaves[node, 0]:leaves[node, 1]` and has the bounding box from `low`
    to `high`. `cluster` is the cluster that contains all its points, or NO_CLUSTER.
    """

    leaves: Ints
    low: Floats
    high: Floats
    cluster: Ints


def supports_kd_search(points: AnyPoints, params: KernelParameters) -> TypeGuard[DensePoints]:
    """Return whether a k-d search is valid for `points`, and faster than a tiled pass."""
    sums_differences = params.summand in (ABSOLUTE_DIFFERENCE, SQUARED_DIFFERENCE)
    if not (isinstance(points, DensePoints) and sums_differences):
        return False
    n_points, width = points.rows.shape
    if n_points >> width < MIN_POINTS_PER_ORTHANT:
        return False
    # An infinite sum would never be listed. Only the uniform index can produce one.
    return params.formula != UNIFORM or bool(np.abs(points.rows).max() < _MAX_MAGNITUDE)


class KDTree:
    """A k-d tree that keeps a neighbour list for each point, with sums as its distances.

    `points` must be sorted by `compute_kd_order` with `LEAF_LENGTH`.
    """

    def __init__(self, summand: int, points: DensePoints, k: int, pool: ThreadPool) -> None:
        n_points, width = points.rows.shape
        n_nodes = 2 * -(-n_points // LEAF_LENGTH) - 1
        self._nodes = _Nodes(
            leaves=np.empty((n_nodes, 2), np.int64),
            low=np.empty((n_nodes, width)),
            high=np.empty((n_nodes, width)),
            cluster=np.empty(n_nodes, np.int64),
        )
        _fill_boxes(points.rows, self._nodes)
        self.neighbours = make_empty_lists(n_points, k)
        self.neighbours.radius[:] = _UNKNOWN_RADIUS
        self._summand = summand
        self._points = points
        self._pool = pool

    def update_neighbours(self, stage: str, root: Ints, shortest_edge: Floats) -> None:
        """Recompute the lists that could improve `shortest_edge`, excluding each point's cluster.

        `root` maps each point to its cluster. `shortest_edge` is each cluster's best known edge.
        """
        tree = self._nodes
        _label_nodes(tree, root)
        leaves = np.flatnonzero(tree.leaves[:, 1] - tree.leaves[:, 0] == 1)
        step = len(leaves) // _TASK_COUNT + 1
        arguments = (root, shortest_edge, self.neighbours, self._pool.cancel_flag)

        def search_from(start: int) -> None:
            _search_leaves(
                self._summand, self._points, tree, leaves[start : start + step], *arguments
            )

        cost = _SEARCH_COST * self._points.rows.size
        self._pool.run_phases(stage, search_from, [range(0, len(leaves), step)], cost)


def find_kd_neighbours(
    params: KernelParameters, points: DensePoints, k: int, pool: ThreadPool
) -> NeighbourLists:
    """Return each point's `k` nearest neighbours."""
    n_points = len(points.norms)
    tree = KDTree(params.summand, points, k, pool)
    stage = f"neighbours of {n_points:,} rows"
    tree.update_neighbours(stage, np.arange(n_points), np.full(n_points, np.inf))
    convert_sums_to_distances(params, tree.neighbours.distance.ravel())
    convert_sums_to_distances(params, tree.neighbours.radius)
    return tree.neighbours


@inline
def _get_right_child(tree: _Nodes, node: int) -> int:
    start = tree.leaves[node, 0]
    return node + 2 * (_get_middle_leaf(start, tree.leaves[node, 1]) - start)


@entry_point
def _fill_boxes(rows: Floats, tree: _Nodes) -> None:
    """Fill each node's leaf range top-down, and its bounding box bottom-up."""
    leaves, low, high, _ = tree
    leaves[0, 0] = 0
    leaves[0, 1] = (len(leaves) + 1) // 2
    for node in range(len(leaves)):
        start = leaves[node, 0]
        stop = leaves[node, 1]
        if stop - start > 1:
            right = _get_right_child(tree, node)
            leaves[node + 1, 0] = start
            leaves[node + 1, 1] = leaves[right, 0] = _get_middle_leaf(start, stop)
            leaves[right, 1] = stop
    for node in range(len(leaves) - 1, -1, -1):
        first = leaves[node, 0] * LEAF_LENGTH
        for k in range(rows.shape[1]):
            if leaves[node, 1] - leaves[node, 0] > 1:
                right = _get_right_child(tree, node)
                low[node, k] = minimum(low[node + 1, k], low[right, k])
                high[node, k] = maximum(high[node + 1, k], high[right, k])
                continue
            low[node, k] = high[node, k] = rows[first, k]
            for i in range(first, minimum(first + LEAF_LENGTH, len(rows))):
                low[node, k] = minimum(low[node, k], rows[i, k])
                high[node, k] = maximum(high[node, k], rows[i, k])


@entry_point
def _label_nodes(tree: _Nodes, root: Ints) -> None:
    """Label each node with the cluster that contains all its points, or NO_CLUSTER."""
    leaves, _, _, cluster = tree
    for node in range(len(leaves) - 1, -1, -1):
        if leaves[node, 1] - leaves[node, 0] > 1:
            is_same_cluster = cluster[node + 1] == cluster[_get_right_child(tree, node)]
            cluster[node] = cluster[node + 1] if is_same_cluster else NO_CLUSTER
            continue
        roots = root[leaves[node, 0] * LEAF_LENGTH : leaves[node, 1] * LEAF_LENGTH]
        is_same_cluster = True
        for i in range(len(roots)):
            is_same_cluster &= roots[i] == roots[0]
        cluster[node] = roots[0] if is_same_cluster else NO_CLUSTER


@allocating_entry_point
def _search_leaves(
    summand: int,
    points: DensePoints,
    tree: _Nodes,
    nodes: Ints,
    root: Ints,
    shortest_edge: Floats,
    neighbours: NeighbourLists,
    cancel_flag: Ints,
) -> None:
    """Run `KDTree.update_neighbours` for the points of the consecutive leaves `nodes`.

    A cluster needs no neighbour beyond its `search_radius`. That array is local to the task, so
    that results do not depend on thread scheduling.
    """
    indices, distance, radius = neighbours
    search_radius = np.empty(len(shortest_edge))
    first_point = tree.leaves[nodes[0], 0] * LEAF_LENGTH
    for cluster in root[first_point : first_point + len(nodes) * LEAF_LENGTH]:
        search_radius[cluster] = shortest_edge[cluster]
    point_radius = np.empty(LEAF_LENGTH)  # for each point of the leaf
    scratch = np.empty((2, LEAF_LENGTH))
    stack = np.empty(_MAX_DEPTH, np.int64)
    for query_leaf in nodes:
        if cancel_flag[0]:
            return
        first = tree.leaves[query_leaf, 0] * LEAF_LENGTH
        stop = minimum(first + LEAF_LENGTH, len(root))
        query_mask = 0  # a bit for each point
        for i in range(first, stop):
            if radius[i] < search_radius[root[i]] and radius[i] < shortest_edge[root[i]]:
                query_mask |= 1 << (i - first)
                for index in range(indices.shape[1]):
                    indices[i, index] = i
                    distance[i, index] = np.inf
        if not query_mask:
            continue
        for j in range(LEAF_LENGTH):
            point_radius[j] = (
                search_radius[root[first + j]] if query_mask >> j & 1 else _UNKNOWN_RADIUS
            )

        arrays = (root, search_radius, point_radius, scratch, stack)
        if summand == SQUARED_DIFFERENCE:  # a constant compiles a loop for each summand
            _search_leaf(SQUARED_DIFFERENCE, points, tree, query_leaf, neighbours, *arrays)
        else:
            _search_leaf(ABSOLUTE_DIFFERENCE, points, tree, query_leaf, neighbours, *arrays)

        for i in range(first, stop):
            if query_mask >> (i - first) & 1:
                radius[i] = search_radius[root[i]]
                for index in range(indices.shape[1]):
                    if distance[i, index] > radius[i]:  # a nearer point may be unlisted
                        indices[i, index] = i


@inline
def _search_leaf(
    summand: int,
    points: DensePoints,
    tree: _Nodes,
    query_leaf: int,
    neighbours: NeighbourLists,
    root: Ints,
    search_radius: Floats,
    point_radius: Floats,
    scratch: Floats,
    stack: Ints,
) -> None:
    """Traverse the tree for all points of `query_leaf` together, nearer child first."""
    first = tree.leaves[query_leaf, 0] * LEAF_LENGTH
    max_radius = np.inf
    stack[0] = 0
    stack_size = 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        if tree.cluster[node] == tree.cluster[query_leaf] != NO_CLUSTER:
            continue
        if _compute_box_distance(summand, tree, query_leaf, node) >= max_radius:
            continue
        within_radius = _mask_points_near_box(
            summand, points, first, tree, node, point_radius, scratch
        )
        if not within_radius:
            continue
        if tree.leaves[node, 1] - tree.leaves[node, 0] > 1:
            right = _get_right_child(tree, node)
            left_distance = _compute_box_distance(summand, tree, query_leaf, node + 1)
            right_distance = _compute_box_distance(summand, tree, query_leaf, right)
            right_is_nearer = right_distance < left_distance or (
                right_distance == left_distance and query_leaf >= right
            )
            stack[stack_size] = node + 1 if right_is_nearer else right
            stack[stack_size + 1] = right if right_is_nearer else node + 1
            stack_size += 2
            continue

        while within_radius:
            j = trailing_zeros(within_radius)
            within_radius &= within_radius - 1
            i = first + j
            if root[i] != tree.cluster[node]:
                _scan_leaf(
                    summand,
                    points,
                    i,
                    tree.leaves[node, 0],
                    neighbours,
                    root,
                    search_radius,
                    scratch,
                )
                point_radius[j] = search_radius[root[i]]
        max_radius = 0.0
        for j in range(LEAF_LENGTH):
            max_radius = maximum(max_radius, point_radius[j])


@inline
def _compute_box_distance(summand: int, tree: _Nodes, s: int, t: int) -> float:
    """Return the sum of the closest two points of the boxes of nodes `s` and `t`."""
    low_s = tree.low[unsigned(s)]
    low_t = tree.low[unsigned(t)]
    high_s = tree.high[unsigned(s)]
    high_t = tree.high[unsigned(t)]
    total = 0.0
    for pair in range(len(low_s) // 2):
        k = 2 * pair
        difference0 = maximum(maximum(low_s[k] - high_t[k], low_t[k] - high_s[k]), 0.0)
        k += 1
        difference1 = maximum(maximum(low_s[k] - high_t[k], low_t[k] - high_s[k]), 0.0)
        total = add_two_coordinates(summand, total, 1.0, difference0, 0.0, difference1, 0.0)
    return total


@inline
def _mask_points_near_box(
    summand: int,
    points: DensePoints,
    first: int,
    tree: _Nodes,
    node: int,
    point_radius: Floats,
    scratch: Floats,
) -> int:
    """Return a bit mask of the leaf's points that are within their radius of the box of `node`."""
    low = tree.low[unsigned(node)]
    high = tree.high[unsigned(node)]
    one = broadcast(1.0)
    for panel in range(UNROLL):
        total = broadcast(0.0)
        for pair in range(len(low) // 2):
            k = 2 * pair
            offset = ((first // LANES + panel) * len(low) + k) * LANES
            x0 = load(points.panels, offset)
            x1 = load(points.panels, offset + LANES)
            y0 = maximum(broadcast(low[k]), minimum(x0, broadcast(high[k])))
            y1 = maximum(broadcast(low[k + 1]), minimum(x1, broadcast(high[k + 1])))
            total = add_two_coordinates(summand, total, one, x0, y0, x1, y1)
        store(scratch, panel * LANES, total)
    mask = 0
    for panel in range(UNROLL):
        offset = panel * LANES
        mask |= mask_less_than(load(scratch, offset), load(point_radius, offset)) << offset
    return mask


@inline
def _scan_leaf(
    summand: int,
    points: DensePoints,
    i: int,
    leaf: int,
    neighbours: NeighbourLists,
    root: Ints,
    search_radius: Floats,
    sums: Floats,
) -> None:
    """Update the list of point `i` with the points of `leaf` that are in other clusters."""
    p = leaf * UNROLL
    offsets = (ZERO, LANES, 2 * LANES, 3 * LANES)
    panels = (p, p + 1, p + 2, p + 3)
    sum_four_panels(summand, points.rows, (i, i, i, i), points.panels, panels, sums, offsets)
    cluster = unsigned(root[i])
    within_radius = 0
    for panel in range(UNROLL):
        offset = panel * LANES
        within_radius |= (
            mask_less_than(load(sums, offset), broadcast(search_radius[cluster])) << offset
        )
    while within_radius:
        j = trailing_zeros(within_radius)
        within_radius &= within_radius - 1
        other = leaf * LEAF_LENGTH + j
        if sums[0, j] < search_radius[cluster] and other < len(root) and root[other] != root[i]:
            insert_neighbour(neighbours, i, other, sums[0, j])
            search_radius[cluster] = minimum(search_radius[cluster], neighbours.radius[i])


@entry_point
def convert_sums_to_distances(params: KernelParameters, sums: Floats) -> None:
    """Apply the metric's formula to `sums` in place, and square the results if Ward needs it."""
    for i in range(len(sums)):
        value = apply_formula(params.formula, params, sums[i], 0.0, 0.0)
        sums[i] = value * value if uses_squared_values(params) else value
