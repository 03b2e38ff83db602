"""From stored panes to the windows of each step. Every command that reports a past period walks them this way."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property

import numpy as np

from streameval.clock import now_ms
from streameval.config.settings import Period
from streameval.core.histogram.codec import unpack
from streameval.core.windows.calendar import Calendar
from streameval.core.windows.maturity import Counts, Maturity, Profile, Waits
from streameval.core.windows.panes import PaneStore, Storage, View, Window
from streameval.core.windows.schedule import ALL, EVER, Span
from streameval.core.windows.series import Model
from streameval.periods.steps import Steps
from streameval.units import DAY, HOUR

_UNKNOWN = View("", None, {}, None)


class PeriodPanes[S: Storage](PaneStore[S], ABC):
    """A subclass says where the panes are kept, and which times they hold."""

    def __init__(self, period: Period, new_storage: Callable[[], S]) -> None:
        super().__init__(period.results.max_series, new_storage)
        self.period, self.steps, self.lists_mistakes = period, Steps(period), period.lists_mistakes
        self.complete = EVER  # The times of which no event is missing. Windows that reach outside are withheld.
        self.newest_ms = EVER.start_ms  # A time in the newest pane. Without --to, its step is the last.
        # A gauge stays at zero for a day, as it does live. Elsewhere an empty window has no row.
        self._linger_ms = DAY if period.for_prometheus else 0

    @abstractmethod
    def first_ms(self, from_ms: int) -> int | None:
        """The earliest time, from this one on, at which a pane holds events."""

    @abstractmethod
    def whole_panes(self, span: Span) -> Span:
        """The span, widened until no pane lies only partly inside it."""

    def profiles(self) -> Mapping[Model, Profile]:
        """Each model's events by class: in each step, or without steps in each hour."""
        totals = [id_ for id_, series in self.index.names.items() if not series.segment]
        period_at = self.steps.step_at if self.steps.step_ms else Calendar(HOUR).step_at
        found: dict[Model, dict[Span, Counts]] = defaultdict(lambda: defaultdict(Counts))
        for block in self.blocks.values():
            for pane, chunk in block.storage.overlapping([self.steps.needed]):
                cells, period = unpack(chunk), period_at(pane.start_ms)
                for id_, own in cells[np.isin(cells.series, totals)].by_series.items():
                    profile = found[self.index.names[id_].model]
                    profile[period] = profile[period].plus(Counts.of(own))
        return found

    def total(self) -> View:
        """`all`: every event from --from to --to."""
        asked = Window(ALL, self.steps.range)
        window, earlier = self._widened(asked), None if self.steps.step_ms else self._earlier(asked)
        self.move([window, earlier] if earlier else [window])
        view = self._judged(window, earlier, sorted(self.ids_in(window)))
        assert view
        return view._replace(span=None)

    def between(self, span: Span) -> View:
        """The events from one bound of a step's window to another."""
        self.move([window := Window("", span)])
        view = self._judged(window, None, sorted(self.ids_in(window)))
        assert view
        return view

    def ends(self) -> Span | None:
        """The first step's end, and the latest that the last one's can be."""
        if not self.steps.step_ms:
            return None
        self.move([])
        if (oldest_ms := self.first_ms(EVER.start_ms)) is None:
            return None
        steps, (from_ms, to_ms) = self.steps, self.steps.range
        last_ms = steps.end_after(self.newest_ms) if to_ms == EVER.end_ms else to_ms
        return Span(
            steps.end_after(max(oldest_ms - steps.lead_ms, from_ms, self.complete.start_ms)),
            min(last_ms, self.complete.end_ms),
        )

    def views(self) -> Iterator[list[View]]:
        """The windows of each step in order, passing over the steps that would show nothing."""
        if not self.steps.step_ms:
            yield [self.total()]
            return
        if not (ends := self.ends()):
            return
        steps, (end_ms, last_ms) = self.steps, ends
        since_ms = max(steps.step_at(end_ms - 1).start_ms, steps.range.start_ms)
        since_ms = since_ms if since_ms >= self.complete.start_ms else end_ms
        active_ms: dict[int, int] = {}  # The last step at which each series had events in a window.
        while end_ms <= last_ms:
            asked = steps.windows(end_ms)
            if steps.running_total:
                asked.append(Window(ALL, Span(since_ms, end_ms)))
            windows = {self._widened(window): self._earlier(window) for window in asked}
            self.move([*windows, *filter(None, windows.values())])
            ids = {window: self.ids_in(window) for window in windows}
            active_ms |= {id_: end_ms for window in windows if window.name != ALL for id_ in ids[window]}
            active_ms = {id_: at_ms for id_, at_ms in active_ms.items() if end_ms - at_ms <= self._linger_ms}
            next_ms = self.first_ms(steps.step_at(end_ms - 1).start_ms)
            if active_ms or (next_ms is not None and next_ms < end_ms):
                lingering = active_ms.keys() if self._linger_ms else set()
                whole = (window for window in windows if self.complete.covers(window.span))
                shown = (self._judged(window, windows[window], sorted(ids[window] | lingering)) for window in whole)
                if views := [view for view in shown if view and view.histograms]:
                    yield views
                end_ms = steps.end_after(end_ms)
            elif next_ms is None:
                return
            else:
                end_ms = steps.end_after(max(next_ms - steps.lead_ms, end_ms))

    def _judged(self, window: Window, earlier: Window | None, ids: Collection[int]) -> View | None:
        """After a `move`: the window's view, with its pending labels and what --compare puts beside it."""
        if (view := self.view(window, ids)) is None:
            return None
        if earlier:
            before = self._judged(earlier, None, ids) if self.complete.covers(earlier.span) else None
            view = view._replace(earlier=(before or _UNKNOWN)._replace(window=window.name))
        return self._maturity.marked(view._replace(zone=self.period.time_zone), window.span)

    @cached_property
    def _maturity(self) -> Maturity:
        read_ms = self.newest_ms if self.complete.end_ms == EVER.end_ms else self.complete.end_ms
        return Maturity(self.profiles, Waits(now_ms(), read_ms, self.period.results.delay, self.join_wait_ms))

    def _earlier(self, window: Window) -> Window | None:
        earlier = self.steps.earlier(window)
        return earlier and self._widened(earlier)

    def _widened(self, window: Window) -> Window:
        name, span, drift_span = window
        return Window(name, self.whole_panes(span), drift_span and self.whole_panes(drift_span))
