"""Image classification with the Intermediate Matching kernel. The manual's page is docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._classifier import Classifier
    from ._kernel import IntermediateMatchingKernel
    from ._model import load
    from ._project import extract
    from ._project import open as open  # noqa: F401
    from ._run import run

# Without `open`, which a star import must not put in the place of Python's own.
__all__ = ["Classifier", "IntermediateMatchingKernel", "extract", "load", "run"]

# Each is imported on first use, since every rank of the imk program starts through this package.
_HOMES = {
    "Classifier": "_classifier",
    "IntermediateMatchingKernel": "_kernel",
    "extract": "_project",
    "load": "_model",
    "open": "_project",
    "run": "_run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'imk' has no attribute '{name}'")
    try:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    except ImportError as error:
        from ._installation import missing_libraries

        raise ImportError(missing_libraries() or str(error)) from error


def __dir__() -> list[str]:
    return list(_HOMES)
