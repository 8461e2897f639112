import contextlib
import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from table_reading import preprocess, read_table

from coinclust.analysis.io import limits

CLEAN = "site,größe,mass,kind\nÉvry,1.5,3750,a\nB 2,2.25,980,b\n007,-0.5,12500,a\nNA,4,7,b\n"
VALUES = [[1.5, 3750], [2.25, 980], [-0.5, 12500], [4, 7]]
IDS = ["Évry", "B 2", "007", "NA"]
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")


FORMS = {
    "clean": CLEAN,
    "decimal commas": CONTINENTAL,
    "thousands and decimal commas": CONTINENTAL.replace("3750", "3.750").replace("12500", "12.500"),
    "thousands by space": CONTINENTAL.replace("12500", "12\u202f500"),
    "quoted thousands": CLEAN.replace("3750", '"3,750"').replace("12500", '"12,500"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "R's write.table": CLEAN.replace("B 2", '"B 2"').replace(",", " ").removeprefix("site "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CONTINENTAL.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\nB", "\n\n,,,\n \nB") + ",,,\n",
    "title": "Survey, spring\n\n" + CLEAN,
    "padded title": "Survey;;;\n;;;\n" + CONTINENTAL,
    "separator line": "sep=;\n" + CONTINENTAL,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator under the header": CLEAN.replace(",a\n", ",a,\n").replace(",b\n", ",b,\n"),
    "totals": CLEAN + "Total,7.25,17237,\n",
    "totals, a mean and a source": CLEAN + "All,7.25,17237,\nMean,1.81,4309,\nSource: us\n",
    "a title like a row": "Table 1. Fish, by site, 1973\n" + CLEAN,
    "many comments": "# made, by us\n" * 30 + CLEAN,
    "spaces and decimal commas": CONTINENTAL.replace("B 2", '"B 2"').replace(";", " "),
    "units": CLEAN.replace("kind\n", "kind\n,mm,g,\n"),
    "notes below": CLEAN + "\nKey\n:,not weighed\n",
    "a code fence": f"```csv\n{CLEAN}```\n",
    "typeset minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_same_table(read, form):
    table = read(FORMS[form], truth="KIND")
    assert (table.ids[:4], table.features, table.truth[:4]) == (IDS, ["größe", "mass"], [*"abab"])
    assert_array_equal(table.values[:4], VALUES)
    assert list(table.skipped) == list(range(4, len(table.ids)))


def test_other_formats(read, tmp_path):
    frame = pd.DataFrame(VALUES, index=IDS, columns=["größe", "mass"])
    book = openpyxl.Workbook()
    book.active.append(["A cover sheet"])
    sheet = book.create_sheet("data")
    for row in [["A title"], [], [None, *frame], *frame.itertuples()]:
        sheet.append(list(row))
    book.save(tmp_path / "book.xlsx")
    for table in (
        read_table(tmp_path / "book.xlsx"),
        read_table(tmp_path / "book.xlsx", sheet="2"),
        read(frame.to_parquet(), "table.parquet"),
        read(gzip.compress(CLEAN.encode()), "table.CSV.gz"),
        read(frame.T.to_csv(), transpose=True),
    ):
        assert (table.ids, table.features) == (IDS, ["größe", "mass"])
        assert_array_equal(table.values, VALUES)
    with pytest.raises(ValueError, match="'Sheet', 'data'"):
        read_table(tmp_path / "book.xlsx", sheet="other")


@pytest.mark.parametrize("name", ["", "id", "rownames", "SampleID", "sample_no"])
@pytest.mark.parametrize("ids", [["1", "2", "3", "4"], ["007", "7", "NA", "1E5"]])
def test_ids_are_no_feature_and_stay_as_typed(read, name, ids):
    table = read(f"{name},x\n" + "".join(f"{one},{i}.5\n" for i, one in enumerate(ids)))
    assert (table.ids, table.features) == (ids, ["x"])


def test_roles_and_reasons(read):
    text = "x,year,pos,NO,index,blank,pct,y\n1.5,2007,1_1,3,0.5,,5%,1\n2.5,2008,1_1,4,0.7,,6.5%,2\n"
    table = read(text, exclude=["Y"])
    assert table.features == ["x", "NO", "index", "pct"]
    assert [(name, str(why)) for name, why in table.left_out] == [
        ("year", "a date"),
        ("pos", "text"),
        ("blank", "empty"),
        ("y", "excluded"),
    ]
    assert read(text, columns=["year", "x"]).features == ["x", "year"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("5.1,3.5,a\n4.9,3.0,a\n", 2),
        (",2.5,3.1\n1.5,2,3\n", 2),
        ("1.5,nan,3.1\n1.5,2,3\n", 2),
        ("1.5,,2.2\n1.5,2,3\n", 2),
        ("s1,0,0,6\ns2,1,2,3\n", 2),
        (",7,7,2\na,1,2,3\n", 1),
        ("0,1,2\n5,3,1\n", 1),
        ("country,1990,2000,2010\nA,5,3,1\n", 1),
    ],
)
def test_a_first_row_of_numbers(read, text, rows):
    assert len(read(text).values) == rows


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            'a,b\n"1,234",1\n5,2\n',
            {},
            r"'1,234' at row 2, column 1 \('a'\) reads as 1.234 or as 1234",
        ),
        ("a;b\n1.234;1\n5;2\n", {}, "--decimal"),
        ("a\tb\n1.234\t1\n5\t2\n", {}, "--decimal"),
        ("a;b\n1.5;1\n2.5;1\n3,5;2\n", {}, "'3,5' at row 4.*decimal point"),
        ("a,b\n1,1\n<0.01,2\n3,3\n", {}, "'<0.01' at row 3.*--exclude a"),
        ("a,b\n<1,1\n<0.01,2\n3,3\n", {}, "'<1' at row 2"),
        ("a,b c\n1,1\n2,12..5\n3,3\n", {}, "'12..5' at row 3.*--exclude 'b c'"),
        ("a,b\n1,1\n2,inf\n3,3\n", {}, "'inf' at row 3"),
        (",s,t,u\na,1,2,x\nb,1,2,3\n", {"transpose": True}, r"'x' at row 2 \('a'\), column 4"),
        ("a,b\n1,2\nx,y\n3,4\n", {}, "nor is the rest of its row.*--transpose"),
        ("a,b,c\n1,2,3\n4,5,6,7\n1,2,3\n", {}, "row 3 has 4 fields"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,z\n', {}, "row 2 has a quote"),
        ("gene,1043,877,2210\ng1,5,3,1\n", {}, "--header"),
        (",men,,women,\n,2000,2010,2000,2010\na,1,2,3,4\nb,5,6,7,9\n", {}, "second line of names"),
        ("id,A,A,B\nrep,1,2,1\na,1.5,2.5,3.1\nb,5.5,6.1,7.2\n", {}, "second line of names"),
        ("gene,0,0,6,6\nA,1.5,2.5,3.1,4.1\n", {}, "--header"),
        ("a,b\nND,1\nND,2\n0.3,3\n", {}, "'ND' at row 2"),
        ("a,b\n1,2\n", {"exclude": ["c"]}, "'c' names no column"),
        ("a,a,b\n1,2,3\n", {"truth": "a"}, "names 2 columns"),
        ("a,b\nx,y\n", {}, "no column of numbers"),
        ("a,b\n", {}, "no rows"),
        ("", {}, "empty"),
        (b"PK\3\4\0\0\0\x81\x8d", {}, "NUL"),
        ("a,b\n1,2\n", {"name": "t.xlsx"}, "as a workbook"),
        ("a,b\n1,2\n", {"name": "t.parquet"}, "as Parquet"),
        ("a,b\n1,2\n", {"name": "t.csv.gz"}, "cannot be read"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "ids", "features"),
    [
        ('"V1" "V2"\n"p" 1.5 2.1\n"q" 2.5 3.1\n', "pq", ["V1", "V2"]),
        ("# x y z\n1.5 2 3\n4 5 6\n", "12", ["x", "y", "z"]),
        (",a,b,c,d\np,1,,,\nq,,2,,\nr,,,3,4\n", "pqr", ["a", "b", "c", "d"]),
        ("id,a,b,Total\np,1,2,3\nq,4,6,10\n", "pq", ["a", "b"]),
        ("pt,resection,a,b\np,no,1,5\nq,no,2,7\nr,no,3,2\ns,total,9,1\n", "pqrs", ["a", "b"]),
        ("id,kind,a\np,ALL,1\nq,AML,3\nr,ALL,2\n", "pqr", ["a"]),
        ("doc,no,case\np,0,0\nq,0,2\nr,3,0\n", "pqr", ["no", "case"]),
        (
            "taxon,a,b\n" + "".join(f"k;p|{i},0,{i}\n" for i in range(30)),
            [f"k;p|{i}" for i in range(30)],
            ["a", "b"],
        ),
    ],
)
def test_rows_and_columns_are_neither_lost_nor_invented(read, text, ids, features):
    table = read(text)
    assert (table.ids, table.features) == (list(ids), features)


