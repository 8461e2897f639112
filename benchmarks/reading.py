"""Reading tables, against pandas: `./run python benchmarks/reading.py`."""

import functools
import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_times, duration, print_table

from coinclust.analysis.io.options import TableOptions
from coinclust.analysis.io.reader import read_table

SHAPES = {"tall": (33_334, 300), "wide": (300, 33_334), "narrow": (1_000_000, 10)}
CONTENTS = {
    "counts": lambda rng, shape: rng.poisson(rng.lognormal(2, 2, shape)),
    "four decimals": lambda rng, shape: rng.lognormal(size=shape).round(4),
    "all digits": lambda rng, shape: rng.normal(size=shape),
}
PANDAS = {
    ".csv": functools.partial(pd.read_csv, index_col=0),
    ".tsv": functools.partial(pd.read_csv, index_col=0, sep="\t"),
    ".parquet": pd.read_parquet,
}


def write(name: str, content: str, shape: tuple[int, int]) -> None:
    """Write a table with ids and a header."""
    values = CONTENTS[content](np.random.default_rng(0), shape)
    frame = pd.DataFrame(values).add_prefix("x").add_prefix("s", axis=0)
    if name.endswith(".parquet"):
        frame.to_parquet(name)
    else:
        frame.to_csv(name, sep="\t" if name.endswith(".tsv") else ",")


def resident_bytes(field: str) -> int:
    """Return this process's present (VmRSS) or highest (VmHWM) use of memory (Linux)."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def _peak_of_reading(name: str) -> int:
    read_table("small" + Path(name).suffix, TableOptions())  # loads the libraries
    before = resident_bytes("VmRSS")
    read_table(name, TableOptions())
    return resident_bytes("VmHWM") - before


def reading_row(suffix: str, content: str, shape_name: str) -> list[str]:
    """Time one table of ten million cells, and measure its peak in a new process."""
    name = "table" + suffix
    shape = SHAPES[shape_name]
    write(name, content, shape)
    write("small" + suffix, content, (20, 5))
    ours, theirs = best_times(
        lambda: read_table(name, TableOptions()), lambda: PANDAS[suffix](name), least=3
    )
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = pool.apply(_peak_of_reading, [name])
    size = "{:,} × {:,}".format(*shape)
    per_cell = peak / np.prod(shape)
    return [suffix, content, size, duration(ours), f"{ours / theirs:.1f}×", f"{per_cell:.0f}"]


def time_text_tables() -> None:
    """Time allele tables, whose columns mix numbers and words, at one and ten times a size."""
    rows = []
    for shape in (100, 3000), (1000, 3000), (100, 30_000):
        alleles = np.random.default_rng(0).choice(["1", "2", "new", "absent", "partial"], shape)
        pd.DataFrame(alleles).add_prefix("locus").add_prefix("s", axis=0).to_csv("alleles.csv")
        options = TableOptions(categorical=["locus*"])
        (seconds,) = best_times(functools.partial(read_table, "alleles.csv", options))
        rows.append(["{:,} × {:,}".format(*shape), duration(seconds)])
    print_table(["alleles, rows × columns", "time"], rows)


def whole_command() -> None:
    """Set the command on 30,000 genes of 300 samples against a small run and pandas' reading."""
    write("genes.csv", "counts", (30_000, 300))
    write("few.csv", "four decimals", (300, 8))

    def command(*arguments: str) -> None:
        full = ["coinclust", "cluster", *arguments, "--out", "out"]
        subprocess.run(full, check=True, stdout=subprocess.DEVNULL)

    genes, small, pandas = best_times(
        lambda: command("genes.csv", "--transpose"),
        lambda: command("few.csv"),
        lambda: PANDAS[".csv"]("genes.csv"),
        least=3,
    )
    print(
        f"\n30,000 genes × 300 samples take {duration(genes)}: a 300-row run, {duration(small)}, "
        f"and {(genes - small) / pandas:.1f}× pandas' reading, {duration(pandas)}."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        tables = [
            *((".csv", content, "tall") for content in CONTENTS),
            (".tsv", "counts", "tall"),
            (".csv", "four decimals", "wide"),
            (".csv", "four decimals", "narrow"),
            *((".parquet", "all digits", shape) for shape in SHAPES),
        ]
        header = ["format", "content", "rows × columns", "time", "of pandas' time", "bytes a cell"]
        print_table(header, (reading_row(*table) for table in tables))
        whole_command()
        time_text_tables()
