"""The clustering stages: build the tree, test for clusters, cut the tree, and score the cut."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coinclust.analysis.default_method.canonical import canonicalise
from coinclust.analysis.default_method.embedding import weigh_categories
from coinclust.analysis.default_method.evidence import MIN_TEST_ROWS, Evidence
from coinclust.analysis.default_method.partition import DefaultTree, assess_tree, build_default_tree
from coinclust.analysis.default_method.scale_choice import choose_default_scale
from coinclust.analysis.io.categories import name_indicators
from coinclust.analysis.options import Options
from coinclust.analysis.ordination import MAX_MAGNITUDE, View, compute_principal_coordinates
from coinclust.analysis.preprocessing import Samples
from coinclust.analysis.scaling import SCALES, rescale
from coinclust.core import (
    Bools,
    Candidate,
    Floats,
    InputError,
    Ints,
    Message,
    Option,
    Rows,
    RowsError,
    Separation,
    TreeSettings,
    agreement,
    columnwise,
    compute_bootstrap_stability,
    compute_dissimilarities,
    compute_linkage,
    compute_max_magnitude,
    convert_to_dense,
    count_large_clusters,
    cut,
    format_list,
    homogeneity,
    make_tree_settings,
    relabel_noise_as_singletons,
    rowwise,
    sample_rows,
    separation,
    suggest_clusters,
)

MAX_LISTED = 40  # clusters or classes in a table of the report

_DEFAULT_SETTINGS = make_tree_settings("ward", "euclidean")  # on its embedded rows
_MAX_SCATTER_POINTS = 5000  # more would overplot
_MAX_PROJECTED_POINTS = 2000  # the projection stores all their dissimilarities

# A cluster is reported as possible outliers if it has at most 1% of the rows or two rows, and is
# also small relative to the largest cluster.
_OUTLIER_FRACTION_OF_ROWS = 0.01
_OUTLIER_ROW_COUNT = 2
_OUTLIER_FRACTION_OF_LARGEST = 0.25


class Tree(NamedTuple):
    """A `linkage` matrix, its `settings`, and the default method's intermediate results if any."""

    settings: TreeSettings
    linkage: Floats
    default: DefaultTree | None


@dataclass(frozen=True, repr=False, eq=False)
class Clustering:
    """The clusters and scores of one method. `pipeline.Result` documents the attributes."""

    options: Options
    samples: Samples
    settings: TreeSettings
    weights: Floats | None
    evidence: Evidence | None
    linkage: Floats
    leaf_labels: Ints
    sizes: Ints
    candidates: list[Candidate]
    homogeneity: float
    separation: Separation
    agreement: dict[str, float] | None
    stability: Floats | None
    view: View
    cluster_notes: list[Message]

    @property
    def is_default(self) -> bool:
        """Return whether the default method built the tree."""
        return self.weights is not None

    @property
    def name(self) -> str:
        """Return the method's name, which as in the paper is its metric's, except for Ward's."""
        if self.is_default:
            return "default"
        return "ward" if self.settings.method == "ward" else self.settings.metric.name

    @property
    def labels(self) -> Ints:
        """Return the cluster of each input row, or -1 for a row that is in no cluster."""
        labels = np.full(len(self.samples.table.ids), -1)
        labels[self.samples.kept] = self.leaf_labels
        return labels

    @property
    def n_clusters(self) -> int:
        """Return the number of clusters."""
        return len(self.sizes)

    def find_largest_clusters(self, count: int = MAX_LISTED) -> list[int]:
        """Return the labels of the `count` largest clusters, in ascending order."""
        return sorted(np.argsort(-self.sizes, kind="stable")[:count].tolist())


@dataclass(frozen=True, repr=False, eq=False)
class MethodComparison:
    """The `clusterings` of one table by several methods, and the agreement of each pair."""

    options: Options
    samples: Samples
    clusterings: list[Clustering]
    agreements: dict[tuple[str, str], dict[str, float]]


def assess_evidence(samples: Samples, tree: Tree, options: Options) -> Evidence | None:
    """Test for the presence of clusters, or return None for too few rows or no features.

    A named method's rows are tested as its own scale and metric transform them.
    """
    if samples.is_precomputed or len(samples.kept) < MIN_TEST_ROWS:
        return None
    if tree.default:
        return tree.default.evidence
    metric = tree.settings.metric
    X, _ = metric.transform(samples.X, metric.name)
    table = canonicalise(samples.raw, X, SCALES[samples.scale].is_compositional)
    evidence = assess_tree(table, tree.linkage, options.jobs)
    # The test's distance is Euclidean, which on unscaled abundances hides what their metrics see.
    is_unscaled = samples.scale == "none" and not evidence.has_clusters
    if is_unscaled and choose_default_scale(samples.raw)[0] == "hellinger":
        table = canonicalise(samples.raw, rescale(samples.raw, "hellinger"), removes_depth=True)
        return assess_tree(table, tree.linkage, options.jobs)
    return evidence


