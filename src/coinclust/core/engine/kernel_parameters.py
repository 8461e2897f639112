"""The metric and method that a call passes to the kernels. This module does not import Numba."""

from typing import NamedTuple

from coinclust.core.engine import codes

INTEGER_POWER_BITS = 4  # an integer strictness below 2**4 is applied by repeated squaring


class Kernel(NamedTuple):
    """How the engine computes a metric, as a summand and a formula from `codes`.

    `has_box_bound` says that the dissimilarity of the closest points of two axis-aligned boxes is a
    lower bound for all their points. Only then does the neighbour search prune pairs of tiles.
    """

    summand: int
    formula: int
    has_box_bound: bool


class KernelParameters(NamedTuple):
    """The fields of a `Kernel`, with the linkage method and the metric's parameters.

    If `as_dissimilarity` is true, a similarity index returns 1 - similarity.
    """

    method: int
    summand: int
    formula: int
    has_box_bound: bool
    strictness: float
    delta: float
    as_dissimilarity: bool

    @property
    def uses_centroids(self) -> bool:
        """Whether this is Ward's method on dense Euclidean points."""
        return bool(self.method == codes.WARD and self.formula == codes.DEFERRED_ROOT)


def make_kernel_parameters(
    kernel: Kernel,
    strictness: float = 1.0,
    delta: float = 0.0,
    method: int = codes.AVERAGE,
    as_dissimilarity: bool = True,
) -> KernelParameters:
    """Return the parameters for a tree or, with the default `method`, for pairs of points."""
    summand, formula, has_box_bound = kernel
    if formula == codes.COINCIDENCE and strictness != 1:
        is_integer = strictness.is_integer() and strictness < 2**INTEGER_POWER_BITS
        formula = codes.COINCIDENCE_INTEGER_POWER if is_integer else codes.COINCIDENCE_REAL_POWER
    # The minimum and maximum commute with the square root, and Ward's centroids use squares.
    if formula == codes.SQUARE_ROOT and method in (codes.SINGLE, codes.COMPLETE, codes.WARD):
        formula = codes.DEFERRED_ROOT
    return KernelParameters(
        method, summand, formula, has_box_bound, strictness, delta, as_dissimilarity
    )
