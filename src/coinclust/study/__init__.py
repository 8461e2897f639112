"""The study behind the Snakemake workflow.

Data passes through these stages. Each has the `run_*` function that its rule calls.

- `datasets` generates seeded trials from `models` or `labelled_tables`;
- `methods` clusters them with a linkage, a user's similarity index or an estimator (`default`,
  one of the `rivals`, or a user's);
- `scores` evaluates the clusterings, and `ties` repeats a lattice under many tie orders;
- `sensitivity` repeats those stages at other values of the parameters that the paper leaves open;
- `claim_tests` tests the `claims` with confidence `intervals`, and `verdicts` summarises them;
- `figures` draws;
- `reference` compares the results with the expected ones.

`config` validates the config with `schema` and `plugin_checks`. `plan` derives each job's
arguments from it, using `axes`, and `fingerprint` decides when a job is stale. `plugins` loads
and calls code that the config names, `storage` reads and writes intermediate files,
`provenance` records the environment, and `portable` is processor-independent arithmetic.
"""
