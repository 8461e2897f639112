"""A shuffled pandas argument must give the result of plain arrays in matching order."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal, assert_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist

import coinclust
from coinclust.core.plots import render_figure

ROW_COUNT = 12
INDEXES = {
    "strings": pd.Index([f"s{row}" for row in range(ROW_COUNT)]),
    "default": pd.RangeIndex(ROW_COUNT),
    "dates": pd.date_range("2020-01-01", periods=ROW_COUNT),
    "multi": pd.MultiIndex.from_product([list("abc"), range(4)]),
    "categorical": pd.CategoricalIndex(list("abcdefghijkl")),
}


@pytest.fixture(params=INDEXES)
def X(request):
    values = np.random.default_rng(0).lognormal(size=(ROW_COUNT, 3))
    return pd.DataFrame(values, INDEXES[request.param], list("uvw"))


@pytest.fixture
def labels(X):
    return pd.Series(np.repeat([0, 1, 2], [3, 4, 5]), X.index)


def shuffle(values, axis=0):
    return values.take(np.roll(np.arange(values.shape[axis]), 2), axis=axis)


@pytest.mark.parametrize("name", ["agreement", "alpha", "chi_index", "variation_of_information"])
def test_partitions_are_aligned(labels, name):
    score = getattr(coinclust, name)
    expected = score(labels.to_numpy(), labels.to_numpy())
    assert score(labels, shuffle(labels)) == expected
    assert score(labels.to_frame("truth"), shuffle(labels).to_frame("found")) == expected


def test_stacks_are_aligned_on_both_axes(labels):
    stack = pd.DataFrame({"a": labels, "b": labels % 2, "c": labels // 2}).T
    assert_array_equal(coinclust.alpha(stack, shuffle(shuffle(stack), axis=1)), 1)


@pytest.mark.parametrize("name", ["separation", "stability", "aucc"])
def test_labels_and_precomputed_columns_are_aligned_to_rows(X, labels, name):
    score = getattr(coinclust, name)
    D = pd.DataFrame(cdist(X, X), X.index, X.index)
    for table, given, metric in (X, X, "euclidean"), (D, shuffle(D, axis=1), "precomputed"):
        expected = score(table.to_numpy(), labels.to_numpy(), metric=metric)
        assert_equal(score(given, shuffle(labels), metric=metric), expected)


def test_features_are_aligned(X):
    assert_array_equal(coinclust.similarity(X, shuffle(X, axis=1)), coinclust.similarity(X, X + 0))
    for table in X, X.set_axis([7, 8, 9], axis=1):
        model = coinclust.SimilarityClustering(4).fit(table)
        assert_array_equal(model.predict(shuffle(table, axis=1)), model.predict(table))


def test_precomputed_data_frame_matches_scipy(X):
    D = pd.DataFrame(cdist(X, X), X.index, X.index)
    expected = hierarchy.linkage(pdist(X), "average")
    np.testing.assert_allclose(coinclust.linkage(shuffle(D, 1), metric="precomputed"), expected)
    model = coinclust.SimilarityClustering(3, metric="precomputed").fit(shuffle(D, 1))
    np.testing.assert_allclose(model.linkage_, expected)
    assert_array_equal(model.predict(D.iloc[:, ::-1]), model.predict(D))


def test_integer_ids_match_their_text_in_a_header():
    D = pd.DataFrame([[5, 0, 1], [4, 1, 0], [0, 5, 4]], [10, 20, 30], ["30", "10", "20"])
    assert_array_equal(coinclust.linkage(D, "single", "precomputed")[:, 2], [1, 4])


def test_plots_are_aligned(X, labels):
    Z = coinclust.linkage(X)
    names = pd.Series(list("ABCDEFGHIJKL"), X.index)

    def draw_heatmap(labels, names, annotations):
        options = {"names": names, "annotations": annotations, "figure": Figure((5, 4))}
        return render_figure(coinclust.heatmap(X, Z, labels, **options), "png", 40)

    expected = draw_heatmap(labels.to_numpy(), list(names), {"a": list(X.u), "b": list(names)})
    for annotations in (
        {"a": shuffle(X.u), "b": list(names)},
        {"a": shuffle(X.u), "b": names[::-1]},
        shuffle(pd.DataFrame({"a": X.u, "b": names})),
    ):
        assert draw_heatmap(shuffle(labels), shuffle(names), annotations) == expected
    ax = coinclust.dendrogram(Z, labels, names=shuffle(names), ax=Figure().subplots())
    ticks = [text.get_text() for text in ax.get_xticklabels()]
    assert ticks == list(names.iloc[hierarchy.leaves_list(Z)])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("abc", "abd", "'c' is in only one"),
        ("abc", "xyz", "'a' is in only one"),
        ("ab", "abc", "'c' is in only one"),
        ([0, 2, 3], [0, 1, 2], "3.* is in only one"),
        ("aab", "aba", "'a' is duplicated"),
        ("aab", "ab", "'a' is duplicated"),
    ],
)
def test_mismatched_indexes_raise(first, second, message):
    with pytest.raises(ValueError, match=rf"{message}.*labels\.to_numpy"):
        coinclust.alpha(pd.Series(0, list(first)), pd.Series(0, list(second)))


def test_equal_or_default_indexes_are_matched_by_position():
    truth = pd.Series([0, 1, 1], list("aab"))
    assert coinclust.alpha(truth, truth + 1) == coinclust.alpha(truth, pd.Series([5, 6, 6])) == 1


def test_arrays_do_not_import_pandas():
    code = "import sys, coinclust; coinclust.alpha([0, 1], [1, 0]); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
