"""Where the windows of past steps lie. Panes are cut only where a window or the range can begin or end."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC

import numpy as np

from streameval import planning
from streameval.config.settings import Period
from streameval.core.arrays import Ints
from streameval.core.batch import Batch
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.windows.calendar import Calendar
from streameval.core.windows.delta import Delta, DeltaBuilder, breakdowns_of
from streameval.core.windows.panes import Window
from streameval.core.windows.schedule import ALL, EVER, Placement, Span
from streameval.core.windows.series import Model
from streameval.errors import UsageError
from streameval.periods import hours
from streameval.units import DAY, format_duration

OUT_OF_RANGE = "out_of_range"  # Travels among a delta's rejects, but is no fault.

_FOLD_SIZE = 262_144


class Steps:
    def __init__(self, period: Period) -> None:
        results, zone = period.results, period.time_zone
        self._calendar = Calendar(period.step or 0, zone)
        self.step_ms = self._calendar.length_ms  # Of a usual step, since months and local days vary; 0 without steps.
        self.range = Span(
            EVER.start_ms if period.from_ is None else period.from_, EVER.end_ms if period.to is None else period.to
        )
        self._compare = Calendar(period.compare, zone) if period.compare else None
        self._check(period)
        self._step_is_window = bool(self.step_ms) and not results.window
        self._lengths_ms = planning.schedule(replace(results, delay=0)).lengths_ms if self.step_ms else ()
        self.longest_ms = max((self.step_ms if self._step_is_window else 0, *self._lengths_ms))
        # As in the live monitor, drift does not wait for the delay: its span ends this much later than the window.
        self.lead_ms = results.delay if period.for_prometheus and results.reference else 0
        self.running_total = 0 in results.window or results.reference == ALL
        self.cuts_panes = bool(self.step_ms or self._compare)  # Otherwise there is one, of the events in the range.
        # Whole days are compared with whole days, even across a change of the clocks.
        self._by_clock = self._compare is not None and not (self.step_ms % DAY or self._compare.length_ms % DAY)
        self._with_mistakes = period.lists_mistakes
        self._thresholds, self._champion = planning.thresholds(results), dict(results.champion)

        self.needed = Span(self._needed_from_ms(), self.range.end_ms + self.lead_ms)
        # A pane ends at each of these times, and so long before the end of each step of the grid.
        self._grid, self._bounds_ms = self._calendar, list(self.range)
        self._offsets_ms = {length - lead for length in (0, *self._lengths_ms) for lead in (0, self.lead_ms)}
        if self._compare:
            self._bounds_ms += [self._earlier_ms(bound) for bound in self.range if bound not in EVER]
            if not self._by_clock:
                self._offsets_ms |= {offset + self._compare.length_ms for offset in self._offsets_ms}
            elif period.compare != period.step:
                self._grid = Calendar(DAY, zone)

    def _check(self, period: Period) -> None:
        if self.range.start_ms >= self.range.end_ms:
            raise UsageError("--from must be earlier than --to")
        if period.for_prometheus and not self.step_ms:
            raise UsageError("samples for Prometheus need times; add a step, such as --step 1m")
        if period.time_zone != UTC and self.step_ms > DAY and self.step_ms % DAY:
            raise UsageError("with --time-zone, a --step of more than a day must be a whole number of days")
        if period.compare and not self.step_ms and period.from_ is None:
            raise UsageError("--compare needs a span to move back; add --from, or a --step")
        if period.compare == "month" and period.step not in (None, "month"):
            raise UsageError("months differ in length, so --compare month needs --step month; or try --compare 4w")

    def _needed_from_ms(self) -> int:
        """The first step's windows reach back before the range."""
        if (from_ms := self.range.start_ms) == EVER.start_ms:
            return from_ms
        windows = [
            Window(ALL, Span(from_ms, from_ms)),
            *(self.windows(self.end_after(from_ms)) if self.step_ms else ()),
        ]
        return min(each.span.start_ms for window in windows for each in (window, self.earlier(window) or window))

    def builder(self) -> DeltaBuilder:
        return _RangeBuilder(self)

    def step_at(self, time_ms: int) -> Span:
        return self._calendar.step_at(time_ms)

    def end_after(self, time_ms: int) -> int:
        """The end of the step that this time lies in."""
        return self.step_at(time_ms).end_ms

    def count(self, span: Span) -> int:
        """About how many steps this span holds."""
        return -((span.start_ms - span.end_ms) // self.step_ms) if self.step_ms else 1

    def windows(self, end_ms: int) -> list[Window]:
        """Those of the step that ends at this time, the shortest first."""
        spans = {format_duration(length_ms): Span(end_ms - length_ms, end_ms) for length_ms in self._lengths_ms}
        if self._step_is_window:
            spans[self._calendar.name] = self.step_at(end_ms - 1)
        return [
            Window(name, span, Span(span.start_ms + self.lead_ms, end_ms + self.lead_ms) if self.lead_ms else None)
            for name, span in sorted(spans.items(), key=lambda named: -named[1].start_ms)
        ]

    def earlier(self, window: Window) -> Window | None:
        """What --compare puts beside this window."""
        if not self._compare:
            return None
        name, (start_ms, end_ms), _ = window
        span = Span(self._earlier_ms(start_ms), self._earlier_ms(end_ms))
        if name != ALL and not (self._step_is_window and name == self._calendar.name):  # Its length is fixed.
            span = Span(span.end_ms - (end_ms - start_ms), span.end_ms)
        return Window(f"earlier {name}", span)

    def _earlier_ms(self, time_ms: int) -> int:
        assert self._compare
        return self._compare.step_earlier(time_ms) if self._by_clock else time_ms - self._compare.length_ms

    def _place(self, times_ms: Ints) -> Placement:
        ordered, panes, placed = np.sort(times_ms), [], 0
        while placed < len(ordered):
            panes.append(self._pane_at(ordered.item(placed)))
            placed = int(ordered.searchsorted(panes[-1].end_ms))
        return panes, np.array([pane.end_ms for pane in panes]).searchsorted(times_ms, "right")

    def _pane_at(self, time_ms: int) -> Span:
        cuts = [*EVER, *self._bounds_ms]
        for offset_ms in self._offsets_ms if self.step_ms else ():
            cuts += [bound_ms - offset_ms for bound_ms in self._grid.step_at(time_ms + offset_ms)]
        return Span(max(cut for cut in cuts if cut <= time_ms), min(cut for cut in cuts if cut > time_ms))


class _RangeBuilder(DeltaBuilder):
    """Leaves out the events that no result covers, so that their series take up no room."""

    def __init__(self, steps: Steps) -> None:
        place = steps._place if steps.cuts_panes else None
        super().__init__(place, steps._thresholds, _FOLD_SIZE, steps._champion, with_mistakes=steps._with_mistakes)
        self._needed = steps.needed
        self._timed, self._by_hour = bool(steps.step_ms) or steps.range != EVER, not steps.step_ms

    def clear(self) -> None:
        super().clear()
        self._hours: list[Mapping[Model, SparseHistogram]] = []

    def flush(self) -> Delta:
        counted = self._hours  # Flushing adds the last of them.
        return replace(super().flush(), hours=counted)

    def _count(self, batch: Batch) -> None:
        super()._count(batch)
        if self._by_hour and batch.times_ms is not None and len(batch):
            self._hours.append(hours.count(batch, batch.times_ms, next(breakdowns_of(batch))))

    def add(self, batch: Batch) -> None:
        if self._timed and len(batch):
            if batch.times_ms is None:
                raise UsageError("--step, --from and --to need each event's time; name its field with --time")
            inside = (batch.times_ms >= self._needed.start_ms) & (batch.times_ms < self._needed.end_ms)
            if not inside.all():
                self.rejected[OUT_OF_RANGE] += len(batch) - int(inside.sum())
                batch = batch.take(inside)
        super().add(batch)
