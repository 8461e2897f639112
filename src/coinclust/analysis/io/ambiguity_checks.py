"""Checks for numbers whose role is ambiguous, so that an option must specify it."""

import re
from collections import defaultdict

import numpy as np

from coinclust.analysis.io.options import TableOptions, join_options
from coinclust.analysis.io.roles import are_integers
from coinclust.analysis.io.selection import Selection
from coinclust.analysis.io.table import Table
from coinclust.core import Floats, InputError, Message, Option

_PROBE_SIZE = 200  # rows, and columns, that are sampled from a large table
_MAX_CLASSES = 30
_MAX_SCALE_RATIO = 100  # between two groups of samples that are measured in one unit
#: A sample's name with the name of a quantity after it, or before it.
_AFFIXES = {
    "*{}": re.compile(r"(?P<sample>.+)(?P<affix>[ _.-][^ _.-]+)"),
    "{}*": re.compile(r"(?P<affix>.+[ _.-])(?P<sample>[^ _.-]+)"),
}


def _are_mostly_fractions(values: Floats) -> bool:
    corner = values[:_PROBE_SIZE, -_PROBE_SIZE:]
    return bool(corner.size and (corner % 1 > 0).mean() > 0.5)


def reject_second_header(selection: Selection, values: Floats) -> None:
    """Reject a numeric first row that distinguishes columns of equal name, such as years."""
    lines = selection.lines
    names = {lines.names[column] for column in selection.features.tolist()} - {""}
    are_names_unique = len(names) == len(selection.features)
    if are_names_unique or lines.is_transposed or len(values) < 3 or (values[0] % 1).any():
        return
    first = values[0].tolist()
    period = len(set(first))
    is_periodic = 1 < period < len(first) and first == first[:period] * (len(first) // period)
    if is_periodic or _are_mostly_fractions(values[1:]):
        raise InputError(
            "the number at {} seems to begin a second line of names; make the header one line, or "
            "add {} if it is data",
            lines.format_position(0, selection.features[0]),
            Option("header", "yes"),
        )


def reject_repeated_samples(table: Table) -> None:
    """Reject a table that has each sample once for each of several quantities, such as `s1_count`.

    Replicates and paired designs have similar names, but one numeric type and magnitude.
    """
    for pattern, expression in _AFFIXES.items():
        groups: dict[str, dict[str, int]] = defaultdict(dict)
        for row, match in enumerate(map(expression.fullmatch, table.ids)):
            if match:
                groups[match["affix"]][match["sample"]] = row
        samples = max(groups.values(), key=len, default={}).keys()
        quantities = [affix for affix, rows in groups.items() if rows.keys() == samples]
        if not 1 < len(quantities) <= len(samples):
            continue
        blocks = [table.values[list(groups[affix].values())] for affix in quantities]
        magnitudes = [np.nansum(np.abs(block)) for block in blocks]
        has_mixed_types = len(set(map(are_integers, blocks))) > 1
        if has_mixed_types or max(magnitudes) > _MAX_SCALE_RATIO * min(magnitudes):
            choices = [Option("columns", [pattern.format(affix)]) for affix in quantities]
            raise InputError(
                "each of its {:,} samples has {} columns in different units; choose one with {}",
                len(samples),
                len(quantities),
                join_options(choices),
            )


def note_class_codes(table: Table, options: TableOptions) -> None:
    """Add a note if a last column of a few distinct integers follows columns of fractions."""
    if options.truth is not None or not _are_mostly_fractions(table.values[:, :-1]):
        return
    last = table.values[:, -1]
    if not are_integers(last[:_PROBE_SIZE]):
        return
    codes = np.unique(last[~np.isnan(last)])
    are_few = 1 < len(codes) <= min(_MAX_CLASSES, len(last) / 3)
    if are_few and codes[-1] - codes[0] <= 2 * len(codes) and codes[0] in (-1, 0, 1, 2):
        name = table.features[-1]
        template = (
            "{!r} holds only {} distinct integers, and is a feature. If they are classes, give {}."
        )
        table.notes.append(Message(template, name, len(codes), Option("truth", name)))
