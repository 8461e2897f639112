"""By default no output holds input rows, and `assign` rereads the clustered table."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from coinclust import analyse
from coinclust.analysis.assignment import load_model
from coinclust.cli import main
from coinclust.core import convert_to_dense

ASSIGN = ["assign", "project/out", "later.csv", "--out", "assigned.csv"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    values = np.tile(8 * np.eye(3, 4) + 2, (14, 1)) * rng.lognormal(0, 0.1, (42, 4))
    table = pd.DataFrame(values.round(6), columns=list("abcd")).add_prefix("s", axis=0)
    Path("project").mkdir()
    table.to_csv("project/table.csv")
    table.to_csv("later.csv")
    return table


def test_no_default_output_holds_a_row_even_of_a_singleton_cluster(table):
    table.iloc[0] *= 50
    analyse(table, 4, method="average", scale="none").save("out")
    with np.load("out/model.npz") as arrays:
        assert max(array.ndim for array in arrays.values()) == 1
    markers = pd.read_csv("out/markers.csv")
    assert markers.query("cluster == 0")["mean"].isna().all()
    text = "".join(path.read_text(errors="ignore") for path in Path("out").iterdir())
    assert [value for value in table.to_numpy().flat if str(value) in text] == []


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cosine", "missing": "zero"},
        {"scale": "clr", "missing": "median"},
        {"transpose": True},
    ],
)
def test_rereading_the_table_gives_the_saved_model(table, options):
    table.iloc[3, 1] = np.nan
    (table.T if "transpose" in options else table).to_csv("project/table.csv.gz")
    pd.Series(np.arange(42) % 3, table.index, name="kind").to_csv("metadata.csv")
    options = options | {"metadata": "metadata.csv", "truth": "kind"}
    for save_model in False, True:
        analyse("project/table.csv.gz", 3, save_model=save_model, **options).save(str(save_model))
    reread, saved = (
        convert_to_dense(load_model(Path(name))[0].references) for name in ("False", "True")
    )
    assert_allclose(reread, saved, atol=1e-12)


def test_assign_follows_a_moved_project_and_rejects_a_changed_table(table):
    main(["cluster", "project/table.csv", "--out", "project/out"])
    shutil.move("project", "moved")
    main(["assign", "moved/out", *ASSIGN[2:]])
    assert list(pd.read_csv("assigned.csv")["cluster"]) == [0, 1, 2] * 14
    shutil.move("moved", "project")
    table[1:].to_csv("project/table.csv")
    with pytest.raises(SystemExit, match=r"has changed.*--save-model"):
        main(ASSIGN)
    Path("project/table.csv").unlink()
    with pytest.raises(SystemExit, match=r"is no longer at.*--save-model"):
        main(ASSIGN)


def test_saved_model_needs_no_table_and_is_announced(table, capsys):
    main(["cluster", "project/table.csv", "--out", "project/out", "--save-model"])
    assert "holds 42 of the table's rows" in capsys.readouterr().out
    Path("project/table.csv").unlink()
    main(ASSIGN)
    assert list(pd.read_csv("assigned.csv")["cluster"]) == [0, 1, 2] * 14


def test_table_in_memory_needs_save_model(table):
    analyse(table).save("project/out")
    with pytest.raises(SystemExit, match=r"was not a file.*--save-model"):
        main(ASSIGN)


def test_assign_replaces_its_own_file_until_that_is_edited(table):
    analyse("project/table.csv").save("project/out")
    main(ASSIGN)
    table[:5].to_csv("later.csv")
    main(ASSIGN)
    path = Path("assigned.csv")
    assert len(pd.read_csv(path)) == 5
    edited = path.read_bytes().replace(b"s0,0", b"s0,2")
    path.write_bytes(edited)
    with pytest.raises(SystemExit, match="was changed since"):
        main(ASSIGN)
    assert path.read_bytes() == edited


@pytest.mark.parametrize("scale", ["standard", "clipped", "robust", "none"])
def test_model_file_holds_neither_the_largest_nor_the_smallest_row(table, scale):
    table.iloc[0] *= 50
    table.iloc[1] /= 50
    analyse(table, 3, method="average", scale=scale).save("out")
    with np.load("out/model.npz") as arrays:
        vectors = [array for array in arrays.values() if array.shape == (4,)]
    assert vectors
    for row in table.to_numpy()[:2]:
        assert not any(np.allclose(vector / row, vector[0] / row[0], 1e-9, 0) for vector in vectors)
