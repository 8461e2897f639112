"""A second table that describes the samples, joined to the first by id."""

import contextlib
import dataclasses
import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coinclust.analysis.io import reader
from coinclust.analysis.io.cells import Kind, Lines
from coinclust.analysis.io.formats import convert_frame, convert_to_pandas
from coinclust.analysis.io.names import MissingColumnError, NameFinder, fold_name
from coinclust.analysis.io.options import TableOptions
from coinclust.analysis.io.roles import (
    IDENTIFIER,
    convert_to_classes,
    find_other_roles,
    holds_numbers,
    iterate_texts,
    read_text_columns,
)
from coinclust.analysis.io.table import Source, Table
from coinclust.analysis.io.values import read_values
from coinclust.core import Floats, InputError, Message, Option, format_list, get_error_message

_OPTION = Option("metadata")
_MAX_LISTED_IDS = 5
_MAX_DAYS_PER_YEAR = 366
#: A date with a four-digit year first or last. Any time of day after it is ignored.
_DATE = re.compile(r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[ T]\d.*)?$")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_FORMATS = ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y")


def read_with_metadata(source: Any, options: TableOptions, is_matrix: bool) -> Table:
    """Read a table, and add the variables of any `metadata`, which may include the truth."""
    if options.metadata is None:
        return reader.read_table(source, options, is_matrix)
    with _open_metadata(convert_to_pandas(options.metadata)) as (lines, metadata_source):
        truth = None
        try:  # the table's own truth has priority, since it must not become a feature
            table = reader.read_table(source, options, is_matrix)
        except MissingColumnError as error:
            finder = NameFinder(lines.list_names())
            if error.names != [options.truth] or not finder.match(error.names[0]):
                raise
            truth = lines.get_name(finder.find_one(error.names[0], "truth"))
            table = reader.read_table(source, dataclasses.replace(options, truth=None), is_matrix)

        if _is_joined_by_index(source, table, options, lines):
            aligned = convert_frame(pd.DataFrame(options.metadata).reindex(source.index))
            variables = _read_variables(aligned, aligned.id_columns, table.notes)
        elif table.id_name is None:
            variables = _join_by_position(table, lines, metadata_source)
        else:
            variables = _join_by_id(table, lines, metadata_source)

    if truth is not None:
        if truth not in variables:
            raise InputError("{} {!r} is the metadata's id; name another", Option("truth"), truth)
        table.truth = convert_to_classes(variables[truth])
    own = table.variables
    shared = own.columns.intersection(variables.columns)
    equal = [n for n in shared if convert_to_classes(own[n]) == convert_to_classes(variables[n])]
    own = own.drop(columns=equal).rename(columns={n: f"{n} (in the table)" for n in shared})
    table.variables = pd.concat([variables, own], axis=1)
    table.metadata_source = metadata_source
    table.metadata_variables = list(variables)
    return table


