"""One replica: counting processes, and the aggregator's part if it falls to this one."""

import logging
import os
import threading
import time
from functools import partial

from streameval import planning
from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.windows.panes import View
from streameval.errors import Failure
from streameval.kafka.cluster import Cluster, Offsets, Topic, partitions_of
from streameval.monitor import ledger
from streameval.monitor.aggregator import AggregatorLoop
from streameval.monitor.formats import Counts
from streameval.monitor.health import Health
from streameval.monitor.lag import Probe
from streameval.monitor.publisher import Publication, Publisher, views_of
from streameval.monitor.state import GroupState
from streameval.monitor.store import Store
from streameval.monitor.worker import Orders, Worker
from streameval.service.threads import Supervisor, finished

log = logging.getLogger(__name__)

_STOP_PATIENCE_S = 10  # For each role. Both together fit Kubernetes' default grace period.


class Monitor:
    def __init__(self, config: Config, cluster: Cluster, topics: list[Topic]) -> None:
        self.config = config
        self.sweeper = Publisher(config)
        self._source = ledger.source_of(config, topics)
        self._connect = type(cluster)
        self._workers: list[Worker] = []
        self._stop_aggregating = threading.Event()
        self._aggregator: AggregatorLoop | None = None
        self._own_books: GroupState | None = None
        self._starts: Offsets = {}
        if config.group:
            store = Store(cluster, config.group)
            self._aggregator = AggregatorLoop(config, self._source, store, self._stop_aggregating)
        else:
            self._starts = cluster.offsets_at(partitions_of(topics), config.start)
            self._own_books = GroupState(planning.new_state(config.results))
            ranges = ledger.ranges(self._starts, self._starts)
            self._own_books.apply(Counts(self._source, ranges, now_ms(), founding=True))
        self._probe = Probe(config, cluster, self._source)

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set, by the caller or by a failure, which is then raised."""
        level = log.getEffectiveLevel()
        for job in range(self.config.jobs or 1):
            self._workers.append(Worker(Orders(self.config, self._connect, self._source, self._starts, job, level)))
        supervisor = Supervisor(stop)
        counting = [supervisor.start(partial(worker.follow, self._apply)) for worker in self._workers]
        aggregating = [supervisor.start(self._aggregator.run)] if self._aggregator else []
        supervisor.start(partial(self._recount_gaps, stop))
        supervisor.start(partial(self._probe.run, self._stop_aggregating))
        supervisor.start(partial(self.sweeper.run, self._books, self._stop_aggregating))
        stop.wait()
        # Counters first, so that the last snapshot holds their last flush.
        for worker in self._workers:
            worker.stop()
        flushed = finished(counting, _STOP_PATIENCE_S, lambda: self._probe.trouble)
        self._stop_aggregating.set()
        stored = finished(aggregating, _STOP_PATIENCE_S, lambda: self._probe.trouble)
        try:
            supervisor.raise_failure()
        finally:
            for worker in self._workers:
                worker.process.kill()
        if not (flushed and stored):
            log.warning("Kafka did not answer in time; what is not committed will be counted at the next start")

    def _recount_gaps(self, stop: threading.Event) -> None:
        """While this replica is the aggregator and its ledger has gaps, one more process counts those again."""
        while not stop.wait(0.5):
            if not (books := self._books()) or not (gaps := books.ledger.gaps):
                continue
            log.warning(
                "the counts of %s input offsets are missing from the stored state; counting them again",
                f"{sum(gap.size for gap in gaps):,}",
            )
            worker = Worker(Orders(self.config, self._connect, self._source, {}, 0, log.getEffectiveLevel(), gaps))
            try:
                worker.follow(self._apply)
            except Failure as failure:
                log.warning("counting again was interrupted, and will be resumed: %s", failure)
                stop.wait(5)
                continue
            # Its last deltas have yet to be read, and the same gaps must not be ordered again meanwhile.
            deadline = time.monotonic() + _STOP_PATIENCE_S
            while time.monotonic() < deadline and not stop.wait(0.1):
                if not any(ordered.covers(gap) for gap in books.ledger.gaps for ordered in gaps):
                    break

    def _apply(self, counts: Counts) -> None:
        assert self._own_books
        self._own_books.apply(counts)

    def _books(self) -> GroupState | None:
        return self._aggregator.books if self._aggregator else self._own_books

    def swept(self) -> Publication | None:
        """The last results, but only while this replica can show that it is the aggregator."""
        last, books = self.sweeper.last, self._books()
        return last if last and books and last.books() is books else None

    def views(self) -> list[View] | None:
        if not (swept := self.swept()) or not (books := swept.books()):
            return None
        with books.lock:
            return views_of(books)

    def health(self, swept: Publication | None = None) -> Health:
        swept = swept or self.swept()
        probe, aggregator, workers = self._probe, self._aggregator, self._workers
        standing_by = bool(aggregator and aggregator.standing_by)
        trouble = None
        if not probe.broker_up:
            trouble = f"Kafka is not answering{f' ({probe.trouble})' if probe.trouble else ''}"
        elif not (swept or standing_by):
            trouble = "joining the group and restoring the state"
        elif not workers or any(worker.partitions is None for worker in workers):
            trouble = "not counting: joining the group, or held up by a fault that the log names"
        elif any(worker.silent for worker in workers):
            trouble = "a counting process has stopped answering"
        figures: dict[str, float | None] = {
            "aggregator": int(bool(swept)),
            "broker_up": int(probe.broker_up),
            "assigned_partitions": sum(worker.partitions or 0 for worker in workers if not worker.silent),
            "consumed_records_total": sum(worker.consumed for worker in workers),
        }
        if swept:
            kept = swept.ledger
            counted, recount = ledger.counted(kept), sum(gap.size for gap in kept.gaps)
            lag = probe.lag(counted)
            figures |= {
                "records_total": kept.records,
                "events_read_total": kept.events,
                "ignored_corrections_total": swept.ignored_corrections,
                "lost_records_total": kept.lost_records,
                "recount_records": recount,
                "consumer_lag_records": None if lag is None else lag + recount,
                "caught_up": int(probe.caught_up(counted) and not recount),
                "snapshot_age_seconds": aggregator.snapshot_age_s if aggregator else None,
                "sweep_duration_seconds": round(swept.took_s, 4),
                "series": swept.series,
                "series_limit": self.config.max_series,
            }
        role = "aggregator" if swept else "counter" if standing_by else "starting"
        process_ids = [os.getpid(), *(worker.process.pid for worker in workers)]
        rejected, skipped = (swept.rejected, swept.ledger.skipped) if swept else (None, None)
        return Health(role, trouble, figures, rejected, skipped, process_ids)
