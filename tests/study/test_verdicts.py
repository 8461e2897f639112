import itertools

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from workflow_runs import ROOT

from coinclust.study.claim_tests import judge_claim
from coinclust.study.verdicts import (
    format_headline,
    format_summary_rst,
    group_claims_by_verdict,
    judge_claims,
)

CONFIG = yaml.safe_load((ROOT / "config/claims.yaml").read_text())
CLAIMS = CONFIG["claims"]
CRITERIA = CONFIG["criteria"]
METHODS = ["coincidence", "uniform", "ward"]
REPEATS = 40
LATTICE_CLAIMS = [name for name in CLAIMS if CLAIMS[name]["data"].startswith("fig")]


def make_grid(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)


def make_claim_table(claim, is_true_at):
    """Make scores in which a claim is true at the values, or in the ways, that `is_true_at`."""
    test = claim["test"]
    if claim["data"].startswith("fig"):
        table = make_grid(way=["jitter", "shuffle"], run=range(REPEATS), method=METHODS)
    else:
        cases = list(itertools.chain(*claim.get("contrasts", [])))
        values = cases or [0, 0.15, 20, 42, 45, 50, 55, 58, 70]
        table = make_grid(value=values, trial=range(REPEATS), method=METHODS)
    holds = table.iloc[:, 0].map(is_true_at)
    is_subject = table["method"].isin(claim["methods"])
    # The claim's own methods win where it holds, and the others win elsewhere.
    wins = is_subject == holds
    noise = np.random.default_rng(0).normal(0, 0.01, len(table))
    if test == "finds":
        return table.assign(alpha=np.where(wins, 1, 0.6))
    if test == "alike":
        return table.assign(alpha=0.6 + noise + 0.15 * (is_subject & ~holds))
    if test == "robust":
        is_perturbed = table["value"].str.contains(",")
        return table.assign(alpha=0.9 + noise - 0.2 * (is_perturbed & ~wins))
    is_high = ~wins if test in ("much_lower", "unbalanced", "short_stems") else wins
    measure = np.where(is_high, 1.2, 0.4) + noise
    shapes = ["homogeneity", "height", "balance", "stem_ratio", "stem_relevance"]
    return table.assign(
        alpha=0.6 + 0.2 * wins + noise,
        first_merge_spread=0.2 * ~holds,
        **dict.fromkeys(shapes, measure),
    )


def compute_verdict(name, is_true_at):
    return judge_claim(make_claim_table(CLAIMS[name], is_true_at), CLAIMS[name], CRITERIA).verdict


@pytest.mark.parametrize("name", CLAIMS)
def test_verdict_flips_on_contradicting_data(name):
    assert compute_verdict(name, lambda _: True) == "reproduced"
    assert compute_verdict(name, lambda _: False) == "not reproduced"


@pytest.mark.parametrize("name", LATTICE_CLAIMS)
def test_disagreeing_tie_breakers_give_partly(name):
    assert compute_verdict(name, lambda way: way == "jitter") == "partly"


@pytest.mark.parametrize(
    "name", ["fig17_ahead", "fig17_alike", "fig18_between", "fig19_best", "fig21_ward"]
)
def test_one_contrary_value_gives_partly(name):
    assert compute_verdict(name, lambda value: value != 50) == "partly"


def test_robustness_in_one_space_gives_partly():
    assert compute_verdict("abstract_noise", lambda case: case.startswith("Around")) == "partly"


def test_share_and_ranges_tolerate_one_contrary_value():
    assert compute_verdict("fig18_best", lambda value: value != 50) == "reproduced"
    assert compute_verdict("fig18_between", lambda value: value != 70) == "reproduced"


def test_interval_matches_paired_t_test():
    claim = CLAIMS["fig18_between"]
    table = make_claim_table(claim, lambda _: True).query("value == 50")
    ward, uniform = (table["alpha"][table["method"] == name] for name in ("ward", "uniform"))
    low, high = stats.ttest_rel(ward, uniform).confidence_interval(0.95)
    assert f"({low:+.3f} to {high:+.3f})" in judge_claim(table, claim, CRITERIA).evidence


