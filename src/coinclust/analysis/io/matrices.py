"""Matrices with named axes: Matrix Market, 10x Genomics and AnnData. Sparse ones stay sparse."""

import dataclasses
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from coinclust.analysis.io.cells import Lines
from coinclust.analysis.io.formats import convert_frame, translate_errors
from coinclust.analysis.io.limits import SMALL_CELLS, require_capacity, require_sparse_capacity
from coinclust.analysis.io.names import MissingColumnError, NameFinder
from coinclust.analysis.io.options import TableOptions, join_options
from coinclust.analysis.io.table import Table
from coinclust.core import (
    InputError,
    Message,
    Option,
    Rows,
    convert_to_csr,
    convert_to_dense,
    is_sparse,
)


@dataclass
class NamedMatrix:
    """Values, and for each axis a DataFrame whose index names its lines and which annotates them.

    A `RangeIndex` means that the axis has no names.
    """

    values: Rows
    rows: pd.DataFrame
    columns: pd.DataFrame
    notes: list[Message] = field(default_factory=list)

    @classmethod
    def unnamed(cls, values: Rows, first_column: int) -> Self:
        """Return a matrix whose columns are named by their index, starting at `first_column`."""
        row_count, column_count = values.shape
        names = range(first_column, first_column + column_count)
        return cls(values, pd.DataFrame(index=range(row_count)), pd.DataFrame(index=names))

    @property
    def stays_sparse(self) -> bool:
        """Return whether it is sparse, and too large to be read as a dense table."""
        return is_sparse(self.values) and np.prod(self.values.shape, dtype=float) > SMALL_CELLS

    def transpose(self) -> Self:
        """Return the matrix with its axes exchanged."""
        return dataclasses.replace(self, values=self.values.T, rows=self.columns, columns=self.rows)

    def to_lines(self) -> Lines:
        """Return it as the lines of a dense table."""
        frame = pd.DataFrame(
            convert_to_dense(self.values), self.rows.index, self.columns.index, copy=False
        )
        lines = convert_frame(pd.concat([frame, self.rows.astype("category")], axis=1))
        lines.notes += self.notes
        return lines


def build_sparse_table(matrix: NamedMatrix, options: TableOptions) -> Table:
    """Return a sparse matrix's samples. Every column is a feature, unless an option names it."""
    options.reject("long", reason="it is a sparse matrix")
    matrix = matrix.transpose() if options.transpose else matrix
    names = list(map(str, matrix.columns.index))
    reasons = NameFinder(names, options.suggest_transpose()).find_unselected(options)
    index = matrix.rows.index
    id_name, ids = options.id, _read_annotation(matrix.rows, options.id, "id")
    if ids is None and isinstance(index, pd.RangeIndex):
        ids = list(map(str, range(1, len(index) + 1)))
    elif ids is None:
        id_name, ids = str(index.name or ""), list(map(str, index))
    table = Table(
        id_name=id_name,
        ids=[name or "" for name in ids],
        features=names,
        values=convert_to_csr(matrix.values, "the matrix"),
        truth=_read_annotation(matrix.rows, options.truth, "truth"),
        skipped={},
        left_out=[(str(name), Message("annotation")) for name in matrix.rows.columns],
        notes=matrix.notes,
        are_chosen=bool(options.columns),
    )
    table.leave_out(reasons)
    if not table.values.nnz:
        raise ValueError("it has no value other than zero to cluster")
    if np.isinf(table.values.data).any():
        entries = table.values.tocoo()
        rows, columns = (indices[np.isinf(entries.data)] for indices in entries.coords)
        names = [table.features[column] for column in np.unique(columns)]
        template = "{!r} of the sample {!r} is infinite; leave out the feature with {}"
        name = table.features[columns[0]]
        raise InputError(template, name, table.ids[rows[0]], Option("exclude", names))
    return table


