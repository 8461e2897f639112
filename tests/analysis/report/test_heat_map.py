import itertools
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.cluster import hierarchy

from coinclust import analyse, cut, dendrogram, heatmap, linkage
from coinclust.core.plots import format_labels, render_figure


def get_matrix_axes(figure):
    return next(ax for ax in figure.axes if ax.images and ax.images[0].get_array().ndim == 2)


def get_tick_labels(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def test_rows_and_columns_are_in_leaf_order():
    frame = pd.DataFrame(
        np.random.default_rng(0).random((9, 4)), list("abcdefghi"), ["$x_$", "y", "z", "w"]
    )
    Z = linkage(frame)
    matrix_axes = get_matrix_axes(heatmap(frame, Z, cut(Z, 2), figure=Figure()))
    rows, columns = get_tick_labels(matrix_axes.yaxis), get_tick_labels(matrix_axes.xaxis)
    assert rows == list(frame.index[hierarchy.leaves_list(Z)])
    column_tree = hierarchy.linkage(((frame - frame.mean()) / frame.std()).T, "average")
    assert columns == list(frame.columns[hierarchy.leaves_list(column_tree)])
    np.testing.assert_array_equal(matrix_axes.images[0].get_array(), frame.loc[rows, columns])


def test_annotations_are_aligned_by_index():
    frame = pd.DataFrame([[1.0], [50], [2], [60]], list("abcd"))
    annotations = pd.DataFrame({"size": ["big", "big", "small", "small"]}, list("bdac"))
    figure = heatmap(frame, linkage(frame), annotations=annotations, figure=Figure())
    bar = next(ax for ax in figure.axes if get_tick_labels(ax.xaxis) == ["size"])
    rows = get_tick_labels(get_matrix_axes(figure).yaxis)
    colour = dict(zip(rows, map(bytes, bar.images[0].get_array().data), strict=True))
    assert colour["a"] == colour["c"] != colour["b"] == colour["d"]


def test_low_valued_markers_are_selected_from_many_columns():
    X = np.random.default_rng(0).lognormal(5, 1, (60, 400))
    labels = np.repeat([0, 1, 2], [40, 15, 5])
    X[:, :3] = 1e-3 * (labels[:, None] == np.arange(3))
    figure = heatmap(pd.DataFrame(X), linkage(X), labels, figure=Figure((9, 9)))
    assert {"0", "1", "2"} < set(get_tick_labels(get_matrix_axes(figure).xaxis))


@pytest.mark.parametrize(("n_rows", "n_columns"), [(6, 2), (80, 300), (700, 30)])
def test_text_neither_overlaps_nor_leaves_the_figure(n_rows, n_columns):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(n_rows, n_columns)))
    frame = frame.add_prefix("a long name of a gene ").add_prefix("Sample from the north ", axis=0)
    annotations = {
        f"variable {i}": rng.choice([f"site {j}" for j in range(20)], n_rows) for i in range(3)
    }
    annotations["depth in metres"] = rng.normal(1e6, 1e5, n_rows)
    figure = analyse(frame, 4, metadata=pd.DataFrame(annotations, frame.index)).heatmap()
    FigureCanvasAgg(figure).draw()
    texts = [text for ax in figure.axes for text in ax.texts]
    insets = [child for parent in figure.axes for child in parent.child_axes]
    for ax in [*figure.axes, *insets]:
        for axis in ax.xaxis, ax.yaxis:
            low, high = sorted(axis.get_view_interval())
            labels = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
            texts += [text for position, text in labels if low <= position <= high]
    boxes = [Text.get_window_extent(text).padded(-0.3) for text in texts if text.get_text()]
    assert len(boxes) > min(n_columns, 50)
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
def test_names_in_any_script_are_drawn_with_no_missing_glyph(kind):
    names = ["试样", "Проба", "عينة", "नमूना", "--><script>", "\U000f0000x"]
    frame = pd.DataFrame(np.random.default_rng(0).random((6, 6)), names, names)
    content = render_figure(heatmap(frame, linkage(frame), figure=Figure()), kind)
    assert b"--><script>" not in content


def test_a_name_with_no_font_falls_back_to_its_position(monkeypatch):
    monkeypatch.setattr("coinclust.core.plots._list_installed_families", list)
    assert format_labels(["plain", "试样", "IL-试"]).texts == ["plain", "#2", "IL- #3"]


def get_cluster_bar_colours(figure):
    bar = next(ax for ax in figure.axes if get_tick_labels(ax.xaxis) == ["Cluster"])
    return np.array([to_hex(colour) for colour in bar.images[0].get_array()[:, 0]])


@pytest.mark.parametrize("min_size", [1, 3])
@pytest.mark.parametrize(("row_count", "cluster_count"), [(300, 13), (300, 40), (3000, 400)])
def test_adjacent_clusters_differ_in_colour(row_count, cluster_count, min_size):
    X = np.random.default_rng(0).lognormal(size=(row_count, 3))
    Z = hierarchy.linkage(X, "ward")
    labels = cut(Z, cluster_count, min_size=min_size)
    colours = get_cluster_bar_colours(heatmap(X, Z, labels, figure=Figure()))
    leaf_labels = labels[hierarchy.leaves_list(Z)]
    shown = leaf_labels[np.arange(len(colours)) * row_count // len(colours)]
    colours, shown = colours[shown >= 0], shown[shown >= 0]
    np.testing.assert_array_equal(colours[1:] != colours[:-1], shown[1:] != shown[:-1])

    lines = dendrogram(Z, labels, ax=Figure().subplots(), max_leaves=row_count).collections[0]
    tree_colours = {
        leaf_labels[int(line[0, 0])]: to_hex(colour)
        for line, colour in zip(lines.get_segments(), lines.get_colors(), strict=True)
        if line[0, 1] == 0
    }
    assert [tree_colours[label] for label in shown] == list(colours)


def test_report_keys_match_the_heat_map_colours():
    X = np.random.default_rng(0).lognormal(size=(300, 3))
    result = analyse(X, 40, method="ward")
    leaf_labels = result.labels[hierarchy.leaves_list(result.linkage)]
    expected = dict(zip(leaf_labels, get_cluster_bar_colours(result.heatmap()), strict=True))
    keys = re.findall(r'background: (#\w+)"></i>(\d+)', result._repr_html_())
    assert len(keys) > 12
    assert all(colour == expected[int(label)] for colour, label in keys)
