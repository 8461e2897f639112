import csv
import hashlib
import html
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracles
import pandas as pd
import pytest
from Bio import Phylo
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.io import mmwrite
from scipy.spatial.distance import pdist, squareform

from coinclust.cli import main

SPECIAL_IDS = [
    "<b>x</b>",
    "$a_$",
    "=1+1",
    "007",
    "o'k",
    "(c,d)",
    "-5",
    "<script>document.title='run'</script>",
]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    kind = np.arange(30) % 3
    frame = pd.DataFrame(
        rng.normal(5 + 4 * np.eye(3)[kind], 0.3), columns=["<i>a</i>", "$b_$", "c"]
    )
    frame.insert(0, "sample", SPECIAL_IDS + [f"s{i}" for i in range(22)])
    return frame.assign(kind=np.array(["x", "y", "<u>z"])[kind])


@pytest.fixture
def run(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*options, command="cluster", table=frame, out="out"):
        table.to_csv("table.csv", index=False)
        main([command, "table.csv", "--out", out, *options])
        return capsys.readouterr().out

    return run


def read_directory(path):
    return {file.name: file.read_bytes() for file in Path(path).iterdir()}


def test_assign_expands_the_home_directory(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run("--method", "average", out="~/out")
    main(["assign", "~/out", "~/table.csv", "--out=~/assigned.csv"])
    assert len(pd.read_csv(tmp_path / "assigned.csv")) == 30


def test_outputs(run, frame):
    frame.loc[10, "c"] = np.nan
    summary = run("--truth", "kind", "--scale", "none", "--stability", "5", "--method", "average")
    for expected in (
        "29 of 30 clustered",
        "3 (estimated)",
        "Support     k=3",
        "apostrophe",
        "index 1.000",
    ):
        assert expected in summary

    rows = list(csv.DictReader(Path("out/labels.csv").read_text().splitlines()))
    assert [row["sample"] for row in rows] == [
        name.replace("=1", "'=1") for name in frame["sample"]
    ]
    assert [row["row"] for row in rows] == list(map(str, range(1, 31)))
    assert [row["cluster"] for row in rows] == ["" if i == 10 else str(i % 3) for i in range(30)]
    assert (rows[10]["note"], rows[11]["leaf"]) == ("missing c", "10")

    kept = frame.dropna()
    D = squareform(
        oracles.dissimilarities(kept.iloc[:, 1:4].to_numpy(), "coincidence"), checks=False
    )
    assert_allclose(pd.read_csv("out/linkage.csv"), hierarchy.linkage(D, "average"))
    leaves = Phylo.read("out/tree.nwk", "newick").get_terminals()
    assert sorted(leaf.name for leaf in leaves) == sorted(kept["sample"])

    record = json.loads(Path("out/run.json").read_text())
    assert record["input"]["sha256"] == hashlib.sha256(Path("table.csv").read_bytes()).hexdigest()
    assert (record["scale"]["used"], record["result"]["stability"]) == ("none", [1, 1, 1])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_in_a_browser(run, tmp_path):
    run("--truth", "kind", "--stability", "5", "-k", "3")
    # The report forbids scripts, so a page around it does the measuring.
    (tmp_path / "probe.html").write_text(
        """<meta charset=utf-8><iframe src="out/report.html" width=1000 onload="
        const page = this.contentDocument;
        document.body.textContent = JSON.stringify({
          title: page.title, text: page.body.innerText,
          widths: [...page.images].map(image => image.naturalWidth),
          markup: page.querySelectorAll('script, u, td b, [href], [src]:not([src^=data])').length,
          requests: this.contentWindow.performance.getEntriesByType('resource').length,
          overflow: page.documentElement.scrollWidth > 1000,
        })"></iframe>"""
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'browser'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    page = json.loads(html.unescape(dom.partition("<body>")[2].partition("</body>")[0]))
    assert page["title"] == "table.csv · coinclust"
    assert [width > 500 for width in page["widths"]] == [True] * 3
    assert (page["markup"], page["requests"], page["overflow"]) == (0, 0, False)
    for text in (
        "<i>a</i>",
        "$b_$",
        "<u>z",
        "<b>x</b>",
        "Stability",
        "Adjusted Rand index\t1",
        "Methods",
    ):
        assert text in page["text"]


def test_compare(run):
    summary = run("-k", "3", "--truth", "kind", command="compare")
    assert "uniform and ward: adjusted Rand index 1.000" in summary
    labels = pd.read_csv("out/labels.csv")
    assert all(
        (labels[name] == np.arange(30) % 3).all() for name in ("coincidence", "uniform", "ward")
    )


def test_an_outlier_is_reported_and_min_size_excludes_it(run, frame):
    frame.iloc[20, 1:4] = 1e4
    options = ["-k", "3", "--scale", "none", "--method", "average"]
    assert "(ids s12). --min-size 2" in run(*options)
    assert "sizes 10, 10, 9" in run(*options, "--min-size", "2")
    assert pd.read_csv("out/labels.csv")["cluster"][20] == -1


def test_precomputed(run):
    D = pd.DataFrame(squareform(pdist([[0], [1], [9], [11]])), columns=list("pqrs"))
    D.insert(0, "", list("pqrs"))
    with pytest.raises(SystemExit, match="--metric precomputed"):
        run(table=D)
    run("--metric", "precomputed", table=D)
    assert pd.read_csv("out/linkage.csv")["height"].tolist() == [1, 2, 9.5]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values",
    [
        [[1.0, 2]],
        [[1.0], [2]],
        np.ones((1500, 2)),
        1.01 ** np.arange(5000)[:, None],
        [[1e308, 1], [-1e308, 1], [0, 1]],
    ],
    ids=["one row", "two rows", "identical", "chain", "huge"],
)
@pytest.mark.parametrize("scale", ["auto", "none"])
def test_extreme_tables(run, values, scale):
    run("--scale", scale, "--stability", "2", table=pd.DataFrame(values).add_prefix("x"))
    assert pd.read_csv("out/labels.csv")["cluster"].notna().sum() == len(values)
    assert np.isfinite(pd.read_csv("out/linkage.csv").to_numpy(float)).all()


def test_an_error_is_one_line_and_preserves_earlier_output(run):
    run()
    before = read_directory("out")
    for options in (
        ["-k", "31"],
        ["-k", "0"],
        ["--strictness", "2", "--metric", "uniform"],
        ["--id", "x\ny"],
    ):
        command = [
            sys.executable,
            "-m",
            "coinclust",
            "cluster",
            "table.csv",
            "--out",
            "out",
            *options,
        ]
        process = subprocess.run(command, capture_output=True, text=True)
        assert process.returncode
        assert len(process.stderr.splitlines()) == 1
    assert read_directory("out") == before


def test_a_rerun_gives_the_same_bytes_and_keeps_the_users_files(run):
    Path("notes.txt").write_text("mine")
    run(out=".")
    first = read_directory(".")
    run(command="compare", out=".")
    assert not Path("tree.nwk").exists()
    run(out=".")
    assert read_directory(".") == first


@pytest.mark.parametrize("name", ["labels.csv", "report.html", "run.json"])
@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_users_file_is_never_replaced(run, name, earlier_run):
    run() if earlier_run else Path("out").mkdir()
    Path("out", name).write_text("mine")
    before = read_directory("out")
    with pytest.raises(SystemExit, match="choose another --out"):
        run()
    assert read_directory("out") == before


def test_an_earlier_output_as_input_is_not_replaced(run):
    run()
    with pytest.raises(SystemExit, match="is the input"):
        main(["cluster", "out/linkage.csv", "--out", "out"])


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "coinclust", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "compare" in process.stdout
    assert not any(name in process.stderr for name in ("numba", "matplotlib", "sklearn", "scipy"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize(
    ("limit", "message"), [("-f 20", "cannot write to out"), ("-v 400000", "out of memory")]
)
def test_a_full_disk_or_memory_limit_gives_one_line_and_preserves_output(run, limit, message):
    run()
    before = read_directory("out")
    command = f'ulimit {limit}; exec "$0" -m coinclust cluster table.csv -k 2 --out out'
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.run(
        ["bash", "-c", command, sys.executable],
        capture_output=True,
        text=True,
        env=env,
        timeout=120,
    )
    (line,) = process.stderr.splitlines()
    assert message in line
    assert read_directory("out") == before


def test_reproduce_does_not_replace_a_users_figures(tmp_path):
    pytest.importorskip("snakemake")
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/fig07.png").write_text("mine")
    command = [sys.executable, "-m", "coinclust", "reproduce", "--dry-run"]
    assert (
        "run in an empty directory"
        in subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stderr
    )
    subprocess.run(command, capture_output=True, cwd=tmp_path / "figures", check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_three_thousand_rows_finish_within_one_gigabyte(run):
    run(table=pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 4))).add_prefix("x"))
    command = 'ulimit -v 1000000; exec "$0" -m coinclust cluster table.csv --out capped'
    subprocess.run(["bash", "-c", command, sys.executable], check=True, timeout=120)
    assert read_directory("capped")["labels.csv"] == read_directory("out")["labels.csv"]


def test_compile_notice_appears_only_on_the_first_run(run, tmp_path):
    run()
    command = [sys.executable, "-m", "coinclust", "cluster", "table.csv", "--out", "out"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
        for _ in range(2)
    )
    assert (first.count("compiling the engine"), second) == (1, "")


# Exit statuses

requires_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="needs /dev/full and POSIX signals"
)

