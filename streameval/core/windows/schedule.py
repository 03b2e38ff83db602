"""Where windows lie at a given time, and how wide a pane may be without a window's bound falling inside it."""

from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Ints, distinct
from streameval.units import DAY, HOUR, MINUTE, SECOND, format_duration

ALL = "all"

# Each width divides the next, so narrow panes always roll up into whole wider ones.
LADDER = (100, SECOND, 5 * SECOND, 30 * SECOND, 5 * MINUTE, HOUR, DAY)

# Panes stay narrow this much longer than needed, for the sake of a replica whose clock is behind.
_CLOCK_SLACK_MS = 10 * SECOND


class Span(NamedTuple):
    """The event times in [start_ms, end_ms): a pane, or a window at one moment."""

    start_ms: int
    end_ms: int

    def covers(self, pane: "Span") -> bool:
        return self[0] <= pane[0] and pane[1] <= self[1]

    def overlaps(self, other: "Span") -> bool:
        return self[0] < other[1] and other[0] < self[1]

    def splits(self, pane: "Span") -> bool:
        return pane[0] < self[0] < pane[1] or pane[0] < self[1] < pane[1]


EVER = Span(-(1 << 62), 1 << 62)
NEVER = Span(EVER.end_ms, EVER.end_ms)

Placement = tuple[list[Span], Ints]  # The panes, and the index of each time's pane.


def step_of(length_ms: int) -> int:
    """How far the start of a window moves at a time."""
    return max((width for width in LADDER if 10 * width <= length_ms), default=LADDER[0])


def even_panes(times_ms: Ints, width_ms: int) -> Placement:
    numbers, indexes = distinct(times_ms // width_ms)
    return [Span(n * width_ms, (n + 1) * width_ms) for n in numbers.tolist()], indexes


@dataclass(frozen=True)
class Schedule:
    lengths_ms: tuple[int, ...]
    delay_ms: int = 0
    others: tuple["Schedule", ...] = ()  # Those of other replicas, whose windows the panes must suit as well.

    @property
    def reach_ms(self) -> int:
        """How far back the longest window goes."""
        return max(self.lengths_ms, default=0) + self.delay_ms

    @property
    def head_ms(self) -> int:
        """The width of the newest panes, which the windows' end moves through."""
        return step_of(min((*self.lengths_ms, max(self.delay_ms, 10 * SECOND))))

    def windows(self, now_ms: int, *, delayed: bool = True) -> dict[str, Span]:
        """Each bound is within a tenth of the window's length of where it would ideally be."""
        delay_ms = self.delay_ms if delayed else 0
        moment_ms = now_ms - delay_ms
        # The pane in progress counts at once, unless its events are meant to wait for the delay.
        end_ms = _floor(moment_ms, self.head_ms) + (0 if delay_ms else self.head_ms)
        return {
            format_duration(length): Span(_floor(moment_ms - length, step_of(length)), end_ms)
            for length in sorted(self.lengths_ms)
        }

    def place(self, times_ms: Ints, now_ms: int) -> Placement:
        """The widest pane for each time. Those older than every window share one archive pane."""
        panes: list[Span] = []
        indexes = np.zeros(len(times_ms), np.int64)
        oldest_ms, newest_ms = int(times_ms.min()), int(times_ms.max())
        for zone, width_ms in _narrowest([s._zones(now_ms - _CLOCK_SLACK_MS) for s in (self, *self.others)]):
            if newest_ms < zone.start_ms or zone.end_ms <= oldest_ms:
                continue
            whole = zone.start_ms <= oldest_ms and newest_ms < zone.end_ms
            rows = slice(None) if whole else (zone.start_ms <= times_ms) & (times_ms < zone.end_ms)
            if not len(inside := times_ms[rows]):
                continue
            if width_ms:
                found, local = even_panes(inside, width_ms)
                indexes[rows] = local + len(panes)
                panes += found
            else:
                indexes[rows] = len(panes)
                panes.append(Span(EVER.start_ms, int(inside.max()) + 1))
        return panes, indexes

    def _zones(self, now_ms: int) -> list[tuple[Span, int]]:
        """Stretches of time with one pane width, newest first. Width 0 is the archive."""
        lengths = sorted(self.lengths_ms)
        moment_ms = now_ms - self.delay_ms
        widths = [self.head_ms, *map(step_of, lengths)]
        zones, end_ms = [], EVER.end_ms
        for age_ms, width_ms, next_width_ms in zip([0, *lengths], widths, [*widths[1:], widths[-1]], strict=True):
            start_ms = min(_floor(moment_ms - age_ms, next_width_ms), end_ms)
            zones.append((Span(start_ms, end_ms), width_ms))
            end_ms = start_ms
        return [*zones, (Span(EVER.start_ms, end_ms), 0)]


def _narrowest(zonings: list[list[tuple[Span, int]]]) -> list[tuple[Span, int]]:
    """Zones in which every time has the narrowest pane that any of these gives it."""
    if len(zonings) == 1:
        return zonings[0]
    bounds = sorted({bound for zones in zonings for zone, _ in zones for bound in zone})
    return [
        (span, min((width for zones in zonings for zone, width in zones if width and zone.covers(span)), default=0))
        for span in starmap(Span, pairwise(bounds))
    ]


def _floor(ms: int, step_ms: int) -> int:
    return ms - ms % step_ms
