"""The default method's clusters, and a tree of all rows that has them as one of its cuts.

Ward's tree of the smoothed points proposes the clusters in two ways. A local test finds the
branches that the neighbour graph isolates, however small or deep. A global score selects a cut,
which divides an isolated group, or the whole table, only if that has evidence of clusters.
"""

from typing import NamedTuple

import numpy as np

from coinclust.analysis.default_method.canonical import CanonicalTable, quantise
from coinclust.analysis.default_method.cut_scores import (
    compute_range_maxima,
    count_joined_links,
    cut_at_best_score,
    find_pilot_clusters,
    lay_out,
    score_cuts,
)
from coinclust.analysis.default_method.embedding import (
    COMPONENT_COUNT,
    MAX_PILOT_ROWS,
    SMOOTHING_STEPS,
    Graph,
    build_graph,
    compute_column_weights,
    compute_symmetric_power,
    project_onto_sphere,
    reduce_table,
)
from coinclust.analysis.default_method.evidence import (
    Evidence,
    assess_points,
    detect_valleys,
    list_members,
)
from coinclust.core import (
    Candidate,
    Floats,
    Ints,
    columnwise,
    cut,
    get_children,
    link_centroids,
    relabel_leaves,
    rowwise,
)

# The covariance within clusters is shrunk towards a sphere by the first share, so that directions
# of mere rounding noise stay small, plus the second times its columns per row.
_MIN_SHRINKAGE = 0.1
_SAMPLING_SHRINKAGE = 2
_ISOLATION_NEIGHBOURS = 10  # so a group needs more rows than this to be isolated
_ISOLATION_RATIO = 8
_ISOLATION_MARGIN = 4.5  # between square roots of counts, which have a nearly constant variance
_HEIGHT_GAP = 1.01  # the least ratio of a merge of two clusters to every merge within a cluster


class DefaultTree(NamedTuple):
    """The default method's result, in the order of the input's rows and columns.

    The first of `candidates` has the number of clusters that was found, if there are any clusters.
    """

    linkage: Floats
    points: Floats
    evidence: Evidence
    candidates: list[Candidate]


def build_default_tree(
    table: CanonicalTable, isolates: bool, n_jobs: int | None, progress: bool
) -> DefaultTree:
    """Cluster a table, in memory that is linear in its rows. `isolates` enables the local test."""
    reduced = reduce_table(table)
    if len(reduced) == 1:
        return DefaultTree(np.empty((0, 4)), reduced, Evidence(), [Candidate(1, 0, 0, 0)])
    points = reduced
    if len(table.columns) > COMPONENT_COUNT:  # whose components would dilute a few marker columns
        weights = compute_column_weights(table.values, project_onto_sphere(reduced), n_jobs)
        points = reduce_table(table, weights)
    points = project_onto_sphere(whiten(points, n_jobs))
    graph = build_graph(points, n_jobs, progress)
    smoothed = graph.smooth(points, SMOOTHING_STEPS)
    smoothed = columnwise.compute_group_means(smoothed, table.duplicates)[table.duplicates]
    undivided = np.zeros(len(points), np.int64)
    components = _find_components(graph, table.duplicates) if isolates else undivided
    Z = link_around_clusters(smoothed, components, n_jobs, progress)

    scores = score_cuts(Z, points, graph)
    labels = cut_at_best_score(Z, scores)
    groups = find_isolated_groups(Z, graph) if isolates else undivided
    # The surrogates imitate the reduced rows, which unlike the points are not fitted to clusters.
    has_valleys = detect_valleys(points, labels)
    evidence = assess_points(reduced, table.duplicates, has_valleys, bool(groups.any()))
    if groups.any():
        labels = _divide_groups(groups, labels, reduced, points, table.duplicates)
        labels = _assign_by_votes(labels, graph, table.duplicates)
    cluster_count = int(labels.max()) + 1
    if len(np.unique(labels * cluster_count + cut(Z, cluster_count))) > cluster_count:
        Z = link_around_clusters(smoothed, labels, n_jobs, progress)  # as they are no cut of Z
    return DefaultTree(
        relabel_leaves(Z, table.rows),
        points[table.rows.argsort()],
        evidence,
        _rank_counts(Z, scores, cluster_count),
    )


