"""Functions that give the same bits on every processor.

IEEE 754 fixes the result of +, −, ×, / and the square root, and of nothing else. NumPy, the BLAS
and the C library each choose their powers, sines, exponentials and matrix products by processor,
and the results differ in the last bit, which is enough to reverse a tie. So the
models use only those five operations, one to a NumPy call so that no compiler can fuse two, and
these functions, which are made of them.
"""

import math
from decimal import Context, Decimal

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from coinclust.core import Floats

# Taylor coefficients, highest power first. The terms suffice for double precision in the reduced
# range: within 45° for the sine and the cosine, and within ln(2) / 2 for the exponential.
_COSINE_SERIES = [(-1) ** k / math.factorial(2 * k) for k in reversed(range(9))]
_SINE_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(9))]
_EXP_SERIES = [1 / math.factorial(k) for k in reversed(range(14))]
_LN_2 = 0.6931471805599453
_RIGHT_ANGLE = 90
_DECIMAL_CONTEXT = Context(prec=25)  # well beyond a double's 17 digits


def compute_unit_vectors(degrees: ArrayLike) -> Floats:
    """Return the cosine and the sine of each angle, along a new last axis.

    Examples
    --------
    >>> compute_unit_vectors([0, 60]).round(3).tolist()
    [[1.0, 0.0], [0.5, 0.866]]
    """
    degrees = np.asarray(degrees, float)
    right_angles = np.rint(degrees / _RIGHT_ANGLE)
    remainder = (degrees - _RIGHT_ANGLE * right_angles) * (np.pi / 180)
    squared = remainder * remainder
    cosine = np.polyval(_COSINE_SERIES, squared)
    sine = np.polyval(_SINE_SERIES, squared) * remainder
    quadrant = right_angles.astype(int) % 4
    x = np.choose(quadrant, [cosine, -sine, -cosine, sine])
    y = np.choose(quadrant, [sine, cosine, -sine, -cosine])
    return np.stack([x, y], axis=-1)


def exp(x: Floats) -> Floats:
    """Return the elementwise exponential, by range reduction and a Taylor series."""
    binary_exponents = np.rint(x / _LN_2)
    remainder = x - binary_exponents * _LN_2
    return np.ldexp(np.polyval(_EXP_SERIES, remainder), binary_exponents.astype(int))


def compute_powers(base: float, exponents: ArrayLike) -> Floats:
    """Raise `base` to each exponent in decimal arithmetic, which is slow for long arrays."""
    decimal_base = Decimal(float(base))
    decimal_exponents = map(Decimal, np.asarray(exponents, float))
    return np.array(
        [float(_DECIMAL_CONTEXT.power(decimal_base, exponent)) for exponent in decimal_exponents]
    )


def compute_norms(vectors: Floats) -> Floats:
    """Return the Euclidean norm along the last axis."""
    return np.sqrt((vectors * vectors).sum(axis=-1))


def orthonormalise(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return perpendicular unit vectors in the plane of two vectors, by Gram–Schmidt."""
    first_axis = first / compute_norms(first)
    residual = second - (second * first_axis).sum() * first_axis
    return first_axis, residual / compute_norms(residual)


def sample_normal(rng: Generator, means: Floats, sigma: float) -> Floats:
    """Return `rng.normal(means, sigma)`, without its possibly fused multiply-add."""
    return means + sigma * rng.standard_normal(means.shape)


def sample_uniform(rng: Generator, low: Floats, high: Floats, row_count: int) -> Floats:
    """Return `row_count` rows of `rng.uniform(low, high)`, without a fused multiply-add."""
    return low + (high - low) * rng.random((row_count, len(low)))