@pytest.mark.parametrize("name", CLAIMS)
@pytest.mark.parametrize("is_true", [True, False])
def test_insufficient_data_is_inconclusive(name, is_true):
    claim = CLAIMS[name]
    table = make_claim_table(claim, lambda _: is_true)
    for subset in (table[table.iloc[:, 1] < 6], table[table["method"] != claim["methods"][0]]):
        actual, evidence, *_ = judge_claim(subset, claim, CRITERIA)
        assert actual == "inconclusive"
        assert evidence.startswith("Not tested")


def make_sweep_table(means, spread=0.0, seed=0):
    """Make a table from a row of the three methods' mean scores for each value."""
    table = make_grid(value=range(len(means)), trial=range(REPEATS), method=METHODS)
    rng = np.random.default_rng(seed)
    scores = rng.normal(np.repeat(means, REPEATS, axis=0), spread).ravel()
    return table.assign(alpha=scores.clip(0, 1), homogeneity=scores)


def make_claim(test, methods, others=(), **more):
    return {"test": test, "methods": [*methods], "others": [*others], "data": "mine", **more}


@pytest.mark.parametrize(
    ("lead", "ahead", "alike"),
    [
        (0.022, "not reproduced", "reproduced"),
        (0.05, "inconclusive", "inconclusive"),
        (0.08, "reproduced", "not reproduced"),
        (-0.08, "not reproduced", "not reproduced"),
    ],
)
def test_margin_separates_ahead_from_alike(lead, ahead, alike):
    table = make_sweep_table([[0.7 + lead, 0.7, 0.7]] * 3, spread=0.01)
    for test, expected in (("ahead", ahead), ("alike", alike)):
        claim = make_claim(test, ["coincidence"], ["ward"])
        assert judge_claim(table, claim, CRITERIA).verdict == expected


WIN = [0.9, 0.7, 0.7]
EQUAL = [0.8, 0.8, 0.8]
PERFECT = [1, 1, 1]


@pytest.mark.parametrize(
    ("means", "share", "expected"),
    [
        ([EQUAL, EQUAL], 0.51, "not reproduced"),
        ([PERFECT, PERFECT], 0.51, "inconclusive"),
        ([WIN, EQUAL, EQUAL], 0.51, "partly"),
        ([WIN, WIN, EQUAL], 1, "partly"),
        ([WIN, PERFECT, PERFECT], 1, "reproduced"),
        ([WIN, [1, 1, 0.6]], 1, "reproduced"),
        ([[0.7, 0.9, 0.7], PERFECT, PERFECT], 0.51, "not reproduced"),
        ([[0.9, 0.9, 0.6]], 0.51, "not reproduced"),
    ],
)
def test_best_does_not_pass_on_ties(means, share, expected):
    claim = make_claim("best", ["coincidence"], ["uniform", "ward"], share=share)
    assert judge_claim(make_sweep_table(means), claim, CRITERIA).verdict == expected


def test_margin_of_zero_accepts_a_small_lead_that_the_default_margin_rejects():
    table = make_sweep_table([[0.71, 0.7, 0.7]] * 3, spread=0.005)
    for test in ("ahead", "best"):
        claim = make_claim(test, ["coincidence"], ["ward"], share=1)
        assert judge_claim(table, claim, CRITERIA).verdict == "not reproduced"
        assert judge_claim(table, claim | {"margin": 0}, CRITERIA).verdict == "reproduced"


