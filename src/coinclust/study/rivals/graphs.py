"""Graph models: rows are nodes, and a cluster is a set of nodes with many edges among them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist, squareform

from coinclust.core import Bools, Floats, Ints, similarity
from coinclust.study.rivals.common import NOISE, cluster_subsample, select_by_cluster_count

_LEIDEN_ITERATIONS = 2  # each starts from the last one's communities; more change little


def _build_threshold_graphs(X: Floats, n_clusters: int, settings: list[float]) -> Iterator[Bools]:
    """Yield graphs of the nearest pairs. Setting 1 gives the edge count of equal-sized cliques."""
    distances = pdist(X)
    for setting in settings:
        pair_fraction = min(setting / n_clusters, 1)
        yield squareform(distances <= np.quantile(distances, pair_fraction))


@dataclass
class HCS:
    """Hartuv and Shamir's highly connected subgraphs, iterated and with singleton adoption.

    Parameters
    ----------
    most_rows : int
        Larger tables are subsampled to this size.
    settings : list of float
        Edge counts, as multiples of that of `n_clusters` equal-sized cliques.
    """

    n_clusters: int
    random_state: int
    most_rows: int
    settings: list[float]

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        return cluster_subsample(self._cluster, X, self.most_rows, self.random_state)

    def _cluster(self, X: Floats) -> Ints:
        graphs = _build_threshold_graphs(X, self.n_clusters, self.settings)
        results = (_adopt_singletons(graph, _run_iterated_hcs(graph)) for graph in graphs)
        return select_by_cluster_count(results, self.n_clusters)


def find_highly_connected_subgraphs(graph: Bools) -> Ints:
    """Split at minimum cuts until each part's edge connectivity exceeds half its node count."""
    find_minimum_cut = compile_minimum_cut()
    labels = np.full(len(graph), NOISE)
    parts = [np.arange(len(graph))]
    while parts:
        nodes = parts.pop()
        if len(nodes) == 1:
            continue
        cut_size, side = find_minimum_cut(graph[np.ix_(nodes, nodes)].astype(np.int64))
        if cut_size > len(nodes) / 2:
            labels[nodes] = labels.max() + 1
        else:
            parts += [nodes[side], nodes[~side]]
    return labels


def _run_iterated_hcs(graph: Bools) -> Ints:
    """Repeat HCS on the remaining singletons until it finds no new cluster."""
    labels = np.full(len(graph), NOISE)
    singletons = np.arange(len(graph))
    while len(singletons):
        new_labels = find_highly_connected_subgraphs(graph[np.ix_(singletons, singletons)])
        is_clustered = new_labels != NOISE
        if not is_clustered.any():
            break
        labels[singletons[is_clustered]] = labels.max() + 1 + new_labels[is_clustered]
        singletons = singletons[~is_clustered]
    return labels


def _adopt_singletons(graph: Bools, labels: Ints) -> Ints:
    """Assign each unclustered node to the cluster in which it has the most neighbours."""
    adopted = labels.copy()
    for node in np.flatnonzero(labels == NOISE):
        neighbour_labels = labels[graph[node] & (labels != NOISE)]
        if len(neighbour_labels):
            adopted[node] = np.bincount(neighbour_labels).argmax()
    return adopted


@dataclass
class Leiden:
    """graspologic's Leiden communities of the coincidence network.

    Parameters
    ----------
    neighbours : int
        Each row has an edge to this many most similar rows, weighted by their coincidence.
    delta : float
        The coincidence index's δ.
    settings : list of float
        Resolutions.
    """

    n_clusters: int
    random_state: int
    neighbours: int
    delta: float
    settings: list[float]

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        network = build_coincidence_network(X, self.neighbours, self.delta)
        pairs = np.argwhere(np.triu(network))
        edges = [(str(i), str(j), network[i, j]) for i, j in pairs.tolist()]
        results = (
            self._find_communities(edges, resolution, len(X)) for resolution in self.settings
        )
        return select_by_cluster_count(results, self.n_clusters)

    def _find_communities(
        self, edges: list[tuple[str, str, float]], resolution: float, node_count: int
    ) -> Ints:
        from graspologic_native import leiden

        _, community_by_node = leiden(
            edges, resolution=resolution, iterations=_LEIDEN_ITERATIONS, seed=self.random_state
        )
        return np.array([community_by_node.get(str(row), NOISE) for row in range(node_count)])


