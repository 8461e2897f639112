"""The default method's accuracy: `./run python benchmarks/accuracy.py [DIRECTORY...]`.

A directory holds tables `FIELD-NAME.npz` with values `X` and classes `y`, or `FIELD-NAME.csv` with
the classes in the column `label`. It may also hold `peers.csv`, with a row for each table and a
column of adjusted Rand indices for each peer. Those with "own count" in their name were not told
the number of classes. The simulated tables need no directory.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from one_cluster import one_cluster_tables
from planted_clusters import KINDS, is_recovered
from timing import print_table

import coinclust

OWN_COUNT = "own count"
# No constant of the method was chosen on these seeds.
ONE_CLUSTER_SEEDS = (5, 6)
PLANTED_SEEDS = range(20, 30)


def list_tables(directory: Path) -> list[Path]:
    """Return the labelled tables in a directory."""
    paths = sorted(path for path in directory.glob("*-*") if path.suffix in (".npz", ".csv"))
    return paths or sys.exit(f"{directory} has no table FIELD-NAME.npz or FIELD-NAME.csv")


def score_table(path: Path) -> dict[str, float]:
    """Return the default's adjusted Rand index at the true count and at its own, and that count."""
    if path.suffix == ".csv":
        X = pd.read_csv(path)
        y = X.pop("label").to_numpy()
    else:
        with np.load(path) as table:
            X, y = table["X"], table["y"]
    result = coinclust.analyse(X)
    classes = y[result.samples.kept]
    at_true_count = coinclust.cut(result.linkage, len(np.unique(y)))
    return {
        "count given": coinclust.agreement(classes, at_true_count)["adjusted_rand"],
        OWN_COUNT: coinclust.agreement(classes, result.leaf_labels)["adjusted_rand"],
        "has clusters": result.n_clusters > 1,
    }


def read_best_peers(directory: Path) -> pd.DataFrame:
    """Return the other library's method with the best mean, with the count and without it."""
    if not (directory / "peers.csv").exists():
        return pd.DataFrame()
    peers = pd.read_csv(directory / "peers.csv", index_col=0).filter(regex="^(?!coinclust)")
    groups = peers.mean().groupby(peers.columns.str.contains(OWN_COUNT))
    return peers[groups.idxmax()]


def report_directory(directory: Path) -> list[list[str]]:
    """Print the scores by table and by field, and return the means as rows of the summary."""
    scores = pd.DataFrame({path.stem: score_table(path) for path in list_tables(directory)}).T
    scores = scores.astype(float).join(read_best_peers(directory))
    by_field = scores.groupby(scores.index.str.split("-").str[0]).mean()
    for label, frame in ("table", scores), ("field", by_field):
        print_table([label, *frame], frame.round(2).itertuples())
    name = f"{len(scores)} tables of {directory.name}"
    return [[f"{name}: {column}", f"{mean:.3f}"] for column, mean in scores.mean().items()]


def check_planted(seeds=PLANTED_SEEDS) -> pd.DataFrame:
    """Return whether each kind of planted table is recovered, for each seed."""
    outcomes = []
    for kind, make in KINDS.items():
        for seed in seeds:
            X, classes = make(np.random.default_rng(seed))
            outcomes.append((kind, is_recovered(classes, coinclust.analyse(X).labels)))
    return pd.DataFrame(outcomes, columns=["kind", "is_correct"])


def check_one_cluster(seeds=ONE_CLUSTER_SEEDS) -> pd.DataFrame:
    """Return whether each simulated table with one cluster gets one."""
    tables = (table for seed in seeds for table in one_cluster_tables(seed))
    outcomes = [(kind, coinclust.analyse(X).n_clusters == 1) for kind, X in tables]
    return pd.DataFrame(outcomes, columns=["kind", "is_correct"])


def format_share(is_true: pd.Series) -> str:
    """Return how many are true, and their percentage."""
    return f"{is_true.sum()} of {len(is_true)} ({is_true.mean():.1%})"


if __name__ == "__main__":
    summary = [row for name in sys.argv[1:] for row in report_directory(Path(name))]
    checks = {"planted tables recovered": check_planted, "one cluster found": check_one_cluster}
    for title, check in checks.items():
        outcomes = check()
        by_kind = outcomes.groupby("kind", sort=False)["is_correct"]
        print_table(["kind", title], ([kind, format_share(rows)] for kind, rows in by_kind))
        summary.append([title, format_share(outcomes["is_correct"])])
    print_table(["summary", "result"], summary)
