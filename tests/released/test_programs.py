"""A program for any release still runs, and the corrected test keeps its numbers.

The numbers of the other tests may be corrected. docs/upgrading.md lists those changes.
"""

import pytest

from released.fixtures import (
    PROGRAMS,
    close_to,
    expected_numbers,
    result_at,
    without_verdicts,
)

# docs/upgrading.md has the step for these.
UPGRADED = ("/frames/chances/",)


@pytest.mark.slow
@pytest.mark.parametrize("release", PROGRAMS)
def test_the_program_runs_and_keeps_the_numbers_of_the_corrected_test(release):
    program, expected = PROGRAMS[release], expected_numbers(release)
    results, found = program.results()
    assert set(program.CORRECTED) <= set(results)
    assert set(map(result_at, found)) == set(map(result_at, expected))
    lasting = {
        path: value
        for path, value in expected.items()
        # A frame may gain columns, after those that it had.
        if (result_at(path) == "frames" and not path.startswith(UPGRADED))
        or (result_at(path) in program.CORRECTED and isinstance(value, float))
    }
    # With more than two models, the intervals now allow for the family.
    lasting = without_verdicts(lasting) | {
        path: value
        for path, value in lasting.items()
        if result_at(path) in ("two models", "corrected pair", "long table")
    }
    assert {path: found.get(path) for path in lasting} == close_to(lasting)
