"""The committed reference is current, and `verify` reports how a run compares with it."""

import json
import os
import shutil
from importlib import metadata

import pytest
import yaml
from workflow_runs import ROOT, SMALL, run_snakemake

from coinclust.study.reference import (
    diff_parameters,
    diff_summaries,
    flatten_parameters,
    summarise_scores,
)

MATCH = "The results match the reference."
CONFIG = yaml.safe_load((ROOT / "config/config.yaml").read_text())


@pytest.fixture
def checkout(tmp_path):
    """A copy of the workflow and its reference, which a test may edit."""
    root = tmp_path / "checkout"
    for part in ("workflow", "config", "envs", "profiles", "reference"):
        shutil.copytree(ROOT / part, root / part)
    shutil.copy(ROOT / "Snakefile", root)
    (root / "src").symlink_to(ROOT / "src")
    return root


@pytest.fixture(scope="module")
def verified(full_study, tmp_path_factory):
    """The full study after a default run, and what that run printed."""
    directory = shutil.copytree(full_study, tmp_path_factory.mktemp("verified") / "study")
    return directory, run_snakemake(directory, base=())


@pytest.fixture
def study(verified, tmp_path):
    directory, _ = verified
    return shutil.copytree(directory, tmp_path / "study")


def read_files(directory):
    return {path.relative_to(directory): path.read_text() for path in directory.rglob("*.*")}


def replace_last_cell(path, start, text):
    """Edit the first line that has this start, and keep the file's time so that nothing reruns."""
    before = path.stat()
    lines = path.read_text().splitlines()
    index = next(index for index, line in enumerate(lines) if line.startswith(start))
    lines[index] = f"{lines[index].rpartition(',')[0]},{text}"
    path.write_text("\n".join(lines) + "\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_the_committed_reference_is_current(study, checkout):
    (checkout / "reference/sweeps/left_over.csv").write_text("value\n1\n")
    run_snakemake(study, "refresh_reference", base=(), root=checkout)
    advice = "run `./run snakemake refresh_reference --cores all`"
    assert read_files(checkout / "reference") == read_files(ROOT / "reference"), advice


def test_default_run_reports_match(verified):
    _, output = verified
    assert MATCH in output


def test_an_edited_result_fails_verify_but_not_the_default_run(study):
    assert MATCH in run_snakemake(study, "verify", base=())
    replace_last_cell(study / "results/sweeps/gaussians.csv", "0.15,7,ward", "0.5")
    location = "sweeps/gaussians, value 0.15, method ward"
    assert location in run_snakemake(study, "verify", base=(), expect_failure=True)
    (study / "figures/fig09.png").unlink()  # an idle run calls no handler
    output = run_snakemake(study, base=())
    assert location in output
    assert MATCH not in output


def test_an_edited_reference_fails_verify(study, checkout):
    replace_last_cell(checkout / "reference/examples/fig08.csv", "ward", "0")
    replace_last_cell(checkout / "reference/ties/fig07.csv", "jitter,uniform", "0")
    (checkout / "reference/sweeps/sector_angle.csv").unlink()
    verdicts = checkout / "reference/claims.csv"
    verdicts.write_text(verdicts.read_text().replace(",reproduced,", ",partly,", 1))
    output = run_snakemake(study, "verify", base=(), root=checkout, expect_failure=True)
    assert "examples/fig08, method ward" in output
    assert "ties/fig07, way jitter, method uniform" in output
    assert "sweeps/sector_angle: missing from the reference" in output
    assert "verdict is reproduced, not partly" in output


def test_other_parameters_are_not_comparable(small_study, tmp_path):
    copy = shutil.copytree(small_study, tmp_path / "copy")
    (copy / "figures/fig09.png").unlink()
    assert "not comparable" in run_snakemake(copy)
    output = run_snakemake(tmp_path, "verify", base=(), config={"seed": 1}, expect_failure=True)
    assert "not comparable with the reference:\n  seed is 1, and in the reference 0" in output
    assert MATCH not in output
    assert not (tmp_path / "results/sweeps").exists()


def test_additions_and_chunk_size_still_match(study):
    methods = [*CONFIG["experiments"]["sector_offset"]["methods"], "single"]
    config = {
        "trials_per_job": 1000,
        "methods": {"single": {"linkage": "single"}},
        "experiments": {"sector_offset": {"methods": methods}},
    }
    output = run_snakemake(study, "verify", base=(), config=config)
    assert MATCH in output
    assert "not covered by it:\n  experiments.sector_offset.methods: single" in output


def test_the_reference_is_not_refreshed_from_other_parameters(checkout, tmp_path):
    output = run_snakemake(
        tmp_path / "out", "refresh_reference", root=checkout, expect_failure=True
    )
    assert "from config/ alone" in output
    assert read_files(checkout / "reference") == read_files(ROOT / "reference")


def test_a_run_records_its_config_and_each_job_its_environment(small_study):
    run = json.loads((small_study / "results/provenance/run.json").read_text())
    assert run["config"]["trials"] == yaml.safe_load(SMALL.read_text())["trials"]
    assert run["config"]["seed"] == CONFIG["seed"]
    log = (small_study / "results/logs/break_ties/fig07.log").read_text()
    record_path = log.partition("Processor and versions: ")[2].split()[0]
    for record in run, json.loads((small_study / record_path).read_text()):
        assert record["cpu"]["architecture"]
        assert record["versions"]["llvmlite"] == metadata.version("llvmlite")


@pytest.mark.parametrize(
    ("key", "value", "changed", "added"),
    [
        ("ties.runs", 200.0, [], []),
        ("methods.ward.metric", "euclidean", ["methods.ward.metric"], []),
        ("experiments.gaussians.trials", 5, ["experiments.gaussians.trials"], []),
        ("experiments.gaussians.methods", ["ward", "a"], ["experiments.gaussians.methods"], []),
        ("lattices.fig07.params.centres", [[1, 1], [2, 2]], ["lattices.fig07.params.centres"], []),
        ("experiments.mine.model", "blobs", [], ["experiments.mine"]),
        ("experiments.gaussians.scores", ["rand"], [], ["experiments.gaussians.scores: rand"]),
    ],
)
def test_a_parameter_either_changes_results_or_adds_some(key, value, changed, added):
    expected = flatten_parameters(CONFIG)
    actual = diff_parameters(expected | {key: value}, expected)
    assert [text.split()[0] for text in actual.changed] == changed
    assert actual.added == added


def make_summary(*scores):
    rows = [
        {"value": "1", "trial": str(trial), "method": "ward", "any": score}
        for trial, score in enumerate(scores)
    ]
    return {"table": summarise_scores(rows)}


@pytest.mark.parametrize("scores", [("0.7", "0.5"), ("0.5", "0.7000000001")])
def test_change_with_equal_mean_is_detected(scores):
    (actual,) = diff_summaries(
        make_summary(*scores), make_summary("0.5", "0.7"), allow_additions=False
    )
    assert actual.startswith("table, value 1, method ward: any_hash")


def test_extra_and_missing_rows_are_reported():
    some, none = make_summary("0.5"), {"table": []}
    assert list(diff_summaries(some, none, allow_additions=True)) == []
    assert len(list(diff_summaries(some, none, allow_additions=False))) == 1
    assert len(list(diff_summaries(none, some, allow_additions=True))) == 1
