"""The analysis of variance and Tukey's test."""
