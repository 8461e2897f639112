"""Array type aliases, and helpers that accept dense and sparse matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Sparse = Any  # a float64 `scipy.sparse.csr_array` with sorted indices and no explicit zeros
Rows = Any  # a 2-D `Floats` or a `Sparse`, with one observation in each row


def is_sparse(values: object) -> bool:
    """Return whether `values` is a SciPy sparse matrix or array, without importing SciPy."""
    return hasattr(values, "tocsr")


def convert_to_dense(X: Rows) -> Floats:
    """Return `X` as a dense array. The caller must ensure that it fits in memory."""
    return X.toarray() if is_sparse(X) else X


def compute_max_magnitude(values: Rows) -> float:
    """Return the largest absolute value, or 1 if all are zero.

    Values divided by it can be squared without overflow.
    """
    return float(max(values.max(), -values.min())) or 1.0


def sample_rows(row_count: int, sample_size: int, seed: int = 0) -> Ints:
    """Return `sample_size` sorted random row indices, or all if `row_count` is no greater."""
    if row_count <= sample_size:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(seed).choice(row_count, sample_size, replace=False))
