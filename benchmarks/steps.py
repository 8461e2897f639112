"""An ablation of the default method: `./run python benchmarks/steps.py DIRECTORY...`.

Each row removes one step. The directories are as for `accuracy.py`.
"""

import contextlib
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from accuracy import OWN_COUNT, PLANTED_SEEDS, check_planted, list_tables, score_table
from timing import print_table

from coinclust.analysis import clustering, preprocessing, scaling
from coinclust.analysis.default_method import (
    canonical,
    cut_scores,
    embedding,
    evidence,
    partition,
    scale_choice,
)

ABLATIONS = {
    "the default": contextlib.nullcontext(),
    "without `hellinger`": patch.object(
        preprocessing, "choose_default_scale", lambda _: scale_choice.BY_COLUMN
    ),
    "with `standard` in place of `asinh`": patch.dict(
        scaling.SCALES, asinh=scaling.SCALES["standard"]
    ),
    "without the adjustment for depth": patch.object(
        clustering, "canonicalise", lambda raw, X, _: canonical.canonicalise(raw, X, False)
    ),
    "without dithering": patch.object(embedding, "_dither", lambda points: points),
    "without column weights": patch.object(
        partition, "compute_column_weights", lambda values, *_: np.ones(values.shape[1])
    ),
    "without whitening": patch.object(partition, "whiten", lambda points, _: points),
    "without the sphere": patch.object(embedding, "_SPHERE_HEIGHT", 1000),
    "without smoothing": patch.object(partition, "SMOOTHING_STEPS", 0),
    "without the local test": patch.object(partition, "_ISOLATION_MARGIN", np.inf),
    "without the gap factor": patch.object(cut_scores, "_GAP_EXPONENT", 0),
    "without the need for valleys": patch.object(partition, "detect_valleys", lambda *_: True),
    "without held-out valleys": patch.object(evidence, "_VALLEY_MARGIN", np.inf),
}


def measure_ablation(name: str, paths: list[Path]) -> list[str]:
    """Return the mean adjusted Rand indices, and the share of planted tables that are recovered."""
    with ABLATIONS[name]:
        means = pd.DataFrame(map(score_table, paths)).mean()
        recovered = check_planted(PLANTED_SEEDS[:2])["is_correct"].mean()
    return [name, f"{means['count given']:.3f}", f"{means[OWN_COUNT]:.3f}", f"{recovered:.0%}"]


if __name__ == "__main__":
    tables = [
        path for name in sys.argv[1:] or sys.exit(__doc__) for path in list_tables(Path(name))
    ]
    header = [f"{len(tables)} tables", "count given", OWN_COUNT, "planted tables recovered"]
    print_table(header, (measure_ablation(name, tables) for name in ABLATIONS))
