"""Points without coordinates, whose dissimilarities are read from a condensed distance matrix."""

from typing import NamedTuple

import numpy as np

from coinclust.core.arrays import Floats, Ints
from coinclust.core.engine.jit import ZERO, entry_point, helper, inline, unsigned
from coinclust.core.engine.simd import maximum, minimum
from coinclust.core.engine.thread_pool import ThreadPool

_MAX_CHUNK_LENGTH = 2048  # points; in a longer chunk, more reads share a cache line
_STRIP_ROWS = 64
_PAIR_COST = 3.0  # nanoseconds, when many memory reads overlap
_ISOLATED_PAIR_COST = 50.0


class CondensedPoints(NamedTuple):
    """The rows `row_indices` of a matrix with `n_rows`, which is neither modified nor copied.

    Each value is multiplied by `multiplier`, a power of two. `norms` is unused.
    """

    condensed: Floats
    n_rows: int
    multiplier: float
    row_indices: Ints
    norms: Floats
    chunk_length: int

    @property
    def pair_cost(self) -> float:
        """The estimated cost of one pair in a block of pairs."""
        return _PAIR_COST

    @property
    def isolated_pair_cost(self) -> float:
        """The estimated cost of one isolated pair."""
        return _ISOLATED_PAIR_COST

    def take(self, indices: Ints) -> CondensedPoints:
        """Return the points at `indices`."""
        return self._replace(row_indices=self.row_indices[indices], norms=self.norms[indices])

    def concatenate(self, others: CondensedPoints) -> CondensedPoints:
        """Return these points followed by `others`, which belong to the same matrix."""
        row_indices = np.append(self.row_indices, others.row_indices)
        return self._replace(row_indices=row_indices, norms=np.append(self.norms, others.norms))


def prepare_condensed_points(condensed: Floats, order: Ints, scale: float) -> CondensedPoints:
    """Return the rows of `condensed` in `order`, with the values divided by `scale`."""
    n_rows = len(order)
    chunk_length = min(_MAX_CHUNK_LENGTH, n_rows)
    return CondensedPoints(condensed, n_rows, 1 / scale, order, np.zeros(n_rows), chunk_length)


@inline
def _get_condensed_index(n_rows: int, row: int, column: int) -> int:
    """Return the index of a pair in a condensed matrix, for `row < column`."""
    return ((row * (2 * n_rows - row - 3)) >> 1) + column - 1


@inline
def _get_pair_index(points: CondensedPoints, row: int, column: int) -> int:
    """Return the index of a pair in either order, or an arbitrary valid one on the diagonal."""
    index = _get_condensed_index(points.n_rows, minimum(row, column), maximum(row, column))
    return maximum(index, 0)


@inline
def _to_dissimilarity(points: CondensedPoints, stored: float, row: int, column: int) -> float:
    return maximum(stored, 0.0) * (points.multiplier if row != column else 0.0)


@helper
def sum_block(
    summand: int,
    A: CondensedPoints,
    start: int,
    stop: int,
    B: CondensedPoints,
    first: int,
    count: int,
    sums: Floats,
) -> int:
    """Read a block of dissimilarities, with the interface of `dense_points.sum_block`."""
    columns = B.row_indices[first:]
    for i in range(start, stop):
        row = A.row_indices[i]
        out = sums[i - start]
        # The reads have their own loop, so that their memory latencies overlap.
        for j in range(count):
            out[j] = _get_pair_index(A, row, columns[j])
        for j in range(count):
            out[j] = A.condensed[unsigned(np.int64(out[j]))]
        for j in range(count):
            out[j] = _to_dissimilarity(A, out[j], row, columns[j])
    return 0


@inline
def sum_pair(summand: int, points: CondensedPoints, i: int, j: int) -> float:
    """Return the dissimilarity of points `i` and `j`."""
    row = points.row_indices[i]
    column = points.row_indices[j]
    stored = points.condensed[_get_pair_index(points, row, column)]
    return _to_dissimilarity(points, stored, row, column)


def condense_square(square: Floats, pool: ThreadPool) -> tuple[Floats, float, float]:
    """Return the condensed `maximum(square, square.T)`, its maximum, and the largest violation.

    `square` must be finite. A violation is an asymmetry, or a negative or diagonal value.
    """
    n_rows = len(square)
    condensed = np.empty(n_rows * (n_rows - 1) // 2)
    starts = range(0, n_rows, _STRIP_ROWS)
    maxima = np.zeros((len(starts), 2))

    def condense_strip(start: int) -> None:
        _condense_strip(square, start, condensed, maxima[start // _STRIP_ROWS])

    cost = _PAIR_COST * len(condensed)
    pool.run_phases("checking dissimilarities", condense_strip, [starts], cost)
    max_value, max_violation = maxima.max(axis=0)
    return condensed, max_value, max_violation


@entry_point
def _condense_strip(square: Floats, start: int, condensed: Floats, maxima: Floats) -> None:
    n_rows = len(square)
    max_value = 0.0
    max_violation = 0.0
    for left in range(start, n_rows, _STRIP_ROWS):  # by tiles, whose transposes stay in the cache
        for i in range(start, minimum(start + _STRIP_ROWS, n_rows)):
            first_index = _get_condensed_index(n_rows, i, ZERO)
            max_violation = maximum(max_violation, abs(square[i, i]))
            for j in range(maximum(left, i + 1), minimum(left + _STRIP_ROWS, n_rows)):
                upper = square[unsigned(i), unsigned(j)]
                lower = square[unsigned(j), unsigned(i)]
                condensed[unsigned(first_index + j)] = maximum(upper, lower)
                max_value = maximum(max_value, maximum(upper, lower))
                violation = maximum(abs(upper - lower), -minimum(upper, lower))
                max_violation = maximum(max_violation, violation)
    maxima[0] = max_value
    maxima[1] = max_violation
