"""Dense points, packed into SIMD panels, and the loops that sum over their coordinates.

Packing and register blocking follow the scheme of fast matrix multiplication [1]_.

References
----------
.. [1] K. Goto and R. A. van de Geijn, "Anatomy of high-performance matrix multiplication", ACM
   Transactions on Mathematical Software 34(3), 2008.
"""

from typing import Any, NamedTuple

import numpy as np

from coinclust.core.arrays import Floats, Ints
from coinclust.core.engine import costs
from coinclust.core.engine.codes import (
    ABSOLUTE_DIFFERENCE,
    CENTROID_DIFFERENCE,
    MINIMUM,
    PRODUCT,
    SQUARED_DIFFERENCE,
)
from coinclust.core.engine.jit import (
    advise_huge_pages,
    helper,
    inline,
    returning_entry_point,
    unsigned,
)
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.pairwise import add_two_coordinates, choose_scale
from coinclust.core.engine.simd import (
    LANES,
    broadcast,
    load,
    load_even,
    load_odd,
    maximum,
    minimum,
    store,
    sum_lanes,
)

UNROLL = 4  # rows or panels that are summed in one loop, to saturate the addition units

MAX_CHUNK_LENGTH = 256  # points that are compared with one row at a time
CHUNK_STEP = UNROLL * LANES  # points read by one iteration of the unrolled loop
_MAX_CHUNK_VALUES = 32_768  # coordinates in a chunk, so that it stays in the CPU cache

FourIndices = tuple[int, int, int, int]


class DensePoints(NamedTuple):
    """Dense points, stored both by row and in SIMD panels.

    Rows are zero-padded to an even width. For the MINIMUM summand, each coordinate of signed data
    is split into its positive and its negative part, so that no value is negative.
    """

    rows: Floats
    panels: Floats  # `panels[p, k]` holds coordinate `k` of eight consecutive points, one per lane
    norms: Floats  # the sum of each row, which for the MINIMUM summand is its L1 norm
    chunk_length: int  # the maximum number of points that are compared with one row at a time

    @property
    def pair_cost(self) -> float:
        """The estimated cost of one pair in a block of pairs."""
        return costs.estimate_pair_cost(self.rows.shape[1])

    @property
    def isolated_pair_cost(self) -> float:
        """The estimated cost of one isolated pair."""
        return costs.ISOLATED_PAIR_FACTOR * self.pair_cost

    def take(self, indices: Ints) -> DensePoints:
        """Return the points at `indices`."""
        return pack_points(self.rows.take(indices, axis=0))

    def concatenate(self, others: DensePoints) -> DensePoints:
        """Return these points followed by `others`."""
        return pack_points(np.concatenate([self.rows, others.rows]))


@returning_entry_point
def pack_points(rows: Floats) -> DensePoints:
    """Return the points of `rows`, with their panels and norms."""
    n_points, width = rows.shape
    n_panels = n_points // LANES + UNROLL  # an unrolled loop reads past the last point
    panels = np.empty((n_panels, width, LANES))
    advise_huge_pages(panels)
    norms = np.empty(n_points)
    for i in range(n_points):
        norms[i] = 0.0
    for panel in range(n_panels):  # in memory order, which matters for wide rows
        for k in range(width):
            for lane in range(LANES):
                i = panel * LANES + lane
                panels[panel, k, lane] = rows[i, k] if i < n_points else 0.0
                if i < n_points and k % 2:  # in the kernels' order, so that equal rows give 1
                    norms[i] += rows[i, k - 1] + rows[i, k]
    n_steps = _MAX_CHUNK_VALUES // width // CHUNK_STEP + 1
    return DensePoints(rows, panels, norms, minimum(MAX_CHUNK_LENGTH, n_steps * CHUNK_STEP))


@returning_entry_point
def prepare_dense_points(
    params: KernelParameters, X: Floats, order: Ints
) -> tuple[KernelParameters, DensePoints, float]:
    """Return the scaled parameters, the scaled points `X[order]`, and the heights' scale."""
    method, summand, _, has_box_bound, strictness, delta, as_dissimilarity = params
    n_columns = X.shape[1]

    min_value = 0.0
    max_magnitude = 0.0
    min_nonzero = np.inf
    for i in range(len(X)):
        for k in range(n_columns):
            magnitude = abs(X[i, k])
            min_value = minimum(min_value, X[i, k])
            max_magnitude = maximum(max_magnitude, magnitude)
            min_nonzero = minimum(min_nonzero, magnitude if magnitude else np.inf)

    formula, scale, height_scale = choose_scale(params, max_magnitude, min_nonzero)

    split_signs = summand == MINIMUM and min_value < 0
    width = 2 * n_columns if split_signs else n_columns + n_columns % 2
    rows = np.empty((len(order), width))
    advise_huge_pages(rows)
    for i in range(len(order)):
        rows[i, -1] = 0.0  # the padding, if any
        for k in range(n_columns):
            value = X[order[i], k] * (1.0 / scale)
            if split_signs:
                rows[i, 2 * k] = maximum(value, 0.0)
                rows[i, 2 * k + 1] = maximum(-value, 0.0)
            else:
                rows[i, k] = value

    scaled_params = KernelParameters(
        method, summand, formula, has_box_bound, strictness, delta / scale, as_dissimilarity
    )
    return scaled_params, pack_points(rows), height_scale


