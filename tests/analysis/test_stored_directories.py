"""Output directories of past releases. `stored/folder-N` is of format N, and is never edited."""

import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from coinclust.cli import main

STORED = Path(__file__).parents[1] / "stored"
# With the steps from the changelog that give 0.1.0's defaults.
OPTIONS = ["--truth", "soil", "--stability", "5", "--missing", "drop"]


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(STORED / "folder-1", tmp_path / "out")


def run_command(command, directory, *options):
    main([command, str(STORED / "folder-1.csv"), "--out", str(directory), *OPTIONS, *options])


def flatten_json(record, path=()):
    """Yield each value of nested JSON with the keys that lead to it."""
    if isinstance(record, dict | list):
        for key in record if isinstance(record, dict) else range(len(record)):
            yield from flatten_json(record[key], (*path, key))
    else:
        yield path, record


def test_a_rerun_gives_the_stored_labels_tree_and_record(directory):
    run_command("cluster", directory, "--method", "average")
    old = STORED / "folder-1"
    assert {file.name for file in old.iterdir()} <= {file.name for file in directory.iterdir()}
    assert (directory / "labels.csv").read_bytes() == (old / "labels.csv").read_bytes()
    pd.testing.assert_frame_equal(*(pd.read_csv(path / "linkage.csv") for path in (directory, old)))

    new_record, old_record = (
        dict(flatten_json(json.loads((path / "run.json").read_text()))) for path in (directory, old)
    )
    for path, value in old_record.items():
        if path[0] not in ("format", "versions", "files", "notes"):
            assert new_record[path] == pytest.approx(value), path


def test_assign_suggests_the_command_that_upgrades_format_1(directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED / "folder-1.csv", tmp_path)
    assign = ["assign", "out", "folder-1.csv", "--out", "later.csv"]
    with pytest.raises(SystemExit, match=r"from coinclust 0\.1\.0") as error_info:
        main(assign)
    main(shlex.split(str(error_info.value).partition("with: coinclust ")[2]))
    assert (directory / "labels.csv").read_bytes() == (STORED / "folder-1/labels.csv").read_bytes()
    main(assign)
    assert len(pd.read_csv("later.csv")) == len(pd.read_csv(directory / "labels.csv"))


def test_format_2_assigns_its_own_rows_to_their_clusters(tmp_path):
    out = tmp_path / "later.csv"
    main(["assign", str(STORED / "folder-2"), str(STORED / "folder-1.csv"), "--out", str(out)])
    stored = pd.read_csv(STORED / "folder-2/labels.csv")["cluster"]
    assert (pd.read_csv(out)["cluster"] == stored)[stored.notna()].all()


def test_stored_files_are_replaceable_unless_edited(directory):
    with (directory / "tree.nwk").open("a") as file:
        file.write("mine")
    run_command("compare", directory)
    assert not (directory / "linkage.csv").exists()
    assert (directory / "tree.nwk").read_text().endswith("mine")
