"""Column-wise arithmetic on dense and sparse matrices.

`groups` assigns each row a group index from 0, or -1 for a row that is in no group.
"""

import numpy as np

from coinclust.core import rowwise
from coinclust.core.arrays import Floats, Ints, Rows, convert_to_dense, is_sparse

_RANK_BATCH_SIZE = 4_000_000  # entries; ranking makes several copies of a batch


def compute_min_max(X: Rows) -> tuple[Floats, Floats]:
    """Return the minimum and the maximum of each column."""
    if is_sparse(X):
        return rowwise.compute_min_max(X.T.tocsr())
    return X.min(axis=0), X.max(axis=0)


def divide(X: Rows, divisors: Floats) -> Rows:
    """Divide each column by its divisor. A column whose divisor is 0 is unchanged."""
    divisors = np.where(divisors == 0, 1, divisors)
    if is_sparse(X):
        return rowwise.replace_entries(X, X.data / divisors[X.indices])
    return X / divisors


def multiply(X: Rows, factors: Floats) -> Rows:
    """Multiply each column by its factor."""
    if not is_sparse(X):
        return np.multiply(X, factors, order="C")
    product = rowwise.replace_entries(X, X.data * factors[X.indices])
    product.eliminate_zeros()
    product.sort_indices()
    return product


def compute_medians(X: Floats) -> Floats:
    """Return the median of each column."""
    # Halving is exact, and keeps the sum of the two middle values from overflowing.
    return np.median(np.divide(X.T, 2, order="C"), axis=1, overwrite_input=True) * 2


def compute_variances(X: Rows) -> Floats:
    """Return the variance of each column. The squares of the values must not overflow."""
    if not is_sparse(X):
        return X.var(axis=0)
    row_count, column_count = X.shape
    means = np.bincount(X.indices, X.data, column_count) / row_count
    squares = np.bincount(X.indices, np.square(X.data - means[X.indices]), column_count)
    zero_counts = row_count - np.bincount(X.indices, minlength=column_count)
    return (squares + zero_counts * means**2) / row_count


def encode_groups(labels: Ints, group_labels: Ints) -> Ints:
    """Return the index of each label in the sorted `group_labels`, or -1 if it is absent."""
    return np.where(np.isin(labels, group_labels), np.searchsorted(group_labels, labels), -1)


def compute_group_means(X: Rows, groups: Ints) -> Floats:
    """Return the mean row of each group."""
    from scipy.sparse import csr_array

    rows = np.flatnonzero(groups >= 0)
    weights = 1 / np.bincount(groups[rows])[groups[rows]]  # an unweighted sum could overflow
    shape = (groups.max() + 1, len(groups))
    return convert_to_dense(csr_array((weights, (groups[rows], rows)), shape) @ X)


def compute_group_and_rest_means(X: Rows, groups: Ints) -> tuple[Floats, Floats]:
    """Return the mean row of each group, and the mean of all rows outside that group."""
    group_count = groups.max() + 1
    all_groups = np.where(groups < 0, group_count, groups)
    fractions = np.bincount(all_groups)[:, np.newaxis] / len(groups)
    means = compute_group_means(X, all_groups)
    weighted_means = means * fractions
    # Prefix and suffix sums, because subtracting a group from the total could cancel.
    rest_sums = np.zeros_like(weighted_means)
    rest_sums[1:] += weighted_means[:-1].cumsum(axis=0)
    rest_sums[:-1] += weighted_means[:0:-1].cumsum(axis=0)[::-1]
    return means[:group_count], (rest_sums / (1 - fractions))[:group_count]


def compute_group_aucs(X: Rows, groups: Ints) -> Floats:
    """Return, by group and column, the probability that a member's value exceeds a non-member's.

    This is the Mann-Whitney U statistic divided by the number of pairs; a tie counts as 1/2.
    Ranks are multiples of 1/2, so their sums are exact.
    """
    from scipy.sparse import csr_array

    row_count, column_count = X.shape
    rows = np.flatnonzero(groups >= 0)
    shape = (groups.max() + 1, row_count)
    membership = csr_array((np.ones(len(rows)), (groups[rows], rows)), shape)
    sizes = membership.sum(axis=1)[:, np.newaxis]
    batch_size = max(_RANK_BATCH_SIZE * column_count // max(X.size, 1), 1)
    aucs = []
    for start in range(0, column_count, batch_size):
        columns = X[:, start : start + batch_size].T
        columns = columns.tocsr() if is_sparse(X) else np.ascontiguousarray(columns)
        ranks = rowwise.compute_ranks(columns)
        rank_sums = convert_to_dense(membership @ ranks.T)
        expected_sums = sizes * rowwise.sum_values(ranks) / row_count
        aucs.append(0.5 + (rank_sums - expected_sums) / (sizes * (row_count - sizes)))
    return np.hstack(aucs)
