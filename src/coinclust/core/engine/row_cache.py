"""The nearest-neighbour chain on distance-matrix rows that are computed on demand and cached.

It is used when the matrix exceeds the memory budget and neighbour lists yield few merges. With the
hubs sorted first, the chain requests rows in nearly the clusters' order, so rows are computed ahead
in batches. Eviction follows the GreedyDual policy [1]_.

The rows of large clusters are retained between rounds, so that their points are not read again.
Retained rows belong to the first clusters of the next round, and have a column for each cluster.

References
----------
.. [1] N. Young, "The k-server dual and loose competitiveness for paging", Algorithmica 11(6), 1994.
"""

import numpy as np

from coinclust.core.arrays import Bools, Floats, Ints
from coinclust.core.engine import costs
from coinclust.core.engine.clusters import (
    Block,
    Clusters,
    build_unions,
    fill_block,
    get_centroids,
    take_clusters,
    update_centroids,
)
from coinclust.core.engine.codes import DEFERRED, MERGED
from coinclust.core.engine.dendrogram import Records
from coinclust.core.engine.kernel_parameters import KernelParameters
from coinclust.core.engine.nearest_neighbour_chain import (
    NO_CLUSTER,
    NO_SLOT,
    TIP,
    Chain,
    StoredRows,
    get_merges,
    get_roots,
    merge_stored_rows,
    update_rows,
)
from coinclust.core.engine.thread_pool import ThreadPool

MIN_SLOTS = 2  # a merge reads two rows
_FREE_SLOT_PRIORITY = -1.0  # below the priority of any row
_RESOLVED_FRACTION = 0.25  # of the clusters per round; a new row must apply all its merges
_MIN_BATCH_ROWS = 4  # which cost little more than one row
_MAX_PREFETCHED_ROWS = 2000
_SLOTS_PER_SPARE = 10  # a few slots stay free for rows that are requested out of order
_BATCH_COST = 2e5  # nanoseconds to select a batch and dispatch it to the threads

MIN_RETAINED_SIZE = 8  # from this cluster size, a row is cheaper to retain than to recompute
_RETAINED_FRACTION = 0.125  # of the memory budget
_COLUMNS_PER_TASK = 256  # many, since each task reads all the points of the large clusters


