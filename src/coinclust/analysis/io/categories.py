"""Categorical columns as features: one 0/1 indicator column for each level."""

import functools
import itertools
import re
from typing import Any

import numpy as np
import pandas as pd

from coinclust.analysis.io.limits import require_capacity
from coinclust.analysis.io.table import Table
from coinclust.core import InputError, Message, Option, format_list

_MAX_DETECTED_LEVELS = 100
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_OR_DECIMAL = re.compile(
    rf"\d+[-/.]\w+[-/.]\d+.*|\d{{4}}-\d\d|\d+:\d\d.*|(\d+ )?{_MONTH}\W.*\d\d|[+-]?\d*[.,]\d+"
)


@functools.lru_cache(maxsize=4096)  # columns often share their levels
def _normalise_level(text: str) -> str:
    """Return a key that ignores case, and how a format writes a boolean or an integer."""
    key = re.sub(r"^(-?\d+)\.0+$", r"\1", text.casefold())
    return {"true": "1", "false": "0"}.get(key, key)


def _list_levels(column: pd.Categorical) -> list[str]:
    """Return the levels that occur, sorted, each in the first of its sorted spellings."""
    texts = itertools.compress(
        column.categories.tolist(), np.bincount(column.codes + np.intp(1))[1:]
    )
    spellings = {_normalise_level(text): text for text in sorted(texts, reverse=True)}
    return [spellings[key] for key in sorted(spellings)]


def holds_categories(column: pd.Categorical) -> bool:
    """Return whether text varies and repeats, and is not mostly dates or decimal numbers."""
    levels = _list_levels(column)
    value_count = int(np.count_nonzero(column.codes >= 0))
    min_level_count = 2 if value_count == len(column) else 1
    if not min_level_count <= len(levels) <= min(value_count / 2, _MAX_DETECTED_LEVELS):
        return False
    return 2 * sum(bool(_DATE_OR_DECIMAL.fullmatch(text.lower())) for text in levels) <= len(levels)


def name_indicators(categories: dict[str, list[str]]) -> list[str]:
    """Return the feature name of each level of each column."""
    return [f"{name}={level}" for name, levels in categories.items() for level in levels]


def encode_categories(table: Table, categories: dict[str, list[str]] | None = None) -> Table:
    """Return a copy of `table` with the indicators of its `unencoded` columns as features.

    `categories` has the levels of each column, by default those that occur in the samples. A value
    that is missing, or is not a level, is 0 in every indicator.
    """
    columns: dict[str, Any] = {str(name): column.array for name, column in table.unencoded.items()}
    if categories is None:
        sample_count = len(table.ids) - len(table.skipped)
        categories = {name: _list_levels(column[:sample_count]) for name, column in columns.items()}
    features = table.features + name_indicators(categories)
    try:
        require_capacity(len(table.ids), len(features))
    except ValueError:
        widest = max(categories, key=lambda name: len(categories[name]))
        template = "{:,} rows with {:,} features are too large to encode; {!r} has {:,} levels"
        raise InputError(
            template, len(table.ids), len(features), widest, len(categories[widest])
        ) from None

    padding = (0, 0), (0, len(features) - len(table.features))
    values = np.pad(table.values, padding)
    start = len(table.features)
    for name, levels in categories.items():
        index_of = {_normalise_level(level): index for index, level in enumerate(levels, start)}
        keys = map(_normalise_level, columns[name].categories.tolist())
        # The code of a missing value is -1, which selects the last element.
        indices = np.array([*(index_of.get(key, -1) for key in keys), -1])[columns[name].codes]
        values[indices >= 0, indices[indices >= 0]] = 1
        start += len(levels)
    own_variables = {*categories, *(f"{name} (in the table)" for name in categories)}
    return table.replace(
        features=features,
        values=values,
        categories=categories,
        unencoded=pd.DataFrame(),
        left_out=[entry for entry in table.left_out if entry[0] not in categories],
        variables=table.variables.drop(
            columns=own_variables - set(table.metadata_variables), errors="ignore"
        ),
        annotations=table.annotations.reindex(range(len(features))),
        guessed_limits=None
        if table.guessed_limits is None
        else np.pad(table.guessed_limits, padding),
    )


def join_categories(table: Table) -> Table | None:
    """Return `table` as categorical="all" gives it, or None if that adds no column."""
    if table.unencoded.empty:
        return None
    note = Message(
        "The numeric columns showed no clusters, so the categorical columns joined the features: "
        "{}. {} prevents that.",
        format_list(list(table.unencoded)),
        Option("categorical", "none"),
    )
    return encode_categories(table.replace(notes=[*table.notes, note]))
