"""Pairwise tables, which compare the samples with each other and hold no observations.

`classify_values` decides what a table holds, and `convert_to_distances` validates and converts it.
A list of pairs reaches them as a square table, through the option `long`.
"""

import itertools
from enum import StrEnum

import numpy as np

from coinclust.analysis.io.options import TableOptions, join_options
from coinclust.analysis.io.table import Table
from coinclust.core import Bools, Floats, InputError, Message, Option, Sparse

_ROUNDING_ERROR = 1e-6  # relative error of single precision in a diagonal or between two triangles
_MAX_ASYMMETRY = 0.25  # of the largest distance; two measurements of one pair differ by less
_MAX_TRIPLE_ITEMS = 60  # whose 34,220 triples are examined

# The `_score_triples` above which a triangle without a diagonal is taken to hold distances.
_CONCLUSIVE_SCORE = 2.0
_WIDE_RANGE_SCORE = 0.5
_PHYLIP_SCORE = -1.0  # that format is specified to hold distances

_PRECOMPUTED = Option("metric", "precomputed")


class Content(StrEnum):
    """What a table's values are. All but `UNKNOWN` are choices of the option `values`."""

    OBSERVATIONS = "observations"
    DISTANCES = "distances"
    SIMILARITIES = "similarities"
    UNKNOWN = "distances or similarities"


def classify_values(matrix: Floats, table: Table, is_precomputed: bool) -> Content:
    """Decide from its diagonal and its values what a table's square `matrix` holds."""
    diagonal = matrix.diagonal()
    tolerance = _ROUNDING_ERROR * np.nanmax(np.abs(matrix), initial=0)
    has_no_diagonal = np.isnan(diagonal).all()
    is_zero = np.nanmax(np.abs(diagonal), initial=0) <= tolerance
    is_largest = bool((diagonal >= np.nanmax(matrix, axis=1, initial=-np.inf) - tolerance).all())
    is_constant = np.ptp(diagonal) <= tolerance
    if not is_precomputed:
        spread = np.nanmax(matrix, initial=-np.inf) - np.nanmin(matrix, initial=np.inf)
        asymmetry = _measure_asymmetry(matrix)
        is_symmetric = asymmetry <= _MAX_ASYMMETRY * spread
        has_same_names = sorted(table.ids) == sorted(table.features)
        is_pairwise = (
            spread > 0
            and (is_zero or is_largest or (has_same_names and asymmetry == 0))
            and (is_symmetric or (has_same_names and is_constant))
            and (len(matrix) > 2 or has_same_names)
        )
        if not is_pairwise:
            return Content.OBSERVATIONS
    if not is_zero:
        return Content.SIMILARITIES if is_largest and is_constant else Content.UNKNOWN

    is_upper = ~np.tri(len(matrix), dtype=bool)
    lowest = matrix.min(where=is_upper, initial=np.inf)
    highest = matrix.max(where=is_upper, initial=0)
    if lowest < -tolerance:
        return Content.UNKNOWN
    maximum = _infer_maximum(highest)
    score, is_metric = _score_triples(matrix)
    if not has_no_diagonal:  # an adjacency matrix has a zero diagonal too
        # Any values within a factor of two satisfy the triangle inequality.
        is_distance = score > -_CONCLUSIVE_SCORE or (is_metric and highest > 2 * lowest)
    elif table.is_phylip and not maximum / 2 < lowest <= highest <= min(maximum, 100):
        # Sequence identities are written in that format too, and fill the top of their scale.
        is_distance = score > _PHYLIP_SCORE
    else:
        is_distance = score > (_WIDE_RANGE_SCORE if highest > 2 * lowest else _CONCLUSIVE_SCORE)
    return Content.DISTANCES if is_distance else Content.UNKNOWN


