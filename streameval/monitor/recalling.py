"""Reading the periods that a monitor's usual levels rest on: the latest from its panes, the rest from its history.

Only the hours that the windows are compared with are read, about twelve days of them, however long history is.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from streameval.core.findings import readings
from streameval.core.findings.past import LAGS_MS
from streameval.core.findings.readings import Readings
from streameval.core.histogram.codec import unpack
from streameval.core.histogram.sparse import Sum
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.breakdowns import partial_in
from streameval.core.windows.panes import View, Window
from streameval.core.windows.schedule import ALL, EVER, LADDER, Span
from streameval.monitor.history.reading import HistoryReader, NotKept, Wanted
from streameval.monitor.state import GroupState
from streameval.units import DAY, HOUR, MINUTE

_LONGEST_MS = 7 * DAY  # Longer windows are not compared with history.
_AGEING = 4  # Late labels restate an hour, so it is read again whenever it is so many times older.
_RESTATED = 0.02  # Of a pane's bytes.
_BACKFILLED = 1.25  # Once the events beyond the windows have grown so much, all of history is read again.


class Recall:
    """It remembers what it has read, and gives only the periods that are new or may have changed."""

    def __init__(self, plan: Plan, thresholds: int, wanted: Wanted = lambda _: True) -> None:
        self._plan = replace(plan, names=readings.METRICS, table=None)
        self._thresholds, self._wanted = thresholds, wanted
        self._pane_bytes: dict[Span, int] = {}
        self._read_ms: dict[Span, int] = {}
        self._older_events = 0.0

    @property
    def panes_from_ms(self) -> int:
        """No earlier period will be given from the panes again."""
        return min(self._pane_bytes, default=EVER).start_ms

    def is_backfilled(self, older_events: float) -> bool:
        """Given the number of events beyond the windows. If so, every hour is due again."""
        if grown := older_events > _BACKFILLED * self._older_events:
            self._older_events, self._read_ms = older_events, {}
        return grown

    def compare_with(self, views: Sequence[View], reference: object) -> None:
        """Drift is slow to measure, so in the past only that of the totals is."""
        saved = next((v.histograms for v in views if v.window == reference), reference)
        if isinstance(saved, Mapping):
            (view,) = self._plan.binary([View(ALL, None, {s: h for s, h in saved.items() if not s.segment}, None)])
            self._plan = replace(self._plan, reference=view.histograms)

    def from_panes(self, state: GroupState, shortest: Span) -> Iterator[Readings]:
        """Those that have ended, pooled into periods no longer than the shortest window."""
        length_ms = shortest.end_ms - shortest.start_ms
        width_ms = max(width for width in LADDER if width <= min(length_ms, 5 * MINUTE))
        periods: dict[Span, list[bytes]] = defaultdict(list)
        with state.lock:
            end_ms = (shortest.end_ms - state.panes.schedule.head_ms) // width_ms * width_ms
            names, breakdowns = dict(state.panes.index.names), dict(state.panes.breakdowns)
            for block in state.panes.blocks.values():
                for (start_ms, stop_ms), chunks in block.storage.panes.items():
                    if start_ms > EVER.start_ms and stop_ms <= end_ms and stop_ms - start_ms <= max(HOUR, length_ms):
                        periods[Span(start_ms // width_ms * width_ms, -(-stop_ms // width_ms) * width_ms)] += chunks
        periods = _tiled(periods, end_ms)
        known = self._pane_bytes = {span: size for span, size in self._pane_bytes.items() if span in periods}
        for span in sorted(periods, reverse=True):
            size = sum(map(len, periods[span]))
            if span not in known or abs(size - known[span]) > _RESTATED * size:
                cells = Sum(unpack(chunk).without_mistakes for chunk in periods[span]).total().by_series
                own = {names[id_]: each for id_, each in cells.items() if id_ in names and self._wanted(names[id_])}
                yield self._measured(View("", span, own, own, partial_in(breakdowns, span)), self._plan)
                known[span] = size

    def due(self, window: Span, kept: Span) -> list[Span]:
        """The hours to read for this window, of those in `kept` that the panes lack."""
        kept = Span(kept.start_ms, min([kept.end_ms, *(span.start_ms for span in self._pane_bytes)]))

        def is_due(hour: Span) -> bool:
            age_ms = self._read_ms.get(hour, hour.end_ms) - hour.end_ms
            return hour not in self._read_ms or window.end_ms - hour.end_ms > _AGEING * age_ms

        return sorted(hour for hour in hours_for(window) if kept.covers(hour) and is_due(hour))

    def from_history(
        self, history: Callable[[], HistoryReader | None], hours: Sequence[Span], now_ms: int
    ) -> Iterator[Readings]:
        """A day at a time, which bounds the memory, and what damage can take."""
        plan = replace(self._plan, champion={})
        for _, group in groupby(hours, lambda hour: hour.start_ms // DAY):
            day = list(group)
            try:
                if not (reader := history()):
                    return
                for view in reader.views([Window("", hour) for hour in day], self._wanted):
                    yield self._measured(view, plan)
            except NotKept:
                pass  # The other days give the usual level.
            self._read_ms |= dict.fromkeys(day, now_ms)

    def keep(self, windows: Iterable[Span]) -> Callable[[Span], bool]:
        """Forget the hours that these windows do not need. Gives whether a period is still needed."""
        hours = {hour for window in windows for hour in hours_for(window)}
        self._read_ms = {hour: ms for hour, ms in self._read_ms.items() if hour in hours}
        week_ms = max(window.end_ms for window in windows) - _LONGEST_MS - 2 * DAY
        return lambda span: span.end_ms > week_ms or span in hours

    def _measured(self, view: View, plan: Plan) -> Readings:
        assert view.span
        return readings.of_rows(Reporter(plan).rows([view]), view.window, view.span, self._thresholds)


def hours_for(window: Span) -> set[Span]:
    """Those that a window is compared with, and the ones beside them."""
    length_ms = window.end_ms - window.start_ms
    starts = range(window.start_ms // HOUR * HOUR - HOUR, window.end_ms + 2 * HOUR, HOUR)
    lags = [lag_ms for lag_ms in LAGS_MS if length_ms <= lag_ms] if length_ms <= _LONGEST_MS + DAY else []
    return {Span(start_ms - lag_ms, start_ms - lag_ms + HOUR) for lag_ms in lags for start_ms in starts}


def _tiled(periods: Mapping[Span, list[bytes]], end_ms: int) -> dict[Span, list[bytes]]:
    """With those that overlap joined, and an empty period for each pause in the events."""
    joined: list[tuple[Span, list[bytes]]] = []
    for span in sorted(periods):
        if joined and span.start_ms < (last := joined[-1])[0].end_ms:
            joined[-1] = Span(last[0].start_ms, max(last[0].end_ms, span.end_ms)), last[1] + periods[span]
        else:
            joined.append((span, periods[span]))
    neighbours = pairwise([*(span for span, _ in joined), Span(end_ms, end_ms)])
    return dict(joined) | {Span(a.end_ms, b.start_ms): [] for a, b in neighbours if a.end_ms < b.start_ms}
