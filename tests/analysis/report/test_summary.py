import html

import numpy as np
import pandas as pd
import pytest
from samples import blobs, make_counts
from scipy.spatial.distance import pdist, squareform

from coinclust import __version__, analyse
from coinclust.analysis.default_method.embedding import COMPONENT_COUNT
from coinclust.analysis.default_method.evidence import SURROGATE_COUNT
from coinclust.analysis.report.summary import compose_methods_paragraph, describe_reliability
from coinclust.analysis.scaling import SCALES
from coinclust.core import format_flag

X, TRUTH = blobs(3, 30)


def test_methods_paragraph_of_a_named_method():
    metadata = pd.DataFrame({"kind": np.array(list("abc"))[TRUTH]})
    result = analyse(
        X,
        3,
        method="complete",
        strictness=2,
        delta=0.5,
        scale="standard",
        stability=4,
        metadata=metadata,
    )
    paragraph = compose_methods_paragraph(result)
    assert paragraph.startswith(
        f"30 samples with 3 features were clustered with coinclust {__version__}. "
        "Each feature was standardised. Complete linkage was applied to 1 − the coincidence index "
        "(strictness 2, δ 0.5) of Benatti and Costa (arXiv:2407.08604). The tree was cut into 3 "
        f"clusters, as chosen by the analyst; comparison with {SURROGATE_COUNT} single-cluster "
        "surrogate tables and tests for density valleys and isolated groups "
        f"gave {result.evidence.strength} evidence of clusters. Stability is the mean Jaccard "
        "index over 4 bootstrap resamples. Markers were ranked by the area under the ROC curve. "
        "Associations were tested by"
    )
    assert f'<p id="methods">{paragraph}</p>' in html.unescape(result._repr_html_())


def test_methods_paragraph_of_dissimilarities_omits_features_scale_and_evidence():
    result = analyse(squareform(pdist(X)), metric="precomputed", method="ward")
    assert compose_methods_paragraph(result) == (
        f"30 samples were clustered with coinclust {__version__}. Ward's linkage was applied to "
        "the precomputed dissimilarity. The number of clusters, 3, was estimated from each cut's "
        "gap in height."
    )


def test_methods_paragraph_of_the_default_method_mentions_only_the_steps_used():
    paragraph = compose_methods_paragraph(analyse(X))
    assert "asinh-transformed" in paragraph
    assert "nearest-neighbour graph, and Ward's linkage was applied" in paragraph
    assert "clusters, 3, was estimated from each cut's modularity and silhouette" in paragraph
    optional_steps = "logarithm of their totals", "principal components"
    assert not any(text in paragraph for text in (*optional_steps, "Stability", "Associations"))

    paragraph = compose_methods_paragraph(analyse(make_counts(30, 2 * COMPONENT_COUNT, 300)[0]))
    assert all(text in paragraph for text in optional_steps)


def test_methods_paragraph_of_one_cluster():
    noise = np.random.default_rng(0).normal(size=(200, 3))
    assert compose_methods_paragraph(analyse(noise)).endswith(
        f"The tree was not cut; comparison with {SURROGATE_COUNT} single-cluster surrogate tables "
        "and tests for density valleys and isolated groups gave no evidence of clusters."
    )


def test_methods_paragraph_differs_for_every_scale():
    results = [analyse(np.abs(X[:5]), 2, method="average", scale=scale) for scale in SCALES]
    assert len({compose_methods_paragraph(result).split(". ")[1] for result in results}) == len(
        SCALES
    )


@pytest.mark.parametrize(
    ("stability", "expected"),
    [
        (0, "--stability tests each cluster"),
        (5, "Stable clusters: 3 of 3. Unstable clusters: 0 of 3."),
    ],
)
def test_reliability_counts_stable_clusters(stability, expected):
    result = analyse(X, method="average", stability=stability)
    assert expected in describe_reliability(result, format_flag)
