"""What each HTTP path answers."""

import threading
from collections.abc import Mapping

from streameval import planning
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.schedule import ALL
from streameval.monitor.page import LivePage
from streameval.monitor.replica import Monitor
from streameval.outputs import exposition, json_lines
from streameval.outputs.page.document import plotly_js
from streameval.service.http import Response, Route, Server, json_response

# Requests share the interpreter with the aggregator, so none may keep it busy for long.
MOST_RESULT_ROWS = 20_000
MOST_PAGE_SERIES = 10_000


def too_large(size: int, what: str, limit: int) -> Response:
    error = f"there are {size:,} {what}, over the limit of {limit:,}; use /metrics or `streameval query`"
    return json_response({"error": error}, 422)


def no_results(monitor: Monitor) -> Response:
    health = monitor.health()
    cause = health.trouble or "this replica only counts; ask the one where streameval_aggregator is 1"
    return json_response({"error": f"not the aggregator: {cause}", "role": health.role}, 503)


def routes(monitor: Monitor) -> dict[str, Route]:
    reporter, reporting = Reporter(planning.plan(monitor.config.results)), threading.Lock()
    page = LivePage(monitor.config)
    monitor.sweeper.listeners.append(page.remember)

    def metrics(_: Mapping[str, str]) -> Response:
        swept = monitor.swept()
        results = [swept.gauges, swept.bounds] if swept else []
        return Response(exposition.CONTENT_TYPE, [*results, monitor.health(swept).render()])

    def results(_: Mapping[str, str]) -> Response:
        if (swept := monitor.swept()) and len(swept.rows) > MOST_RESULT_ROWS:
            return too_large(len(swept.rows), "rows, one for each series and window", MOST_RESULT_ROWS)
        with reporting:
            if (views := monitor.views()) is None:
                return no_results(monitor)
            return Response("application/x-ndjson", [b"".join(json_lines.lines(reporter.rows(views)))])

    def page_content(query: Mapping[str, str]) -> Response:
        if (swept := monitor.swept()) and (series := sum(row.window == ALL for row in swept.rows)) > MOST_PAGE_SERIES:
            return too_large(series, "series", MOST_PAGE_SERIES)
        if not swept or not (views := monitor.views()):
            return no_results(monitor)
        return json_response({**page.content(swept.rows, views, query), "health": monitor.health(swept).as_object()})

    def ready(_: Mapping[str, str]) -> Response:
        health = monitor.health()
        return json_response(health.as_object(), 503 if health.trouble else 200)

    return {
        "/": lambda _: Response("text/html; charset=utf-8", [page.html]),
        # The page asks for it with its version in the query.
        "/plotly.min.js": lambda _: Response("text/javascript", [plotly_js()], cache="max-age=31536000, immutable"),
        "/api/page": page_content,
        "/metrics": metrics,
        "/api/results": results,
        # Alive even while Kafka is away: a restart would not bring it back.
        "/healthz": lambda _: json_response(monitor.health().as_object()),
        "/readyz": ready,
    }


def serve(monitor: Monitor, server: Server, stop: threading.Event) -> None:
    """Run the monitor, answering on `server` meanwhile."""
    server.routes = routes(monitor)
    threading.Thread(target=server.serve_forever, args=[3600], daemon=True).start()
    monitor.run(stop)
