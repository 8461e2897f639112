"""The last stage of the pipeline: the summary, the plots, the HTML page and the output files."""
