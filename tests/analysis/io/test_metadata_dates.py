"""Dates in metadata, in each order of day, month and year."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from coinclust.analysis.io.metadata import read_with_metadata
from coinclust.analysis.io.options import TableOptions

DATES = pd.to_datetime(["2024-01-31", "2023-12-01", None, "2024-02-03", "2024-01-31"])


def read_dates(texts):
    table = pd.DataFrame({"mass": np.arange(len(texts)) + 0.5}).add_prefix("s", axis=0)
    metadata = pd.DataFrame({"visit": list(texts)}, table.index)
    return read_with_metadata(table, TableOptions(metadata=metadata), is_matrix=False)


@pytest.mark.parametrize(
    "date_format", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y", "%Y/%m/%d", "%d/%m/%Y %H:%M"]
)
def test_dates_whose_values_show_the_order_equal_iso_dates(date_format):
    table = read_dates(DATES.strftime(date_format))
    expected = read_dates(DATES.strftime("%Y-%m-%d")).variables["visit"]
    assert_array_equal(table.variables["visit"], expected)
    assert_array_equal(expected.rank(), [2.5, 1, np.nan, 4, 2.5])
    assert table.notes == []


def test_order_is_irrelevant_if_day_equals_month():
    table = read_dates(["2/2/2024", "1/1/2024", "3/3/2023"])
    assert_array_equal(table.variables["visit"].rank(), [3, 2, 1])


@pytest.mark.parametrize("texts", [["01/02/2024", "03/01/2024"], ["01/31/2024", "31/01/2024"]])
def test_ambiguous_dates_are_classes_with_a_note(texts):
    table = read_dates(texts)
    assert list(table.variables["visit"]) == texts
    (note,) = table.notes
    assert f"ambiguous in the metadata's 'visit', such as '{texts[0]}'" in str(note)
