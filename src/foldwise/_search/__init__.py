"""Searches: their candidates, refits, effects, optimism and reports."""
