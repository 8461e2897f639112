# Snakemake ignores these handlers when another workflow imports this one as a module.


onstart:
    # A run of `verify` alone must not replace the record of the run that made the results.
    if any(job.output for job in workflow.dag.needrun_jobs()):
        record_run(plan.config)


onsuccess:
    if plan.has_paper and any(job.name == "all" for job in workflow.dag.targetjobs):
        logger.info(str(reference.check(list_verified_results())))
