"""From estimators and data to a ScoreTable. Nothing here knows any statistics."""
