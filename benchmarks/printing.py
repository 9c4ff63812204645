"""Benchmark results as Markdown, ready for the docs."""

import os
import platform

import numpy as np
import scipy
import sklearn


def print_environment():
    print(
        f"{os.cpu_count()} cores, Python {platform.python_version()}, scikit-learn "
        f"{sklearn.__version__}, SciPy {scipy.__version__}, NumPy {np.__version__}"
    )


def print_table(title, rows):
    """Print dicts with the same keys, each as soon as it is ready."""
    print(f"\n{title}\n")
    for number, row in enumerate(rows):
        if number == 0:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
