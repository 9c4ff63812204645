"""How each kind of search fitted and scored its candidates, so that refits can too."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from foldwise._fitting.config import FitConfig
from foldwise._fitting.data import Dataset
from foldwise._records.per_model import PerModel, values_by_model
from foldwise._records.score_table import SEARCH, ScoreTable
from foldwise._search.raced import models_of
from foldwise._search.refit import Candidates, check_on_one_split, with_rows
from foldwise._search.score_table import is_optuna
from foldwise._utils.estimators import is_routing_on, sklearn_is_at_least
from foldwise._utils.notes import Note

_PRUNED = (
    "An OptunaSearchCV with enable_pruning trains by partial_fit, which a refit does "
    "not repeat"
)


@dataclass(frozen=True)
class FittedSearches:
    """Fitted searches, their one table, and the search that each candidate is from."""

    searches: Mapping[str, Any]
    table: ScoreTable
    owners: Mapping[str, str]
    data: tuple[Any, Any, Any]
    params: Any
    config: FitConfig

    def by_row(self, raised: Iterable[Note]) -> ScoreTable:
        """Return the table with the variances that refits give."""
        if any(map(_is_pruned, self.searches.values())):
            raise ValueError(f'{_PRUNED}. Leave out method="by-row".')
        if not self.table.standings(next(iter(self.table.metrics))).is_finished.any():
            return self.table  # The analysis explains why nothing can be compared.
        return with_rows(self.table, self._candidates(self.table.names), raised)

    def checked(self) -> ScoreTable:
        """Return the table, if the best candidate of each search repeats its score."""
        table, best = self.table, dict[str, str]()
        found = table.standings(next(iter(table.metrics)))
        if not found.is_finished.any():
            return table  # The analysis explains why nothing can be compared.
        for model in found.models[found.order].tolist():
            best.setdefault(self.owners[table.names[model]], table.names[model])
        checked = [best[key] for key in best if not _is_pruned(self.searches[key])]
        notes = check_on_one_split(table, self._candidates(best.values()), checked)
        if len(checked) < len(best):
            finding = f"{_PRUNED}, so it is assumed to have had these data."
            notes.append(Note("remark", finding))
        return replace(table, notes=(*table.notes, *notes))

    def _candidates(self, names: Collection[str]) -> Candidates:
        """Set up these candidates to be fitted and scored as their searches did."""
        table, models = self.table, dict[str, Any]()
        settings = dict(zip(table.names, table.candidate_params or [], strict=True))
        searches = {name: self.searches[self.owners[name]] for name in names}
        for name, search in searches.items():
            own = dict(settings[name])
            if len(self.searches) > 1:
                del own[SEARCH]
            models |= models_of(search.estimator, [name], [own])
        given = values_by_model("params", self.params, self.searches)
        params = PerModel({name: given[self.owners[name]] for name in names})
        config = replace(
            self.config,
            weighs_scores={n for n, own in searches.items() if _weighs_scores(own)},
            without_groups={n for n, own in searches.items() if withholds_groups(own)},
        )
        return Candidates(models, *Dataset.checked(models, *self.data, params), config)


def _weighs_scores(search: Any) -> bool:
    """Tell whether the search hands the sample_weight of its fit to its scorer."""
    return sklearn_is_at_least(1, 7) and not is_optuna(search)


def _is_pruned(search: Any) -> bool:
    return is_optuna(search) and bool(search.enable_pruning)


def withholds_groups(search: Any) -> bool:
    """Tell whether the search gives its groups to the splitter alone."""
    is_race = hasattr(search, "comparison_")
    return not (is_routing_on() or is_race)
