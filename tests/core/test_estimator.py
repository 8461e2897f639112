import numpy as np
import oracles
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from coinclust import SimilarityClustering, cut, linkage


@parametrize_with_checks([SimilarityClustering(), SimilarityClustering(method="ward")])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_accepts_a_data_frame():
    X = load_wine(as_frame=True).data
    pipeline = make_pipeline(StandardScaler(), SimilarityClustering(3)).set_output(
        transform="pandas"
    )
    assert_array_equal(pipeline.fit_predict(X), cut(linkage(scale(X)), 3))
    assert list(pipeline[-1].feature_names_in_) == list(X)
    assert pipeline[-1].linkage_.shape == (177, 4)


@pytest.mark.parametrize(
    ("method", "reduce"), [("average", np.mean), ("single", np.min), ("complete", np.max)]
)
def test_predict_follows_the_linkage(method, reduce):
    both = np.random.default_rng(0).lognormal(size=(150, 3))
    model = SimilarityClustering(3, method=method, min_size=2).fit(both[:100])
    D = oracles.dissimilarities(both, "coincidence")[100:, :100]
    expected = np.argmin([reduce(D[:, model.labels_ == k], axis=1) for k in range(3)], axis=0)
    assert_array_equal(model.predict(both[100:]), expected)


def test_ward_predict_minimises_the_added_variance():
    X, new = np.split(np.random.default_rng(1).lognormal(size=(90, 2)), [30])
    model = SimilarityClustering(4, method="ward").fit(X)

    def sum_squares(rows):
        return ((rows - rows.mean(axis=0)) ** 2).sum()

    groups = [X[model.labels_ == k] for k in range(4)]
    added = [
        [sum_squares(np.vstack([group, row])) - sum_squares(group) for group in groups]
        for row in new
    ]
    assert_array_equal(model.predict(new), np.argmin(added, axis=1))


def test_precomputed_predict_matches_the_named_metric():
    X, new = np.split(np.random.default_rng(2).normal(size=(60, 2)), [40])
    direct = SimilarityClustering(3, metric="cityblock").fit(X).predict(new)
    model = SimilarityClustering(3, metric="precomputed").fit(cdist(X, X, "cityblock"))
    assert_array_equal(model.predict(cdist(new, X, "cityblock")), direct)


def test_cuts_by_height_or_by_support():
    X = [[1], [1.1], [10], [11], [100], [110]]
    assert SimilarityClustering(None).fit(X).n_clusters_ == 3
    assert SimilarityClustering(None, height=0.01).fit(X).n_clusters_ == 6
    with pytest.raises(ValueError, match="n_clusters=None"):
        SimilarityClustering(height=0.5).fit(X)


@pytest.mark.parametrize("scale", [1e-200, 1e160])
def test_ward_predict_is_scale_invariant(scale):
    X, new = np.split(np.random.default_rng(3).normal(size=(80, 2)), [40])
    plain, scaled = (SimilarityClustering(4, method="ward").fit(X * unit) for unit in (1, scale))
    assert_array_equal(scaled.predict(new * scale), plain.predict(new))


def test_predict_error_reports_the_input_row_index():
    X = np.random.default_rng(0).lognormal(size=(20_000, 3))
    model = SimilarityClustering(2, metric="cosine").fit(X[:50])
    X[15_000] = 0
    with pytest.raises(ValueError, match="all zero: 15000, counting from 0"):
        model.predict(X)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
def test_predict_rejects_a_row_that_would_merge_above_the_height(method, metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 2)) * 0.01 + np.repeat([[0, 0], [100, 0]], 10, axis=0)
    new = rng.uniform(-4, 4, (60, 2))
    new = new[np.hypot(*new.T) > 0.5]
    heights = np.array([hierarchy.linkage([*X[:10], row], method)[-1, 2] for row in new])
    if metric == "precomputed":
        X, new = cdist(X, X), cdist(new, X)
    model = SimilarityClustering(None, method=method, metric=metric, height=3).fit(X)
    assert 0 < np.mean(heights > 3) < 1
    assert_array_equal(model.predict(new), np.where(heights > 3, -1, 0))


def test_non_euclidean_ward_predict_minimises_the_merge_cost():
    X = np.random.default_rng(0).lognormal(size=(60, 5))
    model = SimilarityClustering(4, method="ward", metric="braycurtis").fit(X[:40])
    squares = squareform(pdist(X, "braycurtis")) ** 2
    costs = []
    for members in (np.flatnonzero(model.labels_ == label) for label in range(4)):
        deviations = (
            squares[40:, members].mean(axis=1) - squares[np.ix_(members, members)].mean() / 2
        )
        costs.append(deviations * len(members) / (len(members) + 1))
    assert_array_equal(model.predict(X[40:]), np.argmin(costs, axis=0))
