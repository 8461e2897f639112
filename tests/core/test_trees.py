import io

import numpy as np
from Bio import Phylo
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

from coinclust import (
    linkage,
    to_newick,
)


def test_newick_round_trips_through_biopython():
    labels = ["a b", "x:1", "o'k", "(c,d)", "n_1", "[é];", "007"]
    Z = linkage(np.random.default_rng(0).lognormal(size=(7, 2)))
    tree = Phylo.read(io.StringIO(to_newick(Z, labels)), "newick")
    leaf = {clade.name: clade for clade in tree.get_terminals()}
    distances = [[tree.distance(leaf[a], leaf[b]) for a in labels] for b in labels]
    assert_allclose(distances, 2 * squareform(cophenet(Z)))


def test_newick_handles_deep_and_single_leaf_trees():
    assert to_newick(linkage(np.ones((5000, 1)))).count("(") == 4999
    assert to_newick(np.empty((0, 4)), ["only"]) == "only;"
