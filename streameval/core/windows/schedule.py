"""Where windows lie at a given time, and how wide a pane may be without a window's bound falling inside it."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Ints, distinct
from streameval.units import DAY, HOUR, MINUTE, SECOND, format_duration

ALL = "all"

# Each width divides the next, so narrow panes always roll up into whole wider ones.
LADDER = (100, SECOND, 5 * SECOND, 30 * SECOND, 5 * MINUTE, HOUR, DAY)

# History's panes have each width until their day is so old. After that they are a day wide.
HISTORY_WIDTHS = ((2 * DAY, 5 * MINUTE), (35 * DAY, HOUR))

# Panes stay narrow this much longer than needed, for the sake of a replica whose clock is behind.
_CLOCK_SLACK_MS = 10 * SECOND


class Span(NamedTuple):
    """The event times in [start_ms, end_ms): a pane, or a window at one moment."""

    start_ms: int
    end_ms: int

    def covers(self, pane: Span) -> bool:
        return self[0] <= pane[0] and pane[1] <= self[1]

    def overlaps(self, other: Span) -> bool:
        return self[0] < other[1] and other[0] < self[1]

    def splits(self, pane: Span) -> bool:
        return pane[0] < self[0] < pane[1] or pane[0] < self[1] < pane[1]


EVER = Span(-(1 << 62), 1 << 62)
NEVER = Span(EVER.end_ms, EVER.end_ms)

Placement = tuple[list[Span], Ints]  # The panes, and the index of each time's pane.
_Zones = list[tuple[Span, int]]  # Stretches of time with one pane width. Width 0 is the archive.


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
    others: tuple[Schedule, ...] = ()  # Those of other replicas, whose windows the panes must suit as well.
    history_ms: int = 0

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

    def place(self, times_ms: Ints, now_ms: int, *, for_history: bool = False) -> Placement:
        """The widest pane for each time. Those older than every window, or than history, share one archive pane."""
        return _place(times_ms, _common_zones((self, *self.others), now_ms - _CLOCK_SLACK_MS, for_history))

    def _zones(self, now_ms: int) -> _Zones:
        lengths = sorted(self.lengths_ms)
        moment_ms = now_ms - self.delay_ms
        widths = [self.head_ms, *map(step_of, lengths)]
        zones, end_ms = [], EVER.end_ms
        for age_ms, width_ms, next_width_ms in zip([0, *lengths], widths, [*widths[1:], widths[-1]], strict=True):
            start_ms = min(_floor(moment_ms - age_ms, next_width_ms), end_ms)
            zones.append((Span(start_ms, end_ms), width_ms))
            end_ms = start_ms
        return [*zones, (Span(EVER.start_ms, end_ms), 0)]


@lru_cache(64)  # On a backlog, batch after batch asks about one moment.
def _common_zones(schedules: tuple[Schedule, ...], now_ms: int, for_history: bool) -> _Zones:
    zonings = [schedule._zones(now_ms) for schedule in schedules]
    if for_history and (length_ms := max(schedule.history_ms for schedule in schedules)):
        zonings.append(_history_zones(now_ms, history_start(now_ms, length_ms)))
    return _narrowest(zonings)


def history_start(now_ms: int, length_ms: int) -> int:
    """History is kept in whole days."""
    return max(_floor(now_ms - length_ms, DAY), EVER.start_ms)


def place_in_history(times_ms: Ints, now_ms: int) -> Placement:
    return _place(times_ms, _history_zones(now_ms, EVER.start_ms))


def _history_zones(now_ms: int, from_ms: int) -> _Zones:
    bounds = [EVER.end_ms, *(max(history_start(now_ms, age_ms), from_ms) for age_ms, _ in HISTORY_WIDTHS), from_ms]
    spans = (Span(start_ms, end_ms) for end_ms, start_ms in pairwise([*bounds, EVER.start_ms]))
    return list(zip(spans, [*(width_ms for _, width_ms in HISTORY_WIDTHS), DAY, 0], strict=True))


def _place(times_ms: Ints, zones: _Zones) -> Placement:
    panes: list[Span] = []
    indexes = np.zeros(len(times_ms), np.int64)
    oldest_ms, newest_ms = int(times_ms.min()), int(times_ms.max())
    for zone, width_ms in zones:
        if newest_ms < zone.start_ms or zone.end_ms <= oldest_ms:
            continue
        whole = zone.start_ms <= oldest_ms and newest_ms < zone.end_ms
        rows = slice(None) if whole else (zone.start_ms <= times_ms) & (times_ms < zone.end_ms)
        if not len(inside := times_ms[rows]):
            continue
        if width_ms:
            found, local = even_panes(inside, width_ms)
            # The last pane must not reach into the next zone, where a window may begin.
            found[-1] = Span(found[-1].start_ms, min(found[-1].end_ms, zone.end_ms))
            indexes[rows] = local + len(panes)
            panes += found
        else:
            indexes[rows] = len(panes)
            panes.append(Span(EVER.start_ms, int(inside.max()) + 1))
    return panes, indexes


def _narrowest(zonings: list[_Zones]) -> _Zones:
    """Zones in which every time has the narrowest pane that any of these gives it."""
    if len(zonings) == 1:
        return zonings[0]
    bounds = sorted({bound for zones in zonings for zone, _ in zones for bound in zone})
    found: _Zones = []
    for span in starmap(Span, pairwise(bounds)):
        width_ms = min((width for zones in zonings for zone, width in zones if width and zone.covers(span)), default=0)
        start_ms = found.pop()[0].start_ms if found and found[-1][1] == width_ms else span.start_ms
        found.append((Span(start_ms, span.end_ms), width_ms))
    return found


def _floor(ms: int, step_ms: int) -> int:
    return ms - ms % step_ms
