"""The scales of the option `scale`, and the rule by which "auto" chooses one for a named metric."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coinclust.core import Floats, Rows, is_sparse, rowwise

_CLIP_BOUND = 3.0  # standard deviations; 3 normal values in 1,000 lie beyond
_TRIM_DIVISOR = 20  # "robust" takes a column's range without 1 / 20 of its values at each end
_MAX_Z_SCORE = 1e100  # keeps distances finite
_CONSTANT_TOLERANCE = 1e-14  # a column with a smaller relative range is constant

_ABUNDANCE_ZERO_FRACTION = 0.3  # for a named metric, a table with more zeros holds abundances
#: Extreme values are compressed half as strongly with this many columns as with very many.
NARROW_TABLE_COLUMNS = 4
_MIN_WITHIN_SHARE = 0.1  # of a column's deviation, so that no column outweighs all others

#: The parameters of a scale that are fitted to one table and can be applied to another.
ScaleParameters = dict[str, Floats]


def _fit_nothing(X: Rows) -> ScaleParameters:
    return {}


def _fit_standard(X: Floats) -> ScaleParameters:
    """Return each column's mean and standard deviation, as multiples of its largest magnitude.

    A constant column gets an infinite deviation. scikit-learn's scaler is not used because it
    overflows above 1e154, and its rounding depends on the row order.
    """
    columns = np.array(X.T, order="C")
    columns.sort(axis=1)
    largest = np.abs(columns[:, [0, -1]]).max(axis=1)
    unit = np.where(largest > 0, largest, 1)
    columns /= unit[:, None]
    varies = columns[:, -1] - columns[:, 0] > _CONSTANT_TOLERANCE
    mean = columns.mean(axis=1)
    columns -= mean[:, None]
    deviation = np.sqrt(np.square(columns, out=columns).mean(axis=1))
    return {"unit": unit, "mean": mean, "deviation": np.where(varies, deviation, np.inf)}


def _fit_clipped(X: Floats) -> ScaleParameters:
    bound = np.full(X.shape[1], _CLIP_BOUND)
    return _fit_standard(X) | {"low": -bound, "high": bound}


def _fit_robust(X: Floats) -> ScaleParameters:
    """Winsorise before fitting, so that one gross outlier does not flatten its column."""
    trim_count = min(len(X) // _TRIM_DIVISOR + 1, (len(X) - 1) // 2)
    ranks = [trim_count, -1 - trim_count]
    low, high = np.partition(X, ranks, axis=0)[ranks]
    with np.errstate(over="ignore"):
        span = np.where(high > low, high - low, np.inf)  # a mostly constant column is not clipped
        fences = np.array([low - span, high + span])
    parameters = _fit_standard(X.clip(*fences))
    low, high = _standardise(fences, **parameters).clip(-_CLIP_BOUND, _CLIP_BOUND)
    return parameters | {"low": low, "high": high}


def _standardise(X: Floats, unit: Floats, mean: Floats, deviation: Floats, **_: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # a new row may be far outside the range
        scores = np.divide(X, unit, order="C")
        scores -= mean
        scores /= deviation
    scores[:, np.isinf(deviation)] = 0
    return scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE, out=scores)


def _fit_asinh(X: Floats) -> ScaleParameters:
    """Fit `robust`, and the deviation of each compressed column within its best split into two.

    That deviation is small for a column with two modes, which therefore gains weight. The width of
    a discrete column's steps counts towards it, so that mere levels do not.
    """
    parameters = _fit_robust(X)
    bounds = _compress(np.array([parameters.pop("low"), parameters.pop("high")]))
    columns = np.array(_compress(_standardise(X, **parameters)).T, order="C")
    columns.sort(axis=1)
    tie_probabilities = rowwise.compute_tie_probabilities(columns)
    columns.clip(*bounds[..., np.newaxis], out=columns)  # or a gross error would take the split
    columns -= columns.mean(axis=1, keepdims=True)
    variances = np.square(columns).mean(axis=1)
    sizes = np.arange(1, len(X))
    sums = columns.cumsum(axis=1, out=columns)[:, :-1]
    between = (np.square(sums, out=sums) / (sizes * sizes[::-1])).max(axis=1, initial=0)
    shares = 1 - between / np.where(variances > 0, variances, 1) + np.square(tie_probabilities)
    return parameters | {"spread": np.sqrt(shares.clip(_MIN_WITHIN_SHARE**2))}


def _compute_asinh(X: Floats, spread: Floats, **parameters: Floats) -> Floats:
    scores = _compress(_standardise(X, **parameters))
    return np.divide(scores, spread, out=scores)


def _compress(scores: Floats) -> Floats:
    """Compress z-scores in place, the more strongly the more columns can outvote an extreme one."""
    linear_range = 1 + NARROW_TABLE_COLUMNS / scores.shape[1]
    scores /= linear_range
    return np.multiply(np.arcsinh(scores, out=scores), linear_range, out=scores)


def _standardise_rows(X: Floats) -> Floats:
    return _standardise(X.T, **_fit_standard(X.T)).T


def _compute_proportions(X: Rows) -> Rows:
    rows = rowwise.normalise_exponents(X)
    totals = rowwise.reduce_entries(np.add, rows, np.abs(rowwise.get_entries(rows)))
    return rowwise.divide(rows, totals, in_place=True)


def _compute_hellinger(X: Rows) -> Rows:
    rows = _compute_proportions(X)
    proportions = rowwise.get_entries(rows)
    np.copysign(np.sqrt(np.abs(proportions)), proportions, out=proportions)
    return rows


def _compute_presence(X: Rows) -> Rows:
    return rowwise.replace_entries(X, (rowwise.get_entries(X) != 0).astype(float))


def _compute_log1p(X: Rows) -> Rows:
    return rowwise.replace_entries(X, np.log1p(rowwise.get_entries(X)))


def _fit_clr(X: Floats) -> ScaleParameters:
    """Return the least positive value, half of which replaces each zero."""
    is_positive = X > 0
    return {"least": np.array(X.min(where=is_positive, initial=np.inf) if is_positive.any() else 1)}


def _compute_clr(X: Floats, least: Floats) -> Floats:
    logs = np.full(X.shape, np.log(least) - np.log(2))
    np.log(X, out=logs, where=X > 0)
    logs -= logs.mean(axis=1, keepdims=True)
    return logs


class Scale(NamedTuple):
    """A transformation of a table's values.

    Attributes
    ----------
    transform, fit
        `transform` takes a table and, as keywords, the parameters that `fit` returned.
    unit
        The unit of the transformed values, as a label for a colour bar.
    is_centred
        Whether the mean becomes zero. If not, zeros stay zero and a sparse table stays sparse.
    requires_non_negative
        Whether the scale is undefined for negative values.
    marker_scale
        The scale on which features are compared between clusters. It is "none" unless this scale
        normalises each row, for example by its sequencing depth.
    """

    transform: Callable[..., Rows]
    unit: str
    fit: Callable[[Rows], ScaleParameters] = _fit_nothing
    is_centred: bool = False
    requires_non_negative: bool = False
    marker_scale: str = "none"

    @property
    def normalises_rows(self) -> bool:
        """Return whether a transformed value depends on the other values of its row."""
        return self.marker_scale != "none"

    @property
    def is_compositional(self) -> bool:
        """Return whether the scale keeps only each row's proportions."""
        return self.marker_scale in ("proportions", "clr")


