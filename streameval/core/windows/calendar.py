"""Time divided into steps, on the clock of a time zone. A local day is 23 or 25 hours long when the clocks change."""

from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np

from streameval.core.windows.schedule import Span
from streameval.units import CALENDAR_MS, DAY, Interval, clock_to_instant, format_duration, instant_to_clock

_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday.


@dataclass(frozen=True)
class Calendar:
    """A duration counts from the epoch, and so does a whole number of local days. Weeks begin on Monday."""

    step: Interval
    zone: tzinfo = UTC

    @property
    def name(self) -> str:
        return self.step if isinstance(self.step, str) else format_duration(self.step)

    @property
    def length_ms(self) -> int:
        """Of a usual step."""
        return CALENDAR_MS[self.step] if isinstance(self.step, str) else self.step

    def step_at(self, time_ms: int) -> Span:
        """The step that this time lies in."""
        length_ms = self.length_ms
        if self.zone is UTC and not isinstance(self.step, str):
            start_ms = time_ms - time_ms % length_ms
            return Span(start_ms, start_ms + length_ms)
        day = self._day_of(time_ms)
        if self.step == "month":
            return Span(self._midnight(_first_of_month(day)), self._midnight(_first_of_month(day, 1)))
        if length_ms < DAY:  # They begin afresh at each midnight.
            start_ms = time_ms - (time_ms - self._midnight(day)) % length_ms
            return Span(start_ms, min(start_ms + length_ms, self._midnight(day + 1)))
        days = length_ms // DAY
        day -= (day + (_EPOCH_WEEKDAY if self.step == "week" else 0)) % days
        return Span(self._midnight(day), self._midnight(day + days))

    def step_earlier(self, time_ms: int) -> int:
        """The same time on the clock, one step of whole days earlier. A date that a month lacks becomes its end."""
        day, of_day_ms = divmod(instant_to_clock(time_ms, self.zone), DAY)
        if time_ms == self._midnight(day):  # Some zones skip from midnight to one o'clock.
            of_day_ms = 0
        if self.step != "month":
            return clock_to_instant(day * DAY - self.length_ms + of_day_ms, self.zone)
        first = _first_of_month(day)
        return clock_to_instant(min((_first_of_month(day, -1) + day - first) * DAY + of_day_ms, first * DAY), self.zone)

    def _midnight(self, day: int) -> int:
        return clock_to_instant(day * DAY, self.zone)

    def _day_of(self, time_ms: int) -> int:
        day = instant_to_clock(time_ms, self.zone) // DAY
        return day + (self._midnight(day + 1) <= time_ms)  # Clocks that go back over midnight do not undo the day.


def _first_of_month(day: int, months_later: int = 0) -> int:
    month = np.datetime64(day, "D").astype("datetime64[M]") + np.timedelta64(months_later, "M")
    return int(month.astype("datetime64[D]").astype(np.int64))
