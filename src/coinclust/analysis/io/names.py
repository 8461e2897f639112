"""Matching the names of lines: those in a user's options, and those in annotations.toml."""

import fnmatch
import functools
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coinclust.analysis.io.options import TableOptions
from coinclust.core import InputError, Message, Option, suggest_name

_PUNCTUATION = re.compile(r"[^\w#]|_")


def fold_name(name: str) -> str:
    """Return a name without case or punctuation, so that `SampleID` equals `sample_id`."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold())


def _separate_words(name: str) -> str:
    """Return a name's words in lower case with a space between them: `batchId` is `batch id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


class MissingColumnError(InputError):
    """An error for `names` that match no line. The other arguments are those of `Message`."""

    def __init__(self, names: list[str], template: str, *values: object) -> None:
        super().__init__(template, *values)
        self.args = (names, *self.args)
        self.names = names


class NameFinder:
    """Finds the lines that an option names. `hint` ends the error message if there is none."""

    def __init__(self, names: list[str], hint: Message | str = "") -> None:
        self._names = names
        self._hint = hint

    @functools.cached_property
    def _indices(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            indices.setdefault(name, []).append(index)
        return indices

    @functools.cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self._indices:
            spellings.setdefault(fold_name(name), []).append(name)
        return spellings

    def find_all(self, requested: Sequence[str], option: str) -> set[int]:
        """Return the indices of the lines that match `requested`. Each name must match a line."""
        found = {name: self.match(name) for name in requested}
        if missing := [name for name, indices in found.items() if not indices]:
            template = "{} {!r} names no column ({}){}"
            suggestion = suggest_name(missing[0], self._indices)
            raise MissingColumnError(
                missing, template, Option(option), missing[0], suggestion, self._hint
            )
        return set().union(*found.values())

    def find_one(self, requested: str, option: str) -> int:
        """Return the index of the only line that matches `requested`."""
        index, *others = self.find_all([requested], option)
        if others:
            template = "{} {!r} names {} columns; rename one"
            raise InputError(template, Option(option), requested, len(others) + 1)
        return index

    def find_unselected(self, options: TableOptions) -> dict[int, str]:
        """Return, in order, the reason for each line that `columns` or `exclude` leaves out."""
        reasons = {}
        if options.columns:
            others = set(range(len(self._names))) - self.find_all(options.columns, "columns")
            reasons = dict.fromkeys(others, "not chosen")
        reasons |= dict.fromkeys(self.find_all(options.exclude, "exclude"), "excluded")
        return dict(sorted(reasons.items()))

    def match(self, requested: str) -> list[int]:
        """Return the indices of the lines that match a name, in which `*` is any text."""
        if requested in self._indices:
            return self._indices[requested]
        if "*" in requested:
            # Only the asterisk is special, since names often contain brackets.
            pattern = re.sub(r"[\[?]", r"[\g<0>]", requested.casefold())
            is_match = re.compile(fnmatch.translate(pattern)).match
            return [index for index, name in enumerate(self._names) if is_match(name.casefold())]
        key = fold_name(requested)
        spellings = self._spellings.get(key, [])
        return self._indices[spellings[0]] if len(spellings) == 1 and key else []


@functools.cache
def _load_annotations() -> dict[str, Any]:
    text = resources.files(__package__).joinpath("annotations.toml").read_text("utf-8")
    return tomllib.loads(text)


def find_known_annotations(names: list[str]) -> Iterator[tuple[int, str, str | None]]:
    """Yield the index, role and value test of each match with an entry of annotations.toml."""
    entries = _load_annotations()["annotation"]
    patterns = [p for e in entries for key in ("names", "beside", "unless") for p in e.get(key, [])]
    # Arrow rules out most names at once, as a transposed table has tens of thousands.
    lowered = pc.utf8_lower(pc.utf8_normalize(pa.array(names, pa.large_string()), "NFKC"))
    stripped = pc.replace_substring_regex(lowered, r"[^\pL\pN#]+", "")
    is_known = pc.match_substring_regex(stripped, f"^(?:{'|'.join(patterns)})$")
    has_keyword = pc.match_substring_regex(stripped, "|".join(_load_annotations()["keywords"]))
    folded = {index: fold_name(names[index]) for index in np.flatnonzero(is_known).tolist()}
    words = {index: _separate_words(names[index]) for index in np.flatnonzero(has_keyword).tolist()}

    def match_patterns(patterns: list[str], candidates: dict[int, str]) -> list[int]:
        pattern = re.compile("|".join(patterns))
        return [index for index, key in candidates.items() if patterns and pattern.fullmatch(key)]

    for entry in entries:
        if "beside" in entry and not match_patterns(entry["beside"], folded):
            continue
        if match_patterns(entry.get("unless", []), folded):
            continue
        for key, candidates in ("names", folded), ("words", words):
            for index in match_patterns(entry.get(key, []), candidates):
                yield index, entry["role"], entry.get("values")
