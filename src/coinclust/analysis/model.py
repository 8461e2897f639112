"""The nearest-reference classifier that assigns new rows to the clusters of a finished run."""

import dataclasses
import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from coinclust.analysis.clustering import Clustering
from coinclust.analysis.io.table import Table
from coinclust.analysis.scaling import ScaleParameters, rescale_unclipped
from coinclust.core import (
    Floats,
    Ints,
    Rows,
    TreeSettings,
    columnwise,
    compute_dissimilarities,
    compute_max_magnitude,
    convert_to_dense,
    is_sparse,
    make_tree_settings,
    sample_rows,
)

PRECOMPUTED_ERROR = "cannot assign rows to a run on precomputed dissimilarities: it has no features"

_MAX_REFERENCES = 2000
_MAX_REFERENCE_CELLS = 4_000_000  # 32 MB
_MAX_DEFAULT_COLUMNS = 2000  # those with the most weighted variance, under the default method
_MIN_CLUSTER_REFERENCES = 20  # also the count from which a cluster gets a limit of its own
_BATCH_SIZE = 2000  # new rows that are compared at a time

# A limit is this quantile of the nearest-neighbour distances within a cluster, plus the quantile's
# distance from the median, and is at least this factor times the quantile.
_LIMIT_QUANTILE = 0.95
_MIN_LIMIT_FACTOR = 1.1

# The keys of model.npz.
_ARRAY_KEYS = ("medians", "below_limit", "n_columns", "columns", "weights", "labels", "limits")
_SPARSE_KEYS = ("data", "indices", "indptr")
_SCALE_KEY_PREFIX = "scale_"


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier that gives a row its nearest reference's cluster, or -1 if that is too far.

    Attributes
    ----------
    features, medians, below_limit
        For each feature: its name, the value that replaces a missing one, and the value of a cell
        such as BDL.
    categories
        The levels of each categorical column, whose indicators are among the features.
    n_columns
        The number of columns of the clustered table, whatever their role.
    scale, scale_parameters
        The fitted scale.
    settings
        The metric that compares rows.
    columns, weights
        The indices of the features that are compared after scaling, and their weights.
    reference_rows, references, labels
        The indices of a sample of the table's rows; their values in `columns`, scaled but not
        clipped; and their clusters.
    limits
        For each cluster, the maximum distance from a new row to its nearest reference there.
    """

    features: list[str]
    medians: Floats
    below_limit: Floats
    categories: dict[str, list[str]]
    n_columns: int
    scale: str
    scale_parameters: ScaleParameters
    settings: TreeSettings
    columns: Ints
    weights: Floats
    reference_rows: Ints
    references: Rows
    labels: Ints
    limits: Floats

    @property
    def is_standardised(self) -> bool:
        """Return whether the scale gives each column's z-scores."""
        return "mean" in self.scale_parameters

    def predict(self, values: Rows, n_jobs: int | None = None) -> Ints:
        """Return the cluster of each row, or -1. `values` are unscaled, and none is missing."""
        references = self._clip_and_weight(self.references)
        labels = [np.empty(0, np.int64)]
        for start in range(0, values.shape[0], _BATCH_SIZE):
            rows = self.transform(values[start : start + _BATCH_SIZE])
            D = _compare_rows(self._clip_and_weight(rows), references, self.settings, n_jobs)
            nearest = self.labels[D.argmin(axis=1)]
            if self.is_standardised:
                D = self.compute_outlier_distances(rows, n_jobs)
            distances = D.min(axis=1, where=self.labels == nearest[:, np.newaxis], initial=np.inf)
            is_within_limit = (nearest >= 0) & (distances <= self.limits[nearest])
            labels.append(np.where(is_within_limit, nearest, -1))
        return np.concatenate(labels)

    def transform(self, values: Rows) -> Rows:
        """Return unscaled rows in the form of `references`."""
        return rescale_unclipped(values, self.scale, self.scale_parameters)[:, self.columns]

    def compute_outlier_distances(self, rows: Rows, n_jobs: int | None) -> Floats:
        """Return the distances from transformed rows to the references, which `limits` bound.

        For standardised rows these are Euclidean and unclipped, since clipping and a bounded index
        would both hide how far out a row lies.
        """
        if self.is_standardised:
            return _compare_rows(
                rows, self.references, make_tree_settings(metric="euclidean"), n_jobs
            )
        references = self._clip_and_weight(self.references)
        rows = references if rows is self.references else self._clip_and_weight(rows)
        return _compare_rows(rows, references, self.settings, n_jobs)

    def _clip_and_weight(self, rows: Rows) -> Rows:
        parameters = self.scale_parameters
        if "low" in parameters:
            rows = rows.clip(parameters["low"][self.columns], parameters["high"][self.columns])
        return columnwise.multiply(rows, self.weights)


