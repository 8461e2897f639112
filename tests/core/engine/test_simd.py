"""The SIMD intrinsics match NumPy, and round identically on every processor."""

import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from coinclust.core.engine import simd


@numba.njit
def apply_intrinsics(values, out):
    """Write four vectors to `out`, and return the scalar results."""
    even = simd.load_even(values, 0)
    odd = simd.load_odd(values, 0)
    simd.store(out, 0, abs(even - odd) * simd.broadcast(3.0) + simd.load(values, 1))
    simd.store(out, 8, simd.minimum(even, odd))
    simd.store(out, 16, simd.maximum(even, odd))
    simd.store(out, 24, simd.exact_multiply_add(even, odd, even))
    return simd.sum_lanes(even), simd.mask_less_than(even, odd), simd.trailing_zeros(40)


def test_intrinsics_match_numpy():
    values = np.random.default_rng(0).integers(-9, 10, 2 * simd.LANES).astype(float)
    even, odd = values[::2], values[1::2]
    out = np.empty((4, simd.LANES))
    total, mask, n_zeros = apply_intrinsics(values, out)
    assert_array_equal(out[0], abs(even - odd) * 3 + values[1:9])
    assert_array_equal(out[1:], [np.minimum(even, odd), np.maximum(even, odd), even * odd + even])
    assert total == even.sum()
    assert mask == np.packbits(even < odd, bitorder="little")[0]
    assert n_zeros == 3


# Rounded data has many ties. The shapes cover the small path, and narrow and wide rows in rounds.
HASH_TREES_SCRIPT = """
import hashlib
import numpy as np
from scipy.sparse import csr_array
import coinclust

rng = np.random.default_rng(0)
for shape in (60, 3), (6000, 2), (6000, 21):
    X = rng.integers(-40, 40, shape) * 0.1
    for method in "average", "complete", "single":
        for options in {"strictness": 3}, {"metric": "uniform"}, {"metric": "euclidean"}:
            print(hashlib.sha256(coinclust.linkage(X, method, **options)).hexdigest())
    for metric in "euclidean", "coincidence", "cosine":
        for rows in X + 0.05, csr_array(X + 0.05):
            print(hashlib.sha256(coinclust.linkage(rows, "ward", metric)).hexdigest())
for shape in (2500, 3), (200, 80):
    result = coinclust.analyse(rng.integers(0, 6, shape))
    print(hashlib.sha256(result.linkage).hexdigest(), result.candidates)
    print(round(result.evidence.score, 9))
"""


def compute_hashes(**environment):
    command = [sys.executable, "-c", HASH_TREES_SCRIPT]
    return subprocess.check_output(command, env=os.environ | environment, text=True).split()


@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="needs the host processor")
def test_generic_processor_gives_identical_trees():
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    if platform.machine() == "x86_64":
        generic["NPY_DISABLE_CPU_FEATURES"] = "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"
    assert compute_hashes(**generic) == compute_hashes()
