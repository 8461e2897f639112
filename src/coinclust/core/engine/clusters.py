"""Clusters as contiguous ranges of weighted points: their dissimilarities, and their regrouping.

For Ward's method on Euclidean points, a cluster is represented by its centroid. Each coordinate is
stored as a rounded value and its remainder, as in compensated summation [1]_, which keeps the
differences between centroids accurate far from the origin.

References
----------
.. [1] W. Kahan, "Further remarks on reducing truncation errors", Communications of the ACM 8(1),
   1965.
"""

from typing import NamedTuple

import numpy as np

from coinclust.core.arrays import Floats, Ints
from coinclust.core.engine import condensed_points, dense_points, sparse_points
from coinclust.core.engine.codes import AVERAGE, CENTROID_DIFFERENCE, COSINE, WEIGHTED
from coinclust.core.engine.condensed_points import CondensedPoints
from coinclust.core.engine.dendrogram import Records
from coinclust.core.engine.dense_points import CHUNK_STEP, UNROLL, DensePoints, pack_points
from coinclust.core.engine.jit import (
    dispatch_on_type,
    entry_point,
    inline,
    returning_entry_point,
    unsigned,
)
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.lance_williams import (
    accumulate,
    check_method,
    compute_ward_factor,
    get_coefficients,
    get_identity,
    merge_variances,
    uses_squared_values,
)
from coinclust.core.engine.pairwise import apply_formula_to_row
from coinclust.core.engine.simd import LANES, maximum, minimum
from coinclust.core.engine.sparse_points import SparsePoints
from coinclust.core.engine.thread_pool import ThreadPool

#: Every layout has `norms`, `chunk_length`, two cost estimates, `take` and `concatenate`.
AnyPoints = DensePoints | SparsePoints | CondensedPoints

_LAYOUT_MODULES = {
    DensePoints: dense_points,
    SparsePoints: sparse_points,
    CondensedPoints: condensed_points,
}

# Each returns the function for the layout of its argument. A kernel is compiled once per layout.
get_sum_block = dispatch_on_type({cls: module.sum_block for cls, module in _LAYOUT_MODULES.items()})
get_sum_pair = dispatch_on_type({cls: module.sum_pair for cls, module in _LAYOUT_MODULES.items()})

_SCRATCH_PADDING = LANES + CHUNK_STEP  # a chunk may start inside a panel, and its loop overruns
_REDUCTION_ROWS = 2  # scratch rows for a point's values and its cluster's running reduction

_NOT_SELECTED = -1


class Clusters(NamedTuple):
    """Clusters of weighted points. Cluster `c` consists of the points `start[c]:start[c + 1]`.

    Average and weighted linkage differ only in the weights. A centroid is one point with variance
    0, and its summand is CENTROID_DIFFERENCE unless all sizes are 1.
    """

    points: AnyPoints
    weight: Floats  # of each point; sums to 1 within each cluster
    start: Ints
    size: Floats  # the number of input rows in each cluster
    variance: Floats  # for Ward's method, half the mean squared dissimilarity within each cluster

    @property
    def pass_cost(self) -> float:
        """The estimated cost of comparing all pairs of points."""
        return len(self.weight) ** 2 / 2 * self.points.pair_cost


class Block(NamedTuple):
    """A submatrix: the rows `a_start:a_stop` and the columns `b_start:b_stop`."""

    a_start: int
    a_stop: int
    b_start: int
    b_stop: int


@returning_entry_point
def make_singletons(points: AnyPoints) -> Clusters:
    """Return one cluster for each point."""
    n_points = len(points.norms)
    # Here and in the other kernels, a loop compiles much faster than `np.ones` or `np.arange`.
    ones = np.empty(n_points)
    zeros = np.empty(n_points)
    start = np.empty(n_points + 1, np.int64)
    for i in range(n_points):
        ones[i] = 1.0
        zeros[i] = 0.0
        start[i] = i
    start[n_points] = n_points
    return Clusters(points, ones, start, ones, zeros)


@inline
def _reduce_columns(
    method: int, values: Floats, B: Clusters, first_point: int, first_cluster: int, out: Floats
) -> None:
    """Reduce the `values` of the points of `B` from `first_point` to one value per cluster."""
    start = B.start[first_cluster:]
    weight = B.weight[first_point:]
    c = 0
    while start[c] < first_point + len(values):
        begin = start[c] - first_point
        end = minimum(start[c + 1] - first_point, len(values))
        began_in_earlier_chunk = begin < 0
        accumulator = out[c] if began_in_earlier_chunk else get_identity(method)
        for j in range(unsigned(maximum(begin, 0)), unsigned(end)):
            accumulator = accumulate(method, accumulator, values[j], weight[j])
        out[c] = accumulator
        c += 1


