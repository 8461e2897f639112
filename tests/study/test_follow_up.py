"""The follow-up study of docs/extending.md, from start to finish."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracles
import pandas as pd
import pytest
import yaml
from matplotlib.image import imread
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from workflow_runs import ROOT, list_planned_jobs, make_example, run_snakemake

from coinclust import alpha, analyse
from coinclust.analysis.pipeline import read_labelled_table
from coinclust.study.claim_tests import judge_claim
from coinclust.study.config import load_shipped_config
from coinclust.study.datasets import Case, Dataset, generate_dataset
from coinclust.study.figures.examples import draw_example_figure
from coinclust.study.methods import parse_method

EXAMPLE = ROOT / "docs/example"
USER_CONFIG = yaml.safe_load((EXAMPLE / "mine.yaml").read_text())
RUN_OPTIONS = {"config": USER_CONFIG, "base": ()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The directory in which the guide's own commands have run."""
    directory = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("follow_up") / "study")
    commands = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = ["bash", "-ec", commands[0]]
    subprocess.run(script, cwd=directory, env=os.environ | {"PATH": path}, check=True)
    return directory


def test_only_user_figures_are_built_in_user_style(study):
    scores = {"rings": ["adjusted_rand", "purest"], "lab": []}
    names = ["birds", "close_rings"]
    for experiment, extra in scores.items():
        names += [f"{experiment}_{score}" for score in ["alpha", "homogeneity", *extra]]
    file_names = {file.name for file in study.glob("figures/*")}
    assert file_names == {f"{name}.{kind}" for name in names for kind in ("png", "svg")}
    assert imread(study / "figures/lab_alpha.png").shape[1] == 4.8 * 300
    assert "DejaVuSerif" in (study / "figures/birds.svg").read_text()


def test_scores_match_scipy_loop(study):
    table = pd.read_csv(study / "results/sweeps/rings.csv")
    assert list(table.columns[:4]) == ["value", "value2", "trial", "method"]
    assert len(table) == 3 * 3 * 30 * 3  # gaps × strictnesses × trials × methods
    purest = runpy.run_path(EXAMPLE / "my_scores.py")["purest"]
    for row in table[table["trial"] == 7].itertuples():
        case = Case(
            value=row.value,
            model=f"{EXAMPLE}/my_models.py:rings",
            params={"n": 50, "gap": row.value},
        )
        data = generate_dataset(0, "rings", case, trial=7)
        if row.method == "radius":
            Z = hierarchy.linkage(np.hypot(*data.X.T)[:, None], "ward")
        elif row.method == "dice":
            jaccard = oracles.similarities(data.X, "multiset_jaccard")
            D = 1 - (2 * jaccard / (1 + jaccard)) ** row.value2
            Z = hierarchy.linkage(squareform(D, checks=False), "average")
        else:
            D = 1 - oracles.similarities(data.X, strictness=row.value2, delta=0.1)
            Z = hierarchy.linkage(squareform(D, checks=False), "average")
        labels = hierarchy.fcluster(Z, 2, "maxclust")
        assert row.purest == pytest.approx(purest(data.X, data.truth, labels))
        assert row.homogeneity == pytest.approx(oracles.homogeneity(Z))


def test_table_has_one_trial_and_default_matches_analyse(study):
    table = pd.read_csv(study / "results/sweeps/lab.csv", index_col="method")
    assert list(table["homogeneity"].isna()) == [False, False, False, True]
    X, classes = read_labelled_table(study / "lab.csv", "species", "standard")
    expected = alpha(classes, analyse(X, 3).labels)
    assert table.loc["default", "alpha"] == pytest.approx(expected)


def test_claim_uses_custom_score(study):
    (claim,) = pd.read_csv(study / "results/claims.csv").itertuples()
    assert claim.verdict == "reproduced"
    assert "in purest over 9 values" in claim.evidence


