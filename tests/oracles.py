"""Naive reference implementations of the definitions. They share no code with the package."""

import numpy as np

INDICES = ["coincidence", "multiset_jaccard", "interiority", "uniform"]
DISTANCES = ["euclidean", "sqeuclidean", "cityblock", "braycurtis", "jaccard"]
ANGLES = ["cosine", "correlation", "spearman"]
METHODS = ["average", "single", "complete", "weighted", "ward"]
PAIRINGS = [(method, metric) for method in METHODS for metric in [*INDICES, *DISTANCES, *ANGLES]]

#: Data generators that stress ties, signs and rounding. Each takes an RNG and a shape.
KINDS = {
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "signed": lambda rng, shape: rng.normal(size=shape),
    "duplicates": lambda rng, shape: rng.integers(0, 3, shape) * 1.0,
    "lattice": lambda rng, shape: rng.integers(-5, 6, shape) * 0.1,
    "mostly zero": lambda rng, shape: rng.poisson(9, shape) * (rng.random(shape) < 0.3) * 1.0,
    "nearly equal": lambda rng, shape: 1 + rng.normal(size=shape) * 1e-15,
    "far blobs": lambda rng, shape: (
        rng.normal(size=shape) + 1e11 * rng.integers(3, size=(shape[0], 1))
    ),
    "hubs": lambda rng, shape: rng.normal(size=shape) * rng.lognormal(size=(shape[0], 1)),
    "chain": lambda rng, shape: 1.3 ** np.arange(shape[0])[:, None] * rng.uniform(1, 2, shape[1]),
}


def similarities(X, metric="coincidence", strictness=1.0, delta=0.0):
    x = np.asarray(X, float)[:, None]
    y = np.asarray(X, float)[None]
    if metric == "uniform":
        return 1 / (1 + abs(x - y).sum(-1))
    intersection = np.where(np.sign(x) == np.sign(y), np.minimum(abs(x), abs(y)), 0).sum(-1)
    union = abs(x).sum(-1) + abs(y).sum(-1) - intersection
    min_norm = np.minimum(abs(x).sum(-1), abs(y).sum(-1))
    with np.errstate(invalid="ignore"):
        J = np.where(union + delta > 0, (intersection + delta) / (union + delta), 1)
        interiority = np.where(min_norm > 0, intersection / min_norm, 1)
    indices = {
        "multiset_jaccard": J,
        "interiority": interiority,
        "coincidence": J**strictness * interiority,
    }
    return indices[metric]


def dissimilarities(X, metric, **options):
    if metric in INDICES:
        return 1 - similarities(X, metric, **options)
    if metric in ANGLES:
        return 1 - _cosines(X, metric)
    x = X[:, None]
    y = X[None]
    if metric == "braycurtis":
        return abs(x - y).sum(-1) / np.maximum(abs(x + y).sum(-1), 1e-300)
    if metric == "jaccard":
        return (x != y).sum(-1) / np.maximum(np.logical_or(x, y).sum(-1), 1)
    if metric == "cityblock":
        return abs(x - y).sum(-1)
    squares = ((x - y) ** 2).sum(-1)
    return squares if metric == "sqeuclidean" else np.sqrt(squares)


def _cosines(X, metric):
    if metric == "spearman":
        X = (X[:, None] < X[..., None]).sum(-1) + (X[:, None] == X[..., None]).sum(-1) / 2
    if metric != "cosine":
        X = X - X[:, :1]  # exact for values that are nearly equal
        X = X - X.mean(axis=1, keepdims=True)
    unit_rows = X / np.linalg.norm(X, axis=1, keepdims=True)
    return unit_rows @ unit_rows.T


def fit_for(metric, X):
    """Return `X`, modified so that `metric` is defined on it."""
    if metric == "jaccard":
        return (np.median(X) < X) * 1.0
    if metric in ("braycurtis", "cosine"):
        X = abs(X) if metric == "braycurtis" else X
        return np.where(X.any(axis=1, keepdims=True), X, 1.0)
    if metric in ANGLES:
        X = np.column_stack([X, X[:, 0]]) if X.shape[1] == 1 else X
        return np.where(np.ptp(X, axis=1, keepdims=True) > 0, X, np.arange(X.shape[1]))
    return X


def replay(Z, D, method):
    """Assert that each merge joins a closest pair at its height, under any tie-breaking."""
    n = len(D)
    assert Z.shape == (n - 1, 4)
    assert (Z[:, 2] >= 0).all()
    assert (np.diff(Z[:, 2]) >= 0).all()
    D = D + np.diag(np.full(n, np.inf))
    size = np.ones(n)
    row_by_node = {node: node for node in range(n)}  # for each active node, its row of D
    for t, (p, q, height, count) in enumerate(Z):
        a = row_by_node.pop(p)
        b = row_by_node.pop(q)
        tolerance = 1e-9 * max(1, height)
        assert abs(D[a, b] - height) <= tolerance, f"merge {t} has the wrong height"
        assert D[a, b] <= D.min() + tolerance, f"merge {t} is not of a closest pair"
        assert count == size[a] + size[b]
        if method == "ward":
            squares = (size[a] + size) * D[a] ** 2 + (size[b] + size) * D[b] ** 2
            row = np.sqrt((squares - size * D[a, b] ** 2).clip(0) / (count + size))
        else:
            row = {
                "average": (size[a] * D[a] + size[b] * D[b]) / count,
                "weighted": (D[a] + D[b]) / 2,
                "single": np.minimum(D[a], D[b]),
                "complete": np.maximum(D[a], D[b]),
            }[method]
        D[a] = D[:, a] = row
        D[b] = D[:, b] = D[a, a] = np.inf
        size[a] = count
        row_by_node[n + t] = a


def alpha(truth, labels):
    same_class = np.equal.outer(truth, truth)
    same_cluster = np.equal.outer(labels, labels)
    return (same_class & same_cluster).sum() / (same_class | same_cluster).sum()


def homogeneity(Z):
    height = [0.0] * (len(Z) + 1) + [row[2] for row in Z]
    lengths = [row[2] - height[int(child)] for row in Z for child in row[:2]]
    return np.mean(lengths) / np.std(lengths)


def content(Z, X):
    """Return each merge as its height and its rows' values, independent of row order."""
    members = [[tuple(row)] for row in X]
    for a, b, _, _ in Z:
        members.append(sorted(members[int(a)] + members[int(b)]))
    return list(zip(Z[:, 2], members[len(X) :], strict=True))
