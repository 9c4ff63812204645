"""Searches: their candidates, races, refits, effects, optimism and reports."""