# The entry point, with the analysis replaced by `run_command`.
PROGRAM = """
import signal
from coinclust import cli

signal.signal(signal.SIGINT, signal.default_int_handler)

class Interrupter:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def run_command(command, options):
    {statement}
    return ["summary"]

cli._run_command = run_command
cli.run_program()
"""
ARGUMENTS = ("cluster", "table.csv", "--out", "clusters")


def run_program(arguments=ARGUMENTS, statement="pass", unbuffered="", **options):
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(statement=statement), *arguments],
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )
    return process.returncode, process.stderr


@requires_linux
def test_ctrl_c_in_a_finalizer_exits_with_status_130():
    assert run_program(statement="Interrupter()") == (130, "coinclust: interrupted\n")


@pytest.mark.parametrize(
    "options", [{}, {"unbuffered": "1"}, {"arguments": ["--version"]}], ids=str
)
@requires_linux
def test_a_full_or_broken_stdout_gives_no_traceback(options):
    with Path("/dev/full").open("w") as full:
        status, stderr = run_program(stdout=full, **options)
    assert status == 1
    assert stderr == "coinclust: cannot write to standard output: No space left on device\n"
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as pipe:
        assert run_program(stdout=pipe, **options) == (141, "")


@requires_linux
def test_a_closed_stdout_is_ignored():
    assert run_program(preexec_fn=lambda: os.close(1)) == (0, "")


