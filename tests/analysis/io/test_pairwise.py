"""Pairwise tables, and named metrics, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from coinclust import analyse
from coinclust.core.metrics import METRICS, Domain


def make_distances(seed, count=9):
    rng = np.random.default_rng(seed)
    points = 4 * np.eye(3)[np.arange(count) % 3] + rng.normal(0, 0.4, (count, 3))
    names = [f"s{index}" for index in range(count)]
    return pd.DataFrame(squareform(pdist(points)), names, names)


def write_phylip_triangle(path, matrix):
    rows = [[name, *map(str, matrix.iloc[index, :index])] for index, name in enumerate(matrix)]
    path.write_text("\n".join([str(len(rows)), *map("\t".join, rows)]) + "\n")
    return path


def assert_tree_of(result, distances):
    expected = hierarchy.average(squareform(np.asarray(distances), checks=False))
    assert_allclose(result.linkage[:, 2], expected[:, 2], atol=1e-9)


SIMILARITIES = {
    "percent": lambda D: 100 - D,
    "fraction": lambda D: 1 - D / 100,
    "kernel": lambda D: np.exp(-D / 2),
    "correlation": lambda D: 1 - D / 4,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", SIMILARITIES)
def test_similarities_are_never_taken_for_distances(tmp_path, kind, seed):
    S = SIMILARITIES[kind](make_distances(seed, 12))
    expected = S.iloc[0, 0] - S
    assert_tree_of(analyse(S, metric="precomputed"), expected)
    triangle = write_phylip_triangle(tmp_path / "triangle.txt", S)
    with pytest.raises(ValueError, match="values='similarities'"):
        analyse(triangle, metric="precomputed")
    assert_tree_of(analyse(triangle, metric="precomputed", values="similarities"), expected)
    for table in S, triangle:
        with pytest.raises(ValueError, match="holds pairwise"):
            analyse(table)


@pytest.mark.parametrize("seed", range(5))
def test_phylip_distance_triangles_need_no_option(tmp_path, seed):
    clustered = make_distances(seed)
    unstructured = clustered * 0 + squareform(pdist(np.random.default_rng(seed).random((9, 20))))
    for D in clustered, clustered / 10, unstructured:
        assert_tree_of(analyse(write_phylip_triangle(tmp_path / "d", D), metric="precomputed"), D)


def test_adjacency_matrix_with_a_zero_diagonal_is_rejected():
    weights = np.exp(-make_distances(0)) * (1 - np.eye(9))
    with pytest.raises(ValueError, match="do not show whether"):
        analyse(weights, metric="precomputed")


def test_two_measurements_of_each_pair_are_averaged():
    identity = 100 - make_distances(0) * np.random.default_rng(0).normal(1, 0.02, (9, 9))
    result = analyse(identity.iloc[:, ::-1], metric="precomputed")
    assert_tree_of(result, 100 - (identity + identity.T) / 2)
    assert "100 − each value" in result.notes[0]
    assert "mean of the two triangles" in result.notes[1]


@pytest.mark.parametrize("comparison", ["!=", "<", "<="])
def test_list_of_pairs_in_any_order(comparison):
    D = make_distances(0)
    pairs = D.stack().rename_axis(["a", "b"]).rename("d").reset_index().query(f"a {comparison} b")
    pairs = pairs.sample(frac=1, random_state=0).reset_index(drop=True)
    assert_tree_of(analyse(pairs, long=["a", "b", "d"], metric="precomputed"), D)


def test_sparse_matrix_needs_every_pair():
    D = make_distances(0).to_numpy()
    assert_tree_of(analyse(sparse.csr_array(D), metric="precomputed"), D)
    with pytest.raises(ValueError, match="not at distance 0"):
        analyse(sparse.csr_array(D * (D < 3)), metric="precomputed")


def test_square_table_of_observations_is_clustered():
    for seed in range(20):
        X = np.random.default_rng(seed).poisson(3, (5, 5))
        assert len(analyse(X, 2, method="single").labels) == 5


STANDARDISED = {"euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski"}


@pytest.mark.parametrize(
    "metric",
    [metric for metric in METRICS if not (metric.is_similarity or metric.is_precomputed)],
    ids=lambda metric: metric.name,
)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000), scale=st.sampled_from(["auto", "none"]))
def test_named_metric_gives_scipys_tree(metric, seed, scale):
    """The table has a constant column, a gross outlier and rows of very different magnitudes."""
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 0.5, (30, 8)) * rng.lognormal(0, 1, (30, 1))
    X[0] *= 50
    if metric.domain in (Domain.PRESENCE, Domain.CODES):
        X = (rng.random(X.shape) < 0.5).astype(float)
    X[:, 3] = 1
    result = analyse(
        pd.DataFrame(X).add_prefix("x"), 2, metric=metric.name, method="single", scale=scale
    )

    if metric.name in ("seuclidean", "mahalanobis"):  # undefined for a constant column
        X = np.delete(X, 3, axis=1)
    elif metric.name in STANDARDISED and scale == "auto":
        X = stats.zscore(np.delete(X, 3, axis=1))
    if metric.name == "spearman":
        distances = pdist(stats.rankdata(X, axis=1), "correlation")
    else:
        distances = pdist(X > 0 if metric.domain is Domain.PRESENCE else X, metric.name)
    assert_allclose(result.linkage[:, 2], hierarchy.single(distances)[:, 2], 1e-7, 1e-9)


def test_percent_identities_with_a_zero_diagonal_are_rejected():
    identities = (100 - make_distances(0, 15)) * (1 - np.eye(15))
    with pytest.raises(ValueError, match="values='similarities'"):
        analyse(identities, metric="precomputed")


@pytest.mark.parametrize("triangle", [np.tril, np.triu])
def test_triangle_padded_with_zeros_is_mirrored(triangle):
    D = make_distances(0).to_numpy()
    assert_tree_of(analyse(triangle(D), metric="precomputed"), D)
    assert_tree_of(analyse(triangle(100 - D), metric="precomputed"), D)


def test_covariance_matrix_is_rejected_as_observations():
    X = np.random.default_rng(0).normal(size=(20, 1)) * [1, 5, 9] + np.eye(20, 3)
    with pytest.raises(ValueError, match="holds pairwise"):
        analyse(pd.DataFrame(X, columns=list("abc")).cov())
