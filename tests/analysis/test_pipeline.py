import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from coinclust import analyse
from coinclust.analysis import clustering
from coinclust.analysis.options import Options
from coinclust.analysis.pipeline import read_labelled_table
from coinclust.analysis.report.files import list_file_names
from coinclust.cli import main


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """Three clusters with a NaN in row 4 and an outlier in row 7, also saved as table.csv."""
    monkeypatch.chdir(tmp_path)
    X, kind = blobs(3, 30)
    X[4, 1] = np.nan
    X[7] = -50
    frame = pd.DataFrame(X, columns=["a", "<b>", "c"]).add_prefix("s", axis=0)
    frame = frame.assign(year=2020, kind=np.array(["x", "y", "z"])[kind])
    frame.to_csv("table.csv")
    return frame


def read_directory(directory):
    return {file.name: file.read_bytes() for file in Path(directory).iterdir()}


def test_path_data_frame_and_array_give_the_same_result(frame):
    expected = np.arange(30) % 3
    expected[[4, 7]] = -1
    array = frame.iloc[:, :3].to_numpy()
    before = frame.copy()
    tables = ["table.csv", Path("table.csv"), frame, frame.convert_dtypes(), array, array.tolist()]
    options = {"method": "average", "min_size": 2, "scale": "none", "missing": "drop"}
    results = [analyse(table, 3, **options) for table in tables]
    results.append(analyse(array.T, 3, **options, transpose=True))
    for result in results:
        assert_array_equal(result.labels, expected)
        assert_array_equal(result.linkage, results[0].linkage)
        assert result.n_clusters == 3
    pd.testing.assert_frame_equal(frame, before)


def test_every_column_and_row_of_an_array_is_data():
    X = np.column_stack([np.arange(1.0, 13), np.arange(12) % 5, np.arange(12) % 3])
    X[-1, 1:] = X[:-1, 1:].sum(axis=0)
    result = analyse(X, method="ward", scale="none")
    assert_allclose(result.linkage[-1], hierarchy.linkage(X, "ward")[-1])


def test_an_array_of_dissimilarities():
    distances = pdist(blobs(2, 12)[0])
    result = analyse(squareform(distances), metric="precomputed", method="average")
    assert_allclose(result.linkage, hierarchy.linkage(distances, "average"))


def test_save_matches_the_command_byte_for_byte(frame):
    main(["cluster", "table.csv", "--out", "command", "--truth", "kind", "--delta", "1"])
    analyse("table.csv", truth="kind", delta=1).save("python")
    assert read_directory("python") == read_directory("command")


@pytest.mark.parametrize("command", ["cluster", "compare"])
def test_the_files_checked_before_a_run_are_those_written(frame, command):
    frame[["kind"]].to_csv("about.csv")
    main([command, "table.csv", "--out", "out", "--figures", "SVG,pdf", "--metadata", "about.csv"])
    names = list_file_names(command, Options(figures="pdf,svg", metadata="about.csv"))
    assert set(read_directory("out")) == {*names, "run.json"}


def test_a_data_frames_result_is_saved_with_its_index_as_ids(frame):
    analyse(frame, 3).save("out")
    assert list(pd.read_csv("out/labels.csv")["id"]) == list(frame.index)
    record = json.loads(Path("out/run.json").read_text())
    assert record["input"]["sha256"] != analyse(frame[1:]).samples.table.source.sha256


def test_repr_and_html_format_options_as_keywords(frame):
    result = analyse(frame, 4, method="average", scale="none", missing="drop")
    page = result._repr_html_()
    for shown in (repr(result), page, " ".join(result.notes)):
        assert "min_size=2" in shown
        assert "--" not in shown
    assert page.count("data:image/png") == 3
    assert "&lt;b&gt;" in page
    assert "<html" not in page


def test_result_and_error_can_be_pickled(frame):
    result = analyse(frame)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    with pytest.raises(ValueError, match="min_size") as error_info:
        analyse(frame, min_size=0)
    assert str(pickle.loads(pickle.dumps(error_info.value))) == str(error_info.value)


