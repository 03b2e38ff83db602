"""One process of a join: a router, a matcher, a probe and a clock, each on a thread, and what HTTP answers."""

import logging
import threading
import time
from functools import partial

from streameval.join.disk import Disk
from streameval.join.health import Meters
from streameval.join.matcher import Matcher
from streameval.join.probe import Probe
from streameval.join.router import Router
from streameval.join.site import Site
from streameval.outputs.prometheus.gauges import CONTENT_TYPE
from streameval.service.http import Response, Route, json_response
from streameval.service.threads import Supervisor, finished

log = logging.getLogger(__name__)

_STOP_PATIENCE_S = 15
_STUCK_S = 15  # Beyond two flush intervals. Even with no input, each half commits every 5 s.


class Replica:
    def __init__(self, site: Site, disk: Disk, stop: threading.Event) -> None:
        self._site, self._stop = site, stop
        self._meters, self._probe = Meters(site.config, site.skipped), Probe(site)
        self._router = Router(site, self._probe, self._meters, stop)
        self._matcher = Matcher(site, disk, self._meters, stop)

    def run(self) -> None:
        """Until `stop` is set, by the caller or by a failure, which is then raised."""
        watch = partial(self._probe.run, self._matcher.progress, self._stop)
        supervisor = Supervisor(self._stop)
        threads = [supervisor.start(self._router.run), supervisor.start(self._matcher.run), supervisor.start(watch)]
        supervisor.start(partial(self._site.clock.run, self._stop))  # It holds nothing, so it is not waited for.
        self._stop.wait()
        in_time = finished(threads, _STOP_PATIENCE_S)
        supervisor.raise_failure()
        if not in_time:
            log.warning("Kafka did not answer in time; what is not committed will be joined at the next start")

    def routes(self) -> dict[str, Route]:
        return {
            "/metrics": lambda _: self._metrics(),
            # Alive even while Kafka is away: a restart would not bring it back.
            "/healthz": lambda _: self._health(200),
            "/readyz": lambda _: self._health(503),
        }

    def _metrics(self) -> Response:
        shards = None if self._matcher.starts is None else list(self._matcher.progress().values())
        ends = self._probe.ends.offsets if self._probe.broker_up else None
        return Response(CONTENT_TYPE, [self._meters.render(shards, self._site.routed.partition_count, ends)])

    def _health(self, status_if_troubled: int) -> Response:
        trouble = None
        if not self._probe.broker_up:
            trouble = "Kafka is not answering"
        elif self._router.starts is None or self._matcher.starts is None:
            trouble = "joining its groups, restoring its state, or paused; see the log"
        else:
            trouble = self._stuck("router", self._router) or self._stuck("matcher", self._matcher)
        return json_response({"status": trouble or "ok", "ready": not trouble}, status_if_troubled if trouble else 200)

    def _stuck(self, name: str, half: Router | Matcher) -> str | None:
        idle_s = time.monotonic() - half.committed_at_s
        if half.starts and idle_s > _STUCK_S + 2 * self._site.config.flush_interval / 1000:
            return f"the {name} has committed nothing for {idle_s:.0f} s; see the log"
        return None
