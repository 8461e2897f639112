"""The rule `judge_claims`: each claim's verdict over all variants of its data, and summaries."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from coinclust.core import write_atomically
from coinclust.study.claim_tests import (
    INCONCLUSIVE,
    NOT_REPRODUCED,
    PARTLY,
    REPRODUCED,
    Finding,
    combine_findings,
    judge_claim,
)
from coinclust.study.claims import (
    Claim,
    Criteria,
    Variant,
)
from coinclust.study.storage import read_table, write_table

PARAMETER_DEPENDENT = "parameter-dependent"
VERDICTS = (REPRODUCED, PARAMETER_DEPENDENT, PARTLY, NOT_REPRODUCED, INCONCLUSIVE)
COLUMNS = ["figure", "claim", "verdict", "evidence", "counted", "lead", "baseline"]
SENSITIVITY_COLUMNS = [
    "claim",
    "parameter",
    "value",
    "verdict",
    "lead",
    "figure",
    "data",
    "is_baseline",
    "evidence",
]


def judge_claims(
    tables: Mapping[str, Mapping[str, pd.DataFrame]],
    claims: Mapping[str, Claim],
    criteria: Criteria,
    variants: Mapping[str, list[Variant]],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each claim, and a row for each claim and variant.

    `tables[data][name]` has the scores of a lattice or an experiment: those of a variant's `table`,
    or the configured ones if `name` is `data`.
    """
    rows = []
    sensitivity_rows = []
    for _, claim in sorted(claims.items()):
        data = claim["data"]
        findings = {
            name: judge_claim(table, claim, criteria) for name, table in tables[data].items()
        }
        settings = [variant for variant in variants.get(data, []) if variant["table"] in findings]
        for variant in settings:
            verdict, evidence, _, lead = findings[variant["table"]]
            setting = [variant["parameter"], str(variant["value"])]
            source = [claim["figure"], data, int(variant["table"] == data), evidence]
            sensitivity_rows.append([claim["claim"], *setting, verdict, round(lead, 3), *source])

        baseline = findings[data]
        sentences = [baseline.evidence]
        if len(findings) > 1:
            sentences.append(_describe_variants(findings, settings, baseline.verdict))
        if "note" in claim:
            sentences.append(claim["note"])
        if "uncounted" in claim:
            sentences.append(f"Not counted: {claim['uncounted']}.")
        counted = "no" if "uncounted" in claim else "yes"
        verdict = summarise_variants(list(findings.values()))
        summary = [verdict, " ".join(sentences), counted, round(baseline.lead, 3), baseline.verdict]
        rows.append([claim["figure"], claim["claim"], *summary])
    return (
        pd.DataFrame(rows, columns=COLUMNS, dtype=object),
        pd.DataFrame(sensitivity_rows, columns=SENSITIVITY_COLUMNS, dtype=object),
    )


def summarise_variants(findings: list[Finding]) -> str:
    """Return `parameter-dependent` if the verdicts differ and the claim holds in any part."""
    verdicts = {finding.verdict for finding in findings}
    if len(verdicts) > 1 and verdicts & {REPRODUCED, PARTLY}:
        return PARAMETER_DEPENDENT
    return combine_findings(findings).verdict


def _describe_variants(
    findings: Mapping[str, Finding], variants: list[Variant], baseline: str
) -> str:
    """Return how many settings have the verdict `baseline`, and the others' verdicts."""
    equal_count = sum(finding.verdict == baseline for finding in findings.values())
    text = f"{baseline.capitalize()} in {equal_count} of {len(findings)} settings"
    for verdict in VERDICTS:
        settings = [
            f"{variant['parameter']} {variant['value']}"
            for variant in variants
            if findings[variant["table"]].verdict == verdict != baseline
        ]
        if settings:
            text += f"; {verdict} at {', '.join(settings)}"
    leads = [finding.lead for finding in findings.values() if not math.isnan(finding.lead)]
    if leads:
        text += f". The lead runs from {min(leads):+z.3f} to {max(leads):+z.3f}"
    return text + "."


# Summaries for the README and the report.


def format_headline(verdicts: pd.DataFrame) -> str:
    """Return a sentence with the number of counted claims that have each verdict."""
    counted = verdicts[verdicts["counted"] == "yes"]
    counts = counted["verdict"].value_counts()
    parts = [f"{counts[verdict]} {verdict}" for verdict in VERDICTS if verdict in counts]
    return f"Of {len(counted)} claims: {', '.join(parts) or 'none'}."


def group_claims_by_verdict(verdicts: pd.DataFrame) -> dict[str, list[str]]:
    """List the counted claims by verdict. A claim that several figures share appears once."""
    grouped: dict[str, list[str]] = {verdict: [] for verdict in VERDICTS}
    counted = verdicts[verdicts["counted"] == "yes"]
    for (verdict, claim), rows in counted.groupby(["verdict", "claim"], sort=False):
        grouped[verdict].append(f"{claim} ({_format_locations(rows['figure'])})")
    return {verdict: claims for verdict, claims in grouped.items() if claims}


def format_summary_rst(verdicts: pd.DataFrame) -> str:
    """Return the headline and the claims under each verdict, as reStructuredText.

    Lists would make the page taller than a screen, and Snakemake's report then cuts off its top.
    """
    paragraphs = [format_headline(verdicts)]
    for verdict, claims in group_claims_by_verdict(verdicts).items():
        one_line = " ".join("; ".join(claims).split())
        escaped = re.sub(r"([\\*`_|])", r"\\\1", one_line)
        paragraphs.append(f"**{verdict.capitalize()}:** {escaped}.")
    return "\n\n".join(paragraphs) + "\n"


def _format_locations(figures: pd.Series) -> str:
    """Return where the paper makes a claim: `Figures 7, 10`, or a section such as `abstract`."""
    locations = [str(figure) for figure in figures]
    joined = ", ".join(locations)
    if not all(location.isdigit() for location in locations):
        return joined
    return f"Figure {joined}" if len(locations) == 1 else f"Figures {joined}"


def run_judge_claims(
    *,
    scores: list[Path],
    varied_scores: list[Path],
    verdicts: Path,
    sensitivity: Path,
    summary: Path,
    names: list[str],
    varied_names: list[str],
    claims: dict[str, Claim],
    criteria: Criteria,
    variants: dict[str, list[Variant]],
) -> None:
    """Judge the claims from `scores` and `varied_scores`, whose files belong to the given names."""
    stored = dict(zip(names, map(read_table, scores), strict=True))
    chunks = defaultdict(list)
    for name, path in zip(varied_names, varied_scores, strict=True):
        chunks[name].append(read_table(path))
    tables = {}
    for data in {claim["data"] for claim in claims.values()}:
        table_names = [data, *(variant["table"] for variant in variants.get(data, []))]
        tables[data] = {name: stored[name] for name in table_names if name in stored}
        if data in chunks:
            tables[data].update(iter(pd.concat(chunks[data]).groupby("variant")))
    judged, by_variant = judge_claims(tables, claims, criteria, variants)
    write_table(verdicts, judged)
    write_table(sensitivity, by_variant)
    write_atomically(summary, format_summary_rst(judged).encode())
