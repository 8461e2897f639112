import numpy as np
import pandas as pd
import pytest
from scipy import stats

from coinclust.analysis import associations as module
from coinclust.analysis.associations import compute_associations


def make_labels(cluster_sizes):
    return np.repeat(np.arange(len(cluster_sizes)), cluster_sizes)


def compute_p_values(variables, labels):
    return compute_associations(pd.DataFrame(variables), labels).set_index("variable")["p"]


def test_a_flag_has_the_exact_p_value_as_a_number_and_as_text():
    flag = np.isin(np.arange(100), [0, 60, 99])
    variables = {"number": flag.astype(float), "text": np.where(flag, "yes", "no")}
    p = compute_p_values(variables, make_labels([49, 49, 2]))
    assert p["number"] == p["text"]
    # The tables that are at most as probable have a flagged row in the smallest cluster.
    assert p["text"] == pytest.approx(stats.hypergeom.sf(0, 100, 3, 2), abs=0.008)


@pytest.mark.parametrize("values", [[1, 2, 3, 5, 4, 6, 8, 7, 9], [0, 0, 0, 1, 0, 1, 1, 0, 5]])
def test_a_small_sample_matches_the_exhaustive_permutation_test(values):
    groups = np.split(np.array(values, float), [4, 7])
    exact = stats.permutation_test(
        groups,
        lambda *samples: stats.kruskal(*samples).statistic,
        n_resamples=np.inf,
        alternative="greater",
    )
    table = compute_associations(pd.DataFrame({"v": values}, dtype=float), make_labels([4, 3, 2]))
    assert table["p"][0] == pytest.approx(exact.pvalue, abs=4 * np.sqrt(exact.pvalue / 9999))
    assert table["effect"][0] == pytest.approx(exact.statistic / 8)


def test_large_counts_match_scipy_asymptotic_p_values():
    rng = np.random.default_rng(0)
    labels = make_labels([100, 150, 200])
    number, text = rng.poisson(2, 450).astype(float), rng.choice(list("abc"), 450)
    p = compute_p_values({"number": number, "text": text}, labels)
    assert p["number"] == pytest.approx(stats.kruskal(*np.split(number, [100, 250])).pvalue)
    assert p["text"] == pytest.approx(stats.chi2_contingency(pd.crosstab(text, labels)).pvalue)


VALUES = {
    "continuous": lambda n: np.arange(n, dtype=float),
    "zero-inflated": lambda n: np.maximum(np.arange(n) - int(0.96 * n), 0).astype(float),
    "rare flag": lambda n: (np.arange(n) < 0.03 * n).astype(float),
    "balanced flag": lambda n: np.arange(n) % 2.0,
    "rare classes": lambda n: np.digitize(np.arange(n) / n, [0.01, 0.04, 0.5]).astype(str),
}


def simulate_p_values(monkeypatch, kind, cluster_sizes, trial_count):
    """Return the p-values of independent permutations of one variable."""
    # Permutations have equal margins and therefore equal random tables, so those are drawn once.
    cache = {}
    original = stats.random_table

    class CachedDistribution:
        def __init__(self, rows, columns, seed):
            self.key, self.batch = (*rows, None, *columns, seed), 0
            self.arguments = rows, columns

        def rvs(self, size):
            assert not self.batch, "the cache holds only the first batch"
            self.batch += 1
            if self.key not in cache:
                cache[self.key] = original(*self.arguments, seed=self.key[-1]).rvs(size)
            return cache[self.key]

    monkeypatch.setattr(stats, "random_table", CachedDistribution)
    monkeypatch.setattr(module, "_INITIAL_RESAMPLE_RANGE", (200, 1000))
    monkeypatch.setattr(module, "_ADJUSTED_RESOLUTION", np.inf)  # no further resampling
    labels = make_labels(cluster_sizes)
    trials = np.tile(VALUES[kind](len(labels)), (trial_count, 1))
    return compute_p_values(np.random.default_rng(0).permuted(trials, axis=1).T, labels)


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("cluster_sizes", [(250, 250, 250, 249, 1), (49, 49, 2), (32, 32)], ids=str)
def test_the_level_holds_under_independence(monkeypatch, kind, cluster_sizes):
    trial_count = 1000
    p = simulate_p_values(monkeypatch, kind, cluster_sizes, trial_count)
    assert p.notna().all()
    for level in 0.05, 0.005:
        # The trials share their 1,000 random tables, which adds as much variance again.
        tolerance = 3 * np.sqrt(2 * level * (1 - level) / trial_count)
        assert (p <= level).mean() <= level + tolerance


@pytest.mark.parametrize("kind", ["number", "text"])
def test_one_strong_effect_among_many_variables_is_significant(kind):
    rng = np.random.default_rng(0)
    labels = make_labels([250, 250, 250, 249, 1])
    values = rng.integers(3, size=(1000, 600)).astype(float)
    values[:, 0] = np.where(rng.random(1000) < 0.3, labels % 3, values[:, 0])
    values[-1, 1:] = np.nan  # so that only variable 0 has the singleton and needs resampling
    values[:2, 0] = 3  # a rare class, which would dominate the chi-squared statistic
    variables = pd.DataFrame(values)
    if kind == "text":
        variables[0] = variables[0].astype(str)
    first = compute_associations(variables, labels).iloc[0]
    assert first["variable"] == 0
    assert "random tables" in first["test"]
    assert first["p_adjusted"] <= 0.02


def test_results_depend_on_neither_row_order_nor_cluster_numbering():
    rng = np.random.default_rng(0)
    labels = make_labels([40, 40, 25, 2])
    variables = pd.DataFrame({kind: rng.permutation(make(107)) for kind, make in VALUES.items()})
    order = rng.permutation(107)
    pd.testing.assert_frame_equal(
        compute_associations(variables.iloc[order], 3 - labels[order]),
        compute_associations(variables, labels),
    )


def test_a_million_rows_with_a_singleton_cluster():
    rng = np.random.default_rng(0)
    labels = make_labels([600_000, 399_999, 1])
    noise = rng.normal(size=len(labels))
    p = compute_p_values({"noise": noise, "shifted": noise + 0.02 * labels}, labels)
    # The rank of one row is uniform, so chi-squared is roughly right without ties.
    expected = stats.kruskal(*np.split(noise, [600_000, 999_999])).pvalue
    assert p["noise"] == pytest.approx(expected, abs=0.2)
    assert p["shifted"] < 0.001
