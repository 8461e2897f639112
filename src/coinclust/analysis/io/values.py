"""From the cells of the features to their values: decimal marks, units and detection limits."""

from dataclasses import dataclass

import numpy as np

from coinclust.analysis.io.cells import (
    Kind,
    Lines,
    find_required_marks,
    has_unit,
    is_value,
    parse_numerals,
    take_block,
)
from coinclust.analysis.io.options import CHOICES, InheritedOptions, TableOptions, join_options
from coinclust.core import Bools, Floats, InputError, Ints, Message, Option

_MAX_SHOWN_LENGTH = 40  # characters of a cell in a message
_MAX_EXCLUDED = 20  # names that a message lists


def read_values(
    lines: Lines, features: Ints, ids: list[str] | None, options: TableOptions
) -> tuple[Floats, Bools | None]:
    """Return the values of the `features`, and the `guessed_limits` of a `Table`.

    A missing value is NaN, and any other non-numeric cell is an error.
    """
    values = lines.get_numbers(features)
    kinds = take_block(lines.cells.kinds, lines.rows, lines.columns[features])
    if kinds.max(initial=0) <= Kind.MISSING:
        return values, None
    columns, rows = np.nonzero((kinds > Kind.MISSING).T)
    texts = lines.cells.get_text(lines.rows[rows], lines.columns[features[columns]])
    cells = _TextCells(lines, features, ids, options, rows, columns)
    parsed = parse_numerals(texts)
    is_numeric = is_value(kinds)
    is_below_limit = kinds[rows, columns] == Kind.BELOW_LIMIT

    if len(features) > 1 and not lines.is_transposed:
        cells.reject_text_rows(~is_numeric.any(axis=1)[rows])
    is_invalid = np.isnan(parsed["point"]) & np.isnan(parsed["comma"]) & ~is_below_limit
    cells.reject(is_invalid, "is not a number; replace it with a number or NA")
    if options.below_limit is None:
        choices = join_options([Option("below_limit", name) for name in CHOICES["below_limit"]])
        cells.reject(is_below_limit, "is below a detection limit; set its value with {}", choices)
    value_counts = is_numeric.sum(axis=0)[columns]
    with_unit = has_unit(texts)
    cells.reject(
        with_unit & (cells.count_in_column(with_unit | is_below_limit) < value_counts),
        "has a unit that other cells of its column do not have; write them all in one unit",
    )

    uses_comma = _choose_decimal_marks(cells, parsed, value_counts)
    required = find_required_marks(parsed)
    for mark, other, is_used in ("point", "comma", ~uses_comma), ("comma", "point", uses_comma):
        advice = Message("write its column with one decimal mark")
        if options.decimal and not required[mark].any() and not (values % 1 > 0).any():
            advice = Message("give {}", Option("decimal", other))
        cells.reject(required[other] & is_used, "does not fit the decimal {}; {}", mark, advice)
    values[rows, columns] = np.where(uses_comma, parsed["comma"], parsed["point"])
    if not is_below_limit.any():
        return values, None

    template = "Replaced {:,} values below a detection limit ({})."
    option = Option("below_limit", options.below_limit)
    lines.notes.append(Message(template, np.count_nonzero(is_below_limit), option))
    is_censored = kinds == Kind.BELOW_LIMIT  # their values are the limit, or NaN if there is none
    if options.below_limit != "half":
        values[is_censored] = 0 if options.below_limit == "zero" else np.nan
        return values, None
    guessed_limits = is_censored & np.isnan(values)
    minima = np.fmin.reduce(np.where((values > 0) & ~is_censored, values, np.nan), axis=0)
    np.copyto(values, minima, where=guessed_limits)
    values[is_censored] /= 2
    return values, guessed_limits


