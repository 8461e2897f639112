"""Competing clustering methods as estimators with `fit_predict`, one module for each family.

Each gets the true number of clusters, and nothing else about the labels. A method without such a
parameter tries each of its `settings`, and `common.select_by_cluster_count` selects a result.

A config names a method by its family, as in `coinclust.study.rivals.graphs.HCS`. The classes
imported here may also be named without the family, as older configs do.
"""

from coinclust.study.rivals.big_data import Birch
from coinclust.study.rivals.centroids import FuzzyCMeans
from coinclust.study.rivals.density import DBSCAN, HDBSCAN, OPTICS, MeanShift
from coinclust.study.rivals.neural import SelfOrganisingMap

__all__ = ["DBSCAN", "HDBSCAN", "OPTICS", "Birch", "FuzzyCMeans", "MeanShift", "SelfOrganisingMap"]
