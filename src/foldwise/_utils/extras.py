"""Optional dependencies, imported when a feature needs them."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, feature: str) -> ModuleType:
    """Import `module`, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{feature} needs {package}. Install it with: pip install {package}"
        ) from error
