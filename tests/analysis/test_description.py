"""Markers, column shares, and the metadata variables of a whole analysis."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.sparse import csr_array

from coinclust import analyse
from coinclust.analysis.associations import compute_associations
from coinclust.cli import main
from coinclust.core import columnwise

GROUP = np.arange(60) % 2


@pytest.fixture
def counts(tmp_path, monkeypatch):
    """Deep samples have more reads of every taxon, and a smaller share of all but A."""
    monkeypatch.chdir(tmp_path)
    expected = np.where(GROUP[:, None], [[60, 90, 90, 0.1]], [[9000, 1000, 1000, 0]])
    values = np.random.default_rng(0).poisson(expected)
    return pd.DataFrame(values, columns=list("ABCD")).add_prefix("s", axis=0)


@pytest.fixture
def metadata(counts):
    rng = np.random.default_rng(1)
    site = np.where((GROUP == 1) ^ (np.arange(60) < 8), "north", "south")
    columns = {
        "site": site,
        "ph": rng.normal(7 + GROUP).round(1),
        "run": rng.choice(["a", "b"], 60),
    }
    return pd.DataFrame(columns, counts.index.rename("sample"))


@pytest.mark.parametrize("convert", [np.array, csr_array])
def test_auc_matches_mann_whitney_u(convert, monkeypatch):
    monkeypatch.setattr(columnwise, "_RANK_BATCH_SIZE", 100)
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 4, (50, 9)) * (rng.random((50, 9)) < 0.5) * 1.0
    groups = rng.integers(-1, 3, 50)
    inside, outside = columnwise.compute_group_and_rest_means(convert(X), groups)
    for group, aucs in enumerate(columnwise.compute_group_aucs(convert(X), groups)):
        members, others = X[groups == group], X[groups != group]
        U = stats.mannwhitneyu(members, others).statistic
        assert_allclose(aucs, U / len(members) / len(others))
        assert_allclose(
            [inside[group], outside[group]], [members.mean(0), others.mean(0)], atol=1e-15
        )


@pytest.mark.parametrize("scale", ["proportions", "hellinger", "clr", "none"])
def test_markers_are_depth_normalised_if_the_scale_is(counts, scale):
    markers = analyse(counts, 2, scale=scale).markers.set_index(["cluster", "feature"])
    assert len(markers) == 2 * 4
    assert markers.loc[(0, "A"), "auc"] == 1
    if scale != "clr":  # whose zeros stand for half a read, at any depth
        assert markers.loc[(0, "B"), "auc"] == (scale == "none")
    assert markers.loc[(1, "D"), "present"] == pytest.approx((counts["D"][GROUP == 1] > 0).mean())
    assert not any(name.startswith("p_") or name == "p" for name in markers)


def test_marker_annotations_are_saved_with_formulas_escaped(counts):
    counts.T.assign(taxonomy=["=cmd()", "g__B", "g__C", ""]).to_csv("counts.csv")
    analyse("counts.csv", 2, transpose=True).save("out")
    saved = pd.read_csv("out/markers.csv").drop_duplicates("feature").set_index("feature")
    assert saved["taxonomy"].fillna("").to_dict() == {
        "A": "'=cmd()",
        "B": "g__B",
        "C": "g__C",
        "D": "",
    }


def test_effects_and_p_values_match_scipy(counts, metadata):
    associations = analyse(counts, 2, metadata=metadata).associations.set_index("variable")
    kruskal = stats.kruskal(metadata["ph"][GROUP == 0], metadata["ph"][GROUP == 1])
    tables = [pd.crosstab(metadata[name], GROUP) for name in ("site", "run")]
    p = [stats.fisher_exact(table).pvalue for table in tables]
    effects = [*map(stats.contingency.association, tables), kruskal.statistic / 59]
    adjusted = stats.false_discovery_control([*p, kruskal.pvalue])
    assert_allclose(
        associations.loc[["site", "run", "ph"], ["effect", "p_adjusted"]].T, [effects, adjusted]
    )
    assert list(associations.index) == ["site", "ph", "run"]


def test_small_counts_get_a_p_value_near_the_exact_one():
    # Of the 70 ways to deal four and four, two are as extreme. Chi-squared would say 0.005.
    associations = compute_associations(pd.DataFrame({"v": list("aaaabbbb")}), np.repeat([0, 1], 4))
    assert associations["p"][0] == pytest.approx(2 / 70, abs=0.005)


def test_untestable_variables_are_listed_with_a_reason():
    variables = pd.DataFrame({"name": list("abcd"), "same": ["x"] * 4, "none": np.nan})
    associations = compute_associations(variables, np.array([0, 0, 1, 1]))
    assert associations["p_adjusted"].isna().all()
    assert list(associations["note"]) == [
        "it has too many classes",
        "it has one value",
        "it has no value",
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda metadata: metadata.to_csv("m.csv"),
        lambda metadata: metadata[::-1].to_csv("m.csv", sep=";", decimal=","),
        lambda metadata: (
            metadata.reset_index().iloc[:, ::-1].to_csv("m.csv", sep="\t", index=False)
        ),
        lambda metadata: metadata.rename(index=str.upper).to_excel("m.xlsx"),
        lambda metadata: metadata.to_parquet("m.parquet"),
        lambda metadata: Path("m.csv").write_text("Field trip\n\n" + metadata.to_csv()),
        lambda metadata: Path("m.tsv").write_text(
            metadata.to_csv(sep="\t").replace(
                "\n", "\n#q2:types\tcategorical\tnumeric\tcategorical\n", 1
            )
        ),
    ],
    ids=["plain", "European", "id last", "upper case", "Parquet", "title", "QIIME"],
)
def test_metadata_file_formats(counts, metadata, save):
    save(metadata)
    result = analyse(counts, 2, metadata=next(Path().glob("m.*")))
    pd.testing.assert_frame_equal(
        result.associations, analyse(counts, 2, metadata=metadata).associations
    )
    assert not result.notes


def test_text_metadata_equals_text_columns_of_the_table(counts, metadata):
    text_columns = metadata[["site", "run"]]
    text_columns.to_csv("m.csv")
    pd.testing.assert_frame_equal(
        analyse(counts, 2, metadata="m.csv").associations,
        analyse(counts.join(text_columns), 2).associations,
    )


def test_unmatched_and_duplicate_ids_are_reported(counts, metadata):
    duplicate = metadata.loc[["s5"]].assign(ph=1.0)
    metadata = pd.concat(
        [metadata.drop(["s0", "s1"]), duplicate, duplicate.rename({"s5": "extra"})]
    )
    result = analyse(counts, 2, metadata=metadata)
    missing, extra, repeated = result.notes
    assert missing.endswith("not in the metadata (2): s0, s1.")
    assert extra.endswith("not in the table (1): extra.")
    assert repeated.endswith("(1): s5.")
    assert result.associations.set_index("variable")["n"].to_dict() == {
        "site": 58,
        "run": 58,
        "ph": 57,
    }


def test_row_numbers_are_not_used_as_ids(counts):
    table = counts.set_axis(pd.RangeIndex(1, 61, name="id"))
    metadata = pd.DataFrame({"id": table.index, "kind": np.array(["x", "y"])[GROUP]})
    metadata = metadata.sample(frac=1, random_state=0)
    metadata.set_axis(table.index.rename("row")).to_csv("m.csv")
    assert analyse(table, 2, metadata="m.csv").associations["effect"][0] == 1
    with pytest.raises(ValueError, match="could each be the id"):
        analyse(table.rename_axis("patient"), 2, metadata="m.csv")
    unnamed = counts.reset_index(drop=True)
    assert analyse(unnamed, 2, metadata=metadata[["kind"]]).associations["effect"][0] == 1


def test_text_in_a_numeric_variable_is_missing_and_dates_are_ranked(counts, metadata):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(60) + 500 * GROUP, "D")
    metadata = metadata.assign(day=days).astype({"ph": object})
    metadata.loc["s0", "ph"] = "unknown"
    metadata.to_csv("m.csv")
    result = analyse(counts.assign(site="x"), 2, metadata="m.csv")
    associations = result.associations.set_index("variable")
    assert list(associations.loc[["ph", "day"], "test"]) == ["Kruskal-Wallis"] * 2
    assert (associations.loc["ph", "n"], associations.index[0]) == (59, "day")
    assert "'unknown'" in result.notes[0]
    assert "site (in the table)" in associations.index


def test_the_truth_may_be_in_the_metadata(counts, metadata):
    result = analyse(counts, 2, metadata=metadata.assign(kind=GROUP), truth="Kind")
    assert result.agreement["adjusted_rand"] == 1
    result_with_own_truth = analyse(
        counts.assign(kind=GROUP), 2, metadata=metadata.assign(kind=0), truth="kind"
    )
    assert result_with_own_truth.samples.table.features == list("ABCD")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda metadata: metadata.add_suffix("x", axis=0), "holds any of the table's ids"),
        (lambda metadata: "absent.csv", "metadata absent.csv"),
        (lambda metadata: [1], "a path or a DataFrame"),
    ],
)
def test_invalid_input_raises(counts, metadata, change, message):
    with pytest.raises(ValueError, match=message):
        analyse(counts, metadata=change(metadata))


def test_the_reports_command_repeats_the_run(counts, metadata):
    counts.assign(**{"a,b $(x)": 1.5, "-c": GROUP}).to_csv("-my counts.csv")
    metadata.to_csv("m.csv")
    options = {"metadata": "m.csv", "exclude": ["a,b $(x)"], "truth": "-c", "stability": 2}
    result = analyse("-my counts.csv", 2, **options, scale="log")
    result.save("first")
    main(shlex.split(result.command)[1:])
    first, again = (
        json.loads(Path(f"{out}/run.json").read_text()) for out in ("first", "clusters")
    )
    assert first == again
    assert analyse(counts, 2).command == "coinclust.analyse(table, n_clusters=2)"


@pytest.mark.parametrize(
    ("metric", "term"),
    [
        ("coincidence", lambda x, y: np.minimum(abs(x), abs(y)) * (x * y > 0)),
        ("uniform", lambda x, y: abs(x - y)),
        ("euclidean", lambda x, y: (x - y) ** 2),
    ],
)
def test_column_shares_are_sums_over_all_pairs(metric, term):
    X = np.random.default_rng(0).normal([0, 1, -3], [1, 2, 5], (40, 3))
    i, j = np.triu_indices(40, 1)
    sums = term(X[i], X[j]).sum(axis=0)
    shares = dict(analyse(X, metric=metric, scale="none").column_shares)
    assert_allclose([shares[name] for name in "012"], sums / sums.sum())
