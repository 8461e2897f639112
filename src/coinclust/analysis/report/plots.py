"""The plots of a report: the dendrogram, the heat map and the two-dimensional view."""

import io
from collections.abc import Collection

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from PIL import Image

from coinclust.analysis.clustering import Clustering, MethodComparison
from coinclust.analysis.description import Analysis
from coinclust.analysis.report.heat_map import STANDARDISED_UNIT, HeatMap
from coinclust.analysis.scaling import SCALES
from coinclust.core import Floats, Ints
from coinclust.core.plots import (
    build_palette,
    dendrogram,
    format_labels,
    format_method_name,
    get_cluster_colours,
    render_figure,
    use_plot_style,
)

#: The content of each plot's file, by name and then by format. PNG is always included for HTML.
Images = dict[str, dict[str, bytes]]

MAX_TREE_LEAVES = 500  # two pixels each
_SCREEN_DPI = 130  # eight inches then fill the width of the page
_PRINT_DPI = 300  # as journals require

# In square points: the scatter plot's markers share a total area, within a visible range.
_TOTAL_MARKER_AREA = 6000
_MARKER_AREA_RANGE = (3, 24)
_MIN_LABEL_DISTANCE = 0.04  # of the plot's extent; of two closer labels, the larger cluster's stays
_LABEL_OFFSET = (3, 3)  # points, so that a label does not hide a singleton


@use_plot_style()
def render_analysis_plots(analysis: Analysis, formats: Collection[str] = ()) -> Images:
    """Render the dendrogram, the heat map and the view, as PNG and in each of `formats`."""
    tree = Figure(figsize=(8, 3.6))
    _draw_tree(tree.subplots(), analysis, analysis.samples.ids)
    view = Figure(figsize=(6, 4.4))
    _draw_view(view.subplots(), analysis)
    return {
        "dendrogram": _render_formats(tree, formats, _SCREEN_DPI),
        "heatmap": _render_formats(draw_heatmap(analysis), formats, _PRINT_DPI),
        "view": _render_formats(view, formats, _SCREEN_DPI),
    }


@use_plot_style()
def render_comparison_plots(compared: MethodComparison, formats: Collection[str]) -> Images:
    """Render each method's dendrogram above its view, as in the paper."""
    figure = Figure(figsize=(12, 6))
    tree_panels, view_panels = figure.subplots(2, len(compared.clusterings))
    for column, clustering in enumerate(compared.clusterings):
        _draw_tree(tree_panels[column], clustering, names=None)
        _draw_view(view_panels[column], clustering)
    return {"comparison": _render_formats(figure, formats, _SCREEN_DPI)}


@use_plot_style()
def draw_heatmap(analysis: Analysis) -> Figure:
    """Draw the heat map, annotated with the variables most associated with the clusters."""
    samples = analysis.samples
    ids = samples.ids
    unit = "Dissimilarity" if samples.is_precomputed else SCALES[samples.scale].unit
    figure = Figure()
    HeatMap(
        seriation=analysis.seriation,
        Z=analysis.linkage,
        labels=analysis.leaf_labels,
        row_names=ids,
        column_names=ids if samples.is_precomputed else analysis.feature_titles,
        variables=analysis.heatmap_variables,
        unit=STANDARDISED_UNIT if analysis.seriation.is_standardised else unit,
    ).draw(figure, resize=True)
    return figure


def compute_display_width(png: bytes) -> int:
    """Return the width in pixels at which a print-resolution image has the others' text size."""
    return round(Image.open(io.BytesIO(png)).width * _SCREEN_DPI / _PRINT_DPI)


def _render_formats(figure: Figure, formats: Collection[str], dpi: int) -> dict[str, bytes]:
    contents = {}
    for file_format in dict.fromkeys(["png", *formats]):
        contents[file_format] = render_figure(figure, file_format, dpi)
        figure.set_layout_engine("none")  # the other formats reuse the layout of the first
    return contents


def _draw_tree(ax: Axes, clustering: Clustering, names: list[str] | None) -> None:
    dendrogram(
        clustering.linkage, clustering.leaf_labels, ax=ax, names=names, max_leaves=MAX_TREE_LEAVES
    )
    is_ward = clustering.settings.method == "ward"
    ax.set_ylabel("Ward's distance" if is_ward else clustering.settings.metric.height_label)
    count = "1 cluster" if clustering.n_clusters == 1 else f"{clustering.n_clusters} clusters"
    ax.set_title(
        f"{format_method_name(clustering.name)}, {count}, H = {clustering.homogeneity:.2f}"
    )


def _draw_view(ax: Axes, clustering: Clustering) -> None:
    view = clustering.view
    labels = clustering.leaf_labels[view.leaves]
    colours = get_cluster_colours(labels, build_palette(clustering.linkage, clustering.leaf_labels))
    marker_area = np.clip(_TOTAL_MARKER_AREA / len(labels), *_MARKER_AREA_RANGE)
    x, y = view.points.T
    ax.scatter(x, y, marker_area, colours, linewidths=0, alpha=0.85)
    _label_clusters(ax, view.points, labels, clustering.find_largest_clusters())
    axis_names = format_labels(view.axis_names)
    ax.set_xlabel(axis_names.texts[0], **axis_names.style)
    ax.set_ylabel(axis_names.texts[1], **axis_names.style)
    if view.is_projection:
        ax.set_aspect("equal", adjustable="datalim")


def _label_clusters(ax: Axes, points: Floats, labels: Ints, clusters: list[int]) -> None:
    """Write the label of each of `clusters` at its median, largest first, unless it overlaps."""
    min_distance = _MIN_LABEL_DISTANCE * (np.ptp(points, axis=0).max() or 1)
    positions: list[Floats] = []
    for label in sorted(clusters, key=lambda label: -np.count_nonzero(labels == label)):
        members = points[labels == label]
        if not len(members):
            continue
        median = np.median(members, axis=0)
        if all(np.abs(median - position).max() > min_distance for position in positions):
            positions.append(median)
            ax.annotate(
                str(label),
                tuple(median),
                _LABEL_OFFSET,
                textcoords="offset points",
                weight="bold",
                path_effects=[withStroke(linewidth=2.5, foreground="white")],
            )
