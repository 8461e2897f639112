"""Selecting a table's id, truth and features, by the options and the roles of its lines."""

import dataclasses
import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from coinclust.analysis.io.categories import holds_categories
from coinclust.analysis.io.cells import MISSING_TOKENS, Kind, Lines
from coinclust.analysis.io.names import NameFinder, find_known_annotations
from coinclust.analysis.io.options import InheritedOptions, TableOptions
from coinclust.analysis.io.roles import (
    EMPTY,
    IDENTIFIER,
    REMARKS,
    TEXT,
    find_other_roles,
    has_entry,
    holds_numbers,
    iterate_texts,
    read_text_columns,
)
from coinclust.core import InputError, Ints, Message, Option

_ANNOTATION = "annotation"
_MIN_MEMBER_COLUMNS = 3  # with empty cells; fewer are more likely annotation than samples
_PROBE_ROWS = 200  # which show whether the names in a column repeat
_MISSING_NAMES = {"", *MISSING_TOKENS}


@dataclass
class Selection:
    """Lines with a row for each sample, and what each of their columns is used for.

    `uses_categories` is whether the `unencoded` columns are features. The attributes from
    `are_chosen` to `unencoded` are those of `Table`.
    """

    lines: Lines
    id_name: str | None
    ids: list[str]
    truth: int | None
    features: Ints
    are_chosen: bool
    left_out: list[tuple[str, Message]]
    variables: pd.DataFrame
    annotations: pd.DataFrame
    unencoded: pd.DataFrame
    uses_categories: bool


class _NamedLines(NamedTuple):
    """The indices of the lines that each option names."""

    id: set[int]
    truth: set[int]
    columns: set[int]
    exclude: set[int]
    categorical: set[int]


def _find_named_lines(finder: NameFinder, options: TableOptions) -> _NamedLines:
    categorical = options.categorical if isinstance(options.categorical, list) else []
    return _NamedLines(
        id=set() if options.id is None else {finder.find_one(options.id, "id")},
        truth=set() if options.truth is None else {finder.find_one(options.truth, "truth")},
        columns=finder.find_all(options.columns or [], "columns"),
        exclude=finder.find_all(options.exclude, "exclude"),
        categorical=finder.find_all(categorical, "categorical"),
    )


def select(lines: Lines, options: TableOptions, by_name: bool) -> Selection:
    """Select the samples and their lines. `by_name` is that of `find_other_roles`."""
    if options.transpose:
        return _select_transposed(lines, options, by_name)
    named = _find_named_lines(NameFinder(lines.list_names(), options.suggest_transpose()), options)
    lines = _convert_presence(lines, named.columns - named.id - named.truth, set(), options)
    roles = find_other_roles(lines, by_name)
    id_column = min(named.id) if named.id else _choose_id(lines, roles, set().union(*named))
    selection = _select_features(lines, roles, named, id_column, options)
    if id_column is None:
        selection.ids = list(map(str, range(1, len(lines.rows) + 1)))
    return selection


