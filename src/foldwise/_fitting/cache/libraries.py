"""Which modules are installed libraries, whose version stands for their code."""

import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from importlib import metadata, util
from pathlib import Path

# Every cache key holds the versions of these already.
_ALWAYS_KEYED = frozenset({"foldwise", "joblib", "numpy", "scipy", "sklearn"})
_INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})


def library_release(module_name: str) -> object | None:
    """Return what identifies a library's release, or None for the user's own code."""
    package = module_name.partition(".")[0]
    if package in _ALWAYS_KEYED or package in sys.builtin_module_names:
        return package
    if package in ("", "__main__") or (location := _location(package)) is None:
        return None
    if _INSTALL_FOLDERS.intersection(location.parts):
        return _installed_release(package)
    is_standard = package in sys.stdlib_module_names and location.is_relative_to(
        sysconfig.get_path("stdlib")
    )
    return package if is_standard else None


def _location(package: str) -> Path | None:
    if (module := sys.modules.get(package)) is not None:
        places = [getattr(module, "__file__", None), *getattr(module, "__path__", [])]
    elif (spec := util.find_spec(package)) is not None:
        places = [spec.origin, *(spec.submodule_search_locations or [])]
    else:
        places = []
    return next((Path(place) for place in places if place), None)


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


@cache
def _installed_release(package: str) -> object | None:
    releases = []
    for name in sorted(set(_distributions().get(package, []))):
        distribution = metadata.distribution(name)
        # A package from a folder or from git often changes without a new version.
        is_local = distribution.read_text("direct_url.json") is not None
        files = distribution.read_text("RECORD") if is_local else None
        releases.append((name, distribution.version, files))
    return releases or None
