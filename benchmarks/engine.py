"""`linkage` against SciPy and fastcluster: `./run python benchmarks/engine.py [PART ...]`.

Checks exactness, then runs the parts that are named, or all: sizes, workloads, hubs, million,
methods, shapes, growth and compile.
"""

import functools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import fastcluster
import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from shapes import SHAPES, real_tables
from timing import best_times, duration, print_table
from workloads import WORKLOADS, hubs, sparse_rows

import coinclust
from coinclust.core.metrics import SIMILARITY_INDICES

SEED = 2027
TOLERANCE = 1e-9  # of a height, or relative to a height above 1
MOST_DENSE_ROWS = 20_000  # for a peer that stores all pairs: 1.6 GB, and SciPy copies them
QUICK_CALL_ROWS = 100  # up to here, one call is too quick to be timed alone
QUICK_CALLS = 500
HUB_ROWS = 24_000


class Pairing(NamedTuple):
    """A linkage method and a metric."""

    method: str
    metric: str

    def link(self, X: np.ndarray) -> np.ndarray:
        """Return our tree."""
        return coinclust.linkage(X, self.method, metric=self.metric)


class Size(NamedTuple):
    """The shape of a data set, and how many of them are stacked."""

    rows: int
    columns: int
    sets: int = 1

    @property
    def label(self) -> str:
        """Name it in a table."""
        shape = f"{self.rows:,} × {self.columns:,}"
        return shape if self.sets == 1 else f"{shape}, a stack of {self.sets:,}"


class Times(NamedTuple):
    """Our seconds, and those of the fastest peer."""

    ours: float
    peer: float

    @property
    def speed_up(self) -> str:
        """Write the ratio for a table."""
        return f"{self.peer / self.ours:.1f}×"


class Footprint(NamedTuple):
    """The time of a new process's first call, and that process's peak memory."""

    seconds: float
    megabytes: float


AVERAGE = Pairing("average", "coincidence")
WARD = Pairing("ward", "euclidean")
HEADLINE = [AVERAGE, WARD]
SIZES = [
    Size(100, 2),
    Size(100, 2, sets=10_000),
    Size(2_000, 2),
    Size(20_000, 2),
    Size(10_000, 16),
    Size(10_000, 128),
    Size(2_000, 2_000),
    Size(100_000, 2),
]


def make(shape: str, size: Size) -> np.ndarray:
    """Return seeded data of one of the shapes: a table, or a stack of them."""
    rows = SHAPES[shape](np.random.default_rng(SEED), size.sets * size.rows, size.columns)
    return rows if size.sets == 1 else rows.reshape(size.sets, size.rows, size.columns)


def peers(pairing: Pairing, n_rows: int) -> list[Callable]:
    """Return the rivals, from raw rows. For our indices they get the cheaper L1 distance."""
    method = pairing.method
    metric = "euclidean" if pairing.metric == "euclidean" else "cityblock"
    rivals = []
    if metric == "euclidean" and method in ("ward", "single"):
        rivals.append(lambda X: fastcluster.linkage_vector(X, method))
    if n_rows <= MOST_DENSE_ROWS:
        rivals.append(lambda X: fastcluster.linkage(pdist(X, metric), method, preserve_input=False))
        rivals.append(lambda X: hierarchy.linkage(pdist(X, metric), method))
    return rivals


def call_on_each(function: Callable, tables: np.ndarray | list[np.ndarray]) -> Callable[[], list]:
    """Return a run of one call for each table."""
    return lambda: [function(table) for table in tables]


def race(X: np.ndarray, pairing: Pairing, budget: float) -> Times:
    """Time one call of ours on a table or a stack. The peers take a stack's tables in turn."""
    tables = X if X.ndim == 3 else [X]
    rivals = [call_on_each(peer, tables) for peer in peers(pairing, X.shape[-2])]
    ours, *theirs = best_times(lambda: pairing.link(X), *rivals, budget=budget)
    return Times(ours, min(theirs))


