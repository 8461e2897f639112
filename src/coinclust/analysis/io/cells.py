"""A grid of cells, and what the text of a cell means: a missing value, a number or a word."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from coinclust.core import Bools, Floats, Ints, Message

Kinds = NDArray[np.uint8]


class Kind(IntEnum):
    """What a cell holds."""

    EMPTY = 0
    NUMBER = 1  # plain or stored, and so converted already
    MISSING = 2  # a word for a missing value
    NUMERAL = 3  # meant as a number: 1,5 or 12% or TRUE, but also >100, which cannot be read
    BELOW_LIMIT = 4
    WORD = 5


_SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
MISSING_TOKENS = [
    "na",
    "n/a",
    "n.a.",
    "nan",
    "<na>",
    "null",
    "none",
    "-",
    "–",
    "—",
    ".",
    "..",
    ":",
    "?",
]
MISSING_TOKENS += _SPREADSHEET_ERRORS
_UNDETECTED = ["nd", "n.d.", "bdl", "b.d.l.", "<dl", "lod", "<lod", "loq", "<loq"]
_VOCABULARY = {
    "": Kind.EMPTY,
    **dict.fromkeys(MISSING_TOKENS, Kind.MISSING),
    **dict.fromkeys(_UNDETECTED, Kind.BELOW_LIMIT),
    **dict.fromkeys(
        ["true", "false", "inf", "+inf", "-inf", "infinity", "-infinity"], Kind.NUMERAL
    ),
}


def _build_grammar(mark: str, group: str) -> str:
    western = rf"[1-9]\d{{0,2}}([{group} '’]\d{{3}})+"
    indian = rf"[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    return rf"[+-]?((\d+|{western}|{indian})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"


_GRAMMARS = {"point": _build_grammar(".", ","), "comma": _build_grammar(",", ".")}
_NOT_DIGITS = {"point": "[, '’]", "comma": "[. '’]"}
_EITHER = f"({_GRAMMARS['point']}|{_GRAMMARS['comma']})"
_UNIT = r"\s*[%$€£¥]\s*"
_BELOW = r"^[<≤]=?\s*"


def is_value(kinds: Kinds) -> Bools:
    """Return which cells are meant as numbers."""
    return (kinds == Kind.NUMBER) | (kinds == Kind.NUMERAL) | (kinds == Kind.BELOW_LIMIT)


def _normalise(texts: Any) -> pa.Array:
    """Return text in lower case, with full-width digits and typeset signs as ASCII."""
    texts = make_text_array(texts)
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.replace_substring_regex(texts, r"\p{No}", "x")  # NFKC would make 10² into 102
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    return pc.ascii_lower(texts)


def _match(texts: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def classify_texts(texts: Any) -> Kinds:
    """Return the kind of each text."""
    plain = _normalise(texts)
    entry = pc.index_in(plain, pa.array(list(_VOCABULARY), plain.type)).fill_null(len(_VOCABULARY))
    kinds = np.array([*_VOCABULARY.values(), Kind.WORD], np.uint8)[np.asarray(entry)]
    # Accountants write a negative number as (5) or 5-.
    numeral = rf"^([<≤>≥~(]=?\s*)?[+-]?({_UNIT})?{_EITHER}({_UNIT})?[)-]?$"
    indices = np.flatnonzero(pc.or_(pc.less(plain, "a"), pc.greater_equal(plain, "{")))  # no letter
    indices = indices[_match(plain.take(indices), numeral)]
    kinds[indices] = np.where(_match(plain.take(indices), _BELOW), Kind.BELOW_LIMIT, Kind.NUMERAL)
    return kinds


def has_unit(texts: pa.Array) -> Bools:
    """Return which texts have a percent or currency sign."""
    return _match(_normalise(texts), _UNIT)


def parse_numerals(texts: Any) -> dict[str, Floats]:
    """Return the texts' values under each decimal mark, with NaN where that does not fit.

    A value below a detection limit gives the limit.
    """
    bare = _normalise(texts)
    for pattern, replacement in (f"{_BELOW}|{_UNIT}", ""), ("^true$", "1"), ("^false$", "0"):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    found = {}
    for mark, grammar in _GRAMMARS.items():
        fits = _match(bare, f"^{grammar}$")
        digits = pc.replace_substring_regex(bare.filter(fits), _NOT_DIGITS[mark], "")
        values = np.full(len(bare), np.nan)
        values[fits] = pc.replace_substring(digits, ",", ".").cast(pa.float64())
        found[mark] = np.where(np.isinf(values), np.nan, values)
    return found


def find_required_marks(readings: dict[str, Floats]) -> dict[str, Bools]:
    """Return, for each decimal mark, which results of `parse_numerals` fit it alone."""
    point = ~np.isnan(readings["point"])
    comma = ~np.isnan(readings["comma"])
    return {"point": point & ~comma, "comma": comma & ~point}


def make_text_array(texts: Any) -> pa.Array:
    """Return strings as one Arrow array."""
    converted = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
    if isinstance(converted, pa.ChunkedArray):
        converted = converted.combine_chunks()
    return converted.cast(pa.large_string())


class Block(NamedTuple):
    """Some cells of a table, in arrays of shape (columns, rows), as every format delivers them.

    `numbers` are NaN where a cell holds no plain number. `texts` are those of the cells at the
    flat `text_positions`.
    """

    numbers: Floats
    kinds: Kinds
    text_positions: Ints
    texts: pa.Array

    @classmethod
    def classify(cls, numbers: Floats, text_positions: Ints, texts: pa.Array) -> Self:
        """Return a block with the kind of each cell. An infinite number requires a text."""
        texts = pc.utf8_trim_whitespace(make_text_array(texts))
        kinds = np.isfinite(numbers, order="C").view(np.uint8)  # Kind.NUMBER or Kind.EMPTY
        is_unparsed = kinds.ravel()[text_positions] == Kind.EMPTY
        if is_unparsed.any():
            kinds.ravel()[text_positions[is_unparsed]] = classify_texts(texts.filter(is_unparsed))
            numbers.flat[text_positions[is_unparsed]] = np.nan
        return cls(numbers, kinds, text_positions, texts)


@dataclass
class Cells:
    """The cells of a sheet: a matrix of the plain numbers, and the text of the other cells.

    Attributes
    ----------
    numbers, kinds, text_indices
        For each cell: its value or NaN, its `Kind`, and its index in `texts`, where 0 is "".
    lengths
        The number of fields in each record of a file, before it was padded.
    separator
        That of a text file, and None where the format stores numbers as numbers.
    decimal_mark
        That of a text file's plain numbers, if its first records show it.
    load_all_text
        Returns the same cells with the text of every number, which is otherwise not all kept.
    """

    numbers: Floats
    kinds: Kinds
    text_indices: NDArray[np.int32]
    texts: pa.Array
    lengths: Ints
    separator: str | None = None
    decimal_mark: str | None = None
    load_all_text: Callable[[], Cells] | None = None
    notes: list[Message] = field(default_factory=list)

    @classmethod
    def from_blocks(cls, shape: tuple[int, int], blocks: Iterable[tuple[int, int, Block]]) -> Self:
        """Assemble blocks, each given with its first row and column, in at most `shape`."""
        numbers = np.empty(shape, order="F")
        kinds = np.empty(shape, np.uint8, order="F")
        text_indices = np.zeros(shape, np.int32, order="F")  # untouched pages take no memory
        texts = [make_text_array([""])]
        text_count = 1
        row_stop = 0
        for row, column, block in blocks:
            width, height = block.numbers.shape
            row_stop = row + height
            region = np.s_[row:row_stop, column : column + width]
            numbers[region] = block.numbers.T
            kinds[region] = block.kinds.T
            indices = np.arange(text_count, text_count + len(block.texts))
            text_indices[region].T[np.divmod(block.text_positions, height)] = indices
            texts.append(block.texts)
            text_count += len(block.texts)
        matrices = numbers[:row_stop], kinds[:row_stop], text_indices[:row_stop]
        return cls(*matrices, pa.concat_arrays(texts), np.broadcast_to(shape[1], row_stop))

    def transpose(self) -> Self:
        """Return the same cells with rows and columns exchanged. Nothing is copied."""
        load = self.load_all_text
        return dataclasses.replace(
            self,
            numbers=self.numbers.T,
            kinds=self.kinds.T,
            text_indices=self.text_indices.T,
            load_all_text=load and (lambda: load().transpose()),
        )

    def get_text(self, rows: Any, columns: Any) -> pa.Array:
        """Return cells as they were typed. The indices are broadcast together."""
        cells = np.atleast_1d(rows), columns
        indices = self.text_indices[cells]
        texts = self.texts.take(indices)
        if indices.all() or not (lacks_text := (indices == 0) & (self.kinds[cells] > 0)).any():
            return texts
        if self.load_all_text:
            return self.load_all_text().get_text(rows, columns)
        numbers = self.numbers[cells][lacks_text].tolist()
        formatted = make_text_array([repr(number).removesuffix(".0") for number in numbers])
        return pc.replace_with_mask(texts, lacks_text, formatted)


@dataclass
class Lines:
    """The `rows` and `columns` of some cells that make up a table's body, and each column's name.

    Elsewhere a row or a column is counted within these, and not within all the cells.

    Attributes
    ----------
    id_columns, text_columns
        The columns that the format itself marks as ids, or as text.
    """

    cells: Cells
    rows: Ints
    columns: Ints
    names: list[str]
    id_columns: set[int] = field(default_factory=set)
    text_columns: set[int] = field(default_factory=set)
    annotation_rows: int = 0
    is_transposed: bool = False
    is_phylip: bool = False
    notes: list[Message] = field(default_factory=list)

    @property
    def kinds(self) -> Kinds:
        """Return the kind of each cell."""
        return take_block(self.cells.kinds, self.rows, self.columns)

    def get_numbers(self, columns: Any) -> Floats:
        """Return the plain numbers in some columns. The result may share the cells' memory."""
        return take_block(self.cells.numbers, self.rows, self.columns[columns])

    def get_text(self, column: int) -> list[str]:
        """Return a column as it was typed."""
        texts = self.cells.get_text(self.rows, self.columns[column])
        return texts.to_numpy(zero_copy_only=False).tolist()

    def get_name(self, column: int) -> str:
        """Return a column's name, or its position if it has none."""
        return self.names[column] or f"column {self.columns[column] + 1}"

    def list_names(self) -> list[str]:
        """Return the result of `get_name` for each column."""
        return [self.get_name(column) for column in range(len(self.names))]

    def format_position(self, row: int, column: int) -> str:
        """Return a cell's position in the file, counting from 1 as a spreadsheet does."""
        along = self.rows[row] + 1
        across = f"{self.columns[column] + 1} ({self.get_name(column)!r})"
        if self.is_transposed:
            return f"row {across}, column {along}"
        return f"row {along}, column {across}"


def take_block(matrix: Any, rows: Ints, columns: Ints) -> Any:
    """Return some rows and columns of a matrix, without a copy if their indices are contiguous."""
    row_index = _convert_to_slice(rows)
    column_index = _convert_to_slice(columns)
    if isinstance(row_index, slice) or isinstance(column_index, slice):
        return matrix[row_index, column_index]
    return matrix[np.ix_(rows, columns)]


def _convert_to_slice(indices: Ints) -> Any:
    is_contiguous = len(indices) and indices[-1] - indices[0] + 1 == len(indices)
    return slice(indices[0], indices[-1] + 1) if is_contiguous else indices
