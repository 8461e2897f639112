"""Every engine path gives a valid tree. A test that forces a path fails unless that path ran."""

import functools
import itertools

import numpy as np
import oracles
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from coinclust import linkage
from coinclust.core.engine import (
    costs,
    driver,
    kd_tree,
    neighbour_search,
    rounds,
    row_cache,
    sparse_points,
)
from coinclust.core.metrics import find_metric, select_metric_parameters

PATHS = ["small", "matrix", "lists", "k-d tree", "row cache", "retained rows", "active set"]
KD_TREE_METRICS = ["uniform", "euclidean", "sqeuclidean", "cityblock"]
LAYOUTS = {"dense": np.asarray, "sparse": csr_array}

#: Distinct rows with hubs, which reach every path that supports the method and the metric.
HUB_ROWS = oracles.KINDS["hubs"](np.random.default_rng(0), (120, 30))


def supports_path(path, method, metric, layout="dense"):
    """Return whether the engine can take `path`. `layout` is dense, sparse or condensed."""
    match path:
        case "small":
            return layout == "dense"
        case "k-d tree":
            return layout == "dense" and metric in KD_TREE_METRICS
        case "retained rows":  # centroids need none
            return (method, metric, layout) != ("ward", "euclidean", "dense")
        case "active set":  # Borůvka's algorithm is not affected by hubs
            return method != "single"
    return True


def select_paths(method, metric):
    return [path for path in PATHS if supports_path(path, method, metric)]


def force_path(monkeypatch, path):
    """Set the engine's thresholds so that small data takes `path`."""
    if path != "small":
        monkeypatch.setattr("coinclust.core.agglomerative_linkage.MAX_SMALL_ROWS", 0)
    if path == "matrix":
        monkeypatch.setattr(costs, "MATRIX_ELEMENT", 0)
    if path in ("lists", "k-d tree"):
        monkeypatch.setattr(costs, "MAX_STORED_DISTANCES", 4)
        for module in neighbour_search, rounds:
            monkeypatch.setattr(module, "choose_tile_length", lambda params, clusters: 5)
    if path == "row cache":
        monkeypatch.setattr(costs, "MAX_STORED_DISTANCES", 100)
        monkeypatch.setattr(rounds, "MAX_REMAINING_FRACTION", 0)
    if path == "active set":  # a list round runs first, and then counts as stalled
        monkeypatch.setattr(rounds, "MIN_REMAINING_FRACTION", 0)
    if path in ("retained rows", "active set"):
        monkeypatch.setattr(costs, "MAX_STORED_DISTANCES", 900)
        monkeypatch.setattr(rounds, "MAX_REMAINING_FRACTION", 0)
        monkeypatch.setattr(rounds, "PASSES_BEFORE_RETRY", 1e9)
        monkeypatch.setattr(row_cache, "MIN_RETAINED_SIZE", 2)
    monkeypatch.setattr(kd_tree, "MIN_POINTS_PER_ORTHANT", 0 if path == "k-d tree" else 10**9)
    monkeypatch.setattr(sparse_points, "TARGET_CHUNK_LENGTH", 24)


@pytest.fixture
def executed_paths(monkeypatch):
    """Collect the names of the paths that run."""
    executed = set()

    def record_calls(owner, name, path, condition=lambda result: True):
        function = getattr(owner, name)

        @functools.wraps(function)
        def wrapper(*arguments):
            result = function(*arguments)
            if condition(result):
                executed.add(path)
            return result

        monkeypatch.setattr(owner, name, wrapper)

    record_calls(driver, "link_stack", "small")
    record_calls(driver, "link_small", "small")
    record_calls(rounds, "merge_from_matrix", "matrix")
    record_calls(rounds, "find_neighbours", "lists")
    record_calls(kd_tree.KDTree, "update_neighbours", "k-d tree")
    record_calls(row_cache, "merge_from_cache", "row cache")
    record_calls(row_cache, "retain_rows", "retained rows", lambda result: result[1].size > 0)
    record_calls(rounds.PendingClusters, "dequeue", "active set")
    return executed


@pytest.fixture(params=PATHS)
def path(request, monkeypatch, executed_paths):
    """Force a path, and assert after the test that it ran."""
    force_path(monkeypatch, request.param)
    yield request.param
    assert request.param in executed_paths


