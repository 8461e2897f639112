"""The clustered heat map, with its trees, annotation bars and legends.

The layout is computed in inches from the measured text, so that no parts overlap.
"""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from coinclust.analysis.ordination import Seriation, seriate
from coinclust.core import (
    Floats,
    Ints,
    align_axis,
    align_square,
    get_axis_labels,
    validate_labels,
    validate_linkage,
    validate_rows,
)
from coinclust.core.plots import (
    FONT_SIZE,
    MAX_TICK_LABELS,
    PALETTE,
    TextLabels,
    build_palette,
    compute_font_size,
    dendrogram,
    format_labels,
    get_cluster_colours,
    set_tick_labels,
)

STANDARDISED_UNIT = "Standard deviations from the column's mean"
_ROW_INDEX_NAME = "the index of the rows"

# Lengths in inches.
_MARGIN = 0.08
_PADDING = 0.03
_ROW_TREE_WIDTH = 0.8
_COLUMN_TREE_HEIGHT = 0.5
_BAR_WIDTH = 0.16
_ROW_HEIGHT = 0.125  # enough for a name
_COLUMN_WIDTH = 0.125
_MATRIX_HEIGHT_RANGE = (2.4, 6.4)
_MATRIX_WIDTH_RANGE = (2.2, 4.6)
_MAX_UNNAMED_HEIGHT = 4.6
_MIN_MATRIX_SIZE = 0.5
_LEGEND_SPACING = 0.15
_LEGEND_LINE_HEIGHT = 0.135
_LEGEND_TEXT_INDENT = 0.15
_SWATCH_SIZE = 0.1
_COLOUR_BAR_WIDTH = 0.75  # including its tick labels

_POINTS_PER_INCH = 72
_TEXT_SIZE = 7  # points
_COLOUR_BAR_LINES = 5  # its height in lines of a legend
_LEGEND_TITLE_CHARACTERS = 22  # per line
_MAX_TREE_LEAVES = 300  # more would merge into a solid block in the narrow panel
_SATURATION_PERCENTILE = 99  # so that an outlier does not compress the colour range
_MAX_COLOURED_CLASSES = 12  # that can be distinguished by colour

_TREE_COLOUR = "#333333"
_MISSING_COLOUR = "white"
_OTHER_CLASSES_COLOUR = "#cccccc"
# Successive variables cycle through these, none of which is the palette of the clusters.
_CLASS_PALETTES = ("Set2", "Set1", "Accent", "Dark2", "Pastel1")
_LARGE_CLASS_PALETTE = "Paired"
_NUMERIC_COLOUR_MAPS = ("Greens", "Purples", "Oranges", "Greys")


def heatmap(
    X: ArrayLike,
    Z: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    figure: Figure | SubFigure | None = None,
    names: Sequence[Any] | None = None,
    columns: Sequence[Any] | None = None,
    precomputed: bool = False,
    legend: str | None = None,
    annotations: Any = None,
    standardise: bool = False,
) -> Figure | SubFigure:
    """Draw a clustered heat map, with row and column trees, annotation bars and legends.

    With over 600 rows, each band is the mean of adjacent rows. With over 50 columns, the best
    markers of each cluster are shown. The columns are clustered by their correlation. The colours
    saturate at the 99th percentile, so that an outlier does not compress their range.

    Every Series or DataFrame is aligned to the index of `X`, or if that has none, to the index of
    the first of `labels`, `names` and `annotations` that has one.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
    Z : array-like of shape (n - 1, 4)
        The linkage matrix of the rows.
    labels : array-like of n integers, optional
        The clusters, which are shown as a bar.
    figure : matplotlib Figure or SubFigure, optional
        By default, a new pyplot figure, sized to fit the names.
    names, columns : sequences of length n and d, optional
        The names of the rows and of the columns, shown if they fit. By default, a DataFrame's.
    precomputed : bool
        Whether `X` holds dissimilarities, whose columns then take the order of the rows.
    legend : str, optional
        The label of the colour bar.
    annotations : DataFrame or dict, optional
        Categorical or numeric variables of the rows, each shown as a bar. With a pandas index,
        extra rows are ignored and absent rows are shown as missing.
    standardise : bool
        Whether to show z-scores by column, so that columns of small values are visible too.

    Returns
    -------
    matplotlib Figure or SubFigure
    """
    variables = _list_annotations(annotations)
    indexes = map(get_axis_labels, [X, labels, names, *(values for _, values in variables)])
    index = next((index for index in indexes if index is not None), None)
    labels = align_axis(labels, index, "labels", _ROW_INDEX_NAME)
    names = align_axis(names, index, "names", _ROW_INDEX_NAME)
    if precomputed:
        X = align_square(X)
    columns = align_axis(columns, get_axis_labels(X, axis=1), "columns", "X.columns")
    values = validate_rows(X, sparse=not precomputed)
    tree = validate_linkage(Z)
    row_count, column_count = values.shape
    if len(tree) != row_count - 1 or (precomputed and column_count != row_count):
        raise ValueError(f"X has the shape {values.shape}, but Z has {len(tree) + 1} leaves")
    is_data_frame = hasattr(X, "columns")
    if is_data_frame and names is None:
        names = getattr(X, "index", None)
    if is_data_frame and columns is None:
        columns = getattr(X, "columns", None)
    if names is not None and len(names) != row_count:
        raise ValueError(f"names must have {row_count} entries, not {len(names)}")
    if columns is not None and len(columns) != column_count:
        raise ValueError(f"columns must have {column_count} entries, not {len(columns)}")
    clusters = validate_labels(labels, row_count)

    aligned = _align_annotations(variables, index, row_count)
    seriation = seriate(values, tree, clusters, precomputed, standardise)
    unit = legend or (STANDARDISED_UNIT if seriation.is_standardised else "Value")
    is_new = figure is None
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    HeatMap(seriation, tree, clusters, names, columns, aligned, unit).draw(figure, resize=is_new)
    return figure


