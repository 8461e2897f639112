"""Assigning a new table to the clusters of a finished run, and loading that run's model."""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coinclust.analysis.io.categories import encode_categories, name_indicators
from coinclust.analysis.io.formats import convert_to_pandas
from coinclust.analysis.io.limits import densify
from coinclust.analysis.io.names import MissingColumnError
from coinclust.analysis.io.options import InheritedOptions, TableOptions
from coinclust.analysis.io.reader import read_table
from coinclust.analysis.io.table import Table
from coinclust.analysis.model import (
    PRECOMPUTED_ERROR,
    Model,
    compute_below_limit_values,
    deserialise_model,
)
from coinclust.analysis.options import format_command
from coinclust.analysis.output_directory import FORMAT_VERSION, MODEL_FILE, RECORD_FILE
from coinclust.analysis.scaling import SCALES
from coinclust.core import (
    InputError,
    Ints,
    Message,
    Option,
    Rows,
    RowsError,
    convert_to_dense,
    format_list,
    is_sparse,
    rowwise,
)

#: The options that `assign` accepts. The clustered table determines all others.
_READER_OPTIONS = (
    *("id", "transpose", "sheet", "layer", "header", "decimal"),
    *("separator", "encoding", "skip_rows", "long", "below_limit"),
)
_GENERATED_NAME = re.compile(r"column \d+(=.*)?")  # the name of a column with no header


@dataclass(frozen=True, eq=False)
class Assignment:
    """A new `table`, its rows' `labels`, by row index the reason for each -1, and the `notes`."""

    table: Table
    labels: Ints
    reasons: dict[int, str]
    notes: list[Message]


def assign_table(model: Model, run_options: TableOptions, table: Any, **options: Any) -> Assignment:
    """Assign each row of a new table to a cluster.

    The table is read with `run_options`, those of the clustered table, overridden by `options`.
    """
    for name in options.keys() - _READER_OPTIONS:
        template = "{} is fixed by the clustered table; assign accepts only {}"
        raise InputError(template, Option(name), ", ".join(_READER_OPTIONS))
    new_table = _read_new_table(model, run_options, convert_to_pandas(table), options)
    _require_same_column_count(model, new_table)
    values = _extract_features(model, new_table)
    notes = list(new_table.notes)
    if len(set(model.features)) < len(model.features):
        notes.append(Message("Features with the same name were matched in their order."))

    reasons = dict(new_table.skipped)
    if not is_sparse(values):
        is_missing = np.isnan(values)
        max_missing_fraction = {"drop": 0, "zero": 1}.get(run_options.missing, 0.5)
        is_rejected = is_missing.mean(axis=1) > max_missing_fraction
        reasons = dict.fromkeys(np.flatnonzero(is_rejected).tolist(), "missing values") | reasons
        values = np.where(is_missing, model.medians, values)
        if imputed_count := np.count_nonzero(is_missing[~is_rejected]):
            template = "Imputed {:,} missing values as in the clustered table."
            notes.append(Message(template, imputed_count))
    if SCALES[model.scale].requires_non_negative:
        lowest, _ = rowwise.compute_min_max(values)
        reasons = dict.fromkeys(np.flatnonzero(lowest < 0).tolist(), "negative values") | reasons

    labels = np.full(len(new_table.ids), -1)
    rows = np.delete(np.arange(len(labels)), list(reasons))
    try:
        labels[rows] = model.predict(values[rows])
    except RowsError:
        reasons |= _find_undefined_rows(model, values, rows)
        rows = np.setdiff1d(rows, list(reasons))
        labels[rows] = model.predict(values[rows])
    reasons |= dict.fromkeys(rows[labels[rows] < 0].tolist(), "fits no cluster")
    return Assignment(new_table, labels, reasons, notes)


def _find_undefined_rows(model: Model, values: Rows, rows: Ints) -> dict[int, str]:
    """Return the reason for each of `rows` on which the metric is undefined."""
    reasons = {}
    for row in rows.tolist():
        try:
            model.predict(values[[row]])
        except RowsError as error:
            reasons[row] = error.problem
    return reasons


# Reading a new table


