"""Neural models."""

from dataclasses import dataclass

import numpy as np

from coinclust.core import Floats, Ints


@dataclass
class SelfOrganisingMap:
    """MiniSom's self-organising map, as a line with one unit for each cluster.

    Parameters
    ----------
    sigma : float
        Initial radius of the neighbourhood function.
    epochs : int
        Number of passes over the rows.
    """

    n_clusters: int
    random_state: int
    sigma: float
    epochs: int

    def fit_predict(self, X: Floats) -> Ints:
        """Return the labels."""
        from minisom import MiniSom

        som = MiniSom(
            1, self.n_clusters, X.shape[1], sigma=self.sigma, random_seed=self.random_state
        )
        som.random_weights_init(X)
        som.train(X, self.epochs * len(X), random_order=True)
        winners = [som.winner(row) for row in X]
        return np.array([unit_index for _, unit_index in winners])
