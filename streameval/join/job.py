"""One job of a join's replica: its router, matcher, broker watch and clock, each on a thread.

To Kafka a job is one more member of the join's groups, so it has shards and a local store of its own.
"""

import logging
import threading
import time
from contextlib import ExitStack, closing
from functools import partial

from streameval.clock import Timer
from streameval.config.settings import Connection, Join
from streameval.join.health import JoinMetrics, JoinReport
from streameval.join.local_store import LocalStore, open_local_store
from streameval.join.matcher import Matcher
from streameval.join.router import Router
from streameval.join.topics import JoinTopics
from streameval.kafka.shared import shared_cluster
from streameval.kafka.topics import warn_of_compaction
from streameval.service.health import BrokerWatch
from streameval.service.threads import Supervisor, finished
from streameval.units import MINUTE

log = logging.getLogger(__name__)

_STOP_PATIENCE_S = 15
_STUCK_S = 15  # Beyond two flush intervals. Even with no input, the router and the matcher commit every 5 s.
_BEHIND_S = 20  # Beyond two flush intervals of each.


class JoinJob:
    def __init__(self, topics: JoinTopics, store: LocalStore, number: int, stop: threading.Event) -> None:
        settings, self._topics, self._store, self._stop = topics.settings, topics, store, stop
        self._flush_s = settings.flush_interval / 1000
        self._metrics = JoinMetrics(settings, topics.skipped)
        self._router = Router(topics, self._metrics, stop)
        self._matcher = Matcher(topics, store, self._metrics, number, stop)
        self._complete_ms = 0
        self._trim_timer = Timer(min(settings.label_horizon / 2, MINUTE))
        self._watch = BrokerWatch(self._refresh_and_trim, min(max(self._flush_s, 0.25), 1))

    @classmethod
    def open(
        cls,
        settings: Join,
        connection: Connection,
        state_dir: str | None,
        number: int,
        stop: threading.Event,
        *_: object,
    ) -> JoinJob:
        """With its topics made, and with a local store, which `run` closes."""
        cluster = shared_cluster(connection)
        with ExitStack() as on_failure:
            store = open_local_store(state_dir, settings.group, number)
            on_failure.callback(store.close)
            job = cluster.start_up(lambda: cls(JoinTopics(settings, cluster), store, number, stop))
            warn_of_compaction(cluster, job._topics.inputs)
            on_failure.pop_all()
        return job

    def run(self) -> None:
        """Until `stop` is set, by the caller or by a failure, which is then raised."""
        supervisor, watch = Supervisor(self._stop), partial(self._watch.run, self._stop)
        threads = [supervisor.start(work) for work in (watch, self._router.run, self._matcher.run)]
        supervisor.start(partial(self._topics.clock.run, self._stop))  # It holds nothing, so it is not waited for.
        self._stop.wait()
        with closing(self._store):
            in_time = finished(threads, _STOP_PATIENCE_S)
            supervisor.raise_failure()
        if not in_time:
            log.warning("Kafka did not answer in time; what is not committed will be joined at the next start")

    def _refresh_and_trim(self) -> None:
        self._router.refresh_ends()
        if self._trim_timer.due():
            self._topics.trim(self._matcher.progress())

    def report(self) -> JoinReport:
        shards = None if self._matcher.starts is None else list(self._matcher.progress().values())
        complete_ms = None if shards is None else [shard.complete_ms for shard in shards]
        now_ms = self._topics.clock.now_ms()
        if complete_ms is not None:  # Through a rebalance, what was last known stands.
            self._complete_ms = min(complete_ms, default=now_ms)
        caught_up = (now_ms - self._complete_ms) / 1000 < _BEHIND_S + 4 * self._flush_s
        figures = self._metrics.figures(shards or [], self._topics.shard_count, self._router.ends.offsets)
        return JoinReport(self._trouble(), caught_up, figures, complete_ms, self._watch.broker_up)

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
