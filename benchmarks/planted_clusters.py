"""Simulated tables whose clusters are obvious. Each kind is `make(rng) -> (table, classes)`."""

import numpy as np
import pandas as pd

MIN_JACCARD = 0.85  # of every class with its best cluster, for a table to count as recovered


def sample_around(rng, centres, sizes, deviations=1):
    """Return normal clusters with these centres, sizes and standard deviations."""
    classes = np.repeat(np.arange(len(sizes)), sizes)
    noise = rng.normal(size=(len(classes), np.shape(centres)[1]))
    scales = np.broadcast_to(deviations, len(sizes))[classes, np.newaxis]
    return np.asarray(centres)[classes] + scales * noise, classes


def sample_scattered(rng, sizes, column_count, spread):
    """Return unit normal clusters around random centres."""
    return sample_around(rng, spread * rng.normal(size=(len(sizes), column_count)), sizes)


def sample_counts(rng, sizes, column_count, depths):
    """Return multinomial counts from a profile for each class, at one of `depths` for each row."""
    classes = np.repeat(np.arange(len(sizes)), sizes)
    logarithms = rng.normal(size=column_count) + 0.6 * rng.normal(size=(len(sizes), column_count))
    profiles = np.exp(logarithms) / np.exp(logarithms).sum(axis=1, keepdims=True)
    return rng.multinomial(rng.choice(depths, len(classes)), profiles[classes]), classes


def append_columns(rng, data, make_columns):
    """Return a table with the columns `make_columns(rng, row_count)`, which ignore the classes."""
    X, classes = data
    return np.hstack([X, make_columns(rng, len(X))]), classes


def make_nested(rng):
    """Return three distant groups of four clusters each."""
    centres = 60 * rng.normal(size=(3, 6)).repeat(4, axis=0) + 7 * rng.normal(size=(12, 6))
    return sample_around(rng, centres, [50] * 12)


def make_lattice(rng):
    """Return 64 clusters on a square lattice."""
    return sample_around(rng, 10 * np.indices((8, 8)).reshape(2, -1).T, [40] * 64)


def make_log_normalised(rng, sizes):
    """Return sparse counts of unequal depth, normalised as is usual for single cells."""
    X, classes = sample_counts(rng, sizes, 800, np.geomspace(200, 3000).astype(int))
    return np.log1p(1e4 * X / X.sum(axis=1, keepdims=True)), classes


def make_survey(rng):
    """Return answers that follow the class 9 times in 10, a random answer and random numbers."""
    classes = rng.integers(4, size=600)
    answers = np.where(rng.random((7, 600)) < 0.9, classes, rng.integers(4, size=(7, 600)))
    table = pd.DataFrame(np.array(list("wxyz"))[answers.T]).add_prefix("question ")
    return table.assign(
        member=rng.choice(["yes", "no"], 600), height=rng.normal(170, 9, 600)
    ), classes


def make_gross_outliers(rng):
    """Return three clusters with three mistyped cells."""
    X, classes = sample_scattered(rng, [100] * 3, 6, 6)
    X[rng.choice(len(X), 3), rng.choice(6, 3)] = 99999
    return X, classes


def make_parallel_bands(rng):
    """Return two long, oblique clusters side by side."""
    X, classes = sample_around(rng, [[0, 0], [0, 8]], [200, 200])
    return X @ [[6, 6], [-0.7, 0.7]], classes


def make_arcs(rng):
    """Return two interlocking half circles."""
    classes = np.arange(600) % 2
    arcs = np.exp(1j * np.pi * (rng.random(600) + classes)) + classes * (1 + 0.5j)
    return np.column_stack([arcs.real, arcs.imag]) + 0.05 * rng.normal(size=(600, 2)), classes


def make_rings(rng):
    """Return a circle inside another."""
    classes = np.arange(900) % 2
    rings = (1 + classes) * np.exp(2j * np.pi * rng.random(900))
    return np.column_stack([rings.real, rings.imag]) + 0.08 * rng.normal(size=(900, 2)), classes


DEPTHS = np.geomspace(100, 4000).astype(int)
TRIANGLE = [[0, 0], [9, 0], [0, 9]]
KINDS = {
    "20 rows beside 600": lambda rng: sample_scattered(rng, [600, 20], 8, 6),
    "20 rows beside 3,000, in a plane": lambda rng: sample_around(
        rng, [[0, 0], [14, 0]], [3000, 20]
    ),
    "0.3% of 15,000 rows": lambda rng: sample_scattered(rng, [7455, 7500, 45], 16, 3),
    "sizes from 25 to 2,000": lambda rng: sample_scattered(rng, [2000, 600, 200, 60, 25], 8, 6),
    "90 clusters": lambda rng: sample_scattered(rng, [30] * 90, 15, 5),
    "a lattice of 64": make_lattice,
    "nested": make_nested,
    "unequal densities": lambda rng: sample_around(
        rng, [[0, 0], [5, 0], [30, 10]], [300] * 3, [0.3, 0.6, 4]
    ),
    "24 rows": lambda rng: sample_scattered(rng, [8] * 3, 6, 8),
    "levels of 50 columns": lambda rng: sample_around(
        rng, np.outer([20, 23, 26], np.ones(50)), [40] * 3
    ),
    "20 noise columns": lambda rng: append_columns(
        rng, sample_around(rng, TRIANGLE, [100] * 3), lambda rng, n: rng.normal(size=(n, 20))
    ),
    "20 markers among 2,000 columns": lambda rng: append_columns(
        rng, sample_scattered(rng, [40] * 3, 20, 2.5), lambda rng, n: rng.normal(size=(n, 1980))
    ),
    "60 groups of 10 rows": lambda rng: sample_scattered(rng, [10] * 60, 20, 5),
    "5 random binary columns": lambda rng: append_columns(
        rng, sample_around(rng, TRIANGLE, [100] * 3), lambda rng, n: rng.random((n, 5)) < 0.4
    ),
    "one column in a large unit": lambda rng: append_columns(
        rng,
        sample_around(rng, 8 + rng.normal(size=(3, 100)), [50] * 3),
        lambda rng, n: rng.gamma(4, 1e4, (n, 1)),
    ),
    "gross outliers": make_gross_outliers,
    "counts of unequal depth": lambda rng: sample_counts(rng, [60] * 3, 60, DEPTHS),
    "counts at two depths": lambda rng: sample_counts(rng, [100] * 2, 100, [200, 3000]),
    "log-normalised counts": lambda rng: make_log_normalised(rng, [150] * 3),
    "one log-normalised population": lambda rng: make_log_normalised(rng, [500]),
    "one population at two depths": lambda rng: sample_counts(rng, [200], 500, [80, 400]),
    "categorical answers": make_survey,
    "parallel bands": make_parallel_bands,
    "interlocking arcs": make_arcs,
    "concentric rings": make_rings,
}


def is_recovered(classes, labels) -> bool:
    """Return whether every class has a cluster with a Jaccard index of at least `MIN_JACCARD`."""
    common = pd.crosstab(classes, labels).to_numpy()
    unions = np.add.outer(common.sum(axis=1), common.sum(axis=0)) - common
    return bool(((common / unions).max(axis=1) >= MIN_JACCARD).all())