def _list_annotations(annotations: Any) -> list[tuple[Any, Any]]:
    """Return the name and values of each annotation. Only labelled values have a pandas index."""
    if isinstance(annotations, Mapping):
        return [
            (key, pd.Series(values) if isinstance(values, Mapping) else values)
            for key, values in annotations.items()
        ]
    has_index = get_axis_labels(annotations) is not None
    frame = pd.DataFrame(annotations)
    return [(key, values if has_index else values.array) for key, values in frame.items()]


def _align_annotations(
    variables: list[tuple[Any, Any]], index: Any, row_count: int
) -> pd.DataFrame:
    """Return a column for each annotation, in the order of `index` and with a default index."""
    columns = []
    for key, values in variables:
        name = f"annotations[{key!r}]"
        column = pd.Series(align_axis(values, index, name, _ROW_INDEX_NAME, allow_partial=True))
        if len(column) != row_count:
            raise ValueError(f"{name} must have {row_count} rows, not {len(column)}")
        columns.append(column.reset_index(drop=True))
    return pd.DataFrame(dict(enumerate(columns))).set_axis([key for key, _ in variables], axis=1)


# Layout


@dataclass
class HeatMap:
    """The validated content of a heat map. `variables` annotate the rows."""

    seriation: Seriation
    Z: Floats
    labels: Ints
    row_names: Sequence[Any] | None
    column_names: Sequence[Any] | None
    variables: pd.DataFrame
    unit: str

    def draw(self, figure: Figure | SubFigure, resize: bool) -> None:
        """Fill `figure`, or with `resize` first set it to the size that the content requires."""
        seriation = self.seriation
        band_rows = seriation.rows[seriation.band_starts]
        bars = _build_variable_bars(self.variables, band_rows)[::-1]
        if self.labels.any():
            palette = build_palette(self.Z, self.labels)
            bars.append(_build_cluster_bar(self.labels, band_rows, palette))
        colour_scale = _choose_colour_scale(seriation.bands)
        title_lines = format_labels(textwrap.wrap(self.unit, _LEGEND_TITLE_CHARACTERS))
        title = TextLabels(["\n".join(title_lines.texts)], title_lines.families)
        legends = [_Legend(title, colour_scale), *(bar.legend for bar in bars[::-1] if bar.legend)]

        # The matrix has the size `width` by `height`, and these offsets surround it.
        has_column_tree = len(seriation.column_tree) > 0
        width, height = self._compute_matrix_size()
        bar_names = format_labels([bar.name for bar in bars])
        left = _MARGIN + _ROW_TREE_WIDTH + len(bars) * (_BAR_WIDTH + _PADDING) + _PADDING
        top = _MARGIN + (_COLUMN_TREE_HEIGHT + _PADDING if has_column_tree else 0)
        right = _measure_names(self.row_names, seriation.rows, height) + _LEGEND_SPACING
        bottom = max(
            _measure_names(self.column_names, seriation.columns, width),
            bar_names.measure_width(_TEXT_SIZE) + _PADDING,
        )
        required_size = np.array(
            [left + width + right + _MARGIN, top + height + bottom + _PADDING + _MARGIN]
        )
        if resize:
            required_size[1] = max(required_size[1], top + max(legend.height for legend in legends))
            page_size = required_size
        else:
            page_size = np.divide(figure.bbox.size, figure.dpi)
        legends_height = page_size[1] - top
        corners, legends_width = _stack_legends(legends, legends_height)
        required_size[0] += legends_width
        if resize:
            assert isinstance(figure, Figure)
            figure.set_size_inches(*required_size)
            page_size = required_size
        else:
            slack = page_size - required_size
            width, height = np.maximum(np.add([width, height], slack), _MIN_MATRIX_SIZE)
        if isinstance(figure, Figure):
            figure.set_layout_engine("none")

        def add_panel(x: float, y: float, panel_width: float, panel_height: float) -> Axes:
            """Add Axes whose top left corner is `x` and `y` inches from that of the figure."""
            box = np.array([x, page_size[1] - y - panel_height, panel_width, panel_height])
            ax = figure.add_axes(tuple(box / np.tile(page_size, 2)), xticks=[], yticks=[])
            ax.spines[:].set_visible(False)
            return ax

        ax = add_panel(_MARGIN, top, _ROW_TREE_WIDTH, height)
        _draw_tree(ax, self.Z, orientation="left")
        ax.set(ylim=(len(self.labels) - 0.5, -0.5), xticks=[])
        for index, bar in enumerate(bars):
            x = _MARGIN + _ROW_TREE_WIDTH + _PADDING + index * (_BAR_WIDTH + _PADDING)
            ax = add_panel(x, top, _BAR_WIDTH, height)
            bar.draw(ax, TextLabels([bar_names.texts[index]], bar_names.families))
        if self.labels.any():  # the last bar is that of the clusters
            _label_cluster_bar(ax, self.labels[band_rows], height)
        self._draw_matrix(add_panel(left, top, width, height), colour_scale, width, height)
        if has_column_tree:
            ax = add_panel(left, _MARGIN, width, _COLUMN_TREE_HEIGHT)
            _draw_tree(ax, seriation.column_tree)
            ax.set(xlim=(-0.5, len(seriation.column_tree) + 0.5), yticks=[])
        ax = add_panel(left + width + right, top, legends_width, legends_height)
        ax.set(xlim=(0, legends_width), ylim=(legends_height, 0))
        for legend, corner in zip(legends, corners, strict=True):
            legend.draw(ax, *corner)

    def _compute_matrix_size(self) -> tuple[float, float]:
        row_count = len(self.seriation.rows)
        width = np.clip(_COLUMN_WIDTH * len(self.seriation.columns), *_MATRIX_WIDTH_RANGE)
        height = np.clip(_ROW_HEIGHT * row_count, *_MATRIX_HEIGHT_RANGE)
        if row_count > MAX_TICK_LABELS or self.row_names is None:
            height = min(height, _MAX_UNNAMED_HEIGHT)
        return (height if self.seriation.is_square else width), height

    def _draw_matrix(
        self, ax: Axes, colour_scale: ScalarMappable, width: float, height: float
    ) -> None:
        seriation = self.seriation
        low, high = colour_scale.get_clim()
        ax.imshow(
            seriation.bands,
            colour_scale.cmap,
            vmin=low,
            vmax=high,
            aspect="auto",
            interpolation="nearest",
        )
        ax.yaxis.tick_right()
        set_tick_labels(ax.xaxis, self.column_names, seriation.columns, width * _POINTS_PER_INCH)
        set_tick_labels(ax.yaxis, self.row_names, seriation.rows, height * _POINTS_PER_INCH)
        band_labels = self.labels[seriation.rows[seriation.band_starts]]
        borders = np.flatnonzero(np.diff(band_labels)) + 0.5
        if len(borders) * FONT_SIZE < height * _POINTS_PER_INCH:
            ax.hlines(borders, *ax.get_xlim(), colors="white", linewidth=1.2)


