"""Challengers against the champion, which can be several models: one for each version or region, say."""

from collections.abc import Mapping
from math import hypot
from typing import NamedTuple

from streameval.core.metrics import uncertainty
from streameval.core.windows.series import Model


class Auc(NamedTuple):
    value: float
    stderr: float
    error_bound: float


class Contest(NamedTuple):
    """A challenger against the champion on the same window, taken as independent samples."""

    difference: float
    margin: float

    @classmethod
    def of(cls, challenger: Auc, champion: Auc) -> "Contest":
        stderr, error_bound = hypot(challenger.stderr, champion.stderr), challenger.error_bound + champion.error_bound
        return cls(challenger.value - champion.value, uncertainty.margin(stderr, error_bound))


def rivals(champion: Mapping[str, str], labelled: Mapping[Model, int]) -> dict[Model, Model]:
    """For each challenger, the champion's model that shares most of its fields, and of those the most labelled.

    `labelled` has the number of labelled events of each model that is active in the window.
    """
    marks = set(champion.items())
    ordered = sorted(labelled, key=lambda model: (labelled[model], model), reverse=True)
    candidates = {frozenset(model) - marks: model for model in ordered if marks <= set(model)}
    found = {}
    for model in labelled if candidates else ():
        if not marks <= set(model):
            fields = frozenset(pair for pair in model if pair[0] not in champion)
            closest = fields if fields in candidates else max(candidates, key=lambda other: len(other & fields))
            found[model] = candidates[closest]
    return found
