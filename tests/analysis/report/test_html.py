"""The report's numbers, read back from the page and compared with pandas and plain NumPy."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import KernelPCA
from sklearn.metrics import roc_auc_score

from coinclust.cli import main

FEATURES = ["a", "b", "c", "d", "e"]


@pytest.fixture
def frame():
    rng = np.random.default_rng(3)
    kind = np.repeat([0, 1, 2], [30, 20, 10])
    values = rng.lognormal(rng.normal(size=(3, 5))[kind], 0.3)
    frame = pd.DataFrame(values, columns=FEATURES).add_prefix("s", axis=0)
    frame["kind"] = np.array(["p", "q", "r"])[kind]
    frame.loc["s0", "kind"] = "r"
    return frame


@pytest.fixture
def run_cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_cluster(table, *options):
        table.to_csv("table.csv")
        main(["cluster", "table.csv", "--out", "out", "--method", "average", "-k", "3", *options])
        return pd.read_csv("out/labels.csv")["cluster"].to_numpy()

    return run_cluster


@pytest.fixture
def scatter_calls(monkeypatch):
    """Collect the points and Axes of each scatter plot."""
    calls, scatter = [], Axes.scatter

    def record(ax, x, y, *more, **options):
        calls.append((np.column_stack([x, y]), ax))
        return scatter(ax, x, y, *more, **options)

    monkeypatch.setattr(Axes, "scatter", record)
    return calls


def read_html_table(table_id):
    """Return the text of each cell of one of the report's tables, without the header."""
    page = Path("out/report.html").read_text()
    table = re.search(f'<table id="{table_id}".*?</table>', page, re.DOTALL)[0]
    rows = [re.findall("<td.*?>(.*?)</td>", row, re.DOTALL) for row in table.split("<tr>")]
    return [[re.sub("<.*?>", "", cell).strip() for cell in row] for row in rows if row]


def read_linkage():
    return pd.read_csv("out/linkage.csv").to_numpy(float)


def test_proportions_are_shares_of_the_rows_total(run_cluster):
    counts = pd.read_csv(
        io.StringIO("id,a,b,c\np,1,1,2\nq,30,0,10\nr,0,0,0\ns,-1,7,2"), index_col=0
    )
    shares = [[1 / 4, 1 / 4, 1 / 2], [3 / 4, 0, 1 / 4], [0, 0, 0], [-0.1, 0.7, 0.2]]
    run_cluster(counts, "--scale", "proportions", "--metric", "euclidean")
    assert_allclose(read_linkage()[:, 2], hierarchy.linkage(shares, "average")[:, 2])


def test_listed_markers_have_the_aucs_farthest_from_one_half(run_cluster, frame):
    labels = run_cluster(frame)
    for label, (_, size, text) in enumerate(read_html_table("clusters")):
        assert int(size) == np.sum(labels == label)
        aucs = {name: roc_auc_score(labels == label, frame[name]) for name in FEATURES}
        shown = re.findall(r"([▲▼])&nbsp;(\w) +AUC (\S+)", text)
        effects = sorted((abs(auc - 0.5) for auc in aucs.values()), reverse=True)
        expected = [effect for effect in effects[:4] if effect >= 0.1]
        assert [abs(aucs[name] - 0.5) for _, name, _ in shown] == pytest.approx(expected)
        for arrow, name, auc in shown:
            assert (arrow == "▲") == (aucs[name] > 0.5)
            assert float(auc) == pytest.approx(aucs[name], abs=0.006)


def test_branches_are_the_longest_groups_and_then_the_longest_leaves(run_cluster, frame):
    labels = run_cluster(frame)
    _, nodes = hierarchy.to_tree(read_linkage(), rd=True)
    length = {
        child.id: node.dist - child.dist
        for node in nodes[len(frame) :]
        for child in (node.left, node.right)
    }
    ranked = sorted(sorted(length), key=lambda node: -length[node])
    groups = [node for node in ranked if nodes[node].count > 1]
    leaves = [node for node in ranked if nodes[node].count == 1]
    shown = read_html_table("branches")
    assert [int(row[0]) for row in shown] == groups[:6] + leaves[:3]
    for node, relevance, size, clusters, examples in shown:
        members = sorted(nodes[int(node)].pre_order())
        expected = length[int(node)] / np.mean(list(length.values()))
        assert float(relevance) == pytest.approx(expected, rel=5e-3)
        assert int(size) == len(members)
        assert clusters.split() == [str(label) for label in np.unique(labels[members])]
        assert examples.split(", ") == list(frame.index[members[:3]])


def test_the_confusion_table_is_a_cross_tabulation(run_cluster, frame):
    labels = run_cluster(frame, "--truth", "kind")
    shown = {
        name: [int(cell.replace("·", "0")) for cell in cells]
        for name, *cells in read_html_table("confusion")
    }
    expected = pd.crosstab(frame["kind"], labels)
    assert shown == {name: list(counts) for name, counts in expected.iterrows()}
    assert sorted(shown["r"])[1:] == [1, 10]


@pytest.mark.parametrize("shape", [(60, 5), (130, 110), (20, 200)])
def test_the_euclidean_view_is_the_first_two_principal_components(
    run_cluster, scatter_calls, shape
):
    X = np.random.default_rng(0).normal(size=shape) * np.linspace(9, 1, shape[1]) ** 2
    run_cluster(
        pd.DataFrame(X).add_prefix("x").add_prefix("s", axis=0),
        "--scale",
        "none",
        "--metric",
        "euclidean",
    )
    variances, directions = np.linalg.eigh(np.cov(X.T))
    expected = (X - X.mean(axis=0)) @ directions[:, [-1, -2]]
    ((points, ax),) = scatter_calls
    assert_allclose(points * np.sign(points[0] * expected[0]), expected, atol=1e-6)
    assert f"{variances[-1] / variances.sum():.0%})" in ax.get_xlabel()


def test_the_view_is_of_the_dissimilarity_that_was_clustered(run_cluster, scatter_calls, frame):
    run_cluster(frame, "--metric", "braycurtis")
    squares = squareform(pdist(frame[FEATURES], "braycurtis")) ** 2
    expected = KernelPCA(2, kernel="precomputed").fit_transform(-squares / 2)
    ((points, _),) = scatter_calls
    assert_allclose(pdist(points), pdist(expected), atol=1e-9)


def test_the_view_of_two_columns_is_the_table_itself(run_cluster, scatter_calls, frame):
    run_cluster(frame[["a", "b"]])
    ((points, ax),) = scatter_calls
    assert_allclose(points, frame[["a", "b"]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")


def test_the_view_preserves_planar_distances(run_cluster, scatter_calls, frame):
    distances = pdist(frame[["a", "b"]])
    run_cluster(
        pd.DataFrame(squareform(distances), frame.index, frame.index), "--metric", "precomputed"
    )
    ((points, _),) = scatter_calls
    assert_allclose(pdist(points), distances, atol=1e-9)
