"""A counter of a group. Each flush is one transaction of counts and the offsets that they cover."""

import logging
import threading

from confluent_kafka import Consumer, Message

from streameval.clock import Timer, now_ms
from streameval.config import Config
from streameval.kafka import ledger, offsets
from streameval.kafka.cluster import Cluster, Offsets, Partition, partitions_of
from streameval.kafka.formats import Counts, Range, Source
from streameval.kafka.intake import Intake
from streameval.kafka.stage import Commit, Stage
from streameval.kafka.store import Store
from streameval.units import SECOND

log = logging.getLogger(__name__)


class CounterLoop(Stage):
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
        starts = offsets.within_log(self._cluster, wanted)
        self._truncated = ledger.truncations(wanted, starts)
        return starts

    def _take(self, messages: list[Message]) -> None:
        self.intake.take(messages)

    def _full(self) -> bool:
        return self.intake.full

    def _drop(self) -> None:
        self.intake.drop()

    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        if (ends := offsets.positions(consumer, starts)) == self._announced and not self._idle_timer.due():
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
