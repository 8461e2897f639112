"""The five linkage methods, as reductions over pairs of points and as Lance–Williams updates.

The Lance–Williams formula [1]_ gives a cluster's dissimilarity to a union from its dissimilarities
to the two merged clusters. Ward's method [2]_ works on squared heights throughout.

References
----------
.. [1] G. N. Lance and W. T. Williams, "A general theory of classificatory sorting strategies: 1.
   Hierarchical systems", The Computer Journal 9(4), 1967.
.. [2] J. H. Ward, "Hierarchical grouping to optimize an objective function", Journal of the
   American Statistical Association 58(301), 1963.
"""

from typing import NamedTuple

import numpy as np

from coinclust.core.engine.codes import AVERAGE, COMPLETE, DEFERRED_ROOT, SINGLE, WARD, WEIGHTED
from coinclust.core.engine.jit import inline
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.simd import maximum, minimum


class MergeCoefficients(NamedTuple):
    """The coefficients of the Lance–Williams formula for the merge of clusters a and b."""

    height: float
    fraction_a: float
    size_a: float
    size_b: float


@inline
def check_method(method: int) -> None:
    """Raise ValueError unless `method` is one of the five linkage codes.

    Kernels call this before their loops, because a `raise` inside a loop prevents vectorisation.
    """
    is_extremum = (method == COMPLETE) | (method == SINGLE)
    if not (is_mean(method) or is_extremum or method == WARD):
        raise ValueError("unknown method")


@inline
def is_mean(method: int) -> bool:
    """Return whether `method` is a weighted mean over the pairs of points."""
    return (method == AVERAGE) | (method == WEIGHTED)


@inline
def get_identity(method: int) -> float:
    """Return the initial value for `accumulate`."""
    return np.inf if method == SINGLE else 0.0


@inline
def accumulate(method: int, accumulator: float, value: float, weight: float) -> float:
    """Add `value` to the running weighted mean, maximum or minimum that `method` defines."""
    if method == COMPLETE:
        return maximum(accumulator, value)
    if method == SINGLE:
        return minimum(accumulator, value)
    return accumulator + weight * value  # a mean, of squares for Ward's method


@inline
def compute_ward_factor(size_a: float, size_b: float) -> float:
    """Return the factor that converts a squared centroid distance to a squared Ward height."""
    return 2.0 * size_a * size_b / (size_a + size_b)


@inline
def uses_squared_values(params: KernelParameters) -> bool:
    """Return whether this is Ward's method without centroids, which averages squared values."""
    return (params.method == WARD) & (params.formula != DEFERRED_ROOT)


@inline
def merge_variances(coefficients: MergeCoefficients, variance_a: float, variance_b: float) -> float:
    """Return the variance of a union, whose sum of squares gains half the squared Ward height."""
    height, _, size_a, size_b = coefficients
    return (size_a * variance_a + size_b * variance_b + height / 2) / (size_a + size_b)


@inline
def update_distance(
    method: int, coefficients: MergeCoefficients, to_a: float, to_b: float, size: float
) -> float:
    """Return the dissimilarity of a third cluster, which has `size`, to the union of a and b."""
    height, fraction_a, size_a, size_b = coefficients
    if method == WARD:
        weighted_sum = (size_a + size) * to_a + (size_b + size) * to_b - size * height
        return weighted_sum / (size_a + size_b + size)
    if method == COMPLETE:
        return maximum(to_a, to_b)
    if method == SINGLE:
        return minimum(to_a, to_b)
    return fraction_a * to_a + (1.0 - fraction_a) * to_b  # a mean, since `check_method` has passed


@inline
def get_coefficients(merge: np.void) -> MergeCoefficients:
    """Copy the coefficients out of a merge record, so that a loop can keep them in registers."""
    return MergeCoefficients(merge["height"], merge["fraction_a"], merge["size_a"], merge["size_b"])