def _read_new_table(
    model: Model, run_options: TableOptions, table: Any, options: dict[str, Any]
) -> Table:
    """Read a new table in the first layout that has the model's features.

    The layout of the clustered table is tried first, and then a wide table in each orientation.
    The next layout is tried only if a name is not found, so any other error comes from the layout
    that has all the names.
    """
    is_path = isinstance(table, str | os.PathLike)
    is_anndata = hasattr(table, "obs") or (is_path and ".h5ad" in Path(table).suffixes)
    if not (is_path or is_anndata or isinstance(table, pd.DataFrame)):
        return _read_array(model, run_options, table, options)

    inherited: dict[str, Any] = {
        "below_limit": run_options.below_limit,
        "layer": run_options.layer if is_anndata else None,
        "fallback_sheet": run_options.sheet,
        "fallback_decimal": run_options.decimal,
        "presence_columns": run_options.columns if run_options.scale == "presence" else None,
    }
    indicators = set(name_indicators(model.categories))
    names = [name for name in model.features if name not in indicators] + list(model.categories)
    errors = []
    for layout in _list_layouts(run_options, options):
        selected: dict[str, Any] = {
            "columns": list(dict.fromkeys(names)),
            "categorical": list(model.categories),
        }
        read_options = InheritedOptions(
            **inherited | layout | ({} if layout["long"] else selected), values="observations"
        )
        try:
            new_table = read_table(table, read_options)
        except MissingColumnError as error:
            errors.append(error)
            continue
        new_table = _encode_model_categories(model, new_table)
        return _add_absent_counts(new_table, model.features) if layout["long"] else new_table
    raise _select_layout_error(errors, names)


def _encode_model_categories(model: Model, table: Table) -> Table:
    """Return `table` with the indicators of the clustered table's levels."""
    if not model.categories:
        return table
    names = list(model.categories)
    columns = table.unencoded.iloc[:, _match_columns(names, list(table.unencoded))]
    left_out = [entry for entry in table.left_out if entry[0] not in columns]
    table = table.replace(unencoded=columns.set_axis(names, axis=1), left_out=left_out)
    return encode_categories(table, model.categories)


