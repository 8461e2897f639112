"""Full matrices of similarities or dissimilarities, between rows or between clusters."""

import numpy as np

from coinclust.core.arrays import Floats, Rows, is_sparse
from coinclust.core.engine import costs
from coinclust.core.engine.clusters import (
    AnyPoints,
    Block,
    Clusters,
    allocate_scratch,
    compare_clusters,
    fill_block,
    make_singletons,
)
from coinclust.core.engine.dense_points import prepare_dense_points
from coinclust.core.engine.jit import FALSE, ZERO, allocating_entry_point, entry_point, unsigned
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.simd import maximum, minimum
from coinclust.core.engine.sparse_points import prepare_sparse_points
from coinclust.core.engine.thread_pool import ThreadPool

_STORE_COST = 1  # nanoseconds for each value

_VALUES_PER_CACHE_LINE = 8
_POINTS_PER_STRIP = 128  # amortises the overhead of a task
_POINTS_PER_WIDE_STRIP = 32  # wide rows cost more, so shorter strips balance the load
_MAX_STRIPS = 200  # keeps all threads busy
_MIRROR_COST = 2  # nanoseconds for each element


def fill_pairwise(
    params: KernelParameters,
    X: Rows,
    offsets: Floats | None,
    first: int,
    out: Floats,
    pool: ThreadPool,
) -> float:
    """Set `out[i, j]` to the value of `X[i]` and `X[first + j]`, and return the values' scale."""
    order = np.arange(X.shape[0])
    points: AnyPoints
    if is_sparse(X):
        scaled_params, points, scale = prepare_sparse_points(params, X, offsets, order)
    else:
        scaled_params, points, scale = prepare_dense_points(params, X, order)
    clusters = make_singletons(points)

    def fill_rows(start: int, stop: int) -> None:
        block = Block(start, stop, first, len(order))
        fill_block(scaled_params, clusters, clusters, block, out, pool, origin=(0, first))

    if first:
        cost = out.size * (_STORE_COST + points.pair_cost)
        pool.run_in_chunks("similarities", fill_rows, len(out), cost)
    else:
        fill_symmetric(scaled_params, clusters, 0, out, pool)
    return scale


@allocating_entry_point
def fill_small_pairwise(params: KernelParameters, X: Floats, first: int, out: Floats) -> float:
    """Do the work of `fill_pairwise` in one compiled call, to avoid Python's overhead."""
    order = np.empty(len(X), np.int64)
    for i in range(len(X)):
        order[i] = i
    cancel_flag = np.empty(1, np.int64)
    cancel_flag[0] = 0
    scaled_params, points, scale = prepare_dense_points(params, X, order)
    clusters = make_singletons(points)
    block = Block(ZERO, len(out), first, len(X))
    scratch = allocate_scratch(points.chunk_length)
    compare_clusters(
        scaled_params, clusters, clusters, block, out, (ZERO, first), FALSE, scratch, cancel_flag
    )
    return scale


def fill_symmetric(
    params: KernelParameters, clusters: Clusters, first: int, matrix: Floats, pool: ThreadPool
) -> None:
    """Compare each pair of clusters from index `first` once, and write both triangles."""
    n_clusters = len(clusters.size)
    n_points = int(clusters.start[-1] - clusters.start[first])
    pair_cost = clusters.points.pair_cost

    # Strips of whole clusters, with about equal point counts.
    is_wide = pair_cost > costs.estimate_pair_cost(n_points)
    points_per_strip = _POINTS_PER_WIDE_STRIP if is_wide else _POINTS_PER_STRIP
    n_strips = min(n_points // points_per_strip + 1, _MAX_STRIPS)
    first_points = clusters.start[first] + np.arange(n_strips) * n_points // n_strips
    first_clusters = np.searchsorted(clusters.start, first_points).tolist()
    edges = sorted({*first_clusters, n_clusters})

    def fill_strip(strip: int) -> None:
        upper = Block(edges[strip], edges[strip + 1], edges[strip], n_clusters)
        fill_block(params, clusters, clusters, upper, matrix, pool, upper_only=True)
        _mirror_block(matrix, upper)

    cost = n_points**2 / 2 * pair_cost + _MIRROR_COST * n_clusters**2
    stage = f"distances of {n_clusters:,} clusters"
    pool.run_phases(stage, fill_strip, [range(len(edges) - 1)], cost)


@entry_point
def _mirror_block(matrix: Floats, block: Block) -> None:
    """Copy the upper triangle of `block` to the lower. Unlike NumPy, it works by cache lines."""
    a_start, a_stop, b_start, b_stop = block
    for line in range(a_start, a_stop, _VALUES_PER_CACHE_LINE):
        for b in range(maximum(b_start, line), b_stop):
            for a in range(line, minimum(minimum(line + _VALUES_PER_CACHE_LINE, a_stop), b)):
                matrix[unsigned(b), unsigned(a)] = matrix[unsigned(a), unsigned(b)]
