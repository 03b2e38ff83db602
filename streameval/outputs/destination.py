"""One pass over the steps feeds every output. No file takes its place until all of them have succeeded."""

import collections
import logging
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain
from typing import BinaryIO, NamedTuple

from streameval import planning
from streameval.config.settings import Outputs
from streameval.core import references
from streameval.core.findings.finding import Finding
from streameval.core.findings.steps import StepJudge
from streameval.core.metrics.classes import TARGET, by_target, target_series
from streameval.core.metrics.rows import Plan, Reporter, Row
from streameval.core.metrics.table import METRICS
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import ALL, EVER, NEVER, Span
from streameval.core.windows.series import Series
from streameval.errors import Failure, UsageError, needs_extra
from streameval.events.fields import MappedFields
from streameval.outputs import findings, gate, hints, sweeping
from streameval.outputs.files import check_writable, opened
from streameval.outputs.prometheus import gauges, openmetrics, samples
from streameval.outputs.tables import formats, mistakes, sheets, summary, text
from streameval.outputs.terminal import progress

log = logging.getLogger(__name__)

_MOST_FINDINGS = 20  # Under the tables.
_Listener = Callable[[list[Row]], None]


class StepViews(NamedTuple):
    """What there is to report."""

    steps: Iterable[list[View]]  # The windows of each step. It is read once.
    total: Callable[[], View]  # `all`. It is asked for only after the steps.
    series: Collection[Series]
    ends: Span | None = None  # Where the steps' ends lie, if a period is divided into steps.
    at_ms: int | None = None  # Given where the one step is a monitor's state at that moment.
    partial: bool = False  # Whether any row can be partial.
    shown: Callable[[Series], bool] | None = None  # If only some are; the rest are there to be compared with.
    findings: Sequence[Finding] | None = None  # Of a monitor at one moment. Those of steps are found on the way.
    between: Callable[[Span], View] | None = None  # After the steps: the events from one of their bounds to another.
    rejected: Mapping[str, int] | None = None  # By reason, if that is known.
    lost_before_ms: int | None = None  # If input was lost: any span that begins earlier can lack events.


def check(outputs: Outputs, *, for_request: bool = False) -> None:
    """Refuse now what would otherwise fail after all the input has been read."""
    planning.gauge_plan(outputs.results)
    gate.check(outputs)
    if outputs.for_prometheus:
        fields = MappedFields.of(outputs.results.mapping).model_fields
        fields += [TARGET, "predicted"] if outputs.results.mapping.classes else []
        gauges.check_label_names(fields)
        samples.check_extra_labels(outputs.extra_label, fields)
    if outputs.remote_write:
        from streameval.outputs.prometheus.remote_write import Endpoint

        Endpoint(outputs.remote_write)
    if outputs.show != "results" and outputs.format in ("openmetrics", None):
        raise UsageError(f"--show {outputs.show} needs --format table, json, csv or parquet")
    if outputs.format == "parquet":
        if outputs.output in (None, "-") and not for_request and sys.stdout.isatty():
            raise UsageError("Parquet is not text; give --output FILE")
        with needs_extra("files", "--format parquet"):
            import pyarrow  # noqa: F401
    check_writable((outputs.output, outputs.report, outputs.save_reference), outputs.files)


def at_one_moment(views: list[View], at_ms: int) -> StepViews:
    """A monitor's windows."""
    total = next((view for view in views if view.window == ALL), View(ALL, None, {}, {}))
    series = {each for view in views for each in view.histograms}
    return StepViews([views], lambda: total, series, at_ms=at_ms, partial=any(v.partial for v in views))


def write(views: StepViews, outputs: Outputs, into: BinaryIO | None = None) -> None:
    """Write every output, and then apply --fail-if: a failed gate is when the results are wanted most.

    With `into`, the results go there as the answer to a request, with no hints in the log and no progress bar.
    """
    conditions = gate.Gate(outputs)
    try:
        _write(views, outputs, [conditions.add] if outputs.fail_if else [], into)
    except BrokenPipeError:
        if outputs.fail_if:
            raise Failure("the output was closed before --fail-if had seen every result; use --output FILE") from None
        raise
    conditions.close()


