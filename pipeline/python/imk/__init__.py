"""Image classification with the Intermediate Matching kernel. The manual's page is docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._classifier import Classifier
    from ._kernel import IntermediateMatchingKernel
    from ._model import load
    from ._run import run

__all__ = ["Classifier", "IntermediateMatchingKernel", "load", "run"]

# Each is imported on first use, since every rank of the imk program starts through this package.
_HOMES = {"Classifier": "_classifier", "IntermediateMatchingKernel": "_kernel", "load": "_model", "run": "_run"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'imk' has no attribute '{name}'")
    try:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    except ImportError as error:
        from ._installation import missing_libraries

        raise ImportError(missing_libraries() or str(error)) from error


def __dir__() -> list[str]:
    return __all__
