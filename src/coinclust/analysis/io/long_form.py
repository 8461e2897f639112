"""Tables in long form, with one row for each sample and feature."""

import dataclasses
import itertools
import math

import numpy as np
import pandas as pd
import pyarrow as pa

from coinclust.analysis.io.cells import Lines
from coinclust.analysis.io.limits import require_capacity
from coinclust.analysis.io.names import NameFinder
from coinclust.analysis.io.options import TableOptions
from coinclust.analysis.io.roles import iterate_texts
from coinclust.analysis.io.selection import Selection
from coinclust.analysis.io.table import Table
from coinclust.core import InputError, Message, Option

_MAX_LABEL_COLUMNS = 6  # whose combinations are tried as keys


def reject_long_form(selection: Selection, options: TableOptions) -> None:
    """Reject a list of pairs, or a single feature whose rows are keyed by columns of labels."""
    lines = selection.lines
    features = selection.features.tolist()
    if not features or selection.are_chosen or selection.uses_categories or lines.is_transposed:
        return
    others = np.setdiff1d(np.arange(len(lines.names)), features)[:_MAX_LABEL_COLUMNS].tolist()
    if len(others) < 2 or options.values == "observations":
        return
    labels = dict(zip(others, iterate_texts(lines, others), strict=True))
    levels = {column: texts.unique() for column, texts in labels.items()}
    row_count = len(lines.rows)
    repeating = [column for column in others if 1 < len(levels[column]) < row_count]
    key_sizes = range(2, len(repeating) + 1) if len(features) == 1 else [2]
    for key in (key for size in key_sizes for key in itertools.combinations(repeating, size)):
        level_counts = [len(levels[column]) for column in key]
        item_count = len(pa.concat_arrays([levels[column] for column in key]).unique())
        is_pair_list = len(key) == 2 and item_count <= min(level_counts) + 1
        is_pair_list &= row_count >= math.comb(item_count, 2)
        # Many columns of classes form a unique key by chance, but omit most combinations.
        is_crossed = len(key) == 2 or math.prod(level_counts) <= 2 * row_count
        if not (is_pair_list or (len(features) == 1 and is_crossed)):
            continue
        if pd.DataFrame({column: labels[column] for column in key}).duplicated().any():
            continue
        names = [lines.get_name(column) for column in (*key, features[0])]
        advice = Message("{}", Option("long", names))
        if is_pair_list:
            advice = Message("{} {}", advice, Option("metric", "precomputed"))
        as_rows = (
            Option("values", "observations") if features[1:] else Option("columns", names[-1:])
        )
        raise InputError(
            "it has one row for each {}; pivot it with {}, or cluster its rows with {}",
            " and ".join(map(repr, names[:-1])),
            advice,
            as_rows,
        )


def make_long_options(options: TableOptions) -> TableOptions:
    """Return the options that read a long table's rows before they are pivoted."""
    assert options.long is not None
    sample, *_, value = options.long
    options = options.disable_categories("a long table has one column of values")
    return dataclasses.replace(options, long=None, id=sample, columns=[value], exclude=[])


def read_feature_names(lines: Lines, options: TableOptions) -> list[str]:
    """Validate the names in `long`, and return each row's feature, joined from its columns."""
    assert options.long is not None
    finder = NameFinder(lines.list_names())
    _, *columns, _ = (finder.find_one(name, "long") for name in options.long)
    return list(map(" ".join, zip(*map(lines.get_text, columns), strict=True)))


def widen(table: Table, feature_names: list[str], options: TableOptions, is_matrix: bool) -> Table:
    """Return a row for each sample and a column for each feature, in the order first seen.

    In a list of pairs (`is_matrix`), both axes have every sample that either column names.
    """
    is_entry = np.ones(len(table.ids), bool)
    is_entry[list(table.skipped)] = False
    entries = pd.DataFrame({"id": table.ids, "feature": feature_names})[is_entry]
    repeated = entries[entries.duplicated()]
    if len(repeated):
        raise InputError(
            "the sample {!r} has {!r} twice; add a column that distinguishes those rows to {}, "
            "before the value, or aggregate them",
            *repeated.iloc[0],
            Option("long"),
        )
    rows, ids = pd.factorize(entries["id"])
    columns, features = pd.factorize(entries["feature"])
    if is_matrix:
        ids = features = ids.union(features, sort=False)
        rows, columns = ids.get_indexer(entries["id"]), ids.get_indexer(entries["feature"])
    require_capacity(len(ids), len(features))

    listed = table.values[is_entry, 0]
    # An unlisted count is zero, and an unlisted measurement is missing.
    are_counts = not is_matrix and not ((listed <= 0) | (listed % 1 > 0)).any()
    values = np.full((len(ids), len(features)), 0.0 if are_counts else np.nan)
    values[rows, columns] = listed
    if are_counts and len(listed) < values.size:
        template = "Counted {:,} pairs that are not listed as 0."
        table.notes.append(Message(template, values.size - len(listed)))

    truth = None
    if table.truth is not None:
        class_of = dict(zip(table.ids[::-1], table.truth[::-1], strict=True))  # the first of each
        truth = [class_of.get(name) for name in ids]
    by_sample = table.variables[is_entry].groupby(rows)
    wide = Table(table.id_name, list(ids), list(features), values, truth, {}, [], table.notes)
    wide.variables = by_sample.first().loc[:, (by_sample.nunique() <= 1).all()]
    wide.leave_out(dict.fromkeys(NameFinder(wide.features).find_unselected(options), "excluded"))
    if not wide.features:
        raise InputError("no feature is left; check {}", Option("exclude"))
    return wide
