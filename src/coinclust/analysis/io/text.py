"""Reading delimited text.

Beautiful Soup detects the encoding and CleverCSV the separator, from the head of the file. Arrow
then parses it into strings, which are cast to numbers in blocks. Its own type inference would lose
the spelling of ids, and pandas' parser cannot tell a short record from empty fields.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from coinclust.analysis.io.cells import Block, Cells, find_required_marks, parse_numerals
from coinclust.analysis.io.limits import require_capacity
from coinclust.analysis.io.options import TableOptions
from coinclust.core import Floats, InputError, Ints, Message, Option

_SEPARATORS = ",\t;| "
_UNDECIDED = "undecided"  # a decimal mark that each column must settle
_RECORD_END = "$"
_UNIT_SEPARATOR = "\x1f"  # a control character, which no table holds

_HEAD_CHARACTERS = 1 << 19
_ENCODING_SAMPLE_BYTES = 1 << 23
_NOT_ASCII = bytes(range(128, 256))
_TOP_RECORDS = 200  # more than any title takes
_SAMPLE_RECORDS = 30  # the last of those, which show the separator and the decimal mark
_SAMPLE_CHARACTERS = 20_000
_MIN_SAMPLE_RECORDS = 3
_SAMPLE_COLUMNS = 200  # for the decimal mark
_BLOCK_BYTES = 1 << 20
_BLOCK_CELLS = 1 << 19
_MAX_STREAMED_COLUMNS = 1000  # Arrow needs time and memory for each column of each block
_CAST_CELLS = 1 << 14  # cast at a time, so that a text column does not slow down the others

_QUOTED = r'("(?<![^\s,;|{}]")[^"]*(?:""[^"]*)*")'  # after a separator, which may be any
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# CleverCSV prefers the separator that gives records of one length, and cells of a type that it
# knows. Only numbers should count as such, so words, quotes and escapes become an unknown symbol.
_NOT_NUMBERS = re.compile(r"""(?<![\d.])[^\W\d]+|["'~\\\0]""")
_ONE_NUMBER = re.compile(r"[+-]?[\d.]+(,\d+)?([eE][+-]?\d+)?|NA")


def read_text(path: Path, options: TableOptions) -> Cells:
    """Return the cells of a text file."""
    encoding = options.encoding or _detect_encoding(path)
    try:
        with path.open(encoding=encoding) as file:
            head = file.read(_HEAD_CHARACTERS).lstrip("\ufeff")
            head += "".join(itertools.islice(file, _MIN_SAMPLE_RECORDS))
        records = re.sub(_QUOTED.format(""), "0", head).split("\n")  # without quoted text
        top = _select_top_records(records[options.skip_rows or 0 :])
        separator = options.separator or _detect_separator(top)
        width = max(record.count(separator) for record in records) + 1
        line_ends = _count_line_ends(path)
        # Aligned columns have many more spaces than fields.
        require_capacity(max(line_ends), len(top[-1].split()) if separator == " " else width)
        is_padded = separator == " " or f'{separator} "' in head
        if is_padded or width > _MAX_STREAMED_COLUMNS or not separator.isascii():
            cells = parse_fields(path.read_text(encoding), separator, options)
        else:
            cells = _parse_columns(path, encoding, separator, (sum(line_ends) + 1, width), options)
    except UnicodeError, pa.ArrowInvalid:
        template = "it is not {} text; specify its encoding, such as {}"
        example = "cp1251" if encoding == "cp1252" else "cp1252"
        raise InputError(template, encoding, Option("encoding", example)) from None
    if options.encoding is None and not encoding.startswith("utf"):
        template = "Read the file as {}. If names look wrong, give another {}, such as cp1251."
        cells.notes.append(Message(template, encoding, Option("encoding")))
    _reject_open_quote(cells, separator)
    return cells


def _detect_encoding(path: Path) -> str:
    from bs4 import UnicodeDammit

    with path.open("rb") as file:
        sample = file.read(_ENCODING_SAMPLE_BYTES)
        if file.read(1):
            sample = sample.rstrip(_NOT_ASCII)  # which may be part of a character
    decoded = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252", "iso-8859-1"])
    return decoded.original_encoding or "utf-8"


def _select_top_records(records: list[str]) -> list[str]:
    """Return the first records that are not empty. Of a run of comments, only the last is kept."""
    top: list[str] = []
    for record in itertools.islice(filter(str.strip, records), _TOP_RECORDS):
        if record.count("\0") > 1:
            raise InputError(
                "it contains NUL bytes, so it is not text; end its name in .xlsx or .parquet if "
                "that is its format, or specify its encoding, such as {}",
                Option("encoding", "utf-16-le"),
            )
        if top and top[-1].startswith(("#", "!")) and record.startswith(("#", "!")):
            top.pop()
        top.append(record)
    if not top:
        raise ValueError("it is empty")
    return top


