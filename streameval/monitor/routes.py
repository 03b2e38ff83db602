"""What each HTTP path of one monitor answers. fleet/routes.py adds its health, and puts them on the port."""

import threading
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

from streameval import planning
from streameval.config.settings import Monitor
from streameval.core.metrics.rows import Reporter, Row
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import ALL
from streameval.core.windows.series import Series
from streameval.monitor.publisher import Publication
from streameval.monitor.replica import Replica
from streameval.monitor.results import MOST_ROWS, ResultRequests
from streameval.outputs import findings
from streameval.outputs.page import document
from streameval.outputs.page.content import FINE, Content, ids_of, worst_first
from streameval.outputs.page.document import plotly_js
from streameval.outputs.page.timeline import Timeline
from streameval.outputs.prometheus import gauges
from streameval.outputs.tables.formats import json_lines
from streameval.service.http import Parameters, Response, Route, json_response
from streameval.units import HOUR, SECOND

_KEEP_TIMELINE_MS = 12 * HOUR
# Requests share the interpreter with the aggregator, so none may keep it busy for long.
MOST_PAGE_SERIES = 10_000


class LivePage:
    """A request sweeps only the chosen series; the tables come from the last sweep of all."""

    def __init__(self, settings: Monitor) -> None:
        self._plan = planning.plan(settings.results)
        self._timeline = Timeline(_KEEP_TIMELINE_MS)
        self._lock = threading.Lock()
        refresh_ms = min(max(settings.sweep_interval, 2 * SECOND), 10 * SECOND)
        self.html = document.live_page(self._plan, ", ".join(settings.input.topic), refresh_ms)

    def remember(self, publication: Publication) -> None:
        with self._lock:
            self._timeline.add(publication.at_ms, publication.rows)

    def content(self, rows: Sequence[Row], views: Sequence[View], query: Mapping[str, str]) -> dict[str, Any]:
        """A model, segment or window that is not there gives way to the first that is."""
        views = self._plan.binary(views)
        view = next((view for view in views if view.window == query.get("window")), views[0])
        rows = [row for row in rows if row.window == view.window and row.series in view.histograms]
        totals = [row for row in rows if not row.series.segment]
        models = {ids_of(row.series)[0]: row.series.model for row in totals}
        model = models.get(query.get("model", ""), next(iter(models.values()), ()))
        segments = [row for row in rows if row.series.segment and row.series.model == model]
        chosen = next((r.series for r in segments if ids_of(r.series)[1] == query.get("segment")), Series(model))
        champion = next((row.champion for row in totals if row.series.model == model), None)
        pair = {chosen} if champion is None else {chosen, chosen._replace(model=champion)}
        compared = [row for row in rows if row.series in pair]
        needed = pair | {series.total for series in pair}  # The totals decide what is compared.
        narrowed = [v._replace(histograms={s: v.histograms[s] for s in needed & v.histograms.keys()}) for v in views]
        with self._lock:
            content = Content(self._plan, views, [*totals, *segments, *compared], self._timeline)
            for row in Reporter(self._plan).rows(narrowed) if totals else []:
                if (row.series, row.window) == (chosen, view.window):
                    content.add_detail(row, FINE, _thresholds(query))
                    for line in [row, *compared, *sorted(segments, key=worst_first)[:1]]:
                        content.add_timeline(line.series)
            return content.as_object()


def _thresholds(query: Mapping[str, str]) -> list[float]:
    try:
        return list(filter(isfinite, [float(query.get("threshold", ""))]))
    except ValueError:
        return []


def too_large(size: int, what: str, limit: int) -> Response:
    error = f"there are {size:,} {what}, over the limit of {limit:,}; use /metrics or `streameval query`"
    return json_response({"error": error}, 422)


def no_results(replica: Replica) -> Response:
    health = replica.health()
    cause = health.trouble or "this replica only counts; ask the one where streameval_aggregator is 1"
    return json_response({"error": f"not the aggregator: {cause}", "role": health.role}, 503)


def routes(replica: Replica) -> dict[str, Route]:
    reporter, reporting = Reporter(planning.plan(replica.settings.results)), threading.Lock()
    page, requests = LivePage(replica.settings), ResultRequests(replica)
    replica.publisher.listeners.append(page.remember)

    def metrics(_: Mapping[str, str]) -> Response:
        latest = replica.publication()
        results = [latest.gauges, latest.bounds, latest.finding_gauges] if latest else []
        return Response(gauges.CONTENT_TYPE, [*results, replica.health(latest).render()])

    def results(parameters: Parameters) -> Response:
        if parameters:
            return requests.answer(parameters.pairs) or no_results(replica)
        if (latest := replica.publication()) and len(latest.rows) > MOST_ROWS:
            return too_large(len(latest.rows), "rows, one for each series and window", MOST_ROWS)
        with reporting:
            if (views := replica.views()) is None:
                return no_results(replica)
            return Response("application/x-ndjson", [b"".join(json_lines(reporter.rows(views)))])

    def found(_: Mapping[str, str]) -> Response:
        if not (latest := replica.publication()):
            return no_results(replica)
        return json_response({"findings": list(map(findings.as_object, latest.findings))})

    def page_content(query: Mapping[str, str]) -> Response:
        if (latest := replica.publication()) and (
            series := sum(row.window == ALL for row in latest.rows)
        ) > MOST_PAGE_SERIES:
            return too_large(series, "series", MOST_PAGE_SERIES)
        if not latest or not (views := replica.views()):
            return no_results(replica)
        return json_response({**page.content(latest.rows, views, query), "health": replica.health(latest).as_object()})

    return {
        "/": lambda _: Response("text/html; charset=utf-8", [page.html]),
        # The page asks for it with its version in the query.
        "/plotly.min.js": lambda _: Response("text/javascript", [plotly_js()], cache="max-age=31536000, immutable"),
        "/api/page": page_content,
        "/metrics": metrics,
        "/api/results": results,
        "/api/findings": found,
    }
