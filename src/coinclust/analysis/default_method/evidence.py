"""Testing points for clusters: against surrogates with one mode, and for valleys in density."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coinclust.analysis.default_method.cut_scores import find_pilot_clusters
from coinclust.analysis.default_method.embedding import (
    COMPONENT_COUNT,
    MAX_PILOT_ROWS,
    build_graph,
    choose_sphere_height,
    project_onto_sphere,
)
from coinclust.core import (
    Floats,
    Ints,
    columnwise,
    find_euclidean_neighbours,
    link_centroids,
    rowwise,
)

MIN_TEST_ROWS = 8  # with fewer, the test misses a quarter of even distant clusters
SURROGATE_COUNT = 10
#: The score from which clusters are reported. It is calibrated on benchmarks/one_cluster.py.
THRESHOLD = 2.0

_MAX_BLOCK_ROWS = 500  # blocks keep the time linear in the number of rows
_SMOOTHING_STEPS = 2
_MIN_DITHER_SHARE = 0.02  # of the variance; it corresponds to steps of a third of a deviation
_MIN_SHARE = 1e-9  # keeps the logarithm finite where clusters hold only equal points
_PEAK_DIVISOR = 4  # a column's peak is the middle of its densest quarter
# The surrogates only approximate a distribution, and more rows and columns expose the difference.
# So their deviation gets this much per square root of the row count, and twice that at full width.
_TOLERANCE = 0.0016
_PRIOR_EXPONENT = -0.75  # a cut into k clusters has the weight k to this power
# Of the density between two clusters to that at their centres. Equal normal clusters reach it at a
# distance of 3.2 deviations, and no log-concave distribution is below 1 but by chance.
_VALLEY_RATIO = 0.7
_VALLEY_MARGIN = 3  # between square roots of counts; about five standard errors


class Evidence(NamedTuple):
    """The evidence that a table has clusters.

    Attributes
    ----------
    score
        How far the spread within clusters is below the surrogates', in their standard deviations,
        on average over the cuts of the tree. It is not a p-value.
    has_valleys
        Whether the density falls between the clusters. A curved or skewed cloud has a high `score`
        without them.
    is_replicated
        Whether clusters that are found in some rows have significant valleys in the other rows.
    has_isolated_group
        Whether the neighbour graph isolates a group of rows, which may be too small for `score`.
    """

    score: float = 0
    has_valleys: bool = False
    is_replicated: bool = False
    has_isolated_group: bool = False

    @property
    def strength(self) -> str:
        """Return "none", "weak" or "strong"."""
        score = self.score * self.has_valleys
        if self.is_replicated or self.has_isolated_group or score >= 2 * THRESHOLD:
            return "strong"
        return "weak" if score >= THRESHOLD else "none"

    @property
    def has_clusters(self) -> bool:
        """Return whether the evidence exceeds that of nearly all tables with one cluster."""
        return self.strength != "none"


def assess_points(
    points: Floats,
    duplicates: Ints,
    has_valleys: bool | None = None,
    has_isolated_group: bool = False,
) -> Evidence:
    """Test dithered points. Unless `has_valleys` is given, it is that of their pilot clusters."""
    points = points[select_independent_rows(points, duplicates)]
    if len(points) < MIN_TEST_ROWS:
        return Evidence(has_isolated_group=has_isolated_group)
    if has_valleys is None:
        block = points[:MAX_PILOT_ROWS]
        has_valleys = detect_valleys(block, find_pilot_clusters(block, n_jobs=1))
    evidence = Evidence(score_evidence(points), has_valleys, False, has_isolated_group)
    if evidence.strength == "strong":
        return evidence
    return evidence._replace(is_replicated=_replicate_valley(points))


def _replicate_valley(points: Floats) -> bool:
    """Cluster some rows, and return whether the others have a significant valley between two.

    This detects what the surrogates miss in large tables: modes in a few of many directions. The
    two are the largest cluster and its nearest. Their rows are those of the Voronoi cell of their
    midpoint, which is convex, so that the selection itself creates no valley.
    """
    training, held_out = np.split(points, [min(len(points) // 2, MAX_PILOT_ROWS)])
    labels = find_pilot_clusters(training, n_jobs=1)
    if not labels.any():
        return False
    centres = columnwise.compute_group_means(training, labels)
    largest = centres[np.bincount(labels).argmax()]
    first, second, *others = centres[rowwise.sum_squares(centres - largest).argsort(kind="stable")]
    midpoint = (first + second) / 2
    for centre in others:
        held_out = held_out[(held_out - (centre + midpoint) / 2) @ (centre - midpoint) < 0]
    between, within = _count_along_axis(held_out, first, second)
    is_significant = math.sqrt(within) - math.sqrt(between) > _VALLEY_MARGIN
    return is_significant and between < _VALLEY_RATIO * within


def select_independent_rows(points: Floats, duplicates: Ints) -> Ints:
    """Return the indices of the rows to test, in a pseudorandom order.

    Equal rows share their index in `duplicates`. If dithering has hardly spread them, the columns
    are too finely graded for equality by chance, and a repeated record counts once.
    """
    rows = np.arange(len(points))
    _, firsts, indices = np.unique(duplicates, return_index=True, return_inverse=True)
    if len(firsts) < len(points):
        spread = np.square(points - points[firsts[indices]]).sum() / (len(points) - len(firsts))
        if spread < _MIN_DITHER_SHARE * points.var(axis=0).sum():
            rows = firsts
    return np.random.default_rng(0).permutation(rows)


def detect_valleys(points: Floats, labels: Ints) -> bool:
    """Return whether the density falls between each cluster and its nearest, on average."""
    if not labels.any():
        return False
    centres = columnwise.compute_group_means(points, labels)
    members = list_members(labels)
    counts = [
        _count_along_axis(points[np.append(members[own], members[other])], *centres[[own, other]])
        for own, (other,) in enumerate(find_euclidean_neighbours(centres, 1, n_jobs=1))
    ]
    between, within = np.sum(counts, axis=0)
    return bool(between < _VALLEY_RATIO * within)


def _count_along_axis(points: Floats, first: Floats, second: Floats) -> tuple[int, float]:
    """Project points on the line through two centres, and count them in three adjacent bins.

    Return the count midway between the centres, and the geometric mean of the counts around them.
    """
    axis = second - first
    positions = ((points - first) @ axis / (axis @ axis or 1)).round(9)
    counts, _ = np.histogram(positions, 3, (-0.25, 1.25))
    return int(counts[1]), math.sqrt(counts[0] * counts[2])


def list_members(labels: Ints) -> list[Ints]:
    """Return the indices of the rows with each label, from 0."""
    return np.split(labels.argsort(kind="stable"), np.bincount(labels).cumsum()[:-1])


def score_evidence(points: Floats) -> float:
    """Return the score of shuffled points, on average over equal blocks of them all."""
    if len(points) < MIN_TEST_ROWS:
        return 0.0
    rng = np.random.default_rng(0)
    points = points - points.mean(axis=0)
    height = choose_sphere_height(points)
    block_count = -(-len(points) // _MAX_BLOCK_ROWS)
    block_size = len(points) // block_count
    starts = np.linspace(0, len(points) - block_size, block_count).astype(int)
    blocks = [points[start : start + block_size] for start in starts]
    observed = np.mean([_compute_log_shares(block, height) for block in blocks], axis=0)
    generators = [generate_surrogates(block, rng) for block in blocks[:SURROGATE_COUNT]]
    expected = [
        _compute_log_shares(next(generators[index % block_count]), height)
        for index in range(SURROGATE_COUNT)
    ]
    tolerance = _TOLERANCE * math.sqrt(block_size) * (1 + points.shape[1] / COMPONENT_COUNT)
    deviations = np.std(expected, axis=0, ddof=1) + tolerance
    scores = (np.mean(expected, axis=0) - observed) / deviations
    weights = np.arange(2, len(scores) + 2) ** _PRIOR_EXPONENT
    return round(float(np.average(scores, weights=weights)), 6)


def _compute_log_shares(block: Floats, height: float) -> Floats:
    """Return the log share of the smoothed sum of squares within 2, 3, ... n / 2 clusters."""
    points = project_onto_sphere(block, height)
    Z = link_centroids(build_graph(points, n_jobs=1).smooth(points, _SMOOTHING_STEPS), n_jobs=1)
    sums = np.square(Z[:, 2]).cumsum()[::-1][: len(block) // 2]
    return np.log(sums[1:] / (sums[0] or 1) + _MIN_SHARE)


def generate_surrogates(X: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield tables from a Gaussian copula with the rank correlations of `X`, without end.

    Each column has the distribution of that of `X`, with any valley between two peaks filled in.
    """
    from scipy.special import ndtr, ndtri

    scores = np.empty(X.T.shape)
    quantiles = np.empty(X.T.shape)
    for column, values in enumerate(X.T):
        distinct, indices, copies = np.unique(values, return_inverse=True, return_counts=True)
        scores[column] = ndtri((copies.cumsum() - copies / 2) / len(X))[indices]
        quantiles[column] = make_unimodal(distinct, copies).repeat(copies)
    ranks = np.arange(len(X))
    while True:
        positions = ndtr(_rotate(scores, rng)) * len(X) - 0.5
        pairs = zip(positions, quantiles, strict=True)
        yield np.column_stack([np.interp(position, ranks, values) for position, values in pairs])


