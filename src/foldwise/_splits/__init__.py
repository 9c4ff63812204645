"""Splitters, the sizes of their splits, and cautions about them."""
