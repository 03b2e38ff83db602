"""Sweeps every live series at intervals and renders the gauges, so that a scrape only has to send them."""

import copy
import logging
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from streameval import planning
from streameval.clock import Timer, now_ms
from streameval.config.settings import Results
from streameval.core.findings.finding import Finding
from streameval.core.metrics.rows import Reporter, Row
from streameval.core.windows.schedule import ALL
from streameval.core.windows.series import Series
from streameval.monitor.formats import Ledger
from streameval.monitor.judging import Judging
from streameval.monitor.state import GroupState
from streameval.outputs import findings, hints
from streameval.outputs.prometheus import gauges

log = logging.getLogger(__name__)

_ENOUGH_FOR_HINTS = 1000  # Events.


class Publication(NamedTuple):
    """One round of results, with the ledger as it was at that moment."""

    state: weakref.ref[GroupState]
    at_ms: int
    rows: list[Row]
    gauges: bytes
    bounds: bytes
    ledger: Ledger
    ignored_corrections: int
    rejected: dict[str, int]
    series: int
    took_s: float
    findings: Sequence[Finding] = ()  # The most important first.
    usual: Mapping[tuple[Series, str], float] = {}  # The usual AUC, by series and window.
    finding_gauges: bytes = b""


class Publisher:
    def __init__(self, results: Results, interval_ms: int, judging: Judging) -> None:
        self._results, self._interval_ms, self._judging = results, interval_ms, judging
        self._reporter = Reporter(planning.gauge_plan(results))
        self._hints_due = True
        self._withheld: set[str] = set()
        self.sweeping = threading.Lock()  # Long requests wait for it now and then, so that sweeps come first.
        self.last: Publication | None = None
        self.listeners: list[Callable[[Publication], None]] = []

    def run(self, current: Callable[[], GroupState | None], stop: threading.Event) -> None:
        timer, rest_s = Timer(self._interval_ms), 0.0
        while not stop.wait(max(min(timer.remaining_s, 2 if self.last else 0.2), rest_s)):
            state, due, rest_s = current(), timer.due(), 0.0
            if state is None:
                self.last = None
            elif due or not self.last or self.last.state() is not state:
                with self.sweeping:
                    self.last = self._publish(state)
                rest_s = self.last.took_s  # However short the interval, leave time to take in deltas.
                for listener in self.listeners:
                    listener(self.last)

    def _publish(self, state: GroupState) -> Publication:
        began, at_ms = time.monotonic(), now_ms()
        with state.lock:
            panes = state.panes
            views = panes.views(at_ms, retired=False)
            totals = (
                copy.deepcopy(state.ledger),
                panes.ignored_corrections,
                dict(panes.rejected),
                panes.live_series(at_ms),
            )
        spans = {view.window: view.span for view in views if view.span}
        withheld = panes.schedule.windows(at_ms).keys() - spans.keys()
        for name in withheld - self._withheld:
            log.warning(
                "window %s is withheld until it can be exact: stored panes are too coarse for it, as after a change "
                "of windows, or while this machine's clock is behind",
                name,
            )
        self._withheld = withheld
        rows = self._reporter.rows(views)
        binary = [row for row in rows if not row.is_summary] if self._hints_due else []
        if overall := [row for row in binary if row.window == ALL and not row.series.segment]:
            self._hint(overall, {row.series for row in binary})
        last = self.last
        unchanged = last and [r._replace(span=None) for r in rows] == [r._replace(span=None) for r in last.rows]
        text = last.gauges if last and unchanged else gauges.render(rows)
        bounds = gauges.render_bounds(spans)
        found, usual, _ = self._judging.after_sweep(
            state, totals[0], self._reporter.plan, views, rows, at_ms, unchanged=bool(unchanged)
        )
        is_same = last and found is last.findings and usual is last.usual
        judged = found, usual, last.finding_gauges if last and is_same else findings.render(found, usual)
        return Publication(weakref.ref(state), at_ms, rows, text, bounds, *totals, time.monotonic() - began, *judged)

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
            log.warning(
                "no event so far has a label in %s; `streameval check` shows the fields", self._results.mapping.label
            )
        for hint in hints.unmatched(self._results, self._reporter.plan, series):
            log.warning("%s", hint)