@contextlib.contextmanager
def _open_metadata(metadata: Any) -> Iterator[tuple[Lines, Source]]:
    """Yield the metadata. Its cells may reread an unpacked copy, which exists until exit."""
    if isinstance(metadata, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(metadata)
        digest = hashlib.sha256(frame.to_csv().encode()).hexdigest()
        yield convert_frame(frame), Source("DataFrame", digest, None)
        return
    if not isinstance(metadata, str | os.PathLike):
        kind = type(metadata).__name__
        raise InputError("{} must be a path or a DataFrame, not a {}", _OPTION, kind)
    path = Path(metadata).expanduser()
    with contextlib.ExitStack() as stack:
        try:
            plain = stack.enter_context(reader.open_unpacked(path))
            content = reader.read_lines(plain, path, TableOptions(header="yes"))
            source = Source(path.name, reader.hash_file(plain), path.absolute())
        except (ValueError, OSError) as error:
            raise InputError("{} {}: {}", _OPTION, path, get_error_message(error)) from None
        yield content if isinstance(content, Lines) else content.to_lines(), source


def _is_joined_by_index(source: Any, table: Table, options: TableOptions, lines: Lines) -> bool:
    """Return whether two pandas objects are joined by their indexes, and not by an id column."""
    metadata = options.metadata
    are_pandas = isinstance(source, pd.DataFrame) and isinstance(metadata, pd.DataFrame | pd.Series)
    if not are_pandas or options.transpose or options.long or not metadata.index.is_unique:
        return False
    is_shared = source.index.isin(metadata.index)
    if table.id_name is None:
        if not is_shared.any():
            template = "the indexes of the table and of {} have no label in common; align them"
            raise InputError(template, _OPTION)
        return True
    columns = [column for column in range(len(lines.names)) if column not in lines.id_columns]
    if table.ids == list(map(str, source.index)):  # a numeric column may match those by chance
        columns = _filter_by_name(lines, columns, table.id_name)
    key = _choose_key(table.ids)
    ids = set(map(key, table.ids))
    return is_shared.all() and all(
        ids.isdisjoint(map(key, texts.to_pylist())) for texts in iterate_texts(lines, columns)
    )


def _join_by_position(table: Table, lines: Lines, source: Source) -> pd.DataFrame:
    """Return the variables of a DataFrame that has one row for each row of a table without ids."""
    if source.path is not None or len(lines.rows) != len(table.ids):
        template = "the table has no ids to join {} by; name their column with {}"
        raise InputError(template, _OPTION, Option("id"))
    index = lines.get_text(0) if lines.id_columns else []
    if set(index) == set(map(str, range(len(table.ids)))):  # pandas' default index, shuffled
        lines = dataclasses.replace(lines, rows=lines.rows[np.argsort(list(map(int, index)))])
    return _read_variables(lines, lines.id_columns, table.notes)


def _join_by_id(table: Table, lines: Lines, source: Source) -> pd.DataFrame:
    """Return the variables with a row for each of the table's, and note unmatched ids."""
    key = _choose_key(table.ids)
    table_keys = list(map(key, table.ids))
    known = set(table_keys) - {""}
    id_column = _find_id_column(table, lines, source, key, known)
    if key(lines.names[id_column]) in known:
        template = (
            "the header of {} {} is the sample {!r}; add a header with a name for each column"
        )
        raise InputError(template, _OPTION, source.name, lines.names[id_column])
    ids = lines.get_text(id_column)
    is_matched = np.array([key(name) in known for name in ids])
    matched_keys = [key(name) for name in ids if key(name) in known]
    counts = Counter(matched_keys)
    sample_ids = table.ids[: len(table.ids) - len(table.skipped)]
    findings = {
        "Ids of the table that are not in the metadata ({:,}): {}.": [
            name for name in sample_ids if key(name) not in counts
        ],
        "Ids of the metadata that are not in the table ({:,}): {}.": [
            name for name in ids if key(name) not in known and not name.startswith("#")
        ],
        "Ids that repeat in the metadata, and keep only the values that agree ({:,}): {}.": list(
            dict.fromkeys(name for name in ids if counts[key(name)] > 1)
        ),
    }
    for template, names in findings.items():
        if names:
            table.notes.append(Message(template, len(names), format_list(names, _MAX_LISTED_IDS)))

    matched = dataclasses.replace(lines, rows=lines.rows[is_matched])
    variables = _read_variables(matched, {id_column}, table.notes)
    by_id = variables.groupby(np.array(matched_keys, object))
    return by_id.first().where(by_id.nunique() <= 1).reindex(table_keys).reset_index(drop=True)


def _find_id_column(
    table: Table, lines: Lines, source: Source, key: Callable[[str], str], known: set[str]
) -> int:
    """Return the column that holds the `known` keys of the table's ids."""
    texts = iterate_texts(lines, list(range(len(lines.names))))
    keys = [list(map(key, column.to_pylist())) for column in texts]
    match_counts = [len(known.intersection(column)) for column in keys]
    max_count = max(match_counts)
    if not max_count:
        template = "no column of {} {} holds any of the table's ids, which are {}; check {}"
        raise InputError(template, _OPTION, source.name, format_list(table.ids, 3), Option("id"))
    candidates = [column for column, count in enumerate(match_counts) if 2 * count > max_count]
    candidates = _filter_by_name(lines, candidates, table.id_name or "") or candidates
    best = max(candidates, key=match_counts.__getitem__)
    are_numbers = all(map(str.isdigit, known))  # which row numbers can match by chance
    alternatives = [
        column
        for column in candidates
        if keys[column] != keys[best]
        and (
            match_counts[column] == match_counts[best]
            or (are_numbers and len(set(keys[column])) == len(lines.rows))
        )
    ]
    if alternatives:
        names = [repr(lines.get_name(column)) for column in sorted([best, *alternatives])]
        template = "the columns {} of {} {} could each be the id; give it one name in both tables"
        raise InputError(template, format_list(names), _OPTION, source.name)
    return best


def _filter_by_name(lines: Lines, columns: list[int], name: str) -> list[int]:
    key = fold_name(name)
    return [column for column in columns if key and fold_name(lines.names[column]) == key]


def _choose_key(ids: list[str]) -> Callable[[str], str]:
    """Return the key that ids are compared by. It ignores case, unless `ids` differ only in it."""
    return str.casefold if len(set(map(str.casefold, ids))) == len(set(ids)) else str


def _read_variables(lines: Lines, id_columns: set[int], notes: list[Message]) -> pd.DataFrame:
    """Return each other column as numbers, or as classes if it holds words or codes."""
    identifiers = {column for column, role in find_other_roles(lines).items() if role == IDENTIFIER}
    non_numeric = set(np.flatnonzero(~holds_numbers(lines.kinds)).tolist())
    classes = read_text_columns(
        lines, (non_numeric | lines.text_columns | identifiers) - id_columns
    )
    variables: dict[str, Any] = {}
    for column in sorted(set(range(len(lines.names))) - id_columns):
        name = lines.get_name(column)
        while name in variables:
            name += " (again)"
        if column not in classes:
            variables[name] = _read_numbers(lines, column, notes)
            continue
        variables[name] = _convert_dates(classes[column], name, notes)
        levels = classes[column].categories.tolist()
        if len(set(map(str.casefold, levels))) < len(levels):
            template = "Some classes of {!r} differ only in letter case, and count as different."
            notes.append(Message(template, name))
    return pd.DataFrame(variables, index=range(len(lines.rows)))


def _read_numbers(lines: Lines, column: int, notes: list[Message]) -> Floats:
    """Read a column that is mostly numbers. Its words are missing values."""
    name = lines.get_name(column)
    is_word = lines.cells.kinds[lines.rows, lines.columns[column]] == Kind.WORD
    if is_word.any():
        words = lines.cells.get_text(lines.rows[is_word], lines.columns[column]).unique()
        template = "Read {} in the metadata's {!r} as missing, since the other values are numbers."
        notes.append(Message(template, format_list(sorted(map(repr, words.to_pylist()))), name))
    numeric = dataclasses.replace(lines, rows=lines.rows[~is_word], notes=[])
    options = TableOptions(below_limit="zero")  # only ranks are used
    values = np.full(len(lines.rows), np.nan)
    try:
        values[~is_word] = read_values(numeric, np.array([column]), None, options)[0][:, 0]
    except ValueError:
        template = "Did not test the metadata's {!r}, whose numbers have inconsistent formats."
        notes.append(Message(template, name))
    return values


def _convert_dates(classes: pd.Categorical, name: str, notes: list[Message]) -> Any:
    """Return dates as fractional years, so that they are ranked, and other `classes` unchanged."""
    texts = classes.categories
    if all(map(_ISO_DATE.match, texts)):
        dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    elif all(map(_DATE.match, texts)):
        days = texts.str.extract(_DATE, expand=False).str.replace("[-.]", "/", regex=True)
        parsed = [pd.to_datetime(days, format=order, errors="coerce") for order in _DATE_FORMATS]
        valid = [dates for dates in parsed if not dates.hasnans]
        if not valid or not valid[0].equals(valid[-1]):
            template = (
                "The order of day and month is ambiguous in the metadata's {!r}, such as {!r}, so "
                "it was tested as classes. Write YYYY-MM-DD to test it as dates."
            )
            notes.append(Message(template, name, texts[0]))
            return classes
        dates = valid[0]
    else:
        return classes
    years = (dates.year + (dates.day_of_year - 1) / _MAX_DAYS_PER_YEAR).to_numpy(float)
    return np.append(years, np.nan)[classes.codes]  # the code of a missing value is -1
