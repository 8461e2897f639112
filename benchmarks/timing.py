"""What the benchmarks share: a stopwatch, and a table of results."""

import time
from collections.abc import Callable, Iterable, Sequence


def best_times(
    *functions: Callable[[], object], budget: float = 1.0, least: int = 1
) -> list[float]:
    """Run the functions in turn for about `budget` seconds each, and return each one's best."""
    times: list[list[float]] = [[] for _ in functions]
    while True:
        due = [i for i, own in enumerate(times) if sum(own) < budget or len(own) < least]
        if not due:
            return [min(own) for own in times]
        for i in due:
            start = time.perf_counter()
            functions[i]()
            times[i].append(time.perf_counter() - start)


def duration(seconds: float) -> str:
    """Write a time with three digits."""
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("\n|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
