"""A counter reads input records and turns them into deltas. There are three kinds, which differ in where they read
and where their deltas go.
"""

import logging
import threading
from dataclasses import replace
from typing import NamedTuple, Protocol

from confluent_kafka import Consumer, Message
from msgspec import structs

from streameval.clock import Timer, now_ms
from streameval.config.settings import Monitor
from streameval.core.windows.schedule import EVER
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster, Offsets, Partition, as_positions, partitions_of
from streameval.kafka.consumers import offset_of
from streameval.kafka.faults import keep_running
from streameval.kafka.loop import Commit, TransactionalLoop, committed_offsets
from streameval.kafka.ranges import Range
from streameval.kafka.reading import BATCH_SIZE, patience_s, positions, raise_errors, within_log
from streameval.kafka.shared import shared_cluster
from streameval.kafka.source import Binding
from streameval.monitor import ledger
from streameval.monitor.formats import Ledger
from streameval.monitor.intake import Intake
from streameval.monitor.restore import stored_ledger
from streameval.monitor.store import NeedsUpgrade, Store
from streameval.periods.extent import survey
from streameval.service.workers import Send
from streameval.units import SECOND

log = logging.getLogger(__name__)


_RECOUNT_OFFSETS = 500_000  # In one delta, at most.


class Assignment(NamedTuple):
    """What a counter is told. It crosses to another process, so it holds the kind of cluster rather than a client."""

    settings: Monitor
    cluster_type: type[Cluster]
    binding: Binding
    reads_join: bool = False  # Its input is known to be a join's output.

    def connect(self) -> Cluster:
        return shared_cluster(self.settings.connection, self.cluster_type)


class Counter(Protocol):
    intake: Intake
    starts: Offsets | None  # Where the records that it has not flushed begin; None while it is not reading.

    def run(self) -> None: ...


class GroupCounter(TransactionalLoop):
    """A member of the consumer group. Each flush is one transaction of counts and the offsets that they cover."""

    def __init__(self, assignment: Assignment, stop: threading.Event, _: Send) -> None:
        settings, cluster = assignment.settings, assignment.connect()
        super().__init__("counter", cluster, str(settings.group), settings.input.topic, settings.flush_interval, stop)
        self._start, self._binding, self._store = settings.start, assignment.binding, Store(cluster, self._group)
        self.intake = Intake(settings, reads_join=assignment.reads_join)
        self._input = settings.input
        self._announced: Offsets = {}  # What the ledger is known to say.
        self._member_id: str | None = None
        self._counted: Offsets = {}
        self._truncated: list[Range] = []
        # An idle counter says now and then how far it has got, so that the loss of its last delta shows as a gap.
        self._idle_timer = Timer(min(max(30 * settings.flush_interval, 10 * SECOND), 30 * SECOND))

    def _prepare(self) -> None:
        """Fix a new group's source and first offsets. Of replicas that start together, the first one's stand."""
        if self._member_id:
            return
        stored = stored_ledger(self._store).source
        if stored is None:
            partitions = partitions_of(map(self._cluster.current, self._topics))
            starts = self._cluster.offsets_at(partitions, self._start)
            with self._cluster.consumer(self._group) as consumer:
                committed = committed_offsets(consumer, partitions)
            # Offsets that the group has committed beyond its start will show as a gap, and be counted again.
            if earlier := {where: offset for where, offset in committed.items() if offset <= starts[where] > 0}:
                log.warning(
                    "group %s has offsets but no stored counts; it goes on from those offsets, and what it counted "
                    "before --start is gone. To count that again, use `streameval reset` and an earlier --start",
                    self._group,
                )
            starts |= earlier
            passed_ms = self._passed_ms() if any(starts.values()) else None
            self._store.append(ledger.founding(self._binding.source, starts, now_ms(), passed_ms))
            stored = stored_ledger(self._store).source
        self._binding.require_same(stored)

    def _passed_ms(self) -> int:
        """For a group that begins after the start of its input: the time from which it will have every event."""
        if self._start == "latest":
            return now_ms()
        from_ms = EVER.start_ms if isinstance(self._start, str) else self._start
        return max(from_ms, survey(self._cluster, self._input, from_ms, now_ms()).complete.start_ms)

    def _resume(self, consumer: Consumer, partitions: list[Partition], committed: Offsets) -> Offsets:
        # A group's offsets can expire or be rewound only while it is empty, so one look per membership will do.
        if (member_id := consumer.memberid()) != self._member_id:
            try:
                stored = stored_ledger(self._store)
            except NeedsUpgrade:  # The group's offsets will do, since the newer aggregator counts no range twice.
                stored = Ledger()
            self._counted, self._member_id = ledger.counted(stored), member_id
            self.intake.prepare(stored, self._cluster.newest_time(partitions))
            if stored.records and any(committed.get(p, 0) < self._counted.get(p, 0) for p in partitions):
                log.warning("the group's offsets have expired or been rewound; resuming after what is already counted")
        self._binding.current_topics(self._cluster)
        self._announced = {}
        wanted = {p: max(committed.get(p, 0), self._counted.get(p, 0)) for p in partitions}
        starts = within_log(self._cluster, wanted)
        self._truncated = ledger.truncations(wanted, starts)
        return starts

    def _take(self, messages: list[Message]) -> None:
        self.intake.take(messages)

    def _full(self) -> bool:
        return self.intake.full

    def _drop(self) -> None:
        self.intake.drop()

    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        if (ends := positions(consumer, starts)) == self._announced and not self._idle_timer.due():
            return starts
        self._binding.current_topics(self._cluster)
        counts = self.intake.flush(self._binding.source, ledger.ranges(starts, ends), self._truncated)
        if not commit([*self._store.records(counts), *self.intake.dead_letters.take()], ends):
            return None
        self._announced, self._truncated = ends, []
        self._counted |= ends
        return ends


