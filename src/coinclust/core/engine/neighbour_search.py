"""Exact k-nearest-neighbour search between clusters, by one tiled pass over all pairs.

The clusters are partitioned into tiles. A pair of tiles is pruned if the lower bound from their
bounding boxes is at least the k-th neighbour distance of every cluster in both, which is the
pruning rule of dual-tree algorithms [1]_ applied to leaves. Threads process disjoint groups of
tiles in a round-robin schedule, so they need no locks.

References
----------
.. [1] A. G. Gray and A. W. Moore, "'N-body' problems in statistical learning", Advances in Neural
   Information Processing Systems 13, 2000.
"""

from typing import NamedTuple

import numpy as np

from coinclust.core.arrays import Floats, Ints
from coinclust.core.engine import costs
from coinclust.core.engine.clusters import Block, Clusters, allocate_scratch, compare_clusters
from coinclust.core.engine.codes import CENTROID_DIFFERENCE, SINGLE
from coinclust.core.engine.dense_points import MAX_CHUNK_LENGTH, DensePoints, sum_rows
from coinclust.core.engine.jit import allocating_entry_point, helper, inline, unsigned
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.lance_williams import compute_ward_factor, uses_squared_values
from coinclust.core.engine.pairwise import apply_formula
from coinclust.core.engine.simd import maximum, minimum, trailing_zeros
from coinclust.core.engine.thread_pool import ThreadPool

_MAX_PRUNING_WIDTH = 4  # in more dimensions, most boxes are close to most others
_PRUNING_TILE_LENGTH = 64
_MIN_TILES = 4  # so that two threads have work

_MIN_NEIGHBOURS_IF_PRUNED = 8  # another pass is cheap, so short lists suffice
_MIN_NEIGHBOURS = 16
_MAX_NEIGHBOURS = 64  # insertion into a longer list costs more than it saves
_PASS_COST_PER_NEIGHBOUR = 2000  # nanoseconds of pass cost per cluster that justify one entry
_BUDGET_PER_NEIGHBOUR = 3  # an entry takes 1.5 floats, and the lists may use half the budget
_FILL_COST = 1000  # nanoseconds to fill one cluster's list

_TASK_COST = 1e6  # target nanoseconds for one pair of tile groups
_MIN_GROUP_BITS = 2  # four groups give two threads one task each
_MAX_GROUP_BITS = 6  # each further group adds a phase, and so a thread barrier

_MAX_STRIP_VALUES = 65_536  # values of a tile pair that are buffered, in the CPU cache
_MASK_BITS = 64  # values that are tested against the radii at once


class Tiles(NamedTuple):
    """Ranges of `length` clusters. If the kernel `has_box_bound`, each has a bounding box."""

    length: int
    low: Floats
    high: Floats
    min_size: Floats
    max_variance: Floats


def is_pruning_effective(params: KernelParameters, clusters: Clusters) -> bool:
    """Return whether bounding boxes are expected to prune most pairs of tiles."""
    points = clusters.points
    is_low_dimensional = (
        isinstance(points, DensePoints) and points.rows.shape[1] <= _MAX_PRUNING_WIDTH
    )
    return params.has_box_bound and is_low_dimensional


