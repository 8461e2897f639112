"""The clusters that the default method must find, and those that it must not report."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from samples import make_answers, make_counts, make_groups
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, homogeneity_score

from coinclust import analyse

COUNT_TRANSFORMS = {
    "counts": lambda X: X,
    "halved": lambda X: X / 2,
    "log-normalised": lambda X: np.log1p(1e4 * X / X.sum(axis=1, keepdims=True)),
}


def add_random_columns(X, kind, column_count):
    shape = len(X), column_count
    rng = np.random.default_rng(1)
    values = rng.integers(2, size=shape) if kind == "binary" else rng.choice(list("abc"), shape)
    return pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(values).add_prefix("noise"))


@pytest.mark.parametrize("column_count", [2, 10])
@pytest.mark.parametrize("sizes", [[1000, 20], [400, 300, 300, 20]], ids=str)
def test_a_far_group_of_twenty_rows_is_a_cluster(sizes, column_count):
    X, truth = make_groups(sizes, column_count, distance=15)
    assert adjusted_rand_score(truth, analyse(X).labels) > 0.99


def test_a_group_of_three_rows_in_a_thousand_is_a_cluster():
    X, truth = make_groups([5000, 4970, 30], 8, distance=12)
    result = analyse(X)
    assert len(result.linkage) == len(X) - 1
    assert result.evidence.has_isolated_group
    assert adjusted_rand_score(truth, result.labels) > 0.99
    assert adjusted_rand_score(truth == 2, result.labels == result.labels[-1]) > 0.95


def test_sixty_clusters_are_found():
    X, truth = make_groups([25] * 60, 10)
    result = analyse(X)
    assert result.n_clusters == 60
    assert adjusted_rand_score(truth, result.labels) > 0.99


@pytest.mark.parametrize("row_count", [800, 3000])
@pytest.mark.parametrize("make", [make_moons, partial(make_circles, factor=0.5)])
def test_an_isolated_curve_is_one_cluster(make, row_count):
    X, truth = make(row_count, noise=0.04, random_state=0)
    assert adjusted_rand_score(truth, analyse(X).labels) == 1


@pytest.mark.parametrize("column_count", [3, 8])
def test_long_oblique_clusters_are_not_cut_across(column_count):
    rng = np.random.default_rng(0)
    truth = np.arange(600) % 3
    X = rng.normal(size=(600, column_count))
    X[:, 0] *= 6
    X[:, 1] += 9 * truth
    rotation, _ = np.linalg.qr(rng.normal(size=(column_count, column_count)))
    assert adjusted_rand_score(truth, analyse(X @ rotation).labels) > 0.95


def test_a_few_marker_columns_among_thousands_give_clusters():
    rng = np.random.default_rng(0)
    truth = np.arange(120) % 3
    X = rng.normal(size=(120, 2000))
    X[:, :21] += 4 * np.eye(3).repeat(7, axis=1)[truth]
    assert adjusted_rand_score(truth, analyse(X).labels) == 1


def test_two_touching_modes_among_many_directions_recur_in_held_out_rows():
    rng = np.random.default_rng(0)
    truth = np.arange(6000) % 2
    X = rng.normal(size=(6000, 40)) + 4 * truth[:, np.newaxis] / np.sqrt(40)
    result = analyse(X)
    assert result.evidence.is_replicated
    assert adjusted_rand_score(truth, result.labels) > 0.8


def test_one_curved_gradient_is_one_cluster():
    X, truth = make_moons(3000, noise=0.08, random_state=0)
    result = analyse(X[truth == 0])
    assert result.n_clusters == 1
    assert "continuum" in repr(result)


@pytest.mark.parametrize("transform", COUNT_TRANSFORMS)
@pytest.mark.parametrize("group_count", [1, 3])
@pytest.mark.parametrize(("column_count", "depth"), [(60, 200), (500, 400)])
def test_depth_is_no_cluster(column_count, depth, group_count, transform):
    X, truth = make_counts(180, column_count, depth, group_count)
    X[::2] = np.random.default_rng(1).binomial(X[::2], 0.2)  # a shallower batch
    result = analyse(COUNT_TRANSFORMS[transform](X))
    assert result.n_clusters == group_count
    assert adjusted_rand_score(truth, result.labels) > 0.95


@pytest.mark.parametrize("scale", ["auto", "hellinger"])
@pytest.mark.parametrize("start", [0, 50], ids=["nested", "disjoint"])
def test_communities_of_unequal_richness_are_clusters(start, scale):
    rng = np.random.default_rng(0)
    truth = np.arange(100) % 2
    profiles = np.zeros((2, 200))
    profiles[0, :50] = rng.dirichlet(np.ones(50))
    profiles[1, start:] = rng.dirichlet(np.ones(200 - start))
    X = rng.poisson(profiles[truth] * 5000 * rng.lognormal(0, 0.5, (100, 1)))
    assert adjusted_rand_score(truth, analyse(X, scale=scale).labels) == 1


@pytest.mark.parametrize("top_level", [1, 4], ids=["yes or no", "ratings"])
@pytest.mark.parametrize("column_count", [12, 30])
def test_low_and_high_answers_are_clusters(column_count, top_level):
    truth = np.arange(200) % 2
    probabilities = np.where(truth, 0.85, 0.15)[:, np.newaxis]
    X = np.random.default_rng(0).binomial(top_level, probabilities, (200, column_count))
    assert adjusted_rand_score(truth, analyse(X).labels) > 0.9


@pytest.mark.parametrize("kind", ["blocks", "categories", "mirrored"])
def test_a_symmetry_of_the_table_merges_no_clusters(kind):
    """Some permutation of the columns maps each cluster to another."""
    truth = np.arange(160) // 40
    half = make_groups([40, 40], 2)[0]
    table = {
        "blocks": np.eye(4).repeat(10, axis=1)[truth],
        "categories": pd.DataFrame(dict.fromkeys("xyz", np.array(list("abcd"))[truth])),
        "mirrored": np.vstack([half, half[:, ::-1]]),
    }[kind]
    assert adjusted_rand_score(truth, analyse(table).labels) == 1


def test_repeating_each_row_of_noise_creates_no_clusters():
    X = np.random.default_rng(0).normal(size=(200, 4))
    assert analyse(X.repeat(2, axis=0)).n_clusters == 1


@pytest.mark.parametrize(
    "edit", [lambda value: value + 0.5, lambda _: -1], ids=["half", "negative"]
)
@pytest.mark.parametrize("kind", ["counts", "measurements", "ratings"])
def test_one_edited_cell_changes_little(kind, edit):
    groups, truth = make_groups([50, 50, 50], 6, distance=6)
    X = {
        "counts": make_counts(150, 80, 100)[0].astype(float),
        "measurements": groups + 30,
        "ratings": np.rint(groups / 3 + 3).clip(1, 5),
    }[kind]
    before = analyse(X)
    X[7, 2] = edit(X[7, 2])
    after = analyse(X)
    assert after.samples.scale == before.samples.scale
    if kind == "ratings":  # the edit redraws the dither, which can divide a group between levels
        assert homogeneity_score(truth, after.labels) > 0.8
    else:
        assert after.n_clusters == before.n_clusters > 1
        assert adjusted_rand_score(before.labels, after.labels) > 0.9


@pytest.mark.parametrize("column_count", [1, 2, 5])
@pytest.mark.parametrize(
    ("kind", "categorical"), [("binary", None), ("text", None), ("text", "all")]
)
class TestRandomColumns:
    def test_they_erase_no_clusters(self, kind, categorical, column_count):
        X, truth = make_groups([100, 100, 100], 4, distance=8)
        result = analyse(add_random_columns(X, kind, column_count), categorical=categorical)
        assert adjusted_rand_score(truth, result.labels) > 0.95

    def test_they_create_no_clusters(self, kind, categorical, column_count):
        X = np.random.default_rng(0).normal(size=(300, 4))
        result = analyse(add_random_columns(X, kind, column_count), categorical=categorical)
        assert result.n_clusters == 1


@pytest.mark.parametrize("row_count", [150, 1500])
def test_a_categorical_table_has_clusters_only_if_its_columns_are_associated(row_count):
    answers, truth = make_answers(row_count, 10, fidelity=0.75)
    assert adjusted_rand_score(truth, analyse(answers).labels) > 0.9
    assert analyse(make_answers(row_count, 10, fidelity=0)[0]).n_clusters == 1


def test_categorical_columns_join_if_only_they_show_clusters():
    answers, truth = make_answers(150, 10, fidelity=0.8)
    table = answers.join(
        pd.DataFrame(np.random.default_rng(0).normal(size=(150, 2)), None, ["x", "y"])
    )
    result = analyse(table)
    assert list(result.samples.table.categories) == list(answers)
    assert adjusted_rand_score(truth, result.labels) > 0.9
    assert any("joined the features" in note for note in result.notes)
    for options in {"categorical": "none"}, {"columns": ["x", "y"]}, {"method": "ward"}:
        assert analyse(table, **options).samples.table.features == ["x", "y"]


def test_categorical_columns_do_not_join_numeric_ones_that_show_clusters():
    X, truth = make_groups([50, 50, 50], 2)
    table = make_answers(150, 10, fidelity=0.8)[0].join(pd.DataFrame(X, columns=["x", "y"]))
    result = analyse(table)
    assert result.samples.table.features == ["x", "y"]
    assert adjusted_rand_score(truth, result.labels) == 1


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_a_named_method_is_tested_on_its_own_scale(metric):
    """Standardising would hide the one informative column among 60 columns of small noise."""
    truth = np.arange(120) % 2
    X = np.random.default_rng(0).normal(0, 0.01, (120, 61))
    X[:, 0] = np.random.default_rng(1).normal(7 * truth)
    result = analyse(X, method="average", metric=metric, scale="none")
    assert result.evidence.has_clusters
    assert adjusted_rand_score(truth, result.labels) > 0.95


def test_a_named_method_may_cluster_by_row_totals():
    """The default's scale would remove the totals, which are the only difference."""
    truth = np.arange(120) % 2
    X = np.random.default_rng(0).poisson(np.outer(1 + 9 * truth, np.linspace(0.2, 3, 50)))
    result = analyse(X, method="ward", scale="none")
    assert adjusted_rand_score(truth, result.labels) == 1
