"""The scikit-learn estimator, and its assignment of new rows to clusters."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from coinclust.core.agglomerative_linkage import linkage
from coinclust.core.arrays import Floats, Ints, Rows, compute_max_magnitude, is_sparse
from coinclust.core.cuts import cut, suggest_clusters
from coinclust.core.dissimilarity import iterate_dissimilarities
from coinclust.core.metrics import (
    EUCLIDEAN,
    MetricLike,
    TreeSettings,
    is_precomputed_name,
    make_tree_settings,
)
from coinclust.core.trees import compute_leaf_offsets, compute_leaf_order, get_node_sizes
from coinclust.core.validation import (
    align_axis,
    align_square,
    get_axis_labels,
    is_default_index,
    validate_count,
    validate_rows,
)


class SimilarityClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Agglomerative clustering by the coincidence similarity, or any metric of `linkage`.

    The data is not rescaled. For columns in different units, precede this with a `StandardScaler`
    in a pipeline; leave counts and abundances unscaled.

    Parameters
    ----------
    n_clusters : int or None
        With None, the tree is cut at `height` if that is given, and otherwise at the best
        candidate of `suggest_clusters`.
    method, metric, strictness, delta, n_jobs
        See `linkage`.
    height : float, optional
        See `cut`. It requires ``n_clusters=None``.
    min_size : int
        Rows of smaller branches get the label -1.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        The cluster of each row.
    linkage_ : ndarray of shape (n - 1, 4)
        The full tree, as SciPy's linkage matrix.
    n_clusters_ : int
        The number of clusters found.

    Examples
    --------
    >>> model = SimilarityClustering(2).fit([[1], [2], [100], [125]])
    >>> model.labels_, model.predict([[3], [60]])
    (array([0, 0, 1, 1]), array([0, 1]))
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        method: str = "average",
        metric: MetricLike | None = None,
        strictness: float = 1.0,
        delta: float = 0.0,
        height: float | None = None,
        min_size: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.metric = metric
        self.strictness = strictness
        self.delta = delta
        self.height = height
        self.min_size = min_size
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed_name(self.metric)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _validate_input(self, X: ArrayLike, reset: bool) -> Rows:
        # `validate_rows` checks for NaN instead, because its error gives the row and column.
        array = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
        )
        return validate_rows(array, sparse=not is_precomputed_name(self.metric))

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Build the tree of the rows of `X`, and cut it.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            With ``metric="precomputed"``, a dense square matrix of dissimilarities.
        y : object
            Ignored.

        Returns
        -------
        self
        """
        is_precomputed = is_precomputed_name(self.metric)
        if is_precomputed:
            X = align_square(X)
        rows = self._validate_input(X, reset=True)
        self._columns = get_axis_labels(X, axis=1)
        if is_precomputed and self._columns is not None and is_default_index(self._columns):
            self._columns = get_axis_labels(X)
        n_clusters = self.n_clusters
        if n_clusters is not None:
            validate_count(n_clusters, f"with n_samples={rows.shape[0]}, n_clusters", rows.shape[0])
            if self.height is not None:
                raise ValueError("a cut by height requires n_clusters=None")
        settings = make_tree_settings(self.method, self.metric, self.strictness, self.delta)

        Z = linkage(rows, settings.method, **settings.metric_keywords, n_jobs=self.n_jobs)
        if n_clusters is None and self.height is None:
            n_clusters = suggest_clusters(Z, min_size=self.min_size)[0].n_clusters
        self.linkage_ = Z
        self.labels_ = cut(Z, n_clusters, height=self.height, min_size=self.min_size)
        self.n_clusters_ = int(self.labels_.max()) + 1
        self._max_height = np.inf if self.height is None else self.height
        self._assigner = _ClusterAssigner(rows, Z, self.labels_, settings)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """Assign each new row to its nearest cluster, by the linkage method of `fit`.

        Weighted linkage is treated as average linkage. The prediction for a training row can
        differ from its label, since agglomeration never undoes a merge.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            With ``metric="precomputed"``, the dissimilarities to the training rows, of shape
            (m, n). The columns of a DataFrame are matched by name to those given to `fit`.

        Returns
        -------
        ndarray of shape (m,)
            If `height` was given, -1 for a row that would merge with its nearest cluster above it.
        """
        check_is_fitted(self)
        X = align_axis(X, self._columns, "X", "the columns given to fit", axis=1)
        rows = self._validate_input(X, reset=False)
        if not self.n_clusters_:
            return np.full(rows.shape[0], -1)
        return self._assigner.assign_rows(rows, self.n_jobs, self._max_height)