def reject_pairwise(table: Table) -> None:
    """Reject a dense table that is to be clustered as observations, if it is pairwise."""
    matrix = _build_square_matrix(table)
    if matrix is None or _find_missing_pairs(matrix).any():
        return
    content = classify_values(matrix, table, is_precomputed=False)
    if content is Content.OBSERVATIONS:
        return
    advice = Message("{}", _PRECOMPUTED)
    if content is Content.UNKNOWN:
        advice = _suggest_contents(matrix, Message("{} ", advice))
    elif not _is_nearly_symmetric(_build_distance_matrix(matrix, content)):
        advice = Message("{} {}", advice, Option("values", content.value))
    raise InputError(
        "the table is square and holds pairwise {}; `cluster` it with {}, or cluster its rows as "
        "they are with {}",
        content,
        advice,
        Option("values", Content.OBSERVATIONS.value),
    )


def reject_absent_pairs(matrix: Sparse, options: TableOptions, is_precomputed: bool) -> None:
    """Reject a sparse pairwise matrix, in which a pair that is not stored would count as 0."""
    row_count, column_count = matrix.shape
    is_specified = options.values == Content.OBSERVATIONS or options.missing == "zero"
    if is_specified or row_count != column_count:
        return
    absent_count = row_count * (row_count - 1) - matrix.nnz + np.count_nonzero(matrix.diagonal())
    if absent_count and (is_precomputed or (row_count > 2 and not (matrix != matrix.T).nnz)):
        advice = Message("{} {}", Option("values", "similarities"), Option("missing", "zero"))
        if not is_precomputed:
            as_rows = Option("values", "observations")
            advice = Message("{} {}, or cluster its rows with {}", _PRECOMPUTED, advice, as_rows)
        raise InputError(
            "it is a sparse pairwise matrix in which {:,} values are absent, and an absent pair is "
            "not at distance 0; store every pair, or if absent pairs have similarity 0, give {}",
            absent_count,
            advice,
        )


def convert_to_distances(table: Table, options: TableOptions) -> tuple[Floats, list[Message]]:
    """Return a pairwise table as a symmetric distance matrix, and notes on the conversion."""
    matrix = _build_square_matrix(table)
    if matrix is None:
        raise InputError(
            "{} requires a square table, and this one has {:,} rows and {:,} columns of numbers; "
            "check which columns hold ids and numbers",
            _PRECOMPUTED,
            *table.values.shape,
        )
    is_missing = _find_missing_pairs(matrix)
    if is_missing.any() and options.missing != "zero":
        raise InputError(
            "the value of the pair {!r} and {!r} is missing; provide it, or if absent pairs have "
            "similarity 0, give {} {}",
            *(table.ids[row] for row in np.argwhere(is_missing)[0]),
            Option("values", Content.SIMILARITIES.value),
            Option("missing", "zero"),
        )
    matrix[is_missing] = 0
    content = Content(options.values or classify_values(matrix, table, is_precomputed=True))
    if content is Content.UNKNOWN:
        template = "its diagonal and values do not show whether it holds {}; give {}"
        raise InputError(template, content, _suggest_contents(matrix, Message("")))

    notes = []
    distances = _build_distance_matrix(matrix, content)
    if content is Content.SIMILARITIES:
        template = "The values are similarities, so {:zg} − each value was clustered."
        notes.append(Message(template, _find_identity(matrix)))
    asymmetry = _measure_asymmetry(distances)
    if asymmetry > _ROUNDING_ERROR * np.abs(distances).max():
        if not (options.values or _is_nearly_symmetric(distances)):
            pair = divmod(int(np.abs(distances - distances.T).argmax()), len(distances))
            raise InputError(
                "the table is not symmetric, and differs most at the pair {!r} and {!r}; "
                "average its two triangles with {}",
                *(table.ids[row] for row in pair),
                Option("values", content.value),
            )
        template = "The mean of the two triangles was used; they differ by up to {:.3g}."
        notes.append(Message(template, asymmetry))
        distances = (distances + distances.T) / 2
    return distances, notes


