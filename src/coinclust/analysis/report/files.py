"""The files that each command writes, and the content of the CSV files and of run.json."""

import contextlib
import io
import math
import os
import platform
import re
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from coinclust import __version__
from coinclust.analysis.assignment import Assignment
from coinclust.analysis.clustering import Clustering, MethodComparison
from coinclust.analysis.description import Analysis
from coinclust.analysis.io.table import Table
from coinclust.analysis.model import Model, serialise_model
from coinclust.analysis.options import COMPARED_METHODS, Options, serialise_options
from coinclust.analysis.output_directory import (
    FORMAT_VERSION,
    MODEL_FILE,
    write_directory,
    write_single_file,
)
from coinclust.analysis.preprocessing import Samples
from coinclust.analysis.report.html import render_analysis_report, render_comparison_report
from coinclust.analysis.report.plots import Images, render_analysis_plots, render_comparison_plots
from coinclust.core import Floats, Ints, format_flag, to_newick

# A sign starts no formula if a plain number follows it, or only dots and signs.
_NUMBER_PATTERN = r"(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
_FORMULA_START = re.compile(rf"[=@\t\r]|[+-](?!{_NUMBER_PATTERN}\Z|[.+-]*\Z)")
_LINE_TERMINATOR = "\r\n"  # as in RFC 4180; a cell that holds either character is then quoted

_RECORDED_LIBRARIES = ("numpy", "numba", "scipy", "scikit-learn", "matplotlib")


def list_file_names(command: str, options: Options) -> list[str]:
    """Return the files that a command writes, so that its directory can be checked beforehand."""
    if command == "compare":
        plots = ["comparison"]
        names = [f"linkage_{method}.csv" for method in (*COMPARED_METHODS, "default")]
    else:
        plots = ["dendrogram", "heatmap", "view"]
        names = ["linkage.csv", "tree.nwk", "markers.csv", MODEL_FILE]
        if options.metadata is not None:
            names.append("metadata.csv")
    images = [f"{plot}.{file_format}" for plot in plots for file_format in options.figures]
    return ["labels.csv", "report.html", *names, *images]


def save_analysis(analysis: Analysis, model: Model | None, directory: Path) -> None:
    """Write the output directory of `coinclust cluster`."""
    samples = analysis.samples
    options = analysis.options
    images = render_analysis_plots(analysis, options.figures)
    files = {
        **_name_image_files(images, options.figures),
        "report.html": render_analysis_report(analysis, images),
        "linkage.csv": _encode_linkage(analysis.linkage),
        "tree.nwk": f"{to_newick(analysis.linkage, samples.ids)}\n".encode(),
        "labels.csv": _encode_labels(samples, {"cluster": analysis.leaf_labels}),
        "markers.csv": _encode_frame(analysis.markers),
    }
    if len(analysis.associations) or samples.table.metadata_source:
        files["metadata.csv"] = _encode_frame(analysis.associations)
    if model is not None:
        files[MODEL_FILE] = serialise_model(model, includes_rows=options.save_model)

    record = _build_run_record("cluster", options, samples)
    is_reread = model is not None and not options.save_model  # by `assign`, for its references
    record["input"]["path"] = _find_relative_path(samples.table, directory) if is_reread else None
    record["result"] = _build_clustering_record(analysis)
    write_directory(directory, files, record, _list_input_paths(samples.table))


def save_comparison(compared: MethodComparison, directory: Path) -> None:
    """Write the output directory of `coinclust compare`."""
    samples = compared.samples
    clusterings = {clustering.name: clustering for clustering in compared.clusterings}
    images = render_comparison_plots(compared, compared.options.figures)
    files = _name_image_files(images, compared.options.figures)
    files["report.html"] = render_comparison_report(compared, images)
    for name, clustering in clusterings.items():
        files[f"linkage_{name}.csv"] = _encode_linkage(clustering.linkage)
    labels = {name: clustering.leaf_labels for name, clustering in clusterings.items()}
    files["labels.csv"] = _encode_labels(samples, labels)

    record = _build_run_record("compare", compared.options, samples)
    del record["options"]["method"], record["options"]["metric"]  # each result has its own
    record["results"] = {
        name: _build_clustering_record(clustering) for name, clustering in clusterings.items()
    }
    record["agreement"] = [
        {"methods": methods, **scores} for methods, scores in compared.agreements.items()
    ]
    write_directory(directory, files, record, _list_input_paths(samples.table))


def save_assignment(assignment: Assignment, path: Path) -> None:
    """Write the CSV file of `coinclust assign`, with a row for each row of the new table."""
    frame = pd.DataFrame({"cluster": assignment.labels})
    frame["row"] = frame.index + 1
    frame["note"] = pd.Series(assignment.reasons, dtype=object)
    table = assignment.table
    write_single_file(path, _encode_with_ids(frame, table), _list_input_paths(table))


def _name_image_files(images: Images, formats: Collection[str]) -> dict[str, bytes]:
    return {
        f"{name}.{file_format}": contents[file_format]
        for name, contents in images.items()
        for file_format in formats
    }


def _list_input_paths(table: Table) -> list[Path]:
    return [source.path for source in table.sources if source.path]


# CSV files


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return "'" + cell if _FORMULA_START.match(cell) else cell


