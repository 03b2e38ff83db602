"""One fault is one finding, however many windows, kinds, segments, classes and versions show it."""

from collections.abc import Callable
from typing import NamedTuple

from streameval.core.findings.kinds import RANKS, Kind
from streameval.core.windows.series import Series


class Symptom(NamedTuple):
    """One series is worse than its baseline in one window, by more than chance and by enough to matter."""

    kind: Kind
    series: Series
    window: str
    value: float
    baseline: float
    threshold: float | None = None  # Of a recall.

    @property
    def distance(self) -> float:
        return abs(self.value - self.baseline)


class Finding(NamedTuple):
    lead: Symptom  # It names the fault. Only its value and baseline change, unless a warning turns critical.
    since_ms: int
    until_ms: int | None = None  # Once it has ended.
    symptoms: tuple[Symptom, ...] = ()  # The most important of the others.
    share: float = 1  # Of its model's events, that the lead's series has.

    def concerns(self, chosen: Callable[[Series], bool]) -> bool:
        return any(chosen(symptom.series) for symptom in (self.lead, *self.symptoms))

    @property
    def order(self) -> tuple[int, float, Series]:
        """The most important comes first."""
        return RANKS[self.lead.kind.name], -self.share * self.lead.distance, self.lead.series
