"""A thread pool for the kernels. This module does not import Numba.

The partition of work into tasks never depends on the thread count, so results do not either.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np

#: Called with the name of the current stage and the completed fraction of it.
ProgressCallback = Callable[[str, float], None]

# Costs are in nanoseconds on one core.
_MIN_PARALLEL_COST = 2e6
_MIN_CHUNK_COST = 5e5  # amortises the dispatch to a thread
_MAX_CHUNK_COST = 5e7  # bounds the interval between progress updates
_TARGET_CHUNK_COUNT = 64  # keeps all threads busy


class ThreadPool:
    """Runs the tasks of one call, as a context manager.

    The threads end with the call, so a later fork inherits none. The calling thread only waits, so
    it receives SIGINT immediately. On exit, `cancel_flag[0]` is set to stop the running kernels.
    `count_threads` is slow, and is called only when there is enough work to parallelise.
    """

    def __init__(self, count_threads: Callable[[], int], report: ProgressCallback) -> None:
        self.cancel_flag = np.zeros(1, np.int64)
        self.report = report
        self._count_threads = count_threads
        self._executor: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel_flag[0] = 1
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)

    def run_phases[Task, Result](
        self,
        stage: str | None,
        function: Callable[[Task], Result],
        phases: Sequence[Sequence[Task]],
        cost: float,
    ) -> list[Result]:
        """Map `function` over the tasks: phases sequentially, the tasks of a phase concurrently.

        `cost` is the estimated total in nanoseconds. Progress is reported unless `stage` is None.
        """
        map_tasks: Callable[..., Iterable[Result]] = map
        if cost > _MIN_PARALLEL_COST:
            if self._executor is None:
                self._executor = ThreadPoolExecutor(self._count_threads())
            map_tasks = self._executor.map
        results: list[Result] = []
        n_tasks = sum(map(len, phases))
        for tasks in phases:
            for result in map_tasks(function, tasks):
                results.append(result)
                if stage:
                    self.report(stage, len(results) / n_tasks)
        return results

    def run_in_chunks(
        self, stage: str | None, function: Callable[[int, int], object], count: int, cost: float
    ) -> None:
        """Call `function(start, stop)` on chunks of `range(count)`, whose total cost is `cost`."""
        n_for_balance = min(cost / _MIN_CHUNK_COST, _TARGET_CHUNK_COUNT)
        n_for_progress = cost / _MAX_CHUNK_COST
        n_chunks = min(count, int(max(n_for_balance, n_for_progress, 1)))

        def run_chunk(chunk: int) -> None:
            function(count * chunk // n_chunks, count * (chunk + 1) // n_chunks)

        self.run_phases(stage, run_chunk, [range(n_chunks)], cost)
