"""The findings of a past period: each step is judged by those before it, as the live monitor would have."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from streameval.core.findings import readings
from streameval.core.findings.finding import Finding
from streameval.core.findings.judge import Judge
from streameval.core.findings.past import MEMORY_MS
from streameval.core.findings.readings import RATES, Readings
from streameval.core.metrics.rows import Row
from streameval.core.windows.schedule import ALL, NEVER, Span
from streameval.core.windows.series import Series
from streameval.units import DAY, HOUR


class StepJudge:
    def __init__(self, new_judge: Callable[[], Judge], last_ms: int) -> None:
        """The events may stop at any time within the step that ends at `last_ms`, so its volume is not judged."""
        self._new_judge, self._judge, self._last_ms = new_judge, new_judge(), last_ms
        self._period = NEVER
        self._seen_ms: dict[Series, int] = {}
        self._worst: dict[tuple[Series, int], Finding] = {}
        self._ended: list[Finding] = []
        self._spans: dict[str, Span] = {}  # Of the last step.
        self._folded_ms = 0

    @property
    def usual(self) -> dict[tuple[Series, str], float]:
        return self._judge.usual_aucs

    def findings(self, whole: Sequence[Row]) -> list[Finding]:
        """Each with its worst value. The rows of the `whole` period may show what is too thin to show in a step."""
        found, judge = [*self._ended, *self._worst.values()], self._new_judge()
        if self._period != NEVER:
            judge.look([readings.of_rows(whole, ALL, self._period, judge.thresholds)])
        known = {(each.kind, each.series) for finding in found for each in (finding.lead, *finding.symptoms)}
        found += [finding for finding in judge.findings if (finding.lead.kind, finding.lead.series) not in known]
        return sorted(found, key=lambda finding: finding.order)

    def add(self, step: Sequence[Row]) -> None:
        rows: dict[str, list[Row]] = defaultdict(list)
        spans = {}
        for row in step:
            if row.span and row.window != ALL:
                rows[row.window].append(row)
                spans[row.window] = row.span
        if spans:
            self._pass_silence(end_ms := max(span.end_ms for span in spans.values()))
            self._period = Span(min(self._period.start_ms, max(span.start_ms for span in spans.values())), end_ms)
            self._seen_ms |= {row.series: end_ms for row in step if not row.is_summary}
            self._look(rows, spans)

    def _pass_silence(self, until_ms: int) -> None:
        """Steps without any events have no rows, but a model that has stopped is at fault in them."""
        while self._spans and self._seen_ms:
            name, (start_ms, end_ms) = max(self._spans.items(), key=lambda named: named[1])
            if (later := Span(end_ms, 2 * end_ms - start_ms)).end_ms > until_ms - (end_ms - start_ms):
                return
            self._look({}, {name: later})

    def _look(self, rows: dict[str, list[Row]], spans: dict[str, Span]) -> None:
        self._spans, judge = spans, self._judge
        ordered = sorted(spans.items(), key=lambda named: named[1], reverse=True)
        start_ms, end_ms = ordered[0][1]
        # As a live series lingers for a day.
        self._seen_ms = {series: ms for series, ms in self._seen_ms.items() if ms >= start_ms - DAY}
        windows = [readings.of_rows(rows.get(n, ()), n, span, judge.thresholds, self._seen_ms) for n, span in ordered]
        for window in windows if end_ms >= self._last_ms else ():
            window.values[:, RATES] = float("nan")
        judge.look(windows)
        worst, self._worst = self._worst, {}
        for finding in (*judge.ended, *judge.findings):
            known = worst.get(key := (finding.lead.series, finding.since_ms), finding)
            if known.lead.kind == finding.lead.kind and known.lead.distance > finding.lead.distance:
                finding = known._replace(until_ms=finding.until_ms)
            if finding.until_ms is None:
                self._worst[key] = finding
            else:
                self._ended.append(finding)
        if start_ms >= judge.past.end_ms:
            self._learn(windows[0])

    def _learn(self, period: Readings) -> None:
        """Short steps are pooled into hours, and old ones forgotten, so that memory is bounded."""
        past, (start_ms, end_ms) = self._judge.past, period.span
        past.learn(period)
        if (hour_ms := end_ms // HOUR * HOUR - 2 * HOUR) > self._folded_ms:
            self._folded_ms = hour_ms
            past.fold(hour_ms + HOUR, period.roster)
            past.keep(lambda span: span.end_ms > start_ms - max(MEMORY_MS + 2 * DAY, 12 * (end_ms - start_ms)))
