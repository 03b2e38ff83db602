"""Past spans of some series: from history, and from the live panes where those are narrower or there is no history."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

import numpy as np

from streameval.clock import now_ms
from streameval.core.histogram.codec import unpack
from streameval.core.histogram.sparse import Sum
from streameval.core.windows.breakdowns import partial_in
from streameval.core.windows.live import SERIES_PER_BLOCK
from streameval.core.windows.panes import View, by_name, mistakes_in
from streameval.core.windows.schedule import EVER, HISTORY_WIDTHS, Span
from streameval.monitor.history.reading import HistoryReader, NotKept, Selection, Wanted
from streameval.monitor.results import most_bytes
from streameval.monitor.state import GroupState
from streameval.units import DAY, format_instant

NARROWEST_IN_HISTORY_MS = HISTORY_WIDTHS[0][1]


class SpanReader(ExitStack):
    """It fetches the panes of `span`, and answers for any part of that. No answer mixes the two sources."""

    def __init__(self, state: GroupState, history: HistoryReader | None, span: Span, wanted: Wanted) -> None:
        super().__init__()
        with state.lock:
            panes = state.panes
            names = {id_: series for id_, series in panes.index.names.items() if wanted(series)}
            numbers = {id_ // SERIES_PER_BLOCK for id_ in names} & panes.blocks.keys()
            chunks = [each for number in numbers for each in panes.blocks[number].storage.overlapping([EVER])]
            self._breakdowns, reach_ms = dict(panes.breakdowns), panes.schedule.reach_ms
        # Without history, only the archive pane is of no use: it does not say when its events were.
        widest_ms, present_ms = NARROWEST_IN_HISTORY_MS if history else DAY + 1, now_ms()
        too_wide = [end_ms for (start_ms, end_ms), _ in chunks if end_ms - widest_ms >= start_ms < present_ms]
        self._live_from_ms = self.from_ms = max(too_wide, default=EVER.start_ms)
        self._kept: Selection | None = None
        if history:
            self._live_from_ms = -(-max(self.from_ms, present_ms - reach_ms) // widest_ms) * widest_ms
            if span.start_ms < self._live_from_ms:
                limit = most_bytes(len(history.series(wanted)))
                self._kept = self.enter_context(closing(history.select([span], wanted, limit, in_memory=True)))
                self.from_ms = history.whole_from_ms(self._kept)
        near = Span(max(span.start_ms - widest_ms, self._live_from_ms), span.end_ms + widest_ms)
        self._live = self.enter_context(closing(Selection(names, in_memory=True)))
        self._live.add(each for each in chunks if near.overlaps(each[0]))

    def first_ms(self, from_ms: int) -> int | None:
        """The earliest time, from this one on, that lies in a pane."""
        from_ms = max(from_ms, self.from_ms)
        kept_ms = self._kept.first_ms(from_ms) if self._kept else None
        return kept_ms if kept_ms is not None and kept_ms < self._live_from_ms else self._live.first_ms(from_ms)

    def view(self, name: str, span: Span, *, with_mistakes: bool = False) -> View:
        """Widened to whole panes."""
        source = self._kept if self._kept and span.start_ms < self._live_from_ms else self._live
        span = source.whole_panes(span)
        if span.start_ms < self.from_ms:
            raise NotKept(f"events are kept by their time only from {format_instant(self.from_ms)} on")
        ids, names = np.array(list(source.names), np.int64), source.names
        cells = Sum(unpack(chunk).without_mistakes.only(ids) for _, chunk in source.overlapping([span])).total()
        histograms = {names[id_]: own for id_, own in cells.by_series.items()}
        mistakes = mistakes_in(chunk for _, chunk in source.overlapping([span])) if with_mistakes else None
        return View(name, span, histograms, histograms, partial_in(self._breakdowns, span), by_name(mistakes, names))

    def steps(self, span: Span, step_ms: int) -> Iterator[View]:
        """Those that have events. A step within a wider pane is widened to it."""
        from_ms = span.start_ms // step_ms * step_ms
        while (first_ms := self.first_ms(from_ms)) is not None and first_ms < span.end_ms:
            start_ms = first_ms // step_ms * step_ms
            view = self.view("", Span(max(start_ms, from_ms, self.from_ms), start_ms + step_ms))
            assert view.span
            from_ms = view.span.end_ms
            if view.histograms:
                yield view
