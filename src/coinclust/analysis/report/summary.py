"""The text of a report: the terminal summary, shared sentences, and the Methods paragraph."""

import math
from collections import Counter
from collections.abc import Iterator

from coinclust import __version__
from coinclust.analysis.assignment import Assignment
from coinclust.analysis.clustering import Clustering, MethodComparison
from coinclust.analysis.default_method.embedding import COMPONENT_COUNT
from coinclust.analysis.default_method.evidence import MIN_TEST_ROWS, SURROGATE_COUNT, THRESHOLD
from coinclust.analysis.description import Analysis
from coinclust.analysis.preprocessing import Samples
from coinclust.analysis.scaling import SCALES
from coinclust.core import Message, Option, OptionFormatter, format_list

# The number of items in one line or sentence.
_MAX_ITEMS = 12
_MAX_CANDIDATES = 4
_MAX_NAMED = 3

_CLOSE_SUPPORT_RATIO = 0.9  # of the best support, from which another count is reported
_STABLE_THRESHOLD = 0.85
_UNSTABLE_THRESHOLD = 0.6
_MIN_P_VALUE = 1e-15  # the tails of the approximations are unreliable below this

_EVIDENCE_PHRASES = {"none": "no evidence", "weak": "weak evidence", "strong": "strong evidence"}
_SCALE_SENTENCES = {
    "none": "Values were not scaled.",
    "standard": "Each feature was standardised.",
    "clipped": "Each feature was standardised and clipped at ±3.",
    "robust": "Each feature was winsorised, standardised and clipped at ±3.",
    "asinh": "Each feature was standardised, asinh-transformed, and divided by its standard "
    "deviation within its best split into two groups.",
    "rows": "Each sample was standardised across its features.",
    "log": "Values were transformed as log(1 + x).",
    "proportions": "Each sample was divided by its total.",
    "hellinger": "Each sample was Hellinger-transformed, to the square roots of its proportions.",
    "clr": "Each sample was transformed to centred log ratios.",
    "presence": "Values were reduced to presence and absence.",
}


# The terminal summary


def format_line(label: str, text: str) -> str:
    """Return one line of a summary."""
    return f"{label:<11} {text}"


def summarise_analysis(
    analysis: Analysis, saved_row_count: int, format_option: OptionFormatter
) -> Iterator[str]:
    """Yield the summary of `coinclust cluster`, whose model stores `saved_row_count` rows."""
    yield format_line("Evidence", describe_evidence(analysis))
    yield from _summarise_samples(analysis.samples, analysis.options.transpose, format_option)
    yield from _summarise_clustering(analysis, format_option)
    if analysis.n_clusters > 1 and len(analysis.associations):
        yield format_line("Metadata", describe_associations(analysis, format_option))
    if saved_row_count:
        text = f"model.npz holds {saved_row_count:,} of the table's rows; treat it as input data."
        yield format_line("Model", text)


def summarise_comparison(
    compared: MethodComparison, format_option: OptionFormatter
) -> Iterator[str]:
    """Yield the summary of `coinclust compare`."""
    yield format_line("Evidence", describe_evidence(compared.clusterings[-1]))
    yield from _summarise_samples(compared.samples, compared.options.transpose, format_option)
    for clustering in compared.clusterings:
        yield ""
        if clustering.samples.scale != compared.samples.scale:
            yield _summarise_scale(clustering.samples)
        yield from _summarise_clustering(clustering, format_option)
    yield ""
    for (first, second), scores in compared.agreements.items():
        text = f"{first} and {second}: adjusted Rand index {scores['adjusted_rand']:.3f}"
        yield format_line("Agreement", text)


def summarise_assignment(assignment: Assignment, format_option: OptionFormatter) -> Iterator[str]:
    """Yield the summary of `coinclust assign`."""
    table = assignment.table
    yield format_line("Rows", f"{len(table.ids):,}")
    yield format_line("Id", table.id_description)
    if table.left_out:
        yield format_line("Ignored", format_list([name for name, _ in table.left_out], _MAX_ITEMS))
    counts = Counter(assignment.labels[assignment.labels >= 0].tolist())
    items = [f"{count:,} to cluster {label}" for label, count in sorted(counts.items())]
    yield format_line("Assigned", format_list(items, _MAX_ITEMS) or "none")
    for reason in dict.fromkeys(assignment.reasons.values()):
        rows = sorted(row for row in assignment.reasons if assignment.reasons[row] == reason)
        yield format_line(
            "Cluster -1", f"{format_list([table.ids[row] for row in rows])} ({reason})"
        )
    yield from _summarise_notes(assignment.notes, format_option)