class _RowCache:
    """A cache of distance-matrix rows with GreedyDual eviction.

    A row's priority is the last evicted priority plus its cluster's size, which is proportional to
    the row's cost. So expensive rows stay, and stale rows are eventually evicted.
    """

    def __init__(self, n_clusters: int, buffer: Floats) -> None:
        # Fewer slots than clusters, or `merge_stored_rows` would assume a full matrix.
        n_slots = max(min(len(buffer) // n_clusters, n_clusters - 1), MIN_SLOTS)
        self.stored = StoredRows(
            matrix=buffer[: n_slots * n_clusters].reshape(n_slots, n_clusters),
            slot=np.full(n_clusters, NO_SLOT),
            merges_seen=np.zeros(n_clusters, np.int64),
        )
        self._owner = np.full(n_slots, NO_CLUSTER)
        self._priority = np.full(n_slots, _FREE_SLOT_PRIORITY)
        self._evicted_priority = 0.0

    def record_merges(self, merges: Records) -> None:
        """Raise the priority of each union's row, and free the slot of the merged cluster."""
        slot = self.stored.slot
        sizes = merges["size_a"] + merges["size_b"]
        np.maximum.at(self._priority, slot[merges["a"]], self._evicted_priority + sizes)
        self._priority[slot[merges["b"]]] = _FREE_SLOT_PRIORITY

    def select_batch(self, missing: int, is_eligible: Bools) -> Ints:
        """Return `missing`, and the first eligible clusters that fit without an eviction."""
        has_row = self.stored.slot != NO_SLOT
        n_unread = np.count_nonzero(has_row & is_eligible & (self.stored.merges_seen == 0))
        n_free = np.count_nonzero(self._priority == _FREE_SLOT_PRIORITY)
        n_spare = len(self._priority) // _SLOTS_PER_SPARE
        capacity = min(_MAX_PREFETCHED_ROWS - n_unread, n_free - n_spare - 1)
        is_next = is_eligible & ~has_row
        is_next[missing] = False
        return np.append(missing, np.flatnonzero(is_next)[: max(capacity, 0)])

    def assign_slots(self, clusters: Ints, sizes: Floats, pinned: int) -> Ints:
        """Return slots for `clusters`, evicting any rows except that of `pinned`."""
        by_priority = self._priority.argsort(kind="stable")
        if pinned != NO_CLUSTER:
            by_priority = by_priority[by_priority != self.stored.slot[pinned]]
        slots = by_priority[: len(clusters)]
        evicted = self._owner[slots]
        self.stored.slot[evicted[evicted != NO_CLUSTER]] = NO_SLOT
        self._evicted_priority = self._priority[slots].max(initial=self._evicted_priority)
        self._owner[slots] = clusters
        self._priority[slots] = self._evicted_priority + sizes
        self.stored.slot[clusters] = slots
        self.stored.merges_seen[clusters] = 0
        return slots


def merge_from_cache(
    params: KernelParameters,
    clusters: Clusters,
    retained_rows: Floats,
    buffer: Floats,
    chain: Chain,
    max_height: float,
    pool: ThreadPool,
) -> tuple[StoredRows, float]:
    """Merge or defer a fraction of `clusters`. Return the cached rows and the estimated cost."""
    n_clusters = len(clusters.size)
    n_to_resolve = int(_RESOLVED_FRACTION * n_clusters) + 1
    cache = _RowCache(n_clusters, buffer)
    retained = np.arange(len(retained_rows))
    slots = cache.assign_slots(retained, clusters.size[retained], NO_CLUSTER)
    cache.stored.matrix[slots] = retained_rows
    centroids = get_centroids(params, clusters)
    status = chain.nodes["status"]
    n_merged = 0
    cost = 0.0
    while True:
        missing = merge_stored_rows(params.method, cache.stored, chain, n_to_resolve, max_height)
        new_merges = get_merges(chain)[n_merged:]
        n_merged += len(new_merges)
        if len(centroids):
            update_centroids(new_merges, centroids)
        n_deferred = int(np.count_nonzero(status[len(retained) :] == DEFERRED))  # each cost a row
        n_unresolved = n_to_resolve - n_merged - n_deferred
        if missing == NO_CLUSTER or n_unresolved <= 0:
            return cache.stored, cost
        cache.record_merges(new_merges)

        is_unchanged = (chain.size == clusters.size) | bool(len(centroids))
        is_eligible = is_unchanged & is_unchanged[missing] & (status != MERGED)
        batch = cache.select_batch(missing, is_eligible)[:n_unresolved]
        slots = cache.assign_slots(batch, chain.size[batch], pinned=chain.state[TIP])
        if is_unchanged[missing]:
            A = take_clusters(clusters, batch)._replace(size=chain.size[batch])
            first_columns = retained_rows[:, batch].T
        else:
            A = build_unions(params, clusters, get_merges(chain), chain.size, batch)
            first_columns = np.empty((len(batch), 0))
        cost += _fill_rows(params, A, clusters, first_columns, cache.stored.matrix, slots, pool)
        pool.report(f"merging {n_clusters:,} clusters", 1 - n_unresolved / n_to_resolve)


def _fill_rows(
    params: KernelParameters,
    A: Clusters,
    B: Clusters,
    first_columns: Floats,
    matrix: Floats,
    slots: Ints,
    pool: ThreadPool,
) -> float:
    """Fill `matrix[slots]` with the distances from `A` to `B`, and return the estimated cost.

    `first_columns` holds the leading columns, which are already computed.
    """
    n_retained = first_columns.shape[1]
    matrix[slots, :n_retained] = first_columns

    def fill_columns(start: int, stop: int) -> None:
        b_start = n_retained + start
        b_stop = n_retained + stop
        block = Block(0, len(slots), b_start, b_stop)
        values = np.empty((len(slots), b_stop - b_start))
        fill_block(params, A, B, block, values, pool, origin=(0, b_start))
        matrix[slots, b_start:b_stop] = values

    n_points = B.start[-1] - B.start[n_retained]
    cost = max(len(A.weight), _MIN_BATCH_ROWS) * n_points * B.points.pair_cost
    pool.run_in_chunks(None, fill_columns, len(B.size) - n_retained, cost)
    return float(cost + _BATCH_COST)


def get_round_budget() -> int:
    """Return the number of distances that a round may store in addition to the retained rows."""
    return int(costs.MAX_STORED_DISTANCES * (1 - _RETAINED_FRACTION))


def retain_rows(params: KernelParameters, stored: StoredRows, chain: Chain) -> tuple[Ints, Floats]:
    """Return the remaining clusters, large ones first, and the rows of those large clusters."""
    roots = get_roots(chain)
    if params.uses_centroids:  # a large cluster is one point, so its row is cheap
        return roots, np.empty((0, len(roots)))
    is_large = (chain.size[roots] >= MIN_RETAINED_SIZE) & (stored.slot[roots] != NO_SLOT)
    large = roots[is_large]
    budget = int(_RETAINED_FRACTION * costs.MAX_STORED_DISTANCES)
    capacity = min(budget // len(chain.size), len(roots) // 2)
    large = large[np.argsort(-chain.size[large], kind="stable")[:capacity]]
    update_rows(params.method, stored, chain, large)
    roots = np.append(large, np.setdiff1d(roots, large, assume_unique=True))
    return roots, stored.matrix[np.ix_(stored.slot[large], roots)]


def extend_retained_rows(
    params: KernelParameters, clusters: Clusters, rows: Floats, pool: ThreadPool
) -> Floats:
    """Return `rows` with a column for each cluster that has been appended to `clusters`."""
    n_rows, n_columns = rows.shape
    n_clusters = len(clusters.size)
    extended = np.empty((n_rows, n_clusters))
    if not n_rows:
        return extended
    extended[:, :n_columns] = rows

    def fill_columns(first: int) -> None:
        block = Block(0, n_rows, first, min(first + _COLUMNS_PER_TASK, n_clusters))
        fill_block(params, clusters, clusters, block, extended, pool)

    n_pairs = clusters.start[n_rows] * (clusters.start[-1] - clusters.start[n_columns])
    tasks = range(n_columns, n_clusters, _COLUMNS_PER_TASK)
    pool.run_phases(None, fill_columns, [tasks], n_pairs * clusters.points.pair_cost)
    return extended
