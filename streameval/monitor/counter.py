"""A counter of a group. Each flush is one transaction of counts and the offsets that they cover."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace

from confluent_kafka import Consumer, Message
from msgspec import structs

from streameval.clock import Timer, now_ms
from streameval.config import Config
from streameval.kafka import ranges, reading
from streameval.kafka.cluster import Cluster, Offsets, Partition, as_positions, partitions_of
from streameval.kafka.faults import keep_running
from streameval.kafka.loop import Commit, TransactionalLoop
from streameval.kafka.ranges import Range
from streameval.kafka.reading import BATCH_SIZE, patience_s, positions, raise_errors, within_log
from streameval.kafka.source import Source
from streameval.monitor import ledger
from streameval.monitor.formats import Counts, Ledger
from streameval.monitor.intake import Intake
from streameval.monitor.store import Store
from streameval.units import SECOND

log = logging.getLogger(__name__)


class CounterLoop(TransactionalLoop):
    def __init__(self, config: Config, cluster: Cluster, source: Source, stop: threading.Event) -> None:
        super().__init__("counter", cluster, str(config.group), config.topic, config.flush_interval, stop)
        self._config, self._source, self._store = config, source, Store(cluster, self._group)
        self.intake = Intake(config)
        self._announced: Offsets = {}  # What the ledger is known to say.
        self._member_id: str | None = None
        self._counted: Offsets = {}
        self._truncated: list[Range] = []
        # An idle counter says now and then how far it has got, so that the loss of its last delta shows as a gap.
        self._idle_timer = Timer(10 * SECOND)

    def _prepare(self) -> None:
        """Fix a new group's source and first offsets. Of replicas that start together, the first one's stand."""
        stored = self._store.ledger().source
        if stored is None:
            partitions = partitions_of(map(self._cluster.current, self._topics))
            # Offsets that the group has committed beyond these will show as a gap, and be counted again.
            starts = self._cluster.offsets_at(partitions, self._config.start)
            self._store.append(Counts(self._source, ledger.ranges(starts, starts), now_ms(), founding=True))
            stored = self._store.ledger().source
        ledger.require_same(stored, self._source, self._group)

    def _resume(self, consumer: Consumer, partitions: list[Partition], committed: Offsets) -> Offsets:
        # A group's offsets can expire or be rewound only while it is empty, so one look per membership will do.
        if (member_id := consumer.memberid()) != self._member_id:
            stored = self._store.ledger()
            self._counted, self._member_id = ledger.counted(stored), member_id
            self.intake.prepare(stored, self._cluster.newest_time(partitions))
            if stored.records and any(committed.get(p, 0) < self._counted.get(p, 0) for p in partitions):
                log.warning("the group's offsets have expired or been rewound; resuming after what is already counted")
        self._check_topics()
        self._announced = {}
        wanted = {p: max(committed.get(p, 0), self._counted.get(p, 0)) for p in partitions}
        starts = reading.within_log(self._cluster, wanted)
        self._truncated = ledger.truncations(wanted, starts)
        return starts

    def _take(self, messages: list[Message]) -> None:
        self.intake.take(messages)

    def _full(self) -> bool:
        return self.intake.full

    def _drop(self) -> None:
        self.intake.drop()

    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        if (ends := reading.positions(consumer, starts)) == self._announced and not self._idle_timer.due():
            return starts
        self._check_topics()
        counts = self.intake.flush(self._source, ledger.ranges(starts, ends), self._truncated)
        if not commit([*self._store.records(counts), *self.intake.dead_letters.take()], ends):
            return None
        self._announced, self._truncated = ends, []
        self._counted |= ends
        return ends

    def _check_topics(self) -> None:
        ledger.require_unchanged(self._source, self._config, self._cluster)


class ReadOnlyLoop:
    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        source: Source,
        stop: threading.Event,
        firsts: Offsets,
        job: int,
        emit: Callable[[Counts], None],
    ) -> None:
        self._config, self._cluster, self._source, self._stop = config, cluster, source, stop
        self._counted, self._job, self._emit = firsts, job, emit
        self.intake = Intake(config)
        self.starts: Offsets | None = None  # Where what is held begins; None while it is not reading.

    def run(self) -> None:
        while not self._stop.is_set():
            keep_running(self._session, "the counter", self._stop, self._release)

    def _release(self) -> None:
        self.starts = None
        self.intake.drop()

    def _share(self) -> Offsets:
        """This job's partitions, and where each has got to. One that was added later begins at its start."""
        config = self._config
        partitions = partitions_of(ledger.require_unchanged(self._source, config, self._cluster))
        mine = [p for p in partitions if (config.topic.index(p[0]) + p[1]) % (config.jobs or 1) == self._job]
        return {partition: self._counted.get(partition, 0) for partition in mine}

    def _session(self) -> None:
        """Returns when told to stop, or when there are new partitions to take on."""
        self._release()
        wanted, announced = self._share(), None
        self.intake.prepare(Ledger(), self._cluster.newest_time(wanted))
        self.starts = within_log(self._cluster, wanted)
        truncated = ledger.truncations(wanted, self.starts)
        flush, look_again = Timer(self._config.flush_interval), Timer(5 * SECOND)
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
                    self._emit(self.intake.flush(self._source, ledger.ranges(self.starts, ends), truncated))
                    truncated = []
                    self.starts = announced = ends
                    self._counted |= ends


_CHUNK_OFFSETS = 500_000


class Recount:
    def __init__(
        self, config: Config, cluster: Cluster, source: Source, stop: threading.Event, gaps: list[Range]
    ) -> None:
        self._config, self._cluster, self._source, self._stop, self._gaps = config, cluster, source, stop, gaps
        self._store = Store(cluster, str(config.group))
        self.intake = Intake(replace(config, dead_letter_topic=None))  # The first count has written the letters.
        self.starts: Offsets | None = None

    def run(self) -> None:
        with self._cluster.explained("counting again"), self._cluster.consumer(ours=ranges.SETTINGS) as consumer:
            self.intake.prepare(self._store.ledger(), self._cluster.newest_time(gap.where for gap in self._gaps))
            for gap in self._gaps:
                for chunk in ranges.split({gap.where: gap.first_offset}, {gap.where: gap.next_offset}, _CHUNK_OFFSETS):
                    first_offset = chunk.first_offset
                    for messages in ranges.batches(consumer, chunk):
                        if self._stop.is_set():
                            return
                        if self.intake.full:
                            next_offset = messages[0].offset() or 0
                            self._flush(Range(*gap.where, first_offset, next_offset))
                            first_offset = next_offset
                        self.intake.take(messages)
                    self._flush(Range(*gap.where, first_offset, chunk.next_offset))

    def _flush(self, counted: Range) -> None:
        ledger.require_unchanged(self._source, self._config, self._cluster)
        self._store.append(structs.replace(self.intake.flush(self._source, []), recounted=[counted]))
