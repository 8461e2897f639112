"""Exact hierarchical clustering by the coincidence similarity, in linear memory."""

import importlib
from typing import TYPE_CHECKING, Any

from coinclust.core import (
    agreement,
    alpha,
    aucc,
    chi_index,
    cut,
    homogeneity,
    hopkins,
    linkage,
    relevance,
    separation,
    similarity,
    stability,
    suggest_clusters,
    to_newick,
    variation_of_information,
)

if TYPE_CHECKING:
    from coinclust.analysis.pipeline import analyse
    from coinclust.analysis.report.heat_map import heatmap
    from coinclust.core.estimator import SimilarityClustering
    from coinclust.core.plots import dendrogram

__version__ = "0.2.0"
__all__ = [
    "SimilarityClustering",
    "agreement",
    "alpha",
    "analyse",
    "aucc",
    "chi_index",
    "cut",
    "dendrogram",
    "heatmap",
    "homogeneity",
    "hopkins",
    "linkage",
    "relevance",
    "separation",
    "similarity",
    "stability",
    "suggest_clusters",
    "to_newick",
    "variation_of_information",
]

# Imported on first access, because their modules load slow libraries.
_LAZY_MODULES = {
    "SimilarityClustering": "core.estimator",
    "analyse": "analysis.pipeline",
    "dendrogram": "core.plots",
    "heatmap": "analysis.report.heat_map",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'coinclust' has no attribute {name!r}")
    return getattr(importlib.import_module(f"coinclust.{_LAZY_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
