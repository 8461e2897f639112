import numpy as np
import pytest
from numpy.testing import assert_allclose

from coinclust import homogeneity, relevance

EXAMPLE_TREE = [[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 5, 4]]


def test_homogeneity_and_relevance_match_known_values():
    assert homogeneity(EXAMPLE_TREE) == pytest.approx(2.03026, abs=1e-5)
    assert_allclose(relevance(EXAMPLE_TREE), np.array([1, 1, 2, 2, 4, 3]) / (13 / 6))


@pytest.mark.parametrize("Z", [[[0, 1, 0.1, 2]], [[0, 1, 0, 2], [2, 3, 0, 3]], np.empty((0, 4))])
def test_equal_branches_give_infinite_homogeneity(Z):
    assert homogeneity(Z) == np.inf
    assert relevance(Z).tolist() == [1] * 2 * len(Z)
