"""A cluster model of one's own."""

import numpy as np


def rings(rng, *, gap, n):
    """Return two rings of n points, `gap` apart in radius, and each point's ring."""
    labels = np.repeat([0, 1], n)
    radius = rng.normal(0.2 + gap * labels, 0.03)
    angle = rng.uniform(0, 2 * np.pi, 2 * n)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), labels
