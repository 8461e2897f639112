"""Student's t intervals for paired differences, and their position relative to a margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit


@dataclass(frozen=True)
class Interval:
    """A mean difference and its confidence interval.

    `is_ahead`, `is_behind` and `is_equivalent` are mutually exclusive, and all are false for an
    interval that contains the margin.
    """

    mean: float
    low: float
    high: float

    def is_ahead(self, margin: float) -> bool:
        """Return whether the whole interval lies above the margin."""
        return self.low > margin

    def is_behind(self, margin: float) -> bool:
        """Return whether the whole interval lies below minus the margin."""
        return self.high < -margin

    def is_equivalent(self, margin: float) -> bool:
        """Return whether the whole interval lies within the margin."""
        return -margin <= self.low and self.high <= margin

    def excludes_lead(self, margin: float) -> bool:
        """Return whether the interval rules out a lead beyond the margin."""
        return self.high <= margin

    def __str__(self) -> str:
        return f"{self.mean:+z.3f} ({self.low:+z.3f} to {self.high:+z.3f})"


def compute_mean_interval(differences: pd.DataFrame, confidence: float) -> Interval:
    """Return the interval for the mean of a table that has a column of trials for each value."""
    trial_count, value_count = differences.shape
    mean = differences.mean().mean()
    standard_error = np.sqrt((differences.sem() ** 2).sum(skipna=False)) / value_count
    half_width = compute_half_width(standard_error, value_count * (trial_count - 1), confidence)
    return Interval(mean, mean - half_width, mean + half_width)


def compute_value_intervals(
    differences: pd.DataFrame, confidence: float, values: Sequence[object] | None = None
) -> list[Interval]:
    """Return an interval for each column, or for the columns `values`.

    The Bonferroni correction is always over all columns. So a value has the same interval in every
    test, and two tests cannot contradict each other about it.
    """
    trial_count, value_count = differences.shape
    selected = differences if values is None else differences[values]
    half_widths = compute_half_width(
        selected.sem(), trial_count - 1, 1 - (1 - confidence) / value_count
    )
    return [
        Interval(mean, mean - half_width, mean + half_width)
        for mean, half_width in zip(selected.mean(), half_widths, strict=True)
    ]


def compute_half_width(standard_error: Any, degrees_of_freedom: Any, confidence: float) -> Any:
    """Return the half-width of a two-sided t interval, elementwise.

    It equals that of `scipy.stats.t.interval`, but importing `scipy.stats` would slow a short job.
    """
    return stdtrit(degrees_of_freedom, (1 + confidence) / 2) * standard_error
