from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from coinclust import analyse
from coinclust.analysis.assignment import load_model
from coinclust.analysis.scaling import SCALES
from coinclust.cli import main

CENTRES = np.array([[9.0, 1, 1, 3], [1, 9, 1, 3], [1, 1, 9, 3]])


def make_table(n, seed):
    values = CENTRES[np.arange(n) % 3] * np.random.default_rng(seed).lognormal(0, 0.08, (n, 4))
    return pd.DataFrame(values, columns=list("abcd")).add_prefix(f"s{seed}_", axis=0)


@pytest.fixture
def saved_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = analyse(make_table(90, 0), 3, save_model=True)
    result.save("out")
    return result


def run_assign(frame, *options, name="later.csv"):
    frame.to_csv(name)
    main(["assign", "out", name, "--out", "labels.csv", *options])
    return pd.read_csv("labels.csv")


@pytest.mark.parametrize("method", [None, "average", "ward"])
@pytest.mark.parametrize("scale", [scale for scale in SCALES if scale != "presence"])
def test_new_rows_get_their_clusters_and_an_outlier_gets_none(scale, method, tmp_path):
    result = analyse(make_table(150, 0), 3, scale=scale, method=method, save_model=True)
    assert_array_equal(result.assign(make_table(150, 0)), result.labels)
    later = make_table(300, 1)
    later.iloc[0] = [1, 1, 1, 90]
    labels = result.assign(later)
    assert labels[0] == -1
    assert np.mean(labels == np.arange(300) % 3) > 0.93
    assert (labels == np.arange(300) % 3)[labels >= 0].all()
    if method is None:
        result.save(tmp_path)
        assert_array_equal(load_model(tmp_path)[0].predict(later.to_numpy()), labels)


def test_label_is_independent_of_other_rows_and_column_order(saved_result):
    later = make_table(12, 1)
    expected = saved_result.assign(later)
    assert_array_equal([saved_result.assign(later[i : i + 1])[0] for i in range(12)], expected)
    mixed = later.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1e9)
    for table in mixed, later.T, later.to_numpy():
        assert_array_equal(saved_result.assign(table), expected)
    assert_array_equal(run_assign(mixed)["cluster"], expected)
    assert list(run_assign(later.T)["id"]) == list(later.index)


def test_a_row_far_out_along_a_clusters_direction_fits_none(saved_result):
    assert_array_equal(saved_result.assign(make_table(3, 1) * np.c_[[1, 1000, 1e300]]), [0, -1, -1])


def test_missing_values_are_imputed_or_the_row_is_rejected(saved_result):
    later = make_table(3, 1).rename({"s1_0": "=x"})
    later["d"] = np.nan
    later.iloc[1] = np.nan
    labels = run_assign(later)
    assert list(labels["cluster"]) == [0, -1, 2]
    assert (labels["id"][0], labels["note"][1]) == ("'=x", "missing values")


def test_a_row_for_which_the_metric_is_undefined_gets_no_cluster():
    result = analyse(make_table(30, 0), 3, metric="cosine", scale="none")
    assert_array_equal(result.assign(make_table(3, 1) * np.c_[[50, 0, 1]]), [0, -1, 2])


@pytest.mark.parametrize(("name", "other"), [("CD4-", "CD4+"), ("PM2.5", "PM25"), ("a*", "age")])
def test_a_similar_name_does_not_match_a_feature(name, other):
    result = analyse(make_table(30, 0).rename(columns={"a": name}), 3)
    with pytest.raises(ValueError, match="lacks 1 of the 4"):
        result.assign(make_table(3, 1).rename(columns={"a": other}))


def test_unnamed_columns_must_match_in_count(tmp_path):
    make_table(30, 0).to_csv(tmp_path / "first.csv", header=False, index=False)
    make_table(6, 1).assign(e=0.5).iloc[:, ::-1].to_csv(
        tmp_path / "later.csv", header=False, index=False
    )
    with pytest.raises(ValueError, match="4 columns and no header, and the new table has 5"):
        analyse(tmp_path / "first.csv", 3).assign(tmp_path / "later.csv")


def test_below_limit_values_come_from_the_clustered_table(tmp_path):
    first = make_table(30, 0).astype(object)
    first.iloc[1::6, 0] = "BDL"
    first.to_csv(tmp_path / "first.csv")
    first[:2].to_csv(tmp_path / "later.csv")
    result = analyse(tmp_path / "first.csv", 3, below_limit="half")
    assert_array_equal(result.assign(tmp_path / "later.csv"), [0, 1])


