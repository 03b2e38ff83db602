"""One process of a join: a router, a matcher and a probe, each on a thread, and what HTTP answers."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from streameval.join.disk import Disk
from streameval.join.health import Meters
from streameval.join.matcher import Matcher
from streameval.join.probe import Probe
from streameval.join.router import Router
from streameval.join.site import Site
from streameval.live.server import Response, Route, json_response
from streameval.outputs.exposition import CONTENT_TYPE

log = logging.getLogger(__name__)

_STOP_PATIENCE_S = 15


class Replica:
    def __init__(self, site: Site, disk: Disk, stop: threading.Event) -> None:
        self._site, self._stop = site, stop
        self._meters, self._probe = Meters(site.config), Probe(site)
        self._router = Router(site, self._probe, self._meters, stop)
        self._matcher = Matcher(site, disk, self._meters, stop)
        self._failures: list[BaseException] = []

    def run(self) -> None:
        """Until `stop` is set, by the caller or by a failure, which is then raised."""
        watch = partial(self._probe.run, self._matcher.progress, self._stop)
        threads = [self._start(work) for work in (self._router.run, self._matcher.run, watch)]
        self._stop.wait()
        deadline = time.monotonic() + _STOP_PATIENCE_S
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self._failures:
            raise self._failures[0]
        if any(thread.is_alive() for thread in threads):
            log.warning("Kafka did not answer in time; what is not committed will be joined at the next start")

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except BaseException as failure:
                self._failures.append(failure)
                self._stop.set()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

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
        return json_response({"status": trouble or "ok", "ready": not trouble}, status_if_troubled if trouble else 200)
