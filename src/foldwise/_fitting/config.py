"""How the models are fitted, as opposed to what is compared."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

from foldwise._scoring.metric import check_scoring_type
from foldwise._utils.checks import check_choice, check_flag
from foldwise._utils.extras import import_extra
from foldwise._utils.typing import OnError


@dataclass(frozen=True, kw_only=True)
class FitConfig:
    """The arguments of `compare_estimators` that shape the fits, with cheap checks."""

    scoring: Any
    cv: Any
    n_splits: int | None
    test_size: float | None
    random_state: Any
    n_jobs: int | None
    on_error: OnError = "warn"
    cache_dir: str | os.PathLike[str] | None = None
    progress: bool = False
    keep_predictions: bool | None = False
    pooled: bool | None = False
    has_subgroups: bool = False
    time: Any = None
    caller: str = "compare_estimators"  # For scikit-learn's errors about routing.
    # The models that are given sample weights but no other metadata.
    weights_only: tuple[str, ...] = ()
    # These models' scorers get the fit's sample_weight even without metadata routing,
    # as they do in scikit-learn's searches from 1.7.
    weighs_scores: Collection[str] = ()
    scores_training_rows: bool = False
    # These models' fits get no groups. They are refits of a search that gave the groups
    # to its splitter alone, as GridSearchCV does without metadata routing.
    without_groups: Collection[str] = ()

    def __post_init__(self) -> None:
        check_choice("on_error", self.on_error, get_args(OnError))
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, Integral) or not self.n_jobs
        ):
            raise ValueError(
                "n_jobs must be None or a whole number other than 0, such as -1 for "
                f"all cores; got {self.n_jobs!r}."
            )
        if not isinstance(self.cache_dir, str | os.PathLike | None):
            raise TypeError(
                f"cache_dir must be a folder's path or None; got {self.cache_dir!r}."
            )
        for name in ("keep_predictions", "pooled"):
            if getattr(self, name) is not None:
                check_flag(name, getattr(self, name))
        object.__setattr__(self, "scoring", check_scoring_type(self.scoring))
        if check_flag("progress", self.progress):
            import_extra("tqdm", "progress=True")

    @property
    def raises(self) -> bool:
        """Whether the first error of a fit ends the comparison."""
        return self.on_error == "raise"

    @property
    def cache_root(self) -> Path | None:
        """The cache's absolute path, since workers may have another working folder."""
        return (
            None
            if self.cache_dir is None
            else Path(self.cache_dir).expanduser().absolute()
        )
