import numpy as np
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from coinclust import cut, dendrogram, linkage
from coinclust.core.plots import GREY, PALETTE, render_figure

DEEP_TREE_DATA = {"identical": np.ones((1500, 2)), "chain": 1.01 ** np.arange(5000)[:, None]}


@pytest.mark.parametrize("k", range(1, 7))
def test_colours_match_labels_with_tied_heights(k):
    Z = linkage([[1], [2], [10], [20], [100], [200]])
    labels, order = cut(Z, k), hierarchy.leaves_list(Z)
    lines = dendrogram(Z, labels, ax=Figure().subplots()).collections[0]
    drawn = list(zip(lines.get_segments(), map(tuple, lines.get_colors()), strict=True))
    leaves = {order[int(line[0, 0])]: colour for line, colour in drawn if line[0, 1] == 0}
    assert leaves == {row: to_rgba(PALETTE[label]) for row, label in enumerate(labels)}
    assert sum(colour == to_rgba(GREY) for _, colour in drawn) == max(k - 2, 0)


def test_layout_matches_scipy():
    Z = linkage(np.random.default_rng(0).normal(size=(40, 2)))
    lines = dendrogram(Z, ax=Figure().subplots()).collections[0].get_segments()
    expected = hierarchy.dendrogram(Z, no_plot=True)
    corners = zip(
        (np.ravel(expected["icoord"]) - 5) / 10, np.ravel(expected["dcoord"]), strict=True
    )
    assert {tuple(point) for line in lines for point in line[:2]} == set(corners)


@pytest.mark.parametrize("method", ["average", "single"])
@pytest.mark.parametrize("name", DEEP_TREE_DATA)
def test_deep_tree_is_truncated_and_rendered(name, method):
    Z = linkage(DEEP_TREE_DATA[name], method)
    ax = dendrogram(Z, cut(Z, 3), ax=Figure().subplots())
    assert len(ax.collections[0].get_segments()) == 2 * 999
    assert render_figure(ax.figure, "png").startswith(b"\x89PNG")


def test_names_are_drawn_literally():
    names = ["$a_$", "<b>x</b>", "=1+1"]
    ax = dendrogram(linkage([[1], [2], [9]]), names=names, ax=Figure().subplots())
    render_figure(ax.figure, "png")
    assert sorted(text.get_text() for text in ax.get_xticklabels()) == sorted(names)