# The tree


def build_tree(samples: Samples, settings: TreeSettings | None, options: Options) -> Tree:
    """Build the tree of the samples with `settings`, or by the default method if that is None."""
    _require_enough_rows(len(samples.kept), options)
    if settings is None:
        default = _build_default_tree(samples, options.jobs, options.progress)
        return Tree(_DEFAULT_SETTINGS, default.linkage, default)
    _require_value_limit(samples, settings)
    try:
        return Tree(
            settings, compute_linkage(samples.X, settings, options.jobs, options.progress), None
        )
    except RowsError as error:
        raise ValueError(error.format_with_ids(samples.ids)) from None


def compute_default_linkage(X: Floats, scale: str = "auto", n_jobs: int | None = None) -> Floats:
    """Scale an array of finite values, and return its linkage matrix by the default method.

    Unlike `analyse`, this drops no row and no column.
    """
    if scale == "auto":
        scale, _ = choose_default_scale(X)
    table = canonicalise(X, rescale(X, scale), SCALES[scale].is_compositional)
    return build_default_tree(table, isolates=True, n_jobs=n_jobs, progress=False).linkage


def _build_default_tree(
    samples: Samples, n_jobs: int | None, progress: bool = False
) -> DefaultTree:
    """Cluster the samples. Categories disable the local test, which would isolate each cell."""
    X = samples.X
    categories = samples.table.categories
    if categories:
        variables = {
            feature: index
            for index, item in enumerate(categories.items())
            for feature in name_indicators(dict([item]))
        }
        indices = np.array([variables.get(feature, -1) for feature in samples.table.features])
        X = columnwise.multiply(X, weigh_categories(convert_to_dense(X), indices))
    table = canonicalise(samples.raw, X, SCALES[samples.scale].is_compositional)
    return build_default_tree(table, not categories, n_jobs, progress)


def _require_enough_rows(row_count: int, options: Options) -> None:
    required_count = (options.n_clusters or 1) * options.min_size
    if required_count <= row_count:
        return
    n_clusters = Option("n_clusters", options.n_clusters)
    min_size = Option("min_size", options.min_size)
    if options.min_size == 1:
        request = Message("{}", n_clusters)
    elif options.n_clusters is None:
        request = Message("{}", min_size)
    else:
        request = Message("{} with {}", min_size, n_clusters)
    template = "{} requires at least {:,} rows; {:,} can be clustered"
    raise InputError(template, request, required_count, row_count)


def _require_value_limit(samples: Samples, settings: TreeSettings) -> None:
    limit = settings.metric.value_limit
    if not np.isfinite(limit):
        return
    lowest, highest = rowwise.compute_min_max(samples.X)
    rows = np.flatnonzero(np.maximum(highest, -lowest) >= limit)
    if len(rows):
        template = "{} requires magnitudes below {:g}, which {!r} exceeds; standardise the table"
        raise InputError(template, settings.metric.name, limit, samples.ids[rows[0]])


# The cut and its scores


def cut_and_score(samples: Samples, tree: Tree, options: Options) -> Clustering:
    """Cut the tree into the requested or the estimated number of clusters, and score them.

    A score that fails becomes a note, so that the finished tree is not lost.
    """
    evidence = assess_evidence(samples, tree, options)
    candidates = _rank_cluster_counts(tree, options.min_size)
    estimated_count = 1 if evidence and not evidence.has_clusters else candidates[0].n_clusters
    labels = cut(tree.linkage, options.n_clusters or estimated_count, min_size=options.min_size)
    sizes = np.bincount(labels[labels >= 0])
    notes = list(_diagnose_cut(samples, tree.linkage, labels, sizes, options.min_size))
    view = _compute_view(samples, tree)

    separation_scores = Separation(np.nan, np.nan, np.nan, None)
    try:
        separation_scores = separation(samples.X, labels, **tree.settings.metric_keywords)
    except (MemoryError, ValueError) as error:
        notes.append(_describe_failure("separation", error))
    stabilities = None
    if options.stability and len(sizes) != 1:  # every resample would recover a single cluster
        try:
            stabilities = _compute_stability(samples, tree, labels, options)
        except (MemoryError, ValueError) as error:
            notes.append(_describe_failure("stability", error))

    labelled_rows, classes = samples.find_labelled_rows()
    return Clustering(
        options=options,
        samples=samples,
        settings=tree.settings,
        weights=_compute_correlation_ratios(samples.X, labels) if tree.default else None,
        evidence=evidence,
        linkage=tree.linkage,
        leaf_labels=labels,
        sizes=sizes,
        candidates=candidates,
        homogeneity=homogeneity(tree.linkage),
        separation=separation_scores,
        agreement=(
            agreement(classes, relabel_noise_as_singletons(labels[labelled_rows]))
            if classes
            else None
        ),
        stability=stabilities,
        view=view,
        cluster_notes=notes,
    )


