"""Tests of association between the clusters and each metadata variable."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coinclust.core import Floats, Ints

_COLUMNS = ["variable", "effect", "p_adjusted", "p", "measure", "test", "n", "note"]
FALSE_DISCOVERY_RATE = 0.05
_CRAMERS_V = "Cramer's V"
_NO_VALUE = "it has no value"
_ONE_VALUE = "it has one value"
_TOO_MANY_CLASSES = "it has too many classes"
UNINFORMATIVE_REASONS = (_NO_VALUE, _ONE_VALUE, _TOO_MANY_CLASSES)

# An asymptotic p-value is used only if the rarest class has this expected count in the smallest
# cluster. For a numeric variable, the classes are the two halves, as even as ties allow.
_MIN_EXPECTED_COUNT = 10
_MAX_CELLS = 10_000  # classes times clusters

# The cost of a resample is proportional to the table's cells, so ranks are grouped into bins.
_BIN_COUNT_RANGE = (4, 32)
_BINNED_CELLS = 1000
_INITIAL_RESAMPLE_RANGE = (200, 10_000)  # these counts include the observed table
_BATCH_CELLS = 300_000  # in one batch of random tables, which is all that most variables need
_MIN_EXCEEDANCES = 10  # a p-value estimated from fewer resamples as extreme is imprecise
_ADJUSTED_RESOLUTION = 0.01  # the adjusted p-value that resampling must be able to reach


@dataclass
class _MonteCarloTest:
    """A test of a table of counts against random tables with the same margins.

    The statistic is Fisher's, the table's probability, or Kruskal and Wallis's if `mean_ranks` has
    the centred mean rank of each of the table's rows.
    """

    observed: Ints
    mean_ranks: Floats | None = None
    table_count: int = 0
    p: float = np.nan

    def __post_init__(self) -> None:
        # Cluster labels depend on the row order of the input, and the sorted margins do not.
        self.observed = self.observed[:, np.argsort(self.observed.sum(axis=0))]
        self.estimate_p(int(np.clip(_BATCH_CELLS // self.observed.size, *_INITIAL_RESAMPLE_RANGE)))

    @property
    def exceedance_count(self) -> int:
        return round(self.p * self.table_count) - 1

    def estimate_p(self, table_count: int) -> None:
        from scipy.special import gammaln
        from scipy.stats import monte_carlo_test, random_table

        cluster_sizes = self.observed.sum(axis=0)
        distribution = random_table(self.observed.sum(axis=1), cluster_sizes, seed=0)

        def compute_statistic(cells: Ints, axis: int) -> Any:
            if self.mean_ranks is None:
                return gammaln(cells + 1).sum(axis=axis)
            rank_sums = self.mean_ranks @ cells.reshape(*cells.shape[:-1], *self.observed.shape)
            return (np.square(rank_sums) / cluster_sizes).sum(axis=axis)

        self.table_count = table_count
        self.p = monte_carlo_test(
            self.observed.ravel(),
            lambda size: distribution.rvs(size[0]).reshape(size),
            compute_statistic,
            n_resamples=table_count - 1,
            batch=max(_BATCH_CELLS // self.observed.size, 1),
            alternative="greater",
        ).pvalue


class _TestResult(NamedTuple):
    effect: float = np.nan
    p: float = np.nan
    measure: str = ""
    test: str = ""
    note: str = ""
    monte_carlo: _MonteCarloTest | None = None  # if set, it provides the p-value


def compute_associations(variables: pd.DataFrame, labels: Ints) -> pd.DataFrame:
    """Test each variable against the clusters, and return the rows of metadata.csv.

    A float column is numeric, and any other is categorical. Rows with the label -1 or a missing
    value are excluded from a test. The p-values are adjusted by the Benjamini–Hochberg procedure,
    and significant variables come first, by decreasing effect size.
    """
    from scipy.stats import false_discovery_control

    tests = []
    for name, variable in variables.items():
        is_used = variable.notna().to_numpy() & (labels >= 0)
        tests.append(
            (name, np.count_nonzero(is_used), _test_variable(variable[is_used], labels[is_used]))
        )
    _refine_p_values([test.monte_carlo for *_, test in tests if test.monte_carlo], len(tests))
    rows = []
    for name, row_count, test in tests:
        row = {"variable": name, "n": row_count, **test._asdict()}
        if test.monte_carlo:
            row["p"] = test.monte_carlo.p
            row["test"] += f", against {test.monte_carlo.table_count - 1} random tables"
        rows.append(row)
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"effect": float, "p": float})
    table["p_adjusted"] = table["p"]
    is_tested = table["p"].notna()
    if is_tested.any():
        table.loc[is_tested, "p_adjusted"] = false_discovery_control(table.loc[is_tested, "p"])
    # Epsilon squared is a fraction of variance, and so is the square of V.
    explained = table["effect"].where(table["measure"] != _CRAMERS_V, table["effect"] ** 2)
    order = np.lexsort((-explained.fillna(-1), ~(table["p_adjusted"] <= FALSE_DISCOVERY_RATE)))
    return table.iloc[order].reset_index(drop=True)


def cross_tabulate(rows: Ints, columns: Ints, shape: tuple[int, int] | None = None) -> Ints:
    """Return the contingency table of two arrays of codes from 0, by default just large enough."""
    row_count, column_count = shape or (rows.max() + 1, columns.max() + 1)
    counts = np.bincount(rows * column_count + columns, minlength=row_count * column_count)
    return counts.reshape(row_count, column_count)


def _refine_p_values(tests: list[_MonteCarloTest], variable_count: int) -> None:
    """Resample imprecise tests until the lowest possible p-value is significant when adjusted.

    Benjamini and Hochberg's method multiplies a p-value by `variable_count` over its rank, so the
    more tests have no exceedance, the fewer resamples each needs. That bounds the total work.
    """
    while True:
        rank = max(sum(test.exceedance_count == 0 for test in tests), 1)
        required_count = round(variable_count / rank / _ADJUSTED_RESOLUTION)
        imprecise = [
            test
            for test in tests
            if test.exceedance_count < _MIN_EXCEEDANCES and 2 * test.table_count <= required_count
        ]
        if not imprecise:
            return
        for test in imprecise:
            test.estimate_p(min(10 * test.table_count, required_count))


def _test_variable(variable: pd.Series, labels: Ints) -> _TestResult:
    value_count = variable.nunique()
    _, clusters = np.unique(labels, return_inverse=True)
    if value_count < 2:
        return _TestResult(note=_ONE_VALUE if value_count else _NO_VALUE)
    is_numeric = variable.dtype.kind == "f"
    has_too_many_classes = (
        value_count == len(variable) or value_count * (clusters.max() + 1) > _MAX_CELLS
    )
    if has_too_many_classes and not is_numeric:
        return _TestResult(note=_TOO_MANY_CLASSES)
    if not clusters.any():
        return _TestResult(note="its values are all in one cluster")
    codes = variable.factorize(sort=True)[0]
    return _test_numeric(codes, clusters) if is_numeric else _test_categorical(codes, clusters)


def _is_asymptotic_valid(rarest_class_size: int, clusters: Ints) -> bool:
    smallest_cluster_size = int(np.bincount(clusters).min())
    return rarest_class_size * smallest_cluster_size >= _MIN_EXPECTED_COUNT * len(clusters)


def _test_numeric(codes: Ints, clusters: Ints) -> _TestResult:
    """Test a numeric variable, given as each value's index among the sorted distinct values."""
    from scipy.stats import chi2

    row_count, cluster_sizes, tie_counts = len(codes), np.bincount(clusters), np.bincount(codes)
    cumulative_counts = tie_counts.cumsum()
    quantiles = (cumulative_counts - tie_counts / 2) / row_count
    ranks = quantiles - 0.5
    between_clusters = (np.square(np.bincount(clusters, ranks[codes])) / cluster_sizes).sum()
    effect = float(between_clusters / (tie_counts @ np.square(ranks)))
    result = _TestResult(effect, measure="epsilon squared", test="Kruskal-Wallis")
    if len(tie_counts) == 2:  # a binary variable gets one p-value, whether numeric or text
        return _test_categorical(codes, clusters)._replace(effect=effect, measure=result.measure)
    even_split_size = np.minimum(cumulative_counts, row_count - cumulative_counts).max()
    if _is_asymptotic_valid(even_split_size, clusters):
        return result._replace(p=chi2.sf(effect * (row_count - 1), len(cluster_sizes) - 1))

    bins = np.arange(len(tie_counts))
    bin_count = np.clip(_BINNED_CELLS // len(cluster_sizes), *_BIN_COUNT_RANGE)
    if len(bins) > bin_count:
        _, bins = np.unique((quantiles * bin_count).astype(int), return_inverse=True)
    observed = cross_tabulate(bins[codes], clusters)
    mean_ranks = np.bincount(bins, tie_counts * ranks) / observed.sum(axis=1)
    return result._replace(monte_carlo=_MonteCarloTest(observed, mean_ranks))


def _test_categorical(classes: Ints, clusters: Ints) -> _TestResult:
    from scipy.stats import chi2_contingency, contingency, fisher_exact

    observed = cross_tabulate(classes, clusters)
    effect = contingency.association(observed, method="cramer")
    if observed.shape == (2, 2):  # too discrete for chi-squared even with large counts
        return _TestResult(effect, fisher_exact(observed).pvalue, _CRAMERS_V, "Fisher's exact")
    if _is_asymptotic_valid(int(observed.sum(axis=1).min()), clusters):
        return _TestResult(effect, chi2_contingency(observed).pvalue, _CRAMERS_V, "chi-squared")
    # Unlike chi-squared, Fisher's statistic is not dominated by one row in a near-empty cell.
    return _TestResult(
        effect, measure=_CRAMERS_V, test="Fisher's", monte_carlo=_MonteCarloTest(observed)
    )