def choose_tile_length(params: KernelParameters, clusters: Clusters) -> int:
    """Return a short tile length if boxes prune effectively, and otherwise a long one."""
    if is_pruning_effective(params, clusters):
        return _PRUNING_TILE_LENGTH
    if isinstance(clusters.points, DensePoints):
        return MAX_CHUNK_LENGTH
    return min(clusters.points.chunk_length, len(clusters.size) // _MIN_TILES + 1)


def make_tiles(params: KernelParameters, clusters: Clusters) -> Tiles:
    """Partition `clusters` into tiles, in their current order."""
    length = choose_tile_length(params, clusters)
    first_clusters = np.arange(0, len(clusters.size), length)
    low = high = np.empty((len(first_clusters), 0))
    if params.has_box_bound:
        assert isinstance(clusters.points, DensePoints)
        first_points = clusters.start[first_clusters]
        low = np.minimum.reduceat(clusters.points.rows, first_points)
        high = np.maximum.reduceat(clusters.points.rows, first_points)
    if params.summand == CENTROID_DIFFERENCE:  # widen the boxes to cover the remainders
        low = np.nextafter(low, -np.inf)
        high = np.nextafter(high, np.inf)
        low[:, 1::2] = 0.0
        high[:, 1::2] = 0.0
    min_size = np.minimum.reduceat(clusters.size, first_clusters)
    max_variance = np.maximum.reduceat(clusters.variance, first_clusters)
    return Tiles(length, low, high, min_size, max_variance)


@helper
def compute_box_bound(
    params: KernelParameters, tiles: Tiles, s: int, t: int, scratch: Floats
) -> float:
    """Return a lower bound on the dissimilarity of any cluster of tile `s` to any of tile `t`.

    The bound is the dissimilarity of the boxes' closest points, which are written to `scratch`.
    Where the boxes overlap, both points take the largest common value, which is the closest choice
    for the ratio-based indices. The result is valid only if the kernel `has_box_bound`.
    """
    x = scratch[0]
    y = scratch[1]
    norm_x = 0.0
    norm_y = 0.0
    for k in range(len(x)):
        shared = minimum(tiles.high[s, k], tiles.high[t, k])
        x[k] = maximum(tiles.low[s, k], shared)
        y[k] = maximum(tiles.low[t, k], shared)
        norm_x += x[k]
        norm_y += y[k]
    total = sum_rows(params.summand, x, y)
    bound = apply_formula(params.formula, params, total, norm_x, norm_y)
    factor = compute_ward_factor(tiles.min_size[s], tiles.min_size[t])
    if uses_squared_values(params):
        # By reducibility, no height is below that of the closest two points either.
        variances = tiles.max_variance[s] + tiles.max_variance[t]
        return maximum(bound * bound, factor * (bound * bound - variances))
    return factor * bound if params.summand == CENTROID_DIFFERENCE else bound


class NeighbourLists(NamedTuple):
    """The neighbour lists: each cluster's nearest `indices`, sorted by increasing `distance`.

    `radius` is the last column of `distance`, copied so that it is contiguous. Invariant: every
    cluster that has been compared with `c` and is not listed is at least `radius[c]` away.
    """

    indices: Ints
    distance: Floats
    radius: Floats


def make_empty_lists(n_clusters: int, k: int) -> NeighbourLists:
    """Return empty lists of length `k`, with infinite distances."""
    return NeighbourLists(
        indices=np.empty((n_clusters, k), np.int32),
        distance=np.full((n_clusters, k), np.inf),
        radius=np.full(n_clusters, np.inf),
    )


def find_neighbours(
    params: KernelParameters, clusters: Clusters, k: int, pool: ThreadPool
) -> tuple[NeighbourLists, float]:
    """Return each cluster's `k` nearest neighbours, and the fraction of point pairs compared."""
    n_clusters = len(clusters.size)
    n_points = len(clusters.weight)
    neighbours = make_empty_lists(n_clusters, k)
    tiles = make_tiles(params, clusters)
    n_tiles = len(tiles.low)
    tile_radius = np.full(n_tiles, np.inf)

    def scan_block(block: Block) -> int:
        return _scan_tiles(
            params, clusters, tiles, tile_radius, neighbours, block, pool.cancel_flag
        )

    cost = clusters.pass_cost
    pairs_compared = pool.run_phases(
        f"neighbours of {n_clusters:,} clusters",
        scan_block,
        _schedule_round_robin(n_tiles, _choose_group_count(n_tiles, cost)),
        cost + _FILL_COST * n_clusters,
    )
    return neighbours, sum(pairs_compared) / (n_points**2 / 2)


def choose_neighbour_count(
    params: KernelParameters, clusters: Clusters, cost_per_cluster: float
) -> int:
    """Return the neighbour count (8 to 64), proportional to `cost_per_cluster`."""
    n_clusters = len(clusters.size)
    count_by_cost = cost_per_cluster / _PASS_COST_PER_NEIGHBOUR
    count_by_memory = costs.MAX_STORED_DISTANCES / _BUDGET_PER_NEIGHBOUR / n_clusters
    is_pruned = is_pruning_effective(params, clusters)
    min_count = _MIN_NEIGHBOURS_IF_PRUNED if is_pruned else _MIN_NEIGHBOURS
    count = max(min(count_by_cost, count_by_memory, _MAX_NEIGHBOURS), min_count)
    if params.method == SINGLE:  # a few neighbours determine most of a spanning tree
        count = _MIN_NEIGHBOURS
    return int(min(count, n_clusters - 1))


def _choose_group_count(n_tiles: int, cost: float) -> int:
    """Return the number of tile groups for the threads, a power of two."""
    # Integer logarithms, which are identical on every processor.
    bits = (int(cost / _TASK_COST).bit_length() - 1) // 2  # the task count is quadratic in groups
    bits = max(bits, _MIN_GROUP_BITS)
    bits = min(bits, _MAX_GROUP_BITS, n_tiles.bit_length() - 1)
    return 1 << bits


def _schedule_round_robin(n_tiles: int, n_groups: int) -> list[list[Block]]:
    """Return all pairs of tile groups, in phases that use each group once.

    In phase p, group g is paired with group g XOR p, so in phase 0 with itself.
    """
    edges = [n_tiles * group // n_groups for group in range(n_groups + 1)]
    phases = []
    for phase in range(n_groups):
        pairings = []
        for group in range(n_groups):
            other = group ^ phase
            if group <= other:
                pairings.append(
                    Block(edges[group], edges[group + 1], edges[other], edges[other + 1])
                )
        phases.append(pairings)
    return phases


@allocating_entry_point
def _scan_tiles(
    params: KernelParameters,
    clusters: Clusters,
    tiles: Tiles,
    tile_radius: Floats,
    neighbours: NeighbourLists,
    tile_block: Block,
    cancel_flag: Ints,
) -> int:
    """Update the lists from the tile pairs of `tile_block`, and return the point pairs compared.

    `tile_radius` is the maximum radius in each tile. Only the lists of these tiles are written, so
    blocks with disjoint tiles may run concurrently. Nearby tiles are compared first, to shrink the
    radii that prune distant ones.
    """
    s_start, s_stop, t_start, t_stop = tile_block
    n_clusters = len(neighbours.radius)
    strip_length = maximum(minimum(_MAX_STRIP_VALUES // tiles.length, tiles.length), 1)
    values = np.empty((strip_length, tiles.length))
    scratch = allocate_scratch(clusters.points.chunk_length)
    closest_points = np.empty((2, tiles.low.shape[1]))
    n_pairs = 0
    min_offset = t_start - s_stop + 1 if t_start > s_start else 0
    for offset in range(min_offset, t_stop - s_start):
        for s in range(maximum(s_start, t_start - offset), minimum(s_stop, t_stop - offset)):
            t = s + offset
            if params.has_box_bound:
                bound = compute_box_bound(params, tiles, s, t, closest_points)
                if bound >= tile_radius[s] and bound >= tile_radius[t]:
                    continue

            a_start = s * tiles.length
            b_start = t * tiles.length
            a_stop = minimum(a_start + tiles.length, n_clusters)
            b_stop = minimum(b_start + tiles.length, n_clusters)
            for top in range(a_start, a_stop, strip_length):
                left = maximum(b_start, top)
                strip = Block(top, minimum(top + strip_length, a_stop), left, b_stop)
                compare_clusters(
                    params,
                    clusters,
                    clusters,
                    strip,
                    values,
                    (top, left),
                    s == t,
                    scratch,
                    cancel_flag,
                )
                if cancel_flag[0]:
                    return n_pairs
                _update_neighbours(neighbours, strip, values)

            tile_radius[s] = _find_maximum(neighbours.radius[a_start:a_stop])
            tile_radius[t] = _find_maximum(neighbours.radius[b_start:b_stop])
            points_in_s = clusters.start[a_stop] - clusters.start[a_start]
            points_in_t = clusters.start[b_stop] - clusters.start[b_start]
            n_pairs += points_in_s * points_in_t
    return n_pairs


@helper
def _update_neighbours(neighbours: NeighbourLists, block: Block, values: Floats) -> None:
    """Insert the two clusters of each pair in `block` into each other's lists, if near enough.

    Few `values` are within a radius. A vectorised loop marks those in two bit masks, and only the
    marked ones are visited.
    """
    a_start, a_stop, b_start, b_stop = block
    on_diagonal = a_start == b_start
    for a in range(a_stop - 1, a_start - 1, -1):  # in k-d order, this visits the nearest first
        for first in range(a + 1 if on_diagonal else b_start, b_stop, _MASK_BITS):
            row = values[a - a_start, first - b_start :]
            radius_a = neighbours.radius[a]
            radii_b = neighbours.radius[first : minimum(first + _MASK_BITS, b_stop)]
            within_a = 0
            within_b = 0
            for j in range(len(radii_b)):
                within_a |= int(row[j] < radius_a) << j
                within_b |= int(row[j] < radii_b[j]) << j
            while within_b:
                j = trailing_zeros(within_b)
                within_b &= within_b - 1  # clears the lowest bit
                insert_neighbour(neighbours, first + j, a, row[j])
            while within_a:
                j = trailing_zeros(within_a)
                within_a &= within_a - 1
                if row[j] < neighbours.radius[a]:  # each insertion shrinks the radius
                    insert_neighbour(neighbours, a, first + j, row[j])


@inline
def insert_neighbour(
    neighbours: NeighbourLists, cluster: int, neighbour: int, value: float
) -> None:
    """Insert `neighbour` at distance `value` into the list of `cluster`, dropping the last."""
    indices = neighbours.indices[cluster]
    distance = neighbours.distance[cluster]
    one = unsigned(1)
    index = unsigned(len(indices) - 1)
    while index > 0 and distance[index - one] > value:
        indices[index] = indices[index - one]
        distance[index] = distance[index - one]
        index -= one
    indices[index] = neighbour
    distance[index] = value
    neighbours.radius[cluster] = distance[len(indices) - 1]


@inline
def _find_maximum(values: Floats) -> float:
    max_value = 0.0
    for j in range(len(values)):
        max_value = maximum(max_value, values[j])
    return max_value
