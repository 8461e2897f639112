"""Sparse points, compared through an inverted index from each column to the points that have it.

The sums of one row with many points are accumulated as in Gustavson's sparse matrix product [1]_.

References
----------
.. [1] F. G. Gustavson, "Two fast algorithms for sparse matrices: multiplication and permuted
   transposition", ACM Transactions on Mathematical Software 4(3), 1978.
"""

from typing import Any, NamedTuple

import numpy as np

from coinclust.core.arrays import Floats, Ints, Sparse
from coinclust.core.engine import costs
from coinclust.core.engine.codes import ABSOLUTE_DIFFERENCE, MINIMUM, PRODUCT, SQUARED_DIFFERENCE
from coinclust.core.engine.jit import allocating_entry_point, helper, inline, unsigned
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.pairwise import add_two_coordinates, choose_scale
from coinclust.core.engine.simd import minimum

TARGET_CHUNK_LENGTH = 2048  # points, whose sums with one row stay in the L1 cache
_CANCELLATION_THRESHOLD = 1e-3  # a result below this fraction of the norms has lost three digits
_SENTINEL_COLUMN = 1 << 31  # greater than any column index
_SHARED_ENTRY_COST = 1.0  # nanoseconds to add one coordinate that two rows share
_ISOLATED_ENTRY_COST = 3.0  # nanoseconds for each entry when two rows are traversed together


class CompressedRows(NamedTuple):
    """A CSR matrix: row `i` has `values[start[i]:start[i + 1]]` at the same range of `indices`."""

    start: Ints
    indices: Any
    values: Floats


class SparsePoints(NamedTuple):
    """Sparse points. For the MINIMUM and ABSOLUTE_DIFFERENCE summands, no value is negative.

    `norms` holds each point's sum of values, or of squares for SQUARED_DIFFERENCE. For PRODUCT it
    holds offsets: centring two rows subtracts the product of their offsets from their dot product.
    """

    rows: CompressedRows  # all rows of the input
    row_indices: Ints  # the row of each point, so that reordering the points copies no row
    inverted_index: CompressedRows  # a chunk's points by column, at `chunk * n_columns + column`
    norms: Floats
    n_columns: int
    chunk_length: int
    mean_overlap: float  # the mean number of columns that two points share

    @property
    def pair_cost(self) -> float:
        """The estimated cost of one pair in a block of pairs."""
        return costs.PAIR + _SHARED_ENTRY_COST * self.mean_overlap

    @property
    def isolated_pair_cost(self) -> float:
        """The estimated cost of one isolated pair."""
        n_entries = len(self.inverted_index.values)
        return costs.PAIR + _ISOLATED_ENTRY_COST * 2 * n_entries / len(self.row_indices)

    def take(self, indices: Ints) -> SparsePoints:
        """Return the points at `indices`."""
        row_indices = self.row_indices[indices]
        return _index_points(self.rows, row_indices, self.norms[indices], self.n_columns)

    def concatenate(self, others: SparsePoints) -> SparsePoints:
        """Return these points followed by `others`, which belong to the same matrix."""
        row_indices = np.append(self.row_indices, others.row_indices)
        norms = np.append(self.norms, others.norms)
        return _index_points(self.rows, row_indices, norms, self.n_columns)


def prepare_sparse_points(
    params: KernelParameters, X: Sparse, offsets: Floats | None, order: Ints
) -> tuple[KernelParameters, SparsePoints, float]:
    """Return the scaled parameters, the scaled points `X[order]`, and the heights' scale.

    `X` must have sorted indices and no explicit zeros.
    """
    values = X.data
    columns = X.indices
    min_value = values.min(initial=0.0)
    max_magnitude = max(values.max(initial=0.0), -min_value)
    min_nonzero = (np.abs(values) if min_value < 0 else values).min(initial=np.inf)
    formula, scale, height_scale = choose_scale(params, max_magnitude, min_nonzero)
    if scale != 1:
        values = values / scale
    if params.summand in (MINIMUM, ABSOLUTE_DIFFERENCE) and min_value < 0:
        columns = 2 * columns.astype(np.int64) + (values < 0)
        values = np.abs(values)
    n_columns = int(columns.max(initial=0)) + 1
    if n_columns > len(columns) > 0:  # drop the empty columns, which would enlarge the index
        used_columns, columns = np.unique(columns, return_inverse=True)
        n_columns = len(used_columns)

    rows = CompressedRows(X.indptr.astype(np.int64), columns.astype(np.int32, copy=False), values)
    norms = np.zeros(X.shape[0]) if offsets is None else offsets
    if params.summand != PRODUCT:
        _fill_norms(params.summand, rows, norms)
    scaled_params = params._replace(formula=formula, delta=params.delta / scale)
    return scaled_params, _index_points(rows, order, norms[order], n_columns), height_scale


@allocating_entry_point
def _fill_norms(summand: int, rows: CompressedRows, norms: Floats) -> None:
    for i in range(len(norms)):
        for e in range(rows.start[i], rows.start[i + 1]):
            value = rows.values[e]
            norms[i] += value * value if summand == SQUARED_DIFFERENCE else value


