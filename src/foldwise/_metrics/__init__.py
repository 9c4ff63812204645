"""Metrics: what a scorer measures, and how it becomes a score per row."""
