"""Where results go. Each output streams the steps, and a file is written whole or not at all."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from streameval import planning
from streameval.config import Config
from streameval.core import references
from streameval.core.metrics.rows import Plan, Row
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import ALL, Span
from streameval.core.windows.series import Series
from streameval.errors import UsageError, needs_extra
from streameval.events.fields import MappedFields
from streameval.outputs import hints
from streameval.outputs.choice import for_prometheus, format_of
from streameval.outputs.files import check_writable, opened
from streameval.outputs.prometheus import gauges, openmetrics, samples
from streameval.outputs.sweeping import swept
from streameval.outputs.tables import formats, sheets, summary, text
from streameval.outputs.terminal import progress

log = logging.getLogger(__name__)

_NOT_PLAIN_TEXT = (".html", ".htm", ".xlsx", ".xls", ".tsv")


class Results(NamedTuple):
    steps: Callable[[], Iterable[list[View]]]  # Each call starts again from the first.
    total: Callable[[], View]
    series: Sequence[Series]
    times: Span | None = None  # Where the steps' ends lie, for the progress bar.
    at_ms: int | None = None  # Given where the one step is a monitor's state at that moment.


def write_views(views: list[View], config: Config, at_ms: int) -> None:
    """A monitor's windows at one moment."""
    check(config)
    total = next((view for view in views if view.window == ALL), View(ALL, None, {}, {}))
    write(Results(lambda: [views], lambda: total, list(total.histograms), at_ms=at_ms), config)


def check(config: Config) -> None:
    """Refuse now what would otherwise fail after all the input has been read."""
    planning.gauge_plan(config.results)
    if for_prometheus(config):
        fields = list(MappedFields.of(config.mapping).by)
        gauges.check_label_names(fields)
        samples.check_extra_labels(config.extra_label, fields)
    if config.remote_write:
        from streameval.outputs.prometheus.remote_write import Endpoint

        Endpoint(config)
    if "format" not in config.given and str(config.output).lower().endswith(_NOT_PLAIN_TEXT):
        raise UsageError(
            f"--output would put plain text in {config.output}; for a spreadsheet use .csv, and for the page --report"
        )
    if config.show != "results" and format_of(config) in ("openmetrics", None):
        raise UsageError(f"--show {config.show} needs --format table, json, csv or parquet")
    if format_of(config) == "parquet":
        if config.output in (None, "-") and sys.stdout.isatty():
            raise UsageError("Parquet is not text; give --output FILE")
        with needs_extra("files", "--format parquet"):
            import pyarrow  # noqa: F401
    check_writable((config.output, config.report, config.save_reference), config.files)


def write(results: Results, config: Config) -> None:
    """No file takes its place until every output has succeeded."""
    plan, form = planning.plan(config.results), format_of(config)
    for hint in hints.unmatched(config.results, plan, results.series):
        log.warning("%s", hint)
    with ExitStack() as files:
        if form:
            file = files.enter_context(opened(config.output))
            with _steps(results, "Writing", quiet=file.isatty()) as steps:
                _write_as(form, file, steps, results, plan, config)
        if config.save_reference:
            files.enter_context(opened(config.save_reference)).write(references.dump(results.total().histograms))
        if config.report:
            files.enter_context(opened(config.report)).write(_page(results, plan, config))
        if config.remote_write:
            from streameval.outputs.prometheus import remote_write

            catalogue = samples.Catalogue(config.extra_label)
            with _steps(results, "Sending") as steps:
                scrapes = _scrapes(steps, catalogue, results.at_ms, config)
                remote_write.send(scrapes, catalogue, remote_write.Endpoint(config))


def _write_as(
    form: str, file: BinaryIO, steps: Iterable[list[View]], results: Results, plan: Plan, config: Config
) -> None:
    rows = chain.from_iterable(swept(steps, planning.plan, config))
    if config.show == "results":
        sheet = sheets.of_rows(rows, plan)
    else:
        sheet = sheets.shown(config.show, steps, plan.goals, text.MOST_THRESHOLDS if form == "table" else None)
    fields = sorted({field for series in results.series for field, _ in series.model})
    if form == "openmetrics":
        catalogue = samples.Catalogue(config.extra_label)
        file.writelines(openmetrics.lines(_scrapes(steps, catalogue, results.at_ms, config), catalogue))
    elif form == "parquet":
        formats.write_parquet(sheet, fields, file)
    elif form == "csv":
        file.writelines(formats.csv_lines(sheet, fields))
    elif form == "json":
        file.writelines(formats.json_lines(rows) if config.show == "results" else formats.sheet_as_json(sheet))
    else:
        windowed = results.at_ms is not None or "window" in config.given
        if config.show == "results":
            lines = summary.lines(rows, plan.goals, windowed=windowed)
        else:
            lines = text.of_sheet(sheet, windowed=windowed)
        file.writelines(f"{line}\n".encode() for line in lines)


def _scrapes(
    steps: Iterable[list[View]], catalogue: samples.Catalogue, at_ms: int | None, config: Config
) -> Iterator[samples.Scrape]:
    """A past step's `all` is left out: it would pass for the monitor's own, which counts from another start."""
    for rows in swept(steps, planning.gauge_plan, config):
        kept = [row for row in rows if at_ms or row.window != ALL]
        yield catalogue.scrape(at_ms or _end_ms(rows) + config.delay, kept)


def _page(results: Results, plan: Plan, config: Config) -> bytes:
    from streameval.outputs.page.document import Report

    names = [Path(name).name for name in config.files] or config.topic or [config.group or "stdin"]
    report = Report(plan, ", ".join(names))
    last: list[View] = []

    def noted(views: list[View]) -> list[View]:
        last[:] = views
        return views

    if results.times:
        with _steps(results, "Drawing") as steps:
            for rows in swept(map(noted, steps), planning.plan, config):
                report.add_step(_end_ms(rows), rows)
    else:
        last = next(iter(results.steps()), [])
    return report.html([*(view for view in last if view.window != ALL), results.total()])


def _end_ms(step: Iterable[View | Row]) -> int:
    return max(part.span.end_ms for part in step if part.span)


@contextmanager
def _steps(results: Results, doing: str, *, quiet: bool = False) -> Iterator[Iterable[list[View]]]:
    if quiet or not (times := results.times):
        yield results.steps()
        return
    with progress(doing, times.end_ms - times.start_ms) as advance:

        def followed(reached_ms: int) -> Iterator[list[View]]:
            for views in results.steps():
                yield views
                advance(_end_ms(views) - reached_ms)
                reached_ms = _end_ms(views)

        yield followed(times.start_ms)
