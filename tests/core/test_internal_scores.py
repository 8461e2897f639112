import tracemalloc

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from samples import blobs
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics
from sklearn.metrics import roc_auc_score

from coinclust import (
    agreement,
    aucc,
    cut,
    hopkins,
    linkage,
    separation,
    stability,
)


def test_separation_matches_known_values():
    X, labels = np.array([[0.0], [1], [5], [7], [99]]), np.array([0, 0, 1, 1, -1])
    scores = separation(X, labels, metric="euclidean")
    assert_allclose(scores[:3], [metrics.silhouette_score(X[:4], labels[:4]), 4 / 2, 1.5 / 5.5])
    assert scores.sample_size is None
    assert np.isnan(separation(X, [0] * 5).silhouette)


def test_large_input_uses_bounded_memory_and_reports_sample_size():
    X, labels = blobs(3, 200_000)
    tracemalloc.start()
    sampled = separation(X, labels).sample_size
    hopkins(X)
    agreement(np.arange(len(X)), np.arange(len(X)) // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sampled == 3000
    assert peak < 400e6


def test_hopkins_distinguishes_uniform_from_aggregated_data():
    assert hopkins(np.random.default_rng(0).random((3000, 2))) == pytest.approx(0.5, abs=0.08)
    assert hopkins(blobs(3)[0]) > 0.95
    assert hopkins(np.random.default_rng(0).normal(size=(50, 3000))) == pytest.approx(1)


def test_stability_distinguishes_true_from_arbitrary_clusters():
    X, _ = blobs(3)
    Z = linkage(X)
    assert stability(X, cut(Z, 3), n_resamples=20).tolist() == [1, 1, 1]
    assert stability(X, cut(Z, 3) + 1, n_resamples=20)[1:].tolist() == [1, 1, 1]
    assert stability(X, cut(Z, 12), n_resamples=20).mean() < 0.7


def test_davies_bouldin_ignores_translation_and_noise_rows():
    X, labels = blobs(3)
    expected = metrics.davies_bouldin_score(X, labels)
    assert separation(X + 1.7e9, labels).davies_bouldin == pytest.approx(expected, rel=1e-5)
    with_outlier = np.vstack([X, [99999999] * 3])
    assert separation(with_outlier, [*labels, -1]).davies_bouldin == pytest.approx(expected)


def test_outlier_stability_equals_its_sampling_probability():
    X, labels = blobs(2, 60)
    X[0], labels[0] = -100, 2
    assert stability(X, labels, n_resamples=300)[2] == pytest.approx(1 - np.exp(-1), abs=0.08)


def make_overlapping_clusters(n):
    labels = np.arange(n) % 3
    return np.random.default_rng(0).normal(size=(n, 3)) + np.eye(3)[labels], labels


def compute_reference_aucc(distances, labels):
    return roc_auc_score(pdist(labels[:, None]) == 0, -distances)


def test_aucc_equals_the_roc_auc_of_all_pairs():
    X, labels = make_overlapping_clusters(60)
    D = 1 - oracles.similarities(X, strictness=2, delta=0.1)
    expected = compute_reference_aucc(squareform(D, checks=False), labels)
    assert aucc(X, labels, strictness=2, delta=0.1) == pytest.approx(expected)


def test_aucc_counts_ties_as_half_for_every_input_type():
    X, labels = make_overlapping_clusters(60)
    X = X.round()
    distances = pdist(X, "cityblock")
    expected = pytest.approx(compute_reference_aucc(distances, labels))
    assert aucc(X, labels, metric="cityblock") == expected
    assert aucc(csr_array(X), labels, metric="cityblock") == expected
    assert aucc(distances, labels, metric="precomputed") == expected


def test_aucc_excludes_noise_and_is_nan_for_trivial_partitions():
    X, labels = make_overlapping_clusters(30)
    assert aucc(X, np.where(np.arange(30) < 5, -1, labels)) == aucc(X[5:], labels[5:])
    assert np.isnan(aucc(X, [0] * 30))
    assert np.isnan(aucc(X, np.arange(30)))


def test_aucc_error_reports_the_input_row_index():
    X, labels = make_overlapping_clusters(30)
    labels[:5] = -1
    X[17] = 0
    with pytest.raises(ValueError, match="17"):
        aucc(X, labels, metric="cosine")


def test_aucc_samples_large_input_in_bounded_memory():
    X, labels = make_overlapping_clusters(200_000)
    expected = compute_reference_aucc(pdist(X[:1000]), labels[:1000])
    tracemalloc.start()
    score = aucc(X, labels, metric="euclidean")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == pytest.approx(expected, abs=0.02)
    assert peak < 250e6
