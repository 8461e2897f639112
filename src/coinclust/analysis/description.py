"""The describing stage: markers, column shares, relevant branches and the confusion matrix."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coinclust.analysis.associations import (
    FALSE_DISCOVERY_RATE,
    UNINFORMATIVE_REASONS,
    compute_associations,
    cross_tabulate,
)
from coinclust.analysis.clustering import MAX_LISTED, Clustering
from coinclust.analysis.io.roles import convert_to_classes
from coinclust.analysis.io.table import Table
from coinclust.analysis.options import format_command, format_python_call, serialise_options
from coinclust.analysis.ordination import Seriation, seriate
from coinclust.analysis.scaling import SCALES, rescale
from coinclust.core import (
    Floats,
    Ints,
    Message,
    Term,
    columnwise,
    compute_leaf_offsets,
    compute_max_magnitude,
    get_node_sizes,
    is_sparse,
    relevance,
)

_STATISTIC_COLUMNS = ["auc", "present", "present_elsewhere", "mean", "mean_elsewhere"]
_MARKER_COLUMNS = ["cluster", "feature", *_STATISTIC_COLUMNS]
_MAX_MARKER_ROWS = 2_000_000  # about twice what a spreadsheet opens
_DECIMALS = 9  # removes rounding errors, so that equal effects tie and a full fraction is 1
_MIN_MARKER_EFFECT = 0.1  # the distance of an AUC from 0.5
_LARGE_BRANCH_FRACTION = 0.02  # of the rows; a smaller long branch holds outliers

# An annotation describes the features if its first entries have enough lower-case letters.
_SAMPLED_ANNOTATIONS = 50
_MIN_DESCRIPTION_LETTERS = 5  # more than in "chr12"

# The number of items of each kind in the report.
_MARKERS_PER_CLUSTER = 4
_LARGE_BRANCH_COUNT = 6
_SMALL_BRANCH_COUNT = 3
_IDS_PER_BRANCH = 3
_MAX_ANNOTATION_BARS = 5
_MIN_DESCRIBED_SIZE = 3  # a smaller cluster has no meaningful markers


class Marker(NamedTuple):
    """A feature that distinguishes a cluster, with the feature's description."""

    feature: str
    auc: float
    present: float
    annotation: str


class ColumnShare(NamedTuple):
    """A column's share, from 0 to 1, of the metric's terms summed over all pairs of rows."""

    name: str
    share: float


class Branch(NamedTuple):
    """A node of the tree: its relevance, its row count, its clusters, and some of its ids."""

    node: int
    relevance: float
    size: int
    clusters: list[int]
    examples: list[str]


class Confusion(NamedTuple):
    """For each of the largest true classes, the number of its rows in each of `clusters`."""

    clusters: list[int]
    counts: dict[str, list[int]]


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Clustering):
    """A clustering and its description. `pipeline.Result` documents the attributes."""

    markers: pd.DataFrame
    associations: pd.DataFrame
    column_shares: list[ColumnShare]
    branches: list[Branch]
    confusion: Confusion | None
    seriation: Seriation

    @property
    def notes(self) -> list[str]:
        """Return the notes of all stages."""
        return [str(note) for note in (*self.samples.notes, *self.cluster_notes)]

    @property
    def described_clusters(self) -> list[int]:
        """Return the labels of the clusters that the report lists."""
        largest = self.find_largest_clusters()
        return [label for label in largest if self.sizes[label] >= _MIN_DESCRIBED_SIZE] or largest

    @property
    def top_markers(self) -> dict[int, list[Marker]]:
        """Return the strongest markers of each of the `described_clusters`."""
        is_described = self.markers["cluster"].isin(self.described_clusters)
        return _select_top_markers(self.markers[is_described], self.samples.table)

    @property
    def feature_titles(self) -> list[str]:
        """Return each feature's name, followed by its description if it has one."""
        table = self.samples.table
        pairs = zip(table.features, _find_feature_descriptions(table), strict=True)
        return [f"{name} {description}".strip() for name, description in pairs]

    @property
    def significant_associations(self) -> pd.DataFrame:
        """Return the associations that are significant after adjustment."""
        return self.associations[self.associations["p_adjusted"] <= FALSE_DISCOVERY_RATE]

    @property
    def heatmap_variables(self) -> pd.DataFrame:
        """Return the most strongly associated variables, which annotate the heat map."""
        is_informative = ~self.associations["note"].isin(UNINFORMATIVE_REASONS)
        names = self.associations["variable"][is_informative]
        return self.samples.variables[names.head(_MAX_ANNOTATION_BARS)]

    @property
    def command(self) -> str:
        """Return the shell command that repeats the run, or the call if an input was in memory."""
        table = self.samples.table
        recorded = serialise_options(self.options, "cluster", table.metadata_name)
        if any(source.path is None for source in table.sources):
            return format_python_call(recorded)
        return format_command(table.source.name, recorded, "clusters")


