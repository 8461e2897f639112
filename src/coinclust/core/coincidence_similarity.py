"""The coincidence similarity index, its two factors, and the uniform index.

A row is a signed multiset. For two rows x and y, with the L1 norms ``|x|`` and ``|y|``::

    intersection = sum of min(|x_i|, |y_i|) over the coordinates whose signs agree
    union        = |x| + |y| - intersection

    Jaccard      J = (intersection + delta) / (union + delta)
    interiority  I = intersection / min(|x|, |y|)
    coincidence  C = J**strictness * I

The ratio 0 / 0 counts as 1. `coinclust.core.engine.pairwise.apply_formula` evaluates these
formulas, both for `similarity` and for `linkage`.
"""

from numpy.typing import ArrayLike

from coinclust.core.arrays import Floats
from coinclust.core.dissimilarity import evaluate_kernel
from coinclust.core.engine.kernel_parameters import make_kernel_parameters
from coinclust.core.metrics import TransformedRows, find_similarity_index, validate_parameters
from coinclust.core.validation import align_columns, check_jobs, validate_rows


def similarity(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    *,
    metric: str = "coincidence",
    strictness: float = 1.0,
    delta: float = 0.0,
    n_jobs: int | None = None,
) -> Floats:
    """Return the similarity, from 0 to 1, of each row of `X` to each row of `Y`.

    Let ``intersection`` be the sum of ``min(|x_i|, |y_i|)`` over the coordinates whose signs
    agree, ``|x|`` the L1 norm, and ``union = |x| + |y| - intersection``. Then::

        multiset_jaccard   J = (intersection + delta) / (union + delta)
        interiority        I = intersection / min(|x|, |y|)
        coincidence        C = J**strictness * I
        uniform            U = 1 / (1 + sum(|x_i - y_i|))

    A zero row is a subset of every row, so its interiority is 1.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The observations.
    Y : array-like or sparse matrix of shape (m, d), optional
        By default, `X`. If both are DataFrames, their columns are matched by name.
    metric : {"coincidence", "multiset_jaccard", "interiority", "uniform"}
        The first three measure relative differences, so they depend on the origin.
    strictness : float
        The exponent of J. Above 1, coincidence decreases faster as rows differ. Only coincidence
        accepts it.
    delta : float
        Regularises J near the origin. It has the units of the data: use about the L1 norm of a
        row of pure noise, or 0. Interiority and uniform do not accept it.
    n_jobs : int, optional
        The maximum number of threads. By default, one for each CPU that the process may use.

    Returns
    -------
    ndarray of shape (n, m)

    Examples
    --------
    >>> similarity([[3, 1, 4]], [[2, 2, 1]]) * 45
    array([[16.]])
    """
    index = find_similarity_index(metric)
    assert index.kernel is not None  # every similarity index has one
    strictness, delta = validate_parameters(index, strictness, delta)
    parameters = make_kernel_parameters(index.kernel, strictness, delta, as_dissimilarity=False)
    check_jobs(n_jobs)

    rows = validate_rows(X, sparse=True)
    if Y is None or Y is X:
        return evaluate_kernel(parameters, TransformedRows(rows), None, n_jobs)
    other_rows = validate_rows(align_columns(Y, X, "Y"), "Y", sparse=True)
    if other_rows.shape[1] != rows.shape[1]:
        raise ValueError(f"X has {rows.shape[1]} columns and Y has {other_rows.shape[1]}")
    return evaluate_kernel(parameters, TransformedRows(rows), TransformedRows(other_rows), n_jobs)
