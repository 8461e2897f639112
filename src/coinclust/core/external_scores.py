"""Scores of a clustering against known classes: the paper's accuracy α, and standard indices."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coinclust.core.arrays import Floats, Ints
from coinclust.core.validation import align_columns, align_rows, encode_labels

#: The keys of `agreement`, and their display names.
SCORE_TITLES = {
    "alpha": "Accuracy α",
    "purity": "Purity",
    "rand": "Rand index",
    "adjusted_rand": "Adjusted Rand index",
    "pair_f_measure": "Pair F-measure",
    "jaccard": "Jaccard",
    "dice": "Dice",
    "fowlkes_mallows": "Fowlkes–Mallows",
    "mutual_information": "Mutual information (nats)",
    "v_measure": "V-measure",
    "chi_index": "Chi index",
    "variation_of_information": "Variation of information (nats)",
}
LOWER_IS_BETTER = ("variation_of_information",)


class ContingencyTable(NamedTuple):
    """The nonzero cells of a contingency table in coordinate format, in row-major order."""

    rows: Ints
    columns: Ints
    counts: Ints


def compute_contingency_table(row_labels: Ints, column_labels: Ints) -> ContingencyTable:
    """Count each pair of non-negative labels that occurs, in memory linear in their number."""
    column_count = column_labels.max(initial=0) + 1
    cells, counts = np.unique(row_labels * column_count + column_labels, return_counts=True)
    return ContingencyTable(cells // column_count, cells % column_count, counts)


def relabel_noise_as_singletons(labels: Ints) -> Ints:
    """Replace each negative label by a unique negative label."""
    return np.where(labels < 0, -1 - np.arange(len(labels)), labels)


def alpha(truth: ArrayLike, labels: ArrayLike) -> Any:
    """Return the paper's accuracy: the Jaccard index of two co-membership matrices.

    Entry (i, j) of such a matrix is 1 if rows i and j share a label, the diagonal included. The
    matrices are never built. The score is 1 for the same partition under any relabelling. It is
    not adjusted for chance: with two equal classes, random labels score about 1/3 and a single
    cluster scores 1/2.

    Parameters
    ----------
    truth, labels : array-like of shape (n,), or stacks of shape (T, n)
        The classes and the clusters, of any type. -1 is an ordinary label.

    Returns
    -------
    float, or ndarray of shape (T,)

    Examples
    --------
    >>> alpha([0, 0, 0, 1, 1], ["a", "a", "b", "b", "b"]) == 9 / 17
    True
    """
    classes, clusters = _encode_partitions(truth, labels, stack=True)
    intersection = _count_co_members(classes * (clusters.max() + 1) + clusters)
    union = _count_co_members(classes) + _count_co_members(clusters) - intersection
    score = intersection / union
    return score if score.ndim else float(score)


def chi_index(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return the chi index of Luna-Romera et al., from 0 for independence to 2 at best.

    The contingency table is normalised so that each class sums to 1, and separately so that each
    cluster does. With ``a`` and ``b`` their chi-squared statistics, each divided by its maximum
    possible value, the index is ``a + b - |a - b|``. It is 0 for one class or one cluster. Like
    purity, it does not penalise splitting a class into pure clusters.

    Parameters
    ----------
    truth, labels : array-like of shape (n,)
        The classes and the clusters, of any type. -1 is an ordinary label.

    Returns
    -------
    float

    Examples
    --------
    >>> chi_index([0, 0, 1, 1], ["a", "a", "b", "b"]), chi_index([0, 0, 1, 1], [0, 1, 0, 1])
    (2.0, 0.0)
    """
    return _compute_chi_index(compute_contingency_table(*_encode_partitions(truth, labels)))


