"""Scoring every cut of a tree, by its points and by their neighbour graph."""

import math
from typing import NamedTuple

import numpy as np

from coinclust.analysis.default_method.embedding import (
    SMOOTHING_STEPS,
    Graph,
    build_graph,
    project_onto_sphere,
)
from coinclust.core import (
    Floats,
    Ints,
    compute_leaf_offsets,
    compute_separated_fractions,
    cut,
    get_children,
    get_node_sizes,
    link_centroids,
    rowwise,
)

_SEARCH_MARGIN = 10  # cuts that are scored beyond twice the best count
_ROWS_PER_CLUSTER = 3  # on average, at least
# Of the ratio of the merge heights above and below a cut. Without this factor, modularity would
# merge distinct clusters that have fewer rows than a row has neighbours.
_GAP_EXPONENT = 0.25
_MIN_HEIGHT = 1e-3  # of the root's; keeps that ratio finite where only equal rows merge below a cut


class Layout(NamedTuple):
    """Each node's range of leaf positions, and the merge between each two adjacent positions."""

    starts: Ints
    stops: Ints
    merges: Ints


def lay_out(Z: Floats) -> Layout:
    """Return the nodes of a tree as ranges of its leaf order."""
    starts = compute_leaf_offsets(Z)
    merges = starts[get_children(Z)[:, 1]].argsort()
    return Layout(starts, starts + get_node_sizes(Z), merges)


def compute_range_maxima(values: Ints, starts: Ints, stops: Ints) -> Ints:
    """Return the maximum of each non-empty range of `values`, from a sparse table's levels."""
    maxima = np.empty(len(starts), values.dtype)
    levels = np.frexp(stops - starts)[1] - 1
    for level in range(levels.max() + 1):
        width = 1 << level
        ranges = np.flatnonzero(levels == level)
        maxima[ranges] = np.maximum(values[starts[ranges]], values[stops[ranges] - width])
        values = np.maximum(values[:-width], values[width:])
    return maxima


def count_joined_links(layout: Layout, neighbours: Ints) -> Ints:
    """Return for each merge the number of links from a row to its `neighbours` that it joins."""
    own = layout.starts[: len(neighbours)]
    counts = np.zeros(len(layout.merges), np.int64)
    for column in neighbours.T:
        ends = np.minimum(own, own[column]), np.maximum(own, own[column])
        counts += np.bincount(compute_range_maxima(layout.merges, *ends), minlength=len(counts))
    return counts


def score_cuts(Z: Floats, points: Floats, graph: Graph) -> Floats:
    """Return modularity times mean silhouette times a gap factor, for 2, 3, ... clusters.

    The silhouette uses a point's root mean square distance to a cluster. That to a union lies
    between those to its parts, so each split updates the nearest other cluster in one pass. The
    search ends beyond both the square root of the row count and twice the best count.
    """
    row_count = len(points)
    layout = lay_out(Z)
    heights = np.append(Z[::-1, 2], 0).clip(_MIN_HEIGHT * Z[-1, 2])
    children = get_children(Z)
    cut_links = count_joined_links(layout, graph.neighbours)[::-1].cumsum()
    modularities = compute_separated_fractions(Z) - cut_links / graph.neighbours.size

    ordered = (points - points.mean(axis=0))[layout.starts[:row_count].argsort()]
    squared_norms = rowwise.sum_squares(ordered)
    own = np.empty(row_count)
    other = np.full(row_count, np.inf)
    scores = np.zeros(max(row_count // _ROWS_PER_CLUSTER - 1, 1))
    best_index = 0
    for index in range(len(scores)):
        if index > max(math.isqrt(row_count), 2 * best_index + _SEARCH_MARGIN):
            break
        for node in children[-1 - index]:
            members = slice(layout.starts[node], layout.stops[node])
            size = members.stop - members.start
            squares = ordered @ (-2 * ordered[members].mean(axis=0))
            squares += squared_norms + squared_norms[members].mean()
            own[members] = squares[members] * size / (size - 1) if size > 1 else np.inf
            squares[members] = np.inf
            np.minimum(other, squares, out=other)
        with np.errstate(divide="ignore", invalid="ignore"):  # for single or equal points
            ratios = np.sqrt(abs(own / other))
            silhouettes = np.where(ratios < 1, 1 - ratios, 1 / ratios - 1)
        silhouette = silhouettes.sum(where=np.isfinite(ratios)) / row_count
        if Z[-1 - index, 2] > 0 and silhouette > 0:
            gap_factor = (heights[index] / heights[index + 1]) ** _GAP_EXPONENT
            scores[index] = round(max(modularities[index], 0) * silhouette * gap_factor, 9)
        best_index = index if scores[index] > scores[best_index] else best_index
    return scores


def cut_at_best_score(Z: Floats, scores: Floats) -> Ints:
    """Return the labels of the cut with the highest of `scores`, or one cluster if all are 0."""
    return cut(Z, int(scores.argmax()) + 2 if scores.any() else 1)


def find_pilot_clusters(block: Floats, n_jobs: int | None) -> Ints:
    """Return the best cut of a block of at least two reduced rows, without any test."""
    points = project_onto_sphere(block)
    graph = build_graph(points, n_jobs)
    Z = link_centroids(graph.smooth(points, SMOOTHING_STEPS), None, n_jobs)
    return cut_at_best_score(Z, score_cuts(Z, points, graph))
