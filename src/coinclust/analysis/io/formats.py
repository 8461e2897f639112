"""Typed tables as cells: DataFrames, Parquet, ARFF and workbooks. Numbers stay numbers."""

import contextlib
import decimal
import itertools
import math
import numbers
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from coinclust.analysis.io.cells import (
    Block,
    Cells,
    Kind,
    Lines,
    classify_texts,
    is_value,
    make_text_array,
)
from coinclust.analysis.io.limits import require_capacity
from coinclust.analysis.io.options import InheritedOptions, TableOptions
from coinclust.analysis.io.text import parse_fields
from coinclust.core import Floats, InputError, Message, Option, convert_to_floats

_GROUP_CELLS = 1_000_000  # converted at a time, so that no second copy of the table is made
_MAX_EXACT_INTEGER = 2.0**53  # a float rounds integers beyond this, such as long ids
_REAL_TYPES = float, numbers.Real, decimal.Decimal, np.bool_


def reject_text_options(options: TableOptions) -> None:
    """Reject the options that only text and workbooks can use."""
    names = ("separator", "encoding", "skip_rows", "sheet")
    options.reject(*names, reason="the table names its own columns and types")


def convert_to_pandas(table: Any) -> Any:
    """Return a table of Arrow, Polars or the like as pandas holds it, and any other unchanged."""
    return table.to_pandas() if hasattr(table, "to_pandas") else table


def _group_columns(row_count: int, column_count: int) -> Iterator[slice]:
    width = _GROUP_CELLS // max(row_count, 1) + 1
    return (slice(start, start + width) for start in range(0, column_count, width))


def convert_frame(frame: pd.DataFrame) -> Lines:
    """Return a DataFrame's index and columns."""
    groups = (frame.iloc[:, group] for group in _group_columns(*frame.shape))
    return _gather_lines(frame.index, list(frame.columns), groups)


def _gather_lines(index: pd.Index, labels: list[Any], groups: Iterable[pd.DataFrame]) -> Lines:
    """Return the levels of an index, and then the labelled columns, which come in groups."""
    row_count = len(index)
    if not row_count:
        raise ValueError("it has no rows")
    is_default_index = (
        index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(row_count))
    )
    level_names = [] if is_default_index else list(index.names)
    if level_names:
        index = index.set_names([None] * index.nlevels)  # a level's name may be a number too
        levels = pd.DataFrame(
            {level: index.get_level_values(level) for level in range(index.nlevels)}
        )
        groups = itertools.chain([levels.astype("string")], groups)
    names = list(map(_format_label, level_names + labels))
    text_columns: set[int] = set()

    def convert_groups() -> Iterator[tuple[int, int, Block]]:
        start = 0
        for group in groups:
            block = _convert_group(group)
            is_text = np.array([dtype.kind not in "biuf" for dtype in group.dtypes])
            is_text[is_text] = (block.kinds[is_text] != Kind.NUMBER).all(axis=1)
            text_columns.update((start + np.flatnonzero(is_text)).tolist())
            yield 0, start, block
            start += len(is_text)

    cells = Cells.from_blocks((row_count, len(names)), convert_groups())
    id_columns = set(range(len(level_names)))
    rows, columns = np.arange(row_count), np.arange(len(names))
    return Lines(cells, rows, columns, names, id_columns, text_columns - id_columns)