def _compare_rows(rows: Rows, others: Rows, settings: TreeSettings, n_jobs: int | None) -> Floats:
    if not settings.metric.has_kernel_for(rows):  # SciPy's metrics require dense rows
        rows, others = convert_to_dense(rows), convert_to_dense(others)
    return compute_dissimilarities(rows, others, settings, n_jobs)


# Fitting


def fit_model(clustering: Clustering) -> Model:
    """Select the reference rows of a clustering, and estimate each cluster's distance limit."""
    samples = clustering.samples
    if samples.is_precomputed:
        raise ValueError(PRECOMPUTED_ERROR)
    feature_count = samples.X.shape[1]
    weights = np.ones(feature_count) if clustering.weights is None else clustering.weights
    columns = np.arange(feature_count)
    if clustering.is_default and feature_count > _MAX_DEFAULT_COLUMNS:
        importances = weights**2 * columnwise.compute_variances(
            samples.X / compute_max_magnitude(samples.X)
        )
        columns = np.sort(np.argsort(-importances, kind="stable")[:_MAX_DEFAULT_COLUMNS])
    rows = _select_references(clustering, len(columns))
    has_medians = not is_sparse(samples.raw) and clustering.options.missing != "zero"
    if "low" in samples.scale_parameters:
        references = rescale_unclipped(samples.raw[rows], samples.scale, samples.scale_parameters)
    else:
        references = samples.X[rows]
    model = Model(
        features=samples.table.features,
        medians=columnwise.compute_medians(samples.raw) if has_medians else np.zeros(feature_count),
        below_limit=compute_below_limit_values(samples.table),
        categories=samples.table.categories,
        n_columns=samples.table.column_count,
        scale=samples.scale,
        scale_parameters=samples.scale_parameters,
        settings=clustering.settings,
        columns=columns,
        weights=weights[columns],
        reference_rows=samples.kept[rows],
        references=references[:, columns],
        labels=clustering.leaf_labels[rows],
        limits=np.empty(0),
    )
    del references  # may have many more columns than the model keeps
    return dataclasses.replace(model, limits=_estimate_limits(model, clustering.n_clusters))


