"""What the port answers: each monitor's paths under /monitors/NAME, and at the root those of the whole process."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from streameval import logs
from streameval.fleet.hosted import HostedMonitor
from streameval.outputs import findings
from streameval.outputs.page.document import fleet_page
from streameval.outputs.prometheus.gauges import CONTENT_TYPE
from streameval.service import exposition, health
from streameval.service.http import Response, Route, json_response
from streameval.service.workers import Workers

_START_PATIENCE_S = 120  # For so long, a monitor that is still starting keeps the whole fleet unready.


class FleetRoutes(Mapping[str, Route]):
    """They change as monitors start and fail."""

    def __init__(self, monitors: Sequence[HostedMonitor], workers: Workers, *, fleet: bool) -> None:
        """If it is not a `fleet`, the one monitor's paths are at the root too, and its gauges do not name it."""
        self._monitors, self._workers, self._fleet = {monitor.name: monitor for monitor in monitors}, workers, fleet
        self._began_s = time.monotonic()

    def __getitem__(self, path: str) -> Route:
        if not path.startswith("/monitors/"):
            return self._at_root()[path]
        name, slash, rest = path.removeprefix("/monitors/").partition("/")
        monitor = self._monitors[name]
        if not slash:  # The page's links are relative.
            return lambda _: Response("text/plain", [], 307, headers=[("Location", f"{name}/")])
        if self._fleet:
            logs.MONITOR.set(name)
        found = self._of(monitor)
        return found[slash + rest] if monitor.routes else found.get(slash + rest, partial(_not_running, monitor))

    def __iter__(self) -> Iterator[str]:
        yield from self._at_root()
        for name, monitor in self._monitors.items():
            yield from (f"/monitors/{name}{path}" for path in self._of(monitor))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _at_root(self) -> dict[str, Route]:
        monitors = list(self._monitors.values())
        own = self._of_fleet() if self._fleet else self._of(monitors[0])
        return own | {"/metrics": self._scrape, "/api/monitors": lambda _: json_response(self._listing())}

    def _of_fleet(self) -> dict[str, Route]:
        return {
            "/": lambda _: Response("text/html; charset=utf-8", [fleet_page()]),
            "/api/findings": self._findings,
            **health.health_routes(self._status),
        }

    def _of(self, monitor: HostedMonitor) -> dict[str, Route]:
        return {
            **(monitor.routes or {}),
            "/metrics": lambda _: Response(CONTENT_TYPE, self._metrics([monitor])),
            **health.health_routes(monitor.status),
        }

    def _scrape(self, _: Mapping[str, str]) -> Response:
        processes = health.render(health.process_metrics([os.getpid(), *self._workers.process_ids]))
        return Response(CONTENT_TYPE, [*self._metrics(list(self._monitors.values())), processes])

    def _metrics(self, monitors: list[HostedMonitor]) -> list[bytes]:
        if not self._fleet:
            return monitors[0].metrics()
        return exposition.merged(
            (monitor.name, text) for monitor in monitors for text in [*monitor.metrics(), monitor.fleet_metrics()]
        )

    def _listing(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "path": f"monitors/{name}/", "topics": monitor.settings.input.topic, **monitor.status()}
            for name, monitor in self._monitors.items()
        ]

    def _status(self) -> dict[str, Any]:
        """One monitor's fault must not take the others out of service, nor hold up the update that mends it."""
        statuses = {name: monitor.status() for name, monitor in self._monitors.items()}
        unready = [name for name, status in statuses.items() if not status["ready"]]
        starting = [name for name in unready if not self._monitors[name].failures]
        trouble = None
        if len(unready) == len(statuses):
            trouble = "no monitor is ready"
        elif starting and time.monotonic() - self._began_s < _START_PATIENCE_S:
            trouble = f"starting {', '.join(starting)}"
        else:
            self._began_s = -_START_PATIENCE_S  # The start is over.
        return health.status(trouble, unready=unready, monitors=statuses)

    def _findings(self, _: Mapping[str, str]) -> Response:
        """A monitor is `unavailable` if it is not running, or its aggregator is on another replica."""
        latest = {name: (replica := each.replica) and replica.publication() for name, each in self._monitors.items()}
        found = [(finding, name) for name, own in latest.items() if own for finding in own.findings]
        found.sort(key=lambda pair: pair[0].order)
        return json_response(
            {
                "findings": [{"monitor": name, **findings.as_object(finding)} for finding, name in found],
                "unavailable": [name for name, own in latest.items() if not own],
            }
        )


def _not_running(monitor: HostedMonitor, _: Mapping[str, str]) -> Response:
    status = monitor.status()
    error = f"monitor {monitor.name} is not running: {status['status']}"
    return json_response({"error": error, "role": status["role"]}, 503)
