"""From predictions on one test set to a ScoreTable."""
