"""Preprocessing: handle missing values, drop constant columns, and scale."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from coinclust.analysis.default_method.canonical import MAX_SPARSE_DENSITY
from coinclust.analysis.default_method.scale_choice import BY_COLUMN, choose_default_scale
from coinclust.analysis.io import pairwise
from coinclust.analysis.io.limits import SMALL_CELLS, densify
from coinclust.analysis.io.options import TableOptions
from coinclust.analysis.io.table import Table
from coinclust.analysis.scaling import (
    SCALES,
    ScaleParameters,
    choose_metric_scale,
    rescale,
)
from coinclust.core import (
    Bools,
    Domain,
    Floats,
    InputError,
    Ints,
    Message,
    Metric,
    Option,
    Rows,
    format_list,
    get_entries,
    is_sparse,
    rowwise,
)

_MAX_DROPPED_FRACTION = 0.1  # of the non-blank rows under missing="auto", which imputes beyond it
_PROBE_ROWS = 20  # enough to rule out most columns as constant
_COMPOSITIONAL_SCALES = ("hellinger", "clr")  # "proportions" keeps an all-zero row as zeros


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows of a table that are clustered.

    Attributes
    ----------
    table
        The table, without the features that preprocessing dropped.
    kept, dropped
        The indices of the clustered rows, and by index the reason for each other row.
    raw, X
        The clustered rows with no missing value, before and after scaling.
    notes
        The notes of the reader and of preprocessing.
    scale, scale_reason, scale_parameters
        The name of the scale, why it was chosen, and its fitted parameters.
    is_precomputed
        Whether `X` is a matrix of dissimilarities.
    """

    table: Table
    kept: Ints
    dropped: dict[int, str]
    raw: Rows
    X: Rows
    notes: list[Message]
    scale: str = "none"
    scale_reason: str = ""
    scale_parameters: ScaleParameters = field(default_factory=dict)
    is_precomputed: bool = False

    @property
    def ids(self) -> list[str]:
        """Return the ids of the clustered rows."""
        return [self.table.ids[row] for row in self.kept.tolist()]

    @property
    def truth(self) -> list[str | None] | None:
        """Return the true classes of the clustered rows."""
        truth = self.table.truth
        return None if truth is None else [truth[row] for row in self.kept.tolist()]

    @property
    def variables(self) -> pd.DataFrame:
        """Return the metadata variables of the clustered rows."""
        return self.table.variables.reindex(self.kept)

    def find_labelled_rows(self) -> tuple[list[int], list[str]]:
        """Return the indices of the rows of `X` that have a true class, and their classes."""
        truth = self.truth or []
        rows = [row for row, name in enumerate(truth) if name is not None]
        return rows, [name for name in truth if name is not None]


def preprocess(table: Table, options: TableOptions, metric: Metric | None) -> Samples:
    """Apply the options `missing` and `scale`, without modifying `table`.

    `metric` will compare the rows, and is None for the default method.
    """
    if metric and metric.is_precomputed:
        return _convert_pairwise_table(table, options)
    if not is_sparse(table.values) and options.values != "observations":
        pairwise.reject_pairwise(table)

    samples = _handle_missing_values(table, options.missing)
    del table  # `samples` may hold a smaller copy
    if metric is None:  # the default method chooses its scale without the constant columns
        samples = _drop_constant_columns(samples, includes_zero=False)
    scale, reason = _resolve_scale(samples, options.scale, metric)
    if metric and _ignores_constant_columns(metric, scale):
        samples = _drop_constant_columns(samples, includes_zero=metric.fit is not None)
    return _apply_scale(samples, scale, reason, metric)


def rescale_samples(samples: Samples, scale: str, metric: Metric | None) -> Samples:
    """Return the same rows, scaled for another value of the option `scale` or another metric."""
    return _apply_scale(samples, *_resolve_scale(samples, scale, metric), metric)


def drop_zero_rows(samples: Samples) -> Samples:
    """Drop the all-zero rows under a compositional scale, which is undefined for them."""
    is_zero = rowwise.count_nonzero(samples.raw) == 0
    if samples.scale not in _COMPOSITIONAL_SCALES or not 0 < is_zero.sum() < len(is_zero) - 1:
        return samples
    zero_rows = samples.kept[is_zero].tolist()
    ids = format_list([samples.table.ids[row] for row in zero_rows])
    remaining = np.flatnonzero(~is_zero)
    return dataclasses.replace(
        samples,
        kept=samples.kept[remaining],
        dropped=samples.dropped | dict.fromkeys(zero_rows, "all zero"),
        raw=samples.raw[remaining],
        X=samples.X[remaining],
        notes=[*samples.notes, Message("Did not cluster the rows that are all zero: {}.", ids)],
    )