@pytest.mark.parametrize(
    ("means", "share", "expected"),
    [
        ([[0.81, 0.8, 0.7], PERFECT, [1, 1, 0.6]], 1, "reproduced"),
        ([WIN, WIN, [0.7, 0.71, 0.7]], 0.51, "reproduced"),
        ([WIN, WIN, [0.7, 0.71, 0.7]], 1, "partly"),
        ([[0.71, 0.7, 0.6], [0.71, 0.7, 0.6], [0.6, 0.9, 0.5]], 0.51, "inconclusive"),
        ([EQUAL, EQUAL], 0.51, "not reproduced"),
        ([PERFECT], 1, "inconclusive"),
    ],
)
def test_highest_follows_the_direction_of_the_means(means, share, expected):
    claim = make_claim("highest", ["coincidence"], ["uniform", "ward"], share=share)
    assert judge_claim(make_sweep_table(means), claim, CRITERIA).verdict == expected


def test_highest_rejects_equal_methods():
    claim = make_claim("highest", ["coincidence"], ["uniform", "ward"], share=0.51)
    tables = (make_sweep_table([EQUAL] * 3, spread=0.05, seed=seed) for seed in range(100))
    verdicts = [judge_claim(table, claim, CRITERIA).verdict for table in tables]
    assert verdicts.count("reproduced") <= 5


def assert_exclusive(table, criteria, claims, opposites):
    def is_any_reproduced(claims):
        return any(judge_claim(table, claim, criteria).verdict == "reproduced" for claim in claims)

    assert not (is_any_reproduced(claims) and is_any_reproduced(opposites))


# Scores that lie a margin apart, or at the ceiling, are where two tests could overlap.
SCORES = st.sampled_from([0.5, 0.7, 0.73, 0.75, 0.77, 0.9, 0.95, 0.99, 1]) | st.floats(0.3, 1)
SEEDS = st.integers(0, 1000)


@settings(max_examples=150)
@given(
    means=st.lists(st.tuples(SCORES, SCORES, SCORES), min_size=1, max_size=5),
    spread=st.sampled_from([0, 0.01, 0.05]),
    seed=SEEDS,
    margin=st.sampled_from([0.005, 0.05, 0.2]),
    share=st.sampled_from([0, 0.3, 0.51, 1]),
    methods=st.permutations(METHODS),
)
def test_opposite_claims_on_a_sweep_are_never_both_reproduced(
    means, spread, seed, margin, share, methods
):
    table = make_sweep_table(means, spread, seed)
    criteria = CRITERIA | {"margin": margin}
    first, second, third = methods

    def make_winning_claims(winner, loser):
        return [
            make_claim("ahead", [winner], [loser]),
            make_claim("best", [winner], [loser], share=share),
            make_claim("best", [winner], [loser, third], share=share),
        ]

    alike = [make_claim("alike", [first], [second]), make_claim("alike", [second], [first])]
    assert_exclusive(
        table,
        criteria,
        make_winning_claims(first, second),
        make_winning_claims(second, first) + alike,
    )
    highest = make_claim("highest", [first], [second], share=share)
    assert_exclusive(
        table, criteria, [highest], [highest | {"methods": [second], "others": [first]}]
    )
    lower = make_claim("much_lower", [first], [second])
    assert_exclusive(table, criteria, [lower], [make_claim("much_lower", [second], [first])])


@given(
    probabilities=st.tuples(*[st.sampled_from([0, 0.05, 0.5, 0.95, 1])] * 3),
    low=st.sampled_from([0.2, 0.5, 1]),
    seed=SEEDS,
    holds=st.sampled_from([0.1, 0.5, 0.9]),
)
def test_opposite_claims_on_a_lattice_are_never_both_reproduced(probabilities, low, seed, holds):
    table = make_grid(way=["jitter", "shuffle"], run=range(REPEATS), method=METHODS)
    is_high = (np.random.default_rng(seed).random((2 * REPEATS, 3)) < probabilities).ravel()
    score = np.where(is_high, 1, low)
    table = table.assign(alpha=score, homogeneity=score, height=score, balance=score)
    # A stem that is longer than every other branch is longer than their mean too.
    table = table.assign(stem_ratio=2 * score, stem_relevance=2 * score)
    criteria = CRITERIA | {"holds": holds}
    first, second = ["coincidence"], ["ward"]
    for claim, opposite in [
        (make_claim("higher", first, second), make_claim("higher", second, first)),
        (make_claim("taller", first, second), make_claim("taller", second, first)),
        (make_claim("finds", first, second), make_claim("finds", second, first)),
        (make_claim("finds", first, second), make_claim("finds", first + second)),
        (make_claim("balanced", first), make_claim("unbalanced", first)),
        (make_claim("long_stems", first), make_claim("short_stems", first)),
    ]:
        assert_exclusive(table, criteria, [claim], [opposite])


