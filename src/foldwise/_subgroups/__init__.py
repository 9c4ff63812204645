"""Subgroups: their family of tests, and the Breakdown that shows it."""