def _convert_pairwise_table(table: Table, options: TableOptions) -> Samples:
    if options.scale not in ("auto", "none"):
        template = "{} cannot be used with precomputed dissimilarities"
        raise InputError(template, Option("scale", options.scale))
    table = table.replace(values=densify(table.values, Message("a matrix of dissimilarities")))
    distances, notes = pairwise.convert_to_distances(table, options)
    return Samples(
        table,
        kept=np.arange(len(distances)),
        dropped={},
        raw=distances,
        X=distances,
        notes=[*table.notes, *notes],
        scale_reason="the values are dissimilarities",
        is_precomputed=True,
    )


# Missing values


def _handle_missing_values(table: Table, missing: str) -> Samples:
    """Return unscaled samples, with each missing value imputed or its row or column dropped."""
    row_count = len(table.ids) - len(table.skipped)  # the skipped rows are the last
    values = table.values[:row_count] if table.skipped else table.values
    notes = list(table.notes)
    if not np.isnan(get_entries(values)).any():
        return Samples(table, np.arange(row_count), dict(table.skipped), values, values, notes)

    table = table.replace(values=densify(table.values, Message("a table with missing values")))
    is_missing = np.isnan(table.values[:row_count])
    if missing == "auto" and not table.are_chosen:
        table = table.without_features(_find_mostly_empty_columns(is_missing), "mostly empty")
        is_missing = np.isnan(table.values[:row_count])

    is_dropped = _select_rows_to_drop(is_missing, missing)
    if is_dropped.any():
        notes.append(_check_dropped_rows(table, is_missing, is_dropped, missing))
    dropped = {}
    for row in np.flatnonzero(is_dropped).tolist():
        names = [table.features[column] for column in np.flatnonzero(is_missing[row])]
        dropped[row] = f"missing {format_list(names)}"

    kept = np.flatnonzero(~is_dropped)
    values = table.values[kept]
    if is_missing[kept].any():
        values, note = _impute(values, missing)
        notes.append(note)
    return Samples(table, kept, dropped | table.skipped, values, values, notes)


def _find_mostly_empty_columns(is_missing: Bools) -> Ints:
    """Return the columns that are missing in over half of the non-blank rows.

    If those columns hold most of the table's values, a blank may mean zero, so this raises.
    """
    non_blank_count = np.count_nonzero(~is_missing.all(axis=1))
    value_counts = np.count_nonzero(~is_missing, axis=0)
    is_mostly_empty = 2 * value_counts < non_blank_count
    if 2 * value_counts[is_mostly_empty].sum() > value_counts.sum():
        raise InputError(
            "{:.0%} of the table's cells are empty; use {} if a blank means zero, or {}",
            is_missing.mean(),
            Option("missing", "zero"),
            Option("missing", "median"),
        )
    return np.flatnonzero(is_mostly_empty)


def _select_rows_to_drop(is_missing: Bools, missing: str) -> Bools:
    column_count = is_missing.shape[1]
    missing_counts = is_missing.sum(axis=1)
    is_blank = missing_counts == column_count
    if missing == "zero":
        return np.zeros_like(is_blank)
    if missing == "median":
        return is_blank
    if missing == "drop":
        return missing_counts > 0
    # "auto" applies the strictest rule that keeps enough rows.
    max_dropped = _MAX_DROPPED_FRACTION * np.count_nonzero(~is_blank)
    for is_dropped in (missing_counts > 0, 2 * missing_counts > column_count):
        if np.count_nonzero(is_dropped & ~is_blank) <= max_dropped:
            return is_dropped
    return is_blank


def _check_dropped_rows(
    table: Table, is_missing: Bools, is_dropped: Bools, missing: str
) -> Message:
    """Return the note on the dropped rows, or raise if too few rows remain."""
    row_count = len(is_dropped)
    dropped_count = np.count_nonzero(is_dropped)
    missing_counts = is_missing.sum(axis=0)
    worst_column = Message(
        "{!r} has the most missing values ({:,})",
        table.features[missing_counts.argmax()],
        missing_counts.max(),
    )
    advice = Message("use {} if a blank means zero", Option("missing", "zero"))
    if missing != "median":
        advice = Message("{}, or {}", advice, Option("missing", "median"))
    if dropped_count == row_count or (row_count > 2 and dropped_count == row_count - 1):
        template = "only {} of {:,} rows are complete, and {}; {}"
        raise InputError(template, row_count - dropped_count, row_count, worst_column, advice)

    template = "{:,} of {:,} rows have missing values and are not clustered."
    note = Message(template, dropped_count, row_count)
    if is_missing[is_dropped].all():
        return note
    return Message("{} {}; to keep those rows, {}.", note, worst_column, advice)


