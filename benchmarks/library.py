"""The other public functions, at three sizes: `./run python benchmarks/library.py`."""

import functools
from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from shapes import SHAPES
from timing import best_times, duration, print_table

import coinclust

SIZES = (1000, 100_000, 1_000_000)


def calls(n: int) -> dict[str, Callable[[], object]]:
    """Return each function with its arguments, on n rows of 4 columns and Ward's tree of them."""
    X = SHAPES["log-normal"](np.random.default_rng(n), n, 4)
    model = coinclust.SimilarityClustering(8, method="ward").fit(X)
    Z, labels, truth = model.linkage_, model.labels_, (np.arange(n) % 100).astype(str)
    chain = np.column_stack(
        [
            np.arange(1, n),
            np.append(0, np.arange(n, 2 * n - 2)),
            np.arange(n - 1.0),
            np.arange(2, n + 1),
        ]
    )
    given = {
        "cut": (Z, 1000),
        "cut, on a chain": (chain, 1000),
        "homogeneity": (Z,),
        "relevance": (Z,),
        "alpha": (labels, labels // 3),
        "alpha, on text": (truth, labels),
        "suggest_clusters": (Z,),
        "to_newick": (Z,),
        "agreement": (truth, labels),
        "separation": (X, labels),
        "hopkins": (X,),
    }
    return {
        name: functools.partial(getattr(coinclust, name.split(",")[0]), *args)
        for name, args in given.items()
    } | {
        "stability, one resample": lambda: coinclust.stability(X, labels, "ward", n_resamples=1),
        "dendrogram": lambda: coinclust.dendrogram(Z, labels, ax=Figure().subplots()),
        "heatmap": lambda: coinclust.heatmap(X, Z, labels, figure=Figure()),
        "fit": lambda: model.fit(X),
        "predict": lambda: model.predict(X),
    }


if __name__ == "__main__":
    times = [
        {
            name: best_times(call, budget=0.3, least=2 if n < 10**6 else 1)[0]
            for name, call in calls(n).items()
        }
        for n in SIZES
    ]
    rows = ([name, *(duration(one[name]) for one in times)] for name in times[0])
    print_table(["function", *(f"{n:,} rows" for n in SIZES)], rows)
