"""Tables of scores that were computed elsewhere, read into models and splits."""