def _list_layouts(run_options: TableOptions, options: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the distinct layouts to try, each overridden by the caller's `options`."""
    inherited = {name: getattr(run_options, name) for name in ("id", "transpose", "long")}
    wide: list[dict[str, Any]] = [
        {"id": None, "transpose": transpose, "long": None} for transpose in (False, True)
    ]
    layouts: list[dict[str, Any]] = []
    for layout in wide[:1] if options.get("long") else [inherited, *wide]:
        if layout | options not in layouts:
            layouts.append(layout | options)
    return layouts


def _select_layout_error(errors: list[MissingColumnError], features: list[str]) -> ValueError:
    """Return the error of the layout that found the most features, or else of the first layout."""
    feature_set = set(features)
    missing_features = [error.names for error in errors if feature_set.issuperset(error.names)]
    fewest = min(missing_features, key=len, default=features)
    # If no layout finds any feature, a missing id or column of `long` is the likelier cause.
    if feature_set == set(fewest) and not feature_set.issuperset(errors[0].names):
        return errors[0]
    return _make_missing_features_error(fewest, features)


def _make_missing_features_error(names: list[str], features: list[str]) -> ValueError:
    return ValueError(
        f"the new table lacks {len(names):,} of the {len(features):,} features: "
        f"{format_list(names)}; "
        "add them, as zeros if they were not detected, or cluster without them"
    )


def _add_absent_counts(table: Table, features: list[str]) -> Table:
    """Add a zero column for each feature that is absent from a long table of counts."""
    present = set(map(str.casefold, table.features))
    absent = [name for name in features if name.casefold() not in present]
    are_counts = not ((table.values < 0) | (table.values % 1 != 0)).any()
    if not (are_counts and 0 < len(absent) < len(features)):
        return table
    values = np.hstack([table.values, np.zeros((len(table.ids), len(absent)))])
    note = Message("Set the counts of {:,} absent features to 0.", len(absent))
    return table.replace(
        values=values, features=table.features + absent, notes=[*table.notes, note]
    )


def _read_array(
    model: Model, run_options: TableOptions, array: Any, options: dict[str, Any]
) -> Table:
    """Read an array or a sparse matrix, whose columns are the features in their order."""
    options = {"transpose": run_options.transpose} | options
    table = read_table(array, TableOptions(**options, values="observations"))
    column_count = table.values.shape[1]
    if column_count == len(model.features):
        return table.replace(features=model.features)
    if model.categories:  # its columns are named by their index
        frame = pd.DataFrame(convert_to_dense(table.values))
        return _read_new_table(model, TableOptions(), frame, {})
    if run_options.columns or run_options.exclude or run_options.truth or run_options.id:
        return table  # the features may be a subset of an array's columns, named by their index
    raise ValueError(
        f"an array must have one column for each of the {len(model.features):,} features, not "
        f"{column_count:,}"
    )


def _require_same_column_count(model: Model, table: Table) -> None:
    """Reject a different number of unnamed columns, since the features may have shifted."""
    if (
        all(map(_GENERATED_NAME.fullmatch, model.features))
        and table.column_count != model.n_columns
    ):
        raise ValueError(
            f"the clustered table had {model.n_columns:,} columns and no header, and the new table "
            f"has {table.column_count:,}; give both a header, or the same columns"
        )


def _extract_features(model: Model, table: Table) -> Rows:
    """Return the values of the model's features, dense if they will be centred or imputed."""
    columns = _match_columns(model.features, table.features)
    values = table.values[:, columns]
    if table.guessed_limits is not None:  # a label must not depend on the other new rows
        values = np.where(table.guessed_limits[:, columns], model.below_limit, values)
    if SCALES[model.scale].is_centred or np.isnan(rowwise.get_entries(values)).any():
        return densify(values, Message("the new table"))
    return values


def _match_columns(features: list[str], column_names: list[str]) -> list[int]:
    """Return the index of each feature's column, by its exact name or else ignoring case.

    Punctuation is significant, since CD4+ is not CD4-. Repeated names are matched in order.
    """
    by_name: dict[str, list[int]] = {}
    for index, name in enumerate(column_names):
        by_name.setdefault(name, []).append(index)
    counts = Counter(features)
    unmatched = {name.casefold(): found for name, found in by_name.items() if name not in counts}
    indices = {name: by_name.get(name) or unmatched.pop(name.casefold(), []) for name in counts}
    if missing := [name for name in counts if not indices[name]]:
        raise _make_missing_features_error(missing, features)
    for name, count in counts.items():
        if len(indices[name]) != count:
            raise ValueError(
                f"{name!r} names {count} of the features, but {len(indices[name])} columns of the "
                "new table"
            )
    return [indices[name].pop(0) for name in features]


# Loading a finished run


class _UnusableRunError(Exception):
    """The directory holds a run of coinclust, but no model that can assign rows."""


def load_model(directory: Path) -> tuple[Model, TableOptions]:
    """Return the model in an output directory, and the options with which its table was read."""
    try:
        record = json.loads((directory / RECORD_FILE).read_bytes())
        _require_model(directory, record)
        content = (directory / MODEL_FILE).read_bytes()
        if hashlib.sha256(content).hexdigest() != record["files"][MODEL_FILE]:
            raise _UnusableRunError(f"{MODEL_FILE} has changed since it was written; cluster again")
        model = deserialise_model(content, record)
        recorded = record["options"]
        names = [field.name for field in dataclasses.fields(TableOptions)]
        options = TableOptions(**{name: recorded[name] for name in names if name in recorded})
    except _UnusableRunError as error:
        raise ValueError(f"{directory}: {error}") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        problem = f"{directory} holds no finished run of coinclust cluster"
        raise ValueError(f"{problem} ({type(error).__name__}: {error})") from None

    if model.references is None:
        # The option `categorical` does not name the columns that joined the features later.
        used = dataclasses.replace(
            InheritedOptions(**vars(options)), categorical=[*model.categories]
        )
        table = _encode_model_categories(model, _reread_table(directory, record["input"], used))
        columns = _match_columns(model.features, table.features)
        model = dataclasses.replace(model, below_limit=compute_below_limit_values(table)[columns])
        values = _extract_features(model, table)[model.reference_rows]
        if not is_sparse(values):
            values = np.where(np.isnan(values), model.medians, values)
        model = dataclasses.replace(model, references=model.transform(values))
    return model, options


def _require_model(directory: Path, record: dict[str, Any]) -> None:
    if record["format"] > FORMAT_VERSION:
        raise _UnusableRunError("the run is from a later version of coinclust; upgrade")
    if record["options"]["command"] != "cluster":
        raise _UnusableRunError("the run is from coinclust compare; use coinclust cluster")
    if record["result"]["metric"] == "precomputed":
        raise _UnusableRunError(PRECOMPUTED_ERROR)
    if record["format"] == 1:
        # These options reproduce the tree and the cut, whatever the current defaults are.
        options = record["options"] | {
            "k": record["result"]["n_clusters"],
            "scale": record["scale"]["used"],
        }
        command = format_command(record["input"]["name"], options, str(directory))
        raise _UnusableRunError(
            "the run is from coinclust 0.1.0, which saved no model; repeat it, in the directory of "
            f"its table, with: {command}"
        )


def _reread_table(directory: Path, recorded: dict[str, Any], options: TableOptions) -> Table:
    """Read the clustered table at its recorded path relative to `directory`, and check its hash."""
    save_model = Option("save_model", True)
    if recorded["path"] is None:
        template = (
            "{} stores no rows, and the clustered table was not a file; cluster again with {}"
        )
        raise InputError(template, directory, save_model)
    path = Path(os.path.normpath(directory.resolve() / recorded["path"]))
    table = None
    if path.is_file():
        with contextlib.suppress(ValueError):  # only a changed file can fail to be read
            try:
                table = read_table(path, options)
            except MissingColumnError:  # `truth` names a column of the metadata
                table = read_table(path, dataclasses.replace(options, truth=None))
    if table is None or table.source.sha256 != recorded["sha256"]:
        raise InputError(
            "{} stores no rows, and the clustered table {} {}; restore that file, or cluster again "
            "with {}",
            directory,
            "has changed at" if path.exists() else "is no longer at",
            path,
            save_model,
        )
    return table
