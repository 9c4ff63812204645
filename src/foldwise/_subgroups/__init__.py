"""Subgroups: their levels, measurements, family of tests and Breakdown."""
