import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from coinclust.study import portable


def test_unit_vectors_match_numpy():
    degrees = np.linspace(-400, 400, 3201)
    expected = np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=-1)
    assert_allclose(portable.compute_unit_vectors(degrees), expected, rtol=0, atol=1e-15)
    assert_array_equal(portable.compute_unit_vectors([90, 180, 270]), [[0, 1], [-1, 0], [0, -1]])


def test_exp_and_powers_match_numpy():
    x = np.linspace(-30, 30, 601)
    assert_allclose(portable.exp(x), np.exp(x), rtol=5e-15)
    assert_allclose(portable.compute_powers(1.17, x), 1.17**x, rtol=5e-16)


def test_orthonormalise_matches_qr():
    vectors = np.random.default_rng(0).normal(size=(7, 2))
    Q, R = np.linalg.qr(vectors)
    assert_allclose(portable.orthonormalise(*vectors.T), (Q * np.sign(R.diagonal())).T)


def test_samples_match_numpy_generator():
    rng, reference_rng = np.random.default_rng(0), np.random.default_rng(0)
    low, high = np.array([-1.0, 2.0]), np.array([3.0, 2.5])
    assert_allclose(portable.sample_normal(rng, low, 0.3), reference_rng.normal(low, 0.3))
    assert_allclose(
        portable.sample_uniform(rng, low, high, 4), reference_rng.uniform(low, high, (4, 2))
    )
