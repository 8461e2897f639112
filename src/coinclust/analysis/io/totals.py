"""Totals and means that a spreadsheet adds to a table, which are neither samples nor features."""

import re
import warnings
from collections.abc import Callable

import numpy as np

from coinclust.core import Floats

_SUMMARY_NAME = re.compile(
    r"\D*\b(totals?|sum|summe|gesamt\w*|mean|average|avg)\b.*|all", re.IGNORECASE
)
_STATISTIC_NAME = re.compile(
    r"\W*(sd|se|sem|s\.?d\.?|s\.?e\.?|st(d|and).*|cv|rsd|var.*|n|count|min.*|max.*|median|range|%|percent.*)\W*",
    re.IGNORECASE,
)

#: Returns whether a row, and no other, has a name that passes a test.
NameTest = Callable[[int, Callable[[str], bool]], bool]

# Relative tolerances. A summary that is named as such may have been rounded.
_NAMED_TOLERANCE = 1e-2
_UNNAMED_TOLERANCE = 1e-9
_STATISTIC_TOLERANCE = 5e-2

_MAX_SUMMARY_ROWS = 8
_MIN_SUMMANDS = 4  # of fewer lines, one is often the sum of the others by chance
_PROBE_ROWS = 50  # which rule out most columns as totals


def _is_summary_name(text: str) -> bool:
    """Return whether a row or column is named as a total or a mean."""
    return bool(_SUMMARY_NAME.fullmatch(text.replace("_", " ")))


def _is_statistic_name(text: str) -> bool:
    return _is_summary_name(text) or bool(_STATISTIC_NAME.fullmatch(text))


def _is_close(given: Floats, computed: Floats, tolerance: float) -> bool:
    known = ~np.isnan(given)
    return bool(given[known].any() and np.allclose(given[known], computed[known], tolerance, 0))


def count_summary_rows(values: Floats, is_named: NameTest) -> int:
    """Count the final rows that summarise the others: a total or mean, and then only statistics.

    The values must agree, so that a sample named `total` is kept. A named total may be out of date,
    and so larger than the sum.
    """
    row_count = len(values)
    earliest = max(row_count - _MAX_SUMMARY_ROWS, 2)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        total = values[:earliest].sum(axis=0)
        has_missing = np.isnan(total)
        total[has_missing] = np.nansum(values[:earliest, has_missing], axis=0)
        for first in range(earliest, row_count):
            is_summary = (
                _is_named_summary if is_named(first, _is_summary_name) else _is_unnamed_total
            )
            if is_summary(values[first], values[:first], total):
                later = range(first + 1, row_count)
                unnamed = [row for row in later if not is_named(row, _is_statistic_name)]
                if _are_statistics(values[unnamed], values[:first]):
                    return row_count - first
            total += np.nan_to_num(values[first])
    return 0


def _is_named_summary(row: Floats, above: Floats, total: Floats) -> bool:
    is_at_least_total = total.min() > 0 and _is_close(row, np.maximum(row, total), 0)
    return (
        is_at_least_total
        or _is_close(row, total, _NAMED_TOLERANCE)
        or _is_close(row, np.nanmean(above, axis=0), _STATISTIC_TOLERANCE)
    )


def _is_unnamed_total(row: Floats, above: Floats, total: Floats) -> bool:
    is_doubling_series = _is_close(above[-1], total - above[-1], _NAMED_TOLERANCE)
    is_conclusive = len(above) >= _MIN_SUMMANDS and int(np.count_nonzero(row)) > 1
    return is_conclusive and not is_doubling_series and _is_close(row, total, _UNNAMED_TOLERANCE)


def _are_statistics(rows: Floats, above: Floats) -> bool:
    if not len(rows):
        return True
    functions = (np.nansum, np.nanmean, np.nanmedian, np.nanmin, np.nanmax, np.nanstd)
    statistics = [function(above, axis=0) for function in functions]
    statistics += [np.nanstd(above, axis=0, ddof=1), np.count_nonzero(~np.isnan(above), axis=0)]
    return all(
        np.isnan(row).all()
        or any(_is_close(row, value, _STATISTIC_TOLERANCE) for value in statistics)
        for row in rows
    )


def find_total_column(values: Floats, names: list[str]) -> int | None:
    """Return the column that is the sum of all the others, if there is one."""
    if len(names) < 3:
        return None
    unnamed_candidates = (0, len(names) - 1) if min(values.shape) >= _MIN_SUMMANDS else ()
    with np.errstate(over="ignore", invalid="ignore"):
        probe = values[:_PROBE_ROWS]
        others = np.nansum(probe, axis=1, keepdims=True) - probe
        fits_probe = (np.isnan(probe) | np.isclose(probe, others, _NAMED_TOLERANCE, 0)).all(axis=0)
        tolerances = {
            column: _NAMED_TOLERANCE if is_named else _UNNAMED_TOLERANCE
            for column in np.flatnonzero(fits_probe).tolist()
            if (is_named := _is_summary_name(names[column])) or column in unnamed_candidates
        }
        if not tolerances:
            return None
        row_sums = np.nansum(values, axis=1)
        for column, tolerance in tolerances.items():
            if _is_close(values[:, column], row_sums - values[:, column], tolerance):
                return column
    return None
