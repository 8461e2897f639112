"""Finding the table on a sheet: its header, and the titles, units and notes around it."""

import itertools
import re
from typing import Any, NamedTuple

import numpy as np

from coinclust.analysis.io.cells import (
    Cells,
    Kind,
    Kinds,
    Lines,
    is_value,
    parse_numerals,
    take_block,
)
from coinclust.analysis.io.options import TableOptions
from coinclust.core import Bools, Floats, InputError, Ints, Message, Option

_EDGE_ROWS = 300  # at the top and the bottom, in which titles and notes are looked for
_SAMPLE = 100  # rows, and columns, that show which columns hold numbers
_COMMENT = re.compile(r"[#!](?!\d+$)|```")  # but #12 is an id
_SENTENCE = re.compile(r":|\S+ \S+ \S+")
_UNIT_LABEL = re.compile(r"\W*(units?)?\W*", re.IGNORECASE)
_MAX_NUMERIC_TITLES = 10  # rows


def find_table(cells: Cells, options: TableOptions) -> Lines:
    """Return the table's body under its names. Its notes report what was skipped."""
    rows = np.flatnonzero(cells.kinds.max(axis=1))
    rows = rows[rows.searchsorted(options.skip_rows or 0) :]
    if not len(rows):
        raise ValueError("it is empty")
    notes = list(cells.notes)
    numeric = _sample_numeric_columns(cells, rows)
    rows = _drop_footer(cells, rows, numeric, notes)

    has_size_line = _is_size_line(cells, rows)
    is_r_column = cells.lengths[rows[0]] == 1 and _has_no_name_over_ids(cells, rows)
    if has_size_line:
        top = 1
    elif options.skip_rows is None and not is_r_column:
        top = _find_top_row(cells, rows, numeric)
    else:
        top = 0
    above = rows[:top]
    rows = rows[top:]
    if options.header is None:
        has_header = _is_header(cells, rows, has_size_line, options.transpose)
    else:
        has_header = options.header == "yes"

    names = [""] * cells.kinds.shape[1]
    first_length = cells.lengths[rows[0]]
    if has_header:
        names, above, rows = _read_header(cells, above, rows, numeric, options, notes)
    else:
        notes.append(Message("Found no header, so the columns are named by their position."))
    if not len(rows):
        raise ValueError("it has a header and no rows under it")
    if len(above) and not has_size_line:
        template = "Skipped {} above the {}; {} overrides that."
        start = "header" if has_header else "table"
        notes.append(
            Message(template, _format_row_count(above[-1] + 1), start, Option("skip_rows"))
        )
    if not has_size_line:
        _check_lengths(cells, rows, names, first_length, options, notes)

    is_used = take_block(cells.kinds, rows, np.arange(len(names))).max(axis=0) > 0
    columns = np.flatnonzero(is_used | np.array(list(map(bool, names))))
    lines = Lines(cells, rows, columns, [names[column] for column in columns], notes=notes)
    lines.is_phylip = has_size_line
    if not has_header:
        lines.names = [f"column {index + 1}" for index in range(len(columns))]
    else:
        unnamed_count = len(list(itertools.takewhile(lambda name: not name, lines.names[:-1])))
        lines.id_columns = set(range(unnamed_count))  # an index, of one level or more
        if options.transpose and options.header == "yes":
            lines.id_columns.add(0)
    if options.transpose:
        # Full rows above the header describe the samples, as in a GEO series.
        described = above[take_block(cells.kinds, above, numeric).all(axis=1)]
        lines.rows = np.append(described, rows)
        lines.annotation_rows = len(described)
    return lines


def _is_comment(cells: Cells, rows: Ints) -> Bools:
    return np.array(
        [bool(_COMMENT.match(text)) for text in cells.get_text(rows, 0).to_pylist()], bool
    )


