"""The role of each line of a table, and the text of the lines that hold no measurements.

A line is a column, or a row of a transposed table. The same rules apply to both.
"""

import functools
import unicodedata
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coinclust.analysis.io.cells import MISSING_TOKENS, Kind, Kinds, Lines, is_value, parse_numerals
from coinclust.analysis.io.names import find_known_annotations
from coinclust.core import Bools, Floats

IDENTIFIER = "an identifier"
TEXT = "text"
EMPTY = "empty"
REMARKS = "remarks"

_MIN_SEQUENCE_LENGTH = 10  # a shorter column may hold 1, 2, 3 … by chance
_MIN_YEAR, _MAX_YEAR = 1500, 2200
_MIN_DATE_NUMBER = 10_000  # a spreadsheet's day, a timestamp, or 20240131
_BATCH_CELLS = 100_000  # per call of `get_text`, which has a fixed cost
_MISSING_CLASSES = {"", *MISSING_TOKENS} - {"none", "-"}  # a treatment or a test result


def are_integers(values: Floats) -> bool:
    """Return whether no value has a fractional part. NaN is ignored."""
    return not (np.floor(values) < values).any()


#: The tests that annotations.toml names. NaN passes all but "none".
_VALUE_TESTS: dict[str | None, Callable[[Floats], bool]] = {
    None: lambda values: True,
    "none": lambda values: False,
    "integers": are_integers,
    "codes": are_integers,  # also applied to the numbers in a text column
    "labels": lambda values: are_integers(values) and bool((values == 0).sum() < 2),
    "distinct": lambda values: (
        are_integers(values) and len(np.unique(values, equal_nan=False)) == len(values)
    ),
    "years": lambda values: (
        are_integers(values) and not ((values < _MIN_YEAR) | (values > _MAX_YEAR)).any()
    ),
    "dates": lambda values: not (values <= _MIN_DATE_NUMBER).any(),
}


def holds_numbers(kinds: Kinds) -> Bools:
    """Return for each column whether at least half of its entries are numeric."""
    is_numeric = (kinds == np.uint8(Kind.NUMBER)).sum(axis=0, dtype=np.int32) > len(kinds) // 2
    undecided = kinds[:, ~is_numeric]
    word_counts = (undecided == Kind.WORD).sum(axis=0)
    is_numeric[~is_numeric] = is_value(undecided).sum(axis=0) >= np.maximum(word_counts, 1)
    return is_numeric


def has_entry(kinds: Kinds) -> Bools:
    """Return which cells are neither empty nor missing."""
    return (kinds != Kind.EMPTY) & (kinds != Kind.MISSING)


def find_other_roles(lines: Lines, by_name: bool = True) -> dict[int, str]:
    """Return the role of each column that holds no measurements.

    Without `by_name`, names do not exclude numeric columns, as in a distance matrix.
    """
    kinds = lines.kinds
    is_numeric = holds_numbers(kinds)
    # Measurements are stored as text when some are below a detection limit.
    text_columns = list(lines.text_columns)
    is_numeric[text_columns] &= (kinds[:, text_columns] == Kind.BELOW_LIMIT).any(axis=0)
    columns = np.flatnonzero(~is_numeric)
    content_roles = np.where(has_entry(kinds[:, columns]).any(axis=0), TEXT, EMPTY)
    roles = dict(zip(columns.tolist(), content_roles.tolist(), strict=True))

    named = _find_roles_by_name(lines, roles)
    if not by_name:
        named = {column: role for column, role in named.items() if column == 0 or column in roles}
    if len(roles.keys() | named.keys() | lines.id_columns) == len(lines.names):
        # With nothing else to cluster, coordinates and the like are the measurements.
        named = {column: role for column, role in named.items() if role == IDENTIFIER}
    roles |= named | dict.fromkeys(lines.id_columns, IDENTIFIER)
    if len(lines.names) > 1 and roles.get(0) != IDENTIFIER and _starts_with_row_numbers(lines):
        roles[0] = IDENTIFIER
    return roles


