"""The study on emulated older processors, against the reference and a native run."""

import json
import os
import platform
import subprocess
import sys

import pytest
import yaml
from workflow_runs import ROOT, run_snakemake

from coinclust.study.reference import Reference, diff_summaries, summarise_results

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates x86 processors")

WITHOUT_AVX512 = {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
GENERIC_NUMBA = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
OLDEST = GENERIC_NUMBA | {
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Nehalem",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2",
}
LATTICES = list(yaml.safe_load((ROOT / "config/config.yaml").read_text())["lattices"])

HASH_OF_EACH_CASE = """
import hashlib, json, sys
from coinclust.study.datasets import generate_dataset
from coinclust.study.plan import Plan

plan = Plan(json.load(sys.stdin))
cases = [case for experiment in plan.experiments for case in plan.list_cases(experiment)]
for case in cases + [plan.get_example_case(figure) for figure in plan.examples]:
    dataset = generate_dataset(0, "any", case, 0)
    print(case["model"], hashlib.sha256(dataset.X.tobytes() + dataset.truth.tobytes()).hexdigest())
"""
HDBSCAN_LABELS = """
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale
from coinclust.study.rivals import HDBSCAN

for size in 0.05, 0.1, 0.35:
    print(HDBSCAN(3, min_samples=5, settings=[size]).fit_predict(scale(load_iris().data)))
"""


def run_program(program, emulation, stdin=""):
    command = [sys.executable, "-c", program]
    environment = os.environ | emulation
    return subprocess.check_output(command, input=stdin, env=environment, text=True).splitlines()


@pytest.mark.parametrize("emulation", [WITHOUT_AVX512, GENERIC_NUMBA], ids=["numpy", "numba"])
def test_the_lattices_equal_the_reference(emulation, tmp_path, monkeypatch):
    for variable, value in emulation.items():
        monkeypatch.setenv(variable, value)
    files = {f"examples/{name}": f"results/scores/examples/{name}/0-0.csv" for name in LATTICES}
    files |= {f"ties/{name}": f"results/ties/{name}.csv" for name in LATTICES}
    run_snakemake(tmp_path, *files.values(), base=())

    (record,) = tmp_path.glob("results/provenance/jobs-*.json")
    assert emulation.items() <= json.loads(record.read_text())["cpu"]["overrides"].items()
    monkeypatch.chdir(tmp_path)
    actual = summarise_results(files.values())
    reference = Reference(ROOT / "reference", {}).read()
    expected = {name: reference[name] for name in files}
    assert list(diff_summaries(actual, expected, allow_additions=False)) == []


def test_models_generate_identical_bits(small_study):
    config = json.loads((small_study / "results/provenance/run.json").read_text())["config"]
    stdin = json.dumps(config)
    native = run_program(HASH_OF_EACH_CASE, {}, stdin)
    assert {"blobs", "proportional_lattice"} < {line.split()[0] for line in native}
    assert run_program(HASH_OF_EACH_CASE, WITHOUT_AVX512, stdin) == native
    assert run_program(HASH_OF_EACH_CASE, OLDEST, stdin) == native


def test_hdbscan_ties_are_processor_independent():
    assert run_program(HDBSCAN_LABELS, OLDEST) == run_program(HDBSCAN_LABELS, {})


def test_the_oldest_processor_draws_the_same_figures(small_study, tmp_path, monkeypatch):
    for variable, value in OLDEST.items():
        monkeypatch.setenv(variable, value)
    run_snakemake(tmp_path)
    for figure in small_study.glob("figures/*.*"):
        assert (tmp_path / "figures" / figure.name).read_bytes() == figure.read_bytes(), figure.name