# Every option that an error suggests must work, so each name that can be parsed is run.

RNG = np.random.default_rng(0)
NAMES = [f"s{index}" for index in range(9)]
POINTS = np.repeat([[1.0, 1, 1], [5, 9, 1], [9, 1, 7]], 3, axis=0) + RNG.random((9, 3))
TABLE = pd.DataFrame(POINTS.round(2), NAMES, ["a", "b, dry", "-c"])
DISTANCES = pd.DataFrame(squareform(pdist(POINTS)), NAMES, NAMES)
IDENTITY = 100 - DISTANCES
COUNTS = pd.DataFrame(RNG.poisson(50, (9, 4)), NAMES).add_prefix("site")
IS_LOWER = np.tri(9, k=-1, dtype=bool)
PAIRS = DISTANCES.stack().rename_axis(["query", "reference"]).rename("distance").reset_index()
KEYS = pd.MultiIndex.from_product(
    [NAMES, ["area", "yield"], [2020, 2021]], names=["id", "kind", "year"]
)
PRECOMPUTED = "--metric precomputed"
#: A flag with its value, if it has name, and the flags that directly follow it.
FLAG = r"--(?:transpose|[a-z-]+[ =](?:'[^']*'|(?!or |and )[^\s;']*[^\s;,']))"
SUGGESTION = re.compile(rf"{FLAG}(?: {FLAG})*")


