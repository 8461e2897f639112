"""The analysis pipeline, from a table to its report.

Each stage takes the value of the previous stage and returns a new one:

==========  ==================================  ====================
stage       function                            value
==========  ==================================  ====================
read        `io.metadata.read_with_metadata`    `Table`
preprocess  `preprocessing.preprocess`          `Samples`
link        `clustering.build_tree`             `Tree`
cut         `clustering.cut_and_score`          `Clustering`
describe    `description.describe_clusters`     `Analysis`
report      `report.files.save_analysis`        the output directory
==========  ==================================  ====================

The report's drawing modules load matplotlib, so they are imported on first use.
"""

import contextlib
import functools
import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coinclust.analysis.assignment import assign_table
from coinclust.analysis.clustering import Clustering, MethodComparison, build_tree, cut_and_score
from coinclust.analysis.description import Analysis, describe_clusters
from coinclust.analysis.io.categories import join_categories
from coinclust.analysis.io.metadata import read_with_metadata
from coinclust.analysis.io.options import TableOptions
from coinclust.analysis.io.reader import read_table
from coinclust.analysis.model import Model, fit_model
from coinclust.analysis.options import COMPARED_METHODS, Options
from coinclust.analysis.preprocessing import Samples, drop_zero_rows, preprocess, rescale_samples
from coinclust.analysis.report.summary import summarise_analysis
from coinclust.core import (
    COINCIDENCE,
    Floats,
    InputError,
    Ints,
    agreement,
    convert_to_dense,
    find_metric,
    format_keyword,
    make_tree_settings,
    relabel_noise_as_singletons,
    select_metric_parameters,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def analyse(table: Any, n_clusters: int | None = None, **options: Any) -> Result:
    """Read, scale, cluster and score a table, as `coinclust cluster` does.

    Parameters
    ----------
    table : path, DataFrame, AnnData, or an array or sparse matrix of shape (n, d)
        A DataFrame's columns are assigned roles as a file's are, and its index provides the ids.
        Every column of an array is a feature, named by its index from 0. NaN is a missing value.
    n_clusters : int, optional
        By default, the best-supported number, which is 1 if there is no evidence of clusters.
    **options
        The options of `coinclust cluster`, with underscores: ``truth="species"``,
        ``metadata=frame``, ``exclude=["year"]``, ``transpose=True``, ``stability=100``, ``jobs=2``
        and so on. ``progress=True`` shows a bar on standard error after the first second.

    Returns
    -------
    Result
        It prints as the command's summary, and displays as the report in a notebook.

    Examples
    --------
    >>> from math import nan
    >>> result = analyse([[1, 9], [2, 8], [nan, nan], [9, 1], [8, 2]], n_clusters=2)
    >>> result.labels
    array([ 0,  0, -1,  1,  1])
    """
    return run_analysis(table, Options.from_keywords(n_clusters=n_clusters, **options))


def run_analysis(table: Any, options: Options) -> Result:
    """Run the stages of `analyse` with validated options."""
    metric = options.settings.metric if options.settings else None
    # No variable holds the table as read, so its values are freed if columns are dropped.
    samples = preprocess(
        read_with_metadata(table, options, options.is_precomputed), options, metric
    )
    clustering = _cluster_samples(samples, options)
    lacks_clusters = clustering.evidence and not clustering.evidence.has_clusters
    if lacks_clusters and metric is None and options.categorical is None and not options.columns:
        with contextlib.suppress(InputError):  # the encoding would not fit in memory
            if joined := join_categories(samples.table):
                alternative = _cluster_samples(preprocess(joined, options, None), options)
                if alternative.evidence and alternative.evidence.has_clusters:
                    clustering = alternative
    return Result(**vars(describe_clusters(clustering)))


def _cluster_samples(samples: Samples, options: Options) -> Clustering:
    samples = drop_zero_rows(samples)
    return cut_and_score(samples, build_tree(samples, options.settings, options), options)


def run_comparison(table: Any, options: Options) -> MethodComparison:
    """Cluster a table by each of the paper's three methods, and by the default method."""
    default_samples = preprocess(read_with_metadata(table, options, False), options, None)
    paper_samples = rescale_samples(default_samples, options.scale, COINCIDENCE)

    clusterings = []
    for method, metric in COMPARED_METHODS.values():
        parameters: Any = select_metric_parameters(
            find_metric(metric), options.strictness, options.delta
        )
        tree = build_tree(paper_samples, make_tree_settings(method, metric, **parameters), options)
        clusterings.append(cut_and_score(paper_samples, tree, options))
    tree = build_tree(default_samples, None, options)
    clusterings.append(cut_and_score(default_samples, tree, options))

    agreements = {
        (first.name, second.name): agreement(
            relabel_noise_as_singletons(first.leaf_labels),
            relabel_noise_as_singletons(second.leaf_labels),
        )
        for first, second in itertools.combinations(clusterings, 2)
    }
    return MethodComparison(options, paper_samples, clusterings, agreements)


def read_labelled_table(
    path: str | os.PathLike[str], truth: str, scale: str, **options: Any
) -> tuple[Floats, Ints]:
    """Read and preprocess a table as `analyse` does, omitting the rows with no class in `truth`.

    Returns the scaled rows, and the index of each row's class among the sorted class names. The
    `scale` "auto" is the default method's choice.
    """
    table_options = TableOptions.from_keywords(truth=truth, scale=scale, **options)
    samples = preprocess(read_table(str(path), table_options), table_options, None)
    rows, classes = samples.find_labelled_rows()
    if not rows:
        raise ValueError(f"{path} has no class in its column {table_options.truth!r}")
    return convert_to_dense(samples.X[rows]), np.unique(classes, return_inverse=True)[1]


class Result(Analysis):
    """The clusters of a table, and every number that its report shows.

    Attributes
    ----------
    labels : ndarray
        The cluster of each input row, in order, or -1 for a row that is in no cluster.
    n_clusters : int
    sizes : ndarray
        The number of rows in each cluster.
    linkage : ndarray
        SciPy's linkage matrix of the clustered rows. Leaf i is row ``samples.kept[i]``, and has
        the label ``leaf_labels[i]``.
    samples : Samples
        The table as it was clustered: ``X``, ``ids``, ``scale`` and ``table.features``.
    candidates : list
        The candidate numbers of clusters with their support, best first.
    evidence : Evidence or None
        The test for the presence of clusters: its ``score``, and its ``strength``, which is "none",
        "weak" or "strong". It is None for precomputed dissimilarities, and for under 8 rows.
    settings : TreeSettings
        The linkage ``method`` and the ``metric`` that were used.
    weights : ndarray or None
        Under the default method, each column's correlation ratio with the clusters, from 0 to 1.
        `assign` multiplies the column by it.
    homogeneity, separation
        The results of the functions of those names.
    agreement, confusion
        The scores and the confusion matrix against `truth`, or None without it.
    stability : ndarray or None
        The bootstrap stability of each cluster, if `stability` was requested.
    markers, associations : DataFrame
        The rows of markers.csv and of metadata.csv.
    column_shares : list
        Each column's contribution to the metric.
    branches : list
        The tree's most relevant branches.
    view, seriation
        The data of the two-dimensional plot and of the heat map.
    notes : list of str
        The notes on reading, preprocessing and clustering.
    command : str
        The shell command or Python call that repeats the run.
    options : Options
    """

    @functools.cached_property
    def _model(self) -> Model:
        return fit_model(self)

    @property
    def saved_row_count(self) -> int:
        """Return the number of the table's rows that `save` writes to model.npz."""
        return len(self._model.labels) if self.options.save_model else 0

    def assign(self, table: Any, **options: Any) -> Ints:
        """Assign the rows of a new table to these clusters.

        Parameters
        ----------
        table : path, DataFrame, AnnData, array or sparse matrix
            Columns are matched by name, in any order, and others are ignored. An array must have
            exactly the features, in their order. The rows are scaled as the clustered rows were.
        **options
            The options for reading a file, such as ``sheet`` or ``transpose``.

        Returns
        -------
        ndarray
            The cluster of each row, or -1 for a row that fits no cluster.
        """
        return assign_table(self._model, self.options, table, **options).labels

    def heatmap(self) -> Figure:
        """Return the report's heat map as a matplotlib figure."""
        from coinclust.analysis.report.plots import draw_heatmap

        return draw_heatmap(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the files of `coinclust cluster`.

        Parameters
        ----------
        folder : path
            The output directory. Only unedited files from an earlier run are replaced.
        """
        from coinclust.analysis.report.files import save_analysis

        model = None if self.samples.is_precomputed else self._model
        save_analysis(self, model, Path(folder).expanduser())

    def __repr__(self) -> str:
        return "\n".join(summarise_analysis(self, self.saved_row_count, format_keyword))

    def _repr_html_(self) -> str:
        from coinclust.analysis.report.html import render_notebook_report

        return render_notebook_report(self)
