import numpy as np
import oracles
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from workflow_runs import list_planned_jobs, make_example, run_snakemake

from coinclust.study.datasets import Case, generate_batches, generate_dataset
from coinclust.study.figures.examples import draw_example_figure
from coinclust.study.methods import parse_method

RINGS = {"model": "my_models.py:rings", "params": {"n": 5}, "sweep": {"name": "gap", "values": [1]}}


def test_edited_sibling_module_reruns_model(tmp_path):
    (tmp_path / "helper.py").write_text("SIZE = 5\n")
    (tmp_path / "my_models.py").write_text(
        "import helper\ndef rings(rng, gap, n):\n    return rng.random((helper.SIZE, 2)), "
        "range(helper.SIZE)\n"
    )
    config = {"experiments": {"rings": RINGS | {"methods": ["ward"]}}}
    target = "results/sweeps/rings.csv"
    run_snakemake(tmp_path, target, config=config)
    (tmp_path / "helper.py").write_text("SIZE = 6\n")
    assert "generate/rings/0-5" in list_planned_jobs(tmp_path, target, config=config)


def test_edited_data_file_reruns_its_jobs(tmp_path):
    (tmp_path / "m.py").write_text(
        "import numpy as np\n"
        "def read(rng, path):\n"
        "    rows = np.loadtxt(path)\n"
        "    return rows[:, :2], rows[:, 2]\n"
    )
    experiments = {}
    for name in ("one", "two"):
        (tmp_path / f"{name}.txt").write_text("1 1 0\n1 2 0\n9 9 1\n9 8 1\n")
        case = {"name": name, "model": "m.py:read", "params": {"path": f"{name}.txt"}}
        experiments[name] = {"cases": [case], "methods": ["ward"], "trials": 1}
    config = {"experiments": experiments}
    targets = ["results/sweeps/one.csv", "results/sweeps/two.csv"]
    run_snakemake(tmp_path, *targets, config=config)
    (tmp_path / "one.txt").write_text("1 1 0\n1 2 1\n9 9 0\n9 8 1\n")
    (tmp_path / "two.txt").touch()
    assert list_planned_jobs(tmp_path, *targets, config=config) == {
        "generate/one/0-0",
        "cluster/one/ward/0-0",
        "evaluate/one/0-0",
        "collect/one",
    }


@pytest.mark.parametrize("classes", [3, 5, 14])
def test_clusters_have_distinct_colours_and_classes_distinct_markers(classes):
    params = {"n": 10 * classes, "clusters": classes, "separation": 3, "space": "centred"}
    dataset = generate_dataset(0, "e", Case(value=0, model="blobs", params=params), trial=0)
    example = make_example(dataset, [parse_method("ward", {"linkage": "ward"})])
    figure = draw_example_figure(example)
    groups = figure.axes[1].collections

    assert len({group.get_paths()[0].vertices.tobytes() for group in groups}) == classes
    colours = np.concatenate([group.get_facecolors() for group in groups])
    _, colour_codes = np.unique(colours, axis=0, return_inverse=True)
    labels = hierarchy.fcluster(hierarchy.linkage(dataset.X, "ward"), classes, "maxclust")
    assert oracles.alpha(colour_codes, labels[np.argsort(dataset.truth, kind="stable")]) == 1
    assert f"True class {classes}" in [text.get_text() for text in figure.legends[0].texts]


@pytest.mark.parametrize(
    ("body", "name", "message"),
    [
        ("return rng.random((4, 2))", "model", "m.py:model' must return.*expected a pair"),
        ("return rng.random(4), range(4)", "model", r"m.py:model' must return.*\(4,\)"),
        ("return [[1], [float('nan')]], [0, 1]", "model", "NaN at row 1"),
        ("return 1 / 0", "model", "m.py:model' failed.*ZeroDivision"),
        ("pass", "modle", "no function or class 'modle'"),
    ],
)
def test_model_error_names_model(tmp_path, body, name, message):
    (tmp_path / "m.py").write_text(f"def model(rng):\n    {body}\n")
    case = Case(value=0, model=f"{tmp_path}/m.py:{name}", params={})
    with pytest.raises(ValueError, match=message):
        generate_dataset(seed=0, experiment="e", case=case, trial=0)


@pytest.fixture
def separated_clusters():
    params = {"n": 90, "clusters": 3, "separation": 12, "space": "centred"}
    case = Case(value=0, model="blobs", params=params)
    (batch,) = generate_batches(seed=0, experiment="e", cases=[case], trials=[0, 1])
    return batch


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"estimator": "sklearn.cluster.KMean"}, "no function or class 'KMean'"),
        ({"estimator": "sklern.KMeans"}, "cannot load 'sklern.KMeans'"),
        ({"estimator": "sklearn.cluster.KMeans", "params": {"n_int": 3}}, "'mine'.*n_int"),
    ],
)
def test_method_error_names_method(separated_clusters, definition, message):
    with pytest.raises(ValueError, match=message):
        parse_method("mine", definition).cluster(separated_clusters)


def test_noise_points_become_singletons(separated_clusters):
    all_noise = {"estimator": "sklearn.cluster.DBSCAN", "params": {"eps": 1e-9}}
    labels = parse_method("mine", all_noise).cluster(separated_clusters).labels
    assert len(set(labels[0])) == 90


def test_extended_figures_of_each_kind_are_built(tmp_path):
    cases = [
        {"name": "Penguins", "model": "table", "params": {"name": "penguins", "scale": "standard"}}
    ]
    tables = {"cases": cases, "methods": ["ward", "k-medoids"]}
    config = {
        "extended": {
            "experiments": {"tables": tables},
            "figures": {"readings": {"experiments": ["origin"]}},
        }
    }
    run_snakemake(
        tmp_path,
        *(f"figures/extended/{name}.png" for name in ("tables", "readings", "no_clusters")),
        config=config,
    )
    # Ward's method is known to split the standardised penguins almost by species.
    assert pd.read_csv(tmp_path / "results/sweeps/extended/tables.csv")["adjusted_rand"][0] > 0.9
    means = (
        pd.read_csv(tmp_path / "results/sweeps/extended/origin.csv")
        .groupby(["method", "value"])["alpha"]
        .mean()
    )
    assert means["coincidence", 0] > means["coincidence", 1]
