import numba
import numpy as np
import oracles
import pytest

from coinclust import linkage
from coinclust.core import metrics
from coinclust.core.engine import costs, kd_tree, neighbour_search, rounds
from coinclust.core.engine.clusters import make_singletons
from coinclust.core.engine.dense_points import prepare_dense_points
from coinclust.core.engine.kernel_parameters import make_kernel_parameters

BOUNDED_METRICS = [
    metric for metric in metrics.METRICS if metric.kernel and metric.kernel.has_box_bound
]
TILE_LENGTH = 3


@pytest.fixture(autouse=True)
def _use_short_tiles(monkeypatch):
    monkeypatch.setattr(
        neighbour_search, "choose_tile_length", lambda params, clusters: TILE_LENGTH
    )
    monkeypatch.setattr(rounds, "choose_tile_length", neighbour_search.choose_tile_length)


@numba.njit
def compute_all_box_bounds(params, tiles):
    n_tiles, width = tiles.low.shape
    bounds = np.empty((n_tiles, n_tiles))
    for s in range(n_tiles):
        for t in range(n_tiles):
            bounds[s, t] = neighbour_search.compute_box_bound(
                params, tiles, s, t, np.empty((2, width))
            )
    return bounds


@pytest.mark.parametrize("metric", BOUNDED_METRICS, ids=lambda metric: metric.name)
@pytest.mark.parametrize(("strictness", "delta"), [(1.0, 0.0), (3.0, 0.5), (0.4, 0.0)])
@pytest.mark.parametrize("kind", ["log-normal", "signed", "duplicates", "mostly zero", "lattice"])
@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_box_bound_is_lower_bound_for_every_pair(metric, strictness, delta, kind, n_columns):
    X = oracles.KINDS[kind](np.random.default_rng(0), (60 * TILE_LENGTH, n_columns))
    X = oracles.fit_for(metric.name, X)
    params = make_kernel_parameters(metric.kernel, strictness, delta)
    params, points, _ = prepare_dense_points(params, X, np.arange(len(X)))
    clusters, order = kd_tree.sort_in_kd_order(make_singletons(points), TILE_LENGTH)
    tiles = neighbour_search.make_tiles(params, clusters)

    bounds = compute_all_box_bounds(params, tiles)
    D = oracles.dissimilarities(X[order], metric.name, strictness=strictness, delta=delta)
    closest_pairs = D.reshape(-1, TILE_LENGTH, len(bounds), TILE_LENGTH).min(axis=(1, 3))
    assert (bounds <= closest_pairs + 1e-12).all()
    if kind == "signed" and metric.name != "jaccard":  # a bound of 0 would be valid but useless
        assert bounds.max() > closest_pairs.max() / 2


@pytest.mark.parametrize(
    ("method", "name"), [("average", "coincidence"), ("ward", "euclidean"), ("ward", "braycurtis")]
)
@pytest.mark.parametrize("has_box_bound", [True, False])
def test_tiles_are_pruned_only_with_box_bound(monkeypatch, method, name, has_box_bound):
    metric = metrics.find_metric(name)
    kernel = metric.kernel._replace(has_box_bound=has_box_bound)
    monkeypatch.setitem(vars(metric), "kernel", kernel)  # the entry itself is frozen
    monkeypatch.setattr("coinclust.core.agglomerative_linkage.MAX_SMALL_ROWS", 0)
    monkeypatch.setattr(costs, "MAX_STORED_DISTANCES", 4)
    monkeypatch.setattr(kd_tree, "MIN_POINTS_PER_ORTHANT", 10**9)
    fractions_compared = []

    def record_fraction(*arguments):
        neighbours, fraction = neighbour_search.find_neighbours(*arguments)
        fractions_compared.append(fraction)
        return neighbours, fraction

    monkeypatch.setattr(rounds, "find_neighbours", record_fraction)
    X = np.random.default_rng(1).lognormal(size=(300, 2))
    oracles.replay(linkage(X, method, metric=name), oracles.dissimilarities(X, name), method)
    assert (min(fractions_compared) < 1) == has_box_bound
