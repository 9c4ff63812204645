"""Splitters, fold sizes, and the facts about a resampling."""
