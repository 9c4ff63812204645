"""Many data sets: their rank tests, result, saved file, reports and diagram."""
