"""From recorded scores to tests and verdicts."""
