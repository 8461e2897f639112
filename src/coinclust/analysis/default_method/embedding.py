"""From a canonical table to points of at most 65 dimensions, and their neighbour graph."""

import math
from typing import Any, NamedTuple

import numpy as np

from coinclust.analysis.default_method.canonical import CanonicalTable, quantise
from coinclust.analysis.scaling import NARROW_TABLE_COLUMNS
from coinclust.core import (
    Floats,
    Ints,
    Rows,
    Sparse,
    columnwise,
    convert_to_dense,
    find_euclidean_neighbours,
    is_sparse,
    rowwise,
)

COMPONENT_COUNT = 64  # a wider table is reduced to this many principal components
SMOOTHING_STEPS = 4
MAX_PILOT_ROWS = 2000  # preliminary steps work in blocks of this size, and so in linear time

_POWER_ITERATIONS = 3
_MIN_EIGENVALUE = 1e-12  # relative to the largest; smaller ones are rounding errors
_SPHERE_HEIGHT = 2.5  # median norms, for many columns with one effective dimension
_MAX_NEIGHBOURS = 30
_STEP_WEIGHT = 0.75  # of the neighbours' mean in one smoothing step; below 1 it damps oscillation
_STEP_DIVISOR = 20  # a level's step skips outliers, up to its count divided by this
_FALSE_ASSOCIATION_RATE = 0.05  # among all pairs with an indicator, by Bonferroni's bound
_WINSOR_DEVIATIONS = 3
_WEIGHT_NEIGHBOURS = 10


def weigh_categories(X: Floats, variables: Ints) -> Floats:
    """Return a weight from 0 to 1 for each column, given its categorical variable's index or -1.

    The levels of one variable are separated whatever the data, so only an association with other
    columns shows clusters. A variable's weight rises from 0 to 1 as its best chi-squared statistic
    rises from the critical value to twice that. Other columns have the weight 1, as does a table's
    only variable.
    """
    from scipy.special import chdtri

    indicators = np.flatnonzero(variables >= 0)
    weights = np.ones(X.shape[1])
    if np.ptp(variables):
        centred = X - X.mean(axis=0)
        unit_columns = columnwise.divide(centred, np.linalg.norm(centred, axis=0))
        squares = np.square(unit_columns[:, indicators].T @ unit_columns)
        squares[variables[indicators, np.newaxis] == variables] = 0
        ratios = np.zeros(variables.max() + 1)
        np.maximum.at(ratios, variables[indicators], len(X) * squares.max(axis=1))
        ratios /= chdtri(1, _FALSE_ASSOCIATION_RATE / squares.size)
        weights[indicators] = (ratios[variables[indicators]] - 1).clip(0, 1)
    return weights.round(6)


def reduce_table(table: CanonicalTable, weights: Floats | None = None) -> Floats:
    """Return the weighted table without its covariates, in at most `COMPONENT_COUNT` columns."""
    values, covariates, effects = table.values, table.covariates, table.effects
    row_count, column_count = values.shape
    weights = np.ones(column_count) if weights is None else weights
    if column_count <= COMPONENT_COUNT:
        return quantise((_dither(convert_to_dense(values)) - covariates @ effects) * weights)

    # Randomised subspace iteration. It never centres the table, and so keeps it sparse.
    def compute_loadings(points: Floats) -> Floats:
        return weights[:, np.newaxis] * (values.T @ points - effects.T @ (covariates.T @ points))

    points = np.random.default_rng(0).normal(size=(row_count, min(row_count, COMPONENT_COUNT)))
    for _ in range(_POWER_ITERATIONS):
        loadings = weights[:, np.newaxis] * compute_loadings(points)
        points = values @ loadings - covariates @ (effects @ loadings)
        points = points @ compute_symmetric_power(points.T @ points, -0.5)
    # The components keep their random rotation. On the principal axes, the clusters would stay in
    # the marginal distributions, which the surrogates copy.
    loadings = compute_loadings(points)
    return _dither(quantise(points @ compute_symmetric_power(loadings.T @ loadings, 0.5)))


