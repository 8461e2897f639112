"""Typed formats, packed files and encodings."""

import bz2
import gzip
import io
import lzma
import os
import struct
import threading
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from samples import NO_H5PY
from scipy import sparse
from scipy.io import mmwrite
from table_reading import read_table

from coinclust.analysis.io import limits, text

TEXT = "id,a,b\np,1.5,2\nq,3,4.25\nr,5,7\n"
VALUES = [[1.5, 2], [3, 4.25], [5, 7]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.bz2", bz2.compress(TEXT.encode())),
        ("t.csv.xz", lzma.compress(TEXT.encode())),
        ("t.zip", zipped(**{"lab/t.csv": TEXT, "__MACOSX/lab/._t.csv": "x"})),
        ("t.zip", zipped(**{"t.parquet": pd.read_csv(io.StringIO(TEXT)).to_parquet()})),
    ],
    ids=["bz2", "xz", "zip", "zipped Parquet"],
)
def test_packed_files(read, name, content):
    table = read(content, name)
    assert table.ids == list("pqr")
    assert_array_equal(table.values, VALUES)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_text, args=[TEXT])
    writer.start()
    assert_array_equal(read_table(tmp_path / "pipe").values, VALUES)
    writer.join()


@pytest.mark.parametrize("name", ["TNF-α", "µ", "Ωμέγα", "Köln", "東京", "👩‍🔬"])
def test_utf_8_is_never_taken_for_another_encoding(read, name):
    table = read("id,a\n" + "".join(f"{name}{i},{i}.5\n" for i in range(150)))
    assert (table.ids[0], table.notes) == (f"{name}0", [])


def test_another_encoding_is_named_and_can_be_given(read):
    content = TEXT.replace("p", "Тверь").encode("cp1251")
    assert "windows-1252" in str(read(content).notes[0])
    assert read(content, encoding="cp1251").ids[0] == "Тверь"


def test_an_encoding_that_fails_beyond_the_sample_is_refused(read, monkeypatch):
    monkeypatch.setattr(text, "_ENCODING_SAMPLE_BYTES", 10)
    with pytest.raises(ValueError, match=r"not utf-8 text.*--encoding cp1252"):
        read(TEXT.replace("r", "é").encode("cp1252"))


def test_the_separator_and_the_title_can_be_given(read):
    table = read("x:1:2\nid:a:b\np:1:2\nq:3:5\n", separator=":", skip_rows=1)
    assert (table.ids, table.features) == (["p", "q"], ["a", "b"])


@pytest.mark.parametrize(
    "note", ["damp,\nwith moss, sedge, and fern", "x" * 140_000, "x" * 3_000_000], ids=len
)
def test_any_valid_cell_of_text(read, note):
    table = read(f'id,mass,note\np,1.5,"{note}"\nq,2.5,dry\nr,3.5,dry\n')
    assert table.ids == list("pqr")


def test_ids_stay_as_typed_in_any_column_and_numbers_keep_every_digit(read):
    values = np.random.default_rng(0).normal(size=3000).tolist()
    ids = [*map(str, range(2997)), "007", "1E5", "1.10"]
    rows = "".join(f"{value!r},{one}\n" for value, one in zip(values, ids, strict=True))
    table = read("x,key\n" + rows, id="key")
    assert (table.ids, table.values[:, 0].tolist()) == (ids, values)


def test_thousands_far_down_a_file_are_not_taken_for_decimals(read):
    counts = "".join(f"s{count};{count:,}\n" for count in range(1, 1500)).replace(",", ".")
    with pytest.raises(ValueError, match=r"'1\.000' at row 1001.*--decimal"):
        read("id;count\n" + counts)
    assert read("id;count\n" + counts, decimal="comma").values[-1, 0] == 1499


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_a_stored_number_is_never_read_again_as_text(read, decimal):
    rows = [["id", "a", "flag"], ["p", 1.234, True], ["q", "3,5", False], ["r", 2.345, True]]
    table = read(workbook(data=rows), "t.xlsx", decimal=decimal)
    assert_array_equal(table.values, [[1.234, 1], [3.5, 0], [2.345, 1]])


def test_a_hidden_sheet_is_read_only_when_named(read):
    rows = [["id", "a", "b"], ["p", 1, 2], ["q", 3, 5]]
    content = workbook(hidden=[["id", "x", "y"], *rows[1:]], data=rows)
    assert read(content, "t.xlsx").features == ["a", "b"]
    assert read(content, "t.xlsx", sheet="hidden").features == ["x", "y"]


