"""From a file, or a table in memory, to a table of samples."""

import bz2
import contextlib
import dataclasses
import gzip
import hashlib
import lzma
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coinclust.analysis.io import ambiguity_checks, formats, long_form, matrices, pairwise
from coinclust.analysis.io.categories import encode_categories
from coinclust.analysis.io.cells import Kind, Lines
from coinclust.analysis.io.formats import (
    convert_frame,
    convert_to_pandas,
    read_workbook,
    reject_text_options,
)
from coinclust.analysis.io.header import find_table
from coinclust.analysis.io.limits import require_bytes
from coinclust.analysis.io.matrices import NamedMatrix, build_sparse_table, describe
from coinclust.analysis.io.names import MissingColumnError
from coinclust.analysis.io.options import InheritedOptions, TableOptions
from coinclust.analysis.io.roles import convert_to_classes, read_categories
from coinclust.analysis.io.selection import Selection, select
from coinclust.analysis.io.table import Source, Table
from coinclust.analysis.io.text import read_text
from coinclust.analysis.io.totals import count_summary_rows, find_total_column
from coinclust.analysis.io.values import read_values
from coinclust.core import (
    Floats,
    InputError,
    Message,
    Option,
    convert_to_csr,
    convert_to_dense,
    convert_to_floats,
    get_error_message,
    is_sparse,
)

type Content = Lines | NamedMatrix | Floats


def read_table(table: Any, options: TableOptions, is_matrix: bool = False) -> Table:
    """Read a path or a table in memory. In a matrix of dissimilarities, every line counts."""
    if is_matrix:
        options = options.disable_categories("the values are dissimilarities")
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        try:
            return _read_file(path, options, is_matrix)
        except MissingColumnError as error:
            raise MissingColumnError(error.names, "{}: {}", path, error.message) from None
        except (ValueError, OSError) as error:
            raise InputError("{}: {}", path, get_error_message(error)) from None

    reject_text_options(options)
    name, content = _convert_in_memory(convert_to_pandas(table), options, is_matrix)
    result = _build_table(content, options, is_matrix)
    result.source = Source(name, _hash_content(content), None)
    return result


def _convert_in_memory(table: Any, options: TableOptions, is_matrix: bool) -> tuple[str, Content]:
    """Return the name of a table's type, and its content."""
    if hasattr(table, "obs") and hasattr(table, "var"):
        return "AnnData", matrices.read_anndata(table, options.layer)
    options.reject("layer", reason="the table is not an AnnData")
    if isinstance(table, pd.DataFrame):
        has_same_labels = table.columns.is_unique and set(table.columns) == set(table.index)
        frame = table[table.index] if is_matrix and has_same_labels else table
        return "DataFrame", convert_frame(frame)
    if is_sparse(table):
        matrix = NamedMatrix.unnamed(convert_to_csr(table, "table"), first_column=0)
        pairwise.reject_absent_pairs(matrix.values, options, is_matrix)
        return "sparse matrix", matrix if matrix.stays_sparse else convert_to_dense(matrix.values)
    return "array", convert_to_floats(table, "table")


def _hash_content(content: Content) -> str:
    parts: list[Any]
    if isinstance(content, Lines):
        texts = content.cells.texts
        parts = [repr(content.names).encode(), content.cells.numbers.T, *texts.buffers()[1:]]
    elif isinstance(content, NamedMatrix):
        values = convert_to_csr(content.values, "table")
        names = repr([list(content.rows.index), list(content.columns.index)])
        parts = [names.encode(), values.data, values.indices, values.indptr]
    else:
        parts = [repr(content.shape).encode(), np.ascontiguousarray(content)]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _build_table(content: Content, options: TableOptions, is_matrix: bool) -> Table:
    if isinstance(content, Lines):
        return _convert_lines(content, options, is_matrix)
    if isinstance(content, np.ndarray):  # every column is a feature
        if content.ndim != 2:
            raise ValueError(f"table must have the shape (rows, columns), not {content.shape}")
        lines = convert_frame(pd.DataFrame(content.T if options.transpose else content, copy=False))
        columns = options.columns or lines.names
        return _convert_lines(
            lines, dataclasses.replace(options, transpose=False, columns=columns), True
        )
    options = options.disable_categories("it is a numeric matrix, whose annotation is metadata")
    if is_sparse(content.values):
        pairwise.reject_absent_pairs(convert_to_csr(content.values, "table"), options, is_matrix)
    content, other_types = matrices.select_feature_type(content, options)
    if content.stays_sparse:
        table = build_sparse_table(content, options)
    else:
        table = _convert_lines(content.to_lines(), options, is_matrix)
    describe(table, content, options)
    table.left_out += other_types
    return table