def _summarise_samples(
    samples: Samples, is_transposed: bool, format_option: OptionFormatter
) -> Iterator[str]:
    table = samples.table
    yield format_line("Rows", f"{len(samples.kept):,} of {len(table.ids):,} clustered")
    yield format_line("Id", table.id_description)
    if is_transposed:
        yield format_line("Samples", format_list(samples.ids))
    yield format_line("Features", f"{len(table.features):,}: {format_list(table.features)}")
    for reason, names in table.group_left_out(format_option).items():
        yield format_line("Left out", f"{format_list(names, _MAX_ITEMS)} ({reason})")
    yield _summarise_scale(samples)
    yield from _summarise_notes(samples.notes, format_option)


def _summarise_scale(samples: Samples) -> str:
    return format_line("Scale", f"{samples.scale} ({samples.scale_reason})")


def _summarise_notes(notes: list[Message], format_option: OptionFormatter) -> list[str]:
    return [format_line("Note", note.format(format_option)) for note in notes]


def _summarise_clustering(clustering: Clustering, format_option: OptionFormatter) -> Iterator[str]:
    settings = clustering.settings
    method = f"{settings.method} linkage, {settings.metric.name}"
    if clustering.is_default:
        method = "default method (Ward's linkage on rows averaged over their neighbours)"
    yield format_line("Tree", f"{method}; H = {clustering.homogeneity:.2f}")

    sizes = format_list([str(size) for size in clustering.sizes], _MAX_ITEMS)
    if clustering.options.n_clusters is None and clustering.n_clusters > 1:
        yield format_line("Clusters", f"{clustering.n_clusters:,} (estimated); sizes {sizes}")
        supports = [
            f"k={candidate.n_clusters}: {candidate.support:.3f}"
            for candidate in clustering.candidates[:_MAX_CANDIDATES]
        ]
        yield format_line("Support", ", ".join(supports))
    else:
        yield format_line("Clusters", f"{clustering.n_clusters:,}; sizes {sizes}")
    if clustering.stability is not None:
        stabilities = [f"{value:.2f}" for value in clustering.stability]
        yield format_line("Stability", format_list(stabilities, _MAX_ITEMS))
    if scores := clustering.agreement:
        text = f"adjusted Rand index {scores['adjusted_rand']:.3f}, alpha {scores['alpha']:.3f}"
        yield format_line("Truth", text)
    yield from _summarise_notes(clustering.cluster_notes, format_option)


# Sentences for the summary and the HTML page


def describe_evidence(clustering: Clustering) -> str:
    """Return the result of the test for the presence of clusters."""
    evidence = clustering.evidence
    if evidence is None:
        if clustering.samples.is_precomputed:
            return "Not tested: the test for clusters requires features, not dissimilarities."
        return f"Not tested: the test for clusters requires at least {MIN_TEST_ROWS} rows."
    findings = [
        f"score {evidence.score:.1f} against single-cluster surrogates (threshold {THRESHOLD})"
    ]
    if evidence.has_isolated_group:
        findings.insert(0, "a group of rows is isolated")
    elif evidence.is_replicated:
        findings.insert(0, "they recur in held-out rows")
    elif evidence.score >= THRESHOLD and not evidence.has_valleys:
        findings.insert(0, "the rows form a continuum without gaps")
    text = (
        f"{_EVIDENCE_PHRASES[evidence.strength].capitalize()} of clusters: {'; '.join(findings)}."
    )
    if not evidence.has_clusters and clustering.n_clusters > 1:
        text += " The tree was cut as requested, but its clusters may be arbitrary."
    return text


def describe_reliability(clustering: Clustering, format_option: OptionFormatter) -> str:
    """Return how well the number of clusters is supported, and how stable the clusters are."""
    count = clustering.n_clusters
    best = clustering.candidates[0]
    close_counts = [
        str(candidate.n_clusters)
        for candidate in clustering.candidates
        if candidate.support >= _CLOSE_SUPPORT_RATIO * best.support
        and candidate.n_clusters != count
    ]
    if clustering.evidence and not clustering.evidence.has_clusters:
        support = "Unreliable: there is no evidence of clusters."
    elif best.n_clusters != count:
        support = f"The best-supported cluster count is {best.n_clusters}."
    elif close_counts:
        support = f"Cluster counts with similar support: {', '.join(close_counts[:_MAX_NAMED])}."
    else:
        support = "No other cluster count has similar support."

    if clustering.stability is None:
        option = format_option(Option("stability"))
        return f"{support} {option} tests each cluster by resampling."
    stable_count = (clustering.stability >= _STABLE_THRESHOLD).sum()
    unstable_count = (clustering.stability < _UNSTABLE_THRESHOLD).sum()
    return (
        f"{support} Stable clusters: {stable_count:,} of {count:,}. "
        f"Unstable clusters: {unstable_count:,} of {count:,}."
    )


