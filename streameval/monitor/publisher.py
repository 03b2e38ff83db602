"""Sweeps the books at intervals and renders the gauges, so that a scrape only has to send them."""

import copy
import logging
import threading
import time
import weakref
from collections.abc import Callable
from typing import NamedTuple

from streameval import planning
from streameval.clock import Timer, now_ms
from streameval.config import Config
from streameval.core.metrics.rows import Reporter, Row
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import ALL
from streameval.core.windows.series import Series
from streameval.monitor.formats import Ledger
from streameval.monitor.state import GroupState
from streameval.outputs import exposition, hints

log = logging.getLogger(__name__)

_ENOUGH_FOR_HINTS = 1000  # Events.


class Publication(NamedTuple):
    """One sweep's results, with the ledger as it was at that moment."""

    books: "weakref.ref[GroupState]"
    at_ms: int
    rows: list[Row]
    gauges: bytes
    bounds: bytes
    ledger: Ledger
    ignored_corrections: int
    rejected: dict[str, int]
    series: int
    took_s: float


def views_of(books: GroupState) -> list[View]:
    """The caller holds the lock."""
    return list(books.panes.views(now_ms(), retired=False))


class Publisher:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._reporter = Reporter(planning.gauge_plan(config.results))
        self._hints_due = True
        self._withheld: set[str] = set()
        self.last: Publication | None = None
        self.listeners: list[Callable[[Publication], None]] = []

    def run(self, current: Callable[[], GroupState | None], stop: threading.Event) -> None:
        timer, rest_s = Timer(self._config.sweep_interval), 0.0
        while not stop.wait(max(min(timer.remaining_s, 0.2), rest_s)):
            books, due, rest_s = current(), timer.due(), 0.0
            if books is None:
                self.last = None
            elif due or not self.last or self.last.books() is not books:
                self.last = self.sweep(books)
                rest_s = self.last.took_s  # However short the interval, leave time to take in deltas.
                for listener in self.listeners:
                    listener(self.last)

    def sweep(self, books: GroupState) -> Publication:
        began, at_ms = time.monotonic(), now_ms()
        with books.lock:
            views, state = views_of(books), books.panes
            totals = (
                copy.deepcopy(books.ledger),
                state.ignored_corrections,
                dict(state.rejected),
                state.live_series(at_ms),
            )
        spans = {view.window: view.span for view in views if view.span}
        withheld = state.schedule.windows(at_ms).keys() - spans.keys()
        for name in withheld - self._withheld:
            log.warning(
                "window %s is withheld until it can be exact: stored panes are too coarse for it, as after a change "
                "of windows, or while this machine's clock is behind",
                name,
            )
        self._withheld = withheld
        rows = self._reporter.rows(views)
        if self._hints_due and (overall := [row for row in rows if row.window == ALL and not row.series.segment]):
            self._hint(overall, {row.series for row in rows})
        last = self.last
        unchanged = last and [r._replace(span=None) for r in rows] == [r._replace(span=None) for r in last.rows]
        gauges = last.gauges if last and unchanged else exposition.render(rows)
        bounds = exposition.render_bounds(spans)
        return Publication(weakref.ref(books), at_ms, rows, gauges, bounds, *totals, time.monotonic() - began)

    def _hint(self, overall: list[Row], series: set[Series]) -> None:
        """Once, when there are events enough to judge the options by."""
        labelled, unlabelled = (
            sum(row.values[name] or 0 for row in overall for name in names)
            for names in (("positives", "negatives"), ("unlabelled",))
        )
        if labelled + unlabelled < _ENOUGH_FOR_HINTS:
            return
        self._hints_due = False
        if not labelled:
            log.warning("no event so far has a label in %s; `streameval check` shows the fields", self._config.label)
        for hint in hints.unmatched(self._config, self._reporter.plan, series):
            log.warning("%s", hint)
