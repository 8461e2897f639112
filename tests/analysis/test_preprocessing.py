"""Missing values, detection limits, square tables, and the scale for each metric."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from table_reading import preprocess

from coinclust import analyse
from coinclust.analysis.scaling import SCALES, rescale
from coinclust.core.metrics import METRICS, Domain


def test_booleans_and_missing_value_markers(read):
    table = read("id,a,b\np,TRUE,#DIV/0!\nq,false,:\nr,True,2\ns,FALSE,3\n")
    assert_array_equal(table.values, [[1, np.nan], [0, np.nan], [1, 2], [0, 3]])


@pytest.mark.parametrize(
    ("rule", "expected"), [("half", [0.25, 0.4]), ("zero", [0, 0]), ("missing", [np.nan] * 2)]
)
def test_values_below_a_limit(read, rule, expected):
    text = "id;a\np;<0,5\nq;BDL\nr;0,8\ns;3\n"
    assert_array_equal(read(text, below_limit=rule).values[:, 0], [*expected, 0.8, 3])
    with pytest.raises(ValueError, match=r"'<0,5' at row 2.*'p'.*--below-limit half"):
        read(text)


def make_table_with_missing_values(missing_fraction, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(200, 12))).add_prefix("x")
    return frame.mask(rng.random(frame.shape) < [*[missing_fraction] * 10, 0.9, 0.95])


@pytest.mark.parametrize("missing_fraction", [0, 0.004, 0.05, 0.3, 0.42])
def test_by_default_nine_rows_in_ten_are_clustered(read, missing_fraction):
    frame = make_table_with_missing_values(missing_fraction)
    samples = preprocess(read(frame.to_csv()), "auto", "none", False)
    assert [name for name, _ in samples.table.left_out] == ["x10", "x11"]
    assert len(samples.kept) >= 180
    assert sorted([*samples.kept, *samples.dropped]) == list(range(200))
    kept = frame.iloc[samples.kept, :10]
    assert_allclose(samples.X, kept.fillna(kept.median()))


def test_a_few_incomplete_rows_are_dropped_and_not_imputed(read):
    frame = make_table_with_missing_values(0.004)
    samples = preprocess(read(frame.to_csv()), "auto", "none", False)
    assert list(samples.kept) == list(frame.iloc[:, :10].dropna().index)
    assert samples.dropped


def test_a_mostly_blank_table_requires_the_missing_option(read):
    with pytest.raises(ValueError, match="--missing zero if a blank means zero"):
        preprocess(read(make_table_with_missing_values(0.8).to_csv()), "auto", "none", False)


@pytest.mark.parametrize(
    "text",
    [
        "3\np 0 1 4\nq 1 0 5\nr 4 5 0\n",
        "   3\np\nq\t1\nr\t4\t5\n",
        ",p,q,r\np,1,0,-3\nq,0,1,-4\nr,-3,-4,1\n",
    ],
    ids=["PHYLIP", "lower PHYLIP", "similarities"],
)
def test_square_tables(read, text):
    assert_array_equal(
        preprocess(read(text), "auto", "auto", True).X, [[0, 1, 4], [1, 0, 5], [4, 5, 0]]
    )
    with pytest.raises(ValueError, match="--metric precomputed"):
        preprocess(read(text), "auto", "auto", False)


COUNTS = np.random.default_rng(0).poisson(2, (30, 12))


@pytest.mark.parametrize(
    "metric",
    [one for one in METRICS if one.domain in (Domain.ABUNDANCE, Domain.PRESENCE, Domain.CODES)],
    ids=lambda metric: metric.name,
)
def test_auto_scale_matches_the_metrics_data_type(metric):
    expected = COUNTS > 0 if metric.domain is Domain.PRESENCE else COUNTS
    given = COUNTS
    if metric.name == "jaccard":  # which is ambiguous on amounts
        given = expected = COUNTS > 0
    result = analyse(given, metric=metric.name, method="single")
    assert_allclose(result.linkage[:, 2], hierarchy.single(pdist(expected, metric.name))[:, 2])


def test_errors_name_samples_by_their_ids():
    frame = pd.DataFrame(COUNTS).add_prefix("P", axis=0).add_prefix("x")
    with pytest.raises(ValueError, match="zero or more, and 'x0' of 'P0' is -"):
        analyse(frame - 99, metric="braycurtis")
    frame.iloc[[2, 4]] = 0
    with pytest.raises(ValueError, match="all zero: P2, P4;"):
        analyse(frame, metric="braycurtis")
    skewed = pd.DataFrame([[0, 1, 2], [1, 0, 3], [2, 9, 0]], list("pqr"), list("pqr"))
    with pytest.raises(ValueError, match=r"not symmetric.*'q' and 'r'"):
        analyse(skewed, metric="precomputed")


@pytest.mark.parametrize("scale", SCALES)
def test_no_scale_depends_on_the_order_of_the_rows(scale):
    rng = np.random.default_rng(0)
    ratings = rng.integers(1, 6, (300, 5)) * 0.1
    order = rng.permutation(300)
    assert_array_equal(rescale(ratings[order], scale), rescale(ratings, scale)[order])


def test_standard_scale_matches_scipy_zscore():
    from scipy.stats import zscore

    assert_allclose(rescale(COUNTS * 1.0, "standard"), zscore(COUNTS), atol=1e-14)


def test_choosing_samples_by_pattern_still_leaves_out_mostly_empty_features(tmp_path):
    make_table_with_missing_values(0).add_prefix("run ", axis=0).T.to_csv(tmp_path / "table.csv")
    result = analyse(tmp_path / "table.csv", transpose=True, columns=["run *"])
    assert result.samples.table.features == [f"x{column}" for column in range(10)]


def test_preprocessing_does_not_modify_the_table(read):
    table = read(make_table_with_missing_values(0.05).assign(constant=1.5).to_csv())
    before = list(table.features), list(table.left_out), list(table.notes), table.values.shape
    samples = preprocess(table, "auto", "standard", False)
    assert [name for name, _ in samples.table.left_out] == ["x10", "x11", "constant"]
    assert len(samples.notes) > len(table.notes)
    assert (table.features, table.left_out, table.notes, table.values.shape) == before
