"""Wide tables of text, whose cost must be linear in the number of cells."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from table_reading import read_table

from coinclust.analysis.io.cells import Cells, Lines


def make_alleles(column_count):
    alleles = np.random.default_rng(0).choice(["AA", "AB", "BB"], (20, column_count))
    return pd.DataFrame(alleles).add_prefix("snp").add_prefix("s", axis=0)


def make_mixed(column_count):
    """Return numeric columns, text columns with a number, and numeric columns named as ids."""
    texts = make_alleles(column_count)
    texts.iloc[3] = "7"
    numbers = pd.DataFrame(np.arange(20 * column_count).reshape(20, -1) % 13, texts.index)
    return texts.join([numbers.add_prefix("lipid"), numbers.add_suffix("_id")])


@pytest.mark.parametrize(
    ("make_table", "options"),
    [
        (make_alleles, {}),
        (lambda count: make_alleles(count).T, {"transpose": True}),
        (make_alleles, {"columns": ["*"], "scale": "presence"}),
        (make_mixed, {}),
        (make_mixed, {"categorical": "all"}),
    ],
    ids=["alleles", "transposed alleles", "presence", "mixed", "mixed categorical"],
)
def test_calls_on_the_whole_table_do_not_grow_with_the_columns(monkeypatch, make_table, options):
    calls = Counter()

    def count_calls(function):
        return lambda *arguments: calls.update([function.__name__]) or function(*arguments)

    monkeypatch.setattr(Cells, "get_text", count_calls(Cells.get_text))
    monkeypatch.setattr(Lines, "list_names", count_calls(Lines.list_names))
    monkeypatch.setattr(Lines, "kinds", property(count_calls(Lines.kinds.fget)))
    counts = []
    for column_count in 30, 300:
        calls.clear()
        assert len(read_table(make_table(column_count), **options).features) >= column_count
        counts.append(dict(calls))
    assert counts[0] == counts[1]