def describe_clusters(clustering: Clustering) -> Analysis:
    """Compute everything that the report shows about the clusters."""
    samples = clustering.samples
    labels = clustering.leaf_labels
    notes = list(clustering.cluster_notes)
    if samples.is_precomputed or len(np.unique(labels)) < 2:
        markers, aucs = pd.DataFrame(columns=_MARKER_COLUMNS), None
    else:
        max_count = max(_MAX_MARKER_ROWS // samples.X.shape[1], 2)
        if max_count < clustering.n_clusters:
            notes.append(Message("Only the {:,} largest clusters have markers.", max_count))
        marked_clusters = np.array(clustering.find_largest_clusters(max_count))
        markers, aucs = _compute_markers(clustering, marked_clusters)
    # In a heat map, the levels of uncentred columns would hide the differences between rows.
    standardise = not SCALES[samples.scale].is_centred and samples.scale != "presence"
    attributes: dict[str, Any] = dict(vars(clustering), cluster_notes=notes)
    return Analysis(
        **attributes,
        markers=markers,
        associations=compute_associations(samples.variables, labels),
        column_shares=_compute_column_shares(clustering),
        branches=_find_relevant_branches(clustering),
        confusion=_compute_confusion(clustering),
        seriation=seriate(
            samples.X, clustering.linkage, labels, samples.is_precomputed, standardise, aucs
        ),
    )


# Markers. They have no p-values, because the clusters were derived from the same features.


def _compute_markers(clustering: Clustering, clusters: Ints) -> tuple[pd.DataFrame, Floats]:
    """Return a row for each of `clusters` and each feature, and the AUCs as a matrix."""
    samples = clustering.samples
    feature_count = samples.X.shape[1]
    groups = columnwise.encode_groups(clustering.leaf_labels, clusters)
    scale = SCALES[samples.scale].marker_scale
    values = samples.X if scale == samples.scale else rescale(samples.raw, scale)
    auc = columnwise.compute_group_aucs(values, groups)
    mean, mean_elsewhere = columnwise.compute_group_and_rest_means(values, groups)
    del values
    # The mean of one row equals that row, and no output may contain an input row.
    sizes = clustering.sizes[clusters]
    mean[sizes == 1] = np.nan
    mean_elsewhere[len(clustering.leaf_labels) - sizes == 1] = np.nan
    present, present_elsewhere = (
        fractions.round(_DECIMALS)
        for fractions in columnwise.compute_group_and_rest_means(samples.raw != 0, groups)
    )

    order = np.lexsort((-mean, -auc), axis=1)
    features = order.ravel()
    markers = pd.DataFrame({"cluster": clusters.repeat(feature_count)})
    markers["feature"] = pd.Categorical(samples.table.features).take(features)
    statistics = auc, present, present_elsewhere, mean, mean_elsewhere
    for name, matrix in zip(_STATISTIC_COLUMNS, statistics, strict=True):
        markers[name] = np.take_along_axis(matrix, order, axis=1).ravel()
    for name, annotation in samples.table.annotations.items():
        column_name = f"{name} (annotation)" if name in _MARKER_COLUMNS else name
        markers[column_name] = annotation.array.take(features)
    return markers, auc


def _select_top_markers(markers: pd.DataFrame, table: Table) -> dict[int, list[Marker]]:
    """Return each cluster's markers whose AUC is farthest from 0.5. The higher AUC wins a tie."""
    descriptions = dict(zip(table.features, _find_feature_descriptions(table), strict=True))
    top_markers = {}
    for label, rows in markers[_MARKER_COLUMNS].groupby("cluster"):
        extremes = pd.concat([rows.head(_MARKERS_PER_CLUSTER), rows.tail(_MARKERS_PER_CLUSTER)])
        extremes = extremes[~extremes.index.duplicated()]
        effects = (extremes["auc"] - 0.5).abs().round(_DECIMALS)
        strongest = effects[effects >= _MIN_MARKER_EFFECT].nlargest(_MARKERS_PER_CLUSTER)
        top_markers[int(label)] = [
            Marker(row.feature, row.auc, row.present, descriptions[row.feature])
            for row in extremes.loc[strongest.index].itertuples()
        ]
    return top_markers


def _find_feature_descriptions(table: Table) -> list[str]:
    """Return the annotation that is most likely to hold the features' full names or lineages."""
    candidates = [
        annotation
        for _, annotation in table.annotations.items()
        if annotation.dtype.kind != "f" and annotation.nunique() > 1
    ]
    best = max(candidates, key=_count_lower_case_letters, default=None)
    if best is None or _count_lower_case_letters(best) < _MIN_DESCRIPTION_LETTERS:
        return [""] * len(table.features)
    return [text or "" for text in convert_to_classes(best)]


def _count_lower_case_letters(annotation: pd.Series) -> float:
    """Return the mean count per entry, which is low for accessions and coordinates."""
    texts = annotation.dropna().head(_SAMPLED_ANNOTATIONS).astype(str)
    return float(np.mean([sum(map(str.islower, text)) for text in texts]))


# Column shares


def _compute_column_shares(clustering: Clustering) -> list[ColumnShare]:
    """Return the shares, largest first, if the table is dense and the metric sums over columns."""
    term = clustering.settings.metric.term
    X = clustering.samples.X
    if term is None or is_sparse(X):
        return []
    sums = _sum_over_pairs(np.divide(X, compute_max_magnitude(X), order="F"), term)
    if clustering.weights is not None:  # the default method sums squares
        sums *= clustering.weights**2
    total = sums.sum()
    if total <= 0:
        return []
    names = clustering.samples.table.features
    order = np.argsort(-sums, kind="stable")
    return [ColumnShare(names[column], float(sums[column] / total)) for column in order]


def _sum_over_pairs(X: Floats, term: Term) -> Floats:
    """Sum `term` over all pairs of rows for each column, up to a common factor. Overwrites `X`.

    This takes O(n log n) time per column, because a value's rank is the number of pairs in which
    it is the larger.
    """
    counts_below = np.arange(float(len(X)))
    counts_above = counts_below[::-1]
    match term:
        case Term.INTERSECTION:
            X.sort(axis=0)
            # A positive pair contributes its lower value, and a negative pair minus its higher one.
            sums_if_negative = -(counts_below @ X)
            return sums_if_negative + (len(X) - 1) * np.maximum(X, 0, out=X).sum(axis=0)
        case Term.ABSOLUTE_DIFFERENCE:
            X -= X[0].copy()  # avoids cancellation under a large offset
            X.sort(axis=0)
            return (counts_below - counts_above) @ X
        case Term.SQUARED_DIFFERENCE:
            return X.var(axis=0)


# Branches and true classes


def _find_relevant_branches(clustering: Clustering) -> list[Branch]:
    """Return the most relevant large branches, followed by the most relevant small ones."""
    Z = clustering.linkage
    ids = clustering.samples.ids
    relevances = relevance(Z)
    starts = compute_leaf_offsets(Z)
    sizes = get_node_sizes(Z)
    ordered_leaves = starts[: len(ids)].argsort()

    ranked = np.argsort(-relevances, kind="stable")
    is_large = sizes[ranked] >= max(2, _LARGE_BRANCH_FRACTION * len(ids))
    large_nodes = ranked[is_large][:_LARGE_BRANCH_COUNT]
    small_nodes = ranked[~is_large][:_SMALL_BRANCH_COUNT]
    branches = []
    for node in np.append(large_nodes, small_nodes).tolist():
        leaves = np.sort(ordered_leaves[starts[node] : starts[node] + sizes[node]])
        clusters = np.unique(clustering.leaf_labels[leaves]).tolist()
        examples = [ids[leaf] for leaf in leaves[:_IDS_PER_BRANCH]]
        branches.append(Branch(node, float(relevances[node]), len(leaves), clusters, examples))
    return branches


def _compute_confusion(clustering: Clustering) -> Confusion | None:
    """Cross-tabulate the largest classes and clusters, with classes sorted by main cluster."""
    truth = clustering.samples.truth
    if truth is None:
        return None
    labels = clustering.leaf_labels
    clusters = clustering.find_largest_clusters()
    if (labels < 0).any():
        clusters.append(-1)
    class_sizes = Counter(name for name in truth if name is not None)
    classes = [name for name, _ in class_sizes.most_common(MAX_LISTED)]

    rows = pd.Index(classes).get_indexer(truth)
    columns = pd.Index(clusters).get_indexer(labels)
    is_listed = (rows >= 0) & (columns >= 0)
    counts = cross_tabulate(rows[is_listed], columns[is_listed], (len(classes), len(clusters)))
    order = counts.argmax(axis=1).argsort(kind="stable")
    return Confusion(clusters, {classes[row]: counts[row].tolist() for row in order})
