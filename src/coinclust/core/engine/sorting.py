"""Canonical row orders, so that tie-breaking does not depend on the order of the input.

Dense rows are sorted lexicographically. Sparse rows and the rows of a distance matrix are sorted by
a hash of their values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coinclust.core.arrays import Bools, Floats, Ints, Sparse
from coinclust.core.engine.jit import entry_point, inline, returning_entry_point, unsigned
from coinclust.core.engine.simd import minimum

_MAX_RANK_SORT_ROWS = 256  # up to this count, vectorised quadratic ranking beats the merge sort

_Bits = NDArray[np.uint64]

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / golden ratio, as in Fibonacci hashing
_SIGN_BIT = np.uint64(1 << 63)


def argsort_dense_rows(X: Floats) -> Ints:
    """Return the same order as `merge_sort_rows`, by NumPy's faster unstable sort if no ties."""
    order = X[:, 0].argsort()
    keys = X[order, 0]
    return merge_sort_rows(X) if (keys[1:] == keys[:-1]).any() else order


@returning_entry_point
def merge_sort_rows(X: Floats) -> Ints:
    """Return the stable lexicographic order of the rows.

    Unlike `numpy.lexsort`, this bottom-up merge sort reads later columns only to break ties.
    """
    n_rows = len(X)
    order = np.empty(n_rows, np.int64)
    keys = np.empty(n_rows)  # the first column, in that order
    merged_order = np.empty(n_rows, np.int64)
    merged_keys = np.empty(n_rows)
    for i in range(n_rows):
        keys[i] = X[i, 0]
    if n_rows <= _MAX_RANK_SORT_ROWS and _try_rank_sort(keys, order):
        return order

    for i in range(n_rows):
        order[i] = i
    run_length = 1
    while run_length < n_rows:
        for start in range(0, n_rows, 2 * run_length):
            middle = unsigned(minimum(start + run_length, n_rows))
            stop = unsigned(minimum(start + 2 * run_length, n_rows))
            left = unsigned(start)
            right = middle
            for index in range(left, stop):
                if left == middle or right == stop:
                    take_right = left == middle
                elif keys[left] == keys[right]:
                    take_right = _is_row_less(X, order[right], order[left])
                else:
                    take_right = keys[right] < keys[left]
                source = right if take_right else left
                merged_order[index] = order[source]
                merged_keys[index] = keys[source]
                # Branchless, because this branch would be unpredictable.
                left += unsigned(not take_right)
                right += unsigned(take_right)
        order, merged_order = merged_order, order
        keys, merged_keys = merged_keys, keys
        run_length *= 2
    return order


@entry_point
def mark_first_occurrences(X: Floats, order: Ints, is_first: Bools) -> None:
    """Set `is_first[i]` to whether row `order[i]` differs from its predecessor in `order`."""
    for index in range(len(order)):
        is_first[index] = index == 0 or _is_row_less(X, order[index - 1], order[index])


@inline
def _try_rank_sort(keys: Floats, order: Ints) -> bool:
    """Fill `order` by counting the smaller keys of each key. Return False if there are ties."""
    rank_sum = 0
    for i in range(len(keys)):
        rank = 0
        for j in range(len(keys)):
            rank += keys[j] < keys[i]
        order[rank] = i
        rank_sum += rank
    return rank_sum == len(keys) * (len(keys) - 1) // 2


@inline
def _is_row_less(X: Floats, i: int, j: int) -> bool:
    for k in range(X.shape[1]):
        if X[i, k] != X[j, k]:
            return X[i, k] < X[j, k]
    return False


def argsort_condensed_rows(condensed: Floats, n_rows: int) -> Ints:
    """Return the order of a matrix's rows by a hash of each row's multiset of values."""
    hashes = np.zeros(n_rows, np.uint64)
    _hash_condensed(condensed.view(np.uint64), hashes)
    return hashes.argsort(kind="stable")


def argsort_sparse_rows(X: Sparse) -> tuple[Ints, Bools]:
    """Return the order of the rows by hash, and a mask of those unlike their predecessor."""
    hashes = np.zeros(X.shape[0], np.uint64)
    _hash_entries(X.indptr, X.indices, X.data.view(np.uint64), hashes)
    order = hashes.argsort(kind="stable")
    is_first = np.append(True, np.diff(hashes[order]) != 0)
    same_hash = np.flatnonzero(~is_first)
    is_first[same_hash] = np.diff((X[order[same_hash]] != X[order[same_hash - 1]]).indptr) > 0
    return order, is_first


@inline
def _mix_bits(bits: Any) -> Any:
    bits ^= bits >> unsigned(32)
    bits *= _MULTIPLIER
    return bits ^ (bits >> unsigned(29))


@entry_point
def _hash_condensed(bits: _Bits, hashes: _Bits) -> None:
    start = 0
    for i in range(len(hashes)):
        later = hashes[i + 1 :]
        row = bits[start:]
        total = unsigned(0)
        for j in range(len(later)):
            mixed = _mix_bits(row[j] & ~_SIGN_BIT)  # -0.0 hashes as 0.0
            total += mixed
            later[j] += mixed
        hashes[i] += total
        start += len(later)


@entry_point
def _hash_entries(start: Ints, columns: Ints, bits: _Bits, hashes: _Bits) -> None:
    for i in range(len(hashes)):
        for e in range(start[i], start[i + 1]):
            hashes[i] += _mix_bits(
                _mix_bits(bits[e]) + _mix_bits(unsigned(columns[e] + 1)) * _MULTIPLIER
            )