def assess_tree(table: CanonicalTable, Z: Floats, n_jobs: int | None) -> Evidence:
    """Return the evidence of clusters in a table, given another method's tree of its rows."""
    reduced = reduce_table(table)
    evidence = assess_points(reduced, table.duplicates)
    if evidence.has_clusters:  # which saves the search for neighbours
        return evidence
    graph = build_graph(project_onto_sphere(reduced), n_jobs)
    groups = find_isolated_groups(relabel_leaves(Z, table.rows.argsort()), graph)
    return evidence._replace(has_isolated_group=bool(groups.any()))


def whiten(points: Floats, n_jobs: int | None) -> Floats:
    """Transform the points linearly, so that their pilot clusters are on average spherical.

    A first round on one block improves the pilot clusters of the second, which pools all blocks.
    """
    row_count, column_count = points.shape
    shuffled = np.random.default_rng(0).permutation(row_count)
    blocks = np.array_split(shuffled, -(-row_count // MAX_PILOT_ROWS))
    for pooled_blocks in blocks[:1], blocks:
        scatter = np.zeros((column_count, column_count))
        for rows in pooled_blocks:
            labels = find_pilot_clusters(points[rows], n_jobs)
            residuals = points[rows] - columnwise.compute_group_means(points[rows], labels)[labels]
            scatter += residuals.T @ residuals
        columns_per_row = column_count / sum(map(len, pooled_blocks))
        shrinkage = min(_MIN_SHRINKAGE + _SAMPLING_SHRINKAGE * columns_per_row, 1)
        scatter *= (1 - shrinkage) / (scatter.diagonal().mean() or 1)
        scatter += shrinkage * np.eye(column_count)
        points = quantise(points @ compute_symmetric_power(scatter, -0.5))
    return points


# The local test


def _find_components(graph: Graph, duplicates: Ints) -> Ints:
    """Label the connected components of the local test's graph, with equal rows as one node."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    targets = duplicates[graph.neighbours[:, :_ISOLATION_NEIGHBOURS]]
    links = duplicates.repeat(targets.shape[1]), targets.ravel()
    matrix = coo_array((np.ones(targets.size, bool), links), (duplicates.max() + 1,) * 2)
    return connected_components(matrix, directed=False)[1][duplicates]


def find_isolated_groups(Z: Floats, graph: Graph) -> Ints:
    """Label each row by its smallest isolated branch, from 1, or 0 if it is in none.

    A branch is isolated if far fewer links cross its boundary than cross some split within it. In a
    single cloud of any dimension, the two numbers are similar. The rows that an isolated branch
    holds beside smaller ones form a group too, or are labelled -1 if they are too few.
    """
    neighbours = graph.neighbours[:, :_ISOLATION_NEIGHBOURS]
    row_count, k = neighbours.shape
    layout = lay_out(Z)
    positions, starts = np.split(layout.starts, [row_count])
    stops = layout.stops[row_count:]
    joined = count_joined_links(layout, neighbours)[layout.merges]
    joined_sums = np.append(0, joined.cumsum())
    degrees = k + np.bincount(positions[neighbours.ravel()], minlength=row_count)
    degree_sums = np.append(0, degrees.cumsum())
    inner_counts = joined_sums[stops - 1] - joined_sums[starts]
    crossing_counts = degree_sums[stops] - degree_sums[starts] - 2 * inner_counts
    widest_splits = compute_range_maxima(joined, starts, stops - 1)
    is_significant = np.sqrt(widest_splits) - np.sqrt(crossing_counts) > _ISOLATION_MARGIN
    is_isolated = is_significant & (_ISOLATION_RATIO * crossing_counts < widest_splits)

    groups = np.zeros(row_count, np.int64)
    for group, merge in enumerate(np.flatnonzero(is_isolated[:-1])[::-1], start=1):
        groups[starts[merge] : stops[merge]] = group
    is_large = np.bincount(groups) > k
    if is_large.sum() < 2:
        return np.zeros_like(groups)
    return np.where(is_large[groups], groups, -1)[positions]


def _divide_groups(
    groups: Ints, clusters: Ints, reduced: Floats, points: Floats, duplicates: Ints
) -> Ints:
    """Return labels that separate the groups, and the `clusters` within each that has evidence."""
    labels = np.full(len(groups), -1)
    label_count = 0
    for rows in filter(len, list_members(groups + 1)[1:]):
        parts = np.unique(clusters[rows], return_inverse=True)[1]
        has_valleys = detect_valleys(points[rows], parts)
        if not (has_valleys and assess_points(reduced[rows], duplicates[rows], True).has_clusters):
            parts[:] = 0
        labels[rows] = label_count + parts
        label_count += int(parts.max()) + 1
    return labels


# The final clusters and tree


def _rank_counts(Z: Floats, scores: Floats, cluster_count: int) -> list[Candidate]:
    """Rank `cluster_count` first, and then the other counts by their score relative to the best."""
    ranked = {cluster_count: float(scores.any())}
    for index in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist():
        ranked.setdefault(index + 2, float(scores[index] / scores.max()))
    heights = [Z[-1, 2], *Z[::-1, 2], 0.0]
    return [
        Candidate(count, support, float(heights[count]), float(heights[count - 1]))
        for count, support in ranked.items()
    ]


def _assign_by_votes(labels: Ints, graph: Graph, duplicates: Ints) -> Ints:
    """Give each row the label with the most weight among its neighbours. A -1 has no vote."""
    from scipy.sparse import csr_array

    def encode_one_hot(codes: Ints) -> csr_array:
        rows = np.flatnonzero(codes >= 0)
        return csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), codes.max() + 1))

    votes = encode_one_hot(duplicates).T @ (graph.transitions @ encode_one_hot(labels))
    votes = votes.tocsr()
    # SciPy's sparse argmax is a Python loop. The lowest label wins a tie.
    maxima = rowwise.reduce_entries(np.maximum, votes, votes.data)
    is_best = votes.data == rowwise.broadcast_to_entries(votes, maxima)
    winners = rowwise.reduce_entries(np.minimum, votes, np.where(is_best, votes.indices, np.inf))
    return np.unique(winners[duplicates], return_inverse=True)[1]


def link_around_clusters(
    points: Floats, labels: Ints, n_jobs: int | None, progress: bool
) -> Floats:
    """Return Ward's tree in which every cluster is complete before any two of them merge."""
    row_count = len(points)
    clusters = list_members(labels)
    merges = np.empty((row_count - 1, 4))
    roots = []
    start = 0

    def append_tree(Z: Floats, leaves: Ints) -> int:
        nodes = np.append(leaves, row_count + start + np.arange(len(Z)))
        merges[start : start + len(Z)] = np.column_stack([nodes[get_children(Z)], Z[:, 2:]])
        return int(nodes[-1])

    for rows in clusters:
        roots.append(append_tree(link_centroids(points[rows], None, n_jobs, progress), rows))
        start += len(rows) - 1
    sizes = np.bincount(labels)
    top = link_centroids(columnwise.compute_group_means(points, labels), sizes, n_jobs)
    top[:, 2] = np.maximum(top[:, 2], _HEIGHT_GAP * merges[:start, 2].max(initial=0))
    node_sizes = sizes.tolist()
    for left, right in get_children(top).tolist():
        node_sizes.append(node_sizes[left] + node_sizes[right])
    top[:, 3] = node_sizes[len(sizes) :]
    append_tree(top, np.array(roots))

    order = merges[:, 2].argsort(kind="stable")
    new_nodes = np.append(np.arange(row_count), row_count + order.argsort())
    return np.column_stack([new_nodes[get_children(merges)], merges[:, 2:]])[order]
