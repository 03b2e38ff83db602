"""All that was counted of a past period. Panes wait on disk, so memory grows with neither the range nor disorder."""

from collections.abc import Iterable, Iterator, Sequence

from streameval.config.settings import Period
from streameval.core.windows.admission import WHOLE, Coverage
from streameval.core.windows.delta import Delta
from streameval.core.windows.panes import PaneStore, View, Window
from streameval.core.windows.schedule import ALL, EVER, Span
from streameval.core.windows.series_index import Moment
from streameval.offline.steps import OUT_OF_RANGE, Steps
from streameval.outputs.files import Spool
from streameval.units import DAY

_MOST_WAITING_CELLS = 3_000_000
_ONE_BLOCK = 1 << 31  # Steps are many and each is small, so one large merge beats many small ones.


class DiskStorage(Spool):
    """For panes that no window's bound falls inside. Each can then stand for its first millisecond."""

    def add(self, chunks: Iterable[tuple[Span, bytes]]) -> None:
        self.put((pane.start_ms, chunk) for pane, chunk in chunks)

    def overlapping(self, spans: Sequence[Span]) -> Iterator[tuple[Span, bytes]]:
        read_to_ms = EVER.start_ms
        for span in sorted(spans):
            for start_ms, chunk in self.between(max(span.start_ms, read_to_ms), span.end_ms):
                yield Span(start_ms, start_ms + 1), chunk
            read_to_ms = max(read_to_ms, span.end_ms)

    def resolves(self, span: Span) -> bool:
        return True


class PastPanes(PaneStore[DiskStorage]):
    def __init__(self, period: Period) -> None:
        self.period, self.steps = period, Steps(period)
        self._storage = DiskStorage()
        super().__init__(period.results.max_series, lambda: self._storage, _ONE_BLOCK)
        self.events = 0  # Valid ones, whether in the range or not.
        self.examples: dict[str, str] = {}  # By reason, where the first reject is: "line 17 of scores.csv".
        self.complete = EVER  # The times of which no event is missing. Windows that reach outside are withheld.
        # A gauge stays at zero for a day, as it does live. Elsewhere an empty window has no row.
        self._linger_ms = DAY if period.for_prometheus else 0
        self._newest_ms = EVER.start_ms

    def __enter__(self) -> "PastPanes":
        return self

    def __exit__(self, *_: object) -> None:
        self._storage.close()

    def apply(self, delta: Delta, coverage: Coverage = WHOLE) -> None:
        self._newest_ms = max([self._newest_ms, *(pane.start_ms for pane in delta.panes)])
        # As in the monitor, a series that has left every window gives up its place.
        moment = Moment(0, self._newest_ms - max(self.steps.lengths_ms, default=0), EVER.end_ms)
        self.events += self.add(delta, moment, coverage) + self.rejected.pop(OUT_OF_RANGE, 0)
        if self.steps.step_ms and self.waiting_cells > _MOST_WAITING_CELLS:  # One pane merges as it goes.
            self.move([])

    def total(self) -> View:
        """`all`: every event from --from to --to."""
        window = Window(ALL, self.steps.range if self.steps.step_ms else EVER)
        self.move([window])
        view = self.view(window, sorted(self.ids_in(window)))
        assert view
        return view._replace(span=None)

    def ends(self) -> Span | None:
        """The first step's end, and the latest that the last one's can be."""
        if not self.steps.step_ms:
            return None
        self.move([])
        if (oldest_ms := self._storage.first_key(EVER.start_ms)) is None:
            return None
        steps, (from_ms, to_ms) = self.steps, self.steps.range
        last_ms = steps.end_after(self._newest_ms) if to_ms == EVER.end_ms else to_ms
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
            sliding = steps.windows(end_ms)
            windows = [*sliding, Window(ALL, Span(since_ms, end_ms))] if steps.running_total else sliding
            self.move(windows)
            ids = {window: self.ids_in(window) for window in windows}
            active_ms |= {id_: end_ms for window in sliding for id_ in ids[window]}
            active_ms = {id_: at_ms for id_, at_ms in active_ms.items() if end_ms - at_ms <= self._linger_ms}
            next_ms = self._storage.first_key(end_ms - steps.step_ms)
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