_Z_SCORE_UNIT = "Standard deviations from the mean"
SCALES = {
    "none": Scale(lambda X: X, "Value"),
    "standard": Scale(_standardise, _Z_SCORE_UNIT, _fit_standard, is_centred=True),
    "clipped": Scale(_standardise, _Z_SCORE_UNIT, _fit_clipped, is_centred=True),
    "robust": Scale(_standardise, _Z_SCORE_UNIT, _fit_robust, is_centred=True),
    "asinh": Scale(
        _compute_asinh, "Compressed deviation from the mean", _fit_asinh, is_centred=True
    ),
    "rows": Scale(
        _standardise_rows,
        "Standard deviations from the row's mean",
        is_centred=True,
        marker_scale="rows",
    ),
    "log": Scale(_compute_log1p, "log(1 + value)", requires_non_negative=True),
    "proportions": Scale(
        _compute_proportions, "Share of the row's total", marker_scale="proportions"
    ),
    "hellinger": Scale(
        _compute_hellinger,
        "Square root of the share of the row's total",
        marker_scale="proportions",
    ),
    "clr": Scale(
        _compute_clr,
        "Centred log ratio",
        _fit_clr,
        is_centred=True,
        requires_non_negative=True,
        marker_scale="clr",
    ),
    "presence": Scale(_compute_presence, "Presence"),
}


def choose_metric_scale(X: Rows, clips: bool = True) -> tuple[str, str]:
    """Return the scale that "auto" selects for a metric of real values, and the reason."""
    zero_fraction = 1 - rowwise.compute_nonzero_fraction(X)
    zero_cells = f"{zero_fraction:.0%} of the cells are zero"
    if zero_fraction > _ABUNDANCE_ZERO_FRACTION:
        return "none", f"{zero_cells}, as in counts and abundances"
    if clips:
        return "clipped", f"standardised to within {_CLIP_BOUND:g} s.d., as {zero_cells}"
    return "standard", f"standardised, as {zero_cells}"


def rescale(X: Rows, scale: str, parameters: ScaleParameters | None = None) -> Rows:
    """Apply one of `SCALES` to finite values, with `parameters` or else those fitted to `X`.

    A centred scale requires a dense array.
    """
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}")
    if parameters is None:
        parameters = SCALES[scale].fit(X)
    scaled = rescale_unclipped(X, scale, parameters)
    if "low" in parameters:
        scaled.clip(parameters["low"], parameters["high"], out=scaled)
    return scaled


def rescale_unclipped(X: Rows, scale: str, parameters: ScaleParameters) -> Rows:
    """Scale a table as `rescale` does, but without clipping."""
    scaled = SCALES[scale].transform(X, **parameters)
    return scaled if is_sparse(scaled) else np.ascontiguousarray(scaled)
