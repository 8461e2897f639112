"""Running the workflow in a temporary directory, and computing its expected results."""

import re
import subprocess
import sys
from pathlib import Path

import oracles
import yaml
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from coinclust.study.datasets import stack_datasets
from coinclust.study.figures.examples import Example
from coinclust.study.scores import MethodResult, score_batch

ROOT = Path(__file__).parents[1]
SMALL = ROOT / "config/small.yaml"


def build_command(directory, *arguments, config=None, base=(SMALL,), root=ROOT, cores="all"):
    """Return the Snakemake command for `directory`, with `config` merged over `base`."""
    directory.mkdir(exist_ok=True)
    (directory / "mine.yaml").write_text(yaml.safe_dump(config or {}, sort_keys=False))
    return [
        *(sys.executable, "-m", "snakemake", *arguments, "--cores", cores),
        *("--snakefile", root / "Snakefile", "--directory", directory),
        *("--configfile", *base, directory / "mine.yaml"),
    ]


def run_snakemake(directory, *arguments, expect_failure=False, **options):
    """Run the workflow, check its exit status, and return its stdout and stderr."""
    process = subprocess.run(
        build_command(directory, *arguments, **options),
        capture_output=True,
        text=True,
        cwd=directory,
    )
    assert bool(process.returncode) == expect_failure, process.stdout + process.stderr
    return process.stdout + process.stderr


def list_planned_jobs(directory, *arguments, **options):
    """Return the jobs that a run would start, each by the name of its log."""
    output = run_snakemake(directory, *arguments, "--dry-run", **options)
    return set(re.findall(r"log: results/logs/(\S+)\.log", output))


def read_outputs(directory):
    """Return the bytes of each output, except logs, benchmarks and provenance."""
    files = [*directory.glob("figures/**/[!.]*.*"), *directory.glob("results/**/[!.]*.*")]
    return {
        str(file.relative_to(directory)): file.read_bytes()
        for file in files
        if {"logs", "benchmarks", "provenance"}.isdisjoint(file.relative_to(directory).parts)
    }


def compute_oracle_tree(X, method):
    """Return SciPy's tree for one of the paper's three methods, with the config's δ."""
    if method == "ward":
        return hierarchy.linkage(X, "ward")
    dissimilarities = oracles.dissimilarities(X, method, delta=0.1)
    return hierarchy.linkage(squareform(dissimilarities, checks=False), "average")


def make_example(dataset, methods):
    """Cluster and score one data set in memory, as the rules do through files."""
    batch = stack_datasets([dataset])
    results = {}
    for method in methods:
        clusterings = method.cluster(batch)
        scores = {key: values[0] for key, values in score_batch(batch, **vars(clusterings)).items()}
        results[method.name] = MethodResult(clusterings.labels[0], clusterings.trees[0], **scores)
    height_labels = {method.name: method.height_label for method in methods}
    return Example(dataset.X, dataset.truth, results, height_labels)
