"""The default method of `analyse`, as an estimator that the study can run."""

from dataclasses import dataclass

from coinclust.analysis.clustering import compute_default_linkage
from coinclust.core import Floats, Ints, cut


@dataclass
class Default:
    """The default method, cut into a given number of clusters like the study's other methods.

    Parameters
    ----------
    scale : str
        A value of `analyse`'s option `scale`.
    """

    n_clusters: int
    scale: str = "auto"

    def fit_predict(self, X: Floats) -> Ints:
        """Return each row's cluster, and store the tree as `linkage_`."""
        self.linkage_ = compute_default_linkage(X, self.scale, n_jobs=1)
        return cut(self.linkage_, self.n_clusters)