def _draw_tree(ax: Axes, Z: Floats, **options: Any) -> None:
    dendrogram(Z, ax=ax, colours=[_TREE_COLOUR], max_leaves=_MAX_TREE_LEAVES, **options)
    ax.collections[0].set_linewidth(0.5)


def _measure_names(names: Sequence[Any] | None, order: Ints, axis_length: float) -> float:
    """Return the inches that tick labels extend from an axis of `axis_length` inches."""
    size = compute_font_size(len(order), axis_length * _POINTS_PER_INCH)
    if names is None or not size:
        return 0
    return format_labels(list(names), order).measure_width(size) + _PADDING


def _choose_colour_scale(values: Floats) -> ScalarMappable:
    """Return a diverging scale around zero for values of both signs, or else a sequential one."""
    magnitudes = np.abs(values)
    limit = np.percentile(magnitudes, _SATURATION_PERCENTILE) or magnitudes.max() or 1
    if values.min() < 0 < values.max():
        return ScalarMappable(Normalize(-limit, limit), colormaps["RdBu_r"])
    high = limit if values.min() >= 0 else values.max()
    return ScalarMappable(Normalize(values.min(), high), colormaps["viridis"])


# Legends


@dataclass
class _Legend:
    """A title above either a continuous `colour_scale`, or `names` with their `colours`."""

    title: TextLabels
    colour_scale: ScalarMappable | None = None
    names: TextLabels | None = None
    colours: Any = ()

    @property
    def height(self) -> float:
        """Return the height in inches, including the space below."""
        title_lines = self.title.texts[0].count("\n") + 1
        body_lines = _COLOUR_BAR_LINES + 0.5 if self.colour_scale else len(self.colours)
        return _LEGEND_LINE_HEIGHT * (title_lines + body_lines + 0.8)

    @property
    def width(self) -> float:
        """Return the width in inches."""
        title = TextLabels(self.title.texts[0].splitlines(), self.title.families)
        title_width = 1.15 * title.measure_width(_TEXT_SIZE)  # bold text is wider
        if self.names is None:
            return max(title_width, _COLOUR_BAR_WIDTH)
        return max(title_width, _LEGEND_TEXT_INDENT + self.names.measure_width(_TEXT_SIZE))

    def draw(self, ax: Axes, left: float, top: float) -> None:
        """Draw the legend on Axes whose coordinates are inches, with y pointing down."""
        (title,) = self.title.texts
        ax.text(left, top, title, va="top", size=_TEXT_SIZE, weight="bold", **self.title.style)
        top += _LEGEND_LINE_HEIGHT * (title.count("\n") + 1.1)
        if self.colour_scale:
            height = _LEGEND_LINE_HEIGHT * _COLOUR_BAR_LINES
            box = (left, top + _LEGEND_LINE_HEIGHT / 3, _SWATCH_SIZE, height)
            inset = ax.inset_axes(box, transform=ax.transData)
            bar = ax.figure.colorbar(self.colour_scale, cax=inset)
            bar.set_ticks(MaxNLocator(4))
            bar.formatter = StrMethodFormatter("{x:.6g}")  # an offset label would overlap the title
            bar.ax.tick_params(labelsize=_TEXT_SIZE, length=2, pad=2, width=0.5)
            bar.ax.spines[:].set_linewidth(0.3)
        if self.names is None:
            return
        for line, (text, colour) in enumerate(zip(self.names.texts, self.colours, strict=True)):
            y = top + line * _LEGEND_LINE_HEIGHT
            ax.add_patch(
                Rectangle((left, y), _SWATCH_SIZE, _SWATCH_SIZE, fc=colour, ec="#555555", lw=0.3)
            )
            position = left + _LEGEND_TEXT_INDENT, y + _SWATCH_SIZE / 2
            ax.text(*position, text, va="center", size=_TEXT_SIZE, **self.names.style)


