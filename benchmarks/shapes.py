"""Kinds of data to measure on. Each maker is `(rng, rows, columns) -> X`."""

import math

import numpy as np
from numpy.random import Generator


def lattice(rng: Generator, n: int, d: int) -> np.ndarray:
    """Return the first points of the smallest cubic lattice that has enough."""
    side = max(2, math.ceil(n ** (1 / d)))
    digits = math.ceil(math.log(n, side))
    return 1.0 + np.arange(n)[:, None] // side ** np.minimum(np.arange(d), digits) % side


def real_tables() -> dict[str, np.ndarray]:
    """Return tables that scikit-learn ships: digits, and a photograph's pixels and patches."""
    from sklearn.datasets import load_digits, load_sample_image
    from sklearn.feature_extraction.image import extract_patches_2d

    photo = load_sample_image("china.jpg").astype(float)
    patches = extract_patches_2d(photo, (4, 4), max_patches=10_000, random_state=0)
    return {
        "digits": load_digits().data,
        "pixels": photo.reshape(-1, 3)[::27].copy(),
        "image patches": patches.reshape(len(patches), -1),
    }


SHAPES = {
    "log-normal": lambda rng, n, d: rng.lognormal(size=(n, d)),
    "signed normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "tight blobs": lambda rng, n, d: rng.normal(
        rng.uniform(1, 9, (20, d))[rng.integers(20, size=n)], 0.01
    ),
    "mostly zero": lambda rng, n, d: (
        rng.geometric(0.02, (n, d)) * (rng.random((n, d)) < 0.15) * 1.0
    ),
    "small integers": lambda rng, n, d: rng.integers(0, 4, (n, d)) * 1.0,
    "lattice": lattice,
    "geometric chain": lambda rng, n, d: np.outer(
        np.exp(np.arange(n) * min(0.01, 300 / n)), rng.uniform(1, 2, d)
    ),
}
