"""Saved results, which docs/file-format.md describes."""