class _ClusterAssigner:
    """Computes the height at which a new row would merge with each cluster of a cut of `Z`.

    `references` holds the clustered rows sorted by cluster, or their indices if the metric is
    precomputed, or the centroids for Ward's method on dense Euclidean rows. For Ward's method,
    `variances` holds half the mean squared dissimilarity among each cluster's references, divided
    by `scale` squared.
    """

    def __init__(self, X: Rows, Z: Floats, labels: Ints, settings: TreeSettings) -> None:
        members = labels.argsort(kind="stable")[np.count_nonzero(labels < 0) :]
        sizes = np.bincount(labels[members])
        self.settings = settings
        self.sizes = self.reference_counts = sizes
        self.references: Rows = members if settings.metric.is_precomputed else X[members]
        self.variances = np.zeros(len(sizes))
        self.scale = compute_max_magnitude(np.append(Z[:, 2], 0))
        is_ward = settings.method == "ward"
        if is_ward and settings.metric is EUCLIDEAN and not is_sparse(X) and len(sizes):
            sums = np.add.reduceat(self.references, sizes.cumsum() - sizes)
            self.references = sums / sizes[:, np.newaxis]
            self.reference_counts = np.ones_like(sizes)
        elif is_ward:
            self.variances = _compute_sums_of_squares(Z, labels, self.scale) / sizes

    def assign_rows(self, rows: Rows, n_jobs: int | None, max_height: float) -> Ints:
        """Return each row's nearest cluster, or -1 if they would merge above `max_height`."""
        labels = np.empty(rows.shape[0], np.int64)
        for batch, D in iterate_dissimilarities(rows, self.references, self.settings, n_jobs):
            heights = self._compute_merge_heights(D)
            labels[batch] = np.where(heights.min(axis=1) > max_height, -1, heights.argmin(axis=1))
        return labels

    def _compute_merge_heights(self, D: Floats) -> Floats:
        """Reduce the dissimilarities to each cluster's references to the height of a merge."""
        counts = self.reference_counts
        starts = counts.cumsum() - counts
        method = self.settings.method
        if method == "single":
            return np.minimum.reduceat(D, starts, axis=1)
        if method == "complete":
            return np.maximum.reduceat(D, starts, axis=1)
        if method != "ward":
            return np.add.reduceat(D, starts, axis=1) / counts
        ward_factors = np.sqrt(2 * self.sizes / (self.sizes + 1))
        if (counts == 1).all():  # centroids, whose variance is 0
            return D * ward_factors
        scales = np.maximum(D.max(axis=1, keepdims=True), self.scale)  # so that no square overflows
        mean_squares = np.add.reduceat(np.square(D / scales), starts, axis=1) / counts
        squares = mean_squares - self.variances * np.square(self.scale / scales)
        # A non-Euclidean metric can make these negative. The signed root preserves their order.
        return np.sign(squares) * np.sqrt(np.abs(squares)) * ward_factors * scales


def _compute_sums_of_squares(Z: Floats, labels: Ints, scale: float) -> Floats:
    """Return each cluster's sum of squares, which is half the sum of its squared Ward heights."""
    n = len(labels)
    leaf_labels = labels[compute_leaf_order(Z)]
    first = compute_leaf_offsets(Z)[n:]
    last = first + get_node_sizes(Z)[n:] - 1
    clusters = leaf_labels[first]
    is_within_cluster = (clusters == leaf_labels[last]) & (clusters >= 0)
    half_squares = np.square(Z[is_within_cluster, 2] / scale) / 2
    return np.bincount(clusters[is_within_cluster], half_squares, labels.max() + 1).astype(float)
