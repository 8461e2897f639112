"""Simulated tables that hold one cluster, in many kinds and shapes."""

from collections.abc import Callable, Iterator

import numpy as np

Maker = Callable[[np.random.Generator, int, int], np.ndarray]

#: Rows and columns.
SHAPES = [
    *[(40, 3), (150, 2), (600, 2), (100, 5), (400, 4), (1000, 8), (60, 12), (300, 20)],
    *[(200, 50), (500, 100), (30, 1000), (80, 3000), (250, 800), (2500, 3), (2500, 15)],
]


def _correlated(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    """Return normal columns of variance 1, which share one to five factors."""
    loadings = rng.normal(size=(rng.integers(1, 6), d)) * rng.uniform(0.3, 1.5)
    X = rng.normal(size=(n, len(loadings))) @ loadings + rng.normal(size=(n, d))
    return X / np.sqrt(1 + np.square(loadings).sum(axis=0))


def _heavy_tailed(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    return _correlated(rng, n, d) / np.sqrt(rng.chisquare(3, (n, 1)) / 3)


def _sheared_uniform(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    sources = min(d, 30)
    return rng.random((n, sources)) @ rng.normal(size=(sources, d))


def _expected_counts(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    depth = rng.lognormal(0, rng.uniform(0.3, 1), (n, 1))
    return depth * rng.lognormal(rng.uniform(-2, 3), 1.5, d)


def _overdispersed(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    return rng.poisson(_expected_counts(rng, n, d) * rng.gamma(1, 1, (n, d)))


def _compositions(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    amounts = np.exp(_correlated(rng, n, d) + rng.normal(size=d))
    return amounts / amounts.sum(axis=1, keepdims=True)


KINDS: dict[str, Maker] = {
    "normal": lambda rng, n, d: rng.normal(rng.choice([0, 8]), 1, (n, d)),
    "correlated": lambda rng, n, d: _correlated(rng, n, d) + rng.choice([0, 8]),
    "skewed": lambda rng, n, d: rng.lognormal(size=(n, d)) * rng.lognormal(size=d),
    "skewed and correlated": lambda rng, n, d: np.exp(_correlated(rng, n, d)),
    "heavy-tailed columns": lambda rng, n, d: rng.standard_t(2, (n, d)),
    "heavy-tailed rows": _heavy_tailed,
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "uniform, sheared": _sheared_uniform,
    "counts of unequal depth": lambda rng, n, d: rng.poisson(_expected_counts(rng, n, d)),
    "overdispersed counts": _overdispersed,
    "compositions": _compositions,
    "ratings": lambda rng, n, d: (3 + _correlated(rng, n, d)).round().clip(1, 5),
}


def one_cluster_tables(seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a table of each kind in each shape, with the name of its kind."""
    rng = np.random.default_rng(seed)
    for kind, make in KINDS.items():
        for n_rows, n_columns in SHAPES:
            yield kind, make(rng, n_rows, n_columns).astype(float)
