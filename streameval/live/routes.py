"""What each HTTP path answers."""

import threading
from collections.abc import Mapping

from streameval import planning
from streameval.core.report import Reporter
from streameval.live.monitor import Monitor
from streameval.live.server import Response, Route, Server, json_response
from streameval.outputs import exposition, json_lines


def no_results(monitor: Monitor) -> Response:
    health = monitor.health()
    cause = health.trouble or "this replica only counts; ask the one where streameval_aggregator is 1"
    return json_response({"error": f"not the aggregator: {cause}", "role": health.role}, 503)


def routes(monitor: Monitor) -> dict[str, Route]:
    reporter, reporting = Reporter(planning.plan(monitor.config)), threading.Lock()

    def metrics(_: Mapping[str, str]) -> Response:
        swept = monitor.swept()
        results = [swept.gauges, swept.bounds] if swept else []
        return Response(exposition.CONTENT_TYPE, [*results, monitor.health(swept).render()])

    def results(_: Mapping[str, str]) -> Response:
        with reporting:
            if (views := monitor.views()) is None:
                return no_results(monitor)
            return Response("application/x-ndjson", [b"".join(json_lines.lines(reporter.rows(views)))])

    def ready(_: Mapping[str, str]) -> Response:
        health = monitor.health()
        return json_response(health.as_object(), 503 if health.trouble else 200)

    return {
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