def _impute(values: Floats, missing: str) -> tuple[Floats, Message]:
    """Replace each NaN by zero or by its column's median, and return a note too."""
    is_missing = np.isnan(values)
    missing_count = np.count_nonzero(is_missing)
    if missing == "auto":
        note = Message(
            "Imputed {:,} missing values in {:,} rows with column medians. Use {} if a blank means "
            "zero, or {} to drop those rows.",
            missing_count,
            np.count_nonzero(is_missing.any(axis=1)),
            Option("missing", "zero"),
            Option("missing", "drop"),
        )
    else:
        note = Message(
            "Imputed {:,} missing values ({}).", missing_count, Option("missing", missing)
        )
    if missing == "zero":
        return np.where(is_missing, 0.0, values), note
    has_values = ~is_missing.all(axis=0)
    medians = np.nanmedian(np.where(has_values, values, 0), axis=0)
    return np.where(is_missing, medians, values), note


# Constant columns


def _ignores_constant_columns(metric: Metric, scale: str) -> bool:
    """Return whether a constant column affects no dissimilarity."""
    becomes_zero = SCALES[scale].is_centred and metric.term is not None
    return not SCALES[scale].normalises_rows and (metric.is_translation_invariant or becomes_zero)


def _drop_constant_columns(samples: Samples, includes_zero: bool) -> Samples:
    """Drop the constant columns, unless the user selected the columns or all are constant."""
    if samples.table.are_chosen:
        return samples
    constant = _find_constant_columns(samples.raw, includes_zero)
    if not 0 < len(constant) < len(samples.table.features):
        return samples
    values = np.delete(samples.raw, constant, axis=1)
    table = samples.table.without_features(constant, "constant")
    return dataclasses.replace(samples, table=table, raw=values, X=values)


def _find_constant_columns(values: Rows, includes_zero: bool) -> Ints:
    """Return the indices of the constant columns of a dense table.

    An all-zero column counts something that was never observed, so it is returned only with
    `includes_zero`, for a metric that divides by a variance. A sparse table has no other kind.
    """
    if is_sparse(values):
        return np.empty(0, np.int64)
    probe = values[:: len(values) // _PROBE_ROWS + 1]
    candidates = np.flatnonzero((probe == probe[0]).all(axis=0) & ((probe[0] != 0) | includes_zero))
    return candidates[(values[:, candidates] == values[0, candidates]).all(axis=0)]


# Scaling


def _resolve_scale(samples: Samples, scale: str, metric: Metric | None) -> tuple[str, str]:
    """Return the name of the scale that the option `scale` selects, and the reason."""
    if scale != "auto":
        return scale, "as requested"
    if metric is None:
        return BY_COLUMN if samples.table.categories else choose_default_scale(samples.raw)
    if metric.domain is Domain.REAL and samples.table.categories:
        return "standard", "standardised, as some columns are indicators of categories"
    if metric.domain is Domain.REAL:
        return choose_metric_scale(samples.raw, clips=metric.is_similarity)
    reason = f"{metric.name} compares {metric.domain.value}"
    if metric.domain in (Domain.ABUNDANCE, Domain.PRESENCE):
        _require_non_negative(samples, Message("{}", reason), Option("metric", "cityblock"))
    return "presence" if metric.domain is Domain.PRESENCE else "none", reason


def _apply_scale(samples: Samples, scale: str, reason: str, metric: Metric | None) -> Samples:
    if SCALES[scale].requires_non_negative:
        cause = Message("{} takes logarithms", Option("scale", scale))
        _require_non_negative(samples, cause, Option("scale", "standard"))
    raw = _convert_storage(samples.raw, scale, metric)
    parameters = SCALES[scale].fit(raw)
    return dataclasses.replace(
        samples,
        raw=raw,
        X=rescale(raw, scale, parameters),
        scale=scale,
        scale_reason=reason,
        scale_parameters=parameters,
    )


def _convert_storage(values: Rows, scale: str, metric: Metric | None) -> Rows:
    """Return `values` dense if the scale or the metric requires it, and sparse if it is faster."""
    if SCALES[scale].is_centred:
        return densify(values, Message("with {}, the table", Option("scale", scale)))
    if metric and not metric.has_kernel_for(values):
        return densify(values, Message("with {}, the table", Option("metric", metric.name)))
    if is_sparse(values) or values.size <= SMALL_CELLS:
        return values
    from scipy.sparse import csr_array

    density = rowwise.compute_nonzero_fraction(values)
    return csr_array(values) if density < MAX_SPARSE_DENSITY else values


def _require_non_negative(samples: Samples, cause: Message, alternative: Option) -> None:
    if samples.raw.min() < 0:
        row, column = np.transpose((samples.raw < 0).nonzero())[0]
        raise InputError(
            "{}, and {!r} of {!r} is {:g}; choose another {}, such as {}",
            cause,
            samples.table.features[column],
            samples.table.ids[samples.kept[row]],
            samples.raw[row, column],
            alternative.name,
            alternative,
        )