def _select_transposed(lines: Lines, options: TableOptions, by_name: bool) -> Selection:
    """Select the samples among the file's columns, and then the features among its rows."""
    column_count = len(lines.names)
    is_numeric_row = holds_numbers(lines.kinds.T)
    is_numeric_row[: lines.annotation_rows] = False
    is_categorical = not is_numeric_row.any()
    measured = dataclasses.replace(lines, rows=lines.rows[is_numeric_row | is_categorical])
    roles = find_other_roles(measured, by_name)
    name_column = _choose_id(measured, roles, reserved=())
    if name_column is None and 0 in roles:
        name_column = 0  # names that repeat, as gene symbols do
    row_names = [""] * len(lines.rows) if name_column is None else lines.get_text(name_column)
    row_names = [name or f"row {lines.rows[row] + 1}" for row, name in enumerate(row_names)]

    finder = NameFinder(lines.list_names() + row_names)
    named = _find_named_lines(finder, options)
    named_columns = _NamedLines(*({i for i in found if i < column_count} for found in named))
    named_rows = _NamedLines(
        *({i - column_count for i in found if i >= column_count} for found in named)
    )
    if named_columns.truth:
        template = "{} {!r} names a column, and the samples are in columns too; name a row"
        raise InputError(template, Option("truth"), options.truth)
    if named_columns.id:  # it names the features
        name_column = min(named_columns.id)
        row_names = lines.get_text(name_column)

    chosen = named_columns.columns
    if not chosen or (chosen <= roles.keys() and not options.counts_text_as_presence):
        columns = sorted(set(range(column_count)) - named_columns.exclude - {name_column})
        chosen.update(_select_members(lines, roles, columns, finder, options))
    text_rows = {*range(lines.annotation_rows), *named_rows.id, *named_rows.truth}
    lines = _convert_presence(lines, chosen - {name_column}, text_rows, options)

    # An empty column among the samples is a sample with no measurement. If every feature is
    # categorical, then the samples are text columns.
    first_sample = min(set(range(column_count)) - roles.keys(), default=column_count)
    roles = {
        column: role
        for column, role in roles.items()
        if not (role == EMPTY and column >= first_sample) and not (role == TEXT and is_categorical)
    }
    samples, left_out = _partition_columns(lines, roles, named_columns, name_column)
    annotations = {column for column, role in roles.items() if role != EMPTY}
    annotations -= {name_column, *named_columns.exclude, *samples.tolist()}

    transposed = Lines(
        lines.cells.transpose(),
        rows=lines.columns[samples],
        columns=lines.rows,
        names=row_names,
        is_transposed=True,
        notes=lines.notes,
    )
    roles = find_other_roles(transposed, by_name) if len(samples) else {}
    roles |= dict.fromkeys(range(lines.annotation_rows), _ANNOTATION)
    id_row = min(named_rows.id, default=None)
    selection = _select_features(transposed, roles, named_rows, id_row, options)
    if id_row is None:
        selection.id_name = "" if name_column is None else lines.names[name_column]
        selection.ids = [lines.get_name(column) for column in samples]
    selection.left_out = left_out + selection.left_out
    features = dataclasses.replace(lines, rows=lines.rows[selection.features])
    selection.annotations = _build_frame(features, read_text_columns(features, annotations))
    return selection


def _select_features(
    lines: Lines,
    roles: dict[int, str],
    named: _NamedLines,
    id_column: int | None,
    options: TableOptions,
) -> Selection:
    """Return the selection among the columns of `lines`. It has no ids if `id_column` is None."""
    reserved = {id_column, *named.truth, *named.exclude}
    named = named._replace(categorical=named.categorical - reserved)
    text_columns = {
        column
        for column, role in roles.items()
        if role in (TEXT, IDENTIFIER, _ANNOTATION) and column not in reserved
    }
    columns = sorted(text_columns | named.categorical)
    texts = zip(columns, iterate_texts(lines, columns), strict=True)
    repeating = {column for column, cells in texts if _has_repeats(cells)}
    classes = read_text_columns(lines, repeating | named.categorical | named.truth)

    categorical, uses_categories = named.categorical, True
    if options.categorical != "none" and not isinstance(options, InheritedOptions):
        available = {column: roles[column] for column in sorted(text_columns)}
        is_all_text = len((roles.keys() | reserved) - {None}) == len(lines.names)
        categorical, uses_categories = _select_categories(
            lines, available, named, {c: classes[c] for c in repeating}, is_all_text, options
        )
    unencoded = _build_frame(lines, {column: classes[column] for column in categorical})
    if uses_categories and len(unencoded.columns) < len(categorical):
        advice = options.suggest_unused(", or give ", Option("header", "no"))
        raise InputError("some categorical columns have the same name; rename them{}", advice)
    named = named._replace(categorical=categorical if uses_categories else set())

    features, left_out = _partition_columns(lines, roles, named, id_column)
    variables = ((text_columns & repeating) - named.columns) | named.truth
    return Selection(
        lines,
        id_name=None if id_column is None else lines.names[id_column],
        ids=[] if id_column is None else lines.get_text(id_column),
        truth=min(named.truth, default=None),
        features=features,
        are_chosen=bool(named.columns),
        left_out=left_out,
        variables=_build_frame(lines, {column: classes[column] for column in variables}),
        annotations=pd.DataFrame(),
        unencoded=unencoded,
        uses_categories=bool(named.categorical),
    )