def _detect_separator(top: list[str]) -> str:
    header, *body = top
    if "," not in header and all(_ONE_NUMBER.fullmatch(record.strip()) for record in body):
        return _UNIT_SEPARATOR if body else ","  # one column, whose commas are decimal marks
    count = np.clip(_SAMPLE_CHARACTERS // max(map(len, top)), _MIN_SAMPLE_RECORDS, _SAMPLE_RECORDS)
    sample = top[-count:]
    candidates = [
        character for character in _SEPARATORS if any(character in record for record in sample)
    ]
    if len(candidates) == 1 and all(record.count(candidates[0]) > 1 for record in sample):
        return candidates[0]  # which saves CleverCSV's pass over every cell of wide records

    from clevercsv import Detector

    text = _NOT_NUMBERS.sub("¦", "\n".join(sample))
    dialect = Detector().detect(text, delimiters=list(_SEPARATORS), method="consistency")
    if dialect is None:
        raise InputError("its separator is ambiguous; specify it with {}", Option("separator"))
    return dialect.delimiter or _UNIT_SEPARATOR


def _count_line_ends(path: Path) -> list[int]:
    """Return the numbers of carriage returns and of line feeds."""
    counts = np.zeros(2, np.int64)
    with path.open("rb") as file:
        while chunk := file.read(_BLOCK_BYTES):
            counts += [np.count_nonzero(np.frombuffer(chunk, np.uint8) == end) for end in b"\r\n"]
    return counts.tolist()


def _open_csv(source: Any, encoding: str, separator: str, width: int, block_size: int = 0) -> Any:
    """Return Arrow's reader of strings, in which a field beyond a record's end is null."""
    names = list(map(str, range(width)))
    return csv.open_csv(
        source,
        csv.ReadOptions(
            use_threads=False,
            block_size=block_size or _BLOCK_BYTES,
            column_names=names,
            encoding=encoding,
        ),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            pad_short_rows=True,
        ),
        csv.ConvertOptions(default_column_type=pa.string()),
    )


def _parse_columns(
    path: Path, encoding: str, separator: str, shape: tuple[int, int], options: TableOptions
) -> Cells:
    """Stream a file whose records and fields are expected to fit in `shape`."""

    def read_batches() -> Iterator[pa.Array]:
        with pa.OSFile(str(path)) as file:
            for batch in _open_csv(file, encoding, separator, shape[1]):
                yield pa.concat_arrays(batch.columns)

    try:
        return _build_cells(read_batches, shape, separator, options)
    except pa.ArrowInvalid:  # a later record has more fields, or is longer than a block
        return parse_fields(path.read_text(encoding), separator, options)


def parse_fields(text: str, separator: str, options: TableOptions) -> Cells:
    """Parse records of any length, by giving Arrow each field as a line.

    A second column marks the end of a record. Spaces after a separator are dropped, and the
    separator " " stands for any run of spaces and tabs.
    """
    text = text.lstrip("\ufeff").removesuffix("\n") + "\n"
    if separator == " ":
        text = "\n".join(line.replace("\t", " ").strip(" ") for line in text.split("\n"))
    padded = re.compile(f"{re.escape(separator)} +")
    parts = re.split(_QUOTED.format(re.escape(separator)), text)
    del text
    parts[::2] = [
        padded.sub("\r", part)
        .replace(separator, "\r")
        .replace("\n", f"{_UNIT_SEPARATOR}{_RECORD_END}\n")
        for part in parts[::2]
    ]
    content = "".join(parts).encode()
    del parts
    try:
        table = _open_csv(pa.BufferReader(content), "utf-8", _UNIT_SEPARATOR, 2).read_all()
    except pa.ArrowInvalid:  # a field is longer than a block
        source = pa.BufferReader(content)
        table = _open_csv(source, "utf-8", _UNIT_SEPARATOR, 2, len(content) + 1).read_all()
    fields = table[0].combine_chunks()
    # Arrow pads an empty line with empty strings, so the mark of a record's end has a value.
    is_last = np.array(pc.equal(table[1], _RECORD_END).fill_null(False))
    is_last[-1] = True  # even after a quote that is not closed
    del content, table
    stops = np.flatnonzero(is_last) + 1
    starts = np.append(0, stops[:-1])
    width = int((stops - starts).max())
    require_capacity(len(stops), width)

    def read_batches() -> Iterator[pa.Array]:
        row_count = _BLOCK_CELLS // width + _MIN_SAMPLE_RECORDS
        for first in range(0, len(stops), row_count):
            indices = starts[first : first + row_count] + np.arange(width)[:, np.newaxis]
            is_absent = indices >= stops[first : first + row_count]
            yield fields.take(pa.array(indices.ravel(), mask=is_absent.ravel()))

    return _build_cells(read_batches, (len(stops), width), separator, options)


