"""The formulas of the metrics: coincidence, multiset Jaccard, interiority and the distances.

A metric is a sum over coordinates (`add_two_coordinates`) and a formula on that sum
(`apply_formula`). Every value that the engine computes for two points comes from these functions.
The point layouts provide the loops over coordinates. Callers branch on a code and pass it on as a
constant, so that each case is compiled into its own loop.
"""

import math
from typing import Any

import numpy as np

from coinclust.core.arrays import Floats
from coinclust.core.engine.codes import (
    ABSOLUTE_DIFFERENCE,
    BRAY_CURTIS,
    CENTROID_DIFFERENCE,
    COINCIDENCE,
    COINCIDENCE_INTEGER_POWER,
    COINCIDENCE_REAL_POWER,
    COSINE,
    DEFERRED_ROOT,
    INTERIORITY,
    JACCARD,
    MINIMUM,
    PLAIN_SUM,
    PRODUCT,
    SQUARE_ROOT,
    SQUARED_DIFFERENCE,
    UNIFORM,
)
from coinclust.core.engine.jit import helper, inline, returning_entry_point
from coinclust.core.engine.kernel_parameters import INTEGER_POWER_BITS, KernelParameters
from coinclust.core.engine.simd import exact_multiply_add, maximum, minimum

# The largest float64 is below 2**1024, and the smallest normal one is 2**-1022.
_MAX_SUMMABLE = 2.0**980
_LARGE_SUM_SCALE = 2.0**44  # brings any float64 below _MAX_SUMMABLE
_MAX_SQUARABLE = 2.0**460  # leaves headroom to sum the squares and weight them by cluster sizes
_MIN_SQUARABLE = 2.0**-300  # leaves headroom for differences far smaller than the values
_SMALL_SQUARE_SCALE = 2.0**-700  # prevents underflow of the square of even the smallest float64
_MIN_MULTIPLIABLE = 2.0**-950  # below this, the products in the COINCIDENCE formula underflow

_EXPONENT_MASK = 0x7FF << 52
_TWICE_EXPONENT_BIAS = (2 * 1023) << 52


@inline
def add_two_coordinates(
    summand: int, total: Any, one: Any, x0: Any, y0: Any, x1: Any, y1: Any
) -> Any:
    """Return `total` plus the summands of two coordinates. It is symmetric in x and y.

    The two summands are added to each other first, so that only one addition depends on `total`.
    The values are floats or SIMD vectors. `dense_points._add_panel` explains the factor `one`.
    """
    difference0 = x0 - y0
    difference1 = x1 - y1
    if summand == MINIMUM:
        term = exact_multiply_add(one, minimum(x0, y0), minimum(x1, y1))
    elif summand == ABSOLUTE_DIFFERENCE:
        term = exact_multiply_add(one, abs(difference0), abs(difference1))
    elif summand == SQUARED_DIFFERENCE:
        term = difference0 * difference0 + difference1 * difference1
    elif summand == CENTROID_DIFFERENCE:  # a rounded coordinate and its remainder
        term = (difference0 + difference1) * (difference0 + difference1)
    elif summand == PRODUCT:
        term = x0 * y0 + x1 * y1
    else:
        raise ValueError("unknown summand")
    return exact_multiply_add(one, term, total)


@inline
def apply_formula(
    formula: int, params: KernelParameters, total: float, norm_x: float, norm_y: float
) -> float:
    """Return the distance, similarity or 1 - similarity of two points from their sum `total`.

    For the indices on minima, `total` is the size of the multiset intersection of x and y, and the
    norms are their L1 norms. Then::

        jaccard     = (total + delta) / (norm_x + norm_y - total + delta)
        interiority = total / min(norm_x, norm_y)
        coincidence = jaccard**strictness * interiority
    """
    if formula == SQUARE_ROOT:
        return math.sqrt(total)
    if formula == PLAIN_SUM or formula == DEFERRED_ROOT:
        return total
    if formula == COSINE:  # of rows with unit length
        return maximum(1.0 - total, 0.0)
    if formula == BRAY_CURTIS:
        norm_sum = norm_x + norm_y
        return abs(norm_sum - 2.0 * total) / (norm_sum if norm_sum > 0 else 1.0)

    # Jaccard is intersection / union, and interiority is overlap / smaller_norm. 0 / 0 is 1.
    intersection = total + params.delta
    union = norm_x + norm_y - total + params.delta
    if not union > 0:
        intersection = union = 1.0
    overlap = total
    smaller_norm = minimum(norm_x, norm_y)
    if not smaller_norm > 0:
        overlap = smaller_norm = 1.0

    if formula == COINCIDENCE:
        # One division instead of two. The scale prevents overflow and underflow of the products,
        # and is exact because it is a power of two.
        scale = compute_normalising_factor(norm_x + params.delta)
        similarity = intersection * scale * overlap / (union * scale * smaller_norm)
    elif formula == COINCIDENCE_INTEGER_POWER:
        power = 1.0
        square = intersection / union
        for bit in range(INTEGER_POWER_BITS):
            bit_is_set = (int(params.strictness) >> bit) & 1
            power *= square if bit_is_set else 1.0
            square *= square
        similarity = power * (overlap / smaller_norm)
    elif formula == COINCIDENCE_REAL_POWER:
        similarity = (intersection / union) ** params.strictness * (overlap / smaller_norm)
    elif formula == JACCARD:
        similarity = intersection / union
    elif formula == INTERIORITY:
        similarity = overlap / smaller_norm
    elif formula == UNIFORM:
        similarity = 1.0 / (1.0 + total)
    else:
        raise ValueError("unknown formula")

    # |0 - s| is s, so one vectorised loop returns either similarity or dissimilarity.
    subtract_from = np.float64(params.as_dissimilarity)
    return abs(subtract_from - similarity)


