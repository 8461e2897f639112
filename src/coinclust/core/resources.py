"""System resources: CPU and memory limits, threads and the progress bar."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

from coinclust.core.engine.thread_pool import ProgressCallback, ThreadPool

_PROCESS_CGROUP_FILE = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By cgroup version: the limit file, the usage file, and the prefix of the hierarchical counters
# in memory.stat.
_MEMORY_FILES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    2: ("memory.max", "memory.current", ""),
}
# By cgroup version: the files that hold the CPU quota and then its period, in microseconds.
_CPU_QUOTA_FILES = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}

_MAX_UNCHECKED_BYTES = 50e6  # querying the system would take longer than so small a computation
_PROGRESS_DELAY = 1.0  # seconds before the bar appears


def _iterate_cgroups(controller: str) -> Iterator[tuple[Path, int]]:
    """Yield the directory and version of this process's cgroup, and of each of its ancestors."""
    try:
        entries = _PROCESS_CGROUP_FILE.read_text().splitlines()
    except OSError:  # not Linux
        return
    for entry in entries:
        _, controllers, group = entry.split(":", 2)
        if not controllers:
            root, version = _CGROUP_ROOT, 2
        elif controller in controllers.split(","):
            root, version = _CGROUP_ROOT / controller, 1
        else:
            continue
        relative_path = Path(group.lstrip("/"))
        for directory in (relative_path, *relative_path.parents):
            yield root / directory, version


# Memory


def get_available_memory() -> int:
    """Return the bytes that this process can allocate, within its rlimit and cgroup limits."""
    import psutil

    process = psutil.Process()
    usage = process.memory_info()
    headrooms = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        address_space_limit, _hard_limit = process.rlimit(psutil.RLIMIT_AS)
        if address_space_limit > 0:
            headrooms.append(address_space_limit - usage.vms)
    for directory, version in _iterate_cgroups("memory"):
        with contextlib.suppress(OSError, ValueError):  # no such file, or the limit is "max"
            headrooms.append(_read_cgroup_headroom(directory, version, usage.rss))
    return max(int(min(headrooms)), 0)


def _read_cgroup_headroom(directory: Path, version: int, process_usage: int) -> int:
    """Return a cgroup's limit minus the usage of all its processes, in bytes.

    The page cache is reclaimable, so it does not count as usage. Shared memory and tmpfs do: the
    kernel keeps them out of the active_file and inactive_file counters.
    """
    limit_file, usage_file, prefix = _MEMORY_FILES[version]
    limit = int((directory / limit_file).read_text())
    usage = process_usage
    with contextlib.suppress(OSError, ValueError):  # some sandboxes expose only the limit
        usage = int((directory / usage_file).read_text())
        counters = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
        usage -= sum(int(counters.get(prefix + key, 0)) for key in ("active_file", "inactive_file"))
    return limit - max(usage, 0)


def require_memory(byte_count: float, operation: str, advice: str) -> None:
    """Raise `ValueError`, naming `operation`, if `byte_count` exceeds the available memory."""
    if byte_count <= _MAX_UNCHECKED_BYTES:
        return
    available = get_available_memory()
    if byte_count > available:
        raise ValueError(
            f"{operation} requires {byte_count / 1e9:,.1f} GB of memory; "
            f"{available / 1e9:,.1f} GB is available. {advice}"
        )


# Progress


def _ignore_progress(stage: str, fraction: float) -> None:
    """Discard a progress report."""


@contextlib.contextmanager
def open_progress_bar(show: bool) -> Iterator[ProgressCallback]:
    """Yield `report(stage, fraction)`, which takes a stage's name and its completed fraction.

    With `show`, a bar appears on standard error after one second, and is erased on exit.
    """
    if not show:
        yield _ignore_progress
        return

    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, delay=_PROGRESS_DELAY, leave=False, miniters=0, bar_format=layout) as bar:

        def report(stage: str, fraction: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(fraction - bar.n)

        yield report


# Threads


def get_cpu_count() -> int:
    """Return the number of CPUs that the affinity mask and the cgroup quotas allow."""
    counts = [os.process_cpu_count() or 1]  # which ignores quotas
    for directory, version in _iterate_cgroups("cpu"):
        with contextlib.suppress(OSError, ValueError):  # no such file, or the quota is "max"
            text = " ".join((directory / name).read_text() for name in _CPU_QUOTA_FILES[version])
            quota, period = map(int, text.split())
            if quota > 0 and period > 0:  # version 1 has the quota -1 if there is no limit
                counts.append(math.ceil(quota / period))
    return min(counts)


def get_thread_count(n_jobs: int | None) -> int:
    """Return `n_jobs`, capped at the CPU count. None and -1 mean all CPUs, and -2 all but one."""
    cpu_count = get_cpu_count()
    if n_jobs is None:
        return cpu_count
    if n_jobs < 0:
        return max(cpu_count + 1 + n_jobs, 1)
    return min(n_jobs, cpu_count)


def create_thread_pool(
    n_jobs: int | None, report: ProgressCallback = _ignore_progress
) -> ThreadPool:
    """Return a thread pool for one call, to be used in a `with` statement."""
    return ThreadPool(lambda: get_thread_count(n_jobs), report)
