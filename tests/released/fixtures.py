"""The program of each release, and the files that it wrote with that release."""

import json
import re
from pathlib import Path

from pytest import approx, importorskip

from released import program_0_1_0, program_0_2_0, program_0_3_0

PROGRAMS = {
    "0.1.0": program_0_1_0,
    "0.2.0": program_0_2_0,
    "0.3.0": program_0_3_0,
    "0.4.0": importorskip("released.program_0_4_0"),  # It needs pandas and LightGBM.
    "0.5.0": importorskip("released.program_0_5_0"),
}


def folder_of(release):
    return Path(__file__).parent / f"v{release.replace('.', '_')}"


def expected_numbers(release):
    """Return every number and name that the program read, by its path."""
    return json.loads((folder_of(release) / "numbers.json").read_text())


def result_at(path):
    """Return the name of the result that a path, as in /run/pairs/0/a, lies in."""
    return path.split("/")[1]


def without_verdicts(numbers):
    """Leave out what follows the current rules: intervals, adjustments and verdicts.

    The intervals of Tukey's test and of a model's own score are not among those.
    """
    verdicts = re.compile(
        r"(pairs?|rows|ranking).*/(ci_|gap_|p_(adj|vs|non|eq)|signif|winner|margin_verd)"
        r"|/contenders/|/varies/"
    )
    return {path: value for path, value in numbers.items() if not verdicts.search(path)}


def close_to(expected):
    # The fixtures come from SciPy 1.11, whose quantiles of t have about nine digits.
    return {
        path: approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value
        for path, value in expected.items()
    }