def _read_file(path: Path, options: TableOptions, is_matrix: bool) -> Table:
    file = find_table_file(path)
    with open_unpacked(file) as plain, ThreadPoolExecutor(1) as pool:
        digest = pool.submit(hash_file, plain)
        if plain.suffix.lower() == ".npy":
            reject_text_options(options)
            table = _build_table(formats.read_npy(plain), options, is_matrix)
        else:
            table = _build_table(read_lines(plain, file, options), options, is_matrix)
        table.source = Source(path.name, digest.result(), file.absolute())
    return table


def _convert_lines(lines: Lines, options: TableOptions, is_matrix: bool) -> Table:
    if options.long:
        feature_names = long_form.read_feature_names(lines, options)
        rows = _convert_selection(
            select(lines, long_form.make_long_options(options), True), options, True
        )
        return long_form.widen(rows, feature_names, options, is_matrix)
    selection = select(lines, options, by_name=not is_matrix)
    long_form.reject_long_form(selection, options)
    table = _convert_selection(selection, options, is_matrix)
    repeated = 0 if table.id_name is None else _count_repeats(table.ids)
    if repeated:
        template = "{:,} ids repeat an earlier one; join on the column row of labels.csv."
        table.notes.append(Message(template, repeated))
    # `assign` encodes its table itself, with the levels of the clustered table.
    if selection.uses_categories and not isinstance(options, InheritedOptions):
        return encode_categories(table)
    return table


def _count_repeats(ids: list[str]) -> int:
    # Sorted hashes rule out repeats in less time and memory than a set of a million ids takes.
    hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
    hashes.sort()
    return len(ids) - len(set(ids)) if (hashes[1:] == hashes[:-1]).any() else 0


def _convert_selection(selection: Selection, options: TableOptions, is_matrix: bool) -> Table:
    lines = selection.lines
    if not (len(selection.features) or selection.uses_categories) or not len(lines.rows):
        choices = map(Option, ("separator", "skip_rows") if lines.cells.separator else ())
        advice = options.suggest_unused("; check ", *choices, Option("columns"))
        kinds = "" if options.categorical == "none" else " or of repeated categories"
        raise InputError("it has no column of numbers{} to cluster{}", kinds, advice)
    own_ids = None if selection.id_name is None else selection.ids
    values, guessed_limits = read_values(lines, selection.features, own_ids, options)
    table = Table(
        id_name=selection.id_name,
        ids=selection.ids,
        features=[lines.get_name(column) for column in selection.features.tolist()],
        values=values,
        truth=None if selection.truth is None else _read_classes(lines, selection.truth),
        skipped={},
        left_out=selection.left_out,
        notes=lines.notes,
        are_chosen=selection.are_chosen,
        is_phylip=lines.is_phylip,
        guessed_limits=guessed_limits,
        variables=selection.variables,
        annotations=selection.annotations,
        unencoded=selection.unencoded,
    )
    if is_matrix or not table.features:
        return table
    if options.header is None:
        ambiguity_checks.reject_second_header(selection, values)
    if lines.is_transposed and not options.columns:
        ambiguity_checks.reject_repeated_samples(table)
    _skip_summary_rows(table, lines)
    if not selection.are_chosen:
        total = find_total_column(
            table.values[: len(table.ids) - len(table.skipped)], table.features
        )
        if total is not None:
            table.leave_out({total: "the total of the others"})
        ambiguity_checks.note_class_codes(table, options)
    return table


def _skip_summary_rows(table: Table, lines: Lines) -> None:
    def is_named(row: int, matches: Callable[[str], bool]) -> bool:
        """Return whether a row has a matching word that no other row shares."""
        if lines.is_transposed:
            return matches(table.ids[row])
        with_words = np.flatnonzero(lines.cells.kinds[lines.rows[row], lines.columns] == Kind.WORD)
        texts = lines.cells.get_text(lines.rows[row], lines.columns[with_words]).to_pylist()
        return any(
            matches(text) and lines.get_text(column).count(text) == 1
            for column, text in zip(with_words.tolist(), texts, strict=True)
        )

    row_count = len(table.ids)
    count = count_summary_rows(table.values, is_named)
    if count:
        table.skipped = dict.fromkeys(
            range(row_count - count, row_count), "a summary of the other rows"
        )
        kind = "column" if lines.is_transposed else "row"
        positions = ", ".join(str(index + 1) for index in lines.rows[-count:])
        table.notes.append(
            Message("Did not cluster {} {}, as a summary of the others.", kind, positions)
        )


def _read_classes(lines: Lines, column: int) -> list[str | None]:
    classes = convert_to_classes(pd.Series(read_categories(lines, column)))
    distinct = {name for name in classes if name is not None}
    if not distinct:
        raise InputError(
            "{} {!r} has no values; name another", Option("truth"), lines.get_name(column)
        )
    if len({name.casefold() for name in distinct}) < len(distinct):
        lines.notes.append(
            Message("Some true classes differ only in letter case, and count as different.")
        )
    return classes


