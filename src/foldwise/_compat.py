"""Pickles of foldwise 0.1.0, which name modules that have since moved."""

import sys
from importlib import import_module

_MOVED = {
    "_anova": "_results.anova",
    "_comparison": "_results.comparison",
    "_immutable": "_utils.immutable",
    "_scorer": "_api.scorer",
    "_search": "_api",
    "_search.prefer_simplest": "_api.prefer_simplest",
    "_tukey": "_results.tukey",
    "_warnings": "_utils.warnings",
}


def register_old_modules() -> None:
    """Let pickle find each class where 0.1.0 kept it."""
    for old, new in _MOVED.items():
        sys.modules[f"foldwise.{old}"] = import_module(f"foldwise.{new}")