def test_a_new_long_table_may_omit_zero_counts():
    counts = (make_table(30, 0) // 4).rename_axis("site").rename_axis(columns="taxon").stack()
    listed = counts[counts > 0].rename("n").reset_index()
    result = analyse(listed, 3, long=["site", "taxon", "n"], scale="proportions")
    assert_array_equal(result.assign(listed[listed["site"] == "s0_1"]), [1])


def test_sparse_counts(tmp_path):
    rng = np.random.default_rng(0)
    profiles = rng.dirichlet(np.full(5000, 0.05), 4)
    first, later = (rng.poisson(400 * profiles[np.arange(240) % k]) for k in (3, 4))
    for method in None, "average":
        analyse(csr_array(first), 3, method=method, save_model=True).save(tmp_path)
        labels = load_model(tmp_path)[0].predict(csr_array(later * 1.0))
        assert np.mean(labels == np.tile([0, 1, 2, -1], 60)) > 0.95


def test_model_file_holds_only_numeric_arrays(saved_result):
    with np.load("out/model.npz", allow_pickle=False) as arrays:
        assert {array.dtype.kind for array in arrays.values()} == {"f", "i"}


def test_invalid_input_raises(saved_result):
    with pytest.raises(SystemExit, match="lacks 2 of the 4 features: b, d"):
        run_assign(make_table(9, 1)[["a", "c"]])
    with pytest.raises(ValueError, match="one column for each of the 4 features"):
        saved_result.assign(np.ones((2, 5)))
    with pytest.raises(ValueError, match="scale is fixed"):
        saved_result.assign(make_table(3, 1), scale="log")
    with pytest.raises(SystemExit, match="is not a number"):
        run_assign(make_table(9, 1).astype(object).replace({make_table(9, 1).iloc[0, 0]: "oops"}))
    assert not Path("labels.csv").exists()

    make_table(9, 1).to_csv("later.csv")
    for protected_path in "later.csv", "out/labels.csv":
        before = Path(protected_path).read_bytes()
        with pytest.raises(SystemExit, match="that coinclust did not write"):
            main(["assign", "out", "later.csv", "--out", protected_path])
        assert Path(protected_path).read_bytes() == before
    with pytest.raises(SystemExit, match="holds no finished run"):
        main(["assign", "elsewhere", "later.csv", "--out", "x.csv"])
    Path("out/model.npz").write_bytes(b"edited")
    with pytest.raises(SystemExit, match="has changed"):
        run_assign(make_table(9, 1))
    with pytest.raises(ValueError, match="precomputed dissimilarities"):
        analyse(1 - np.eye(3), metric="precomputed").assign([[0, 1, 1]])


@pytest.mark.parametrize("is_first_transposed", [False, True])
@pytest.mark.parametrize("is_new_transposed", [False, True])
def test_error_comes_from_the_matching_layout(is_first_transposed, is_new_transposed, tmp_path):
    first = make_table(30, 0)
    result = analyse(first.T if is_first_transposed else first, 3, transpose=is_first_transposed)
    path = tmp_path / "new.csv"
    bad_cell = make_table(9, 1).astype(object)
    bad_cell.iloc[4, 2] = "12..5"
    for table, message in (
        (bad_cell, r"'12\.\.5' at row"),
        (make_table(9, 1).drop(columns="b"), "lacks 1 of the 4 features: b;"),
        (make_table(9, 1).add_prefix("x"), "lacks 4 of the 4 features"),
    ):
        (table.T if is_new_transposed else table).to_csv(path)
        with pytest.raises(ValueError, match=message):
            result.assign(path)


def test_errors_in_a_new_long_table_are_not_reported_as_a_wide_tables():
    wide = make_table(30, 0).rename_axis("site").rename_axis(columns="taxon")
    long = wide.stack().rename("n").reset_index()
    result = analyse(long, 3, long=["site", "taxon", "n"])
    assert_array_equal(result.assign(wide), result.labels)
    with pytest.raises(ValueError, match="'n' names no column"):
        result.assign(long.rename(columns={"n": "reads"}))
    with pytest.raises(ValueError, match="'s0_0' has 'a' twice"):
        result.assign(pd.concat([long, long[:1]], ignore_index=True))


def test_sheet_is_inherited_only_if_it_exists(tmp_path):
    def write_workbook(name, **sheets):
        with pd.ExcelWriter(tmp_path / name) as writer:
            for sheet_name, table in sheets.items():
                table.to_excel(writer, sheet_name=sheet_name)
        return tmp_path / name

    other = make_table(6, 2)[1:]
    result = analyse(
        write_workbook("first.xlsx", other=other, data=make_table(30, 0)), 3, sheet="data"
    )
    new = make_table(30, 0)[:3]
    new.to_csv(tmp_path / "new.csv")
    both = write_workbook("both.xlsx", other=other, data=new)
    for path in both, write_workbook("renamed.xlsx", renamed=new), tmp_path / "new.csv":
        assert_array_equal(result.assign(path), [0, 1, 2])
    assert len(result.assign(both, sheet="other")) == 5


def test_decimal_mark_is_inherited_only_where_it_is_ambiguous(tmp_path):
    table = (make_table(30, 0) + 1).round(3)  # a value such as 0,912 would settle the mark
    table.to_csv(tmp_path / "comma.csv", sep=";", decimal=",", float_format="%.3f")
    table.to_csv(tmp_path / "point.csv")
    with pytest.raises(ValueError, match="decimal='comma'"):
        analyse(tmp_path / "comma.csv")
    result = analyse(tmp_path / "comma.csv", 3, decimal="comma")
    for name in "comma.csv", "point.csv":
        assert_array_equal(result.assign(tmp_path / name), np.arange(30) % 3)
