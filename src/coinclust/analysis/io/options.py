"""The options that determine how a table is read."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from coinclust.analysis.scaling import SCALES
from coinclust.core import (
    InputError,
    Message,
    Option,
    suggest_name,
    validate_choice,
    validate_count,
)

#: The values that each of these options may take.
CHOICES = {
    "header": ("yes", "no"),
    "decimal": ("point", "comma"),
    "below_limit": ("half", "zero", "missing"),
    "missing": ("auto", "drop", "median", "zero"),
    "values": ("observations", "distances", "similarities"),
    "scale": ("auto", *SCALES),
}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class TableOptions:
    """How to read a table. docs/commands.md explains each option; None leaves it to the reader."""

    id: str | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    categorical: str | Sequence[str] | None = None
    truth: str | None = None
    transpose: bool = False
    sheet: str | None = None
    layer: str | None = None
    header: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    long: Sequence[str] | None = None
    below_limit: str | None = None
    values: str | None = None
    missing: str = "auto"
    scale: str = "auto"
    metadata: Any = None

    def __post_init__(self) -> None:
        """Validate each option, and convert it to the form that the command line gives."""
        if isinstance(self.header, bool):
            self.header = "yes" if self.header else "no"
        for name, choices in CHOICES.items():
            if self.is_given(name):
                setattr(self, name, validate_choice(getattr(self, name), Option(name), choices))
        for name in ("id", "truth", "sheet", "layer"):
            if getattr(self, name) is not None:
                setattr(self, name, _parse_name(getattr(self, name), Option(name)))
        if self.columns is not None:
            self.columns = _parse_names(self.columns, Option("columns"))
        self.exclude = _parse_names(self.exclude, Option("exclude"))
        if self.categorical is not None:
            self.categorical = _parse_categorical(self.categorical)
        if self.transpose not in (True, False):
            raise InputError("{} must be True or False", Option("transpose"))
        self.transpose = bool(self.transpose)
        if self.separator is not None:
            self.separator = _parse_separator(self.separator)
        if self.encoding is not None:
            self.encoding = _parse_encoding(self.encoding)
        if self.skip_rows not in (None, 0):
            self.skip_rows = validate_count(self.skip_rows, Option("skip_rows"))
        if self.long is not None:
            self.long = _parse_long_names(self.long)
            self.reject("transpose", "id", reason="a long table names its own samples")

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Return the options. The error for an unknown keyword suggests the closest one."""
        names = [field.name for field in dataclasses.fields(cls)]
        for keyword in keywords:
            if keyword not in names:
                hint = suggest_name(keyword, names, max_listed=len(names))
                raise ValueError(f"there is no option {keyword!r}; {hint}")
        return cls(**keywords)

    def is_given(self, name: str) -> bool:
        """Return whether an option differs from its default."""
        return getattr(self, name) != getattr(type(self), name)

    def reject(self, *names: str, reason: str) -> None:
        """Raise if any of the options `names` is given, since it would have no effect."""
        for name in filter(self.is_given, names):
            raise InputError("{}, so leave out {}", reason, Option(name))

    def disable_categories(self, reason: str) -> Self:
        """Return a copy with `categorical` set to "none". Raise if it has another value."""
        if self.categorical != "none":
            self.reject("categorical", reason=reason)
        return dataclasses.replace(self, categorical="none")

    def suggest_unused(self, opening: str, *options: Option) -> Message:
        """Return `opening` and the `options` that are not given, or else an empty message."""
        unused = [option for option in options if not self.is_given(option.name)]
        return Message("{}{}", opening, join_options(unused)) if unused else Message("")

    def suggest_transpose(self) -> Message:
        """Return the hint for a name that matches no column."""
        return self.suggest_unused("; if it names a row, add ", Option("transpose", True))

    @property
    def counts_text_as_presence(self) -> bool:
        """Return whether a text column in `columns` is 1 where it is filled, and 0 elsewhere."""
        is_presence = self.scale == "presence" or bool(getattr(self, "presence_columns", None))
        return is_presence and self.categorical in (None, "none")


@dataclass
class InheritedOptions(TableOptions):
    """Options with fallbacks from an earlier table, which apply only where they fit the file.

    Attributes
    ----------
    fallback_sheet
        The sheet to prefer if `sheet` is None, provided that it exists and holds numbers.
    fallback_decimal
        The decimal mark of the cells that the file itself leaves ambiguous.
    presence_columns
        The earlier table's `columns`, if its scale was "presence". Text then counts as presence.
    """

    fallback_sheet: str | None = None
    fallback_decimal: str | None = None
    presence_columns: Sequence[str] | None = None


def join_options(options: Sequence[Option | Message]) -> Message:
    """Return alternative options, joined by "or"."""
    return Message(" or ".join(["{}"] * len(options)), *options)


def _parse_separator(value: Any) -> str:
    separator = _SEPARATOR_NAMES.get(str(value).lower(), str(value))
    if len(separator) != 1 or separator in '"\r\n':
        template = "{} must be one character, or tab, space, comma or semicolon, not {!r}"
        raise InputError(template, Option("separator"), value)
    return separator


def _parse_encoding(value: Any) -> str:
    try:
        b"a\0\0\0".decode(value)
    except LookupError, TypeError, ValueError:
        template = "{} must name an encoding, such as utf-8 or cp1251, not {!r}"
        raise InputError(template, Option("encoding"), value) from None
    return value


def _parse_categorical(value: Any) -> str | list[str]:
    """Return "all", "none" or a list of names."""
    parts = map(str.strip, value.split(",")) if isinstance(value, str) else value
    names = _parse_names(parts, Option("categorical")) or ["none"]
    return names[0].lower() if len(names) == 1 and names[0].lower() in ("all", "none") else names


def _parse_long_names(value: Any) -> list[str]:
    names = _parse_names(value.split(",") if isinstance(value, str) else value, Option("long"))
    if len(names) < 3 or len(set(names)) < len(names):
        template = (
            "{} must name different columns: the sample, the feature (one or more), the value"
        )
        raise InputError(template, Option("long"))
    return names


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _parse_name(value: Any, option: Option) -> str:
    """Return a name as text: a data frame's columns and a workbook's sheets may be numbers."""
    if _is_list(value):
        raise InputError("{} must be one name, not a {}", option, type(value).__name__)
    return str(value)


def _parse_names(value: Any, option: Option) -> list[str]:
    if value is None:
        return []
    names = value if _is_list(value) else [value]
    return [_parse_name(name, option) for name in names]