@returning_entry_point
def allocate_scratch(chunk_length: int) -> Floats:
    """Return one thread's scratch buffer for `compare_clusters`.

    That kernel cannot allocate it: an allocating kernel counts a reference for every slice, which
    costs more than a short row of pairs.
    """
    return np.empty((_REDUCTION_ROWS + UNROLL, chunk_length + _SCRATCH_PADDING))


@entry_point
def compare_clusters(
    params: KernelParameters,
    A: Clusters,
    B: Clusters,
    block: Block,
    out: Floats,
    origin: tuple[int, int],
    upper_only: bool,
    scratch: Floats,
    cancel_flag: Ints,
) -> None:
    """Compute the dissimilarities of a `block` of clusters: rows from `A`, columns from `B`.

    The value of `a` and `b` is written to `out[a - origin[0], b - origin[1]]`. With `upper_only`,
    `A` is `B`, and values are valid only for `a < b` and for a single point with itself. The kernel
    returns early if `cancel_flag[0]` is set.

    The points of `B` are processed in chunks. Each point of `A` yields a row of values for the
    chunk. These rows are reduced over the points of its cluster, and then over each cluster of `B`.
    """
    method = params.method
    check_method(method)
    is_squared = uses_squared_values(params)
    is_size_weighted = is_squared or params.summand == CENTROID_DIFFERENCE
    sum_block = get_sum_block(B.points)
    a_start, a_stop, b_start, b_stop = block
    top, left = origin
    chunk_length = B.points.chunk_length
    sums = scratch[_REDUCTION_ROWS:]
    b_first_point = B.start[b_start]
    b_stop_point = B.start[b_stop]
    b_are_single_points = b_stop_point - b_first_point == b_stop - b_start

    b_next = b_start  # the cluster of the next chunk's first point
    offset = 0
    for chunk in range(b_first_point // chunk_length, (b_stop_point - 1) // chunk_length + 1):
        first = maximum(chunk * chunk_length, b_first_point)
        count = minimum((chunk + 1) * chunk_length, b_stop_point) - first
        norms = B.points.norms[first:]
        b = b_next
        while b_next < b_stop and B.start[b_next + 1] <= first + count:
            b_next += 1
        stop_point = A.start[minimum(a_stop, b_next) if upper_only else a_stop]

        a = a_start  # the cluster of point i
        for i in range(A.start[a_start], stop_point):
            sums_row = (i - A.start[a_start]) % UNROLL
            if sums_row == 0:
                if cancel_flag[0]:
                    return
                stop = minimum(i + UNROLL, stop_point)
                offset = sum_block(params.summand, A.points, i, stop, B.points, first, count, sums)

            # Values that need no reduction are written directly to `out`.
            a_first_point = A.start[a]
            a_stop_point = A.start[a + 1]
            a_is_single_point = a_stop_point - a_first_point == 1
            out_row = out[a - top, b - left :]
            reduced = (out_row if b_are_single_points else scratch[0])[:count]
            values = reduced if a_is_single_point else scratch[1, :count]
            apply_formula_to_row(params, sums[sums_row, offset:], A.points.norms[i], norms, values)
            if is_squared:
                for j in range(count):
                    values[j] *= values[j]

            if not a_is_single_point:
                weight = A.weight[i]
                for j in range(count):
                    accumulator = get_identity(method) if i == a_first_point else reduced[j]
                    reduced[j] = accumulate(method, accumulator, values[j], weight)
            if i + 1 == a_stop_point:
                if not b_are_single_points:
                    _reduce_columns(method, reduced, B, first, b, out_row)
                if is_size_weighted:
                    _convert_to_ward_heights(A, a, B, b, out_row[: b_next - b])
                a += 1


def fill_block(
    params: KernelParameters,
    A: Clusters,
    B: Clusters,
    block: Block,
    out: Floats,
    pool: ThreadPool,
    origin: tuple[int, int] = (0, 0),
    upper_only: bool = False,
) -> None:
    """Call `compare_clusters` from Python, with a new scratch buffer."""
    scratch = allocate_scratch(B.points.chunk_length)
    compare_clusters(params, A, B, block, out, origin, upper_only, scratch, pool.cancel_flag)


@inline
def _convert_to_ward_heights(
    A: Clusters, a: int, B: Clusters, b: int, mean_squares: Floats
) -> None:
    """Convert `mean_squares`, between `a` and the clusters from `b`, to squared Ward heights."""
    size_a = A.size[a]
    variance_a = A.variance[a]
    sizes = B.size[b:]
    variances = B.variance[b:]
    for j in range(len(mean_squares)):
        squared_distance = mean_squares[j] - (variance_a + variances[j])
        mean_squares[j] = squared_distance * compute_ward_factor(size_a, sizes[j])


def take_clusters(clusters: Clusters, indices: Ints) -> Clusters:
    """Return the clusters at `indices`."""
    old_start = clusters.start[indices]
    counts = clusters.start[indices + 1] - old_start
    start = np.append(0, counts.cumsum())
    shift = np.repeat(old_start - start[:-1], counts)
    point_indices = np.arange(start[-1]) + shift
    points = clusters.points.take(point_indices)
    size = clusters.size[indices]
    return Clusters(points, clusters.weight[point_indices], start, size, clusters.variance[indices])


def concatenate_clusters(A: Clusters, B: Clusters) -> Clusters:
    """Return the clusters of `A` followed by those of `B`."""
    return Clusters(
        points=A.points.concatenate(B.points),  # type: ignore[arg-type]
        weight=np.append(A.weight, B.weight),
        start=np.append(A.start, A.start[-1] + B.start[1:]),
        size=np.append(A.size, B.size),
        variance=np.append(A.variance, B.variance),
    )


def build_unions(
    params: KernelParameters, clusters: Clusters, merges: Records, size: Floats, roots: Ints
) -> Clusters:
    """Return the unions that `merges` form at `roots`. `size` holds the sizes after the merges."""
    if params.uses_centroids:  # the root's centroid is already that of the union
        return take_clusters(clusters, roots)._replace(size=size[roots])

    n_clusters = len(clusters.size)
    root = np.empty(n_clusters, np.int64)
    fraction = np.empty(n_clusters)
    variance = clusters.variance.copy()
    _trace_roots(merges, root, fraction, variance)

    union_of_root = np.full(n_clusters, _NOT_SELECTED)
    union_of_root[roots] = np.arange(len(roots))
    union_of = union_of_root[root]
    members = np.flatnonzero(union_of != _NOT_SELECTED)
    members = members[union_of[members].argsort(kind="stable")]
    first_members = np.searchsorted(union_of[members], np.arange(len(roots) + 1))

    points, weight, member_start, _, _ = take_clusters(clusters, members)
    weight *= np.repeat(fraction[members], np.diff(member_start))
    start = member_start[first_members]
    return _collapse_to_means(params, Clusters(points, weight, start, size[roots], variance[roots]))


def _collapse_to_means(params: KernelParameters, clusters: Clusters) -> Clusters:
    """Replace each cluster by its mean if the linkage is a mean of dot products, which is exact."""
    is_linear = params.formula == COSINE and params.method in (AVERAGE, WEIGHTED)
    if not (is_linear and isinstance(clusters.points, DensePoints)):
        return clusters
    weighted = clusters.points.rows * clusters.weight[:, np.newaxis]
    means = np.add.reduceat(weighted, clusters.start[:-1])
    return make_singletons(pack_points(means))._replace(size=clusters.size)


@entry_point
def _trace_roots(merges: Records, root: Ints, fraction: Floats, variance: Floats) -> None:
    """Find each initial cluster's `root` after `merges`, and its `fraction` of the root's weight.

    The `variance` of each root is updated to that of its union.
    """
    for t in range(len(merges)):
        a = merges[t]["a"]
        variance[a] = merge_variances(
            get_coefficients(merges[t]), variance[a], variance[merges[t]["b"]]
        )
    for c in range(len(root)):
        root[c] = c
        fraction[c] = 1.0
    for t in range(len(merges) - 1, -1, -1):
        a = merges[t]["a"]
        b = merges[t]["b"]
        root[b] = root[a]
        fraction[b] = fraction[a] * (1.0 - merges[t]["fraction_a"])
        fraction[a] *= merges[t]["fraction_a"]


def convert_to_centroids(
    params: KernelParameters, clusters: Clusters
) -> tuple[KernelParameters, Clusters]:
    """Convert Ward's Euclidean points to centroids with remainders, unless already converted."""
    if not params.uses_centroids or params.summand == CENTROID_DIFFERENCE:
        return params, clusters
    assert isinstance(clusters.points, DensePoints)
    n_points, width = clusters.points.rows.shape
    rows = np.zeros((n_points, 2 * width))
    rows[:, ::2] = clusters.points.rows
    centroids = clusters._replace(points=pack_points(rows))
    return params._replace(summand=CENTROID_DIFFERENCE), centroids


def get_centroids(params: KernelParameters, clusters: Clusters) -> Floats:
    """Return the centroids of `clusters`, or an empty array if they are not centroids."""
    if params.summand == CENTROID_DIFFERENCE and isinstance(clusters.points, DensePoints):
        return clusters.points.rows
    return np.empty((0, 0))


@entry_point
def update_centroids(merges: Records, centroids: Floats) -> None:
    """For each merge in order, replace the centroid of cluster a by that of the union."""
    for t in range(len(merges)):
        kept = centroids[merges[t]["a"]]
        absorbed = centroids[merges[t]["b"]]
        fraction_b = 1.0 - merges[t]["fraction_a"]
        for k in range(0, len(kept), 2):
            difference = (absorbed[k] - kept[k]) + (absorbed[k + 1] - kept[k + 1])
            step = kept[k + 1] + fraction_b * difference
            rounded = kept[k] + step
            kept[k + 1] = step - (rounded - kept[k])
            kept[k] = rounded