def describe_associations(analysis: Analysis, format_option: OptionFormatter) -> str:
    """Return the variables that are significantly associated with the clusters."""
    if not len(analysis.associations):
        option = format_option(Option("metadata"))
        return f"There are no metadata variables; add them with {option}."
    items = []
    for row in analysis.significant_associations.itertuples():
        p_value = format_p_value(row.p_adjusted)
        equals = "" if p_value.startswith("<") else "= "
        items.append(f"{row.variable} ({row.measure} {row.effect:.2f}, p {equals}{p_value})")
    if not items:
        return f"Significant variables: 0 of {len(analysis.associations):,}."
    return f"{format_list(items, _MAX_NAMED)}."


def format_p_value(p: float) -> str:
    """Format a p-value with two significant digits."""
    if math.isnan(p):
        return "–"
    return f"< {_MIN_P_VALUE:g}" if p < _MIN_P_VALUE else f"{p:.2g}"


# The Methods paragraph


def compose_methods_paragraph(analysis: Analysis) -> str:
    """Return a description of the run for the Methods section of a paper."""
    samples = analysis.samples
    subject = f"{len(samples.kept):,} samples"
    if not samples.is_precomputed:
        subject += f" with {len(samples.table.features):,} features"
    sentences = [f"{subject} were clustered with coinclust {__version__}."]
    if samples.table.categories:
        sentences.append("Each level of a categorical column was encoded as a 0/1 feature.")
    if not samples.is_precomputed:
        sentences.append(_SCALE_SENTENCES[samples.scale])
    sentences += [_describe_tree(analysis), _describe_cut(analysis)]
    if analysis.stability is not None:
        count = analysis.options.stability
        sentences.append(f"Stability is the mean Jaccard index over {count} bootstrap resamples.")
    if len(analysis.markers):
        sentences.append("Markers were ranked by the area under the ROC curve.")
    if analysis.associations["p"].notna().any():
        sentences.append(
            "Associations were tested by chi-squared or Fisher's tests for categorical variables "
            "and by Kruskal–Wallis tests for numeric ones, with Monte Carlo p-values where "
            "expected counts were under 10, and with the Benjamini–Hochberg correction."
        )
    return " ".join(sentences)


def _describe_tree(clustering: Clustering) -> str:
    if clustering.is_default:
        return _describe_default_tree(clustering.samples)
    settings = clustering.settings
    name = settings.metric.name.replace("multiset_jaccard", "multiset Jaccard")
    metric = (
        f"1 − the {name} index" if settings.metric.is_similarity else f"the {name} dissimilarity"
    )
    if settings.strictness != 1 or settings.delta:
        metric += f" (strictness {settings.strictness:g}, δ {settings.delta:g})"
    if settings.metric.name == "coincidence":
        metric += " of Benatti and Costa (arXiv:2407.08604)"
    method = "Ward's" if settings.method == "ward" else settings.method.capitalize()
    return f"{method} linkage was applied to {metric}."


def _describe_default_tree(samples: Samples) -> str:
    steps = []
    if SCALES[samples.scale].is_compositional:
        steps.append("adjusted for the logarithm of their totals")
    if len(samples.table.features) > COMPONENT_COUNT:
        steps.append("weighted by the autocorrelation of each feature between neighbours")
        steps.append(f"reduced to at most {COMPONENT_COUNT} principal components")
    steps.append("whitened by their covariance within preliminary clusters")
    return (
        f"Samples were {', '.join(steps)}, projected onto a sphere, and smoothed over their "
        "nearest-neighbour graph, and Ward's linkage was applied."
    )


def _describe_cut(clustering: Clustering) -> str:
    count = clustering.n_clusters
    evidence = clustering.evidence
    if clustering.options.n_clusters:
        clause = f"The tree was cut into {count:,} clusters, as chosen by the analyst"
    elif count == 1:
        clause = "The tree was not cut"
    else:
        criterion = "modularity and silhouette" if clustering.is_default else "gap in height"
        clause = f"The number of clusters, {count:,}, was estimated from each cut's {criterion}"
    if evidence is None:
        return f"{clause}."
    return (
        f"{clause}; comparison with {SURROGATE_COUNT} single-cluster surrogate tables and tests "
        f"for density valleys and isolated groups gave {_EVIDENCE_PHRASES[evidence.strength]} "
        "of clusters."
    )
