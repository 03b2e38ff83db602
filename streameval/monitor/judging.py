"""The findings of a monitor's windows. One thread reads the past and another judges, so no sweep waits for Kafka."""

import logging
import math
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaException

from streameval import planning
from streameval.config.settings import Results
from streameval.core.findings import readings
from streameval.core.findings.finding import Finding
from streameval.core.findings.readings import Readings, Roster
from streameval.core.metrics.rows import TOTALS, Plan, Row
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import ALL, EVER, NEVER, Span
from streameval.core.windows.series import Series
from streameval.errors import Failure
from streameval.logs import Throttle
from streameval.monitor import stored_findings
from streameval.monitor.formats import Ledger, StoredFindings
from streameval.monitor.history.reading import HistoryReader, NotKept, Wanted
from streameval.monitor.recalling import Recall
from streameval.monitor.state import GroupState
from streameval.outputs.findings import described, summary
from streameval.units import HOUR, SECOND

log = logging.getLogger(__name__)

_LONGEST_REST_MS = 30 * SECOND  # Between looks, while no number changes. A look costs more than such a sweep.

OpenHistory = Callable[[], HistoryReader | None]


class Judgement(NamedTuple):
    findings: Sequence[Finding] = ()
    usual: Mapping[tuple[Series, str], float] = {}  # The usual AUC, by series and window.
    ended: Sequence[Finding] = ()  # Since the last one.