def test_one_column_of_decimal_commas(read):
    assert_array_equal(read("x\n1,1\n2,5\n3\n").values, [[1.1], [2.5], [3]])


def test_decimal_settles_what_the_file_cannot(read):
    values = [read("a;b\n1,234;1\n", decimal=mark).values[0, 0] for mark in ("point", "comma")]
    assert values == [1234, 1.234]


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(ValueError, match="over the limit"):
        read(CLEAN)


@pytest.mark.parametrize(
    ("missing", "kept", "filled"),
    [("drop", [0, 3], 9), ("median", [0, 1, 3], 5), ("zero", [0, 1, 2, 3], 0)],
)
def test_missing_values(read, missing, kept, filled):
    samples = preprocess(read("id,a,b\nw,1,1\nx,,2\ny,NA,n/a\nz,9,3\n"), missing, "none", False)
    assert (samples.kept.tolist(), samples.X[1, 0]) == (kept, filled)
    assert 2 in kept or samples.dropped[2] == "missing a, b"


@pytest.mark.parametrize(
    "rows",
    ["0,,\nq,1,0,\nr,4,5,0", ",,\nq,1,,\nr,4,5,", ",1,4\nq,,,5\nr,,,", "0,1,4\nq,1,0,5\nr,4,5,0"],
)
def test_a_triangle_of_dissimilarities(read, rows):
    table = read(f",p,q,r\np,{rows}\n")
    assert_array_equal(preprocess(table, "drop", "auto", True).X, [[0, 1, 4], [1, 0, 5], [4, 5, 0]])
    with pytest.raises(ValueError, match="--metric precomputed"):
        preprocess(table, "drop", "auto", False)