def _stack_legends(
    legends: list[_Legend], max_height: float
) -> tuple[list[tuple[float, float]], float]:
    """Stack legends in columns of `max_height`, and return their corners and the total width."""
    corners = []
    x = y = total_width = 0.0
    for legend in legends:
        if y and y + legend.height > max_height:
            x = total_width + _LEGEND_SPACING
            y = 0
        corners.append((x, y))
        y += legend.height
        total_width = max(total_width, x + legend.width)
    return corners, total_width


# Annotation bars. A bar shows the first row of each band, whose indices are `band_rows`.


@dataclass
class _AnnotationBar:
    """A named strip with a colour for each band, and its legend if it has one."""

    name: str
    colours: Floats
    legend: _Legend | None

    def draw(self, ax: Axes, name: TextLabels) -> None:
        ax.imshow(self.colours[:, np.newaxis], aspect="auto", interpolation="nearest")
        ax.set_xticks([0], name.texts, rotation=90, size=_TEXT_SIZE, weight="bold", **name.style)
        ax.tick_params(length=0, pad=2)


def _build_cluster_bar(labels: Ints, band_rows: Ints, palette: Floats) -> _AnnotationBar:
    clusters = np.unique(labels)
    legend = None
    if clusters.max() < len(PALETTE):  # with more clusters the colours repeat
        names = format_labels(["None" if label < 0 else label for label in clusters.tolist()])
        colours = get_cluster_colours(clusters, palette)
        legend = _Legend(format_labels(["Cluster"]), names=names, colours=colours)
    return _AnnotationBar("Cluster", get_cluster_colours(labels[band_rows], palette), legend)


