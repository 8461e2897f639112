"""The scores of cuts and the test for isolated groups, against naive implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import make_groups
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.metrics import adjusted_rand_score

from coinclust import cut
from coinclust.analysis.default_method import cut_scores, evidence, partition
from coinclust.analysis.default_method.embedding import build_graph


def list_node_members(Z):
    """Return a boolean matrix with a row for each node, and a column for each leaf."""
    members = list(np.eye(len(Z) + 1, dtype=bool))
    for left, right in Z[:, :2].astype(int):
        members.append(members[left] | members[right])
    return np.array(members)


def count_links(neighbours, first, second):
    """Count the directed links between two disjoint boolean masks of rows, in both directions."""
    return second[neighbours[first]].sum() + first[neighbours[second]].sum()


def compute_silhouette(points, labels):
    """Return the mean silhouette by root mean square distances, which is 0 for a single row."""
    squares = cdist(points, points, "sqeuclidean")
    total = 0
    for row, label in enumerate(labels):
        if (size := np.count_nonzero(labels == label)) > 1:
            own = np.sqrt(squares[row, labels == label].sum() / (size - 1))
            other = np.sqrt(min(squares[row, labels == k].mean() for k in set(labels) - {label}))
            total += (other - own) / max(own, other)
    return total / len(labels)


@pytest.mark.parametrize("method", ["ward", "average"])
@pytest.mark.parametrize("sizes", [[7, 5], [40, 30, 10, 1], [8] * 14], ids=str)
def test_cut_scores_are_modularity_times_silhouette_times_gap(sizes, method):
    points, _ = make_groups(sizes, 3, distance=4)
    Z = hierarchy.linkage(points, method)
    graph = build_graph(points, n_jobs=1)
    scores = np.trim_zeros(cut_scores.score_cuts(Z, points, graph), "b")
    assert len(scores) >= len(sizes) - 1
    expected = []
    for labels in hierarchy.cut_tree(Z, np.arange(2, len(scores) + 2)).T:
        inner_fraction = np.mean(labels[graph.neighbours] == labels[:, np.newaxis])
        modularity = inner_fraction - np.equal.outer(labels, labels).mean()
        below, above = Z[-labels.max() - 1 :, 2][:2]
        silhouette = max(compute_silhouette(points, labels), 0)
        expected.append(max(modularity, 0) * silhouette * (above / below) ** 0.25)
    assert_allclose(scores, expected, atol=1e-8)


@pytest.mark.parametrize("distance", [2, 2.8, 3.6, 6])
def test_two_normal_clusters_have_a_valley_from_the_distance_that_their_densities_give(distance):
    truth = np.arange(40_000) % 2
    points = np.random.default_rng(0).normal(size=(len(truth), 3))
    points[:, 0] += distance * truth
    edges = distance * np.array([-0.25, 0.25, 0.75])
    outer, middle = np.diff(norm.cdf(edges) + norm.cdf(edges - distance))
    assert evidence.detect_valleys(points, truth) == (middle < 0.7 * outer) == (distance > 3.2)


def test_whitening_makes_oblique_clusters_round():
    points, truth = make_groups([400] * 3, 3, distance=25)
    points = points @ [[3, 3, 0], [-1, 1, 0], [0, 1, 2]]
    points -= points.mean(axis=0)
    assert np.linalg.cond(np.cov(points[truth == 0].T)) > 10
    assert np.linalg.cond(np.cov(partition.whiten(points, 1)[truth == 0].T)) < 1.5


@pytest.mark.parametrize("method", ["ward", "single"])
@pytest.mark.parametrize("distance", [3, 5, 12])
def test_isolated_groups_follow_from_naive_link_counts(distance, method):
    points, _ = make_groups([120, 80, 60, 25, 4], 3, distance=distance)
    Z = hierarchy.linkage(points, method)
    graph = build_graph(points, n_jobs=1)
    neighbours = graph.neighbours[:, : partition._ISOLATION_NEIGHBOURS]
    members = list_node_members(Z)
    children = Z[:, :2].astype(int)
    joined = [count_links(neighbours, *members[pair]) for pair in children]
    assert_array_equal(cut_scores.count_joined_links(cut_scores.lay_out(Z), neighbours), joined)

    widest = [0] * len(points)
    for (left, right), count in zip(children, joined, strict=True):
        widest.append(max(widest[left], widest[right], count))
    expected = np.zeros(len(points), int)
    for node in reversed(range(len(points), len(members) - 1)):
        crossing = count_links(neighbours, members[node], ~members[node])
        is_significant = widest[node] ** 0.5 - crossing**0.5 > partition._ISOLATION_MARGIN
        if is_significant and partition._ISOLATION_RATIO * crossing < widest[node]:
            expected[members[node]] = node
    is_small = np.bincount(expected)[expected] <= neighbours.shape[1]
    expected[is_small] = -1
    if len(set(expected) - {-1}) < 2:
        expected[:] = 0

    groups = partition.find_isolated_groups(Z, graph)
    assert adjusted_rand_score(expected, groups) == 1
    assert_array_equal(groups < 0, expected < 0)


def test_separate_groups_are_isolated_and_a_single_cloud_is_not():
    points, truth = make_groups([200, 100, 40], 3, distance=15)
    for rows in truth >= 0, truth == 0:
        Z = hierarchy.linkage(points[rows], "ward")
        groups = partition.find_isolated_groups(Z, build_graph(points[rows], n_jobs=1))
        assert adjusted_rand_score(truth[rows], groups) == 1
        assert groups.any() == rows.all()


@pytest.mark.parametrize("cluster_count", [1, 2, 7, 40])
def test_any_labels_become_a_cut_of_the_tree(cluster_count):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.arange(40) % cluster_count)
    Z = partition.link_around_clusters(rng.normal(size=(40, 3)), labels, 1, progress=False)
    assert hierarchy.is_valid_linkage(Z)
    assert hierarchy.is_monotonic(Z)
    assert_array_equal(Z[:, 3], list_node_members(Z)[40:].sum(axis=1))
    assert adjusted_rand_score(labels, cut(Z, cluster_count)) == 1
