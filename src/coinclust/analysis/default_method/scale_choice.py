"""Choosing between the default method's two scales: by column, or by each row's proportions."""

import numpy as np

from coinclust.analysis.default_method.canonical import (
    MAX_SPARSE_DENSITY,
    canonicalise,
    compute_totals,
)
from coinclust.analysis.default_method.embedding import reduce_table
from coinclust.analysis.default_method.evidence import (
    THRESHOLD,
    score_evidence,
    select_independent_rows,
)
from coinclust.analysis.scaling import SCALES, rescale
from coinclust.core import Rows, compute_max_magnitude, convert_to_dense, rowwise

BY_COLUMN = "asinh", "standardised with compressed tails, as the columns' units may differ"

_HALF_SUPPORT_COLUMNS = 6  # the proportions of few columns lose much, and have spurious gaps
_COUNT_LEVELS = 20  # distinct non-zero values: twice as many as a rating has
_MAX_DENSIFIED_CELLS = 20_000_000  # 160 MB for each copy of a sparse table that is centred


def choose_default_scale(X: Rows) -> tuple[str, str]:
    """Return the scale that "auto" selects for the default method, and the reason."""
    row_count, column_count = X.shape
    hellinger = "square roots of row proportions"
    is_too_large = row_count * column_count > _MAX_DENSIFIED_CELLS
    if is_too_large and rowwise.compute_nonzero_fraction(X) < MAX_SPARSE_DENSITY:
        return "hellinger", f"{hellinger}, which keep a large table sparse"

    # How well proportions can describe the rows: 1 for many columns of one sign and magnitude.
    normalised = X / compute_max_magnitude(X)
    magnitudes = abs(normalised)
    total = magnitudes.sum() or 1
    effective_count = np.square(np.sqrt(magnitudes.sum(axis=0) / total).sum())  # a Hill number
    support = normalised.sum() / total * effective_count / (effective_count + _HALF_SUPPORT_COLUMNS)
    if round(support, 6) <= 0.5:
        return BY_COLUMN
    if round(support * measure_depth_effect(magnitudes), 6) > 0.5:
        return "hellinger", f"{hellinger}, as the row totals behave like sequencing depths"
    del normalised, magnitudes
    score = support * support * _score_scale(X, "hellinger")
    if score >= THRESHOLD and score > _score_scale(convert_to_dense(X), "asinh"):
        return "hellinger", f"{hellinger}, which show more evidence of clusters than the columns"
    return BY_COLUMN


def measure_depth_effect(X: Rows) -> float:
    """Return how far the totals of non-negative rows behave like sampling depths, up to 1.

    A deeper row has more non-zero values, and a typical column is proportional to the total. This
    is the smaller of that rank correlation and that elasticity. It is lower for a table of few
    distinct values, since the total of ratings or of yes/no answers is a score.
    """
    totals = compute_totals(X)
    detected_counts = rowwise.count_nonzero(X)
    if not (np.ptp(totals) and np.ptp(detected_counts)):
        return 0.0
    correlation = np.corrcoef(rowwise.compute_ranks(np.array([totals, detected_counts])))[0, 1]
    deviations = totals / totals.mean() - 1
    means = X.mean(axis=0)
    elasticities = (deviations @ X)[means > 0] / (deviations @ deviations) / means[means > 0]
    effect = float(min(correlation, np.median(elasticities)))
    if effect <= 0.5:  # which saves the sort
        return effect
    return effect * min(np.count_nonzero(np.unique(rowwise.get_entries(X))) / _COUNT_LEVELS, 1)


def _score_scale(X: Rows, scale: str) -> float:
    table = canonicalise(X, rescale(X, scale), SCALES[scale].is_compositional)
    points = reduce_table(table)
    return score_evidence(points[select_independent_rows(points, table.duplicates)])