def compute_symmetric_power(matrix: Floats, exponent: float) -> Floats:
    """Return a power of a positive semidefinite matrix, which unlike its eigenvectors is unique."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    is_kept = eigenvalues > _MIN_EIGENVALUE * eigenvalues[-1]
    axes = eigenvectors[:, is_kept]
    return axes * eigenvalues[is_kept] ** exponent @ axes.T


def _dither(points: Floats) -> Floats:
    """Spread each repeated value over the step to the next, so that mere levels leave no gaps."""
    noise = np.random.default_rng(0).random(points.shape) - 0.5
    for column, values in enumerate(points.T):
        _, indices, counts = np.unique(quantise(values), return_inverse=True, return_counts=True)
        ordered = np.sort(values)
        stops = counts.cumsum()
        skips = counts // _STEP_DIVISOR
        below = ordered[stops - counts] - ordered.take(stops - counts - skips - 1, mode="clip")
        above = ordered.take(stops + skips, mode="clip") - ordered[stops - 1]
        steps = np.minimum(below, above)
        steps[[0, -1]] = above[0], below[-1]
        noise[:, column] *= (steps * (counts > 1))[indices]
    return points + noise


def choose_sphere_height(points: Floats) -> float:
    """Return the height for `project_onto_sphere`, which falls with the effective dimension.

    In many dimensions, a row's distance from the mean mostly reflects its noise. In few, it is a
    large part of the information.
    """
    gram = points.T @ points
    inverse_dimension = np.square(gram).sum() / (np.square(gram.trace()) or 1)
    height = _SPHERE_HEIGHT * math.sqrt(inverse_dimension) * (1 + NARROW_TABLE_COLUMNS / len(gram))
    return float(np.float32(height)) or 1.0


def project_onto_sphere(points: Floats, height: float | None = None) -> Floats:
    """Append a constant coordinate of `height` median norms, and normalise each row.

    This bounds all distances, so that an outlier cannot outweigh a cluster.
    """
    height = height or choose_sphere_height(points)
    squared_norms = rowwise.sum_squares(points)
    squared_height = height * height * (np.median(squared_norms) or 1)
    lifted = np.column_stack([points, np.full(len(points), math.sqrt(squared_height))])
    return rowwise.divide(lifted, np.sqrt(squared_norms + squared_height), in_place=True)


class Graph(NamedTuple):
    """Each point's nearest `neighbours`, nearest first, and a random walk's `transitions`."""

    neighbours: Ints
    transitions: Sparse

    def smooth(self, points: Floats, step_count: int) -> Floats:
        """Move each point towards the mean of its neighbours, repeatedly."""
        for _ in range(step_count):
            points = (1 - _STEP_WEIGHT) * points + _STEP_WEIGHT * (self.transitions @ points)
        return points


def _choose_neighbour_count(row_count: int) -> int:
    return min(math.isqrt(row_count) // 2 + 2, _MAX_NEIGHBOURS, max(row_count // 2 - 1, 1))


def _link_neighbours(neighbours: Ints, weights: Any) -> Sparse:
    """Return the matrix that links each point to its `neighbours`, with a weight for each rank."""
    from scipy.sparse import csr_array

    count, k = neighbours.shape
    starts = np.arange(0, count * k + 1, k, dtype=neighbours.dtype)
    return csr_array((np.tile(weights, count), neighbours.ravel(), starts), (count, count))


def build_graph(points: Floats, n_jobs: int | None, progress: bool = False) -> Graph:
    """Link each of at least two points to its nearest and back, with weights that fall by rank."""
    k = _choose_neighbour_count(len(points))
    neighbours = find_euclidean_neighbours(points, k, n_jobs, progress)
    links = _link_neighbours(neighbours, np.arange(k, 0, -1, dtype=np.uint8))
    links = (links + links.T).astype(float)
    return Graph(neighbours, rowwise.divide(links, rowwise.sum_values(links), in_place=True))


def compute_column_weights(values: Rows, points: Floats, n_jobs: int | None) -> Floats:
    """Return each column's autocorrelation between neighbouring `points`, from 0 for noise to 1.

    Neighbours are sought within blocks of rows, in linear time. If no weight is above 0, all are 1.
    """
    covariances = np.zeros(values.shape[1])
    variances = np.zeros(values.shape[1])
    for rows in np.array_split(np.arange(len(points)), -(-len(points) // MAX_PILOT_ROWS)):
        block = values[rows]
        if not is_sparse(block):  # a few gross errors would make a column look like noise
            bounds = _WINSOR_DEVIATIONS * block.std(axis=0)
            block = (block - block.mean(axis=0)).clip(-bounds, bounds)
        k = min(_choose_neighbour_count(len(rows)), _WEIGHT_NEIGHBOURS)
        neighbours = find_euclidean_neighbours(points[rows], k, n_jobs)
        others = _link_neighbours(neighbours, np.full(k, 1 / k)) @ block
        variances += columnwise.compute_variances(block)
        covariances += (block * others).mean(axis=0) - block.mean(axis=0) * others.mean(axis=0)
    weights = (covariances / np.where(variances > 0, variances, np.inf)).clip(0, 1).round(6)
    return weights if weights.any() else np.ones_like(weights)
