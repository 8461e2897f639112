"""Scores that need no known classes: separation, AUCC, bootstrap stability and Hopkins."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coinclust.core import columnwise, rowwise
from coinclust.core.agglomerative_linkage import linkage
from coinclust.core.arrays import Floats, Ints, Rows, compute_max_magnitude, is_sparse, sample_rows
from coinclust.core.cuts import count_large_clusters, cut
from coinclust.core.dissimilarity import compute_dissimilarities, convert_to_square
from coinclust.core.external_scores import compute_contingency_table
from coinclust.core.messages import RowsError
from coinclust.core.metrics import MetricLike, TreeSettings, make_tree_settings
from coinclust.core.resources import open_progress_bar, require_memory
from coinclust.core.validation import align_rows, validate_count, validate_labels, validate_rows

_BYTES_PER_PAIR = 20  # the matrix, a score's copy or ranks of it, and some masks
_MIN_EXPONENT = -1000  # 2**1000 is still finite
_ROWS_PER_HOPKINS_SAMPLE = 10  # sampling a tenth keeps the distances nearly independent


def _validate_clustering(
    X: ArrayLike, labels: ArrayLike, settings: TreeSettings
) -> tuple[Rows, Ints]:
    """Return the rows, or the square matrix if it is precomputed, and their aligned labels."""
    rows = validate_rows(convert_to_square(X) if settings.metric.is_precomputed else X, sparse=True)
    return rows, validate_labels(align_rows(labels, X, "labels"), rows.shape[0])


def _sample_clustered_rows(clusters: Ints, sample_size: int, seed: int) -> Ints:
    """Return the sorted indices of at most `sample_size` rows that are not labelled -1."""
    members = np.flatnonzero(clusters >= 0)
    return members[sample_rows(len(members), validate_count(sample_size, "sample_size"), seed)]


def _is_trivial_partition(clusters: Ints) -> bool:
    """Return whether there is no pair within a cluster, or no pair between clusters."""
    return not 1 < len(np.unique(clusters)) < len(clusters)


def _compute_sample_matrix(rows: Rows, sample: Ints, settings: TreeSettings) -> Floats:
    """Return a new square dissimilarity matrix for the sorted row indices `sample`."""
    byte_count = _BYTES_PER_PAIR * len(sample) ** 2
    require_memory(byte_count, f"A sample of {len(sample):,} rows", "Lower sample_size.")
    if settings.metric.is_precomputed:
        return rows[np.ix_(sample, sample)]
    points = rows if len(sample) == rows.shape[0] else rows[sample]
    try:
        return compute_dissimilarities(points, points, settings)
    except RowsError as error:  # report indices into X
        raise RowsError(error.problem, sample[error.rows].tolist(), error.advice) from None


# Silhouette, Dunn and Davies-Bouldin


class Separation(NamedTuple):
    """The result of `separation`. A score is NaN where it is undefined, as for one cluster."""

    silhouette: float
    dunn: float
    davies_bouldin: float
    sample_size: int | None


def separation(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: MetricLike = "coincidence",
    strictness: float = 1.0,
    delta: float = 0.0,
    sample_size: int = 3000,
    seed: int = 0,
) -> Separation:
    """Return the silhouette, the Dunn index and the Davies-Bouldin index of a clustering.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The observations, or precomputed dissimilarities.
    labels : array-like of n integers
        Rows labelled -1 are excluded.
    metric, strictness, delta
        As in `linkage`, for the silhouette and the Dunn index.
    sample_size, seed : int
        With more than `sample_size` rows, those two are estimated from a seeded sample.

    Returns
    -------
    Separation
        ``silhouette`` ranges from -1 to 1. ``dunn`` is the minimum dissimilarity between clusters
        divided by the maximum within one; a sample overestimates it. For both, higher is better.
        ``davies_bouldin`` is Euclidean by definition, uses all rows, and is better when lower.
        ``sample_size`` is None unless a sample was taken.
    """
    from sklearn.metrics import silhouette_score

    settings = make_tree_settings("average", metric, strictness, delta)
    rows, clusters = _validate_clustering(X, labels, settings)
    sample = _sample_clustered_rows(clusters, sample_size, seed)
    size_if_sampled = len(sample) if len(sample) < np.count_nonzero(clusters >= 0) else None
    if _is_trivial_partition(clusters[sample]):
        return Separation(np.nan, np.nan, np.nan, size_if_sampled)

    D = _compute_sample_matrix(rows, sample, settings)
    np.fill_diagonal(D, 0)
    dunn = _compute_dunn(D, clusters[sample])
    np.maximum(D, 0, out=D)  # scikit-learn rejects values that are negative through rounding
    silhouette = silhouette_score(D, clusters[sample], metric="precomputed")

    davies_bouldin = np.nan
    # Its memory is quadratic in the number of clusters.
    if not settings.metric.is_precomputed and len(np.unique(clusters)) <= sample_size:
        davies_bouldin = _compute_davies_bouldin(rows, clusters)
    return Separation(float(silhouette), dunn, davies_bouldin, size_if_sampled)


def _compute_dunn(D: Floats, clusters: Ints) -> float:
    is_same_cluster = clusters[:, None] == clusters
    min_between = D.min(where=~is_same_cluster, initial=np.inf)
    max_within = D.max(where=is_same_cluster, initial=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(min_between / max_within)


def _compute_davies_bouldin(rows: Rows, clusters: Ints) -> float:
    # scikit-learn returns 0 for clusters that are small relative to their distance from the origin.
    from scipy.spatial.distance import cdist

    minima, maxima = rowwise.compute_min_max(rows)
    _, exponent = np.frexp(np.maximum(maxima, -minima)[clusters >= 0].max())
    order = np.argsort(clusters, kind="stable")[np.count_nonzero(clusters < 0) :]
    centroids = []
    scatters = []
    for members in np.split(order, np.flatnonzero(np.diff(clusters[order])) + 1):
        points = rows[members]
        points *= 2.0 ** -int(max(exponent, _MIN_EXPONENT))  # so that no square overflows
        centroids.append(points.mean(axis=0))
        scatters.append(_compute_centroid_distances(centroids[-1], points).mean())
    distances = cdist(centroids, centroids)
    distances[distances == 0] = np.inf  # excludes each cluster's pair with itself
    return float((np.add.outer(scatters, scatters) / distances).max(axis=1).mean())


def _compute_centroid_distances(centroid: Floats, points: Rows) -> Floats:
    from scipy.spatial.distance import cdist

    if not is_sparse(points):
        return cdist([centroid], points)
    # Start from the squared distance of a zero row, and correct the term of each stored entry.
    coordinates = centroid[points.indices]
    corrections = np.square(points.data - coordinates) - np.square(coordinates)
    squares = np.square(centroid).sum() + rowwise.reduce_entries(np.add, points, corrections)
    return np.sqrt(np.maximum(squares, 0))


# Area under the ROC curve


def aucc(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: MetricLike = "coincidence",
    strictness: float = 1.0,
    delta: float = 0.0,
    sample_size: int = 3000,
    seed: int = 0,
) -> float:
    """Return the area under the ROC curve for clustering, of Jaskowiak, Costa and Campello.

    It is the probability that a pair of rows within a cluster is less dissimilar than a pair
    between clusters. A tie counts as 1/2.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The observations, or precomputed dissimilarities.
    labels : array-like of n integers
        Rows labelled -1 are excluded.
    metric, strictness, delta
        As in `linkage`.
    sample_size, seed : int
        With more than `sample_size` rows, it is estimated from a seeded sample, to bound memory.

    Returns
    -------
    float
        1 at best, 0.5 for random labels, and NaN if either kind of pair is absent.

    Examples
    --------
    >>> aucc([[0], [1], [3], [7]], [0, 0, 1, 1], metric="euclidean")
    0.75
    """
    settings = make_tree_settings("average", metric, strictness, delta)
    rows, clusters = _validate_clustering(X, labels, settings)
    sample = _sample_clustered_rows(clusters, sample_size, seed)
    if _is_trivial_partition(clusters[sample]):
        return np.nan

    D = _compute_sample_matrix(rows, sample, settings)
    is_same_cluster = clusters[sample, None] == clusters[sample]
    within = D[np.triu(is_same_cluster, 1)]
    between = D[np.triu(~is_same_cluster, 1)]
    within.sort()
    between.sort()  # only for the cache locality of the searches
    less = np.searchsorted(within, between, side="left").sum(dtype=float)
    less_or_equal = np.searchsorted(within, between, side="right").sum(dtype=float)
    return float((less + less_or_equal) / (2 * len(within) * len(between)))


# Bootstrap stability


def stability(
    X: ArrayLike,
    labels: ArrayLike,
    method: str = "average",
    *,
    metric: MetricLike | None = None,
    strictness: float = 1.0,
    delta: float = 0.0,
    min_size: int = 1,
    n_resamples: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Floats:
    """Return each cluster's bootstrap stability, from 0 to 1.

    Each resample draws n rows with replacement, clusters the distinct ones into as many clusters
    as `labels` has, and scores each original cluster by the Jaccard index of its best match. The
    result is the mean over all resamples. As in R's `clusterboot`, a resample that draws no row
    of a cluster scores 0, so a single outlier scores about 0.63. Above about 0.85 a cluster is
    stable, and below about 0.6 it is unreliable.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The observations, or precomputed dissimilarities.
    labels : array-like of n integers
        The result of `cut`.
    method, metric, strictness, delta, n_jobs, progress
        The arguments that were passed to `linkage`.
    min_size : int
        The argument that was passed to `cut`. It is scaled to the size of each resample.
    n_resamples : int
        Each resample costs about 0.4 of one `linkage` call.
    seed : int
        The seed of the resampling.

    Returns
    -------
    ndarray of shape (max(labels) + 1,)
        NaN for a label that no row has.
    """
    settings = make_tree_settings(method, metric, strictness, delta)
    rows, clusters = _validate_clustering(X, labels, settings)
    min_size = validate_count(min_size, "min_size")
    n_resamples = validate_count(n_resamples, "n_resamples")

    def build_tree(sample: Ints) -> Floats:
        resample = rows[np.ix_(sample, sample)] if settings.metric.is_precomputed else rows[sample]
        return linkage(resample, method, **settings.metric_keywords, n_jobs=n_jobs)

    return compute_bootstrap_stability(build_tree, clusters, min_size, n_resamples, seed, progress)


def compute_bootstrap_stability(
    build_tree: Callable[[Ints], Floats],
    clusters: Ints,
    min_size: int,
    n_resamples: int,
    seed: int,
    progress: bool,
) -> Floats:
    """Compute `stability` for any `build_tree`, which maps row indices to a linkage matrix."""
    n = len(clusters)
    label_count = int(clusters.max()) + 1
    cluster_count = len(np.unique(clusters[clusters >= 0]))
    if not cluster_count:
        return np.empty(0)
    rng = np.random.default_rng(seed)
    jaccard_sums = np.zeros(label_count)
    with open_progress_bar(progress) as report:
        for completed in range(1, n_resamples + 1):
            sample = np.unique(rng.integers(n, size=n))
            scaled_min_size = round(min_size * len(sample) / n)
            resampled = _cut_resample(build_tree(sample), cluster_count, scaled_min_size)
            jaccard_sums += _compute_max_jaccard(clusters[sample], resampled, label_count)
            report("resampling", completed / n_resamples)
    return np.where(np.bincount(clusters[clusters >= 0]) > 0, jaccard_sums / n_resamples, np.nan)


def _cut_resample(Z: Floats, n_clusters: int, min_size: int) -> Ints:
    """Call `cut` with `n_clusters` and `min_size` clipped to what the tree allows."""
    min_size = min(max(min_size, 1), len(Z) + 1)
    max_clusters = int(count_large_clusters(Z, min_size).max())
    return cut(Z, min(n_clusters, max_clusters), min_size=min_size)


def _compute_max_jaccard(original: Ints, resampled: Ints, label_count: int) -> Floats:
    """Return each original cluster's largest Jaccard index with any resampled cluster."""
    is_clustered = (original >= 0) & (resampled >= 0)
    table = compute_contingency_table(original[is_clustered], resampled[is_clustered])
    original_sizes = np.bincount(original[original >= 0])[table.rows]
    resampled_sizes = np.bincount(resampled[resampled >= 0])[table.columns]
    unions = original_sizes + resampled_sizes - table.counts
    maxima = np.zeros(label_count)
    np.maximum.at(maxima, table.rows, table.counts / unions)
    return maxima