def test_edited_file_reruns_only_dependent_jobs(study, tmp_path):
    directory = shutil.copytree(study, tmp_path / "study")

    def list_jobs_after_edit(name, addition="# edited\n"):
        before = (directory / name).read_text()
        (directory / name).write_text(before + addition)
        jobs = list_planned_jobs(directory, **RUN_OPTIONS)
        (directory / name).write_text(before)
        return {job for job in jobs if job.startswith(("generate", "cluster", "evaluate"))}, jobs

    assert list_jobs_after_edit("my_index.py")[0] == {
        job
        for experiment, trials in {
            "rings": "0-29",
            "lab": "0-0",
            "examples/birds": "0-0",
            "examples/close_rings": "0-0",
        }.items()
        for job in (f"cluster/{experiment}/dice/{trials}", f"evaluate/{experiment}/{trials}")
    }
    assert list_jobs_after_edit("my_scores.py")[0] == {"evaluate/rings/0-29"}
    drawn = {f"draw/{path.stem}" for path in study.glob("figures/*.png")}
    assert list_jobs_after_edit("my.mplstyle")[1] == drawn
    _, jobs = list_jobs_after_edit("lab.csv", "Adelie,Dream,39,18,190,3700,male,2008\n")
    assert {"generate/lab/0-0", "draw/birds"} < jobs
    assert not any("rings" in job for job in jobs)


def test_report_includes_user_figures(study):
    run_snakemake(study, "--report", "report.html", **RUN_OPTIONS)
    page = (study / "report.html").read_text()
    assert "rings_purest.png" in page
    assert "birds.png" in page


def test_two_sweeps_of_a_model_or_of_its_methods(tmp_path):
    model_sweeps = [{"name": "offset", "values": [0.1, 1]}, {"name": "sigma", "values": [0.01, 3]}]
    method_sweeps = [
        {"name": "method.linkage", "values": ["single", "ward"]},
        {"name": "method.delta", "values": [0, 9]},
    ]
    params = {"n": 20, "sigma": 0.1, "offset": 0.15}
    common = {"model": "gaussians", "params": params, "methods": ["coincidence", "ward"]}
    experiments = {"a": common | {"sweep": model_sweeps}, "b": common | {"sweep": method_sweeps}}
    run_snakemake(tmp_path, config={"paper": False, "experiments": experiments})

    def read_means(name):
        table = pd.read_csv(tmp_path / f"results/sweeps/{name}.csv")
        return table.groupby(["method", "value", "value2"])[
            "homogeneity" if name == "b" else "alpha"
        ].mean()

    assert read_means("a")["ward", 0.1, 0.01] == 1 > read_means("a")["ward", 1, 3]
    by_setting = read_means("b")
    assert by_setting["ward", "ward", 0] == by_setting["ward", "ward", 9]
    assert by_setting["coincidence"].nunique() == 4
    assert not (tmp_path / "results/claims.csv").exists()


@pytest.mark.parametrize("linkage", ["single", "complete", "weighted", "ward"])
def test_index_supports_any_linkage(linkage):
    X = np.random.default_rng(0).lognormal(size=(40, 3))
    method = parse_method("m", {"similarity": f"{EXAMPLE}/my_index.py:dice", "linkage": linkage})
    example = make_example(Dataset("", 0, 0, X, np.arange(40) % 2), [method])
    assert (
        pytest.approx(hierarchy.linkage(pdist(X, "braycurtis"), linkage)) == example.results["m"].Z
    )


@pytest.mark.parametrize(
    ("column_count", "classes", "method_count"), [(1, 2, 1), (9, 1, 5), (3, 20, 6)]
)
def test_a_sample_has_any_number_of_dimensions_classes_and_methods(
    column_count, classes, method_count
):
    X = np.random.default_rng(0).normal(size=(60, column_count))
    methods = [parse_method(f"m{i}", {}) for i in range(method_count)]
    example = make_example(Dataset("", 0, 0, X, np.arange(60) % classes), methods)
    scatters = [ax for ax in draw_example_figure(example).axes if ax.get_xlabel() != "Points"]
    assert len(scatters) == (method_count if classes > 1 else 1)
    assert all(sum(len(dots.get_offsets()) for dots in ax.collections) == 60 for ax in scatters)


def test_claim_respects_direction_margin_and_shared_data():
    noise = np.random.default_rng(0).normal(0, 1, 40)
    noise -= noise.mean()
    rows = [
        {"value": value, "trial": trial, "method": method, "loss": loss}
        for value in range(50)
        for trial in range(40)
        for method, loss in (("a", 5 + noise[trial]), ("b", 5.2))
    ]
    claim = {"test": "ahead", "methods": ["a"], "others": ["b"], "score": "loss", "data": "e"}

    def compute_verdict(**keys):
        return judge_claim(pd.DataFrame(rows), claim | keys, load_shipped_config(ROOT)["criteria"])[
            0
        ]

    assert compute_verdict() == compute_verdict(better="lower", margin=0.5) == "not reproduced"
    assert compute_verdict(better="lower") == "reproduced"
    assert (
        compute_verdict(better="lower", shares_data=True) == "inconclusive"
    )  # 40 trials, and not 2,000
