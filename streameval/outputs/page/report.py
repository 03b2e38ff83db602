"""The page as a self-contained file, whose size is bounded whatever the number of series and steps."""

import zlib
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from streameval.core.findings.finding import Finding
from streameval.core.metrics.classes import parted
from streameval.core.metrics.rows import Reporter, Row
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import Series
from streameval.outputs.page.content import Content, comparable
from streameval.outputs.page.detail import COARSE, FINE
from streameval.outputs.page.document import file_page, to_json
from streameval.outputs.page.scope import Scope
from streameval.outputs.page.tally import BarTally, MatrixTally, Tally
from streameval.outputs.page.timeline import Timeline
from streameval.outputs.tables.mistakes import Sources

_MOST_CONTENT_BYTES = 19_000_000  # Past this, a series has only its line in the tables.
_SHARE_OF_TRACKS = 0.6
_MOST_FINE_SERIES = 60
_MOST_STEPS = 10_000
_MOST_TALLIED = 50_000  # Series times steps, each of which is swept.

Between = Callable[[Span], View]


class Report:
    def __init__(self, reporter: Reporter, scope: Scope, sources: Sources, series: int) -> None:
        """`reporter` gives every metric. If it has just swept the last step, that is not swept again."""
        self._reporter, self._plan = reporter, reporter.plan
        self._scope, self._sources = scope, sources
        self.timeline = Timeline(series)

    def html(
        self, views: Sequence[View], findings: Sequence[Finding] | None = None, between: Between | None = None
    ) -> bytes:
        """`between` gives the events from one bound of the timeline to another."""
        rows = list(comparable(self._reporter.rows(views)))
        content = Content(self._plan, self._scope.results.mapping, self._sources, views)
        for view in views:
            content.add_view(view)
        content.add_summaries(rows)
        rows_of = _by_importance(rows, findings or ())
        bounds_ms = self._bounds_ms(findings or ())
        room = _MOST_CONTENT_BYTES - len(to_json([content.as_object(findings), bounds_ms]))
        room -= self._add_tracks(content, rows_of, _SHARE_OF_TRACKS * room)
        tallies = self._tallies(content, list(rows_of), bounds_ms, between) if between and bounds_ms else {}
        for number, (series, own) in enumerate(rows_of.items()):
            entry = content.entry(series)
            room += len(to_json(entry))
            for row in own:
                content.add_detail(row, FINE if number < _MOST_FINE_SERIES else COARSE)
            if number:  # The first is what a file usually opens on.
                entry["packed_details"], entry["details"] = _packed(entry["details"]), {}
            if series in tallies:
                entry["tally"] = _packed(tallies.pop(series).as_object())
            if (room := room - len(to_json(entry))) < 0:
                break
        fields = {name for series in rows_of for name, _ in series.model}
        return file_page(self._plan, self._scope, fields, content.as_object(findings) | {"bounds_ms": bounds_ms})

    def _add_tracks(self, content: Content, ordered: Iterable[Series], room: float) -> int:
        size = 0
        for series in ordered:
            if size < room and (tracks := self.timeline.of(series)):
                text = content.entry(series)["tracks"] = _packed(tracks)
                size += len(text)
        return size

    def _bounds_ms(self, findings: Sequence[Finding]) -> list[int]:
        """Of the steps that periods are made of. If they are too many, some are joined, but not at a finding."""
        every = sorted(self.timeline.bounds_ms)
        of_findings = {ms for finding in findings[:_MOST_STEPS] for ms in (finding.since_ms, finding.until_ms)}
        stride = len(every) // _MOST_STEPS + 1
        return sorted({*every[::stride], *every[-1:], *self.timeline.bounds_ms.intersection(of_findings)})

    def _tallies(
        self, content: Content, ordered: list[Series], bounds_ms: list[int], between: Between
    ) -> dict[Series, Tally]:
        plan, tallies = self._plan, dict[Series, Tally]()
        (whole,) = plan.binary([between(Span(bounds_ms[0], bounds_ms[-1]))])
        for series in ordered[: _MOST_TALLIED // len(bounds_ms)]:
            if series in whole.histograms:
                sweep = Sweep(whole.histograms[series], plan.goals)
                tallies[series] = BarTally(sweep, content.reference_of(series), list(plan.thresholds_of(series)))
            elif plan.targets:
                tallies[series] = MatrixTally(plan.targets)
        stored = {s._replace(model=parted(s.model)[0]) for s in tallies} if plan.targets else tallies.keys()
        for step, bounds in enumerate(pairwise(bounds_ms)):
            view = between(Span(*bounds))
            view = view._replace(histograms={s: view.histograms[s] for s in view.histograms.keys() & stored})
            (binary,) = plan.binary([view._replace(recent=None)])
            for series, cells in {**view.histograms, **binary.histograms}.items():
                if series in tallies:
                    listed = binary.mistakes.get(series)
                    worst = listed.worst(negated=plan.goals.positive_when_low) if listed else []
                    tallies[series].add(step, series, view, cells, list(map(self._sources.line, worst)))
        return tallies


def _by_importance(rows: Iterable[Row], findings: Sequence[Finding]) -> dict[Series, list[Row]]:
    """Totals, then what is at fault, and then by the most that the AUC can be: a few unlucky events are no news."""
    at_fault = {symptom.series for finding in findings for symptom in (finding.lead, *finding.symptoms)}

    def order(row: Row) -> tuple[bool, bool, bool, float]:
        best = 2 if (auc := row.values["roc_auc"]) is None else auc + (row.auc_margin or 0)
        return bool(row.series.segment), row.series not in at_fault, bool(row.span), best

    rows_of: dict[Series, list[Row]] = {}
    for row in sorted(rows, key=order):
        rows_of.setdefault(row.series, []).append(row)
    return rows_of


def _packed(value: object) -> str:
    """For what the page needs only now and then. `unpacked` in file.js undoes it."""
    return b64encode(zlib.compress(to_json(value))).decode()
