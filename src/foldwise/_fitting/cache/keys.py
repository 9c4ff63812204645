"""A key for each model, from everything but the split that its scores depend on."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from sklearn import get_config

from foldwise._fitting.cache.code_check import CodeCheck
from foldwise._fitting.cache.code_identity import describe_code
from foldwise._fitting.data import Dataset
from foldwise._fitting.estimators import whole_state
from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._fitting.model import Model
from foldwise._score_table import library_versions


class Key(NamedTuple):
    """A digest, and the means to check that a worker has the code behind it."""

    digest: str
    code_check: CodeCheck


def model_keys(
    data: Dataset, models: Sequence[Model]
) -> tuple[dict[int, Key], dict[str, str]]:
    """Return the key of each model that has one, and why the others have none."""

    @functools.cache
    def digest_of(name: str | None) -> str:
        value = (data.X, data.y) if name is None else data.metadata[name]
        return fingerprint(value, describe_code)

    keys, reasons = {}, {}
    for index, model in enumerate(models):
        try:
            metadata = [
                sorted((argument, digest_of(name)) for argument, name in routes.items())
                for routes in (model.fit_routes, model.score_routes)
            ]
            keys[index] = _key(model, (digest_of(None), metadata))
        except UnkeyableError as error:
            reasons[model.name] = " ".join(str(error).split())
    return keys, reasons


def _key(model: Model, data_digests: Any) -> Key:
    code = []

    def describe(value: Any) -> Any:
        code.append(value)
        return describe_code(value)

    environment = (library_versions(), get_config())
    recipe = (whole_state(model.estimator), model.scoring, model.metric)
    digest = fingerprint((environment, data_digests, recipe), describe)
    return Key(digest, CodeCheck.of(code))
