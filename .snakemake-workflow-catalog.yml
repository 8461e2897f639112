# How the Snakemake workflow catalog presents this workflow.
usage:
  mandatory-flags:
    desc: >-
      Run it in a clone of the whole repository, since its rules call the package in src/.
      It needs no input files and no further flags.
    flags: ""
  software-stack-deployment:
    conda: true
  report: true
