"""The metrics, layouts and hard data that `engine.py` races in its part `workloads`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import fastcluster
import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import coinclust


class Workload(NamedTuple):
    """Seeded data, our call on it, and the fastest peer's, if any can take it."""

    name: str
    make: Callable[[np.random.Generator], Any]
    method: str
    metric: str
    peer: Callable[[Any], object] | None

    def link(self, data: Any) -> np.ndarray:
        """Return our tree."""
        return coinclust.linkage(data, self.method, self.metric)


def _dense(kind: str, n_rows: int, n_columns: int) -> Callable[[np.random.Generator], np.ndarray]:
    return lambda rng: getattr(rng, kind)(size=(n_rows, n_columns))


def sparse_rows(n_rows: int, n_columns: int, filled: float, rng: np.random.Generator) -> Any:
    """Return log-normal entries at random places, without a copy that would raise the peak."""
    counts = rng.binomial(n_columns, filled, n_rows)
    starts = np.append(0, counts.cumsum()).astype(np.int32)
    columns = rng.integers(n_columns, size=starts[-1], dtype=np.int32)
    X = sparse.csr_array((rng.lognormal(size=starts[-1]), columns, starts), (n_rows, n_columns))
    X.sum_duplicates()
    return X


def hubs(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return normal rows of very unlike sizes, of which the smallest are nearest to all."""
    return rng.normal(size=(n_rows, 50)) * rng.lognormal(size=(n_rows, 1))


def _after_pdist(method: str, metric: str) -> Callable[[np.ndarray], np.ndarray]:
    return lambda X: fastcluster.linkage(pdist(X, metric), method, preserve_input=False)


def _of_square(D: np.ndarray) -> np.ndarray:
    return fastcluster.linkage(squareform(D, checks=False), "average", preserve_input=False)


def _blas_cosine(X: np.ndarray) -> np.ndarray:
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    products = units @ units.T
    return _of_square(np.subtract(1, products, out=products))


def _sparse_cosine(X: Any) -> np.ndarray:
    from sklearn.metrics.pairwise import cosine_distances  # not above: it would add to our peaks

    return _of_square(cosine_distances(X))


def _spanning_tree(X: np.ndarray) -> object:
    from quitefastmst import mst_euclid  # genieclust's, which installs it

    return mst_euclid(X)


def _condensed(kind: str, n_columns: int) -> Callable[[np.random.Generator], np.ndarray]:
    return lambda rng: pdist(_dense(kind, 10_000, n_columns)(rng))


WORKLOADS = [
    *(
        Workload(
            f"10,000 × 64, {kind}",
            _dense(kind, 10_000, 64),
            "average",
            metric,
            _after_pdist("average", metric),
        )
        for metric, kind in [
            ("cosine", "normal"),
            ("correlation", "lognormal"),
            ("braycurtis", "lognormal"),
            ("cityblock", "normal"),
            ("cityblock", "lognormal"),
        ]
    ),
    Workload("4,000 × 2,000", _dense("normal", 4000, 2000), "average", "cosine", _blas_cosine),
    Workload(
        "10,000 × 64",
        _dense("lognormal", 10_000, 64),
        "ward",
        "coincidence",
        _after_pdist("ward", "cityblock"),
    ),
    *(
        Workload(
            f"10,000 rows, condensed, of {n_columns} {kind} columns",
            _condensed(kind, n_columns),
            method,
            "precomputed",
            functools.partial(fastcluster.linkage, method=method),
        )
        for method, kind, n_columns in [
            ("average", "normal", 8),
            ("average", "lognormal", 64),
            ("ward", "normal", 8),
            ("single", "normal", 8),
        ]
    ),
    Workload("100,000 × 2", _dense("normal", 100_000, 2), "single", "euclidean", _spanning_tree),
    Workload("100,000 × 5", _dense("normal", 100_000, 5), "single", "euclidean", _spanning_tree),
    Workload(
        "sparse 8,000 × 15,000, 2% filled",
        functools.partial(sparse_rows, 8000, 15_000, 0.02),
        "average",
        "coincidence",
        _sparse_cosine,
    ),
    Workload(
        "sparse 100,000 × 20,000, 1% filled",
        functools.partial(sparse_rows, 100_000, 20_000, 0.01),
        "average",
        "coincidence",
        None,
    ),
]
