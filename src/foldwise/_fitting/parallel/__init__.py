"""Sending fits to joblib's workers."""
