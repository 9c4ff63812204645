"""Leading pipeline steps that are fitted once for several models."""
