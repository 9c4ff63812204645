"""Type aliases that several modules share."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]  # Of labels, or of numbers of any type.
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
# The user's X or y: an array, a sparse matrix, a data frame or a list. These have no
# type in common, so the alias is for the reader alone.
Data: TypeAlias = Any
RandomStateLike: TypeAlias = int | np.random.RandomState | None
Scorer: TypeAlias = Callable[..., Any]
# One metric, a collection of names, or a dict of metrics. Public signatures take Any,
# because a type checker infers `object` for a list of both names and scorers.
ScoringLike: TypeAlias = str | Scorer | Collection[str] | None

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
Adjustment: TypeAlias = Literal["holm", "bonferroni", "fdr_bh", "max-t", "none"]
OnError: TypeAlias = Literal["warn", "raise"]
PlotKind: TypeAlias = Literal[
    "differences", "means", "scores", "matrix", "posterior", "metrics", "rows"
]
Method: TypeAlias = Literal["auto", "corrected", "by-row"]
Horizon: TypeAlias = int | Literal["auto"] | None
TukeyMethod: TypeAlias = Literal["exact", "randomized", "games-howell", "by-row"]
MarginVerdict: TypeAlias = Literal[
    "equivalent", "non-inferior", "inferior", "inconclusive"
]
PASSING = ("equivalent", "non-inferior")
Margin: TypeAlias = float | Mapping[str, float] | None