def count_escaped_ids(table: Table) -> int:
    """Return the number of cells of labels.csv that `escape_formula` changes."""
    return sum(bool(_FORMULA_START.match(cell)) for cell in [table.id_name or "", *table.ids])


def _encode_labels(samples: Samples, leaf_labels: Mapping[str, Ints]) -> bytes:
    """Return a row for each input row, with a column for each entry of `leaf_labels`."""
    row_count = len(samples.table.ids)
    frame = pd.DataFrame(index=range(row_count))
    for name, labels in leaf_labels.items():
        frame[name] = pd.Series(labels, samples.kept, "Int64")
    frame["row"] = range(1, row_count + 1)
    frame["leaf"] = pd.Series(range(len(samples.kept)), samples.kept, "Int64")
    frame["note"] = pd.Series(samples.dropped, dtype=object)
    return _encode_with_ids(frame, samples.table)


def _encode_with_ids(frame: pd.DataFrame, table: Table) -> bytes:
    id_name = table.id_name
    if not id_name or id_name.lower() in frame.columns:
        id_name = "id"
    frame.insert(0, escape_formula(id_name), [escape_formula(cell) for cell in table.ids])
    return frame.to_csv(index=False, lineterminator=_LINE_TERMINATOR).encode()


def _encode_linkage(Z: Floats) -> bytes:
    """Return the linkage matrix, with its heights at full precision."""
    frame = pd.DataFrame(Z, columns=["left", "right", "height", "size"])
    frame = frame.astype({"left": "int64", "right": "int64", "size": "int64"})
    return frame.to_csv(index=False, lineterminator=_LINE_TERMINATOR).encode()


def _encode_frame(frame: pd.DataFrame) -> bytes:
    """Return a frame as CSV by Arrow, which writes a million rows ten times as fast as pandas."""
    columns = []
    for _, column in frame.items():
        if column.dtype.kind in "iuf":
            columns.append(pa.array(column, from_pandas=True))
        else:
            codes, texts = column.factorize()
            escaped = pa.array([escape_formula(str(text)) for text in texts], pa.large_string())
            columns.append(escaped.take(pa.array(codes, mask=codes < 0)))
    buffer = io.BytesIO()
    header = frame[:0].rename(columns=escape_formula).to_csv(index=False, lineterminator="\n")
    buffer.write(header.encode())
    table = pa.table(columns, names=list(map(str, range(len(columns)))))
    arrow_csv.write_csv(table, buffer, arrow_csv.WriteOptions(include_header=False))
    return buffer.getvalue()


# run.json. It has no timestamp and no absolute path, so a rerun gives the same bytes.


def _build_run_record(command: str, options: Options, samples: Samples) -> dict[str, Any]:
    table = samples.table
    metadata = table.metadata_source
    return {
        "format": FORMAT_VERSION,
        "versions": {
            "coinclust": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _RECORDED_LIBRARIES},
        },
        "input": {"name": table.source.name, "sha256": table.source.sha256, "rows": len(table.ids)},
        "metadata": metadata and {"name": metadata.name, "sha256": metadata.sha256},
        "options": serialise_options(options, command, table.metadata_name),
        "scale": {"used": samples.scale, "reason": samples.scale_reason},
        "columns": {
            "id": table.id_name,
            "features": table.features,
            "categories": table.categories,
            "left_out": {name: reason.format(format_flag) for name, reason in table.left_out},
        },
        "rows_clustered": len(samples.kept),
        "notes": [note.format(format_flag) for note in samples.notes],
    }


def _build_clustering_record(clustering: Clustering) -> dict[str, Any]:
    separation = clustering.separation._asdict()
    evidence = None
    if clustering.evidence:
        score = round(clustering.evidence.score, 3)  # it is estimated from only a few surrogates
        evidence = clustering.evidence._asdict()
        evidence |= {"score": score, "strength": clustering.evidence.strength}
    stability = None
    if clustering.stability is not None:
        stability = [_convert_to_json_number(value) for value in clustering.stability.tolist()]
    return {
        "is_default": clustering.is_default,
        "method": clustering.settings.method,
        "metric": clustering.settings.metric.name,
        "strictness": clustering.settings.strictness,
        "delta": clustering.settings.delta,
        "scale": clustering.samples.scale,
        "evidence": evidence,
        "n_clusters": clustering.n_clusters,
        "sizes": clustering.sizes.tolist(),
        "candidates": [candidate._asdict() for candidate in clustering.candidates],
        "homogeneity": _convert_to_json_number(clustering.homogeneity),
        "separation": {name: _convert_to_json_number(value) for name, value in separation.items()},
        "agreement": clustering.agreement,
        "stability": stability,
        "notes": [note.format(format_flag) for note in clustering.cluster_notes],
    }


def _find_relative_path(table: Table, directory: Path) -> str | None:
    """Return the path of a table's file relative to `directory`, if it is a regular file."""
    path = table.source.path
    if path and path.is_file():
        with contextlib.suppress(ValueError):  # on Windows, the drives may differ
            relative = os.path.relpath(path.parent.resolve() / path.name, directory.resolve())
            return Path(relative).as_posix()
    return None


def _convert_to_json_number(value: float | None) -> float | None:
    """Return None for NaN and infinity, which JSON cannot represent."""
    return value if value is not None and math.isfinite(value) else None
