"""Arranging a table for display: seriation for the heat map, and principal coordinates."""

from typing import NamedTuple

import numpy as np

from coinclust.core import (
    Floats,
    Ints,
    Rows,
    columnwise,
    compute_band_starts,
    compute_leaf_order,
    compute_linkage,
    compute_max_magnitude,
    convert_to_dense,
    make_tree_settings,
    rowwise,
)

MAX_MAGNITUDE = 1e290  # sums, and matplotlib, overflow on larger values

_MAX_SHOWN_COLUMNS = 50  # as many as can be labelled legibly
_MAX_MARKED_CLUSTERS = 40  # whose markers are shown
_MAX_CORRELATION_ROWS = 2000  # enough to estimate the correlations of the columns
_MAX_FULL_EIGEN_ROWS = 100  # for more, computing only two eigenvectors is faster
_AXIS_NAMES = ["Principal coordinate 1", "Principal coordinate 2"]


class Seriation(NamedTuple):
    """A table in leaf order, reduced to the size of a heat map.

    Attributes
    ----------
    rows, columns
        The indices of all rows and of the displayed columns, in display order.
    band_starts, bands
        ``bands[i, j]`` is the mean of column ``columns[j]`` over `rows` from ``band_starts[i]`` up
        to the next start. In a small table, each band is one row.
    column_tree
        The linkage matrix of the displayed columns, whose leaf order is that of `columns`.
    is_square, is_standardised
        Whether the table holds dissimilarities, and whether `bands` are z-scores by column.
    """

    rows: Ints
    columns: Ints
    band_starts: Ints
    bands: Floats
    column_tree: Floats
    is_square: bool
    is_standardised: bool


def seriate(
    X: Rows,
    Z: Floats,
    labels: Ints,
    precomputed: bool,
    standardise: bool,
    aucs: Floats | None = None,
) -> Seriation:
    """Order the rows of a table by its tree, and select and order its columns.

    The columns of `precomputed` dissimilarities take the order of the rows. `aucs` is the AUC of
    each cluster and column, if it is already computed.
    """
    if compute_max_magnitude(X) > MAX_MAGNITUDE:
        X = rowwise.replace_entries(X, rowwise.get_entries(X).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))
    rows = compute_leaf_order(Z)
    band_starts = compute_band_starts(len(labels))
    band_of_row = np.searchsorted(band_starts, rows.argsort(), side="right") - 1
    if precomputed:
        columns = rows[band_starts]
        bands = columnwise.compute_group_means(X[:, columns], band_of_row)
        return Seriation(rows, columns, band_starts, bands, Z, True, False)

    columns = _select_columns(X, labels, aucs)
    values = X[:, columns]
    column_tree = _link_columns(values)
    order = compute_leaf_order(column_tree)
    bands = columnwise.compute_group_means(values, band_of_row)
    if standardise:
        unit = compute_max_magnitude(values)
        deviations = np.sqrt(columnwise.compute_variances(values / unit))
        bands = columnwise.divide(bands / unit - (values / unit).mean(axis=0), deviations)
    return Seriation(
        rows, columns[order], band_starts, bands[:, order], column_tree, False, standardise
    )


def _select_columns(X: Rows, labels: Ints, aucs: Floats | None) -> Ints:
    """Select the clusters' best markers round-robin, or without clusters the highest variances."""
    if X.shape[1] <= _MAX_SHOWN_COLUMNS:
        return np.arange(X.shape[1])
    if aucs is None and len(np.unique(labels)) > 1:
        sizes = np.bincount(labels[labels >= 0])
        cluster_count = min(_MAX_MARKED_CLUSTERS, np.count_nonzero(sizes))
        largest = np.argsort(-sizes, kind="stable")[:cluster_count]
        aucs = columnwise.compute_group_aucs(X, columnwise.encode_groups(labels, np.sort(largest)))
    if aucs is None:
        variances = columnwise.compute_variances(X / compute_max_magnitude(X))
        ranked = np.argsort(-variances, kind="stable")
    else:
        interleaved = np.argsort(-aucs, axis=1, kind="stable")[:, :_MAX_SHOWN_COLUMNS].T.ravel()
        ranked = np.array(list(dict.fromkeys(interleaved.tolist())))
    return np.sort(ranked[:_MAX_SHOWN_COLUMNS])


def _link_columns(X: Rows) -> Floats:
    """Return the average linkage of the columns, by the square root of 1 − their correlation."""
    profiles = convert_to_dense(X[:: X.shape[0] // _MAX_CORRELATION_ROWS + 1]).T
    profiles = rowwise.normalise_exponents(profiles)
    profiles -= profiles.mean(axis=1, keepdims=True)
    unit_vectors = rowwise.divide(profiles, np.sqrt(rowwise.sum_squares(profiles)))
    return compute_linkage(unit_vectors, make_tree_settings("average", "euclidean"))


class View(NamedTuple):
    """The two-dimensional `points` of a sample of the tree's `leaves`, and the axes' names."""

    leaves: Ints
    points: Floats
    axis_names: list[str]
    is_projection: bool


def compute_principal_coordinates(D: Floats) -> tuple[Floats, list[str]]:
    """Embed a square matrix of dissimilarities in two dimensions by classical scaling.

    Returns the points, and the name of each axis with its fraction of the squared dissimilarities.
    scikit-learn's `ClassicalMDS` is not used because it computes every eigenvector, and does not
    normalise `D` against overflow.
    """
    from scipy.sparse.linalg import eigsh

    unit = compute_max_magnitude(D)
    gram = np.square(D / unit)
    np.fill_diagonal(gram, 0)
    if not gram.any():
        return np.zeros((len(D), 2)), _AXIS_NAMES
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    gram *= -0.5
    if len(D) <= _MAX_FULL_EIGEN_ROWS:
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
    else:
        start = np.random.default_rng(0).normal(size=len(D))
        eigenvalues, eigenvectors = eigsh(gram, 2, which="LA", v0=start)
    eigenvalues = eigenvalues[[-1, -2]].clip(0)
    eigenvectors = eigenvectors[:, [-1, -2]]
    # The sign of an eigenvector is arbitrary, so its largest component is made positive.
    signs = np.sign(eigenvectors[np.abs(eigenvectors).argmax(axis=0), [0, 1]])
    points = eigenvectors * signs * np.sqrt(eigenvalues) * min(unit, MAX_MAGNITUDE)
    fractions = zip(_AXIS_NAMES, eigenvalues / gram.trace(), strict=True)
    return points, [f"{name} ({fraction:.0%})" for name, fraction in fractions]