class LiveJudge:
    """For one state: an aggregator that takes over goes on from the stored findings, and reads the same past."""

    def __init__(
        self, results: Results, plan: Plan, kept: StoredFindings, history: OpenHistory, wanted: Wanted = lambda _: True
    ) -> None:
        self._results, self._judge = results, planning.judge(results, live=True)
        stored_findings.resume(self._judge, kept, results)
        self.resumed = Judgement(self._judge.findings)
        self._recall, self._history = Recall(plan, self._judge.thresholds, wanted), history
        self._reference = plan.reference
        self._lock = threading.Lock()  # For the judge.
        self._spans: dict[str, Span] = {}  # Of the last look, the shortest first.
        self._recalled: set[str] = set()  # The windows whose past has been read. No other is judged.
        self._older_events = 0.0
        self._kept = NEVER  # The times that history has.
        self._roster: Roster | None = None  # Of the last look.
        self._rest = NEVER  # In which another look at the same numbers can wait.

    def note(self, views: Sequence[View], rows: Sequence[Row]) -> None:
        """Where the windows lie, which says what `recall` is to read."""
        spans = {view.window: view.span for view in views if view.span}
        spans = dict(sorted(spans.items(), key=lambda named: named[1], reverse=True))
        events: dict[str, float] = defaultdict(float)
        for row in rows:
            if not row.series.segment:
                events[row.window] += sum(row.values.get(name) or 0 for name in TOTALS)
        self._older_events = events[ALL] - max((events[name] for name in spans), default=0)
        self._recall.compare_with(views, self._reference)
        self._spans = spans

    def look(self, rows: Sequence[Row], now_ms: int) -> Judgement | None:
        """None until there is a past to judge by."""
        by_window = defaultdict(list)
        for row in rows:
            by_window[row.window].append(row)
        windows = [
            readings.of_rows(by_window[name], name, Span(start_ms, min(end_ms, now_ms)), self._judge.thresholds)
            for name, (start_ms, end_ms) in self._spans.items()
            if name in self._recalled
        ]
        if not windows:
            return None
        with self._lock:
            self._judge.look(windows)
            self._roster, (start_ms, end_ms) = windows[-1].roster, windows[0].span
            is_done = len(windows) == len(self._spans) and not self._judge.is_settling
            self._rest = Span(now_ms, now_ms + min((end_ms - start_ms) // 10, _LONGEST_REST_MS)) if is_done else NEVER
            return Judgement(self._judge.findings, self._judge.usual_aucs, self._judge.ended)

    def can_rest(self, now_ms: int) -> bool:
        """If no number has changed. Time alone can make a finding, as when events stop, so a rest is short."""
        return self._rest.start_ms <= now_ms < self._rest.end_ms

    def stored(self) -> StoredFindings:
        with self._lock:
            return stored_findings.capture(self._judge, self._results)

    def recall(self, state: GroupState, pause: Callable[[], bool] = bool, most_hours: float = math.inf) -> list[str]:
        """Read what is due. `pause` is called between periods, and is true to stop.

        Returns the windows that are left out, since they would take more than `most_hours` of history.
        """

        def learn(periods: Iterable[Readings]) -> bool:
            for period in periods:
                with self._lock:
                    self._judge.past.learn(period)
                if pause():
                    return False
            return True

        if not (spans := self._spans) or not learn(self._recall.from_panes(state, next(iter(spans.values())))):
            return []
        try:
            if self._recall.is_backfilled(self._older_events) or self._kept == NEVER:
                self._kept = self._kept_times()
            for name, span in spans.items():
                if len(hours := self._recall.due(span, self._kept)) > most_hours:
                    break
                if not learn(self._recall.from_history(self._history, hours, span.end_ms)):
                    break
                self._recalled.add(name)
        except KafkaException, Failure:
            self._recalled.update(spans)  # Until history can be read, they are judged by the panes.
            raise
        finally:
            with self._lock:
                self._judge.past.keep(self._recall.keep(spans.values()))
                if self._roster:
                    self._judge.past.fold(self._recall.panes_from_ms, self._roster)
        return [name for name in spans if name not in self._recalled]

    def _kept_times(self) -> Span:
        with suppress(NotKept):
            if (reader := self._history()) and (first_ms := reader.catalogue.first_ms) < EVER.end_ms:
                return Span(first_ms // HOUR * HOUR, EVER.end_ms)
        return NEVER


class Judging:
    """A replica's part. While the results are behind the input, the last judgement stands."""

    def __init__(self, results: Results, history: OpenHistory, is_caught_up: Callable[[Ledger], bool]) -> None:
        self._results, self._history, self._is_caught_up = results, history, is_caught_up
        self._current: tuple[weakref.ref[GroupState], LiveJudge] | None = None
        self._last = Judgement()
        self._swept, self._throttle = threading.Event(), Throttle()
        self.history_readable = True  # At the last attempt.

    def after_sweep(
        self,
        state: GroupState,
        kept: Ledger,
        plan: Plan,
        views: Sequence[View],
        rows: Sequence[Row],
        now_ms: int,
        *,
        unchanged: bool = False,
    ) -> Judgement:
        """`unchanged` if the rows have the same numbers as at the last sweep."""
        if not (current := self._current) or current[0]() is not state:
            current = self._current = weakref.ref(state), LiveJudge(self._results, plan, state.findings, self._history)
            self._last = current[1].resumed
        judge = current[1]
        if not (unchanged and judge.can_rest(now_ms)) and self._is_caught_up(kept):
            judge.note(views, rows)
            self._swept.set()
            if judgement := judge.look(rows, now_ms):
                self._announce(judgement)
                self._last, state.findings = judgement, judge.stored()
        return self._last

    def _announce(self, judgement: Judgement) -> None:
        known = {(finding.lead.kind, finding.lead.series) for finding in self._last.findings}
        for finding in judgement.findings:
            if (finding.lead.kind, finding.lead.series) not in known:
                log.warning("finding: %s", described(finding))
        for finding in judgement.ended:
            log.info("a finding has ended: %s", summary(finding))

    def run(self, state_now: Callable[[], GroupState | None], sweeping: threading.Lock, stop: threading.Event) -> None:
        """Reads the past after each sweep, and gives way to the next."""
        while not stop.is_set():
            if self._swept.wait(10):
                self._swept.clear()
                self._recall(state_now, sweeping, stop)
            elif not state_now():
                self._current = None

    def _recall(
        self, state_now: Callable[[], GroupState | None], sweeping: threading.Lock, stop: threading.Event
    ) -> None:
        def pause() -> bool:
            with sweeping:
                return stop.is_set() or state_now() is not state

        try:
            if (current := self._current) and (state := current[0]()):
                current[1].recall(state, pause)
            self.history_readable = True
        except (KafkaException, Failure) as error:
            self.history_readable = False
            if self._throttle.due("history"):
                log.warning("cannot read the usual levels from history, and will try again: %s", error)
