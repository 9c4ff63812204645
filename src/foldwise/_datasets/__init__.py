"""Many data sets: their rank tests, records, reports and diagram."""