# Opening a file: unpacking it, and choosing the reader for its suffix.

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNPACKING_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
_BLOCK_BYTES = 1 << 24

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_IN_PYTHON = "pass the table to coinclust.analyse"
_UNSUPPORTED = {
    ".rds .rda .rdata": ("R data", "in R, save the table with write.csv"),
    ".sav .zsav .por": ("an SPSS file", f"load it with pandas.read_spss, and {_IN_PYTHON}"),
    ".dta": ("a Stata file", f"load it with pandas.read_stata, and {_IN_PYTHON}"),
    ".sas7bdat .xpt": ("a SAS file", f"load it with pandas.read_sas, and {_IN_PYTHON}"),
    ".mat": ("a MATLAB file", "in MATLAB, save the table with writetable or writematrix"),
    ".npz": ("a NumPy archive", f"load it with numpy.load, and {_IN_PYTHON}"),
    ".pkl .pickle": ("a pickle", f"if you trust it, load it in Python, and {_IN_PYTHON}"),
    ".feather .arrow": ("an Arrow file", f"load it with pandas.read_feather, and {_IN_PYTHON}"),
    ".json .jsonl": ("JSON", f"load it with pandas.read_json, and {_IN_PYTHON}"),
    ".biom": ("a BIOM file", "convert it with: biom convert --to-tsv -i FILE -o table.tsv"),
    ".qza": ("a QIIME 2 artifact", "run qiime tools export, and then biom convert --to-tsv"),
    ".h5 .hdf5 .loom": ("an HDF5 file", "load it with scanpy or h5py, and save it as .h5ad or CSV"),
    ".fcs": ("a flow cytometry file", "export its events as CSV"),
    ".db .sqlite": ("a database", "export the table as CSV"),
    ".pdf .doc .docx .html .xml .numbers": ("a document", "copy its table into a CSV file"),
    ".tar .tgz .7z .rar .zst": ("an archive", "unpack it, and name the table inside"),
}


@contextlib.contextmanager
def open_unpacked(path: Path) -> Iterator[Path]:
    """Yield a plain file that can be read twice: the file itself, or else a temporary copy."""
    is_packed = path.suffix.lower() in (*_UNPACKERS, ".zip")
    if path.is_file() and not is_packed:
        require_bytes(path.stat().st_size)
        yield path
        return
    with tempfile.TemporaryDirectory() as directory:
        try:
            copy = _unpack(path, Path(directory))
        except _UNPACKING_ERRORS as error:
            reason = getattr(error, "strerror", None) or error
            raise ValueError(f"it cannot be read: {reason}") from None
        yield copy


def _unpack(path: Path, directory: Path) -> Path:
    suffix = path.suffix.lower()
    with contextlib.ExitStack() as stack:
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            name = _find_only_member(archive)
            source = archive.open(name)
        elif suffix in _UNPACKERS:
            name = path.stem
            source = _UNPACKERS[suffix](path)
        else:  # a pipe
            name = path.name
            source = path.open("rb")
        copy = directory / f"table{Path(name).suffix}"
        with source, copy.open("wb") as target:
            while target.write(source.read(_BLOCK_BYTES)):
                require_bytes(target.tell())
    return copy


def _find_only_member(archive: zipfile.ZipFile) -> str:
    # macOS adds hidden files of its own to an archive.
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    names = [name for name in files if not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files; unpack it, and name the table inside")
    return names[0]


def read_lines(plain: Path, original: Path, options: TableOptions) -> Lines | NamedMatrix:
    """Find the table in a file from `open_unpacked`. A file with an unknown suffix is text."""
    suffix = plain.suffix.lower()
    for suffixes, (kind, advice) in _UNSUPPORTED.items():
        if suffix in suffixes.split():
            raise ValueError(f"it is {kind}, which coinclust does not read; {advice}")
    if suffix == ".h5ad":
        reject_text_options(options)
        return matrices.read_h5ad(plain, options.layer)
    options.reject("layer", reason="it is not an .h5ad file")
    if suffix in _WORKBOOKS:
        options.reject("separator", "encoding", reason="it is a workbook")
        return find_table(read_workbook(plain, options), options)
    options.reject("sheet", reason="it is not a workbook")
    if suffix == ".mtx":
        reject_text_options(options)
        return matrices.read_matrix_market(plain, original)
    if suffix in formats.READERS:
        reject_text_options(options)
        return formats.READERS[suffix](plain)
    return find_table(read_text(plain, options), options)


def hash_file(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_table_file(path: Path) -> Path:
    """Return the path itself, or the matrix of a 10x Genomics directory."""
    if not path.is_dir():
        return path
    matrices = list(path.glob("*matrix.mtx*"))
    if len(matrices) != 1:
        raise ValueError("it is a directory, but not one of 10x Genomics; name the table inside")
    return matrices[0]
