"""All that was counted of a past period. Panes wait on disk, so memory grows with neither the range nor disorder."""

import collections
from collections.abc import Iterator, Mapping
from functools import cache

from streameval.config import Config
from streameval.core.admission import admit
from streameval.core.cells import EMPTY, Cells, Sum, merge, slide
from streameval.core.corrections import WHOLE, Coverage
from streameval.core.counter import Counter, Delta
from streameval.core.packing import pack, unpack
from streameval.core.report import Histograms, View
from streameval.core.schedule import ALL, EVER, NEVER, Span
from streameval.core.series_index import Moment, SeriesIndex
from streameval.offline.steps import OUT_OF_RANGE, Steps, Window
from streameval.outputs import destination
from streameval.outputs.choice import for_prometheus
from streameval.outputs.spool import Spool
from streameval.units import DAY

_MOST_WAITING_CELLS = 3_000_000


class History:
    """Making one checks the options for results and output, so that a mistake shows before the input is read."""

    def __init__(self, config: Config) -> None:
        self.steps = Steps(config)
        destination.check(config)
        self.index = SeriesIndex(config.max_series)
        self.events = 0  # Valid ones, whether in the range or not.
        self.ignored_corrections = 0
        self.rejected: collections.Counter[str] = collections.Counter()
        self.examples: dict[str, str] = {}  # By reason, where the first reject is: "line 17 of scores.csv".
        self.complete = EVER  # The times of which no event is missing. Windows that reach outside are withheld.
        # A gauge stays at zero for a day, as it does live. Elsewhere an empty window has no row.
        self._linger_ms = DAY if for_prometheus(config) else 0
        self._total = Sum()
        self._waiting: dict[int, list[Cells]] = collections.defaultdict(list)
        self._waiting_cells = 0
        self._newest_ms = EVER.start_ms
        self._spool = Spool()

    def __enter__(self) -> "History":
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def counter(self) -> Counter:
        """Its owner adds batches, tallies `rejected`, and flushes it into `add` when it is full and at the end."""
        return self.steps.counter()

    def add(self, delta: Delta, coverage: Coverage = WHOLE) -> None:
        if self.steps.step_ms:
            self._newest_ms = max([self._newest_ms, *(pane.start_ms for pane in delta.panes)])
        # As in the monitor, a series that has left every window gives up its place.
        longest_ms = max((window.length_ms for window in self.steps.windows.values()), default=0)
        admitted = admit(delta, self.index, Moment(0, self._newest_ms - longest_ms, EVER.end_ms), coverage)
        self.rejected.update(admitted.rejected)
        self.events += admitted.events + self.rejected.pop(OUT_OF_RANGE, 0)
        self.ignored_corrections += admitted.ignored_corrections
        for pane, cells in admitted.panes.items():
            if not self.steps.step_ms:
                self._total.add(cells)
                continue
            self._waiting[pane.start_ms].append(cells)
            self._waiting_cells += len(cells) + 100  # A part costs memory even if it is tiny.
        if self._waiting_cells > _MOST_WAITING_CELLS:
            self._spill()

    def total(self) -> View:
        """`all`: every event from --from to --to."""
        self._spill()
        histograms = self._named((self._between(self.steps.range) if self.steps.step_ms else self._total.total()), {})
        return View(ALL, None, histograms, histograms)

    def ends(self) -> Span | None:
        """The first step's end, and the latest that the last one's can be."""
        self._spill()
        if (oldest_ms := self._spool.first_key(EVER.start_ms)) is None:
            return None
        steps, (from_ms, to_ms) = self.steps, self.steps.range
        last_ms = steps.end_after(self._newest_ms) if to_ms == EVER.end_ms else to_ms
        return Span(
            steps.end_after(max(oldest_ms, from_ms, self.complete.start_ms)), min(last_ms, self.complete.end_ms)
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
        sums: dict[Window | str, tuple[Span, Cells]] = {}
        active_ms: dict[int, int] = {}  # The last step at which each series had events in a window.
        while end_ms <= last_ms:
            sums = self._moved(sums, self._spans(end_ms, since_ms))
            active_ms |= {id_: end_ms for w in steps.windows.values() for id_ in sums[w][1].by_series}
            active_ms = {id_: at_ms for id_, at_ms in active_ms.items() if end_ms - at_ms <= self._linger_ms}
            next_ms = self._spool.first_key(end_ms - steps.step_ms)
            if active_ms or (next_ms is not None and next_ms < end_ms):
                if views := self._views(sums, active_ms if self._linger_ms else {}):
                    yield views
                end_ms += steps.step_ms
            elif next_ms is None:
                return
            else:
                end_ms = steps.end_after(next_ms)

    def _spans(self, end_ms: int, since_ms: int) -> dict[Window | str, Span]:
        leads = {0, self.steps.lead_ms}
        windows = [Window(window.length_ms, lead_ms) for window in self.steps.windows.values() for lead_ms in leads]
        spans: dict[Window | str, Span] = {window: window.at(end_ms) for window in windows}
        return spans | {ALL: Span(since_ms, end_ms)} if self.steps.running_total else spans

    def _moved(
        self, sums: Mapping[Window | str, tuple[Span, Cells]], spans: Mapping[Window | str, Span]
    ) -> dict[Window | str, tuple[Span, Cells]]:
        between = cache(self._between)  # The same panes enter every window.
        moved = {}
        for key, span in spans.items():
            old, cells = sums.get(key, (NEVER, EMPTY))
            if old.start_ms <= span.start_ms < old.end_ms:
                entering, leaving = Span(old.end_ms, span.end_ms), Span(old.start_ms, span.start_ms)
                moved[key] = span, slide(cells, [between(entering), -between(leaving)])
            else:
                moved[key] = span, between(span)
        return moved

    def _views(self, sums: Mapping[Window | str, tuple[Span, Cells]], kept: Mapping[int, int]) -> list[View]:
        views = []
        for name in [*self.steps.windows, *[ALL] * self.steps.running_total]:
            window = self.steps.windows.get(name)
            span, cells = sums[window or name]
            if self.complete.covers(span) and (histograms := self._named(cells, kept)):
                twin = sums[window._replace(lead_ms=self.steps.lead_ms)][1] if window else cells
                views.append(View(name, span, histograms, histograms if twin is cells else self._named(twin, kept)))
        return views

    def _named(self, cells: Cells, kept: Mapping[int, int]) -> Histograms:
        by_id = dict.fromkeys(kept, EMPTY) | cells.by_series
        return {self.index.names[id_]: histogram for id_, histogram in by_id.items()}

    def _between(self, span: Span) -> Cells:
        return Sum(map(unpack, self._spool.between(*span))).total()

    def _spill(self) -> None:
        self._spool.add((start_ms, pack(merge(parts))) for start_ms, parts in self._waiting.items())
        self._waiting.clear()
        self._waiting_cells = 0