def _build_square_matrix(table: Table) -> Floats | None:
    """Return the values with the columns in the rows' order and a lone triangle mirrored."""
    values = table.values
    row_count, column_count = values.shape
    if row_count == column_count + 1 and np.isnan(values[0]).all():  # the last column was empty
        values = np.insert(values, column_count, np.nan, axis=1)
    elif row_count == column_count + 1 and np.isnan(values[-1]).all():  # the first was
        values = np.insert(values, 0, np.nan, axis=1)
    elif row_count != column_count:
        return None
    elif table.ids != table.features and sorted(table.ids) == sorted(set(table.features)):
        column_of = {name: column for column, name in enumerate(table.features)}
        values = values[:, [column_of[name] for name in table.ids]]
    # A triangle may be padded with zeros, as by `numpy.tril`, and then so may the diagonal.
    is_lower = np.tri(len(values), k=-1, dtype=bool)
    for is_padding in is_lower, is_lower.T:
        if not values.any(where=is_padding) and np.nan_to_num(values[is_padding.T]).any():
            is_absent = is_padding if values.diagonal().any() else ~is_padding.T
            values = np.where(is_absent, np.nan, values)
    is_missing = np.isnan(values)
    return np.where(is_missing, values.T, values) if is_missing.any() else values.copy()


def _find_missing_pairs(matrix: Floats) -> Bools:
    return np.isnan(matrix) & ~np.eye(len(matrix), dtype=bool)


def _build_distance_matrix(matrix: Floats, content: Content) -> Floats:
    distances = (
        _find_identity(matrix) - matrix if content is Content.SIMILARITIES else matrix.copy()
    )
    np.fill_diagonal(distances, 0)
    return distances


def _find_identity(similarities: Floats) -> float:
    """Return the similarity of identical samples: the diagonal's, or else that of the scale."""
    highest = float(np.nanmax(similarities))
    is_on_diagonal = (similarities.diagonal() >= highest * (1 - _ROUNDING_ERROR)).any()
    return highest if is_on_diagonal else _infer_maximum(highest)


def _infer_maximum(highest: float) -> float:
    """Return the end of the scale that values up to `highest` may be on: a fraction or percent."""
    return next((maximum for maximum in (1.0, 100.0) if highest <= maximum), highest)


def _measure_asymmetry(matrix: Floats) -> float:
    return float(np.nanmax(matrix - matrix.T, initial=0))  # each difference occurs in both signs


def _is_nearly_symmetric(distances: Floats) -> bool:
    return _measure_asymmetry(distances) <= _MAX_ASYMMETRY * np.abs(distances).max()


def _score_triples(matrix: Floats) -> tuple[float, bool]:
    """Return the evidence that values are distances, and whether they obey the triangle inequality.

    Two close samples are about equally far from a third. So the median of a triple's three values
    lies near their maximum if they are distances, and near their minimum if they are similarities.
    The score is its mean position, from −1 to 1, times the square root of the number of samples.
    """
    items = range(0, len(matrix), len(matrix) // _MAX_TRIPLE_ITEMS + 1)
    i, j, k = np.array(list(itertools.combinations(items, 3)), int).reshape(-1, 3).T
    low, median, high = np.sort([matrix[i, j], matrix[i, k], matrix[j, k]], axis=0)
    varies = high > low
    positions = 2 * (median - low)[varies] / (high - low)[varies] - 1
    score = positions.sum() / max(len(positions), 1) * np.sqrt(len(items))
    return float(score), bool((high * (1 - _ROUNDING_ERROR) <= low + median).all())


def _suggest_contents(matrix: Floats, prefix: Message) -> Message:
    """Return each choice of `values` that can work, after the options in `prefix`."""
    distances, similarities = (
        Message("{}{}", prefix, Option("values", name)) for name in ("distances", "similarities")
    )
    return similarities if (matrix < 0).any() else join_options([distances, similarities])