# Clustering tendency


def hopkins(X: ArrayLike, *, sample_size: int = 200, seed: int = 0) -> float:
    """Return the Hopkins statistic: about 0.5 for uniform data, and near 1 for aggregated data.

    It compares the Euclidean nearest-neighbour distances of sampled rows with those of as many
    uniform points in the bounding box of the data, each raised to the number of non-constant
    columns. A single Gaussian also scores high, so a high value does not prove there are clusters.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The observations.
    sample_size, seed : int
        The sample has a tenth of the rows, or `sample_size` if that is less.

    Returns
    -------
    float
        NaN if every column is constant.
    """
    from scipy.special import expit, logsumexp
    from sklearn.neighbors import NearestNeighbors

    rows = validate_rows(X, sparse=True)
    sample_size = validate_count(sample_size, "sample_size")
    minima, maxima = columnwise.compute_min_max(rows)
    rows = rows[:, np.flatnonzero(maxima > minima)]
    if not rows.shape[1]:
        return np.nan
    rows /= compute_max_magnitude(rows)
    if not is_sparse(rows):
        rows -= rows.mean(axis=0)
    n, d = rows.shape
    sample_size = min(sample_size, max(n // _ROWS_PER_HOPKINS_SAMPLE, 1))

    # A child stream, since the caller may have simulated the data from the same seed.
    (rng,) = np.random.default_rng(seed).spawn(1)
    sampled_points = rows[rng.choice(n, sample_size, replace=False)]
    uniform_points = rng.uniform(*columnwise.compute_min_max(rows), (sample_size, d))
    search = NearestNeighbors(algorithm="brute").fit(rows)
    sampled_distances, _ = search.kneighbors(sampled_points, 2)  # the nearest is the row itself
    uniform_distances, _ = search.kneighbors(uniform_points, 1)

    # u / (u + w) in log space, because the d-th powers can overflow or underflow.
    with np.errstate(divide="ignore"):
        log_uniform = logsumexp(d * np.log(uniform_distances[:, 0]))
        log_sampled = logsumexp(d * np.log(sampled_distances[:, 1]))
    return float(expit(log_uniform - log_sampled))