def _rotate(columns: Floats, rng: np.random.Generator) -> Floats:
    """Mix the rows by a random rotation, which keeps the covariance of normal columns exactly.

    Shifting the phases of their Fourier transform is such a rotation, and needs no n × n matrix.
    """
    row_count = columns.shape[1]
    spectrum = np.fft.rfft(columns[:, rng.permutation(row_count)])
    free = slice(1, (row_count + 1) // 2)  # the other terms must stay real
    spectrum[:, free] *= np.exp(2j * np.pi * rng.random(free.stop - free.start))
    return np.fft.irfft(spectrum, row_count)


def make_unimodal(distinct: Floats, copies: Ints) -> Floats:
    """Move a column's distinct values, so that their density only falls away from its peak.

    The spacing per row is the inverse of the density. This is Grenander's estimate, on each side.
    """
    from scipy.optimize import isotonic_regression

    values = distinct.repeat(copies)
    span = max(len(values) // _PEAK_DIVISOR, 1)
    densest = (values[span:] - values[:-span]).argmin()
    peak = np.searchsorted(distinct, values[densest + span // 2])

    rows_between = (copies[1:] + copies[:-1]) / 2
    spacing = np.diff(distinct) / rows_between
    for side, increasing in ((slice(None, peak), False), (slice(peak, None), True)):
        if len(spacing[side]) > 1:
            fit = isotonic_regression(
                spacing[side], weights=rows_between[side], increasing=increasing
            )
            spacing[side] = fit.x
    return distinct[0] + np.append(0, (spacing * rows_between).cumsum())
