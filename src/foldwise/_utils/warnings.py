"""The package's warning class, and warnings that point at the caller's line."""

import inspect
import warnings


class ComparisonWarning(UserWarning):
    """Something about a comparison may make its verdict misleading or incomplete.

    A `Comparison` keeps the text of these warnings in its ``notes``.

    Examples
    --------
    Stop at the first caution, which for a doubtful design is before any fit:

    >>> import warnings
    >>> from foldwise import ComparisonWarning, corrected_resampled_ttest
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ComparisonWarning)
    ...     corrected_resampled_ttest([2, 3, 4], [1, 2, 3], 80, 20)
    Traceback (most recent call last):
    foldwise.ComparisonWarning: The two models differ by the same amount ...
    """


def warn(message: str, category: type[Warning] = ComparisonWarning) -> None:
    """Warn from the nearest frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("foldwise._"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
