"""From a file, a data frame or an array to samples. Start at `reading`, and then `samples`."""