def variation_of_information(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return Meila's distance between two partitions, ``H(truth | labels) + H(labels | truth)``.

    Parameters
    ----------
    truth, labels : array-like of shape (n,)
        The classes and the clusters, of any type. -1 is an ordinary label.

    Returns
    -------
    float
        In nats, from 0 for the same partition to at most log(n).

    Examples
    --------
    >>> round(variation_of_information([0, 0, 1, 1], [0, 0, 0, 0]), 3)  # log 2
    0.693
    """
    table = compute_contingency_table(*_encode_partitions(truth, labels))
    return _compute_variation_of_information(table)


def agreement(truth: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """Return twelve scores of a clustering against known classes.

    Higher is better, except for the variation of information. Memory is linear in the number of
    rows, and no score is estimated from a sample.

    Parameters
    ----------
    truth, labels : array-like of shape (n,)
        The classes and the clusters, of any type. -1 is an ordinary label.

    Returns
    -------
    dict
        ``alpha``, ``purity``, ``rand``, ``adjusted_rand``, ``pair_f_measure``, ``jaccard``,
        ``dice``, ``fowlkes_mallows``, ``mutual_information`` (in nats), ``v_measure``,
        ``chi_index`` and ``variation_of_information`` (in nats). The F-measure weights precision
        and recall equally, so it equals the Dice index.

    Examples
    --------
    >>> agreement([0, 0, 0, 1, 1], [0, 0, 1, 1, 1])["purity"]
    0.8
    """
    from scipy.sparse import csr_array
    from sklearn import metrics

    classes, clusters = _encode_partitions(truth, labels)
    table = compute_contingency_table(classes, clusters)
    matrix = csr_array((table.counts, (table.rows, table.columns)))
    pair_counts = metrics.cluster.pair_confusion_matrix(classes, clusters)
    intersection = int(pair_counts[1, 1])
    union = int(pair_counts.sum() - pair_counts[0, 0])
    jaccard = intersection / union if union else 1.0
    dice = 2 * jaccard / (1 + jaccard)
    scores = {
        "alpha": alpha(classes, clusters),
        "purity": matrix.max(axis=0).sum() / len(classes),
        "rand": metrics.rand_score(classes, clusters),
        "adjusted_rand": metrics.adjusted_rand_score(classes, clusters),
        "pair_f_measure": dice,
        "jaccard": jaccard,
        "dice": dice,
        "fowlkes_mallows": metrics.fowlkes_mallows_score(classes, clusters),
        "mutual_information": metrics.mutual_info_score(None, None, contingency=matrix),
        "v_measure": metrics.v_measure_score(classes, clusters),
        "chi_index": _compute_chi_index(table),
        "variation_of_information": _compute_variation_of_information(table),
    }
    return {name: float(scores[name]) for name in SCORE_TITLES}


def _encode_partitions(
    truth: ArrayLike, labels: ArrayLike, *, stack: bool = False
) -> tuple[Ints, Ints]:
    """Return both arguments as integer codes of one shape, aligned if both are pandas objects."""
    classes = encode_labels(truth, "truth")
    labels = align_rows(labels, truth, "labels", "truth")
    if classes.ndim == 2:  # the samples of a stack are its columns
        labels = align_columns(labels, truth, "labels", "truth")
    clusters = encode_labels(labels, "labels")
    if classes.shape != clusters.shape:
        raise ValueError(f"truth has the shape {classes.shape} and labels {clusters.shape}")
    if classes.ndim != 1 and not stack:
        raise ValueError(f"truth must have one label for each row, not the shape {classes.shape}")
    return classes, clusters


def _count_co_members(codes: Ints) -> Any:
    """Count the ordered pairs (i, j) with equal codes along the last axis, including i = j.

    That is the sum of the squared group sizes, and s² is the sum of the first s odd numbers.
    """
    indices = np.arange(codes.shape[-1])
    starts_group = np.diff(np.sort(codes), prepend=-1) != 0
    group_starts = np.maximum.accumulate(np.where(starts_group, indices, 0), axis=-1)
    return (2 * (indices - group_starts) + 1).sum(axis=-1)


def _normalise_counts(counts: Ints, groups: Ints) -> Floats:
    """Divide each cell's count by the total of its group, which is its row or its column."""
    return counts / np.bincount(groups, counts)[groups]


def _compute_variation_of_information(table: ContingencyTable) -> float:
    row_fractions = _normalise_counts(table.counts, table.rows)
    column_fractions = _normalise_counts(table.counts, table.columns)
    return float(np.average(np.log(1 / row_fractions / column_fractions), weights=table.counts))


def _compute_chi_index(table: ContingencyTable) -> float:
    # scipy.stats.chi2_contingency requires a dense table, whose size can be quadratic in n.
    max_phi_squared = min(len(np.unique(table.rows)), len(np.unique(table.columns))) - 1
    if max_phi_squared == 0:
        return 0.0
    phi_squared = min(
        _compute_phi_squared(table.rows, table.columns, table.counts),
        _compute_phi_squared(table.columns, table.rows, table.counts),
    )
    return 2 * float(np.clip(phi_squared / max_phi_squared, 0, 1))


def _compute_phi_squared(rows: Ints, columns: Ints, counts: Ints) -> float:
    """Return chi-squared divided by the table's total, after normalising each row to sum to 1."""
    fractions = _normalise_counts(counts, rows)
    column_totals = np.bincount(columns, fractions)
    # In this form of the statistic, empty cells contribute nothing.
    return (fractions * fractions / column_totals[columns]).sum() - 1
