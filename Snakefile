# Regenerates the figures of Benatti and Costa (2024). See README.md.

from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
ROOT = Path(str(workflow.current_basedir)).resolve()


configfile: ROOT / "config/config.yaml"
configfile: ROOT / "config/claims.yaml"
configfile: ROOT / "config/extended.yaml"


report: "workflow/report/study.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/experiments.smk"
include: "workflow/rules/claims.smk"
include: "workflow/rules/figures.smk"


rule all:
    default_target: not IS_IMPORTED
    input:
        figures=expand(FIGURE_FILES, figure=plan.list_target_figures()),
        tables=expand(FIGURE_TABLE, figure=plan.list_target_figures()),
        sweeps=expand(rules.collect.output.sweep, experiment=plan.list_target_experiments()),
        verdicts=rules.judge_claims.output.verdicts if plan.claims else [],


rule extended:
    input:
        figures=expand(FIGURE_FILES, figure=plan.list_extended_figures()),
        tables=expand(FIGURE_TABLE, figure=plan.list_extended_figures()),
        sweeps=expand(rules.collect.output.sweep, experiment=plan.extended_experiments),


include: "workflow/rules/reference.smk"
include: "workflow/rules/hooks.smk"
