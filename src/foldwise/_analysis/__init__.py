"""From a ScoreTable to rankings, pairs and verdicts. Nothing here fits a model."""
