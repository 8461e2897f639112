"""A table as it was read."""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from coinclust.core import Bools, Ints, Message, OptionFormatter, Rows


class Source(NamedTuple):
    """Where a table came from. One that was in memory has no path, and its values are hashed."""

    name: str
    sha256: str
    path: Path | None


@dataclass
class Table:
    """A table's samples.

    Attributes
    ----------
    values
        A row for each of the `ids` and a column for each of the `features`, with NaN for a missing
        value. They are sparse if the input is sparse and large.
    skipped
        The rows that are not samples, such as a total, each with the reason.
    left_out
        The name and the role of each line that is neither the id nor a feature.
    are_chosen
        Whether the user named the features, so that none is dropped.
    is_phylip
        Whether the file has the form of PHYLIP's distance matrices.
    guessed_limits
        Which values, if any, are half their column's minimum, for a cell such as BDL.
    variables, annotations
        Columns that are not clustered, and that describe each row and each feature.
    metadata_variables
        The names of the `variables` that came from the option `metadata`.
    categories
        The levels of each categorical feature column. Their indicators are the last `features`.
    unencoded
        The categorical columns that `encode_categories` would add to the features.
    """

    id_name: str | None
    ids: list[str]
    features: list[str]
    values: Rows
    truth: list[str | None] | None
    skipped: dict[int, str]
    left_out: list[tuple[str, Message]]
    notes: list[Message]
    are_chosen: bool = False
    is_phylip: bool = False
    variables: pd.DataFrame = field(default_factory=pd.DataFrame)
    annotations: pd.DataFrame = field(default_factory=pd.DataFrame)
    guessed_limits: Bools | None = None
    metadata_source: Source | None = None
    metadata_variables: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    unencoded: pd.DataFrame = field(default_factory=pd.DataFrame)
    source: Source = field(init=False)

    @property
    def id_description(self) -> str:
        """Return a description of the source of the ids."""
        if self.id_name is None:
            return "row numbers"
        return self.id_name or "the unnamed first column"

    @property
    def column_count(self) -> int:
        """Return the number of input columns, of any role."""
        extra_count = sum(len(levels) - 1 for levels in self.categories.values())
        return len(self.features) - extra_count + len(self.left_out) + (self.id_name is not None)

    @property
    def sources(self) -> list[Source]:
        """Return the sources of the table and of any metadata."""
        return [source for source in (self.source, self.metadata_source) if source]

    @property
    def metadata_name(self) -> str | None:
        """Return the name of the metadata's source, if there is one."""
        return self.metadata_source.name if self.metadata_source else None

    def replace(self, **changes: Any) -> Self:
        """Return a shallow copy with new attributes. `dataclasses.replace` would drop `source`."""
        table = copy.copy(self)
        vars(table).update(changes)
        return table

    def without_features(self, columns: Ints, reason: str) -> Self:
        """Return a copy in which the features at the indices `columns` are left out."""
        table = self.replace(left_out=list(self.left_out))
        table.leave_out(dict.fromkeys(columns.tolist(), reason))
        return table

    def leave_out(self, reasons: dict[int, str]) -> None:
        """Move the features at the indices in `reasons` to `left_out`."""
        if not reasons:
            return
        self.left_out += [(self.features[index], Message(text)) for index, text in reasons.items()]
        kept = np.delete(np.arange(len(self.features)), list(reasons))
        self.features = [self.features[index] for index in kept.tolist()]
        self.values = self.values[:, kept]
        if self.guessed_limits is not None:
            self.guessed_limits = self.guessed_limits[:, kept]
        self.annotations = self.annotations.reindex(kept).reset_index(drop=True)

    def group_left_out(self, format_option: OptionFormatter) -> dict[str, list[str]]:
        """Return the names in `left_out`, grouped by reason."""
        names: dict[str, list[str]] = {}
        for name, reason in self.left_out:
            names.setdefault(reason.format(format_option), []).append(name)
        return names