def build_coincidence_network(X: Floats, neighbours: int, delta: float) -> Floats:
    """Return the coincidence of two rows if either is among the other's nearest, and else 0."""
    weights = similarity(X, delta=delta, n_jobs=1)
    np.fill_diagonal(weights, 0)
    nearest = np.argsort(-weights, axis=1, kind="stable")[:, :neighbours]
    is_chosen = np.zeros(weights.shape, bool)
    np.put_along_axis(is_chosen, nearest, True, axis=1)
    return np.where(is_chosen | is_chosen.T, weights, 0)


@dataclass
class SignedGraph:
    """Correlation clustering, with a positive edge for near pairs and a negative one for others.

    It minimises the negative edges within clusters plus the positive edges between them.

    Parameters
    ----------
    starts : int
        Number of random restarts.
    settings : list of float
        Counts of positive edges, as multiples of that of `n_clusters` equal-sized cliques.
    """

    n_clusters: int
    random_state: int
    starts: int
    settings: list[float]

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        rng = np.random.default_rng(self.random_state)
        graphs = _build_threshold_graphs(X, self.n_clusters, self.settings)
        partitions = (find_balanced_partition(graph, self.starts, rng) for graph in graphs)
        # A singleton counts as noise.
        results = (
            np.where(np.bincount(labels)[labels] > 1, labels, NOISE) for labels in partitions
        )
        return select_by_cluster_count(results, self.n_clusters)


def find_balanced_partition(is_positive: Bools, starts: int, rng: Generator) -> Ints:
    """Return the partition that agrees with the most signs, among `starts` local searches."""
    signs = np.where(is_positive, 1.0, -1.0)
    np.fill_diagonal(signs, 0)
    results = [_move_nodes(signs, _run_pivot_algorithm(is_positive, rng)) for _ in range(starts)]
    return max(results, key=lambda labels: signs[labels[:, None] == labels].sum())


def _run_pivot_algorithm(is_positive: Bools, rng: Generator) -> Ints:
    """Cluster random pivots with their free positive neighbours (Ailon, Charikar and Newman)."""
    labels = np.full(len(is_positive), NOISE)
    for pivot in rng.permutation(len(labels)):
        if labels[pivot] == NOISE:
            labels[is_positive[pivot] & (labels == NOISE)] = pivot
            labels[pivot] = pivot
    return labels


def _move_nodes(signs: Floats, labels: Ints) -> Ints:
    """Move single nodes to the best existing or empty cluster, until no move improves."""
    has_moved = True
    while has_moved:
        has_moved = False
        for node in range(len(labels)):
            gains = np.bincount(labels, weights=signs[node], minlength=len(labels))
            best = gains.argmax()
            if gains[best] > gains[labels[node]]:
                labels[node] = best
                has_moved = True
    return labels


def _find_minimum_cut(weights: Ints) -> tuple[int, Bools]:
    """Return the weight and one side of a minimum cut (Stoer–Wagner). It overwrites `weights`."""
    node_count = len(weights)
    merged_into = np.arange(node_count)
    min_weight = weights.sum() + 1
    side = np.zeros(node_count, np.bool_)
    for remaining_count in range(node_count, 1, -1):
        # Maximum adjacency search from node 0.
        is_outside = merged_into == np.arange(node_count)
        connectivity = np.zeros(node_count, np.int64)
        previous = last = 0
        for _ in range(remaining_count - 1):
            is_outside[last] = False
            previous = last
            max_connectivity = -1
            for node in range(node_count):
                if is_outside[node]:
                    connectivity[node] += weights[previous, node]
                    if connectivity[node] > max_connectivity:
                        max_connectivity = connectivity[node]
                        last = node

        # The cut around the last node is minimal among those that separate the last two, so the two
        # can be merged.
        if connectivity[last] < min_weight:
            min_weight = connectivity[last]
            side = merged_into == last
        for node in range(node_count):
            weights[previous, node] += weights[last, node]
            weights[node, previous] = weights[previous, node]
            if merged_into[node] == last:
                merged_into[node] = previous
    return int(min_weight), side


@functools.cache
def compile_minimum_cut() -> Callable[[Ints], tuple[int, Bools]]:
    """Compile `_find_minimum_cut`, which HCS calls hundreds of times, on first use."""
    import numba

    return numba.njit(_find_minimum_cut)