def race_quick_calls(size: Size, pairing: Pairing) -> Times:
    """Time one call per data set. Repeating one set would let the processor learn its branches."""
    stack = make("log-normal", size._replace(sets=QUICK_CALLS))
    ours = functools.partial(coinclust.linkage, method=pairing.method, metric=pairing.metric)
    runs = [call_on_each(function, stack) for function in [ours, *peers(pairing, size.rows)]]
    our_total, *their_totals = best_times(*runs, least=2)  # the first may compile
    return Times(our_total / QUICK_CALLS, min(their_totals) / QUICK_CALLS)


def _measure_footprint(shape: str, size: Size, pairing: Pairing) -> Footprint:
    return _footprint_of(pairing.link, make(shape, size))


def _measure_workload(number: int) -> Footprint:
    workload = WORKLOADS[number]
    return _footprint_of(workload.link, workload.make(np.random.default_rng(SEED)))


def _measure_hubs(pairing: Pairing) -> Footprint:
    return _footprint_of(pairing.link, hubs(HUB_ROWS, np.random.default_rng(SEED)))


def _footprint_of(link: Callable, X: np.ndarray) -> Footprint:
    start = time.perf_counter()
    link(X)
    seconds = time.perf_counter() - start
    # `resource.getrusage` would count the peak of the parent too.
    status = Path("/proc/self/status").read_text()
    peak_kibibytes = int(status.split("VmHWM:")[1].split()[0])
    return Footprint(seconds, peak_kibibytes * 1024 / 1e6)


def footprint(shape: str, size: Size, pairing: Pairing) -> Footprint:
    """Make one call in a new process. This needs Linux."""
    return _in_new_process(_measure_footprint, shape, size, pairing)


def _in_new_process(measure: Callable[..., Footprint], *arguments: object) -> Footprint:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, arguments)


def cophenetic_error(X: np.ndarray, pairing: Pairing) -> float:
    """Return how far any two rows join from where SciPy's tree of the dense matrix joins them."""
    dense = X.toarray() if sparse.issparse(X) else X
    if pairing.metric in SIMILARITY_INDICES:
        condensed = squareform(1 - coinclust.similarity(dense, metric=pairing.metric), checks=False)
    elif pairing.metric == "precomputed":
        condensed = X
    else:
        condensed = pdist(dense, pairing.metric)
    expected = hierarchy.cophenet(hierarchy.linkage(condensed, pairing.method))
    found = hierarchy.cophenet(pairing.link(X))
    return (np.abs(found - expected) / np.maximum(expected, 1)).max()


def check_exactness() -> None:
    """Compare whole trees with SciPy's, at a size that takes several rounds."""
    pairings = [
        *HEADLINE,
        Pairing("complete", "euclidean"),
        Pairing("weighted", "uniform"),
        Pairing("single", "multiset_jaccard"),
        Pairing("single", "euclidean"),
        Pairing("ward", "coincidence"),
        Pairing("average", "cosine"),
        Pairing("complete", "cityblock"),
    ]
    worst = 0.0
    for shape, n_columns in (("log-normal", 2), ("signed normal", 40), ("tight blobs", 5)):
        X = make(shape, Size(7000, n_columns))
        for pairing in pairings:
            worst = max(worst, cophenetic_error(X, pairing))
    rng = np.random.default_rng(SEED)
    entries = sparse_rows(7000, 300, 0.1, rng)
    others = [
        (entries, AVERAGE),
        (entries, Pairing("ward", "braycurtis")),
        (entries, Pairing("weighted", "correlation")),
        (hubs(9000, rng), Pairing("average", "euclidean")),
        (hubs(9000, rng), WARD),
        (pdist(hubs(7000, rng)), Pairing("ward", "precomputed")),
    ]
    worst = max(worst, *(cophenetic_error(X, pairing) for X, pairing in others))
    if worst > TOLERANCE:
        sys.exit(f"Not exact: two rows join {worst:.1e} away from where the dense tree joins them")
    print(f"Exact: every two rows join within {worst:.1e} of where the dense tree joins them.")