def test_parquet_stays_typed(read):
    frame = pd.DataFrame({"a": [1.5, 2.5, 4], "flag": [True, False, True], "zip": ["1", "2", "1"]})
    frame["kind"] = pd.Categorical([1, 2, 1])
    frame.index = pd.RangeIndex(101, 104)
    table = read(frame.to_parquet(), "t.parquet")
    assert (table.ids, table.features) == (["101", "102", "103"], ["a", "flag"])
    assert_array_equal(table.values, [[1.5, 1], [2.5, 0], [4, 1]])

    frame.index = pd.MultiIndex.from_arrays([[0.5, 0.5, 1.5], [7, 8, 9]], names=["dose", "mouse"])
    table = read(frame.to_parquet(), "t.parquet")
    assert (table.ids, table.features) == (["7", "8", "9"], ["a", "flag"])


def test_a_data_frame_keeps_long_ids_and_hides_no_bad_cell():
    frame = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2], "a": [1.0, 2.0]})
    assert read_table(frame).ids == [str(2**60 + 1), str(2**60 + 2)]
    with pytest.raises(ValueError, match="'inf' at row 2"):
        read_table(frame.assign(b=[1, np.inf]))
    with pytest.raises(ValueError, match="--below-limit"):
        read_table(frame.assign(b=["1.5", "<0.5"]))


def test_arff(read):
    header = "% 3\n% 10\n@relation r\n@attribute 'a b' numeric\n@attribute kind {1,2}\n@data\n"
    table = read(header + "1.5,1\n?,2\n3,?\n", "t.arff", truth="kind")
    assert (table.features, table.truth) == (["a b"], ["1", "2", None])
    assert_array_equal(table.values, [[1.5], [np.nan], [3]])


def test_matrix_market_alone_and_in_a_10x_folder(tmp_path):
    genes_by_cells = np.array([[0, 3, 1], [5, 0, 2]])
    buffer = io.BytesIO()
    mmwrite(buffer, sparse.coo_array(genes_by_cells))
    (tmp_path / "matrix.mtx.gz").write_bytes(gzip.compress(buffer.getvalue()))
    assert_array_equal(read_table(tmp_path / "matrix.mtx.gz").values, genes_by_cells)

    (tmp_path / "barcodes.tsv.gz").write_bytes(gzip.compress(b"AA-1\nAC-1\nAG-1\n"))
    (tmp_path / "features.tsv").write_text("E1\tCD4\tGene Expression\nE2\tNA\tGene Expression\n")
    for path in (tmp_path, tmp_path / "matrix.mtx.gz"):
        table = read_table(path)
        assert (table.ids, table.features) == (["AA-1", "AC-1", "AG-1"], ["CD4", "NA"])
        assert_array_equal(table.values, genes_by_cells.T)
    assert read_table(tmp_path, transpose=True).ids == ["CD4", "NA"]


