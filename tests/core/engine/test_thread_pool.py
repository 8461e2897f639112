import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

from coinclust import linkage
from coinclust.core import resources

TIED_ROWS = np.random.default_rng(9).integers(0, 6, (4000, 6))


def test_thread_count_does_not_change_tree(monkeypatch):
    monkeypatch.setattr(resources, "get_thread_count", lambda n_jobs: n_jobs)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda n_jobs: linkage(TIED_ROWS, n_jobs=n_jobs), [1, 2, 3, 7])
    assert_array_equal(others, [first] * 3)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_gives_same_tree():
    expected = linkage(TIED_ROWS)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(linkage, [TIED_ROWS]).get(120), expected)


def test_long_run_reports_progress_and_stops_on_sigint():
    code = (
        "import signal, numpy, coinclust; signal.signal(2, signal.default_int_handler);"
        "coinclust.linkage(numpy.random.default_rng(0).random((400_000, 40)), progress=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as child:
        try:
            assert b"neighbours of 400,000" in child.stderr.read(40)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("layout", "method", "metric"),
    [
        (np.asarray, "single", "euclidean"),
        (np.asarray, "single", "coincidence"),
        (csr_array, "ward", "coincidence"),
        (pdist, "average", "precomputed"),
    ],
)
def test_thread_count_does_not_change_tree_on_other_paths(monkeypatch, layout, method, metric):
    monkeypatch.setattr(resources, "get_thread_count", lambda n_jobs: n_jobs)
    X = layout(TIED_ROWS)
    first, *others = (linkage(X, method, metric, n_jobs=n_jobs) for n_jobs in (1, 2, 5))
    assert_array_equal(others, [first] * 2)
