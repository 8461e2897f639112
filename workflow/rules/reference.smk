# Neither rule has an output, so each runs whenever it is requested.


rule verify:
    """Fail unless the results equal the reference."""
    input:
        # A run that is not comparable fails without computing anything.
        results=lambda w: [] if reference.diff_parameters().changed else list_verified_results(),
    log:
        "results/logs/verify.log",
    localrule: True
    conda:
        get_environment("compute")
    params:
        study=get_command,
        reference=ROOT / "reference",
    shell:
        "{params.study} verify --reference {params.reference:q} --results {input.results:q}"
        " 2>&1 | tee {log:q}"


rule refresh_reference:
    """Replace the reference by the results."""
    input:
        results=list_results_for_refresh,
    log:
        "results/logs/refresh_reference.log",
    localrule: True
    conda:
        get_environment("compute")
    params:
        study=get_command,
        reference=ROOT / "reference",
    shell:
        "{params.study} refresh_reference --reference {params.reference:q}"
        " --results {input.results:q} 2> {log:q}"