@st.composite
def draw_rows(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = rng.integers(1, 110), rng.choice([1, 2, 2, 3, 9, 70])
    return oracles.KINDS[rng.choice(list(oracles.KINDS))](rng, shape)


@pytest.mark.parametrize(
    ("path", "method", "metric", "layout"),
    [
        (path, *pairing, layout)
        for path, pairing, layout in itertools.product(PATHS, oracles.PAIRINGS, LAYOUTS)
        if supports_path(path, *pairing, layout)
    ],
    indirect=["path"],
)
@settings(max_examples=12)
@given(
    X=draw_rows(), strictness=st.sampled_from([1, 1, 2.5, 3]), delta=st.sampled_from([0, 0, 0.1])
)
@example(X=HUB_ROWS, strictness=1, delta=0)
def test_tree_matches_naive_replay(path, method, metric, layout, X, strictness, delta):
    options = select_metric_parameters(find_metric(metric), strictness, delta)
    X = oracles.fit_for(metric, X)
    original = X.copy()
    D = oracles.dissimilarities(X, metric, **options)
    oracles.replay(linkage(LAYOUTS[layout](X), method, metric=metric, **options), D, method)
    assert_array_equal(X, original)


@pytest.mark.parametrize(
    ("path", "method"),
    [
        (path, method)
        for path, method in itertools.product(PATHS, oracles.METHODS)
        if supports_path(path, method, "precomputed", "condensed")
    ],
    indirect=["path"],
)
@settings(max_examples=20)
@given(X=draw_rows(), metric=st.sampled_from(["coincidence", "sqeuclidean", "cityblock"]))
@example(X=HUB_ROWS, metric="cityblock")
def test_precomputed_tree_matches_naive_replay(path, method, X, metric):
    D = oracles.dissimilarities(X, metric).clip(0)
    np.fill_diagonal(D, 0)
    oracles.replay(linkage(D, method, metric="precomputed"), D, method)


def test_replay_rejects_incorrect_tree():
    X = np.random.default_rng(0).lognormal(size=(30, 2))
    with pytest.raises(AssertionError, match="merge"):
        oracles.replay(linkage(X, "weighted"), oracles.dissimilarities(X, "coincidence"), "average")


@pytest.mark.parametrize("kind", ["log-normal", "signed"])
@pytest.mark.parametrize("metric", ["coincidence", "uniform"])
@pytest.mark.parametrize("is_stalled", [False, True])
def test_multiple_rounds_match_scipy(monkeypatch, executed_paths, kind, metric, is_stalled):
    monkeypatch.setattr(costs, "MAX_STORED_DISTANCES", 20_000)
    if is_stalled:
        monkeypatch.setattr(rounds, "MAX_REMAINING_FRACTION", 0)
    X = oracles.KINDS[kind](np.random.default_rng(3), (1500, 2))
    expected = scipy_hierarchy.linkage(
        squareform(oracles.dissimilarities(X, metric), checks=False), "average"
    )
    assert_allclose(linkage(X, metric=metric), expected, atol=1e-12)
    assert {"row cache" if is_stalled else "lists", "matrix"} <= executed_paths


@settings(max_examples=150)
@given(data=st.data(), X=draw_rows(), seed=st.integers(0, 99))
def test_row_order_does_not_change_clusters(path, data, X, seed):
    cases = [(*pairing, layout) for pairing in oracles.PAIRINGS for layout in LAYOUTS]
    cases.append(("average", "chebyshev", "condensed"))  # SciPy condenses the dense rows
    supported_cases = [case for case in cases if supports_path(path, *case)]
    method, metric, layout = data.draw(st.sampled_from(supported_cases))
    convert = LAYOUTS.get(layout, np.asarray)
    X = oracles.fit_for(metric, X)
    shuffled = np.random.default_rng(seed).permutation(X)
    first, second = (oracles.content(linkage(convert(Y), method, metric), Y) for Y in (X, shuffled))
    assert first == second


@pytest.mark.parametrize("path", select_paths("ward", "euclidean"), indirect=True)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_euclidean_heights_at_extreme_scales(path, scale):
    Z = linkage(HUB_ROWS * scale, "ward")
    assert_allclose(Z / [1, 1, scale, 1], scipy_hierarchy.linkage(HUB_ROWS, "ward"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("forced_path", "method"),
    [
        (path, method)
        for method in ("average", "single")
        for path in select_paths(method, "uniform")
    ],
)
def test_overflowing_sums_give_no_warning(monkeypatch, executed_paths, forced_path, method):
    force_path(monkeypatch, forced_path)
    X = np.random.default_rng(2).uniform(-1, 1, (40, 2)) * 1.7e308
    assert linkage(X, method, "uniform")[:, 2] == pytest.approx(1)
    # A k-d search cannot list an infinite sum, and falls back to the tiled pass. With all distances
    # tied, one list round leaves too few clusters for an active set.
    expected_path = "lists" if forced_path in ("k-d tree", "active set") else forced_path
    assert expected_path in executed_paths
    assert "k-d tree" not in executed_paths


@pytest.mark.parametrize("path", ["small", "matrix"], indirect=True)
def test_zero_rows_merge_first(path):
    assert_array_equal(linkage([[0, 0], [0, 0], [1, 2]]), [[0, 1, 0, 2], [2, 3, 1, 3]])


@pytest.mark.parametrize("path", select_paths("average", "coincidence"), indirect=True)
def test_zero_rows_are_dissimilar_to_all_others(path):
    X = np.vstack([np.zeros_like(HUB_ROWS[:2]), HUB_ROWS])
    Z = linkage(X)
    assert_array_equal(Z[0], [0, 1, 0, 2])
    assert len(X) in Z[-1, :2]
    assert Z[-1, 2] == pytest.approx(1)


@pytest.mark.parametrize("forced_path", PATHS)
def test_single_row_runs_no_round(monkeypatch, executed_paths, forced_path):
    force_path(monkeypatch, forced_path)
    assert linkage([[1, 2]]).shape == (0, 4)
    assert executed_paths == {"small"} & {forced_path}


@pytest.mark.parametrize("method", oracles.METHODS)
@pytest.mark.parametrize(
    ("kind", "n_columns", "metric"),
    [("hubs", 30, "euclidean"), ("hubs", 3, "cityblock"), ("signed", 2, "euclidean")],
)
def test_large_input_matches_scipy(monkeypatch, executed_paths, method, kind, n_columns, metric):
    monkeypatch.setattr(costs, "MAX_STORED_DISTANCES", 500_000)
    X = oracles.KINDS[kind](np.random.default_rng(5), (2500, n_columns))
    expected = scipy_hierarchy.linkage(X if metric == "euclidean" else pdist(X, metric), method)
    for rows in X, csr_array(X), pdist(X, metric):
        executed_paths.clear()
        assert_allclose(linkage(rows, method, metric), expected, rtol=1e-9)
        assert executed_paths & {"lists", "k-d tree"}
