"""The items, predictions and folds that a user brings, and their variances."""
