"""The result objects: thin faces over an analysis and its reports."""