def _select_categories(
    lines: Lines,
    roles: dict[int, str],
    named: _NamedLines,
    repeating: dict[int, pd.Categorical],
    is_all_text: bool,
    options: TableOptions,
) -> tuple[set[int], bool]:
    """Return the categorical columns, and whether they are features.

    `roles` has the available text columns, and `repeating` the columns in which a value repeats.
    """
    kinds = lines.kinds
    numeric = set(np.array(list(roles), int)[holds_numbers(kinds[:, list(roles)])].tolist())
    columns = named.categorical | ((named.columns & roles.keys()) - numeric)
    if unique := columns - repeating.keys():
        names = [lines.get_name(column) for column in sorted(unique)]
        template = "{!r} is not a categorical feature, since no value repeats; add {}"
        raise InputError(template, names[0], Option("exclude", names))
    if options.categorical != "all" and (options.categorical or named.columns):
        return columns, bool(columns)

    are_features = options.categorical == "all"
    texts = [column for column, role in roles.items() if role == TEXT]
    known = find_known_annotations([lines.names[column] for column in texts])
    remarks = {texts[index] for index, role, _ in known if role == REMARKS}
    columns |= {c for c in (repeating.keys() & texts) - remarks if holds_categories(repeating[c])}
    if is_all_text:
        # A wrong separator leaves one column, a wrong decimal mark leaves numbers as text, and a
        # wrong orientation leaves a row of numbers.
        are_features |= not (
            len(lines.names) == 1
            or numeric.intersection(texts) - columns
            or (kinds[:, sorted(columns)] == Kind.NUMBER).all(axis=1).any()
        )
    return columns, are_features


def _partition_columns(
    lines: Lines, roles: dict[int, str], named: _NamedLines, id_column: int | None
) -> tuple[Ints, list[tuple[str, Message]]]:
    """Return the columns that are clustered, and the name and reason of each other but the id.

    The options override the `roles`.
    """
    reasons = {column: Message("{}", role) for column, role in roles.items()}
    if named.columns:
        not_chosen = Message("not in {}", Option("columns"))
        others = set(range(len(lines.names))) - named.columns
        reasons = {column: reasons.get(column, not_chosen) for column in others}
    reasons |= dict.fromkeys(named.categorical, Message(TEXT))
    reasons |= dict.fromkeys(named.exclude, Message("excluded"))
    reasons |= dict.fromkeys(named.truth, Message("the truth"))
    left_out = [(lines.get_name(c), reasons[c]) for c in sorted(reasons) if c != id_column]
    unused = [*reasons] if id_column is None else [*reasons, id_column]
    return np.delete(np.arange(len(lines.names)), unused), left_out


def _choose_id(lines: Lines, roles: dict[int, str], reserved: Collection[int]) -> int | None:
    """Return the column that names the rows, preferably an identifier with unique values."""
    candidates = [
        column for column in sorted(roles.keys() - reserved) if roles[column] in (IDENTIFIER, TEXT)
    ]
    identifiers = np.array([column for column in candidates if roles[column] == IDENTIFIER], int)
    is_preferred = (identifiers == 0) | ~holds_numbers(lines.kinds[:, identifiers])
    preferred: list[int] = identifiers[is_preferred].tolist()
    if len(preferred) == len(candidates) == 1:
        return preferred[0]
    candidates = list(dict.fromkeys(preferred + candidates))
    for column, texts in zip(candidates, iterate_texts(lines, candidates), strict=True):
        if not _has_repeats(texts):
            return column
    return min(preferred or identifiers.tolist(), default=None)


def _has_repeats(texts: pa.Array) -> bool:
    return len(texts.unique()) < len(texts)