@pytest.mark.parametrize(
    ("keywords", "flags", "python_message", "cli_message"),
    [
        ({"min_size": 99}, "--min-size 99", "min_size=99 requires", "--min-size 99 requires"),
        ({"min_size": 0}, "--min-size 0", "min_size must", "--min-size must"),
        ({"n_clusters": 99}, "-k 99", "n_clusters=99 requires", "-k 99 requires"),
        ({"strictness": 0}, "--strictness 0", "^strictness must", "--strictness must"),
        ({"metric": "cosin"}, "--metric cosin", "^metric must", "--metric must"),
        ({"exclude": "{}"}, "--exclude {}", " exclude '{}'", "--exclude '{}'"),
        ({"truth": "kin"}, "--truth kin", "add transpose=True", "add --transpose"),
    ],
)
def test_errors_format_options_as_keywords_or_flags(
    frame, keywords, flags, python_message, cli_message
):
    with pytest.raises(ValueError, match=python_message):
        analyse("table.csv", **keywords)
    with pytest.raises(SystemExit, match=cli_message):
        main(["cluster", "table.csv", "--out", "out", *flags.split()])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([[1, 2]], {"minsize": 2}, "did you mean 'min_size'"),
        ([[1, 2]], {"scale": "zscore"}, "scale must be one of auto"),
        ([[1, 2]], {"n_clusters": 2.5}, "n_clusters must be an integer"),
        ([[1, 2]], {"transpose": "no"}, "True or False"),
        ([1, 2], {}, "shape"),
        ("absent.csv", {}, "absent.csv"),
    ],
)
def test_invalid_input_raises(table, options, message):
    with pytest.raises(ValueError, match=message):
        analyse(table, **options)


def test_a_failing_score_becomes_a_note(frame, monkeypatch):
    def raise_memory_error(*arguments, **options):
        raise MemoryError

    expected = analyse(frame).labels
    monkeypatch.setattr(clustering, "separation", raise_memory_error)
    result = analyse(frame)
    result.save("out")
    assert_array_equal(result.labels, expected)
    assert "The separation score was not computed: out of memory." in result.notes


def test_compare_gives_a_parameter_only_to_the_method_that_takes_it(frame):
    main(["compare", "table.csv", "--out", "plain"])
    main(["compare", "table.csv", "--out", "strict", "--strictness", "3"])
    plain, strict = read_directory("plain"), read_directory("strict")
    assert plain["linkage_uniform.csv"] == strict["linkage_uniform.csv"]
    assert plain["linkage_coincidence.csv"] != strict["linkage_coincidence.csv"]


def test_labels_include_a_total_row_and_report_lists_every_column(tmp_path):
    wide = pd.DataFrame(np.random.default_rng(0).random((6, 260))).add_prefix("x")
    wide.loc["Total"] = wide.sum()
    analyse(wide, 2).save(tmp_path)
    last = pd.read_csv(tmp_path / "labels.csv").iloc[-1]
    assert (last["id"], last["note"]) == ("Total", "a summary of the other rows")
    columns = (tmp_path / "report.html").read_text().partition('id="columns"')[2]
    assert set(re.findall(r"x\d+", columns)) == set(wide)


@pytest.mark.parametrize("index", [range(12), range(11, -1, -1), list("abcdefghijkl")])
@pytest.mark.parametrize("has_id_column", [False, True])
def test_pandas_metadata_is_aligned_by_index(index, has_id_column):
    groups = np.arange(12) % 3
    table = pd.DataFrame(np.eye(3)[groups] * 9 + np.arange(12)[:, None] / 99, index, list("xyz"))
    if has_id_column:
        table["name"] = [f"n{row}" for row in range(12)]
    metadata = pd.DataFrame({"kind": groups, "rank": range(12)}, table.index)
    for reordered in metadata.sort_index(), metadata.sample(frac=1, random_state=0):
        result = analyse(table, 3, metadata=reordered, truth="kind")
        assert result.agreement["adjusted_rand"] == 1


def test_compressed_metadata_with_numeric_ids_in_a_later_column(tmp_path):
    table = pd.DataFrame({"id": [7, 8, 9, 10], "x": [1.5, 1.6, 9.5, 9.6], "y": [1.0, 2, 3, 5]})
    metadata = pd.DataFrame({"kind": list("bbaa"), "id": [10, 9, 8, 7]})
    metadata.to_csv(tmp_path / "metadata.csv.gz", index=False)
    result = analyse(table, 2, metadata=tmp_path / "metadata.csv.gz", truth="kind")
    assert result.samples.truth == list("aabb")


def test_read_labelled_table_omits_incomplete_and_unlabelled_rows(frame):
    frame.loc["s0", "kind"] = None
    frame.to_csv("table.csv")
    X, labels = read_labelled_table("table.csv", "kind", "none", exclude=["c"])
    assert_allclose(X, frame.dropna()[["a", "<b>"]])
    assert_array_equal(labels, np.delete(np.arange(30) % 3, [0, 4]))
