"""What each HTTP path of one monitor answers. fleet/routes.py adds its health, and puts them on the port."""

import threading
from collections.abc import Mapping

from streameval import planning
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.schedule import ALL
from streameval.errors import UsageError
from streameval.monitor.page.requests import LivePage
from streameval.monitor.replica import Replica
from streameval.monitor.results import MOST_ROWS, ResultRequests
from streameval.outputs import findings
from streameval.outputs.page.document import plotly_js
from streameval.outputs.prometheus import gauges
from streameval.outputs.tables.formats import json_lines
from streameval.service.http import Parameters, Response, Route, json_response

# Requests share the interpreter with the aggregator, so none may keep it busy for long.
MOST_PAGE_SERIES = 10_000


def too_large(size: int, what: str, limit: int) -> Response:
    error = f"there are {size:,} {what}, over the limit of {limit:,}; use /metrics or `streameval query`"
    return json_response({"error": error}, 422)


def no_results(replica: Replica) -> Response:
    health = replica.health()
    cause = health.trouble or "this replica only counts; ask the one where streameval_aggregator is 1"
    return json_response({"error": f"not the aggregator: {cause}", "role": health.role}, 503)


def _refusing_nonsense(route: Route) -> Route:
    def answer(parameters: Parameters) -> Response:
        try:
            return route(parameters)
        except UsageError as error:
            return json_response({"error": str(error)}, 400)

    return answer


def routes(replica: Replica) -> dict[str, Route]:
    reporter, reporting = Reporter(planning.plan(replica.settings.results)), threading.Lock()
    page, requests = LivePage(replica), ResultRequests(replica)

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
        if not ((latest := replica.publication()) and (state := latest.state())):
            return no_results(replica)
        if (series := sum(row.window == ALL for row in latest.rows)) > MOST_PAGE_SERIES:
            return too_large(series, "series", MOST_PAGE_SERIES)
        if not (views := replica.views()):
            return no_results(replica)
        return json_response(page.content(latest, state, views, query) | {"health": replica.health(latest).as_object()})

    def timeline(query: Mapping[str, str]) -> Response:
        if not ((latest := replica.publication()) and (state := latest.state())):
            return no_results(replica)
        return json_response(page.track(state, query))

    return {
        "/": lambda _: Response("text/html; charset=utf-8", [page.html]),
        # The page asks for it with its version in the query.
        "/plotly.min.js": lambda _: Response("text/javascript", [plotly_js()], cache="max-age=31536000, immutable"),
        "/api/page": _refusing_nonsense(page_content),
        "/api/timeline": _refusing_nonsense(timeline),
        "/metrics": metrics,
        "/api/results": results,
        "/api/findings": found,
    }
