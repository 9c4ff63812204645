"""Comparisons of the candidates of a search, from its recorded scores."""