def _convert_group(frame: pd.DataFrame) -> Block:
    """Return the stored numbers of some columns, and the text of their other cells."""
    type_codes = np.array([dtype.kind for dtype in frame.dtypes])
    is_numeric = np.isin(type_codes, list("biuf"))
    if is_numeric.all():
        values = frame.to_numpy(float, na_value=np.nan).T
    else:
        values = np.full(frame.shape[::-1], np.nan)
        values[is_numeric] = frame.iloc[:, is_numeric].to_numpy(float, na_value=np.nan).T
    largest = np.fmax(np.fmax.reduce(values, axis=1), -np.fmin.reduce(values, axis=1))
    is_inexact = np.isin(type_codes, list("iu")) & (largest >= _MAX_EXACT_INTEGER)
    text_columns = np.flatnonzero(~is_numeric | is_inexact | np.isinf(largest))

    texts = [make_text_array([])]
    if len(text_columns):
        values = np.array(values, order="C")
    for index, (_, column) in zip(text_columns, frame.iloc[:, text_columns].items(), strict=True):
        if column.dtype == object or column.dtype.kind == "f":  # a mix of types may hold numbers
            cells = column.tolist()
            values[index] = [cell if isinstance(cell, _REAL_TYPES) else np.nan for cell in cells]
            cells = ["(binary)" if isinstance(cell, bytes) else cell for cell in cells]
            column = pd.Series(cells, dtype=object).where(~np.isfinite(values[index]))
        else:
            values[index] = np.nan
        texts.append(make_text_array(column.astype("string")))
    joined = pa.concat_arrays(texts)
    positions = (text_columns[:, np.newaxis] * len(frame) + np.arange(len(frame))).ravel()
    return Block.classify(values, positions[np.asarray(joined.is_valid())], joined.drop_null())


def _format_label(label: Any) -> str:
    if isinstance(label, tuple):  # of several levels
        return " ".join(map(str, label)).strip()
    return "" if label is None else str(label).strip()


@contextlib.contextmanager
def translate_errors(format_name: str) -> Iterator[None]:
    """Convert whatever a library raises on a damaged file into a ValueError."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split()) or "it ends too early"
        raise ValueError(f"it cannot be read as {format_name}: {reason}") from None


def read_parquet(path: Path) -> Lines:
    """Read Parquet, with the index that pandas saved. A few columns are in memory at a time."""
    from pyarrow.parquet import ParquetFile

    with translate_errors("Parquet"):
        file = ParquetFile(path)
    require_capacity(file.metadata.num_rows, file.metadata.num_columns)
    with translate_errors("Parquet"), file:
        schema = file.schema_arrow
        index = file.read(columns=[], use_pandas_metadata=True).to_pandas().index
        saved = schema.pandas_metadata or {"index_columns": [], "columns": []}
        names = [name for name in schema.names if name not in saved["index_columns"]]
        groups = (
            file.read(columns=names[group]).replace_schema_metadata().to_pandas()
            for group in _group_columns(len(index), len(names))
        )
        lines = _gather_lines(index, names, groups)
    # Parquet stores a categorical column of numbers as plain numbers.
    categorical = {
        item["name"] for item in saved["columns"] if item["pandas_type"] == "categorical"
    }
    lines.text_columns |= {column for column, name in enumerate(lines.names) if name in categorical}
    return lines


_ARFF_DATA = re.compile(r"^\s*@data\b.*", re.IGNORECASE | re.MULTILINE)
_ARFF_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_ARFF_ATTRIBUTE = re.compile(
    rf"^\s*@attribute\s+({_ARFF_QUOTED}|[^\s{{]+)\s*(\w*)", re.IGNORECASE | re.MULTILINE
)
#: What differs from CSV: a quoted value, a row's weight, a comment, and a tab between values.
_ARFF_SYNTAX = re.compile(
    rf"(?<![^\s,])(?P<quoted>{_ARFF_QUOTED})|,[ \t]*\{{.*\}}|%.*|(?P<comma>\t+,?\t*|,\t+)"
)


def read_arff(path: Path) -> Lines:
    """Read Weka's ARFF, by rewriting its data as CSV. Only numeric attributes hold numbers."""
    text = path.read_text("utf-8-sig", errors="replace")
    start = _ARFF_DATA.search(text)
    attributes = _ARFF_ATTRIBUTE.findall(text, 0, start.start() if start else 0)
    if not (start and attributes):
        raise ValueError("it cannot be read as ARFF: it has no @attribute before @data")
    data = "\n" * text.count("\n", 0, start.end()) + text[start.end() :]
    if re.search(r"^ *\{", data, re.MULTILINE):
        raise ValueError("it is sparse ARFF; convert it with Weka's SparseToNonSparse filter")

    def rewrite(match: re.Match[str]) -> str:
        if match["quoted"]:
            return '"' + _unquote(match["quoted"]).replace('"', '""') + '"'
        return "," if match["comma"] else ""

    header = "," * (len(attributes) - 1)
    cells = parse_fields(
        header + _ARFF_SYNTAX.sub(rewrite, data), ",", TableOptions(decimal="point")
    )
    rows = np.flatnonzero(cells.kinds.any(axis=1))
    is_too_long = cells.kinds[rows, len(attributes) :].any(axis=1)
    is_ragged = is_too_long | (cells.lengths[rows] < len(attributes))
    if is_ragged.any():
        row = rows[is_ragged.argmax()]
        counts = f"{cells.lengths[row]} values for {len(attributes)} attributes"
        raise ValueError(f"row {row + 1} of the file has {counts}; quote values that hold commas")
    if not len(rows):
        raise ValueError("it has no rows")
    names = [_unquote(name).strip() for name, _ in attributes]
    text_columns = {
        column
        for column, (_, type_name) in enumerate(attributes)
        if type_name.lower() not in ("numeric", "real", "integer")
    }
    return Lines(cells, rows, np.arange(len(names)), names, text_columns=text_columns)