def _sample_numeric_columns(cells: Cells, rows: Ints) -> Ints:
    """Return some of the columns that hold mostly numbers in the lower half of the sheet."""
    lower_half = rows[len(rows) // 2 :]
    sample = lower_half[:: len(lower_half) // _SAMPLE + 1]
    kinds = cells.kinds[sample[~_is_comment(cells, sample)]]
    columns = np.flatnonzero(is_value(kinds).sum(axis=0) > (kinds == Kind.WORD).sum(axis=0))
    if len(columns) > 1 and columns[0] == 0:
        columns = columns[1:]  # ids often have no name
    return columns[:: len(columns) // _SAMPLE + 1]


def _drop_footer(cells: Cells, rows: Ints, numeric: Ints, notes: list[Message]) -> Ints:
    """Drop the last rows without a number, from the first that is a comment or set-off prose."""
    last_rows = rows[-_EDGE_ROWS:]
    with_values = np.flatnonzero(is_value(cells.kinds[last_rows, 1:]).any(axis=1))
    if not len(with_values):
        return rows[: len(rows) - int(len(rows) > 1 and _is_comment(cells, rows[-1:])[0])]
    tail = last_rows[with_values[-1] :]
    follows_empty_row = np.diff(tail) > 1
    # Samples with no measurement can stand apart too, but hold no prose.
    first_cells = cells.get_text(tail[1:], 0).to_pylist()
    has_words = (take_block(cells.kinds, tail[1:], numeric) == Kind.WORD).any()
    is_prose = has_words or any(map(_SENTENCE.search, first_cells))
    starts_footer = (follows_empty_row & is_prose) | _is_comment(cells, tail[1:])
    if not starts_footer.any():
        return rows
    first = tail[1:][starts_footer][0]
    notes.append(Message("Skipped the footer, from row {} on.", first + 1))
    return rows[rows < first]


def _is_size_line(cells: Cells, rows: Ints) -> bool:
    """Return whether the first row only counts the rows of a matrix, as in PHYLIP's format."""
    first = cells.numbers[rows[0]]
    is_alone = len(first) > 1 and np.count_nonzero(cells.kinds[rows[0]]) == 1
    return bool(is_alone and first[0] == len(rows) - 1)


class _HeaderScore(NamedTuple):
    """What makes a row likelier to be the header, in order of weight."""

    names_most_and_is_no_comment: bool
    different_names: int
    words: int


def _find_top_row(cells: Cells, rows: Ints, numeric: Ints) -> int:
    """Return which of the rows starts the table: its header, or else the first that is no title."""
    top_rows = rows[:_EDGE_ROWS]
    kinds = cells.kinds[top_rows]
    is_comment = _is_comment(cells, top_rows)
    is_data = ~is_comment & (2 * is_value(kinds[:, numeric]).sum(axis=1) > len(numeric))
    above_count = int(np.append(is_data, True).argmax())

    names_all = (kinds[:, numeric] == Kind.WORD).all(axis=1) & ~is_comment & (len(numeric) > 1)
    first_full = int(names_all.argmax())
    if above_count < first_full and _follows_numeric_titles(first_full, top_rows, kinds, is_data):
        return first_full
    best = _find_best_header(cells, top_rows[:above_count], numeric, is_comment)
    if best is not None:
        return best
    column_count = np.count_nonzero(kinds.any(axis=0))
    is_narrow = 2 * np.count_nonzero(kinds[:, 1:], axis=1) < column_count - 1
    is_title = is_narrow & (is_comment | ~is_value(kinds).any(axis=1))
    return int(is_title.argmin())


def _follows_numeric_titles(index: int, rows: Ints, kinds: Kinds, is_data: Bools) -> bool:
    """Return whether the rows above only look like data, as "Plate, 1, Heat, 25" does."""
    if index > _MAX_NUMERIC_TITLES or is_data[:index].sum() >= is_data[index:].sum():
        return False
    follows_empty_row = rows[index] - rows[index - 1] > 1
    filled_counts = np.count_nonzero(kinds, axis=1)
    return bool(follows_empty_row or filled_counts[index] > filled_counts[:index].max())


def _find_best_header(cells: Cells, rows: Ints, numeric: Ints, is_comment: Bools) -> int | None:
    """Return the first best-scoring row among those that name half the numeric columns."""
    scores = {}
    for index, row in enumerate(rows):
        is_word = cells.kinds[row] == Kind.WORD
        named = numeric[is_word[numeric]]
        if 2 * len(named) >= len(numeric):
            scores[index] = _HeaderScore(
                names_most_and_is_no_comment=2 * len(named) > len(numeric)
                and not is_comment[index],
                different_names=len(cells.get_text(row, named).unique()),
                words=int(is_word[1:].sum()),
            )
    return max(scores, key=scores.__getitem__, default=None)


def _read_header(
    cells: Cells,
    above: Ints,
    rows: Ints,
    numeric: Ints,
    options: TableOptions,
    notes: list[Message],
) -> tuple[list[str], Ints, Ints]:
    """Return the columns' names, and the rows that are then left above and below the header."""
    names = _align_names(cells, rows)
    body = rows[1:]
    if not _are_distinct(names, numeric):
        # Names of groups, each typed once or merged over its columns, and names within them.
        if len(above):
            joined = _join_names(_get_row_text(cells, above[-1]), names)
            if _are_distinct(joined, numeric):
                return joined, above[:-1], body
        if len(body) > 1 and _has_only_words(cells, body[0], numeric):
            joined = _join_names(names, _get_row_text(cells, body[0]))
            if _are_distinct(joined, numeric):
                return joined, above, body[1:]
    count = 0
    while not options.transpose and _continues_header(cells, body[count:], numeric):
        count += 1
    if count:
        template = "Skipped {} under the column names, as descriptions or units, from row {}."
        notes.append(Message(template, _format_row_count(count), body[0] + 1))
    return names, above, body[count:]


def _format_row_count(count: int) -> str:
    return "1 line" if count == 1 else f"{count} lines"


def _continues_header(cells: Cells, rows: Ints, numeric: Ints) -> bool:
    """Return whether the first of several rows holds descriptions or units, and is no sample.

    Descriptions are words over all numeric columns that, unlike a failed sample's, mostly differ.
    Units may repeat, but have no id beside them.
    """
    if len(rows) < 2 or is_value(kinds := cells.kinds[rows[0]]).any():
        return False
    if len(numeric) > 1 and (kinds[numeric] == Kind.WORD).all():
        description_count = len(cells.get_text(rows[0], numeric).unique())
        if 2 * description_count > len(numeric):
            return True
    text_columns = np.flatnonzero(~is_value(cells.kinds[rows[1:][:_SAMPLE]]).any(axis=0))
    has_id = not all(map(_UNIT_LABEL.fullmatch, cells.get_text(rows[0], text_columns).to_pylist()))
    return not has_id and (len(text_columns) > 0 or (kinds == Kind.WORD).any())


def _has_only_words(cells: Cells, row: int, numeric: Ints) -> bool:
    kinds = cells.kinds[row]
    return bool((kinds[numeric] == Kind.WORD).any() and not is_value(kinds).any())


def _get_row_text(cells: Cells, row: int) -> list[str]:
    return cells.get_text(row, np.arange(cells.kinds.shape[1])).to_pylist()


def _align_names(cells: Cells, rows: Ints) -> list[str]:
    """Return the first row, moved to stand over its columns."""
    names = _get_row_text(cells, rows[0])
    name_count = cells.lengths[rows[0]]
    lengths = cells.lengths[rows[1:]]
    names[0] = names[0].removeprefix("# ")
    if names[0] == "#" and (lengths == name_count - 1).all():  # as NumPy writes a header
        return [*names[1:], ""]
    if _has_no_name_over_ids(cells, rows):
        return ["", *names[:-1]]
    return names


def _has_no_name_over_ids(cells: Cells, rows: Ints) -> bool:
    """Return whether the first row is R's header: one field short, over distinct ids."""
    name_count = cells.lengths[rows[0]]
    body = rows[1:]
    if not len(body) or (cells.lengths[body] != name_count + 1).any():
        return False
    if name_count == 1 and (cells.separator != " " or (cells.numbers[body, 0] % 1 > 0).any()):
        return False  # a title over two columns
    ids = cells.get_text(body, 0)
    return bool(cells.kinds[body, name_count].all()) and len(ids.unique()) == len(ids)


def _are_distinct(names: list[str], columns: Ints) -> bool:
    return len({names[column] for column in columns} - {""}) == len(columns)


def _join_names(groups: list[str], names: list[str]) -> list[str]:
    joined = []
    group = ""
    for column, name in enumerate(names):
        group = groups[column] or (group if column > 1 else "")
        joined.append(f"{group} {name}".strip())
    return joined


def _check_lengths(
    cells: Cells,
    rows: Ints,
    names: list[str],
    first_length: int,
    options: TableOptions,
    notes: list[Message],
) -> None:
    """Reject a row that is longer than the header, and report those that are shorter."""
    if cells.separator is None:
        return
    named_count = max((column + 1 for column, name in enumerate(names) if name), default=0)
    width = max(named_count, first_length)
    is_too_long = cells.kinds[rows, width:].any(axis=1)
    if is_too_long.any():
        row = rows[is_too_long][0]
        raise InputError(
            "row {} has {} fields and the first has {}; put quotes around values that hold the "
            "separator{}",
            row + 1,
            cells.lengths[row],
            width,
            options.suggest_unused(", or give ", Option("separator"), Option("skip_rows")),
        )
    short = rows[cells.lengths[rows] < named_count]
    if len(short):
        template = "{:,} rows end early, first row {}; the rest of each counts as missing."
        notes.append(Message(template, len(short), short[0] + 1))


# Distinguishing names from data in the first row. Numbers can be names: years, or wavelengths.

_ROWS_BELOW = 100  # that the first is compared with
_MIN_SERIES_LENGTH = 5  # fewer fractions are often in order by chance


def _is_header(cells: Cells, rows: Ints, follows_size_line: bool, transpose: bool) -> bool:
    """Return whether the first of the rows is a header, and raise if it could be either."""
    if follows_size_line:
        return False
    below = rows[1 : _ROWS_BELOW + 1]
    columns = np.flatnonzero(cells.kinds[rows[: _ROWS_BELOW + 1]].any(axis=0))
    first = cells.kinds[rows[0], columns]
    over_numbers: Any = is_value(cells.kinds[np.ix_(below, columns)]).any(axis=0)
    is_word = first == Kind.WORD
    has_value = is_value(first)
    if over_numbers[1:].any():
        has_value[0] &= not is_word.any()  # a number beside words is the name of the ids
    if not len(below) or not has_value.any() or (is_word & over_numbers).any():
        return True

    typed = cells.get_text(rows[0], columns).to_pylist()
    if typed == [str(index) for index in range(len(typed))]:
        return True  # as pandas names columns
    has_value[0] &= not over_numbers[1:].any()
    values = _parse_values([typed[index] for index in np.flatnonzero(has_value)])
    if not typed[0]:
        verdict = _judge_empty_corner(cells.get_text(below, columns[0]).to_pylist())
    elif is_word.any():
        verdict = _judge_words(cells, rows[: _ROWS_BELOW + 1], columns[is_word], values)
    else:
        verdict = _judge_numbers(values, has_empty="" in typed)
    could_number_samples = not (values % 1).any() and len(set(values)) == len(values)
    if verdict is None and transpose and is_word[0] and could_number_samples:
        verdict = True
    if verdict is None:
        template = (
            "its first row holds numbers, which may be names or data; specify which with {} or {}"
        )
        raise InputError(template, Option("header", "yes"), Option("header", "no"))
    return verdict


def _parse_values(texts: list[str]) -> Floats:
    return np.fmin(*parse_numerals(texts).values())


def _judge_empty_corner(first_column: list[str]) -> bool | None:
    """Judge by whether the corner stands over ids, or is a missing measurement."""
    values = _parse_values(first_column)
    if (values % 1 > 0).any():
        return False
    if len(set(first_column)) == len(first_column) or np.isnan(values).all():
        return True
    return None


def _judge_words(cells: Cells, rows: Ints, word_columns: Ints, values: Floats) -> bool | None:
    """Judge by whether a word names its column, or is an id or a class like those below it."""
    for column in word_columns:
        first, *others = (
            re.sub(r"\d+", "0", text) for text in cells.get_text(rows, column).to_pylist()
        )
        if first in others:
            return False
    steps = np.diff(values)
    if len(steps) > 1 and steps[0] and np.allclose(steps, steps[0]):
        return True
    return None


def _judge_numbers(values: Floats, has_empty: bool) -> bool | None:
    """Rule out names where numbers repeat, or are neither whole nor a series."""
    steps = np.diff(values)
    is_series = len(values) >= _MIN_SERIES_LENGTH and ((steps > 0).all() or (steps < 0).all())
    are_whole = not (values % 1).any()
    could_be_names = len(set(values)) == len(values) and not has_empty and (are_whole or is_series)
    return None if could_be_names else False