def describe(table: Table, matrix: NamedMatrix, options: TableOptions) -> None:
    """Give a table its matrix's own variables and annotations, which keep their types."""
    matrix = matrix.transpose() if options.transpose else matrix
    samples, features = matrix.rows, matrix.columns
    if len(samples) == len(table.ids):
        table.variables = _convert_to_variables(samples).drop(
            columns=table.id_name or [], errors="ignore"
        )
    indices = pd.Series(range(len(features)), features.index.astype(str))
    if len(features) != len(table.features):  # a repeated name is ambiguous
        indices = indices[~indices.index.duplicated(keep=False)].reindex(table.features)
    table.annotations = _convert_to_variables(features).reindex(indices).reset_index(drop=True)


def _convert_to_variables(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with each column as floats or as classes of text, and no index."""
    columns = {
        str(name): column.astype(float)
        if column.dtype.kind in "iuf"
        else column.astype("string").astype("category")
        for name, column in frame.reset_index(drop=True).items()
    }
    return pd.DataFrame(columns, index=range(len(frame)))


def _read_annotation(rows: pd.DataFrame, name: str | None, option: str) -> list[Any] | None:
    """Return the annotation that an option names, as text with None for a missing value."""
    if name is None:
        return None
    if not len(rows.columns):
        raise MissingColumnError(
            [name], "its rows have no annotation, so leave out {}", Option(option)
        )
    column = rows.iloc[:, NameFinder(list(map(str, rows.columns))).find_one(name, option)]
    return [None if pd.isna(value) else str(value) for value in column]


# Single-cell formats: Matrix Market with 10x Genomics' lists of names, and AnnData.

_FEATURE_TYPES = "feature_types"  # Scanpy's name for the third column of features.tsv
_GENES = "Gene Expression"
_FEATURE_LISTS = ("features.tsv", "genes.tsv", "peaks.bed", "motifs.tsv")


def read_matrix_market(path: Path, original: Path) -> NamedMatrix:
    """Read Matrix Market. If lists of names are beside `original`, its columns are the cells."""
    from scipy.io import mminfo, mmread

    with translate_errors("Matrix Market"):
        row_count, column_count, entry_count, *_ = mminfo(path)
    require_sparse_capacity(row_count, column_count, entry_count)
    with translate_errors("Matrix Market"):
        values = mmread(path, spmatrix=False)
    barcode_list = _find_list(original, ("barcodes.tsv",))
    feature_list = _find_list(original, _FEATURE_LISTS)
    if not (barcode_list or feature_list):
        return NamedMatrix.unnamed(values, first_column=1)

    matrix = NamedMatrix.unnamed(values.T, first_column=1)
    with translate_errors("a 10x Genomics directory"):
        if barcode_list:
            matrix.rows = pd.DataFrame(index=pd.Index(_read_list(barcode_list)[0], name="barcode"))
        if feature_list:
            matrix.columns = _read_features(feature_list)
        if (len(matrix.columns), len(matrix.rows)) != values.shape:
            raise ValueError("its lists of features and barcodes do not match the matrix shape")
    template = "Read the cells as rows and the features as columns, so {} clusters the features."
    matrix.notes.append(Message(template, Option("transpose", True)))
    return matrix


def _find_list(matrix: Path, names: tuple[str, ...]) -> Path | None:
    """Return the first of the lists PREFIX + name that is beside PREFIXmatrix.mtx."""
    prefix, is_10x, _ = matrix.name.partition("matrix.mtx")
    paths = (matrix.with_name(prefix + name + suffix) for name in names for suffix in ("", ".gz"))
    return next((path for path in paths if is_10x and path.is_file()), None)


def _read_list(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False)


def _read_features(path: Path) -> pd.DataFrame:
    """Name peaks by their interval, and other features by the symbol that follows their id."""
    fields = _read_list(path)
    if ".bed" in path.suffixes:
        return pd.DataFrame(
            index=pd.Index(fields[0] + ":" + fields[1] + "-" + fields[2], name="peak")
        )
    features = pd.DataFrame(index=pd.Index(fields.get(1, fields[0]), name="gene"))
    if 2 in fields and fields[2].nunique() > 1:
        features[_FEATURE_TYPES] = fields[2].to_numpy()
    return features


def select_feature_type(
    matrix: NamedMatrix, options: TableOptions
) -> tuple[NamedMatrix, list[tuple[str, Message]]]:
    """Keep gene expression, or else the most common feature type, unless `columns` chooses.

    Also return the name of each feature that is dropped, with the reason.
    """
    if options.columns or _FEATURE_TYPES not in matrix.columns:
        return matrix, []
    types = matrix.columns[_FEATURE_TYPES].astype("string").fillna("").to_numpy(str)
    kept_type = _GENES if _GENES in types else pd.Series(types).mode()[0]
    names = list(map(str, matrix.columns.index))
    is_kept = types == kept_type
    finder = NameFinder(names)
    for name in options.exclude:  # kept here, so that the name still matches later
        is_kept[finder.match(name)] = True
    if is_kept.all():
        return matrix, []
    reasons = {kind: Message("of the feature type {}", kind) for kind in set(types)}
    left_out = [(names[index], reasons[types[index]]) for index in np.flatnonzero(~is_kept)]
    values = matrix.values.tocsr() if is_sparse(matrix.values) else matrix.values
    columns = matrix.columns[is_kept]
    return dataclasses.replace(matrix, values=values[:, is_kept], columns=columns), left_out


def read_h5ad(path: Path, layer: str | None) -> NamedMatrix:
    """Read one matrix of an .h5ad file with its two tables of annotation, and nothing else."""
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        install = shlex.join([sys.executable, "-m", "pip", "install", "coinclust[h5ad]"])
        raise ValueError(f"it needs the extra [h5ad]; install it with: {install}") from None

    def read_element(name: str) -> Any:
        element = file[name]
        if isinstance(element, h5py.Dataset) and element.ndim == 2:
            require_capacity(*element.shape)
        elif "shape" in element.attrs:
            row_count, column_count = element.attrs["shape"]
            require_sparse_capacity(row_count, column_count, len(element["data"]))
        with translate_errors("AnnData"):
            content = read_elem(element)
            if getattr(getattr(content, "dtype", None), "names", None):  # before AnnData 0.7
                return pd.DataFrame(content).set_index(content.dtype.names[0])
            return content

    with translate_errors("AnnData"):
        file = h5py.File(path)
    with file:
        if "obs" not in file or "var" not in file:
            raise ValueError("it cannot be read as AnnData: obs or var is missing")
        names = [name for name in ("X", "raw/X") if name in file]
        for group in ("layers", "obsm"):
            if isinstance(file.get(group), h5py.Group):
                names += [f"{group}/{key}" for key in file[group]]
        return _read_layer(names, read_element, layer)


def read_anndata(data: Any, layer: str | None) -> NamedMatrix:
    """Return one matrix of an AnnData object with its two tables of annotation."""

    def read_element(name: str) -> Any:
        group, _, key = name.partition("/")
        element = getattr(data, group)
        if key:
            element = getattr(element, key) if group == "raw" else element[key]
        return element.to_memory() if hasattr(element, "to_memory") else element

    names = [] if data.X is None else ["X"]
    names += [] if data.raw is None else ["raw/X"]
    for group in ("layers", "obsm"):
        names += [f"{group}/{key}" for key in getattr(data, group) if key is not None]
    return _read_layer(names, read_element, layer)


def _read_layer(names: list[str], read: Callable[[str], Any], layer: str | None) -> NamedMatrix:
    """Read the matrix that `layer` selects among the elements `names`, such as `layers/counts`."""
    by_layer: dict[str, str] = {}
    for element in names:
        by_layer.setdefault("raw" if element == "raw/X" else element.split("/", 1)[-1], element)
    name = by_layer.get(layer or "X")
    if name is None:
        choices = join_options([Option("layer", choice) for choice in by_layer])
        advice = Message("; give {}", choices) if by_layer else ""
        raise InputError("it has no matrix named {!r}{}", layer or "X", advice)
    values = read(name)
    if isinstance(values, pd.DataFrame):
        features = pd.DataFrame(index=values.columns)
    elif name.startswith("obsm/"):
        features = pd.DataFrame(index=[f"{layer}_{index + 1}" for index in range(values.shape[1])])
    else:
        features = read("raw/var" if name == "raw/X" else "var")
    return NamedMatrix(values if is_sparse(values) else np.asarray(values), read("obs"), features)
