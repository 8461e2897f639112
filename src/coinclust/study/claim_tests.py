"""Testing one claim on one table of scores. docs/claims.md defines each test.

A claim on a lattice is judged by the fraction of tie orders in which it holds. A claim on an
experiment is judged by confidence intervals of paired differences, relative to a margin.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from coinclust.study.claims import (
    LATTICE_TESTS,
    Claim,
    Criteria,
    get_score_column,
    get_score_symbol,
    is_in_ranges,
    is_lower_better,
    list_claim_methods,
)
from coinclust.study.intervals import Interval, compute_mean_interval, compute_value_intervals

REPRODUCED = "reproduced"
PARTLY = "partly"
NOT_REPRODUCED = "not reproduced"
INCONCLUSIVE = "inconclusive"


class Finding(NamedTuple):
    """A verdict and its evidence, in complete sentences.

    `holds_in_part` marks an inconclusive verdict that is known to be at least `partly`. `lead` is
    the size of the paired difference, for a test that compares methods.
    """

    verdict: str
    evidence: str
    holds_in_part: bool = False
    lead: float = math.nan


def combine_findings(parts: Iterable[Finding]) -> Finding:
    """Return the verdict on a conjunction of parts: pairs of methods, contrasts or variants."""
    verdicts, sentences, hold_in_part, leads = zip(*parts, strict=True)
    any_holds = REPRODUCED in verdicts or PARTLY in verdicts or any(hold_in_part)
    any_fails = NOT_REPRODUCED in verdicts or PARTLY in verdicts
    if any_fails:
        verdict = PARTLY if any_holds else NOT_REPRODUCED
    else:
        verdict = INCONCLUSIVE if INCONCLUSIVE in verdicts else REPRODUCED
    return Finding(verdict, " ".join(sentences), any_holds, min(leads))


def _make_untested_finding(reason: str) -> Finding:
    """Return the finding on a claim for which this run has insufficient data."""
    return Finding(INCONCLUSIVE, f"Not tested: {reason}.")


def judge_claim(table: pd.DataFrame, claim: Claim, criteria: Criteria) -> Finding:
    """Judge a claim on one table."""
    present = set(table["method"])
    missing_methods = [method for method in list_claim_methods(claim) if method not in present]
    if missing_methods:
        return _make_untested_finding(
            f"this config does not run {' or '.join(missing_methods)} on {claim['data']}"
        )

    is_lattice = claim["test"] in LATTICE_TESTS
    column, noun = ("run", "tie orders") if is_lattice else ("trial", "trials")
    repeat_count = table[column].nunique()
    min_repeats = criteria["fewest_repeats"]
    if repeat_count < min_repeats:
        return _make_untested_finding(
            f"a verdict needs {min_repeats} {noun}, and this run has {repeat_count}"
        )
    if is_lattice:
        return _judge_lattice(table, claim, criteria)

    values = [value for value in table["value"].unique() if is_in_ranges(claim, value)]
    contrasted = {value for contrast in claim.get("contrasts", []) for value in contrast}
    if not values or not contrasted.issubset(values):
        return _make_untested_finding(
            f"in this config, {claim['data']} lacks the values that the claim names"
        )
    covered = table[table["value"].isin(values)]
    score = get_score_column(claim)
    is_named = covered["method"].isin(list_claim_methods(claim))
    unscored = covered.loc[is_named & ~np.isfinite(covered[score]), "method"]
    if len(unscored):
        return _make_untested_finding(f"{unscored.iloc[0]} has no finite {score} in some trials")
    if "value2" in covered:  # each pair counts as a value
        pairs = covered["value"].astype(str) + ", " + covered["value2"].astype(str)
        covered = covered.assign(value=pairs)
    criteria = criteria | {"margin": claim.get("margin", criteria["margin"])}
    judge = _judge_robustness if claim["test"] == "robust" else _judge_sweep
    return judge(covered, claim, criteria)


# Tests on a lattice.

MAJORITY = 0.5  # two opposite claims cannot both hold in more than this fraction of the runs

#: The column of a lattice's table that each test reads, and its name in the evidence.
_MEASURES = {
    "one_height": ("first_merge_spread", "range of the first merges' heights over their mean"),
    "higher": ("homogeneity", "H"),
    "taller": ("height", "height"),
    "finds": ("alpha", "α"),
    "balanced": ("balance", "balance"),
    "unbalanced": ("balance", "balance"),
    "long_stems": ("stem_ratio", "ratio of the shorter main stem to the longest other branch"),
    "short_stems": ("stem_relevance", "relevance r of the longer main stem"),
}


def _judge_lattice(table: pd.DataFrame, claim: Claim, criteria: Criteria) -> Finding:
    """Judge a claim by the fraction of runs in which it holds, under each way of breaking ties."""
    column, title = _MEASURES[claim["test"]]
    measures = table.pivot(index=["way", "run"], columns="method", values=column)
    holds = _evaluate_runs(measures, claim, criteria)
    fractions = holds.groupby("way").mean()
    if fractions.min() >= criteria["holds"] and fractions.min() > MAJORITY:
        verdict = REPRODUCED
    else:
        verdict = PARTLY if fractions.max() >= criteria["fails"] else NOT_REPRODUCED

    named_measures = measures[list_claim_methods(claim)]
    if claim["test"] == "finds":
        heading = "Perfect splits"
        counts = (named_measures == 1).groupby("way").sum()
        details = [
            f"{method} {count['jitter']} and {count['shuffle']}" for method, count in counts.items()
        ]
    else:
        heading = f"Median {title}"
        details = [
            f"{method} {runs.median():.2f} ({runs.min():.2f} to {runs.max():.2f})"
            for method, runs in named_measures.items()
        ]
    evidence = (
        f"Holds in {holds['jitter'].sum()} of {len(holds['jitter'])} jittered runs and "
        f"{holds['shuffle'].sum()} of {len(holds['shuffle'])} shuffled runs of SciPy. "
        f"{heading}: {', '.join(details)}."
    )
    if claim["test"] not in ("higher", "taller"):
        return Finding(verdict, evidence)
    leads = measures[claim["methods"]].min(axis=1) - measures[claim["others"]].max(axis=1)
    return Finding(verdict, evidence, lead=leads.median())


def _evaluate_runs(measures: pd.DataFrame, claim: Claim, criteria: Criteria) -> pd.Series:
    """Return whether the claim holds in each run."""
    minimum = measures[claim["methods"]].min(axis=1)
    maximum = measures[claim["methods"]].max(axis=1)
    others = measures[claim.get("others", [])]
    match claim["test"]:
        case "one_height":
            return maximum <= criteria["one_height"]
        case "higher" | "taller":
            return minimum > others.max(axis=1)
        case "finds":
            return (minimum == 1) & (others < 1).all(axis=1)
        case "balanced":
            return minimum >= criteria["balanced"]
        case "unbalanced":
            return maximum < criteria["balanced"]
        case "long_stems":
            return minimum > 1
        case "short_stems":
            return maximum < 1
    raise ValueError(f"{claim['test']!r} is not a lattice test")


# Tests on an experiment.


def _judge_sweep(table: pd.DataFrame, claim: Claim, criteria: Criteria) -> Finding:
    """Judge a claim of the kind `ahead`, `alike`, `best`, `highest` or `much_lower`."""
    test = claim["test"]
    scores = _pivot_by_method(table, get_score_column(claim))
    if test in ("best", "highest"):
        judge_method = _judge_best if test == "best" else _judge_highest
        return combine_findings(
            judge_method(scores, method, claim, criteria) for method in claim["methods"]
        )
    pairs = itertools.product(claim["methods"], claim["others"])
    judge = _judge_much_lower if test == "much_lower" else _judge_pair
    return combine_findings(judge(scores, *pair, claim, criteria) for pair in pairs)


def _pivot_by_method(table: pd.DataFrame, score: str) -> pd.DataFrame:
    """Pivot a score so that `[method]` has a row for each trial and a column for each value."""
    return table.pivot(index="trial", columns=["method", "value"], values=score)


def _compute_lead(first: pd.DataFrame, second: pd.DataFrame, claim: Claim) -> pd.DataFrame:
    """Return the differences, signed so that they are positive where `first` is better."""
    return second - first if is_lower_better(claim) else first - second


def _compute_overall_interval(
    differences: pd.DataFrame, claim: Claim, criteria: Criteria
) -> Interval:
    """Return the interval for the mean over all values."""
    if claim.get("shares_data"):  # the values are then not independent, and only the trials are
        differences = differences.mean(axis=1).to_frame()
    return compute_mean_interval(differences, criteria["confidence"])


def _list_informative_values(
    scores: pd.DataFrame, method: str, others: list[str], claim: Claim, criteria: Criteria
) -> list[object]:
    """Return the values at which `method` does not tie with any of `others` at the ceiling of α."""
    ceiling = criteria["ceiling"] if get_score_column(claim) == "alpha" else math.inf
    is_perfect = scores.mean().unstack("method") >= ceiling
    is_tied = is_perfect[method] & is_perfect[others].any(axis=1)
    return list(is_tied.index[~is_tied])


def _describe_ties(scores: pd.DataFrame, informative: list[object]) -> str:
    tie_count = len(scores.columns) - len(informative)
    return f" Values left out as ties at α ≈ 1: {tie_count}." if tie_count else ""


def _make_tied_finding(method: str, others: list[str]) -> Finding:
    rivals = " or ".join(others)
    return Finding(INCONCLUSIVE, f"At every value, {method} ties with {rivals} at α ≈ 1.")


def _judge_pair(
    scores: pd.DataFrame, method: str, other: str, claim: Claim, criteria: Criteria
) -> Finding:
    """Judge whether one method is `ahead` of another, or whether the two are `alike`."""
    informative = _list_informative_values(scores, method, [other], claim, criteria)
    if not informative:
        return _make_tied_finding(method, [other])
    margin = criteria["margin"]
    leads = _compute_lead(scores[method], scores[other], claim)
    overall = _compute_overall_interval(leads[informative], claim, criteria)
    intervals = compute_value_intervals(leads, criteria["confidence"], informative)
    ahead_count = sum(lead.is_ahead(margin) for lead in intervals)
    behind_count = sum(lead.is_behind(margin) for lead in intervals)
    is_within = overall.is_equivalent(margin)
    is_beyond = overall.is_ahead(margin) or overall.is_behind(margin)
    if claim["test"] == "ahead" and overall.is_ahead(margin):
        verdict = PARTLY if behind_count else REPRODUCED
    elif claim["test"] == "ahead":
        verdict = NOT_REPRODUCED if overall.excludes_lead(margin) else INCONCLUSIVE
    elif is_within:
        verdict = PARTLY if ahead_count or behind_count else REPRODUCED
    else:
        verdict = NOT_REPRODUCED if is_beyond else INCONCLUSIVE

    position = ""
    if margin and (is_within or is_beyond):
        position = f", {'within' if is_within else 'beyond'} the margin of {margin:g}"
    elif margin:
        position = f", too near the margin of {margin:g} to tell"
    evidence = (
        f"The lead of {method} over {other} is {overall} in {get_score_symbol(claim)} over "
        f"{len(informative)} values{position}; "
        f"it is ahead at {ahead_count} of them and behind at {behind_count}."
    )
    return Finding(verdict, evidence, lead=overall.mean)


def _judge_highest(scores: pd.DataFrame, method: str, claim: Claim, criteria: Criteria) -> Finding:
    """Judge whether a method's curve of means is above the others at a `share` of the values.

    A reader of the figure sees that, and no margin. To exclude chance, the lead over each other
    method must also be significant over those values together.
    """
    others = claim["others"]
    informative = _list_informative_values(scores, method, others, claim, criteria)
    if not informative:
        return _make_tied_finding(method, others)
    leads = [_compute_lead(scores[method], scores[other], claim)[informative] for other in others]
    smallest_leads = np.min([lead.mean() for lead in leads], axis=0)
    win_count, loss_count = (smallest_leads > 0).sum(), (smallest_leads < 0).sum()
    intervals = [_compute_overall_interval(lead, claim, criteria) for lead in leads]
    if win_count <= loss_count:
        verdict = NOT_REPRODUCED
    elif win_count / len(informative) < claim["share"]:
        verdict = PARTLY
    else:
        verdict = REPRODUCED if all(lead.is_ahead(0) for lead in intervals) else INCONCLUSIVE
    sizes = (f"{lead} over {other}" for lead, other in zip(intervals, others, strict=True))
    evidence = (
        f"The mean {get_score_symbol(claim)} of {method} is the best at {win_count} of "
        f"{len(informative)} values. Its lead is {' and '.join(sizes)}."
        f"{_describe_ties(scores[method], informative)}"
    )
    return Finding(verdict, evidence, lead=min(interval.mean for interval in intervals))


def _judge_best(scores: pd.DataFrame, method: str, claim: Claim, criteria: Criteria) -> Finding:
    """Judge whether a method is ahead of all the others at the claim's `share` of the values."""
    others = claim["others"]
    informative = _list_informative_values(scores, method, others, claim, criteria)
    if not informative:
        return _make_tied_finding(method, others)
    margin = criteria["margin"]
    confidence = criteria["confidence"]
    leads_by_other = [
        compute_value_intervals(
            _compute_lead(scores[method], scores[other], claim), confidence, informative
        )
        for other in others
    ]
    win_count = loss_count = tie_count = undecided_count = 0
    for leads in zip(*leads_by_other, strict=True):
        if all(lead.is_ahead(margin) for lead in leads):
            win_count += 1
        elif any(lead.is_behind(margin) for lead in leads):
            loss_count += 1
        elif any(lead.excludes_lead(margin) for lead in leads):
            tie_count += 1
        else:
            undecided_count += 1

    def meets_share(wins: int) -> bool:
        # The second condition keeps two methods from both being best, whatever the share.
        return wins / len(informative) >= claim["share"] and wins > loss_count

    if meets_share(win_count):
        verdict = REPRODUCED
    elif meets_share(win_count + undecided_count):
        verdict = INCONCLUSIVE
    else:
        verdict = PARTLY if win_count > loss_count else NOT_REPRODUCED
    evidence = (
        f"Of {len(informative)} values, {method} is ahead of {' and '.join(others)} by more than "
        f"{margin:g} in {get_score_symbol(claim)} at {win_count}, has no such lead at {tie_count}, "
        f"is behind at {loss_count}, and is too near the margin to tell at {undecided_count}."
    )
    evidence += _describe_ties(scores[method], informative)
    return Finding(verdict, evidence, holds_in_part=win_count > loss_count)


