"""Categorical columns as features."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.stats import zscore
from table_reading import read_table

from coinclust import analyse
from coinclust.analysis import pipeline
from coinclust.analysis.io.categories import join_categories
from coinclust.analysis.io.metadata import read_with_metadata
from coinclust.analysis.io.options import TableOptions
from coinclust.cli import main

TEXT_COLUMNS = ["colour", "smoker", "soil"]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    group = np.arange(60) % 2
    return pd.DataFrame(
        {
            "id": [f"s{index}" for index in range(60)],
            "colour": np.array(["red", "green", "blue"])[group * rng.integers(1, 3, 60)],
            "mass": rng.normal(size=60).round(3),
            "smoker": np.array(["yes", "no"])[group],
            "soil": np.array(["peat", "clay"])[group],
        }
    )


def run_assign(directory, frame):
    frame.to_csv(directory / "new.csv", index=False)
    paths = [str(directory / name) for name in ("out", "new.csv", "assigned.csv")]
    main(["assign", *paths[:2], "--out", paths[2]])
    return pd.read_csv(paths[2])["cluster"]


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_indicators_equal_get_dummies_in_any_row_order(frame, dtype):
    frame.loc[3, "colour"] = None
    frame = frame.astype(dict.fromkeys(TEXT_COLUMNS, dtype))
    for rows in (frame, frame[::-1].reset_index(drop=True)):
        expected = pd.get_dummies(rows.drop(columns="id"), prefix_sep="=", dtype=float)
        table = read_table(rows, categorical="all")
        assert table.features == list(expected)
        assert_array_equal(table.values, expected)
        assert table.categories["colour"] == ["blue", "green", "red"]
        assert (table.left_out, list(table.variables), table.column_count) == ([], [], 5)


def test_case_and_spaces_make_no_level(read):
    table = read('id,answer\np,yes\nq," YES "\nr,No\ns,no\nt,NA\nu,no\n')
    assert table.features == ["answer=No", "answer=YES"]
    assert_array_equal(table.values, [[0, 1], [0, 1], [1, 0], [1, 0], [0, 0], [1, 0]])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, []),
        ({"categorical": "none"}, []),
        ({"categorical": "Soil, colour"}, ["colour", "soil"]),
        ({"categorical": ["s*"], "truth": "soil"}, ["smoker"]),
        ({"categorical": "all", "exclude": ["soil"]}, ["colour", "smoker"]),
        ({"columns": ["mass", "soil"]}, ["soil"]),
        ({"exclude": ["mass"]}, TEXT_COLUMNS),
    ],
)
def test_options_select_the_columns(frame, options, expected):
    assert list(read_table(frame, **options).categories) == expected


def test_all_omits_identifiers_dates_and_free_text(frame):
    frame = frame.assign(
        batch_id=["a", "b"] * 30,
        visit=pd.to_datetime(["2024-01-31", "2024-02-01"] * 30),
        born=["5 Jan 2001", "31/01/2002", "Feb 3, 2003"] * 20,
        notes=["fine", "late"] * 30,
        story=[f"story {index % 50}" for index in range(60)],
        country="UK",
        age=["18-25", "26 to 40"] * 30,
    )
    assert list(read_table(frame, categorical="all").categories) == [*TEXT_COLUMNS, "age"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,u\n2,u\nx,v\n4,v\n", {"columns": ["a", "b"]}, "'x' at row 4.* not a number"),
        ("a,b\n" + "x,u\ny,v\n" * 2, {"categorical": "none"}, "no column of numbers"),
        ("a,b\n" + "x,u\ny,v\n" * 2, {"categorical": "c"}, "--categorical 'c' names no column"),
        ("a;b\n" + "1;0\n0;1\n" * 3, {"separator": ","}, "no column of numbers"),
        ("v,p,q\nm,1,2\n" + "".join(f"{v},y,n\n" for v in "abcd"), {}, "no column of numbers"),
        ("a,a\n" + "x,u\ny,v\n" * 2, {}, "same name"),
        ("a,b\nx,1\ny,2\nz,4\n", {"columns": ["*"]}, "no value repeats"),
        ("a,b,c\nx,u,1\n", {"long": "a,b,c", "categorical": "all"}, "leave out --categorical"),
    ],
)
def test_invalid_input_is_rejected(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_measurements_stored_as_text_are_rejected(frame):
    with pytest.raises(ValueError, match="no column of numbers"):
        read_table(frame.assign(mass=["1,5", "2,5"] * 30))


def test_too_many_indicators_are_rejected():
    frame = pd.DataFrame({"key": np.arange(40_000) // 2})
    with pytest.raises(ValueError, match="'key' has 20,000 levels"):
        read_table(frame, categorical="key")


@pytest.mark.parametrize("excluded", [[], ["mass"]])
def test_transposed_table_gives_the_same_features(frame, read, excluded):
    frame = frame.drop(columns=excluded)
    text = frame.set_index("id").T.to_csv()
    table = read(text, transpose=True, categorical="all")
    expected = read_table(frame, categorical="all")
    assert (table.ids, table.features) == (expected.ids, expected.features)
    assert_array_equal(table.values, expected.values)


def test_join_equals_all_and_keeps_the_metadata(frame):
    metadata = frame[["id", "soil"]].assign(smoker=["a", "b", "c"] * 20, ward=["x", "y"] * 30)
    table = read_with_metadata(frame, TableOptions(metadata=metadata), False)
    expected = read_with_metadata(frame, TableOptions(metadata=metadata, categorical="all"), False)
    joined = join_categories(table)
    assert (joined.features, joined.left_out) == (expected.features, expected.left_out)
    assert_array_equal(joined.values, expected.values)
    assert list(joined.variables) == list(expected.variables) == ["soil", "smoker", "ward"]
    assert "categorical='none'" in str(joined.notes[-1])
    assert (table.features, table.notes) == (["mass"], [])
    assert join_categories(joined) is None
    assert join_categories(read_table(frame[["id", "mass"]])) is None


@pytest.mark.parametrize(
    ("method", "metric"), [("ward", "euclidean"), ("average", "jaccard"), ("average", "hamming")]
)
def test_named_methods_give_scipys_heights(frame, method, metric):
    frame = frame[TEXT_COLUMNS]
    result = analyse(frame, 2, method=method, metric=metric)
    indicators = pd.get_dummies(frame, dtype=float).to_numpy()
    if metric == "euclidean":  # a metric of real values standardises them
        indicators = zscore(indicators)
    expected = hierarchy.linkage(indicators, method, metric)
    assert_allclose(result.linkage[:, 2], expected[:, 2], atol=1e-12)
    assert_array_equal(result.assign(frame[:1]), result.labels[:1])


@pytest.mark.parametrize("save_model", [False, True])
def test_assign_uses_the_joined_columns(frame, tmp_path, monkeypatch, save_model):
    monkeypatch.setattr(
        pipeline, "read_with_metadata", lambda *given: join_categories(read_with_metadata(*given))
    )
    frame.to_csv(tmp_path / "table.csv", index=False)
    result = analyse(tmp_path / "table.csv", 2, method="ward", save_model=save_model)
    result.save(tmp_path / "out")
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["columns"]["categories"]["smoker"] == ["no", "yes"]

    new = frame[::2].assign(smoker="YES").rename(columns=str.upper).iloc[:, ::-1]
    assert_array_equal(result.assign(new), result.labels[::2])
    assert_array_equal(run_assign(tmp_path, new), result.labels[::2])
    assert len(run_assign(tmp_path, frame.assign(colour="pink", soil=None))) == 60
    with pytest.raises(ValueError, match="lacks 1 of the 4 features: soil"):
        result.assign(frame.drop(columns="soil"))
    with pytest.raises(ValueError, match="is not a number"):
        result.assign(frame.assign(mass="heavy"))


def test_numeric_and_boolean_levels_match_across_formats(frame, tmp_path):
    frame = frame.assign(smoker=frame["smoker"] == "yes", soil=[1, 2] * 30)
    result = analyse(frame, 2, method="ward", categorical=["smoker", "soil"], save_model=True)
    assert result.samples.table.features == ["mass", "smoker=0", "smoker=1", "soil=1", "soil=2"]
    result.save(tmp_path / "out")
    assert_array_equal(run_assign(tmp_path, frame.astype({"soil": float})), result.labels)

    array = frame[["soil", "mass"]].to_numpy()
    result = analyse(array, 2, method="ward", categorical=[0])
    assert_array_equal(result.assign(array), result.labels)


def test_command_writes_indicator_markers_as_text(frame, tmp_path):
    frame.rename(columns={"soil": "=soil"}).to_csv(tmp_path / "table.csv", index=False)
    paths = [str(tmp_path / "table.csv"), "--out", str(tmp_path / "out")]
    main(["cluster", *paths, "--categorical", "all", "-k", "2"])
    assert "'=soil=peat" in pd.read_csv(tmp_path / "out/markers.csv").to_numpy()
    assert_array_equal(run_assign(tmp_path, pd.read_csv(paths[0])), np.arange(60) % 2)