@inline
def _add_panel(
    summand: int, total: Any, rows: Floats, row: int, panels: Floats, panel: int, k: int
) -> Any:
    """Add coordinates `k` and `k + 1` to the sums of one row with the eight points of a panel."""
    x0 = broadcast(rows[unsigned(row), unsigned(k)])
    x1 = broadcast(rows[unsigned(row), unsigned(k + 1)])
    offset = (panel * rows.shape[1] + k) * LANES
    y0 = load(panels, offset)
    y1 = load(panels, offset + LANES)
    # A factor of 1 that is opaque to the compiler turns each addition into a fused multiply-add,
    # which rounds identically and leaves the addition units free for the minima.
    one = broadcast(np.float64(len(rows) > 0))
    return add_two_coordinates(summand, total, one, x0, y0, x1, y1)


@inline
def sum_four_panels(
    summand: int,
    rows: Floats,
    row: FourIndices,
    panels: Floats,
    panel: FourIndices,
    sums: Floats,
    offset: FourIndices,
) -> None:
    """Sum four (row, panel) pairs in one loop, which loads their common operands once."""
    total0 = total1 = total2 = total3 = broadcast(0.0)
    for k in range(0, rows.shape[1], 2):
        total0 = _add_panel(summand, total0, rows, row[0], panels, panel[0], k)
        total1 = _add_panel(summand, total1, rows, row[1], panels, panel[1], k)
        total2 = _add_panel(summand, total2, rows, row[2], panels, panel[2], k)
        total3 = _add_panel(summand, total3, rows, row[3], panels, panel[3], k)
    store(sums, offset[0], total0)
    store(sums, offset[1], total1)
    store(sums, offset[2], total2)
    store(sums, offset[3], total3)


@inline
def _sum_panels(
    summand: int, rows: Floats, start: int, stop: int, panels: Floats, sums: Floats
) -> None:
    """Sum one row with four panels at a time, or up to four rows with one panel at a time."""
    is_single_row = stop - start == 1
    stride = sums.shape[1]
    for p in range(0, len(panels), UNROLL if is_single_row else 1):
        column = p * LANES
        if is_single_row:
            row = (start, start, start, start)
            offset = (column, column + LANES, column + 2 * LANES, column + 3 * LANES)
            sum_four_panels(summand, rows, row, panels, (p, p + 1, p + 2, p + 3), sums, offset)
        else:
            row = (start, start + 1, minimum(start + 2, stop - 1), stop - 1)  # the last may repeat
            offset = (column, column + stride, column + 2 * stride, column + 3 * stride)
            sum_four_panels(summand, rows, row, panels, (p, p, p, p), sums, offset)


@helper
def sum_block(
    summand: int,
    A: DensePoints,
    start: int,
    stop: int,
    B: DensePoints,
    first: int,
    count: int,
    sums: Floats,
) -> int:
    """Sum the one to four points `start:stop` of `A` with `count` points of `B` from `first`.

    The sum of points `start + i` and `first + j` is written to `sums[i, offset + j]`, and `offset`
    is returned.
    """
    rows = A.rows
    panels = B.panels[first // LANES : (first + count - 1) // LANES + 1]
    if summand == MINIMUM:
        _sum_panels(MINIMUM, rows, start, stop, panels, sums)
    elif summand == ABSOLUTE_DIFFERENCE:
        _sum_panels(ABSOLUTE_DIFFERENCE, rows, start, stop, panels, sums)
    elif summand == SQUARED_DIFFERENCE:
        _sum_panels(SQUARED_DIFFERENCE, rows, start, stop, panels, sums)
    elif summand == CENTROID_DIFFERENCE:
        _sum_panels(CENTROID_DIFFERENCE, rows, start, stop, panels, sums)
    elif summand == PRODUCT:
        _sum_panels(PRODUCT, rows, start, stop, panels, sums)
    else:
        raise ValueError("unknown summand")
    return first % LANES


@inline
def _sum_vectorised(summand: int, x: Floats, y: Floats) -> float:
    """Sum sixteen coordinates at a time in SIMD vectors, and the rest two at a time.

    The compiler could vectorise a plain loop, but its summation order would vary by processor.
    """
    n_vectorised = len(x) - len(x) % (2 * LANES)
    total = 0.0
    if n_vectorised:
        one = broadcast(1.0)
        totals = broadcast(0.0)
        for k in range(0, n_vectorised, 2 * LANES):
            totals = add_two_coordinates(
                summand,
                totals,
                one,
                load_even(x, k),
                load_even(y, k),
                load_odd(x, k),
                load_odd(y, k),
            )
        total = sum_lanes(totals)
    for k in range(n_vectorised, len(x), 2):
        total = add_two_coordinates(summand, total, 1.0, x[k], y[k], x[k + 1], y[k + 1])
    return total


@inline
def sum_rows(summand: int, x: Floats, y: Floats) -> float:
    """Return the sum of rows `x` and `y`. It equals that of `sum_block` up to rounding."""
    if summand == MINIMUM:
        return _sum_vectorised(MINIMUM, x, y)
    if summand == ABSOLUTE_DIFFERENCE:
        return _sum_vectorised(ABSOLUTE_DIFFERENCE, x, y)
    if summand == SQUARED_DIFFERENCE:
        return _sum_vectorised(SQUARED_DIFFERENCE, x, y)
    if summand == CENTROID_DIFFERENCE:
        return _sum_vectorised(CENTROID_DIFFERENCE, x, y)
    if summand == PRODUCT:
        return _sum_vectorised(PRODUCT, x, y)
    raise ValueError("unknown summand")


@inline
def sum_pair(summand: int, points: DensePoints, i: int, j: int) -> float:
    """Return the sum of points `i` and `j`."""
    return sum_rows(summand, points.rows[i], points.rows[j])