def test_h5ad(tmp_path):
    anndata = pytest.importorskip("anndata", reason=NO_H5PY)
    cells = pd.DataFrame({"kind": ["T", "B", "T"], "depth": [9, 7, 8]}, index=list("pqr"))
    genes = pd.DataFrame(index=["a", "b"])
    anndata.AnnData(sparse.csr_matrix(VALUES), cells, genes).write_h5ad(tmp_path / "t.h5ad")
    table = read_table(tmp_path / "t.h5ad", truth="kind")
    assert (table.ids, table.features, table.truth) == (list("pqr"), ["a", "b"], list("TBT"))
    assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("t.rds", "x", {}, "R data.*write.csv"),
        ("t.biom.gz", gzip.compress(b"{}"), {}, "biom convert"),
        ("t.zip", zipped(a=TEXT, b=TEXT), {}, "holds 2 files"),
        ("t.xz", TEXT, {}, "cannot be read"),
        ("t.arff", TEXT, {}, "cannot be read as ARFF"),
        ("t.mtx", TEXT, {}, "cannot be read as Matrix Market"),
        (
            "t.mtx",
            "%%MatrixMarket matrix coordinate real general\n99999 99999 999999999\n",
            {},
            "limit",
        ),
        ("t.csv", TEXT, {"sheet": "1"}, "leave out --sheet"),
        ("t.csv", TEXT, {"encoding": "rot13"}, "--encoding must"),
        ("t.csv", TEXT, {"separator": "ab"}, "--separator must"),
        ("t.parquet", TEXT, {"skip_rows": 1}, "leave out --skip-rows"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_refusals(read, name, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, name, **options)


def test_too_many_rows_are_refused_before_they_are_parsed(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_INPUT_ROWS", 2)
    monkeypatch.delattr(text, "csv")
    with pytest.raises(ValueError, match=r"table\.csv: it is over the limit of 2 rows"):
        read(TEXT)


def test_too_many_cells_between_spaces_are_rejected_before_they_are_parsed(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    monkeypatch.delattr(text, "csv")
    with pytest.raises(ValueError, match="over the limit of 5 cells"):
        read("id  a  b\n" + "p  1.5  2.5\n" * 9)


def test_arff_row_with_too_many_values_is_refused(read):
    header = "@relation r\n@attribute a numeric\n@attribute b {'x,y','z'}\n@data\n"
    assert read(f"{header}1,'x,y'\n% a, b, c\n2,'z'\n", "t.arff").features == ["a"]
    with pytest.raises(ValueError, match="row 6 of the file has 3 values for 2 attributes"):
        read(f"{header}1,'x,y'\n2,'z',7.5\n", "t.arff")


def test_arrow_table_reads_as_a_data_frame():
    frame = pd.DataFrame({"sample_id": [7, 8, 9], "a": [1.5, 2, 9], "b": [3.5, 1, 2]})
    table = read_table(pa.Table.from_pandas(frame))
    assert (table.ids, table.features) == (["7", "8", "9"], ["a", "b"])


def encode_ods(rows):
    """Return a minimal OpenDocument spreadsheet."""

    def encode_cell(value):
        if isinstance(value, str):
            content = f"<text:p>{value}</text:p>"
            return f'<table:table-cell office:value-type="string">{content}</table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    body = "".join(
        f"<table:table-row>{''.join(map(encode_cell, row))}</table:table-row>" for row in rows
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": f"<manifest:manifest {namespaces}/>",
        "content.xml": (
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>"
        ),
    }
    return zipped(**members)


def encode_xls(rows):
    """Return a minimal BIFF8 workbook in a compound file."""

    def encode_record(code, data=b""):
        return struct.pack("<HH", code, len(data)) + data

    def encode_bof(substream_type):
        return encode_record(0x0809, struct.pack("<HH12x", 0x0600, substream_type))

    def encode_globals(sheet_offset):
        sheet_entry = struct.pack("<I2xBx4s", sheet_offset, 4, b"data")
        return encode_bof(0x05) + encode_record(0x0085, sheet_entry) + eof

    def encode_cell(row, column, value):
        position = struct.pack("<HH2x", row, column)
        if isinstance(value, str):
            return encode_record(0x0204, position + struct.pack("<Hx", len(value)) + value.encode())
        return encode_record(0x0203, position + struct.pack("<d", value))

    eof = encode_record(0x000A)
    cells = [encode_cell(i, j, value) for i, row in enumerate(rows) for j, value in enumerate(row)]
    workbook_globals = encode_globals(len(encode_globals(0)))
    return encode_compound_file(b"".join([workbook_globals, encode_bof(0x10), *cells, eof]))


def encode_compound_file(stream):
    """Return 512-byte sectors: the header, the allocation table, the directory and one stream."""
    free, end_of_chain, table_sector = -1, -2, -3
    stream_size = 4096  # a smaller stream would belong in the mini stream

    def encode_entry(name, entry_type, child, start, size):
        encoded = f"{name}\0".encode("utf-16-le")
        fields = encoded, len(encoded), entry_type, 1, free, free, child, start, size
        return struct.pack("<64sHBB3i36xiQ", *fields)

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10i", 0, 1, 1, 0, stream_size, end_of_chain, 0, end_of_chain, 0, 0)
    allocation = struct.pack("<10i", table_sector, end_of_chain, *range(3, 10), end_of_chain)
    directory = encode_entry("Root Entry", 5, 1, end_of_chain, 0)
    directory += encode_entry("Workbook", 2, free, 2, stream_size)
    sectors = (
        header.ljust(512, b"\xff"),
        allocation.ljust(512, b"\xff"),
        directory.ljust(512, b"\0"),
    )
    return b"".join(sectors) + stream.ljust(stream_size, b"\0")


@pytest.mark.parametrize(("name", "encode"), [("t.ods", encode_ods), ("t.xls", encode_xls)])
def test_ods_and_xls_workbooks(read, name, encode):
    ids = ["007", "q", "r"]
    rows = [["id", "a", "b"], *([row_id, *row] for row_id, row in zip(ids, VALUES, strict=True))]
    content = encode(rows)
    for options in {}, {"sheet": "data"}:
        table = read(content, name, **options)
        assert (table.ids, table.features) == (ids, ["a", "b"])
        assert_array_equal(table.values, VALUES)
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        read(content[:100], name)