@settings(max_examples=300)
@given(
    seed=st.integers(0, 10**6),
    separator=st.sampled_from(",;\t|"),
    style=st.sampled_from(["", ".0f", ".1f", ".3f", ",.0f", ",.2f", ",.3f", ".2e"]),
    continental=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    names=st.lists(st.text("abé ,;\"'|\t", max_size=5), min_size=6, max_size=6),
)
def test_a_written_table_is_read_right_or_refused_as_ambiguous(
    read, seed, separator, style, continental, encoding, names
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6, 3)) * 10.0 ** rng.integers(-1, 7, 3)
    cells = [[format(value, style) for value in row] for row in X.tolist()]
    marks = str.maketrans(".,", ",.") if continental else {}
    ids = [f"s{name}{i}" for i, name in enumerate(names)]
    rows = [
        [one, *(cell.translate(marks) for cell in row)] for one, row in zip(ids, cells, strict=True)
    ]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([["id", "a", "b", "c"], *rows])
    try:
        table = read(text.getvalue().encode(encoding))
    except ValueError as error:
        assert "--decimal" in str(error)  # noqa: PT017
        table = read(text.getvalue().encode(encoding), decimal="comma" if continental else "point")
    if any("If they are thousands" in str(note) for note in table.notes):
        table = read(text.getvalue().encode(encoding), decimal="comma" if continental else "point")
    if not (continental and separator == "," and style == ",.0f"):  # there, 1.234 is a decimal
        assert_array_equal(
            table.values, [[float(cell.replace(",", "")) for cell in row] for row in cells]
        )
    assert table.ids == ids