def _find_roles_by_name(lines: Lines, content_roles: dict[int, str]) -> dict[int, str]:
    """Return the roles from annotations.toml, given the `content_roles` of non-numeric columns."""
    roles: dict[int, str] = {}
    matches = []
    for column, role, test in find_known_annotations(lines.names):
        content = content_roles.get(column)
        if content is None or (content, test) == (TEXT, "codes"):
            matches.append((column, role, test))
        elif (content, role) in ((TEXT, IDENTIFIER), (EMPTY, REMARKS)):
            roles[column] = role

    columns = np.array(sorted({column for column, _, _ in matches}), int)
    values = np.copy(lines.get_numbers(columns))
    rows, indices = np.nonzero(lines.kinds[:, columns] == Kind.NUMERAL)
    if len(rows):  # the decimal mark is not known yet, so take the smaller value
        texts = lines.cells.get_text(lines.rows[rows], lines.columns[columns[indices]])
        values[rows, indices] = np.fmin(*parse_numerals(texts).values())
    for column, role, test in matches:
        is_formula = lines.names[column] == "NO"  # nitric oxide
        if not is_formula and _VALUE_TESTS[test](values[:, columns.searchsorted(column)]):
            roles.setdefault(column, role)
    return roles


def _starts_with_row_numbers(lines: Lines) -> bool:
    """Return whether the first column counts 1, 2, 3 … or has zero-padded numbers such as 007."""
    values = lines.get_numbers([0])[:, 0]
    if np.isnan(values).all() or not are_integers(values):
        return False
    min_length = 3 if lines.names[0] == "X" else _MIN_SEQUENCE_LENGTH  # R's default name
    if len(values) >= min_length and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return True
    if lines.cells.separator is None:  # a stored number has no padding
        return False
    return pc.any(pc.match_substring_regex(next(iterate_texts(lines, [0])), r"^0\d+$")).as_py()


# Columns that describe the samples or the features, and are not clustered.


def iterate_texts(lines: Lines, columns: list[int]) -> Iterator[pa.Array]:
    """Yield the text of each column. Short columns are fetched in batches."""
    row_count = len(lines.rows)
    batch_size = _BATCH_CELLS // max(row_count, 1) + 1
    for start in range(0, len(columns), batch_size):
        batch = lines.columns[columns[start : start + batch_size]]
        texts = lines.cells.get_text(np.tile(lines.rows, len(batch)), batch.repeat(row_count))
        yield from (texts.slice(index * row_count, row_count) for index in range(len(batch)))


def read_text_columns(lines: Lines, columns: Iterable[int]) -> dict[int, pd.Categorical]:
    """Return the text of each column as classes, with NaN for a missing value."""
    make_dtype = functools.cache(pd.CategoricalDtype)  # columns often share their levels
    columns = sorted(columns)
    classes = {}
    for column, texts in zip(columns, iterate_texts(lines, columns), strict=True):
        encoded = texts.dictionary_encode()
        names = [unicodedata.normalize("NFC", text) for text in encoded.dictionary.to_pylist()]
        levels = tuple(sorted({name for name in names if name.lower() not in _MISSING_CLASSES}))
        code_of = {level: code for code, level in enumerate(levels)}
        codes = np.array([code_of.get(name, -1) for name in names], int)[encoded.indices.to_numpy()]
        classes[column] = pd.Categorical.from_codes(codes, dtype=make_dtype(levels), validate=False)
    return classes


def read_categories(lines: Lines, column: int) -> pd.Categorical:
    """Return the text of one column as classes, with NaN for a missing value."""
    return read_text_columns(lines, [column])[column]


def convert_to_classes(variable: pd.Series) -> list[str | None]:
    """Return a variable as text, with None for a missing value and no point in an integer."""
    texts = variable.astype("string")
    if variable.dtype.kind == "f":
        texts = texts.str.removesuffix(".0")
    return texts.to_numpy(object, na_value=None).tolist()