def replace_cells(text, *cells):
    table = TABLE.astype(object)
    for cell in cells:
        table.iloc[cell] = text
    return table


CASES = {
    "distances": (DISTANCES, ""),
    "percent identity": (IDENTITY + RNG.normal(0, 0.1, (9, 9)) * (DISTANCES > 0), ""),
    "identity triangle": (IDENTITY.where(IS_LOWER), ""),
    "precomputed identity triangle": (IDENTITY.where(IS_LOWER), PRECOMPUTED),
    "correlation triangle": (TABLE.T.corr().where(IS_LOWER), PRECOMPUTED),
    "covariance": (pd.DataFrame(np.diag(range(20, 29)) + 1 / (1 + DISTANCES)), ""),
    "asymmetric": (DISTANCES * (1 + 3 * IS_LOWER), ""),
    "precomputed asymmetric": (DISTANCES * (1 + 3 * IS_LOWER), PRECOMPUTED),
    "absent pairs": (IDENTITY.mask(DISTANCES > 9), PRECOMPUTED),
    "sparse": (sparse.coo_array(DISTANCES.where(DISTANCES < 3, 0)), ""),
    "precomputed sparse": (sparse.coo_array(DISTANCES.where(DISTANCES < 3, 0)), PRECOMPUTED),
    "pair list": (PAIRS.assign(p=0.5 / (1 + PAIRS["distance"])).set_index("query"), ""),
    "half of a pair list": (PAIRS[IS_LOWER.ravel()].set_index("query"), ""),
    "three keys": (pd.DataFrame({"value": RNG.random(len(KEYS))}, KEYS), ""),
    "two quantities": (
        COUNTS.add_suffix("_n").join((COUNTS / 450).add_suffix("_f")),
        "--transpose",
    ),
    "words in two features": (replace_cells("12..5", (0, 1), (3, 2)), ""),
    "a word under a leading dash": (replace_cells("12..5", (0, 2)), ""),
    "detection limit": (replace_cells("<0.5", (0, 0), (1, 1)), ""),
    "ambiguous decimals": ("id;a;b\np;1,234;2\nq;2,345;3\nr;7,000;9\n", ""),
    "numeric first row": ("3,7,9\n1,2,4\n5,5,1\n8,1,1\n", ""),
    "mostly blank": (TABLE.where(np.arange(27).reshape(9, 3) % 4 == 0), ""),
    "negative amounts": (TABLE - 3, "--method single --scale log"),
    "negative abundances": (TABLE - 3, "--metric jensenshannon"),
}


@pytest.mark.parametrize("case", CASES)
def test_every_suggested_option_works(tmp_path, monkeypatch, case):
    monkeypatch.setattr("coinclust.analysis.pipeline.Result.save", lambda *_: None)  # skips drawing
    content, given = CASES[case]
    path = tmp_path / ("table.mtx" if sparse.issparse(content) else "table.csv")
    if sparse.issparse(content):
        mmwrite(path, content)
    else:
        path.write_text(content if isinstance(content, str) else content.to_csv())
    command = ["cluster", str(path), "--out", str(tmp_path / "out"), *shlex.split(given)]
    with pytest.raises(SystemExit) as error_info:
        main(command)
    advice = str(error_info.value).split("; ", 1)[1]
    suggestions = SUGGESTION.findall(advice)
    assert suggestions, advice
    for suggestion in suggestions:
        main([*command, *shlex.split(suggestion)])
