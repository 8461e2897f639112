"""Similarity, linkage, cuts and scores.

`analysis` and `study` use only the names imported here, and `coinclust.core.plots`. Importing this
package loads only NumPy. No module has the name of an exported function, which would shadow it.

coincidence_similarity   the coincidence formula, and `similarity`
agglomerative_linkage    `linkage`, which selects an algorithm from `engine`
cuts                     `cut` and `suggest_clusters`
homogeneity_score        the paper's H and r
external_scores          the paper's α, and other scores against known classes
internal_scores          scores that need no classes
estimator                `SimilarityClustering`
plots                    `dendrogram`, and the style of all plots
metrics, dissimilarity   the metric registry, and dissimilarity matrices
trees                    the nodes of a linkage matrix, and `to_newick`

The other modules provide validation, error messages, system resources and array arithmetic.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from coinclust.core import columnwise, rowwise
from coinclust.core.agglomerative_linkage import compute_linkage, link_centroids, linkage
from coinclust.core.arrays import (
    Bools,
    Floats,
    Ints,
    Rows,
    Sparse,
    compute_max_magnitude,
    convert_to_dense,
    is_sparse,
    sample_rows,
)
from coinclust.core.atomic_files import open_atomically, write_atomically
from coinclust.core.coincidence_similarity import similarity
from coinclust.core.cuts import (
    Candidate,
    compute_separated_fractions,
    count_large_clusters,
    cut,
    suggest_clusters,
)
from coinclust.core.dissimilarity import compute_dissimilarities, find_euclidean_neighbours
from coinclust.core.engine.compile_hooks import register_compile_callback
from coinclust.core.external_scores import (
    LOWER_IS_BETTER,
    SCORE_TITLES,
    agreement,
    alpha,
    chi_index,
    relabel_noise_as_singletons,
    variation_of_information,
)
from coinclust.core.homogeneity_score import homogeneity, relevance
from coinclust.core.internal_scores import (
    Separation,
    aucc,
    compute_bootstrap_stability,
    hopkins,
    separation,
    stability,
)
from coinclust.core.messages import (
    InputError,
    Message,
    Option,
    OptionFormatter,
    RowsError,
    format_flag,
    format_keyword,
    format_list,
    get_error_message,
    suggest_name,
)
from coinclust.core.metrics import (
    COINCIDENCE,
    LINEAR_MEMORY_METRICS,
    METHODS,
    NEUTRAL_PARAMETERS,
    Domain,
    Metric,
    Term,
    TreeSettings,
    find_metric,
    make_tree_settings,
    select_metric_parameters,
)
from coinclust.core.resources import (
    get_available_memory,
    open_progress_bar,
    require_memory,
)
from coinclust.core.rowwise import get_entries
from coinclust.core.trees import (
    compute_band_starts,
    compute_branch_lengths,
    compute_leaf_offsets,
    compute_leaf_order,
    compute_parents,
    get_children,
    get_node_heights,
    get_node_sizes,
    relabel_leaves,
    to_newick,
)
from coinclust.core.validation import (
    MAX_INPUT_ROWS,
    align_axis,
    align_square,
    check_jobs,
    convert_to_csr,
    convert_to_floats,
    encode_labels,
    get_axis_labels,
    validate_choice,
    validate_count,
    validate_labels,
    validate_linkage,
    validate_rows,
)
