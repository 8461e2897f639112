"""Rendering the HTML report from its templates. All text is escaped, and images are embedded."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
from matplotlib.colors import to_hex

from coinclust.analysis.clustering import Clustering, MethodComparison
from coinclust.analysis.description import Analysis
from coinclust.analysis.preprocessing import Samples
from coinclust.analysis.report import summary
from coinclust.analysis.report.plots import (
    MAX_TREE_LEAVES,
    Images,
    compute_display_width,
    render_analysis_plots,
)
from coinclust.core import (
    LOWER_IS_BETTER,
    SCORE_TITLES,
    Option,
    OptionFormatter,
    format_flag,
    format_keyword,
    format_list,
)
from coinclust.core.plots import (
    build_palette,
    format_method_name,
    get_cluster_colours,
    truncate_label,
)


def render_analysis_report(analysis: Analysis, images: Images) -> bytes:
    """Return the report.html of `coinclust cluster`."""
    return _render_document(_render_analysis_body(analysis, images, format_flag), analysis.samples)


def render_notebook_report(analysis: Analysis) -> str:
    """Return the report as an HTML fragment, with options formatted as Python keywords."""
    return _render_analysis_body(analysis, render_analysis_plots(analysis), format_keyword)


def render_comparison_report(compared: MethodComparison, images: Images) -> bytes:
    """Return the report.html of `coinclust compare`."""
    body = _render_body(
        "compare.html",
        compared.samples,
        compared.clusterings,
        format_flag,
        images=images,
        agreements=compared.agreements,
    )
    return _render_document(body, compared.samples)


def _render_analysis_body(
    analysis: Analysis, images: Images, format_option: OptionFormatter
) -> str:
    palette = build_palette(analysis.linkage, analysis.leaf_labels)
    term = analysis.settings.metric.term
    return _render_body(
        "cluster.html",
        analysis.samples,
        [analysis],
        format_option,
        images=images,
        result=analysis,
        get_colour=lambda label: to_hex(get_cluster_colours(np.array([label]), palette)[0]),
        reliability_text=summary.describe_reliability(analysis, format_option),
        associations_text=summary.describe_associations(analysis, format_option),
        methods_text=summary.compose_methods_paragraph(analysis),
        n_clusters_option=format_option(Option("n_clusters")),
        term_description=term.value if term else None,
        max_tree_leaves=MAX_TREE_LEAVES,
    )


def _render_body(
    template_name: str,
    samples: Samples,
    clusterings: Sequence[Clustering],
    format_option: OptionFormatter,
    **context: Any,
) -> str:
    """Render a template that extends base.html, adding the variables that base.html uses."""
    notes = [note.format(format_option) for note in samples.notes]
    for clustering in clusterings:
        prefix = f"{format_method_name(clustering.name)}: " if len(clusterings) > 1 else ""
        notes += [prefix + note.format(format_option) for note in clustering.cluster_notes]
    return _render_template(
        template_name,
        samples=samples,
        clusterings=clusterings,
        notes=notes,
        evidence_text=summary.describe_evidence(clusterings[-1]),
        omitted_columns=samples.table.group_left_out(format_option),
        score_titles=SCORE_TITLES,
        lower_is_better=LOWER_IS_BETTER,
        **context,
    )


def _render_document(body: str, samples: Samples) -> bytes:
    document = _render_template("page.html", body=body, title=samples.table.source.name)
    return document.encode(errors="replace")  # a file name may hold undecodable bytes


def _render_template(template_name: str, **context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("coinclust.analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_number": _format_number,
        "format_p_value": summary.format_p_value,
        "format_count": "{:,}".format,
        "format_list": format_list,
        "format_method": format_method_name,
        "shorten": truncate_label,
        "encode_png": lambda png: "data:image/png;base64," + base64.b64encode(png).decode(),
        "compute_display_width": compute_display_width,
    }
    return environment.get_template(template_name).render(**context)


def _format_number(value: float) -> str:
    """Format three significant digits, or from 1,000 to 1e9 the whole integer part."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