PIECES = [
    *',,,;;\t\n\n\n"  .-%e\r\0',
    "1",
    "23",
    "4.5",
    "1,234",
    "NA",
    "a",
    "id",
    "Total",
    "é",
    "1e999",
    "```",
]


@settings(max_examples=1500)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=40), transpose=st.booleans())
def test_any_text_gives_a_finite_table_or_our_own_refusal(read, pieces, transpose):
    try:
        table = read("".join(pieces), transpose=transpose)
    except ValueError as error:
        assert str(error).partition(".csv: ")[2].startswith(("it ", "its ", "row ", "'", '"'))  # noqa: PT017
        return
    assert table.values.shape == (len(table.ids), len(table.features))
    with contextlib.suppress(ValueError):
        assert np.isfinite(preprocess(table, "median", "auto", False).X).all()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("width", [2, 3, 200, 9000])
@pytest.mark.parametrize(
    "name", ["Site {} top", "k__A;p__B;c__C;o__D;g__{}", "a|b|c|d|{}", "A,B,{}"]
)
def test_what_stands_in_an_id_is_not_taken_for_the_separator(read, separator, width, name):
    ids = [name.format(row) for row in range(40)]
    frame = pd.DataFrame(np.random.default_rng(0).poisson(30, (40, width)), ids).add_prefix("S")
    table = read(frame.to_csv(sep=separator))
    assert table.ids == ids
    assert_array_equal(table.values, frame)


@pytest.mark.parametrize(
    ("text", "ids", "features"),
    [
        ("a,b,name\n,,p\n1.5,2,q\n2.5,3,r\n", "pqr", "ab"),
        ("id,a,b\np,1.5,2\nq,1,2.5\n\nr,NA,NA\ns,NA,NA\n", "pqrs", "ab"),
        (",,a,b\nA,1,1.5,2\nA,2,2.5,7\nB,3,1,1\n", "123", "ab"),
        ("Plate,1,Temp,25\n\nid,a,b,c\np,1.5,2,3\nq,1,2.5,7\nr,3,5,1\n", "pqr", "abc"),
        ("weight (g)\n1.5\n2.5\n3.1\n", "123", ["weight (g)"]),
        ("Length,Width,strand\n1.5,2,x\n2,3,x\n", "12", ["Length", "Width"]),
    ],
)
def test_look_alikes_of_titles_notes_and_annotation(read, text, ids, features):
    table = read(text)
    assert (table.ids, table.features) == (list(ids), list(features))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('id,soil,a,b\np,clay,1,2\nq,",3,4\nr,",5,1\ns,sand,2,7\n', {}, "row 3 has a quote"),
        ("id,a,b\np,1.5,2,\nq,2.5,3,redo\nr,3.5,1,\n", {}, "row 3 has 4 fields"),
        ("id,a,b\np,n.q.,n.q.\nq,2.5,3\nr,3.5,1\n", {}, "rest of its row"),
        ("TP,1.5,2.5,5.1\nEG,4.2,9.1,1.3\nMY,7.7,3.1,0.2\n", {"transpose": True}, "--header"),
    ],
)
def test_what_would_lose_a_row_or_shift_a_name_is_refused(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_white_space_of_any_kind_can_separate(read):
    table = read("x y z\n1.5\t\t2.5 3.1\n4\t5\t9\n", separator="space")
    assert_array_equal(table.values, [[1.5, 2.5, 3.1], [4, 5, 9]])


@pytest.mark.parametrize("ids", [["1", "2", "3"], ["11", "7", "40"], ["p", "q", "r"]])
def test_one_column_from_r_keeps_its_row_names_as_ids(read, ids):
    table = read('"x"\n' + "".join(f'"{name}" {row}.5\n' for row, name in enumerate(ids)))
    assert (table.ids, table.features) == (ids, ["x"])
    assert table.values.tolist() == [[0.5], [1.5], [2.5]]
