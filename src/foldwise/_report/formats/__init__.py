"""One file per way to set paragraphs and tables."""
