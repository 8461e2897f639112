"""From a user's table to a report. `pipeline` calls each stage in order."""