def _judge_much_lower(
    scores: pd.DataFrame, method: str, other: str, claim: Claim, criteria: Criteria
) -> Finding:
    """Judge whether a method's score is under a fraction of another's at every value."""
    fraction = criteria["much_lower"]
    slack = fraction * scores[other] - scores[method]
    intervals = compute_value_intervals(slack, criteria["confidence"])
    under_count = sum(interval.low > 0 for interval in intervals)
    over_count = sum(interval.high <= 0 for interval in intervals)
    if under_count == len(intervals):
        verdict = REPRODUCED
    elif not over_count:
        verdict = INCONCLUSIVE
    else:
        is_under_overall = _compute_overall_interval(slack, claim, criteria).low > 0
        verdict = PARTLY if is_under_overall else NOT_REPRODUCED
    extent = (
        "throughout" if verdict == REPRODUCED else f"at {under_count} of {len(intervals)} values"
    )
    evidence = (
        f"Mean {get_score_symbol(claim)} is {scores[method].mean(axis=None):.2f} for {method} and "
        f"{scores[other].mean(axis=None):.2f} for {other}; "
        f"the ratio is under {fraction:g} {extent}."
    )
    return Finding(verdict, evidence)


def _judge_robustness(table: pd.DataFrame, claim: Claim, criteria: Criteria) -> Finding:
    """Judge whether the loss from a clean to a perturbed case is within the margin.

    Each of the claim's `contrasts` is such a pair. Its `others` appear only in the evidence.
    """
    scores = _pivot_by_method(table, get_score_column(claim))
    means = scores.mean()
    parts = []
    for method in claim["methods"]:
        # The two cases are independent, so pairing their trials is arbitrary but valid.
        losses = [
            _compute_lead(scores[method, clean], scores[method, perturbed], claim)
            for clean, perturbed in claim["contrasts"]
        ]
        intervals = compute_value_intervals(pd.concat(losses, axis=1), criteria["confidence"])
        for (clean, perturbed), loss in zip(claim["contrasts"], intervals, strict=True):
            comparisons = "".join(
                f"; {other} goes from {means[other, clean]:.2f} to {means[other, perturbed]:.2f}"
                for other in claim.get("others", [])
            )
            evidence = (
                f"{perturbed}: the {get_score_symbol(claim)} of {method} goes from "
                f"{means[method, clean]:.2f} to {means[method, perturbed]:.2f}, "
                f"a loss of {loss}{comparisons}."
            )
            if loss.excludes_lead(criteria["margin"]):
                verdict = REPRODUCED
            else:
                verdict = NOT_REPRODUCED if loss.is_ahead(criteria["margin"]) else INCONCLUSIVE
            parts.append(Finding(verdict, evidence))
    return combine_findings(parts)
