# The data of every figure passes through these rules. The single data set of a figure such as
# Figure 11 is the experiment `examples/fig11`, which has one trial.


rule generate:
    """Generate the data sets of an experiment for a chunk of trials."""
    input:
        # The model `table` reads these through its own parameters.
        tables=lambda w: list_table_files(plan.list_cases(w.experiment)),
    output:
        datasets="results/datasets/{experiment}/{trials}.npz",
    log:
        "results/logs/generate/{experiment}/{trials}.log",
    benchmark:
        "results/benchmarks/generate/{experiment}/{trials}.tsv"
    conda:
        lambda w: get_environment(plan.get_model_environment(w.experiment))
    params:
        study=get_command,
        fingerprint=hash_job("generate"),
    shell:
        "{params.study} generate {wildcards.experiment} {wildcards.trials}"
        " --datasets {output.datasets:q} 2> {log:q}"


rule cluster:
    """Cluster those data sets with one method, and store the labels and the trees."""
    input:
        datasets=rules.generate.output.datasets,
    output:
        clusterings="results/clusterings/{experiment}/{method}/{trials}.npz",
    log:
        "results/logs/cluster/{experiment}/{method}/{trials}.log",
    benchmark:
        "results/benchmarks/cluster/{experiment}/{method}/{trials}.tsv"
    conda:
        lambda w: get_environment(plan.get_method_environment(w.experiment, w.method))
    params:
        study=get_command,
        fingerprint=hash_job("cluster"),
    shell:
        "{params.study} cluster {wildcards.experiment} {wildcards.method}"
        " --datasets {input.datasets:q} --clusterings {output.clusterings:q} 2> {log:q}"


rule evaluate:
    """Compute α, H and any further scores of each method's clusterings."""
    input:
        datasets=rules.generate.output.datasets,
        clusterings=lambda w: expand_jobs(rules.cluster.output.clusterings, **w),
    output:
        scores="results/scores/{experiment}/{trials}.csv",
    log:
        "results/logs/evaluate/{experiment}/{trials}.log",
    benchmark:
        "results/benchmarks/evaluate/{experiment}/{trials}.tsv"
    conda:
        lambda w: get_environment(plan.get_score_environment(w.experiment))
    params:
        study=get_command,
        fingerprint=hash_job("evaluate"),
    shell:
        "{params.study} evaluate {wildcards.experiment} --datasets {input.datasets:q}"
        " --clusterings {input.clusterings:q} --scores {output.scores:q} 2> {log:q}"


rule collect:
    """Merge the chunks of an experiment's scores into one table."""
    input:
        scores=lambda w: expand_jobs(rules.evaluate.output.scores, w.experiment),
    output:
        sweep=report(
            "results/sweeps/{experiment}.csv",
            caption="../report/scores.rst",
            category="Tables",
            labels={"table": "{experiment}"},
        ),
    log:
        "results/logs/collect/{experiment}.log",
    benchmark:
        "results/benchmarks/collect/{experiment}.tsv"
    conda:
        get_environment("compute")
    params:
        study=get_command,
        fingerprint=hash_job("collect"),
    shell:
        "{params.study} collect --scores {input.scores:q} --sweep {output.sweep:q} 2> {log:q}"
