"""From models and data to a ScoreTable: the only layer that both fits and reasons."""