@inline
def _apply_formula_loop(
    formula: int, params: KernelParameters, sums: Floats, norm: float, norms: Floats, out: Floats
) -> None:
    for j in range(len(out)):
        out[j] = apply_formula(formula, params, sums[j], norm, norms[j])


@helper
def apply_formula_to_row(
    params: KernelParameters, sums: Floats, norm: float, norms: Floats, out: Floats
) -> None:
    """Fill `out` from the `sums` of one point, which has `norm`, with points that have `norms`."""
    formula = params.formula
    if formula == COINCIDENCE:
        _apply_formula_loop(COINCIDENCE, params, sums, norm, norms, out)
    elif formula == COINCIDENCE_INTEGER_POWER:
        _apply_formula_loop(COINCIDENCE_INTEGER_POWER, params, sums, norm, norms, out)
    elif formula == COINCIDENCE_REAL_POWER:
        _apply_formula_loop(COINCIDENCE_REAL_POWER, params, sums, norm, norms, out)
    elif formula == JACCARD:
        _apply_formula_loop(JACCARD, params, sums, norm, norms, out)
    elif formula == INTERIORITY:
        _apply_formula_loop(INTERIORITY, params, sums, norm, norms, out)
    elif formula == UNIFORM:
        _apply_formula_loop(UNIFORM, params, sums, norm, norms, out)
    elif formula == SQUARE_ROOT:
        _apply_formula_loop(SQUARE_ROOT, params, sums, norm, norms, out)
    elif formula == BRAY_CURTIS:
        _apply_formula_loop(BRAY_CURTIS, params, sums, norm, norms, out)
    elif formula == COSINE:
        _apply_formula_loop(COSINE, params, sums, norm, norms, out)
    elif formula == PLAIN_SUM or formula == DEFERRED_ROOT:
        _apply_formula_loop(PLAIN_SUM, params, sums, norm, norms, out)
    else:
        raise ValueError("unknown formula")


@inline
def compute_normalising_factor(value: float) -> float:
    """Return the power of two that scales a positive `value` into [1, 2).

    It negates the exponent bits, because `math.frexp` is a function call and does not vectorise.
    """
    exponent = np.float64(value).view(np.int64) & _EXPONENT_MASK
    return np.int64(_TWICE_EXPONENT_BIAS - exponent).view(np.float64)


@returning_entry_point
def choose_scale(
    params: KernelParameters, max_magnitude: float, min_nonzero: float
) -> tuple[int, float, float]:
    """Return the formula, the data's scale and the heights' scale for this range of magnitudes.

    Data whose sums or squares would overflow or underflow is divided by its scale, which is exact
    because that is a power of two. A formula on minima is a ratio, and so is scale-invariant. A
    Euclidean distance is restored by the heights' scale. For other formulas both scales are 1.
    """
    formula = params.formula
    is_euclidean = formula == SQUARE_ROOT or formula == DEFERRED_ROOT
    scale = 1.0
    if params.summand == MINIMUM and maximum(max_magnitude, params.delta) > _MAX_SUMMABLE:
        scale = _LARGE_SUM_SCALE
    elif is_euclidean and max_magnitude > _MAX_SQUARABLE:
        scale = 1.0 / _MAX_SQUARABLE / compute_normalising_factor(max_magnitude)
    elif is_euclidean and 0 < max_magnitude < _MIN_SQUARABLE:
        scale = _SMALL_SQUARE_SCALE
    if formula == COINCIDENCE and min_nonzero < _MIN_MULTIPLIABLE:
        formula = COINCIDENCE_INTEGER_POWER  # which divides before it multiplies
    return formula, scale, scale if is_euclidean else 1.0
