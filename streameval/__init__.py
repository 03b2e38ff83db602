"""Exact, fast evaluation of classifiers on Kafka streams and files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Evaluation", "Histogram", "Holdouts", "evaluate", "holdout", "k_fold", "subsampling"]

if TYPE_CHECKING:
    from streameval.api.evaluation import Evaluation, evaluate
    from streameval.api.histogram import Histogram
    from streameval.api.validation import Holdouts, holdout, k_fold, subsampling


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the command line can start without NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'streameval' has no attribute {name!r}")
    module = {"Evaluation": "evaluation", "evaluate": "evaluation", "Histogram": "histogram"}.get(name, "validation")
    return getattr(import_module(f"streameval.api.{module}"), name)
