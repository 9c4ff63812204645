"""Comparison and Predictions, the questions that they answer, and the saved file."""
