"""The workflow as a module of another, by the example in docs/extending.md."""

import re
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from workflow_runs import ROOT

(IMPORTER,) = re.findall(r"```snakemake\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
IMPORTER_KEYS = {"samples": "samples.tsv", "genome": "hg38"}
OVERRIDES = {"trials": 3, "experiments": {"gaussians": {"sweep": {"values": [0.1, 0.2]}}}}


def run_importer(directory, config, *arguments, snakefile=IMPORTER):
    (directory / "Snakefile").write_text(snakefile)
    (directory / "config.yaml").write_text(yaml.safe_dump(config))
    if not (directory / "coinclust").exists():
        (directory / "coinclust").symlink_to(ROOT)
    command = [sys.executable, "-m", "snakemake", *arguments, "--cores", "2"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


@pytest.mark.parametrize("settings", [OVERRIDES, {"coinclust": OVERRIDES}], ids=["top", "section"])
def test_module_runs_beside_the_importers_keys(tmp_path, settings):
    run = run_importer(tmp_path, IMPORTER_KEYS | settings)
    assert run.returncode == 0, run.stderr
    table = pd.read_csv(tmp_path / "study/results/figures/fig17.csv")
    assert list(table["trials"]) == [3] * 6
    assert (tmp_path / "study/figures/fig17.png").exists()
    assert not (tmp_path / "results").exists()


def test_module_keeps_bash_strict_mode_and_the_importers_config(tmp_path):
    importer_rules = '\nprint(config)\nrule failing:\n    shell:\n        "false | cat; true"\n'
    run = run_importer(tmp_path, IMPORTER_KEYS, "failing", snakefile=IMPORTER + importer_rules)
    assert run.returncode != 0
    assert "Error in rule failing" in run.stderr
    assert str(dict(sorted(IMPORTER_KEYS.items()))) in run.stdout


def test_misspelled_key_in_section_is_rejected(tmp_path):
    run = run_importer(tmp_path, {"coinclust": {"trails": 3}})
    assert "did you mean 'trials'?" in run.stderr


@pytest.mark.parametrize("entry_point", ["Snakefile", "workflow/Snakefile"])
def test_every_rule_works_without_a_prefix(tmp_path, entry_point):
    snakefile = re.sub(r" *prefix:\s*\S+\n", "", IMPORTER).replace("study/", "")
    snakefile = snakefile.replace("workflow/Snakefile", entry_point)
    targets = ["coinclust_all", "coinclust_verify", "coinclust_extended"]
    run = run_importer(tmp_path, IMPORTER_KEYS, *targets, "--dry-run", snakefile=snakefile)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "coinclust_draw_example" in run.stdout
