# Snakemake reads this profile by itself.
rerun-incomplete: true # finish what a killed run left
show-failed-logs: true
scheduler: greedy # the default solver takes longer to choose these jobs than they take to run
