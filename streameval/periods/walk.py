"""From stored panes to the windows of each step. Every command that reports a past period walks them this way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from streameval.config.settings import Period
from streameval.core.windows.panes import PaneStore, S, View, Window
from streameval.core.windows.schedule import ALL, EVER, Span
from streameval.periods.steps import Steps
from streameval.units import DAY


class PeriodPanes(PaneStore[S], ABC):
    """A subclass says where the panes are kept, and which times they hold."""

    def __init__(self, period: Period, new_storage: Callable[[], S], block_size: int) -> None:
        super().__init__(period.results.max_series, new_storage, block_size)
        self.period, self.steps = period, Steps(period)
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

    def total(self) -> View:
        """`all`: every event from --from to --to."""
        window = Window(ALL, self.whole_panes(self.steps.range))
        self.move([window])
        view = self.view(window, sorted(self.ids_in(window)))
        assert view
        return view._replace(span=None)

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
        since_ms = max(end_ms - steps.step_ms, steps.range.start_ms)
        since_ms = since_ms if since_ms >= self.complete.start_ms else end_ms
        active_ms: dict[int, int] = {}  # The last step at which each series had events in a window.
        while end_ms <= last_ms:
            sliding = list(map(self._widened, steps.windows(end_ms)))
            running = self._widened(Window(ALL, Span(since_ms, end_ms)))
            windows = [*sliding, running] if steps.running_total else sliding
            self.move(windows)
            ids = {window: self.ids_in(window) for window in windows}
            active_ms |= {id_: end_ms for window in sliding for id_ in ids[window]}
            active_ms = {id_: at_ms for id_, at_ms in active_ms.items() if end_ms - at_ms <= self._linger_ms}
            next_ms = self.first_ms(end_ms - steps.step_ms)
            if active_ms or (next_ms is not None and next_ms < end_ms):
                lingering = active_ms.keys() if self._linger_ms else set()
                shown = (self.view(w, sorted(ids[w] | lingering)) for w in windows if self.complete.covers(w.span))
                if views := [view for view in shown if view and view.histograms]:
                    yield views
                end_ms += steps.step_ms
            elif next_ms is None:
                return
            else:
                end_ms = max(steps.end_after(next_ms - steps.lead_ms), end_ms + steps.step_ms)

    def _widened(self, window: Window) -> Window:
        name, span, drift_span = window
        return Window(name, self.whole_panes(span), drift_span and self.whole_panes(drift_span))