def _label_cluster_bar(ax: Axes, band_labels: Ints, height: float) -> None:
    """Write each cluster's label on its segment of the bar, if the text fits."""
    edges = np.flatnonzero(np.diff(band_labels, prepend=-2, append=-2))
    style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "color": "white"}
    for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        length = (stop - start) / len(band_labels) * height * _POINTS_PER_INCH
        if band_labels[start] >= 0 and length > _TEXT_SIZE:
            ax.text(0, (start + stop - 1) / 2, band_labels[start], size=6, weight="bold", **style)


def _build_variable_bars(variables: pd.DataFrame, band_rows: Ints) -> list[_AnnotationBar]:
    bars = []
    numeric_count = 0
    for index, (name, variable) in enumerate(variables.items()):
        title = format_labels(variables.columns, [index])
        if variable.dtype.kind in "iuf":
            values = np.ma.masked_invalid(variable.to_numpy(float, na_value=np.nan))
            colour_map = colormaps[_NUMERIC_COLOUR_MAPS[numeric_count % len(_NUMERIC_COLOUR_MAPS)]]
            colour_scale = ScalarMappable(Normalize(), colour_map)
            colour_scale.set_clim(*((values.min(), values.max()) if values.count() else (0, 1)))
            colours = colour_scale.to_rgba(values[band_rows])
            bars.append(_AnnotationBar(str(name), colours, _Legend(title, colour_scale)))
            numeric_count += 1
        else:
            colours, legend = _colour_classes(variable, title, index - numeric_count)
            bars.append(_AnnotationBar(str(name), colours[band_rows], legend))
    return bars


def _colour_classes(
    variable: pd.Series, title: TextLabels, palette_index: int
) -> tuple[Floats, _Legend]:
    """Return each row's colour and the legend. The least frequent classes share one colour."""
    codes, classes = variable.astype("string").factorize(sort=True)
    by_frequency = np.argsort(-np.bincount(codes[codes >= 0], minlength=1), kind="stable")
    coloured = np.sort(by_frequency[: min(len(classes), _MAX_COLOURED_CLASSES)])
    palette: Any = colormaps[_CLASS_PALETTES[palette_index % len(_CLASS_PALETTES)]]
    if len(coloured) >= palette.N:  # the last colour of most palettes is a grey
        palette = colormaps[_LARGE_CLASS_PALETTE]
    # A missing value has the code -1, which selects the last colour.
    colour_by_code = to_rgba_array([_OTHER_CLASSES_COLOUR] * len(classes) + [_MISSING_COLOUR])
    colour_by_code[coloured] = to_rgba_array(palette.colors)[: len(coloured)]

    texts, families = format_labels(classes, coloured)
    colours: list[Any] = list(colour_by_code[coloured])
    if len(classes) > len(coloured):
        texts.append("Other")
        colours.append(_OTHER_CLASSES_COLOUR)
    if (codes < 0).any():
        texts.append("No value")
        colours.append(_MISSING_COLOUR)
    return colour_by_code[codes], _Legend(title, names=TextLabels(texts, families), colours=colours)