@pytest.mark.parametrize(
    ("configured", "other", "expected"),
    [
        ([WIN], [WIN], "reproduced"),
        ([WIN], [EQUAL], "parameter-dependent"),
        ([EQUAL], [WIN], "parameter-dependent"),
        ([WIN, EQUAL], [EQUAL], "parameter-dependent"),
        ([WIN, EQUAL], [WIN, EQUAL], "partly"),
        ([EQUAL], [PERFECT], "not reproduced"),
    ],
)
def test_verdict_summarises_the_variants(configured, other, expected):
    claim = make_claim("highest", ["coincidence"], ["ward"], share=1, figure=1, claim="Mine")
    tables = {"mine": make_sweep_table(configured), "n=9": make_sweep_table(other)}
    variants = [
        {"parameter": "n", "value": 5, "table": "mine"},
        {"parameter": "n", "value": 9, "table": "n=9"},
    ]
    verdicts, sensitivity = judge_claims(
        {"mine": tables}, {"c": claim}, CRITERIA, {"mine": variants}
    )
    (row,) = verdicts.itertuples()
    assert row.verdict == expected
    assert row.lead == pytest.approx(np.mean([means[0] - means[2] for means in configured]))
    separate = [judge_claim(table, claim, CRITERIA).verdict for table in tables.values()]
    assert list(sensitivity["verdict"]) == separate
    assert list(sensitivity["value"]) == ["5", "9"]
    assert row.baseline == separate[0]
    assert (f"{separate[1]} at n 9" in row.evidence) == (separate[0] != separate[1])


def test_headline_excludes_uncounted_claims():
    claims = {name: CLAIMS[name] for name in ("fig14_ward", "fig20_ward")}
    claims["mine"] = CLAIMS["fig20_ward"] | {"claim": "*H* of my_", "figure": "notes"}
    tables = {"gaussians": make_claim_table(CLAIMS["fig20_ward"], lambda _: True)}
    verdicts, _ = judge_claims({"gaussians": tables}, claims, CRITERIA, variants={})
    assert list(verdicts["counted"]) == ["no", "yes", "yes"]
    assert format_headline(verdicts) == "Of 2 claims: 2 reproduced."
    assert group_claims_by_verdict(verdicts)["reproduced"][0].endswith("(Figure 20)")
    assert r"; \*H\* of my\_ (notes)" in format_summary_rst(verdicts)


def test_each_claim_is_judged_over_the_configured_ranges(full_study):
    sensitivity = pd.read_csv(full_study / "results/sensitivity.csv", dtype=str)
    for claim in CLAIMS.values():
        ranges = CONFIG["sensitivity"][claim["data"]]
        expected = {(name, str(value)) for name in ranges for value in ranges[name]["values"]}
        if claim["data"] in CONFIG["readings"]:
            expected |= {("sampling", "radius"), ("sampling", "area")}
        rows = sensitivity.query(
            "figure == @figure and claim == @text",
            local_dict={"figure": str(claim["figure"]), "text": claim["claim"]},
        )
        assert set(zip(rows["parameter"], rows["value"], strict=True)) == expected


def test_headline_counts_wards_homogeneity_once_and_no_experiment_of_ours():
    counted = [name for name, claim in CLAIMS.items() if "uncounted" not in claim]
    assert [name for name in counted if name.endswith("_ward")] == ["fig20_ward"]
    assert not any(CLAIMS[name]["data"].startswith("claims/") for name in counted)