def _index_points(
    rows: CompressedRows, row_indices: Ints, norms: Floats, n_columns: int
) -> SparsePoints:
    """Return the points `rows[row_indices]`, with their inverted index."""
    n_points = len(row_indices)
    n_entries = int((rows.start[row_indices + 1] - rows.start[row_indices]).sum())
    max_chunks = n_entries // n_columns + 1  # so that the index has no more keys than entries
    chunk_length = max(min(TARGET_CHUNK_LENGTH, n_points), -(-n_points // max_chunks))
    n_chunks = -(-n_points // chunk_length)
    inverted_index = CompressedRows(
        start=np.zeros(n_chunks * n_columns + 2, np.int64),
        indices=np.empty(n_entries, np.int32),
        values=np.empty(n_entries),
    )
    _fill_index(rows, row_indices, n_columns, chunk_length, inverted_index)
    lengths = np.diff(inverted_index.start[:-1]).reshape(n_chunks, n_columns).sum(axis=0)
    mean_overlap = float(np.square(lengths / n_points).sum())
    return SparsePoints(
        rows, row_indices, inverted_index, norms, n_columns, chunk_length, mean_overlap
    )


@allocating_entry_point
def _fill_index(
    rows: CompressedRows,
    row_indices: Ints,
    n_columns: int,
    chunk_length: int,
    inverted_index: CompressedRows,
) -> None:
    """Counting-sort the entries by chunk and column. SciPy's conversion would copy them twice."""
    start = inverted_index.start
    for i in range(len(row_indices)):
        first_key = i // chunk_length * n_columns
        for e in range(rows.start[row_indices[i]], rows.start[row_indices[i] + 1]):
            start[first_key + rows.indices[e] + 2] += 1
    for key in range(2, len(start)):
        start[key] += start[key - 1]
    # Now `start[key + 1]` is the start of a key's entries. Filling advances it to their end.
    for i in range(len(row_indices)):
        first_key = i // chunk_length * n_columns
        for e in range(rows.start[row_indices[i]], rows.start[row_indices[i] + 1]):
            key = first_key + rows.indices[e]
            inverted_index.indices[start[key + 1]] = i % chunk_length
            inverted_index.values[start[key + 1]] = rows.values[e]
            start[key + 1] += 1


@inline
def _add_shared_columns(
    summand: int, rows: CompressedRows, row: int, B: SparsePoints, chunk: int, sums: Floats
) -> None:
    """Add to the sum of each point in `chunk` the columns that it shares with `row`."""
    start, indices, values = B.inverted_index
    first_key = chunk * B.n_columns
    for e in range(rows.start[row], rows.start[row + 1]):
        x = rows.values[e]
        key = unsigned(first_key + rows.indices[e])
        for f in range(unsigned(start[key]), unsigned(start[key + unsigned(1)])):
            j = unsigned(indices[f])
            sums[j] = add_two_coordinates(summand, sums[j], 1.0, x, values[f], 0.0, 0.0)


@helper
def sum_block(
    summand: int,
    A: SparsePoints,
    start: int,
    stop: int,
    B: SparsePoints,
    first: int,
    count: int,
    sums: Floats,
) -> int:
    """Sum a block as `dense_points.sum_block` does. The points of `B` must lie in one chunk.

    Differences are derived from the shared columns: |x − y| = x + y − 2 min(x, y), and likewise for
    squares. A pair for which this subtraction cancels is summed directly.
    """
    chunk, offset = divmod(first, B.chunk_length)
    norms = B.norms[first:]
    for i in range(start, stop):
        chunk_sums = sums[i - start]
        for j in range(B.chunk_length):
            chunk_sums[j] = 0.0
        if summand == MINIMUM or summand == ABSOLUTE_DIFFERENCE:
            _add_shared_columns(MINIMUM, A.rows, A.row_indices[i], B, chunk, chunk_sums)
        else:
            _add_shared_columns(PRODUCT, A.rows, A.row_indices[i], B, chunk, chunk_sums)

        totals = chunk_sums[offset:]
        norm = A.norms[i]
        if summand == PRODUCT:
            for j in range(count):
                totals[j] -= norm * norms[j]
        elif summand != MINIMUM:
            for j in range(count):
                totals[j] = (norm + norms[j]) - 2.0 * totals[j]
            for j in range(count):
                if totals[j] < _CANCELLATION_THRESHOLD * (norm + norms[j]):
                    totals[j] = _sum_sparse_rows(
                        summand, A.rows, A.row_indices[i], B.row_indices[first + j]
                    )
    return offset


@helper
def _sum_sparse_rows(summand: int, rows: CompressedRows, row_x: int, row_y: int) -> float:
    """Return the sum of two rows over the union of their columns."""
    start, columns, values = rows
    e = start[row_x]
    f = start[row_y]
    total = 0.0
    while e < start[row_x + 1] or f < start[row_y + 1]:
        column_x = columns[unsigned(e)] if e < start[row_x + 1] else _SENTINEL_COLUMN
        column_y = columns[unsigned(f)] if f < start[row_y + 1] else _SENTINEL_COLUMN
        column = minimum(column_x, column_y)
        x = values[unsigned(minimum(e, len(values) - 1))] * (column_x == column)
        y = values[unsigned(minimum(f, len(values) - 1))] * (column_y == column)
        total = add_two_coordinates(summand, total, 1.0, x, y, 0.0, 0.0)
        e += column_x == column
        f += column_y == column
    return total


@inline
def sum_pair(summand: int, points: SparsePoints, i: int, j: int) -> float:
    """Return the sum of points `i` and `j`."""
    total = _sum_sparse_rows(summand, points.rows, points.row_indices[i], points.row_indices[j])
    return total - points.norms[i] * points.norms[j] if summand == PRODUCT else total