def _compute_correlation_ratios(X: Rows, labels: Ints) -> Floats:
    """Return the root of each column's share of variance between clusters, or 1s if all are 0."""
    X = X / compute_max_magnitude(X)
    _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    means = columnwise.compute_group_means(X, groups)
    between = sizes @ np.square(means - sizes @ means / len(labels)) / len(labels)
    variances = columnwise.compute_variances(X)
    ratios = np.sqrt(between / np.where(variances > 0, variances, np.inf)).round(6)
    return ratios if ratios.any() else np.ones_like(ratios)


def _rank_cluster_counts(tree: Tree, min_size: int) -> list[Candidate]:
    """Return the default method's ranking, or rank by the gaps between heights."""
    candidates: dict[int, Candidate] = {}
    if tree.default:
        large_counts = count_large_clusters(tree.linkage, min_size)
        for candidate in tree.default.candidates:
            if count := int(large_counts[candidate.n_clusters - 1]):
                candidates.setdefault(count, candidate._replace(n_clusters=count))
    return list(candidates.values()) or suggest_clusters(tree.linkage, min_size=min_size)


def _compute_stability(samples: Samples, tree: Tree, labels: Ints, options: Options) -> Floats:
    def link_resample(rows: Ints) -> Floats:
        resample = samples.X[np.ix_(rows, rows) if samples.is_precomputed else rows]
        if tree.default:
            resampled = dataclasses.replace(samples, raw=samples.raw[rows], X=resample)
            return _build_default_tree(resampled, options.jobs).linkage
        return compute_linkage(resample, tree.settings, options.jobs)

    seed = 0
    return compute_bootstrap_stability(
        link_resample, labels, options.min_size, options.stability, seed, options.progress
    )


def _compute_view(samples: Samples, tree: Tree) -> View:
    """Return a table's two columns, or else the principal coordinates of its dissimilarities."""
    row_count, column_count = samples.X.shape
    if column_count == 2 and not samples.is_precomputed:
        leaves = sample_rows(row_count, _MAX_SCATTER_POINTS)
        points = convert_to_dense(samples.raw[leaves]).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        return View(leaves, points, samples.table.features, is_projection=False)

    leaves = sample_rows(row_count, _MAX_PROJECTED_POINTS)
    if samples.is_precomputed:
        D = samples.X[np.ix_(leaves, leaves)]
    else:
        rows = (tree.default.points if tree.default else samples.X)[leaves]
        D = compute_dissimilarities(rows, rows, tree.settings)
    return View(leaves, *compute_principal_coordinates(D), is_projection=True)


def _describe_failure(score_name: str, error: Exception) -> Message:
    if isinstance(error, MemoryError):
        cause = "out of memory"
    else:
        cause = error.problem if isinstance(error, RowsError) else str(error).split(". ")[0]
    return Message("The {} score was not computed: {}.", score_name, cause)


def _diagnose_cut(
    samples: Samples, Z: Floats, labels: Ints, sizes: Ints, min_size: int
) -> Iterator[Message]:
    """Yield notes on unclustered rows, outlier clusters, all-zero rows and tied heights."""
    if unclustered_count := np.count_nonzero(labels < 0):
        template = "{:,} rows are in branches smaller than {}, and are labelled -1."
        yield Message(template, unclustered_count, Option("min_size"))

    max_outlier_size = min(
        max(_OUTLIER_ROW_COUNT, _OUTLIER_FRACTION_OF_ROWS * len(labels)),
        _OUTLIER_FRACTION_OF_LARGEST * sizes.max(),
    )
    small_clusters = np.flatnonzero(sizes <= max_outlier_size)
    if len(small_clusters):
        yield Message(
            "{} of {} clusters may be outliers (ids {}). {} labels such branches -1.",
            len(small_clusters),
            len(sizes),
            format_list(_select_ids(samples, np.isin(labels, small_clusters)), 5),
            Option("min_size", int(sizes[small_clusters].max()) + 1),
        )

    if SCALES[samples.scale].normalises_rows and (
        ids := _select_ids(samples, rowwise.count_nonzero(samples.raw) == 0)
    ):
        template = "These rows are all zero and cannot be normalised, so ignore their cluster: {}."
        yield Message(template, format_list(ids))

    merge_count = len(labels) - len(sizes)  # below the cut
    if min_size == 1 and 0 < merge_count < len(Z) and Z[merge_count, 2] == Z[merge_count - 1, 2]:
        yield Message("The cut is at tied merge heights, so other partitions are equally valid.")


def _select_ids(samples: Samples, is_selected: Bools) -> list[str]:
    return [samples.table.ids[row] for row in samples.kept[is_selected].tolist()]
