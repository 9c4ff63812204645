"""The results of a search, and the names of its candidates."""
