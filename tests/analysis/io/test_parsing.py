"""The text parser at its block boundaries, headers of several records, and typed formats."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from coinclust.analysis.io import text
from coinclust.analysis.io.options import TableOptions


@pytest.fixture(params=[1000, 0], ids=["columns", "fields"])
def small_blocks(monkeypatch, request):
    """Make the head and the blocks a few records long, as they are relative to a large file."""
    monkeypatch.setattr(text, "_HEAD_CHARACTERS", 40)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 1024)
    monkeypatch.setattr(text, "_MAX_STREAMED_COLUMNS", request.param)
    monkeypatch.setattr(text, "_BLOCK_CELLS", 8)
    monkeypatch.setattr(text, "_CAST_CELLS", 5)


FIELDS = ["", "7", "007", "-1.50", "1e3", " 2 ", "NA", "-", "a b", "x,y", 'q"r', "u\nv", "é" * 99]


@settings(max_examples=200)
@given(records=st.lists(st.lists(st.sampled_from(FIELDS), min_size=2, max_size=6), max_size=30))
def test_cells_equal_those_of_the_csv_module(tmp_path, small_blocks, records):
    records = [["id", "x"], *records]
    csv.writer(buffer := io.StringIO()).writerows(records)
    (tmp_path / "t.csv").write_bytes(buffer.getvalue().encode())
    cells = text.read_text(tmp_path / "t.csv", TableOptions(separator=",", encoding="utf-8"))
    assert cells.lengths.tolist() == list(map(len, records))
    for row, record in enumerate(records):
        fields = [field.strip() for field in record]
        assert cells.get_text(row, np.arange(len(record))).to_pylist() == fields
        expected = pd.to_numeric(fields, errors="coerce")
        assert_array_equal(cells.numbers[row, : len(record)], expected)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), (" ", "."), ("¦", ".")])
def test_every_digit_is_kept(read, small_blocks, separator, decimal):
    values = np.random.default_rng(0).normal(size=(50, 4)) * [1, 1e-300, 1e300, 1e5]
    frame = pd.DataFrame(values, columns=list("abcd")).add_prefix("s", axis=0).rename_axis("id")
    table = read(frame.to_csv(sep=separator, decimal=decimal), separator=separator)
    assert_array_equal(table.values, values)


def test_mixed_columns_are_parsed_at_most_twice(read, small_blocks, monkeypatch):
    calls = []
    open_csv = text.csv.open_csv
    monkeypatch.setattr(text.csv, "open_csv", lambda *args: calls.append(1) or open_csv(*args))
    alleles = np.random.default_rng(0).choice(["01", "2", "new", "absent", "lost"], (60, 40))
    frame = pd.DataFrame(alleles).add_prefix("locus").add_prefix("strain", axis=0)
    table = read(frame.to_csv(), categorical=list(frame))
    assert table.categories["locus0"] == ["01", "2", "absent", "lost", "new"]
    assert 1 <= len(calls) <= 2


BODY = "r1,north,3,1\nr2,south,5,2\nr3,north,4,9\n"
DESCRIPTIONS = {
    "census": "Code,Area,Estimate!!Homes,Estimate!!Cars\n",
    "survey": 'Id,Area,"Rate it;\nor; else;\nskip",Age\n' + '"{""a"":1}",' * 3 + '"{""a"":2}"\n',
}


@pytest.mark.parametrize("title", ["", '"A title\nof two lines"\n'])
@pytest.mark.parametrize("kind", DESCRIPTIONS)
def test_a_header_may_have_several_records(read, kind, title):
    table = read(f"{title}id,area,a,b\n{DESCRIPTIONS[kind]}{BODY}")
    assert (table.ids, table.features) == (["r1", "r2", "r3"], ["a", "b"])
    assert any("under the column names" in str(note) for note in table.notes)


def test_skip_rows_counts_records(read):
    table = read(f'"one;\ntwo;\nthree",1,2,3\n\nid,area,a,b\n{BODY}', skip_rows=2)
    assert (table.ids, table.features) == (["r1", "r2", "r3"], ["a", "b"])


def test_a_quoted_list_does_not_turn_decimals_into_thousands(read):
    table = read('id,answers,a\np,"1,2",1.234\nq,"2,3",2.500\n', columns=["a"])
    assert_array_equal(table.values, [[1.234], [2.5]])


def test_a_quote_that_is_not_closed_is_rejected(read, small_blocks):
    with pytest.raises(ValueError, match="row 3 has a quote in column 2"):
        read('id,note,a\np,x,1\nq,"y,2\nr,z,3\ns,z,4\n')


def test_a_quote_may_follow_padding(read):
    table = read('id, note, a\np,  "damp, cold", 1.5\nq, "dry, hot", 2.5\n', id="note")
    assert (table.ids, table.values.tolist()) == (["damp, cold", "dry, hot"], [[1.5], [2.5]])


def test_arff_with_every_type_of_attribute(read):
    table = read(
        "@RELATION r\n@ATTRIBUTE name STRING\n@attribute 'größe (m)' REAL\n@attribute n integer\n"
        "@attribute day date \"yyyy-MM-dd HH:mm\"\n@attribute kind {vélo,'used car'}\n@DATA\n"
        "'O\\'Neil, 5%', 1.5, 3, \"2020-01-31 10:00\", vélo % a comment, with a comma\n"
        "\n007\t?\t4\t?\t'used car',{2}\n",
        "t.arff",
        truth="kind",
    )
    assert (table.ids, table.truth) == (["O'Neil, 5%", "007"], ["vélo", "used car"])
    assert table.features == ["größe (m)", "n"]
    assert_array_equal(table.values, [[1.5, 3], [np.nan, 4]])


def test_a_binary_column_is_left_out(read):
    frame = pd.DataFrame({"blob": [b"\xff\0", b"\xfe", b"a"], "a": [1.5, 2, 9], "b": [3.5, 1, 2]})
    table = read(frame.to_parquet(), "t.parquet")
    assert (table.ids, table.features) == (["1", "2", "3"], ["a", "b"])
    assert [name for name, _ in table.left_out] == ["blob"]


def test_npy_is_read_as_an_array(read):
    values = np.column_stack([np.arange(12), np.random.default_rng(0).random((12, 2))])
    np.save(buffer := io.BytesIO(), values.astype(np.float32))
    table = read(buffer.getvalue(), "t.npy")
    assert table.features == ["0", "1", "2"]
    assert_array_equal(table.values, values.astype(np.float32))
    np.save(buffer := io.BytesIO(), np.array([{}]))
    with pytest.raises(ValueError, match="cannot be read as a NumPy array"):
        read(buffer.getvalue(), "t.npy")
