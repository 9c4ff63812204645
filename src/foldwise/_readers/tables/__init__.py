"""Tables of scores as people keep them. `scores.read_scores` is the way in."""
