"""Fits that serve several models: leading pipeline steps, and sizes of an ensemble."""
