"""Errors for invalid cells, and the options that they suggest."""

import pandas as pd
import pytest
from table_reading import read_table

ROWS = "p,1.5,2\nq,3,4.5\nr,6,4\ns,2,9\n"


@pytest.mark.parametrize(
    ("text", "given", "message", "suggested", "ids"),
    [
        (
            f"id,a,b\nold,7,8\nname,x,y\n{ROWS}",
            {"skip_rows": 0},
            r"table.csv: 'x' at row 3, column 2 \('a'\).*--skip-rows 2 if",
            {"skip_rows": 2},
            "pqrs",
        ),
        (f"id,a,b\n{ROWS}", {"header": "no"}, "--header yes if", {"header": "yes"}, "pqrs"),
        (f"id,a,b\n{ROWS}kind,x,y\n", {}, "; give --transpose if", {"transpose": True}, "ab"),
        (
            "id;a;b\np;1.5;2\nq;2.25;3\n",
            {"decimal": "comma"},
            "'1.5' at row 2.*decimal comma; give --decimal point",
            {"decimal": "point"},
            "pq",
        ),
        (
            "id,a,b,c\np,1,2,x\nq,3,4,5\nr,6,4,1\n",
            {"exclude": ["a"]},
            "'x' at row 2, column 4.*--exclude a,c$",
            {"exclude": ["a", "c"]},
            "pqr",
        ),
        (
            "gene,a,b,c\ng,1,2,x\nh,3,4,y\ni,6,4,1\nj,1,1,3\n",
            {"transpose": True},
            "leave out the sample with --exclude c$",
            {"exclude": ["c"]},
            "ab",
        ),
    ],
    ids=["later header", "no header", "text row", "decimal", "second exclusion", "sample"],
)
def test_error_names_the_cell_and_an_option_that_works(read, text, given, message, suggested, ids):
    with pytest.raises(ValueError, match=message):
        read(text, **given)
    assert read(text, **given | suggested).ids == list(ids)


def test_data_frame_error_suggests_no_file_option():
    frame = pd.DataFrame({"a": [1, "x", 3, 4], "b": [5, "y", 2, 1]})
    with pytest.raises(ValueError, match="rest of its row; give --transpose"):
        read_table(frame)


def test_columns_is_suggested_for_many_invalid_features(read):
    frame = pd.DataFrame([["x"] * 30 + [1], [2] * 31, [3] * 31]).add_prefix("c")
    with pytest.raises(ValueError, match=r"name the valid features with --columns$"):
        read(frame.to_csv(index=False), header="yes")
