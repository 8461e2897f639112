import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from coinclust import linkage, similarity
from coinclust.core.metrics import find_metric, select_metric_parameters

values = st.one_of(st.integers(-3, 3).map(float), st.floats(1e-6, 1e6), st.floats(-1e6, -1e-6))
tables = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=13), elements=values)
indices = st.sampled_from(oracles.INDICES)


@pytest.mark.parametrize(
    ("x", "y", "metric", "expected"),
    [
        ((3, 1, 4), (2, 2, 1), "multiset_jaccard", 4 / 9),
        ((3, 1, 4), (2, 2, 1), "interiority", 4 / 5),
        ((3, 1, 4), (2, 2, 1), "coincidence", 16 / 45),
        ((1.3, -2.2, -3), (2.1, 2, -2), "multiset_jaccard", 3.3 / 9.3),
        ((1.3, -2.2, -3), (2.1, 2, -2), "interiority", 3.3 / 6.1),
        ((2, 1), (3, -1), "coincidence", 4 / 15),
        ((0, 0), (0, 0), "coincidence", 1),
        ((0, 0), (1, 2), "coincidence", 0),
        ((0, 0), (1, 2), "interiority", 1),
        ((1e308, 1e308), (1e308, 5e307), "coincidence", 0.75),
        ((1e308, 1e308), (-1e308, -1e308), "uniform", 0),
        ((4e-323, 4e-323), (4e-323, 2e-323), "coincidence", 0.75),
        ((1e-200, 1e-200), (1e-200, 5e-201), "coincidence", 0.75),
        ((1e20, 0), (1, 0), "coincidence", 1e-20),
    ],
)
def test_similarity_matches_known_values(x, y, metric, expected):
    assert_allclose(similarity([x], [y], metric=metric), expected, rtol=1e-14)


@given(tables, indices, st.sampled_from([0.5, 1, 2, 3, 13, 20]), st.sampled_from([0, 0.1, 7]))
def test_matches_the_definition_and_is_a_similarity(X, metric, strictness, delta):
    S = similarity(
        X, metric=metric, **select_metric_parameters(find_metric(metric), strictness, delta)
    )
    assert_allclose(S, oracles.similarities(X, metric, strictness, delta), rtol=1e-12, atol=1e-250)
    assert_array_equal(S, S.T)
    assert_array_equal(S.diagonal(), 1)
    assert ((S >= 0) & (S <= 1)).all()


@given(tables, st.sampled_from(oracles.INDICES[:3]), st.sampled_from([1e-250, 0.3, -1, 1e250]))
def test_proportional_indices_ignore_scale(X, metric, factor):
    assert_allclose(similarity(X * factor, metric=metric), similarity(X, metric=metric), atol=1e-13)


def test_jaccard_follows_from_bray_curtis_across_chunks_and_threads():
    X, Y = np.split(np.random.default_rng(0).lognormal(size=(1500, 7)), [901])
    B = cdist(X, Y, "braycurtis")
    assert_allclose(1 - similarity(X, Y, metric="multiset_jaccard"), 2 * B / (1 + B))


def test_uint8_input_does_not_overflow():
    X = np.array([[200, 100], [100, 200]], np.uint8)
    assert similarity(X, metric="uniform")[0, 1] == 1 / 201
    assert similarity(X)[0, 1] == pytest.approx(1 / 3)


@pytest.mark.parametrize("function", [similarity, linkage])
@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.asfortranarray,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: X.astype(">f8"),
        np.ndarray.tolist,
    ],
)
def test_every_array_type_matches_float64(function, convert):
    X = np.random.default_rng(1).integers(-99, 99, (30, 3)) / 4
    assert_array_equal(function(convert(X)), function(X))


@pytest.mark.parametrize("function", [similarity, linkage])
@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1, 2], [3, np.nan]], {}, "NaN at row 1, column 1"),
        ([[1, -np.inf], [3, 4]], {}, "infinity at row 0, column 1"),
        (pd.DataFrame({"a": [1, 2], "b": pd.array([None, 1])}), {}, r"row 0, column 1 \('b'\)"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), {}, "row 1, column 0"),
        (np.empty((0, 2)), {}, "empty"),
        ([1, 2, 3], {}, "reshape"),
        ([[1, 2], [3]], {}, "rectangular"),
        ([["a", "b"]], {}, "real numbers"),
        ([[1j, 2]], {}, "real numbers"),
        ([[1]], {"strictness": 0}, "strictness"),
        ([[1]], {"strictness": np.nan}, "strictness"),
        ([[1]], {"delta": -1}, "delta"),
        ([[2]], {"metric": "jaccard"}, "ambiguous"),
        ([[1]], {"metric": "coincidense"}, "one of coincidence"),
        ([[1]], {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_input_raises(function, X, options, message):
    with pytest.raises(ValueError, match=message):
        function(X, **options)


def test_different_column_counts_raise():
    with pytest.raises(ValueError, match="2 columns and Y has 1"):
        similarity([[1, 2]], [[1]])


def test_matrix_larger_than_memory_raises():
    with pytest.raises(ValueError, match=r"requires 32,000\.0 GB"):
        similarity(np.ones((2_000_000, 1)))