def _unquote(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "'\"" else token


def read_npy(path: Path) -> Floats:
    """Read an array that NumPy saved."""
    with translate_errors("a NumPy array"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    require_capacity(len(np.atleast_1d(array)), math.prod(array.shape[1:]))
    return convert_to_floats(array, "the array")


READERS: dict[str, Callable[[Path], Lines]] = {
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".arff": read_arff,
}


_TOP_ROWS = 100  # in which a sheet of data has numbers
_MIN_NUMBERS = 4  # a cover sheet may have a date or a version


def read_workbook(path: Path, options: TableOptions) -> Cells:
    """Return the cells of the requested sheet, or else of the first visible one with numbers."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            visible = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            ]
            names = visible or book.sheet_names
            if options.sheet is not None:
                names = [_find_sheet(options.sheet, book.sheet_names)]
            elif isinstance(options, InheritedOptions) and options.fallback_sheet is not None:
                with contextlib.suppress(InputError):  # the workbook has no such sheet
                    preferred = _find_sheet(options.fallback_sheet, book.sheet_names)
                    names = list(dict.fromkeys([preferred, *names]))
            sheets = (_load_sheet(book, name) for name in names)
            sheet = next(filter(_has_numbers, sheets), None) or _load_sheet(book, names[0])
            require_capacity(sheet.total_height + 1, sheet.total_width + 1)
            rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(
            f"it cannot be read as a workbook ({error}); save it again as .xlsx or CSV"
        ) from None

    if not rows:
        raise ValueError("it is empty")
    cells = convert_frame(pd.DataFrame(rows, dtype=object)).cells
    others = [repr(name) for name in names if name != sheet.name]
    if others:
        template = "Read the sheet {!r}. {} chooses another: {}."
        cells.notes.append(Message(template, sheet.name, Option("sheet"), ", ".join(others)))
    return cells


def _load_sheet(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _find_sheet(requested: str, names: list[str]) -> str:
    for name in names:
        if name.casefold() == requested.casefold():
            return name
    if requested.isdecimal() and 1 <= int(requested) <= len(names):
        return names[int(requested) - 1]
    raise InputError(
        "it has no sheet {!r}; its sheets are {}", requested, ", ".join(map(repr, names))
    )


def _has_numbers(sheet: Any) -> bool:
    rows = itertools.islice(sheet.iter_rows(), _TOP_ROWS) if sheet.height else ()
    kinds = classify_texts([str(cell) for row in rows for cell in row])
    return int(is_value(kinds).sum()) >= _MIN_NUMBERS
