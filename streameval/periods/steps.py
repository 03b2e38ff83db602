"""Where the windows of past steps lie. Panes are cut only where a window or the range can begin or end."""

from dataclasses import replace

import numpy as np

from streameval import planning
from streameval.config.settings import Period
from streameval.core.arrays import Ints, distinct
from streameval.core.batch import Batch
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.panes import Window
from streameval.core.windows.schedule import ALL, EVER, Placement, Span
from streameval.errors import UsageError
from streameval.units import format_duration

OUT_OF_RANGE = "out_of_range"  # Travels among a delta's rejects, but is no fault.

_FOLD_SIZE = 262_144


class Steps:
    def __init__(self, period: Period) -> None:
        results = period.results
        self.step_ms = period.step or 0
        self.range = Span(
            EVER.start_ms if period.from_ is None else period.from_, EVER.end_ms if period.to is None else period.to
        )
        if self.range.start_ms >= self.range.end_ms:
            raise UsageError("--from must be earlier than --to")
        if period.for_prometheus and not self.step_ms:
            raise UsageError("samples for Prometheus need times; add a step, such as --step 1m")
        lengths = self.lengths_ms = planning.schedule(replace(results, delay=0)).lengths_ms if self.step_ms else ()
        # As in the live monitor, drift does not wait for the delay: its span ends this much later than the window.
        self.lead_ms = results.delay if period.for_prometheus and results.reference else 0
        self.running_total = 0 in results.window or results.reference == ALL
        # The first steps' windows reach back before the range.
        self.needed = Span(self.range.start_ms - max(lengths, default=0), self.range.end_ms + self.lead_ms)
        bounds = {lead - length for length in (0, *lengths) for lead in (0, self.lead_ms)}
        self._cuts = sorted({bound % self.step_ms for bound in bounds}) if self.step_ms else []
        self._thresholds = planning.thresholds(results)

    def builder(self) -> DeltaBuilder:
        return _RangeBuilder(self)

    def windows(self, end_ms: int) -> list[Window]:
        """Those of the step that ends at this time."""
        drift_end_ms = end_ms + self.lead_ms
        return [
            Window(
                format_duration(length_ms),
                Span(end_ms - length_ms, end_ms),
                Span(drift_end_ms - length_ms, drift_end_ms) if self.lead_ms else None,
            )
            for length_ms in self.lengths_ms
        ]

    def end_after(self, time_ms: int) -> int:
        """The end of the step that this time lies in."""
        return time_ms - time_ms % self.step_ms + self.step_ms

    def _place(self, times_ms: Ints) -> Placement:
        """Panes are numbered through all steps, and each is divided again into before, in and after the range."""
        numbers = times_ms // self.step_ms
        within_ms = times_ms - numbers * self.step_ms
        numbers *= len(self._cuts)
        for cut_ms in self._cuts[1:]:
            numbers += within_ms >= cut_ms
        used, indexes = distinct(3 * numbers + (times_ms >= self.range.start_ms) + (times_ms >= self.range.end_ms))
        numbers, sides = np.divmod(used, 3)
        zones = np.array([EVER.start_ms, *self.range, EVER.end_ms])
        starts = np.maximum(self._start_of(numbers), zones[sides])
        ends = np.minimum(self._start_of(numbers + 1), zones[sides + 1])
        return list(map(Span, starts.tolist(), ends.tolist())), indexes

    def _start_of(self, numbers: Ints) -> Ints:
        steps, cuts = np.divmod(numbers, len(self._cuts))
        starts_ms: Ints = steps * self.step_ms + np.take(self._cuts, cuts)
        return starts_ms


class _RangeBuilder(DeltaBuilder):
    """Leaves out the events that no result covers, so that their series take up no room."""

    def __init__(self, steps: Steps) -> None:
        super().__init__(steps._place if steps.step_ms else None, steps._thresholds, _FOLD_SIZE)
        self._needed = steps.needed
        self._timed = bool(steps.step_ms) or steps.range != EVER

    def add(self, batch: Batch) -> None:
        if self._timed and len(batch):
            if batch.times_ms is None:
                raise UsageError("--step, --from and --to need each event's time; name its field with --time")
            inside = (batch.times_ms >= self._needed.start_ms) & (batch.times_ms < self._needed.end_ms)
            if not inside.all():
                self.rejected[OUT_OF_RANGE] += len(batch) - int(inside.sum())
                batch = batch.take(inside)
        super().add(batch)
