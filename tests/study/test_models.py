import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from scipy.stats import kstest

from coinclust.study import models
from coinclust.study.models import correlated, profiles, subspaces


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_gaussians_have_stated_means_and_deviation(rng):
    X, labels = models.gaussians(rng, n=5000, sigma=0.1, offset=0.3)
    assert_allclose([X[labels == k].mean(axis=0) for k in (0, 1)], [[-0.3, 0], [0.3, 0]], atol=0.01)
    assert_allclose(X[labels == 0].std(axis=0), 0.1, atol=0.01)


@pytest.mark.parametrize(("sampling", "power"), [("radius", 1), ("area", 2)])
def test_sectors_are_uniform_in_angle_and_in_radius_or_area(rng, sampling, power):
    X, labels = models.sector_angle(
        rng, n=2000, angle=50, width=10, inner=0.1, outer=1, sampling=sampling
    )
    angle = np.degrees(np.arctan2(X[:, 1], X[:, 0])) - 50 * labels
    assert kstest(angle, "uniform", (0, 10)).pvalue > 0.001
    assert kstest(np.hypot(*X.T) ** power, "uniform", (0.1**power, 1 - 0.1**power)).pvalue > 0.001


def test_opposed_sectors_open_away_from_apexes(rng):
    X, labels = models.sector_offset(
        rng, n=500, offset=0.2, width=10, inner=0, outer=1, sampling="radius"
    )
    side = np.where(labels == 0, -1, 1)
    outward = side * X[:, 0] - 0.2
    assert np.degrees(np.arctan2(abs(X[:, 1]), outward)).max() == pytest.approx(5, abs=0.1)


def test_proportional_lattice_has_constant_nearest_coincidence(rng):
    X, _ = models.proportional_lattice(rng, radius=4, step=0.05, size=2, share=0.5)
    assert len(X) == 49
    assert_allclose((oracles.similarities(X) - np.eye(49)).max(axis=1), 0.95**2 / 1.05)


def test_blobs_have_the_stated_geometry(rng):
    X, labels = models.blobs(
        rng, n=70_000, clusters=3, separation=4, space="centred", dimensions=5, imbalance=4
    )
    assert np.bincount(labels).tolist() == [10_000, 20_000, 40_000]
    centres = np.array([X[labels == k].mean(axis=0) for k in range(3)])
    assert_allclose(pdist(centres), 4, atol=0.05)
    X, _ = models.blobs(rng, n=100, clusters=2, separation=4, space="centred", outliers=3)
    assert np.isclose(np.linalg.norm(X, axis=1), 15).sum() == 3


def test_subspace_cluster_is_compact_only_in_relevant_columns(rng):
    X, labels = subspaces(rng, n=8000, clusters=2, dimensions=5, relevant=2, sigma=0.1)
    wide = 1 / np.sqrt(3)  # of a uniform from -1 to 1
    spreads = [X[labels == k].std(axis=0) for k in range(2)]
    expected = [[0.1, 0.1, wide, wide, wide], [wide, wide, 0.1, 0.1, wide]]
    assert_allclose(spreads, expected, rtol=0.05)
    with pytest.raises(ValueError, match="dimensions must be at least 6"):
        subspaces(rng, n=9, clusters=3, dimensions=5, relevant=2, sigma=0.1)


def test_correlated_clusters_have_distinct_principal_axes(rng):
    X, labels = correlated(rng, n=10_000, clusters=2, dimensions=4, length=3, spread=2)
    first, second = (np.linalg.eigh(np.cov(X[labels == k].T)) for k in range(2))
    assert_allclose([first.eigenvalues, second.eigenvalues], [[1, 1, 1, 10]] * 2, rtol=0.1)
    assert abs(first.eigenvectors[:, -1] @ second.eigenvectors[:, -1]) < 0.95


BASE_PARAMS = {"n": 600, "clusters": 2, "dimensions": 600, "contrast": 0, "sigma": 0}


def test_profile_factors_have_stated_deviations(rng):
    def sample_logarithms(**params):
        return np.log(profiles(rng, **BASE_PARAMS | params)[0])

    by_cluster = sample_logarithms(contrast=0.5)
    assert len(np.unique(by_cluster, axis=0)) == 2
    spreads = [
        by_cluster[0].std(),
        sample_logarithms(sigma=0.5)[0].std(),
        sample_logarithms(row_sigma=0.5).mean(axis=1).std(),
        sample_logarithms(column_sigma=0.5).mean(axis=0).std(),
    ]
    assert_allclose(spreads, 0.5, rtol=0.1)


@pytest.mark.parametrize("counted", [False, True])
def test_profile_means_follow_level_ratio_and_background(rng, counted):
    X, labels = profiles(rng, **BASE_PARAMS, level=2, size_ratio=3, background=1, counted=counted)
    assert_allclose([X[labels == k].mean() for k in range(2)], [2.5, 6.5], rtol=0.01)
    assert (X.round() == X).all() == counted
    if counted:
        assert X[labels == 0].var() == pytest.approx(2.5 + 1 / 12, rel=0.05)  # Poisson's, nearly


def test_blobs_require_two_dimensions(rng):
    with pytest.raises(ValueError, match="dimensions must be at least 2"):
        models.blobs(rng, n=9, clusters=2, separation=4, space="centred", dimensions=1)
