"""Optional dependencies."""

import importlib
from types import ModuleType

_EXTRA_OF = {
    "anndata": "anndata",
    "h5py": "anndata",
    "jinja2": "plot",
    "matplotlib": "plot",
    "openpyxl": "formats",
    "pyarrow": "formats",
}


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require(package: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        command = f'pip install "nullstraw[{_EXTRA_OF[package]}]"'
        raise MissingExtraError(f"this needs {package}; install it with: {command}") from error
