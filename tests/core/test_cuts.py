import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs
from scipy.cluster.hierarchy import cut_tree, fcluster, leaves_list

from coinclust import (
    alpha,
    cut,
    homogeneity,
    linkage,
    suggest_clusters,
)
from coinclust.core.trees import compute_leaf_order

EXAMPLE_TREE = [[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 5, 4]]
trees = st.builds(
    lambda seed, n: linkage(np.random.default_rng(seed).lognormal(size=(n, 2))),
    st.integers(0, 999),
    st.integers(3, 60),
)


@given(trees, st.data())
def test_cuts_leaf_order_and_homogeneity_match_references(Z, data):
    k, height = data.draw(st.integers(1, len(Z))), data.draw(st.sampled_from(Z[:, 2].tolist()))
    assert oracles.alpha(cut(Z, k), cut_tree(Z, k)[:, 0]) == 1
    assert oracles.alpha(cut(Z, height=height), fcluster(Z, height, "distance")) == 1
    assert_array_equal(compute_leaf_order(Z), leaves_list(Z))
    assert homogeneity(Z) == pytest.approx(oracles.homogeneity(Z))


def test_tied_cuts_have_exactly_k_nested_clusters():
    Z = linkage([[1], [2], [10], [20], [100], [200]])
    for k in range(1, 7):
        assert list(dict.fromkeys(cut(Z, k))) == list(range(k))
        assert len(set(zip(cut(Z, max(k - 1, 1)), cut(Z, k), strict=True))) == k


@given(trees, st.integers(1, 5), st.integers(2, 8))
def test_min_size_takes_the_first_cut_with_enough_large_clusters(Z, k, min_size):
    for plain in (cut(Z, count) for count in range(1, len(Z) + 2)):
        large = np.bincount(plain) >= min_size
        if large.sum() == k:
            assert_array_equal(
                cut(Z, k, min_size=min_size), np.where(large, large.cumsum() - 1, -1)[plain]
            )
            return
    with pytest.raises(ValueError, match="no cut has"):
        cut(Z, min(k, len(Z) + 1), min_size=min_size)


@pytest.mark.parametrize(
    ("Z", "options", "message"),
    [
        *((EXAMPLE_TREE, {"n_clusters": k}, "from 1 to 4") for k in (0, 5, 2.5, True)),
        (EXAMPLE_TREE, {}, "either"),
        (EXAMPLE_TREE, {"n_clusters": 2, "height": 1}, "either"),
        (EXAMPLE_TREE, {"height": np.nan}, "height"),
        (EXAMPLE_TREE, {"n_clusters": 2, "min_size": 0}, "min_size"),
        ([[0, 1, 1]], {"n_clusters": 1}, "shape"),
        ([[0, 1, 1, 2], [2, 3, 2, 2]], {"n_clusters": 1}, "last column"),
        ([[0, 0, 1, 2]], {"n_clusters": 1}, "merge once"),
        ([[0, 3, 1, 2], [1, 2, 1, 3]], {"n_clusters": 1}, "merge once"),
    ],
)
def test_invalid_cut_arguments_raise(Z, options, message):
    with pytest.raises(ValueError, match=message):
        cut(Z, **options)


def test_stacked_results_match_individual_results():
    rng = np.random.default_rng(0)
    Z, truth = linkage(rng.normal(size=(9, 30, 2))), rng.integers(3, size=(9, 30))
    labels = cut(Z, 3, min_size=2)
    assert_array_equal(labels, [cut(one, 3, min_size=2) for one in Z])
    assert_allclose(homogeneity(Z), list(map(homogeneity, Z)))
    assert_allclose(alpha(truth, labels), list(map(oracles.alpha, truth, labels, strict=True)))


@pytest.mark.parametrize("method", ["average", "ward"])
@pytest.mark.parametrize("k", [2, 3, 7])
def test_suggestion_finds_blobs_despite_an_outlier(method, k):
    X, _ = blobs(k)
    assert suggest_clusters(linkage(X, method))[0].n_clusters == k
    X[0] = 1e4
    assert suggest_clusters(linkage(X, method))[0].n_clusters == k + 1
    assert suggest_clusters(linkage(X, method), min_size=2)[0].n_clusters == k
