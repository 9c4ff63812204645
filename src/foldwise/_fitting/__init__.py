"""Fits and their scores. Nothing here knows any statistics."""
