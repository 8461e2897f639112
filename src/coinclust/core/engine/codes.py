"""Integer codes that select a case in the compiled kernels. This module does not import Numba.

Each code has a unique value and is only tested for equality. Codes are not enums, because Numba
looks up an enum's type in Python on every call.
"""

import itertools
from typing import cast

import numpy as np

_unused_values = itertools.count(1)


def _create_code() -> int:
    # A NumPy integer, because Numba compiles a separate specialisation for each Python literal.
    return cast(int, np.int64(next(_unused_values)))


# Linkage methods, implemented in `lance_williams`.
AVERAGE = _create_code()
WEIGHTED = _create_code()
COMPLETE = _create_code()
SINGLE = _create_code()
WARD = _create_code()

# Summands: the term that each coordinate adds to the sum of two points. See `pairwise`.
MINIMUM = _create_code()
ABSOLUTE_DIFFERENCE = _create_code()
SQUARED_DIFFERENCE = _create_code()
CENTROID_DIFFERENCE = _create_code()  # squared, for coordinates stored with their remainders
PRODUCT = _create_code()
PRECOMPUTED = _create_code()  # no sum: the value is read from a condensed matrix

# Formulas: the function that maps this sum to a similarity or a distance. See `pairwise`.
COINCIDENCE = _create_code()  # with a strictness of 1
COINCIDENCE_INTEGER_POWER = _create_code()
COINCIDENCE_REAL_POWER = _create_code()
JACCARD = _create_code()
INTERIORITY = _create_code()
UNIFORM = _create_code()
BRAY_CURTIS = _create_code()
COSINE = _create_code()
PLAIN_SUM = _create_code()
SQUARE_ROOT = _create_code()
DEFERRED_ROOT = _create_code()  # the sum itself; the square root is applied to the final heights

# The status of a cluster in the nearest-neighbour chain.
FREE = _create_code()
IN_CHAIN = _create_code()
DEFERRED = _create_code()  # its nearest neighbour cannot be determined until the next round
MERGED = _create_code()  # merged into another cluster
