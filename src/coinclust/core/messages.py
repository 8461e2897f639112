"""Messages and exceptions that format an option as `min_size=4` or as `--min-size 4`."""

import csv
import difflib
import io
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass

_IRREGULAR_FLAGS = {"n_clusters": "-k", "folder": "--out"}


@dataclass(frozen=True)
class Option:
    """An option's Python name, and its value if the message shows one."""

    name: str
    value: object = None


OptionFormatter = Callable[[Option], str]


def format_keyword(option: Option) -> str:
    """Format an option as a Python keyword argument."""
    return option.name if option.value is None else f"{option.name}={option.value!r}"


def format_flag(option: Option) -> str:
    """Format an option as a command-line flag. The value True is omitted."""
    flag = _IRREGULAR_FLAGS.get(option.name) or "--" + option.name.replace("_", "-")
    if option.value is None or option.value is True:
        return flag
    text = _format_csv_row(option.value) if isinstance(option.value, list) else str(option.value)
    # argparse would parse a separate value with a leading dash as a flag.
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def _format_csv_row(fields: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(fields)
    return line.getvalue()


class Message:
    """A `str.format` template and its values, which may include options and other messages.

    Text from a user's file must be passed as a value, never as part of the template.

    Examples
    --------
    >>> advice = Message("{:,} rows are outliers; try {}", 1200, Option("min_size", 4))
    >>> str(advice)
    '1,200 rows are outliers; try min_size=4'
    >>> advice.format(format_flag)
    '1,200 rows are outliers; try --min-size 4'
    """

    def __init__(self, template: str, *values: object) -> None:
        self.template = template
        self.values = values

    def format(self, format_option: OptionFormatter) -> str:
        """Return the text, with each option formatted by `format_option`."""

        def format_value(value: object) -> object:
            if isinstance(value, Option):
                return format_option(value)
            if isinstance(value, Message):
                return value.format(format_option)
            return value

        return self.template.format(*map(format_value, self.values))

    def __str__(self) -> str:
        return self.format(format_keyword)

    def __repr__(self) -> str:
        return repr(str(self))


class InputError(ValueError):
    """Invalid input, with a message that names options. It takes the arguments of `Message`."""

    def __init__(self, template: str, *values: object) -> None:
        super().__init__(template, *values)
        self.message = Message(template, *values)

    def __str__(self) -> str:
        return str(self.message)


class RowsError(ValueError):
    """Invalid input at the row indices `rows`, which a caller can report by their ids instead."""

    def __init__(self, problem: str, rows: list[int], advice: str) -> None:
        super().__init__(problem, rows, advice)
        self.problem = problem
        self.rows = rows
        self.advice = advice

    def format_with_ids(self, ids: list[str]) -> str:
        """Return the message with each row index replaced by its entry in `ids`."""
        return f"{self.problem}: {format_list([ids[row] for row in self.rows])}; {self.advice}"

    def __str__(self) -> str:
        indices = format_list([str(row) for row in self.rows])
        return f"{self.problem}: {indices}, counting from 0; {self.advice}"


def get_error_message(error: Exception) -> Message:
    """Return the `Message` of an `InputError`, or wrap the text of any other exception."""
    return error.message if isinstance(error, InputError) else Message("{}", error)


def format_list(names: list[str], max_listed: int = 8) -> str:
    """Join the first `max_listed` names with commas, and count the rest."""
    listed = ", ".join(names[:max_listed])
    omitted_count = len(names) - max_listed
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed


def suggest_name(name: object, choices: Iterable[object], max_listed: int = 20) -> str:
    """Return advice that names the choice closest to a misspelled `name`, or else lists them."""
    names = list(map(str, choices))
    if closest := difflib.get_close_matches(str(name), names, n=1):
        return f"did you mean {closest[0]!r}?"
    return f"choose from {format_list(names, max_listed)}" if names else "there are none"
