"""From models and data to a ScoreTable on splits, and the predictions that it keeps."""