def _write(views: StepViews, outputs: Outputs, listeners: list[_Listener], into: BinaryIO | None) -> None:
    """The writer of --format iterates over the swept steps. The other outputs are listeners, called with each step."""
    reporter = Reporter(sweeping.plan_for(outputs))
    views = views._replace(series=target_series(views.series, reporter.plan.targets))
    hints.require_champion(outputs.required_champion, views.series)
    for hint in () if into or views.shown else hints.unmatched(outputs.results, reporter.plan, views.series):
        log.warning("%s", hint)
    catalogue = samples.Catalogue(outputs.extra_label, METRICS.keys() - planning.gauge_names(outputs.results))

    def scrape(rows: list[Row]) -> samples.Scrape:
        if views.at_ms:
            return catalogue.scrape(views.at_ms, rows)
        # A past step's `all` is left out: it would pass for the monitor's own, which counts from another start.
        return catalogue.scrape(_end_ms(rows) + outputs.results.delay, [row for row in rows if row.window != ALL])

    if views.at_ms and not into:
        listeners.append(hints.warn_of_unresolved)
    if outputs.report:
        from streameval.outputs.page.report import Report
        from streameval.outputs.page.scope import Scope

        scope = Scope(outputs.title, outputs.results, outputs.from_, outputs.to, views.rejected)
        report = Report(reporter, scope, _sources(outputs), len(views.series))
        if views.ends:
            listeners.append(report.timeline.add)
    if outputs.remote_write:
        from streameval.outputs.prometheus.remote_write import Endpoint, Sender

        sender = Sender(Endpoint(outputs.remote_write), catalogue)
        listeners.append(lambda rows: sender.add(scrape(rows)))

    step_judge = None
    if views.ends and outputs.shows_findings:
        step_judge = StepJudge(lambda: planning.judge(outputs.results, live=False), views.ends.end_ms)
    elif outputs.show == "findings" and views.findings is None:
        raise UsageError("--show findings judges each step by those before it; add a --step, such as --step 1h")

    last_views: list[View] = []

    @cache
    def final_views() -> list[View]:
        """The last step's windows and the whole period. Asked for together, none of them is swept again."""
        return [*(view for view in last_views if view.window != ALL), views.total()]

    @cache
    def found() -> list[Finding]:
        """After the last step."""
        every = views.findings or ()
        if step_judge:
            every = step_judge.findings([row for row in reporter.rows(final_views()) if row.window == ALL])
        return [finding for finding in every if not views.shown or finding.concerns(views.shown)]

    def remembered(step: list[View]) -> list[View]:
        last_views[:] = step
        return step

    with ExitStack() as files:
        file = into or files.enter_context(opened(outputs.output))
        with ExitStack() as bar:
            if views.ends and not (into or (outputs.format and file.isatty())):  # A bar would cover the results.
                listeners.append(bar.enter_context(_progress(views.ends)))
            swept = sweeping.swept(map(remembered, views.steps), reporter, outputs)
            if step_judge:  # It needs the rows that are not shown too.
                swept = _announced(swept, [step_judge.add])
            if shown := views.shown:
                swept = filter(None, ([row for row in rows if shown(row.series)] for rows in swept))
            steps = _announced(swept, listeners)
            if outputs.format == "openmetrics":
                file.writelines(openmetrics.lines(map(scrape, steps), catalogue))
            elif outputs.show == "findings":
                collections.deque(steps, maxlen=0)
                _write_findings(file, found(), views, outputs)
            elif outputs.format:
                _write_table(file, chain.from_iterable(steps), views, reporter.plan, outputs)
                if (outputs.show, outputs.format) == ("results", "table") and found():
                    _write_lines(file, ["", *findings.lines(found(), outputs.time_zone, _MOST_FINDINGS)])
            else:  # Only listeners need the steps.
                collections.deque(steps, maxlen=0)
        file.flush()  # A full disk must show before any file takes its place.
        if outputs.save_reference:
            _save(
                files,
                outputs.save_reference,
                references.dump(by_target(views.total(), reporter.plan.targets).histograms),
            )
        if outputs.report:
            judged = found() if step_judge or views.findings is not None else None
            _save(files, outputs.report, report.html(final_views(), judged, views.between))
        if outputs.remote_write:
            sender.finish()