def time_size(size: Size, pairing: Pairing) -> list[str]:
    """Return our time on log-normal data, and the fastest peer's if any has enough memory."""
    X = make("log-normal", size)
    if not peers(pairing, size.rows):
        (ours,) = best_times(lambda: pairing.link(X), least=2)
        return [duration(ours), "", ""]
    is_quick = size.sets == 1 and size.rows <= QUICK_CALL_ROWS
    times = race_quick_calls(size, pairing) if is_quick else race(X, pairing, budget=2)
    return [duration(times.ours), duration(times.peer), times.speed_up]


def sizes() -> None:
    """Print the headline methods at each size."""
    rows = (
        [
            size.label,
            pairing.method,
            *time_size(size, pairing),
            f"{footprint('log-normal', size, pairing).megabytes:.0f} MB",
        ]
        for size in SIZES
        for pairing in HEADLINE
    )
    print_table(["rows × columns", "method", "ours", "peer", "speed-up", "peak"], rows)


def workloads() -> None:
    """Race the other metrics, precomputed and sparse input, and single linkage."""

    def row(number: int) -> list[str]:
        workload = WORKLOADS[number]
        seconds, megabytes = _in_new_process(_measure_workload, number)
        timed = [duration(seconds), "", ""]
        if workload.peer:
            data = workload.make(np.random.default_rng(SEED))
            runs = [functools.partial(run, data) for run in (workload.link, workload.peer)]
            times = Times(*best_times(*runs, least=2))
            timed = [duration(times.ours), duration(times.peer), times.speed_up]
        return [
            workload.name,
            f"{workload.method}, {workload.metric}",
            *timed,
            f"{megabytes:.0f} MB",
        ]

    header = ["data", "method", "ours", "peer", "speed-up", "peak"]
    print_table(header, map(row, range(len(WORKLOADS))))


