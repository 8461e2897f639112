"""Reading and writing the .npz and CSV files that pass between jobs.

Writes are atomic: Snakemake reruns a killed job, but would accept a truncated file once
`.snakemake` is deleted. Only `read_table` imports pandas, whose import takes longer than most jobs.
"""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coinclust.core import open_atomically

if TYPE_CHECKING:
    import pandas as pd

type Arrays = dict[str, Any]

NUMBER_FORMAT = ".10g"  # ten digits hide rounding differences between processors


def find_results_directory(path: Path) -> Path:
    """Return the directory `results` that contains `path`, which may have a module's prefix."""
    return next((parent for parent in path.parents if parent.name == "results"), path.parent)


def format_cell(value: object) -> object:
    """Format a float with `NUMBER_FORMAT` and NaN as an empty cell, and return others unchanged."""
    if not isinstance(value, float):
        return value
    return "" if math.isnan(value) else format(value, NUMBER_FORMAT)


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in UTF-8."""
    with open_atomically(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(format_cell, row) for row in rows)


def read_csv(path: Path) -> list[dict[str, str]]:
    """Read each row of a CSV file as text, by column name."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = filter(None, csv.reader(file))
        header = next(rows, [])
        try:
            return [dict(zip(header, cells, strict=True)) for cells in rows]
        except ValueError:
            raise ValueError(f"a row does not have the header's {len(header)} cells") from None


def write_batches(path: Path, batches: Iterable[Arrays]) -> None:
    """Write each array under the key `INDEX/NAME`, and omit those that are None."""
    arrays = {
        f"{index}/{name}": array
        for index, batch in enumerate(batches)
        for name, array in batch.items()
        if array is not None
    }
    with open_atomically(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_batches(path: Path) -> list[Arrays]:
    """Read what `write_batches` wrote, in the same order."""
    batches: dict[str, Arrays] = {}
    with np.load(path) as stored:
        for key, array in stored.items():
            index, _, name = key.partition("/")
            batches.setdefault(index, {})[name] = array
    return list(batches.values())


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a DataFrame as CSV, with an empty cell for a missing value."""
    write_csv(path, table.columns, table.itertuples(index=False))


def read_table(path: Path) -> pd.DataFrame:
    """Read a table of scores. Only an empty cell is missing, since a case may be named `None`."""
    import pandas as pd

    return pd.read_csv(path, dtype={"method": str}, keep_default_na=False, na_values=[""])
