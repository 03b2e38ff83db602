"""Exact, fast evaluation of binary classifiers on Kafka streams and files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Histogram", "Holdouts", "holdout", "k_fold", "subsampling"]

if TYPE_CHECKING:
    from streameval.api.histogram import Histogram
    from streameval.api.validation import Holdouts, holdout, k_fold, subsampling


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the command line can start without NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'streameval' has no attribute {name!r}")
    return getattr(import_module(f"streameval.api.{'histogram' if name == 'Histogram' else 'validation'}"), name)