def _build_cells(
    read_batches: Callable[[], Iterator[pa.Array]],
    shape: tuple[int, int],
    separator: str,
    options: TableOptions,
    keeps_all_text: bool = False,
) -> Cells:
    """Convert batches of records, each of which lists its fields column by column."""
    max_rows, width = shape
    batches = filter(len, read_batches())
    first_batch = next(batches)
    detected_mark = options.decimal or _detect_decimal_mark(first_batch, width, separator, options)
    # With no evidence, 1.234 may be a thousand unless commas separate the fields.
    mark = "point" if detected_mark is None and separator == "," else detected_mark
    convert = functools.partial(_convert_batch, width=width, decimal_mark=mark)
    # The first records keep their text, as the header may hold numbers.
    top_count = max_rows if keeps_all_text else _CAST_CELLS // width + _MIN_SAMPLE_RECORDS
    kept_counts = itertools.chain([top_count], itertools.repeat(max_rows * keeps_all_text))
    lengths = []

    def convert_batches() -> Iterator[tuple[int, int, Block]]:
        first_row = 0
        all_batches = itertools.chain([first_batch], batches)
        with ThreadPoolExecutor(2) as pool:
            for block, block_lengths in pool.map(convert, all_batches, kept_counts, buffersize=2):
                yield first_row, 0, block
                lengths.append(block_lengths)
                first_row += len(block_lengths)

    cells = Cells.from_blocks(shape, convert_batches())
    cells.lengths = np.concatenate(lengths)
    cells.separator = separator
    cells.decimal_mark = None if detected_mark == _UNDECIDED else detected_mark
    if not keeps_all_text:
        cells.load_all_text = functools.cache(
            lambda: _build_cells(read_batches, shape, separator, options, keeps_all_text=True)
        )
    return cells


def _detect_decimal_mark(
    batch: pa.Array, width: int, separator: str, options: TableOptions
) -> str | None:
    """Return the mark that some cells of a sample require, or None if no cell requires one."""
    indices = np.arange(len(batch)).reshape(width, -1)[:_SAMPLE_COLUMNS, options.skip_rows or 0 :]
    texts = batch.take(indices[:, :_TOP_RECORDS][:, -_SAMPLE_RECORDS:].ravel())
    required = find_required_marks(parse_numerals(pc.utf8_trim_whitespace(texts.drop_null())))
    if not required["comma"].any():
        return "point" if required["point"].any() else None
    # Between commas, "1,2" may be a list of answers, which says nothing of other columns.
    return _UNDECIDED if required["point"].any() or separator == "," else "comma"


def _convert_batch(
    texts: pa.Array, kept_count: int, width: int, decimal_mark: str | None
) -> tuple[Block, Ints]:
    """Return the cells of a batch of strings, and the number of fields in each record.

    Plain numbers keep their text only in the first `kept_count` records, and in the first column,
    which often holds ids such as 007.
    """
    shape = width, len(texts) // width
    lengths = np.full(shape[1], width)
    if texts.null_count:
        lengths = np.asarray(texts.is_valid()).reshape(shape).sum(axis=0)
        texts = texts.fill_null("")
    plain = texts
    if decimal_mark != "point" and b"." in texts.buffers()[2].to_pybytes():
        plain = pc.replace_substring(plain, ".", "x")
    if decimal_mark == "comma":
        plain = pc.replace_substring(plain, ",", ".")
    starts = range(0, len(plain), _CAST_CELLS)
    parts = [_cast_numbers(plain.slice(start, _CAST_CELLS)) for start in starts]
    numbers = np.concatenate(parts).reshape(shape)
    has_text = ~np.isfinite(numbers)
    has_text[0] = has_text[:, :kept_count] = True
    positions = np.flatnonzero(has_text)
    return Block.classify(numbers, positions, texts.take(positions)), lengths


def _cast_numbers(texts: pa.Array) -> Floats:
    """Return the value of each plain number, and NaN for any other text."""
    # Arrow's cast fails as a whole, so the texts pass ever slower filters until it succeeds.
    if "+" <= texts[0].as_py() < ":":
        with contextlib.suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64()).to_numpy()
    texts = pc.utf8_trim_whitespace(texts)
    is_number = pc.and_(pc.greater_equal(texts, "+"), pc.less(texts, ":"))
    try:
        values = texts.filter(is_number).cast(pa.float64())
    except pa.ArrowInvalid:
        is_number = pc.match_substring_regex(texts, _PLAIN_NUMBER)
        values = texts.filter(is_number).cast(pa.float64())
    numbers = np.full(len(texts), np.nan)
    numbers[np.asarray(is_number)] = values
    return numbers


def _reject_open_quote(cells: Cells, separator: str) -> None:
    """Reject a cell that holds whole records of numbers, which an unmatched quote has enclosed."""
    has_break = pc.or_(*(pc.match_substring(cells.texts, end) for end in "\r\n"))
    if not pc.any(has_break).as_py():
        return
    for row, column in np.argwhere(np.asarray(has_break)[cells.text_indices]):
        text = cells.texts[cells.text_indices[row, column]].as_py()
        fields = pa.array(separator.join(text.splitlines()).split(separator))
        spans_record = text.count(separator) >= max(cells.lengths[row] - 1, 1)
        has_numbers = np.isfinite(_cast_numbers(fields)).any()
        if (spans_record and has_numbers) or _UNIT_SEPARATOR in text:  # from `parse_fields`
            raise ValueError(
                f"row {row + 1} has a quote in column {column + 1} that is not closed, before "
                f"{text.splitlines()[0][:20]!r}; close it or remove it"
            )
