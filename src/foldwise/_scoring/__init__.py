"""Metrics, and each row's influence on them."""
