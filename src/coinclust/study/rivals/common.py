"""Selection among parameter settings, nearest-row assignment and subsampling for the rivals."""

from collections.abc import Callable, Iterable

from scipy.spatial.distance import cdist

from coinclust.core import Floats, Ints, sample_rows

NOISE = -1  # scikit-learn's label for a row in no cluster


def select_by_cluster_count(results: Iterable[Ints], cluster_count: int) -> Ints:
    """Return the first labelling with the closest cluster count, and among those the least noise.

    An exact count without noise ends the search, so a generator skips its remaining settings.
    """

    def compute_errors(labels: Ints) -> tuple[int, int]:
        clusters = set(labels) - {NOISE}
        return abs(len(clusters) - cluster_count), int((labels < 0).sum())

    candidates = []
    for labels in results:
        if compute_errors(labels) == (0, 0):
            return labels
        candidates.append(labels)
    return min(candidates, key=compute_errors)


def find_nearest_rows(X: Floats, targets: Floats, metric: str = "euclidean") -> tuple[Ints, Floats]:
    """Return the index of each row's nearest target, the first if tied, and its distance."""
    distances = cdist(X, targets, metric)
    return distances.argmin(axis=1), distances.min(axis=1)


def cluster_subsample(
    method: Callable[[Floats], Ints], X: Floats, max_rows: int, seed: int
) -> Ints:
    """Cluster at most `max_rows` rows, and give each other row its nearest one's label."""
    if len(X) <= max_rows:
        return method(X)
    sample = X[sample_rows(len(X), max_rows, seed)]
    nearest, _ = find_nearest_rows(X, sample)
    return method(sample)[nearest]