def _announced(steps: Iterable[list[Row]], listeners: Sequence[_Listener]) -> Iterator[list[Row]]:
    """The same steps, each after the listeners have had it."""
    for rows in steps:
        for listener in listeners:
            listener(rows)
        yield rows


@contextmanager
def _progress(ends: Span) -> Iterator[_Listener]:
    with progress("Writing", ends.end_ms - ends.start_ms) as advance:
        reached_ms = ends.start_ms

        def reach(rows: list[Row]) -> None:
            nonlocal reached_ms
            before_ms, reached_ms = reached_ms, _end_ms(rows)
            advance(reached_ms - before_ms)

        yield reach


def _save(files: ExitStack, path: str, content: bytes) -> None:
    file = files.enter_context(opened(path))
    file.write(content)
    file.flush()


def _write_table(file: BinaryIO, rows: Iterable[Row], views: StepViews, plan: Plan, outputs: Outputs) -> None:
    shown = outputs.show != "results"
    if (lost_before_ms := views.lost_before_ms) is not None:
        rows = (_with_loss(row, lost_before_ms) for row in rows)
    if outputs.show == "mistakes":
        sheet = mistakes.sheet(rows, _sources(outputs))
    else:
        sheet = sheets.of_tables(rows, plan) if shown else sheets.of_rows(rows, plan)
    fields = _fields(views)
    if views.partial and outputs.format in ("parquet", "csv"):  # The other formats mark only the partial rows.
        sheet = sheets.with_completeness(sheet)
    if outputs.format == "parquet":
        formats.write_parquet(sheet, fields, file)
    elif outputs.format == "csv":
        file.writelines(formats.csv_lines(sheet, fields))
    elif outputs.format == "json":
        file.writelines(formats.sheet_as_json(sheet) if shown else formats.json_lines(rows))
    else:
        windowed = outputs.window_chosen or views.at_ms is not None
        lines = text.of_sheet(sheet, windowed=windowed) if shown else summary.lines(rows, plan.goals, windowed=windowed)
        _write_lines(file, lines)


def _with_loss(row: Row, before_ms: int) -> Row:
    """Partial, if its span or the one that it is compared with begins before this time."""
    earlier = row.earlier and _with_loss(row.earlier, before_ms)
    if all(each.span and each.span.start_ms >= before_ms for each in (row, earlier or row)):
        return row
    start_ms, end_ms = row.complete or EVER
    complete = Span(max(start_ms, before_ms), end_ms) if end_ms > before_ms else NEVER
    return row._replace(complete=complete, earlier=earlier)


def _write_findings(file: BinaryIO, found: Sequence[Finding], views: StepViews, outputs: Outputs) -> None:
    sheet = findings.sheet(found, views.ends.end_ms if views.ends else views.at_ms or 0)
    if outputs.format == "parquet":
        formats.write_parquet(sheet, _fields(views), file)
    elif outputs.format == "csv":
        file.writelines(formats.csv_lines(sheet, _fields(views)))
    elif outputs.format == "json":
        file.writelines(findings.json_lines(found))
    else:
        _write_lines(file, findings.lines(found, outputs.time_zone))


def _write_lines(file: BinaryIO, lines: Iterable[str]) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def _sources(outputs: Outputs) -> mistakes.Sources:
    return mistakes.Sources(outputs.topic, outputs.pieces, bool(outputs.id))


def _fields(views: StepViews) -> list[str]:
    return sorted({field for each in views.series for field, _ in each.model})


def _end_ms(step: Sequence[Row]) -> int:
    return max(row.span.end_ms for row in step if row.span)