def _build_frame(lines: Lines, classes: dict[int, pd.Categorical]) -> pd.DataFrame:
    """Return columns under their names. Of those that share a name, the last is kept."""
    by_name = {lines.get_name(column): classes[column] for column in sorted(classes)}
    return pd.DataFrame(by_name, index=range(len(lines.rows)), copy=False)


# Membership tables, such as a pangenome: a cell names a sample's members of a group, or is empty.


def _convert_presence(
    lines: Lines, columns: set[int], text_rows: set[int], options: TableOptions
) -> Lines:
    """Under scale="presence", return a copy with 1 or 0 for each cell of the text `columns`.

    A filled cell is 1. The `text_rows` are not converted.
    """
    if not options.counts_text_as_presence:
        return lines
    converted = np.array(sorted(columns), int)
    converted = converted[~holds_numbers(lines.kinds[:, converted])]
    if not len(converted):
        return lines
    block = np.ix_(np.delete(lines.rows, list(text_rows)), lines.columns[converted])
    numbers, kinds = np.copy(lines.cells.numbers), np.copy(lines.cells.kinds)
    numbers[block] = has_entry(kinds[block])
    kinds[block] = Kind.NUMBER
    template = "Counted each filled cell of {:,} text columns as 1, and each other cell as 0."
    lines.notes.append(Message(template, len(converted)))
    return dataclasses.replace(
        lines,
        cells=dataclasses.replace(lines.cells, numbers=numbers, kinds=kinds),
        text_columns=lines.text_columns - set(converted.tolist()),
    )


def _find_member_columns(lines: Lines, roles: dict[int, str], columns: list[int]) -> list[int]:
    """Return the last text `columns`, if they have empty cells and names that do not repeat."""
    probe = dataclasses.replace(lines, rows=lines.rows[:: len(lines.rows) // _PROBE_ROWS + 1])
    texts = list(itertools.takewhile(lambda c: roles.get(c) in (TEXT, EMPTY), columns[::-1]))
    members = []
    names: list[str] = []
    for column, cells in zip(texts, iterate_texts(probe, texts), strict=True):
        filled = [text for text in cells.to_pylist() if text.lower() not in _MISSING_NAMES]
        if len(set(filled)) < len(filled):
            break
        members.append(column)
        names += filled
    are_categories = 2 * len(set(names)) <= len(names)
    return [] if are_categories or has_entry(lines.kinds[:, members]).all() else members[::-1]


def _select_members(
    lines: Lines,
    roles: dict[int, str],
    columns: list[int],
    finder: NameFinder,
    options: TableOptions,
) -> list[int]:
    """Reject a membership table, or return its samples if an earlier table was read as one."""
    members = _find_member_columns(lines, roles, columns)
    if not members:
        return []
    # Numeric columns are statistics of the members if they are fewer, or if one counts them.
    numeric = [column for column in columns if column not in roles]
    is_filled = has_entry(lines.kinds[:, members])
    are_statistics = (
        len(numeric) < len(members)
        or (is_filled.sum(axis=1) == lines.get_numbers(numeric).T).all(axis=1).any()
    )
    if isinstance(options, InheritedOptions):
        patterns = options.presence_columns or ()
        matches = {column for pattern in patterns for column in finder.match(pattern)}
        are_named = matches.issuperset(members) and matches.isdisjoint(numeric)
        return members if patterns and (are_statistics or are_named) else []
    incomplete_count = np.count_nonzero(is_filled.any(axis=0) & ~is_filled.all(axis=0))
    is_categorical = not numeric and options.categorical not in (None, "none")
    if is_categorical or not are_statistics or incomplete_count < _MIN_MEMBER_COLUMNS:
        return []
    names = [lines.get_name(column) for column in members]
    shared = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    pattern = "".join(letters[0] for letters in shared) + "*"
    raise InputError(
        "the {:,} columns from {!r} on hold names or empty cells, as in a presence/absence table; "
        "cluster them with {} {}{}",
        len(names),
        names[0],
        Option("columns", [pattern] if finder.match(pattern) == members else names),
        Option("scale", "presence"),
        Message(", or name numeric samples with {}", Option("columns")) if numeric else "",
    )
