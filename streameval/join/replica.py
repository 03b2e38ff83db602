"""One process of a join: its router, matcher, broker watch and clock, each on a thread, and what HTTP answers."""

import logging
import threading
import time
from functools import partial

from streameval.clock import Timer
from streameval.join.health import JoinMetrics
from streameval.join.local_store import LocalStore
from streameval.join.matcher import Matcher
from streameval.join.router import Router
from streameval.join.topics import JoinTopics
from streameval.outputs.prometheus.gauges import CONTENT_TYPE
from streameval.service.health import BrokerWatch, health_routes, status
from streameval.service.http import Response, Route
from streameval.service.threads import Supervisor, finished
from streameval.units import MINUTE

log = logging.getLogger(__name__)

_STOP_PATIENCE_S = 15
_STUCK_S = 15  # Beyond two flush intervals. Even with no input, the router and the matcher commit every 5 s.


class JoinReplica:
    def __init__(self, topics: JoinTopics, store: LocalStore, stop: threading.Event) -> None:
        settings, self._topics, self._stop = topics.settings, topics, stop
        self._flush_s = settings.flush_interval / 1000
        self._metrics = JoinMetrics(settings, topics.skipped)
        self._router = Router(topics, self._metrics, stop)
        self._matcher = Matcher(topics, store, self._metrics, stop)
        self._trim_timer = Timer(min(settings.label_horizon / 2, MINUTE))
        self._watch = BrokerWatch(self._refresh_and_trim, min(max(self._flush_s, 0.25), 1))

    def run(self) -> None:
        """Until `stop` is set, by the caller or by a failure, which is then raised."""
        supervisor, watch = Supervisor(self._stop), partial(self._watch.run, self._stop)
        threads = [supervisor.start(work) for work in (watch, self._router.run, self._matcher.run)]
        supervisor.start(partial(self._topics.clock.run, self._stop))  # It holds nothing, so it is not waited for.
        self._stop.wait()
        in_time = finished(threads, _STOP_PATIENCE_S)
        supervisor.raise_failure()
        if not in_time:
            log.warning("Kafka did not answer in time; what is not committed will be joined at the next start")

    def _refresh_and_trim(self) -> None:
        self._router.refresh_ends()
        if self._trim_timer.due():
            self._topics.trim(self._matcher.progress())

    def routes(self) -> dict[str, Route]:
        return {"/metrics": lambda _: self._scrape(), **health_routes(lambda: status(self._trouble()))}

    def _scrape(self) -> Response:
        shards = None if self._matcher.starts is None else list(self._matcher.progress().values())
        ends = self._router.ends.offsets if self._watch.broker_up else None
        return Response(CONTENT_TYPE, [self._metrics.render(shards, self._topics.shard_count, ends)])

    def _trouble(self) -> str | None:
        if not self._watch.broker_up:
            return "Kafka is not answering"
        if self._router.starts is None or self._matcher.starts is None:
            return "joining its groups, restoring its state, or paused; see the log"
        for name, loop in (("router", self._router), ("matcher", self._matcher)):
            idle_s = time.monotonic() - loop.committed_at_s
            if loop.starts and idle_s > _STUCK_S + 2 * self._flush_s:
                return f"the {name} has committed nothing for {idle_s:.0f} s; see the log"
        return None
