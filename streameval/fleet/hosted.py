"""One monitor in this process: its replica and its join, which start, fail and stop together."""

import gc
import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from streameval import logs
from streameval.config.settings import Monitor
from streameval.join import health as join_health
from streameval.join.workers import Jobs, running_jobs
from streameval.monitor.health import HELP
from streameval.monitor.replica import Replica
from streameval.monitor.routes import routes
from streameval.outputs.prometheus.gauges import PREFIX
from streameval.service import health
from streameval.service.http import Parameters, Route
from streameval.service.threads import Stop
from streameval.service.workers import MakeWork, Workers, as_failure

log = logging.getLogger(__name__)

FLEET_HELP = {
    "running": "1 while this replica runs the monitor; 0 while it starts, or waits to try again after a failure",
    "failures_total": "Times that the monitor has failed on this replica",
}
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0


class _Running(NamedTuple):
    replica: Replica
    routes: dict[str, Route]
    join: Jobs


class HostedMonitor:
    def __init__(
        self, name: str, settings: Monitor, prepare: Callable[[], Replica], join: list[MakeWork], workers: Workers
    ) -> None:
        """`join` has its jobs, if any. `prepare` is called at each start, once the join has made its output topic."""
        self.name, self.settings, self._prepare, self._join, self._workers = name, settings, prepare, join, workers
        self._running: _Running | None = None
        self._failure: str | None = None  # Until it runs again.
        self.failures = 0

    def run(self, whole: Stop, on_start: Callable[[], None] = lambda: None) -> None:
        """Until `whole` is set, or until a failure, which is then raised."""
        stop = Stop(whole)
        with running_jobs(self._join, self._workers, self.settings.flush_interval, stop) as join:
            try:
                if join.await_start():
                    replica = self._prepare()
                    if self._join:
                        replica.join_is_caught_up = lambda: all(report.caught_up for report in join.reports())
                    self._running, self._failure = _Running(replica, routes(replica), join), None
                    on_start()
                    replica.run(stop)
            finally:
                self._running = None

    def keep_running(self, whole: Stop) -> None:
        """For a fleet, where a failure must stop no other monitor. Its cause may be mended, so it is tried again."""
        logs.MONITOR.set(self.name)
        pause_s = 0.0
        while not whole.wait(pause_s):
            began_s = time.monotonic()
            try:
                self.run(whole)
            except Exception as error:
                self._failure = str(as_failure(error))
                self.failures += 1
                ran_long = time.monotonic() - began_s > 10 * _LONGEST_PAUSE_S
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S) if pause_s and not ran_long else _FIRST_PAUSE_S
                log.error("%s. This monitor is tried again in %.0f s", self._failure, pause_s)
            gc.collect()  # Cycles hold its clients, with their threads and sockets, and its state.

    @property
    def routes(self) -> dict[str, Route] | None:
        """None while it is not running."""
        return running.routes if (running := self._running) else None

    @property
    def replica(self) -> Replica | None:
        return running.replica if (running := self._running) else None

    def status(self) -> dict[str, Any]:
        if not (running := self._running):
            return health.status(self._failure or "starting", role="failed" if self._failure else "starting")
        found = running.replica.health().as_object()
        if found["ready"] and (trouble := join_health.trouble(running.join.reports())):
            found |= health.status(f"the join: {trouble}")
        return found

    def metrics(self) -> list[bytes]:
        """Whole families, with no `monitor` label."""
        if not (running := self._running):
            # So that the rules miss its aggregator, even if it has never had one.
            return [health.render([health.metric(PREFIX + "aggregator", HELP["aggregator"], 0)])]
        own = running.routes["/metrics"](Parameters("")).parts
        return [*own, join_health.render(running.join.reports())] if self._join else list(own)

    def fleet_metrics(self) -> bytes:
        figures = {"running": self._running is not None, "failures_total": self.failures}
        return health.render([health.metric(PREFIX + name, FLEET_HELP[name], value) for name, value in figures.items()])
