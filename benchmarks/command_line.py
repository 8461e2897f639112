"""The command line against plain scripts: `./run python benchmarks/command_line.py`."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn
from matplotlib import pyplot
from shapes import SHAPES
from timing import best_times, duration, print_table

import coinclust

PLAIN = """
import sys, pandas, seaborn
from scipy.cluster.hierarchy import fcluster, linkage
X = pandas.read_csv(sys.argv[1], index_col=0)
X = (X - X.mean()) / X.std()
Z = linkage(X, "average")
pandas.Series(fcluster(Z, 3, "maxclust"), X.index).to_csv("labels.csv")
seaborn.clustermap(X, row_linkage=Z).savefig("clustermap.png")
"""
MEASURED = """
from coinclust.cli import run_program
run_program()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
PEAKS: dict[str, float] = {}


def run(*command: str) -> None:
    """Run a command, and note the peak memory of ours in MB (Linux)."""
    if command[1] not in ("cluster", "compare"):
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return
    peak = subprocess.check_output([sys.executable, "-c", MEASURED, *command[1:]]).split()[-1]
    PEAKS[" ".join(command[1:3])] = int(peak) * 1024 / 1e6


def table(name: str, n: int, d: int) -> np.ndarray:
    """Write a table of log-normal measurements with an id column, and return its values."""
    X = SHAPES["log-normal"](np.random.default_rng(n), n, d).round(4)
    frame = pd.DataFrame(X).add_prefix("x").add_prefix("s", axis=0)
    writers = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
    writers[Path(name).suffix](name)
    return X


def job(command: str, name: str, *options: str) -> functools.partial:
    """Return a call of the command line."""
    return functools.partial(run, "coinclust", command, name, "--out", "out", *options)


def against_peers() -> None:
    """Set whole runs, and `analyse` in a running Python, beside what a user would do otherwise."""
    table("small.csv", 300, 8)
    job("cluster", "small.csv")()  # compiles
    plain_script = functools.partial(run, sys.executable, "-c", PLAIN, "small.csv")
    frame = pd.read_csv("small.csv", index_col=0)

    def row(name: str, ours: Callable, other_name: str, other: Callable, least: int) -> list[str]:
        our_time, other_time = best_times(ours, other, least=least)
        return [name, duration(our_time), other_name, f"{our_time / other_time:.1f}× as long"]

    rows = [
        row(
            "`--help`",
            lambda: run("coinclust", "--help"),
            "`import numpy`",
            lambda: run(sys.executable, "-c", "import numpy"),
            least=4,
        ),
        row("300 × 8", job("cluster", "small.csv"), "a clustermap script", plain_script, least=4),
        row(
            "`analyse`, 300 × 8",
            lambda: coinclust.analyse(frame),
            "seaborn's `clustermap`",
            lambda: pyplot.close(seaborn.clustermap(frame, z_score=1).figure),
            least=4,
        ),
    ]
    print_table(["run", "time", "set against", "ratio"], rows)


def others() -> None:
    """Time the other formats, commands and shapes of table."""

    def row(command: str, name: str, n: int, d: int, *options: str) -> list[str]:
        table(name, n, d)
        (seconds,) = best_times(job(command, name, *options))
        label = " ".join([command, name, *options])
        return [
            f"`{label}`",
            f"{n:,} × {d:,}",
            duration(seconds),
            f"{PEAKS[f'{command} {name}']:.0f} MB",
        ]

    runs = [
        ("compare", "t.csv", 300, 8),
        ("compare", "t.csv", 20_000, 8),
        ("cluster", "t.csv", 3000, 8, "--stability"),
        ("cluster", "t.csv", 100_000, 8),
        ("cluster", "t.csv", 100_000, 8, "--method", "average"),
        ("cluster", "t.csv", 1_000_000, 2),
        ("cluster", "t.xlsx", 20_000, 8),
        ("cluster", "t.parquet", 20_000, 8),
        ("cluster", "t.csv", 20_000, 500, "--transpose"),
        ("cluster", "t.csv", 1_000_000, 2, "--method", "ward"),
    ]
    print_table(["command", "table", "time", "peak"], (row(*one) for one in runs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        against_peers()
        others()
