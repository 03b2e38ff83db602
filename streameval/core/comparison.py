"""Challengers against the champion, which can be several groups: one for each version or region, say."""

from collections.abc import Mapping
from math import hypot
from typing import NamedTuple

from streameval.core import uncertainty
from streameval.core.series import Group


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


def rivals(champion: Mapping[str, str], labelled: Mapping[Group, int]) -> dict[Group, Group]:
    """For each challenger, the champion's group that shares most of its fields, and of those the most labelled.

    `labelled` has the number of labelled events of each group that is active in the window.
    """
    marks = set(champion.items())
    ordered = sorted(labelled, key=lambda group: (labelled[group], group), reverse=True)
    candidates = {frozenset(group) - marks: group for group in ordered if marks <= set(group)}
    found = {}
    for group in labelled if candidates else ():
        if not marks <= set(group):
            fields = frozenset(pair for pair in group if pair[0] not in champion)
            closest = fields if fields in candidates else max(candidates, key=lambda other: len(other & fields))
            found[group] = candidates[closest]
    return found
