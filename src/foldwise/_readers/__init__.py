"""What users hand in, read into arrays: scores, predictions and search results."""
