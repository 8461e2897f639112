import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial import distance
from scipy.stats import spearmanr

from coinclust import linkage, similarity
from coinclust.core import make_tree_settings
from coinclust.core.dissimilarity import compute_dissimilarities
from coinclust.core.metrics import METRICS, Domain, find_metric, is_precomputed_name

SCIPY_METRICS = [
    metric for metric in METRICS if not (metric.is_similarity or metric.is_precomputed)
]
OBSERVATION_METRICS = [metric for metric in METRICS if not metric.is_precomputed]


def make_valid_rows(metric):
    rng = np.random.default_rng(0)
    if metric.domain is Domain.PRESENCE or metric.name == "jaccard":
        return rng.integers(0, 2, (40, 30)).astype(float)
    return rng.lognormal(size=(40, 5))


@pytest.mark.parametrize(
    "name", [name for metric in SCIPY_METRICS for name in (metric.name, *metric.aliases)]
)
def test_names_and_aliases_match_scipy(name):
    X = make_valid_rows(find_metric(name))
    if name == "spearman":
        expected = distance.squareform(1 - spearmanr(X, axis=1).statistic, checks=False)
    else:
        expected = distance.pdist(X, name.replace("manhattan", "cityblock"))
    actual = compute_dissimilarities(X, X, make_tree_settings(metric=name.upper()))
    assert_allclose(distance.squareform(actual, checks=False), expected, atol=1e-14)
    # Single linkage's heights do not depend on how ties break.
    heights = hierarchy.linkage(expected, "single")[:, 2]
    assert_allclose(linkage(X, "single", metric=name)[:, 2], heights, atol=1e-14)


def test_every_scipy_alias_is_registered():
    for name, scipy_metric in distance._METRIC_ALIAS.items():
        assert find_metric(name).name == scipy_metric.canonical_name


def test_metric_names_are_unique():
    names = [name for metric in METRICS for name in (metric.name, *metric.aliases)]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("metric", OBSERVATION_METRICS, ids=lambda metric: metric.name)
@pytest.mark.parametrize("parameter", ["strictness", "delta"])
def test_parameter_changes_the_tree_or_raises(metric, parameter):
    X = make_valid_rows(metric)
    options = {"metric": metric.name, parameter: 2.0}
    if parameter in metric.parameters:
        assert not np.array_equal(linkage(X, metric=metric.name), linkage(X, **options))
    else:
        with pytest.raises(ValueError, match="has no effect"):
            linkage(X, **options)


@pytest.mark.parametrize("name", ["seuclidean", "se", "mahalanobis", "mah"])
def test_fitted_metric_is_independent_of_new_rows(name):
    X, new = np.split(np.random.default_rng(1).normal(size=(40, 3)), [30])
    full_batch = compute_dissimilarities(new, X, make_tree_settings(metric=name))
    assert_array_equal(
        compute_dissimilarities(new[:1], X, make_tree_settings(metric=name)), full_batch[:1]
    )


def test_similarity_rejects_distance_metrics():
    with pytest.raises(ValueError, match="interiority, uniform, not 'euclidean'"):
        similarity([[1]], metric="euclidean")


def test_is_precomputed_name_accepts_any_value():
    options = ["precomputed", "Precomputed", "cosine", "unknown", None, []]
    assert [option for option in options if is_precomputed_name(option)] == options[:2]