@dataclass
class _TextCells:
    """The cells of the `features` that are not plain numbers. `columns` index the `features`."""

    lines: Lines
    features: Ints
    ids: list[str] | None
    options: TableOptions
    rows: Ints
    columns: Ints

    def count_in_column(self, is_counted: Bools) -> Ints:
        """Return for each cell the number of counted cells in its column."""
        return np.bincount(self.columns, is_counted).astype(np.int64)[self.columns]

    def reject(self, is_invalid: Bools, template: str, *values: object) -> None:
        """Raise for the first invalid cell, if there is one. `template` states its problem."""
        if not is_invalid.any():
            return
        cell = is_invalid.argmax()
        row, column = self.rows[cell], self.features[self.columns[cell]]
        texts = self.lines.cells.get_text(self.lines.rows[row], self.lines.columns[column])
        raise InputError(
            "{!r} at {}{} {}{}",
            texts[0].as_py()[:_MAX_SHOWN_LENGTH],
            self.lines.format_position(row, column),
            "" if self.ids is None else f", of the sample {self.ids[row]!r},",
            Message(template, *values),
            self._suggest_exclusion(is_invalid),
        )

    def reject_text_rows(self, is_in_text_row: Bools) -> None:
        """Raise for a row with no number, which may be a header or a variable of the columns."""
        if not is_in_text_row.any():
            return
        rows = self.lines.rows
        row = rows[self.rows[is_in_text_row.argmax()]]
        advice = Message("give {} if the samples are in columns", Option("transpose", True))
        # A format that stores its own column names starts at row 0, and has no header options.
        if (self.lines.cells.separator or rows[0] > 0) and row < rows[-1]:
            is_first = self.options.header == "no" and row == rows[0]
            option = Option("header", "yes") if is_first else Option("skip_rows", int(row))
            advice = Message("give {} if that row is the header, or {}", option, advice)
        template = (
            "is not a number, and nor is the rest of its row; {}, or replace its text with NA"
        )
        self.reject(is_in_text_row, template, advice)

    def _suggest_exclusion(self, is_invalid: Bools) -> Message | str:
        """Return the option that omits every invalid cell, if that leaves any values."""
        features = list(
            map(self.lines.get_name, self.features[np.unique(self.columns[is_invalid])])
        )
        choices = {"feature": features} if len(features) < len(self.features) else {}
        if self.lines.is_transposed and self.ids and self.options.id is None:
            samples = [self.ids[row] for row in np.unique(self.rows[is_invalid])]
            choices |= {"sample": samples} if len(samples) < len(self.ids) else {}
        if not choices or isinstance(self.options, InheritedOptions):  # its features are fixed
            return ""
        axis, names = min(choices.items(), key=lambda choice: len(choice[1]))
        if len(names) >= _MAX_EXCLUDED:
            return Message(", or name the valid {}s with {}", axis, Option("columns"))
        option = Option("exclude", [*self.options.exclude, *names])
        return Message(", or leave out the {} with {}", axis, option)


def _choose_decimal_marks(
    cells: _TextCells, parsed: dict[str, Floats], value_counts: Ints
) -> Bools:
    """Return which cells have a decimal comma: by the option, their column, or else the file."""
    options, source = cells.options, cells.lines.cells
    if mark := options.decimal or source.decimal_mark:
        return np.full(len(cells.rows), mark == "comma")
    required = find_required_marks(parsed)
    point_counts = cells.count_in_column(required["point"])
    comma_counts = cells.count_in_column(required["comma"])
    file_marks = {mark for mark, is_required in required.items() if is_required.any()}
    is_ambiguous = np.abs(parsed["point"] - parsed["comma"]) > 0  # 1.234, or 1,234
    is_undecided = is_ambiguous & (point_counts + comma_counts == 0)
    has_point = np.abs(parsed["point"]) < np.abs(parsed["comma"])

    if source.separator in (None, ","):
        uses_point = has_point & ("comma" not in file_marks)
    else:  # three decimals throughout are a fixed format; beside integers they may be thousands
        is_fixed_format = cells.count_in_column(is_ambiguous & has_point) == value_counts
        uses_point = is_fixed_format & (not file_marks) & (source.separator != ";")
        if (is_undecided & uses_point).any():
            template = "Read numbers such as 1.234 as decimals. If they are thousands, give {}."
            cells.lines.notes.append(Message(template, Option("decimal", "comma")))
    uses_point |= file_marks == {"point"}
    uses_comma = ~uses_point & (file_marks == {"comma"}) & ~(has_point & (source.separator == ","))

    is_unresolved = is_undecided & ~uses_point & ~uses_comma
    if isinstance(options, InheritedOptions) and options.fallback_decimal:
        uses_comma |= is_unresolved & (options.fallback_decimal == "comma")
    else:
        low, high = sorted((values[is_unresolved.argmax()] for values in parsed.values()), key=abs)
        choices = join_options([Option("decimal", mark) for mark in CHOICES["decimal"]])
        cells.reject(is_unresolved, "reads as {:g} or as {:g}; give {}", low, high, choices)
    return np.where(is_undecided, uses_comma, comma_counts > point_counts)