def _select_references(clustering: Clustering, column_count: int) -> Ints:
    """Return a sample that covers each cluster, and that fits the limit on cells."""
    X = clustering.samples.X
    labels = clustering.leaf_labels
    row_length = min(max(X.size // X.shape[0], 1), column_count)
    sample_size = min(_MAX_REFERENCES, _MAX_REFERENCE_CELLS // row_length + 1)
    rows = [sample_rows(len(labels), sample_size)]
    per_cluster = min(_MIN_CLUSTER_REFERENCES, _MAX_REFERENCES // (clustering.n_clusters or 1))
    for label in clustering.find_largest_clusters(_MAX_REFERENCES):
        members = np.flatnonzero(labels == label)
        rows.append(members[sample_rows(len(members), max(per_cluster, 1))])
    return np.unique(np.concatenate(rows))


def compute_below_limit_values(table: Table) -> Floats:
    """Return for each feature the reader's value for a cell such as BDL, which states no limit."""
    if is_sparse(table.values):
        return np.zeros(len(table.features))
    half_minima = table.values.min(axis=0, where=table.values > 0, initial=np.inf) / 2
    if table.guessed_limits is not None:
        rows, columns = np.nonzero(table.guessed_limits)
        half_minima[columns] = table.values[rows, columns]
    return np.where(np.isfinite(half_minima), half_minima, 0)


def _estimate_limits(model: Model, n_clusters: int) -> Floats:
    """Return each cluster's limit. A cluster with few references gets at least the pooled limit."""
    labels = model.labels
    D = model.compute_outlier_distances(model.references, None)
    np.fill_diagonal(D, 0)
    is_same_cluster = (labels == labels[:, np.newaxis]) & (D > 0)
    nearest_distances = D.min(axis=1, where=is_same_cluster, initial=np.inf)
    has_neighbour = np.isfinite(nearest_distances)

    pooled_limit = _compute_limit(nearest_distances[has_neighbour])
    limits = np.full(n_clusters, pooled_limit)
    for label in np.unique(labels[labels >= 0]).tolist():
        distances = nearest_distances[has_neighbour & (labels == label)]
        min_limit = pooled_limit if len(distances) < _MIN_CLUSTER_REFERENCES else 0
        limits[label] = max(_compute_limit(distances), min_limit)
    if model.settings.metric.is_similarity and not model.is_standardised:
        # The limit stays below 1, the dissimilarity of two rows with nothing in common.
        max_distance = nearest_distances.max(where=has_neighbour, initial=0)
        return np.minimum(limits, (1 + max_distance) / 2)
    return limits


def _compute_limit(distances: Floats) -> float:
    if not len(distances):
        return 0.0
    unit = compute_max_magnitude(distances)
    median, quantile = np.quantile(distances / unit, [0.5, _LIMIT_QUANTILE])
    return float(max(quantile + (quantile - median), _MIN_LIMIT_FACTOR * quantile)) * unit


# Serialisation. The arrays are in model.npz, with no pickle, and the names are in run.json.


def serialise_model(model: Model, includes_rows: bool) -> bytes:
    """Return the content of model.npz, with the references or else only their row indices."""
    arrays: dict[str, Any] = {key: getattr(model, key) for key in _ARRAY_KEYS}
    parameters = model.scale_parameters
    if not includes_rows:
        # One row can be the minimum or the maximum of every column, so neither is stored.
        del arrays["below_limit"]
        parameters = _round_unit(parameters)
        arrays["reference_rows"] = model.reference_rows
    elif is_sparse(model.references):
        arrays |= {key: getattr(model.references, key) for key in _SPARSE_KEYS}
    else:
        arrays["references"] = model.references
    arrays |= {_SCALE_KEY_PREFIX + name: value for name, value in parameters.items()}
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def _round_unit(parameters: dict[str, Floats]) -> dict[str, Floats]:
    """Return equivalent parameters whose `unit` is a power of two, and not a column's maximum."""
    if "unit" not in parameters:
        return parameters
    unit = np.ldexp(0.5, np.frexp(parameters["unit"])[1])
    ratio = parameters["unit"] / unit
    return (
        parameters
        | {"unit": unit}
        | {key: parameters[key] * ratio for key in ("mean", "deviation")}
    )


def deserialise_model(content: bytes, record: dict[str, Any]) -> Model:
    """Return the model in model.npz and run.json. Arrays that are not stored are None."""
    from scipy.sparse import csr_array

    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays: dict[str, Any] = {"below_limit": None, **archive}
    references = arrays.get("references")
    if "indptr" in arrays:
        shape = len(arrays["labels"]), len(arrays["columns"])
        references = csr_array(tuple(arrays[key] for key in _SPARSE_KEYS), shape)
        references.check_format()
    result = record["result"]
    return Model(
        features=record["columns"]["features"],
        categories=record["columns"].get("categories", {}),
        scale=record["scale"]["used"],
        scale_parameters={
            key.removeprefix(_SCALE_KEY_PREFIX): value
            for key, value in arrays.items()
            if key.startswith(_SCALE_KEY_PREFIX)
        },
        settings=make_tree_settings(
            result["method"], result["metric"], result["strictness"], result["delta"]
        ),
        reference_rows=arrays.get("reference_rows", np.empty(0, np.int64)),
        references=references,
        **{key: arrays[key] for key in _ARRAY_KEYS},
    )
