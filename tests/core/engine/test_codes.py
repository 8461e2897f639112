import numpy as np
import pytest

from coinclust.core.engine import codes
from coinclust.core.engine.clusters import make_singletons
from coinclust.core.engine.dense_points import pack_points
from coinclust.core.engine.driver import link_stack
from coinclust.core.engine.kernel_parameters import make_kernel_parameters
from coinclust.core.engine.neighbour_search import find_neighbours
from coinclust.core.metrics import COINCIDENCE
from coinclust.core.resources import create_thread_pool

VALID_PARAMS = make_kernel_parameters(COINCIDENCE.kernel)
ROWS = np.random.default_rng(0).random((6, 2))

#: For each field of the parameters, a code of another kind.
INVALID_CODES = {"method": codes.JACCARD, "summand": codes.AVERAGE, "formula": codes.MINIMUM}


def test_codes_are_unique():
    values = [value for name, value in vars(codes).items() if name.isupper()]
    assert len(set(values)) == len(values) > 0


@pytest.mark.parametrize("field", INVALID_CODES)
def test_linkage_rejects_unknown_code(field):
    params = VALID_PARAMS._replace(**{field: INVALID_CODES[field]})
    with pytest.raises(ValueError, match=f"unknown {field}"):
        link_stack(params, ROWS[None], np.empty((1, len(ROWS) - 1, 4)))


@pytest.mark.parametrize("field", ["summand", "formula"])
def test_neighbour_search_rejects_unknown_code(field):
    params = VALID_PARAMS._replace(**{field: INVALID_CODES[field]})
    with create_thread_pool(1) as pool, pytest.raises(ValueError, match=f"unknown {field}"):
        find_neighbours(params, make_singletons(pack_points(ROWS)), 2, pool)