class ReadOnlyCounter:
    """It joins no group and writes nothing: its counts go straight to the parent process."""

    def __init__(
        self, assignment: Assignment, starts: Offsets, share: tuple[int, int], stop: threading.Event, send: Send
    ) -> None:
        """`share` is this counter's number, and how many there are."""
        self._settings, self._binding, self._cluster = assignment.settings, assignment.binding, assignment.connect()
        self._counted, (self._job, self._jobs), self._stop, self._send = starts, share, stop, send
        self.intake = Intake(assignment.settings, reads_join=assignment.reads_join)
        self.starts: Offsets | None = None

    def run(self) -> None:
        while not self._stop.is_set():
            keep_running(self._session, "the counter", self._stop, self._release)

    def _release(self) -> None:
        self.starts = None
        self.intake.drop()

    def _share(self) -> Offsets:
        """This job's partitions, and where each has got to. One that was added later begins at its start."""
        topics, partitions = self._settings.input.topic, partitions_of(self._binding.current_topics(self._cluster))
        mine = [
            (topic, number) for topic, number in partitions if (topics.index(topic) + number) % self._jobs == self._job
        ]
        return {partition: self._counted.get(partition, 0) for partition in mine}

    def _session(self) -> None:
        """Returns when told to stop, or when there are new partitions to take on."""
        self._release()
        wanted, announced = self._share(), None
        self.intake.prepare(Ledger(), self._cluster.newest_time(wanted))
        self.starts = within_log(self._cluster, wanted)
        truncated = ledger.truncations(wanted, self.starts)
        flush, look_again = Timer(self._settings.flush_interval), Timer(5 * SECOND)
        with self._cluster.consumer() as consumer:
            consumer.assign(as_positions(self.starts))
            while not self._stop.is_set():
                if messages := consumer.consume(BATCH_SIZE, patience_s(flush)):
                    raise_errors(messages)
                    self.intake.take(messages)
                del messages  # The next batch can then use the same memory, which is still in the processor's cache.
                if not (flush.due() or self.intake.full):
                    continue
                ends = positions(consumer, self.starts)
                if (ends != announced or look_again.due()) and self._share().keys() != ends.keys():
                    return
                if ends != announced:
                    self._send(self.intake.flush(self._binding.source, ledger.ranges(self.starts, ends), truncated))
                    truncated = []
                    self.starts = announced = ends
                    self._counted |= ends


class Recounter:
    """Counts gaps again, and ends. It needs no transaction, since the ledger refuses to add any range twice."""

    def __init__(self, assignment: Assignment, gaps: list[Range], stop: threading.Event, _: Send) -> None:
        self._binding, self._cluster, self._gaps, self._stop = assignment.binding, assignment.connect(), gaps, stop
        self._store = Store(self._cluster, str(assignment.settings.group))
        # The first count has written the dead letters.
        self.intake = Intake(replace(assignment.settings, dead_letter_topic=None), reads_join=assignment.reads_join)
        self.starts: Offsets | None = None

    def run(self) -> None:
        with self._cluster.explained("counting again"), self._cluster.consumer(ours=ranges.SETTINGS) as consumer:
            self.intake.prepare(stored_ledger(self._store), self._cluster.newest_time(gap.where for gap in self._gaps))
            for gap in self._gaps:
                for part in ranges.split({gap.where: gap.first_offset}, {gap.where: gap.next_offset}, _RECOUNT_OFFSETS):
                    first_offset = part.first_offset
                    for messages in ranges.batches(consumer, part):
                        if self._stop.is_set():
                            return
                        if self.intake.full:
                            next_offset = offset_of(messages[0])
                            self._flush(Range(*gap.where, first_offset, next_offset))
                            first_offset = next_offset
                        self.intake.take(messages)
                    self._flush(Range(*gap.where, first_offset, part.next_offset))

    def _flush(self, counted: Range) -> None:
        self._binding.current_topics(self._cluster)
        self._store.append(structs.replace(self.intake.flush(self._binding.source, []), recounted=[counted]))
