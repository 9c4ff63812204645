"""The results, the questions that they answer, and their saved files."""
