import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency, entropy
from sklearn.metrics import mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from coinclust import agreement, alpha, chi_index, variation_of_information


def test_alpha_matches_known_value_for_any_label_type():
    for truth in ([0, 0, 0, 1, 1], list("aaabb"), [1, 1, 1, "1", "1"], [0.5] * 3 + [2**62] * 2):
        assert alpha(truth, [0, 0, 1, 1, 1]) == 9 / 17


def test_alpha_accepts_column_vectors():
    assert alpha(pd.DataFrame([0, 0, 0, 1, 1]), pd.DataFrame([0, 0, 1, 1, 1])) == 9 / 17


def test_alpha_does_not_overflow():
    n = 200_000
    assert alpha(np.zeros(n, np.int8), np.arange(n, dtype=np.int32) % 2) == 0.5


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ([0, 1], "shape"),
        ([0, np.nan, 1], "row 1"),
        (pd.array(["a", "b", None]), "row 2"),
        ([], "one label"),
    ],
)
def test_alpha_rejects_invalid_labels(truth, message):
    with pytest.raises(ValueError, match=message):
        alpha(truth, [0, 1, 1])


def make_correlated_labels(classes, clusters):
    rng = np.random.default_rng(0)
    truth = rng.binomial(classes - 1, 0.3, 200)
    labels = np.where(rng.random(200) < 0.6, truth % clusters, rng.integers(clusters, size=200))
    return 3 * truth, 2 * labels - 1  # labels that are not consecutive


def compute_reference_chi_index(truth, labels):
    counts = contingency_matrix(truth, labels)
    normalised = []
    for table in (counts, counts.T):
        percentages = 100 * table / table.sum(axis=1, keepdims=True)
        maximum = 100 * len(table) * (min(table.shape) - 1)
        normalised.append(chi2_contingency(percentages, correction=False).statistic / maximum)
    a, b = normalised
    return a + b - abs(a - b)


@pytest.mark.parametrize("shape", [(2, 2), (3, 7), (6, 2), (5, 5)])
def test_chi_index_and_variation_match_their_definitions(shape):
    truth, labels = make_correlated_labels(*shape)
    entropies = sum(entropy(np.unique(part, return_counts=True)[1]) for part in (truth, labels))
    variation = entropies - 2 * mutual_info_score(truth, labels)
    assert variation_of_information(truth, labels) == pytest.approx(variation)
    assert chi_index(truth, labels) == pytest.approx(compute_reference_chi_index(truth, labels))
    scores = agreement(truth, labels)
    assert scores["variation_of_information"] == variation_of_information(truth, labels)
    assert scores["chi_index"] == chi_index(truth, labels)


def test_scores_of_identical_and_single_cluster_partitions():
    assert variation_of_information([0, 0, 1, 2], list("bbca")) == 0
    assert chi_index([0, 0, 1, 2], list("bbca")) == 2
    assert chi_index([0, 0, 1, 2], [5] * 4) == 0


@pytest.mark.parametrize("score", [chi_index, variation_of_information])
def test_memory_is_linear_and_unequal_lengths_raise(score):
    rows = np.arange(100_000)
    tracemalloc.start()
    score(rows, rows // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(rows)
    with pytest.raises(ValueError, match=r"shape \(3,\) and labels \(2,\)"):
        score([0, 1, 1], [0, 1])


def test_agreement_matches_known_values():
    # Of the 10 pairs, 2 are together in both, 2 only in the truth and 2 only in the labels.
    scores = agreement([0, 0, 0, 1, 1], [0, 0, 1, 1, 1])
    information = 0.8 * np.log(5 / 3) + 0.2 * np.log(5 / 9)
    entropy = -0.6 * np.log(0.6) - 0.4 * np.log(0.4)
    assert_allclose(
        list(scores.values()),
        [
            *(9 / 17, 0.8, 0.6, 1 / 6, 0.5, 1 / 3, 0.5, 0.5),
            *(information, information / entropy, 1, 2 * (entropy - information)),
        ],
    )
