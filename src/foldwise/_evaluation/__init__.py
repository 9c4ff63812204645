"""From models and data to a ScoreTable, on splits or on one test set."""
