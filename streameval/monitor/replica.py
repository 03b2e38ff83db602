"""One replica of a monitor: its counters, and the aggregator's part if that falls to this one."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from functools import partial

from streameval import logs, planning
from streameval.clock import now_ms
from streameval.config.settings import Monitor
from streameval.core.windows.panes import View, by_name, mistakes_in
from streameval.core.windows.schedule import EVER
from streameval.errors import Failure
from streameval.kafka.cluster import Cluster, Offsets, partitions_of
from streameval.kafka.source import Binding
from streameval.monitor import ledger
from streameval.monitor.aggregator import Aggregator
from streameval.monitor.counter import Assignment, GroupCounter, ReadOnlyCounter, Recounter
from streameval.monitor.counter_task import CounterTask, MakeCounter
from streameval.monitor.formats import Counts, Ledger
from streameval.monitor.health import Health, InputEnds, aggregator_figures
from streameval.monitor.history.period import counted_until_ms
from streameval.monitor.history.reading import HistoryReader
from streameval.monitor.judging import Judging
from streameval.monitor.publisher import Publication, Publisher
from streameval.monitor.state import GroupState
from streameval.monitor.store import Store
from streameval.service.health import BrokerWatch
from streameval.service.processes import cores
from streameval.service.threads import Supervisor, finished
from streameval.service.workers import Workers

log = logging.getLogger(__name__)

_USUAL_JOBS = 2  # Not one per core: a container sees all its host's cores, and each job costs memory.
_STOP_PATIENCE_S = 10  # For each role. Both together fit Kubernetes' default grace period.


class Replica:
    def __init__(
        self, settings: Monitor, cluster: Cluster, workers: Workers, *, thrifty: bool = False, reads_join: bool = False
    ) -> None:
        """If `thrifty`, it starts with one counter, and adds the usual others only once that is busy."""
        self.settings, self._workers = settings, workers
        self.join_is_caught_up: Callable[[], bool] = lambda: True  # For whoever runs its join to replace.
        self._thrifty = thrifty and bool(settings.group) and not settings.jobs
        self._judging = Judging(settings.results, self.history, self._is_caught_up)
        self.publisher = Publisher(settings.results, settings.sweep_interval, self._judging)
        topics = cluster.topics(settings.input.topic)
        remedy = "use a new --group, or start this one afresh with `streameval reset`"
        binding = Binding(
            topics, settings.stored_mapping, settings.group, remedy if settings.group else "start the monitor again"
        )
        self._cluster = cluster
        self._assignment = Assignment(settings, type(cluster), binding, reads_join)
        self._jobs = settings.jobs or min(_USUAL_JOBS, cores(), len(partitions_of(topics)))
        self._counters: list[CounterTask] = []
        self._counters_stopped = threading.Event()
        self._aggregator: Aggregator | None = None
        self._own_state: GroupState | None = None  # Under --read-only, counts come straight here.
        self._starts: Offsets = {}
        if settings.group:
            self._aggregator = Aggregator(settings, binding, Store(cluster, settings.group), self._counters_stopped)
        else:
            self._starts = cluster.offsets_at(partitions_of(topics), settings.start)
            self._own_state = GroupState(planning.live_panes(settings.results))
            self._apply(ledger.founding(binding.source, self._starts, now_ms()))
        self._ends = InputEnds(cluster, binding, settings.flush_interval + 2 * settings.sweep_interval)
        self._watch = BrokerWatch(self._ends.refresh, min(max(settings.sweep_interval / 1000, 1), 5))

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set, by the caller or by a failure, which is then raised."""
        threads = Supervisor(stop)
        counting = [self._start_counter(job, threads) for job in range(1 if self._thrifty else self._jobs)]
        aggregating = [threads.start(self._aggregator.run)] if self._aggregator else []
        threads.start(partial(self._recount_gaps, stop))
        threads.start(partial(self._watch.run, self._counters_stopped))
        threads.start(partial(self.publisher.run, self._state, self._counters_stopped))
        threads.start(partial(self._judging.run, self._state, self.publisher.sweeping, self._counters_stopped))
        while len(counting) < self._jobs and not stop.wait(1):
            if self._counters[0].progress.busy:
                log.info("the input is busy; starting another counter")
                counting.append(self._start_counter(len(counting), threads))
        stop.wait()
        # Counters first, so that the last snapshot holds their last flush.
        for counter in self._counters:
            counter.stop()
        flushed = finished(counting, _STOP_PATIENCE_S, lambda: self._watch.outage)
        self._counters_stopped.set()
        stored = finished(aggregating, _STOP_PATIENCE_S, lambda: self._watch.outage)
        try:
            threads.raise_failure()
        finally:
            for counter in self._counters:
                counter.abandon()
        if not (flushed and stored):
            log.warning("Kafka did not answer in time; what is not committed will be counted at the next start")

    def _start_counter(self, job: int, threads: Supervisor) -> threading.Thread:
        read_only = partial(ReadOnlyCounter, self._assignment, self._starts, (job, self._jobs))
        make = partial(GroupCounter, self._assignment) if self._aggregator else read_only
        # Monitors take turns at the workers, so that their first counters are not all in one.
        place = (self._workers.number(logs.MONITOR.get()) + job) % (self.settings.jobs or min(_USUAL_JOBS, cores()))
        self._counters.append(counter := self._count(place, make))
        return threads.start(partial(counter.follow, self._apply))

    def _count(self, place: Hashable, make: MakeCounter) -> CounterTask:
        return CounterTask(self._workers, place, make, self.settings.flush_interval)

    def _recount_gaps(self, stop: threading.Event) -> None:
        """While this replica is the aggregator and its ledger has gaps, one more counter counts those again."""
        while not stop.wait(min(self.settings.sweep_interval / 1000, 2)):
            if not (state := self._state()) or not (gaps := state.to_recount()):
                continue
            missing = sum(gap.size for gap in gaps)
            log.warning("the stored counts lack %s input offsets; counting them again", f"{missing:,}")
            try:
                self._count("recount", partial(Recounter, self._assignment, gaps)).follow(self._apply)
            except Failure as failure:
                log.warning("counting again was interrupted, and will be resumed: %s", failure)
            # Its last deltas have yet to be read, and the same gaps must not be counted once more meanwhile.
            deadline = time.monotonic() + _STOP_PATIENCE_S
            while time.monotonic() < deadline and not stop.wait(0.1):
                if not any(counted.covers(gap) for gap in state.to_recount() for counted in gaps):
                    break

    def _apply(self, counts: Counts) -> None:
        assert self._own_state
        self._own_state.apply(counts)

    def _state(self) -> GroupState | None:
        return self._aggregator.state if self._aggregator else self._own_state

    def publication(self) -> Publication | None:
        """The latest results, but only while this replica can show that it is the aggregator."""
        last, state = self.publisher.last, self._state()
        return last if last and state and last.state() is state else None

    def views(self, *, with_mistakes: bool = False) -> list[View] | None:
        if not (publication := self.publication()) or not (state := publication.state()):
            return None
        with state.lock:
            views = state.panes.views(now_ms(), retired=False)
            if not with_mistakes:
                return views
            chunks, names = [list(state.panes.chunks(v.span or EVER)) for v in views], dict(state.panes.index.names)
        # Chunks never change, so reading them need not hold up the aggregator.
        return [v._replace(mistakes=by_name(mistakes_in(own), names)) for v, own in zip(views, chunks, strict=True)]

    def history(self) -> HistoryReader | None:
        """History as it is now, if this replica is the aggregator. It raises `NotKept` if there is none."""
        if not (state := self._state()):
            return None
        return HistoryReader(Store(self._cluster, str(self.settings.group)).history, state)

    def _is_caught_up(self, kept: Ledger) -> bool:
        counted = self._watch.broker_up and self._ends.caught_up(ledger.counted(kept)) and not kept.gaps
        return counted and self.join_is_caught_up()

    def counted_until_ms(self, history: HistoryReader) -> int:
        """Later events may be in the input and not yet counted."""
        caught_up = self.health().figures.get("caught_up")
        return now_ms() if caught_up else counted_until_ms(self._cluster, history.catalogue)

    def health(self, publication: Publication | None = None) -> Health:
        publication = publication or self.publication()
        aggregator, counters = self._aggregator, self._counters
        standing_by = bool(aggregator and aggregator.standing_by)
        trouble = None
        if not self._watch.broker_up:
            trouble = self._watch.trouble
        elif not (publication or standing_by):
            trouble = "joining the group and restoring the state"
        elif not counters or any(counter.progress.partitions is None for counter in counters):
            trouble = "not counting: joining the group, or held up by a fault that the log names"
        elif any(counter.silent for counter in counters):
            trouble = "a counting process has stopped answering"
        figures: dict[str, float | None] = {
            "aggregator": int(bool(publication)),
            "broker_up": int(self._watch.broker_up),
            "assigned_partitions": sum(each.progress.partitions or 0 for each in counters if not each.silent),
            "consumed_records_total": sum(counter.progress.consumed for counter in counters),
        }
        if publication:
            ends = self._ends if self._watch.broker_up else None
            figures |= aggregator_figures(publication, ends, self._is_caught_up(publication.ledger))
            figures["snapshot_age_seconds"] = aggregator.snapshot_age_s if aggregator else None
            if (state := publication.state()) and (history := state.history):
                figures["history_bytes"] = history.root.size
                figures["history_start_timestamp_seconds"] = max(history.from_ms, 0) / 1000
                figures["history_lost_seconds"] = sum(end - start for start, end in history.root.lost) / 1000
                figures["history_readable"] = int(self._judging.history_readable)
            figures["series_limit"] = self.settings.results.max_series
        role = "aggregator" if publication else "counter" if standing_by else "starting"
        return Health(role, trouble, figures, publication)