def hub_growth() -> None:
    """Time data with hubs, in passes: complete comparisons of all pairs, with no pair skipped."""
    plain = hubs(HUB_ROWS, np.random.default_rng(SEED))
    plain /= np.linalg.norm(plain, axis=1, keepdims=True)  # where single linkage is one such pass
    row_counts = (HUB_ROWS // 2, HUB_ROWS, 2 * HUB_ROWS)
    tables = [hubs(n_rows, np.random.default_rng(SEED)) for n_rows in row_counts]

    def row(pairing: Pairing) -> list[str]:
        one_pass = functools.partial(pairing._replace(method="single").link, plain)
        runs = [functools.partial(pairing.link, X) for X in tables]
        passing, half, whole, double = best_times(one_pass, *runs, least=2)
        peak = _in_new_process(_measure_hubs, pairing).megabytes
        return [
            f"{pairing.method}, {pairing.metric}",
            duration(whole),
            f"{whole / passing:.1f}",
            f"{peak:.0f} MB",
            f"{whole / half:.1f}×",
            f"{double / whole:.1f}×",
        ]

    pairings = [AVERAGE, Pairing("average", "euclidean"), Pairing("ward", "coincidence"), WARD]
    header = [f"{HUB_ROWS:,} × 50 with hubs", "time", "passes", "peak"]
    print_table([*header, "from half the rows", "to twice the rows"], map(row, pairings))


def million() -> None:
    """Time a size that no peer can take."""
    size = Size(1_000_000, 2)

    def row(pairing: Pairing) -> list[str]:
        seconds, megabytes = footprint("log-normal", size, pairing)
        return [pairing.method, duration(seconds), f"{megabytes:.0f} MB"]

    print_table([size.label, "time", "peak"], map(row, HEADLINE))


def speed_up(X: np.ndarray, pairing: Pairing) -> str:
    """Return one cell of a table of ratios."""
    return race(X, pairing, budget=0.3).speed_up


def methods() -> None:
    """Compare every method and metric, and `similarity` itself."""
    size = Size(10_000, 16)
    X = make("log-normal", size)

    def method_row(method: str) -> list[str]:
        return [
            method,
            *(
                speed_up(X, Pairing(method, metric))
                for metric in [*SIMILARITY_INDICES, "euclidean"]
            ),
        ]

    names = ["average", "weighted", "complete", "single"]
    print_table([size.label, *[*SIMILARITY_INDICES, "euclidean"]], map(method_row, names))

    def against_cdist(n_rows: int, n_columns: int) -> str:
        A, B = np.split(make("log-normal", Size(2 * n_rows, n_columns)), 2)
        times = best_times(lambda: coinclust.similarity(A, B), lambda: cdist(A, B, "cityblock"))
        return Times(*times).speed_up

    def similarity_row(n_rows: int) -> list[str]:
        return [f"{n_rows:,} rows", *(against_cdist(n_rows, width) for width in (2, 16, 128))]

    header = ["similarity against cdist", "2 columns", "16", "128"]
    print_table(header, map(similarity_row, (100, 1000, 5000)))


def shapes() -> None:
    """Compare the headline methods on other kinds of data."""
    tried = [Size(2000, 2), Size(2000, 16), Size(10_000, 2), Size(10_000, 16), Size(7000, 128)]

    def both(X: np.ndarray) -> str:
        return " / ".join(speed_up(X, pairing) for pairing in HEADLINE)

    def shape_row(shape: str) -> list[str]:
        return [shape, *(both(make(shape, size)) for size in tried)]

    print_table(["average / Ward", *(size.label for size in tried)], map(shape_row, SHAPES))
    real_rows = ([name, Size(*X.shape).label, both(X)] for name, X in real_tables().items())
    print_table(["real table", "size", "average / Ward"], real_rows)


def growth() -> None:
    """Show how time and memory grow with four times the rows: quadratic time is 16×."""

    def cell(shape: str, pairing: Pairing) -> str:
        small = footprint(shape, Size(20_000, 8), pairing)
        large = footprint(shape, Size(80_000, 8), pairing)
        return f"{duration(small.seconds)} to {duration(large.seconds)}, {large.megabytes:.0f} MB"

    def row(shape: str) -> list[str]:
        return [shape, *(cell(shape, pairing) for pairing in HEADLINE)]

    print_table(["20,000 to 80,000 × 8", "average", "Ward"], map(row, SHAPES))


def compile_times() -> None:
    """Time a new process's first call, with an empty cache and then a warm one."""

    def row(call: str) -> list[str]:
        code = f"import numpy, coinclust; X = numpy.random.rand(9000, 2); coinclust.{call}"
        command = ["-m", *call.split()] if call.startswith("coinclust ") else ["-c", code]
        with tempfile.TemporaryDirectory() as cache:
            np.savetxt(f"{cache}/300x8.csv", make("log-normal", Size(300, 8)), delimiter=",")

            def run() -> None:
                environment = os.environ | {"NUMBA_CACHE_DIR": cache}
                quietly = {"check": True, "capture_output": True}
                subprocess.run([sys.executable, *command], env=environment, cwd=cache, **quietly)

            compiling, cached = best_times(run, run, budget=0)
        return [f"`{call}`", duration(compiling), duration(cached)]

    calls = ["similarity(X[:100])", "linkage(X[:100])", "linkage(X)", "linkage(X, 'single')"]
    calls.append("coinclust cluster 300x8.csv --out out")
    print_table(["first call", "compiling", "cached"], map(row, calls))


PARTS = {
    "sizes": sizes,
    "workloads": workloads,
    "hubs": hub_growth,
    "million": million,
    "methods": methods,
    "shapes": shapes,
    "growth": growth,
    "compile": compile_times,
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(PARTS)
    if not set(chosen) <= set(PARTS):
        sys.exit(f"The parts are {', '.join(PARTS)}")
    check_exactness()
    for name in chosen:
        PARTS[name]()
