"""The kinds of finding, and the limits within which a change does not matter."""

from collections.abc import Iterable
from math import nan
from typing import Literal, NamedTuple

from streameval.core.windows.series import Model, Series

CRITICAL, WARNING = "critical", "warning"


class Kind(NamedTuple):
    name: str
    severity: str
    metric: str
    against: Literal["usual", "floor", "champion", "reference"]
    title: str  # A sentence's start, with places for the value and the baseline.
    limit: float | None  # The default. None if it has none of its own.
    of_input: bool = False  # It is about the events and labels that come, not about the scores.


# The most important first. Of the kinds that one fault shows, the first names it.
# fmt: off
KINDS = {kind.name: kind for kind in (
    Kind("scores_tied", CRITICAL, "roc_auc", "usual", "Scores are tied, and AUC fell from {baseline} to {value}", None),
    Kind("auc_dropped", CRITICAL, "roc_auc", "usual", "AUC fell from {baseline} to {value}", 0.03),
    Kind("auc_low", CRITICAL, "roc_auc", "floor", "AUC is {value}, under the floor of {baseline},", 0.6),
    Kind("recall_dropped", CRITICAL, "recall", "usual", "Recall fell from {baseline} to {value}", 0.05),
    Kind("volume_fell", WARNING, "events_per_second", "usual",
         "Events a second fell from {baseline} to {value}", 0.5, of_input=True),
    Kind("label_coverage_fell", WARNING, "label_coverage", "usual",
         "Label coverage fell from {baseline} to {value}", 0.3, of_input=True),
    Kind("auc_missing", WARNING, "rarer_class_per_second", "usual",
         "There is no AUC: the rarer class fell from {baseline} a second to {value}", None, of_input=True),
    Kind("behind_champion", WARNING, "roc_auc", "champion", "AUC is {value}, behind the champion's {baseline},", 0.03),
    Kind("auc_unresolved", WARNING, "roc_auc", "floor",
         "AUC reads {value}, under the floor of {baseline}, with too many scores tied to be sure,", None),
    Kind("miscalibrated", WARNING, "predicted_over_observed", "usual",
         "Predicted over observed positives went from {baseline} to {value}", 0.3),
    Kind("score_drift", WARNING, "score_psi", "reference", "Scores have drifted, with a PSI of {value},", 0.25),
    Kind("estimated_auc_dropped", WARNING, "estimated_roc_auc", "usual",
         "Estimated AUC fell from {baseline} to {value}", 0.03),
)}
# fmt: on
RANKS = {name: rank for rank, name in enumerate(KINDS)}
DEFAULT_LIMITS = {kind.name: kind.limit for kind in KINDS.values() if kind.limit is not None}


class Limit(NamedTuple):
    kind: str
    value: float | None  # None turns the kind off.
    model: Model = ()  # It applies only to models with these fields, if there are any.


def limit_for(model: Model, kind: str, limits: Iterable[Limit]) -> float:
    """That which names most of the model's fields, and of those the last. NaN if the kind is off."""
    own = [limit for limit in limits if limit.kind == kind and Series(model).matches(dict(limit.model))]
    value = max(reversed(own), key=lambda limit: len(limit.model)).value if own else DEFAULT_LIMITS[kind]
    return nan if value is None else value
