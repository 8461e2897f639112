"""Data with hubs, whose rounds work on an active set of the clusters."""

from unittest.mock import Mock

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy as scipy_hierarchy

from coinclust import linkage
from coinclust.core.engine import costs, rounds, row_cache

METHODS = ["average", "weighted", "complete", "ward"]


@pytest.fixture
def hubs():
    return oracles.KINDS["hubs"](np.random.default_rng(11), (3000, 40))


@pytest.fixture
def round_sizes(monkeypatch):
    """Collect the number of clusters that each round works on."""
    sizes = []
    make_chain = rounds.make_chain

    def record_size(initial_size):
        sizes.append(len(initial_size))
        return make_chain(initial_size)

    monkeypatch.setattr(rounds, "make_chain", record_size)
    return sizes


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("max_distances", "module", "function_name"),
    [(20_000, row_cache, "merge_from_cache"), (600_000, rounds, "merge_from_matrix")],
    ids=["row cache", "matrix"],
)
def test_rounds_after_first_use_active_set(
    monkeypatch, hubs, round_sizes, method, max_distances, module, function_name
):
    monkeypatch.setattr(costs, "MAX_STORED_DISTANCES", max_distances)
    if method == "ward" and module is row_cache:  # centroids return to lists after a matrix round
        module, function_name = rounds, "merge_from_lists"
    spy = Mock(wraps=getattr(module, function_name))
    monkeypatch.setattr(module, function_name, spy)
    assert_allclose(linkage(hubs, method, "euclidean"), scipy_hierarchy.linkage(hubs, method))
    first, *later = round_sizes
    assert first == len(hubs)
    assert max(later) < len(hubs) / 3
    assert spy.call_count > 1


@pytest.mark.parametrize("method", METHODS)
def test_active_set_is_inexact_without_max_height(monkeypatch, hubs, method):
    monkeypatch.setattr(costs, "MAX_STORED_DISTANCES", 600_000)
    monkeypatch.setattr(rounds.PendingClusters, "max_height", np.inf)
    heights = linkage(hubs, method, "euclidean")[:, 2]
    assert not np.allclose(heights, scipy_hierarchy.linkage(hubs, method)[:, 2])
