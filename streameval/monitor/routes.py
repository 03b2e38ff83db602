"""What each HTTP path answers."""

import threading
from collections.abc import Mapping

from streameval import planning
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.schedule import ALL
from streameval.monitor.page import LivePage
from streameval.monitor.replica import Replica
from streameval.outputs.page.document import plotly_js
from streameval.outputs.prometheus import gauges
from streameval.outputs.tables.formats import json_lines
from streameval.service.health import health_routes
from streameval.service.http import Response, Route, json_response

# Requests share the interpreter with the aggregator, so none may keep it busy for long.
MOST_RESULT_ROWS = 20_000
MOST_PAGE_SERIES = 10_000


def too_large(size: int, what: str, limit: int) -> Response:
    error = f"there are {size:,} {what}, over the limit of {limit:,}; use /metrics or `streameval query`"
    return json_response({"error": error}, 422)


def no_results(replica: Replica) -> Response:
    health = replica.health()
    cause = health.trouble or "this replica only counts; ask the one where streameval_aggregator is 1"
    return json_response({"error": f"not the aggregator: {cause}", "role": health.role}, 503)


def routes(replica: Replica) -> dict[str, Route]:
    reporter, reporting = Reporter(planning.plan(replica.settings.results)), threading.Lock()
    page = LivePage(replica.settings)
    replica.publisher.listeners.append(page.remember)

    def metrics(_: Mapping[str, str]) -> Response:
        latest = replica.publication()
        results = [latest.gauges, latest.bounds] if latest else []
        return Response(gauges.CONTENT_TYPE, [*results, replica.health(latest).render()])

    def results(_: Mapping[str, str]) -> Response:
        if (latest := replica.publication()) and len(latest.rows) > MOST_RESULT_ROWS:
            return too_large(len(latest.rows), "rows, one for each series and window", MOST_RESULT_ROWS)
        with reporting:
            if (views := replica.views()) is None:
                return no_results(replica)
            return Response("application/x-ndjson", [b"".join(json_lines(reporter.rows(views)))])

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
        **health_routes(lambda: replica.health().as_object()),
    }
