"""Finished fits on disk, under keys that change whenever a score could."""
