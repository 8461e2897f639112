"""The memory budget and the cost model. This module does not import Numba.

Costs are estimates in nanoseconds on one core. They are constants and never measured at run time,
so that every run takes the same path and breaks ties identically. Changing one can change which of
several valid trees is returned for tied data.
"""

MAX_STORED_DISTANCES = 32_000_000  # 256 MB

PAIR = 0.9  # to apply a formula to one pair's sum
COORDINATE = 0.05  # to add one coordinate to that sum
ISOLATED_PAIR_FACTOR = 5  # the cost of an isolated pair, relative to a pair in a block
MATRIX_ELEMENT = 4.0  # to store, read and update one element of a distance matrix
LIST_ENTRY = 300.0  # to keep and use one entry of a cluster's neighbour list


def estimate_pair_cost(width: int) -> float:
    """Return the cost of comparing two points that have `width` coordinates."""
    return PAIR + COORDINATE * width
