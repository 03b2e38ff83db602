"""A counter: a member of the consumer group over the input.

Each flush is one transaction of counts and the offsets that they cover. Nothing is kept between flushes, so
after a rebalance or an abort the counter drops what it holds and goes back to what is committed.
"""

import logging
import threading
import uuid
from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from streameval.clock import now_ms
from streameval.config import Config
from streameval.kafka import ledger
from streameval.kafka.cluster import Cluster, Offsets, Partition, as_offsets, as_positions, partitions_of
from streameval.kafka.faults import keep_running
from streameval.kafka.formats import Counts, Source
from streameval.kafka.intake import BATCH_SIZE, Intake
from streameval.kafka.store import Store
from streameval.kafka.transactions import Transactor, membership_of

log = logging.getLogger(__name__)

# A killed counter's open transaction holds up readers of the delta topic for this long.
_TRANSACTION_TIMEOUT_MS = 10_000
_COMMITTED_TIMEOUT_S = 40

Progress = Callable[[int, int | None], None]  # Records consumed, and partitions held; None until it has joined.


def within_log(cluster: Cluster, wanted: Offsets) -> Offsets:
    """The nearest offsets that exist. The ledger reports those that are skipped as lost."""
    firsts, ends = cluster.first_offsets(wanted), cluster.end_offsets(wanted, stable=False)
    for partition, offset in wanted.items():
        if offset > ends[partition]:
            log.warning(
                "%s partition %d has lost its end: it stops at %d, before %d", *partition, ends[partition], offset
            )
    return {partition: min(max(offset, firsts[partition]), ends[partition]) for partition, offset in wanted.items()}


def positions(consumer: Consumer, starts: Offsets) -> Offsets:
    """Past all that `consume` has returned, and past the transaction markers after it."""
    found = as_offsets(consumer.position(as_positions(starts)))
    return {partition: max(found.get(partition, start), start) for partition, start in starts.items()}


class CounterLoop:
    def __init__(
        self, config: Config, cluster: Cluster, source: Source, progress: Progress, stop: threading.Event
    ) -> None:
        self._config, self._source, self._progress, self._stop = config, source, progress, stop
        self._cluster = cluster
        self._store = Store(self._cluster, str(config.group))
        self._intake = Intake(config)
        self._transactional_id = f"{config.group}-counter-{uuid.uuid4().hex[:12]}"
        self._starts: Offsets | None = None  # Where what is held begins; None outside the group.
        self._announced: Offsets = {}  # What the ledger is known to say.
        self._membership: Any = None
        self._rebalanced = False
        self._member_id: str | None = None
        self._counted: Offsets = {}

    def run(self) -> None:
        keep_running(self._session, "counting", self._stop, lambda: self._progress(self._intake.consumed, None))

    def _session(self) -> None:
        self._release()
        transactor = Transactor(self._cluster, self._transactional_id, _TRANSACTION_TIMEOUT_MS)
        # An eager strategy: every rebalance takes all partitions away first, so there is one case to handle.
        with self._cluster.consumer(self._store.group, {"partition.assignment.strategy": "roundrobin"}) as consumer:
            self._found()
            consumer.subscribe(list(self._config.topic), self._on_assign, self._release, self._release)
            while not self._stop.is_set():
                self._rebalanced = False
                messages = consumer.consume(BATCH_SIZE, self._intake.patience_s)
                if self._rebalanced and messages and not messages[-1].error():
                    self._rewind(consumer)  # Some may be from before the rebalance.
                else:
                    self._intake.take(messages)
                self._progress(self._intake.consumed, None if self._starts is None else len(self._starts))
                if self._intake.flush_due():
                    self._flush(consumer, transactor)
            self._flush(consumer, transactor)

    def _found(self) -> None:
        """Fix a new group's source and first offsets. Of replicas that start together, the first one's stand."""
        stored = self._store.ledger().source
        if stored is None:
            partitions = partitions_of(map(self._cluster.current, self._config.topic))
            # Offsets that the group has committed beyond these will show as a gap: their counts are gone.
            starts = self._cluster.offsets_at(partitions, self._config.start)
            self._store.append(Counts(self._source, ledger.ranges(starts, starts), now_ms(), founding=True))
            stored = self._store.ledger().source
        ledger.require_same(stored, self._source, self._store.group)

    def _committed(self, consumer: Consumer, partitions: list[Partition]) -> Offsets:
        """Waits for the outcome of any flush that a former owner has under way."""
        asked = [TopicPartition(*partition) for partition in partitions]
        return as_offsets(consumer.committed(asked, _COMMITTED_TIMEOUT_S)) if asked else {}

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        self._release()
        self._membership, member_id = membership_of(consumer), consumer.memberid()
        partitions = [(where.topic, where.partition) for where in assigned]
        committed = self._committed(consumer, partitions)
        # A group's offsets can expire or be rewound only while it is empty, so one look per membership will do.
        if member_id != self._member_id:
            stored = self._store.ledger()
            self._counted, self._member_id = ledger.counted(stored), member_id
            if stored.records and any(committed.get(p, 0) < self._counted.get(p, 0) for p in partitions):
                log.warning("the group's offsets have expired or been rewound; resuming after what is already counted")
        self._check_topics()
        wanted = {p: max(committed.get(p, 0), self._counted.get(p, 0)) for p in partitions}
        self._starts = within_log(self._cluster, wanted)
        consumer.assign(as_positions(self._starts))

    def _release(self, *_: object) -> None:
        self._intake.drop()
        self._starts, self._announced, self._rebalanced = None, {}, True

    def _rewind(self, consumer: Consumer) -> None:
        self._intake.drop()
        for position in as_positions(self._starts or {}):
            consumer.seek(position)

    def _check_topics(self) -> None:
        now = ledger.source_of(self._config, map(self._cluster.current, self._config.topic))
        ledger.require_same(self._source, now, self._store.group)

    def _flush(self, consumer: Consumer, transactor: Transactor) -> None:
        if not self._starts or (ends := positions(consumer, self._starts)) == self._announced:
            return
        self._check_topics()
        counts = self._intake.flush(self._source, ledger.ranges(self._starts, ends))
        records = [*self._store.records(counts), *self._intake.dead_letters.take()]
        if transactor.commit(records, ends, self._membership):
            self._starts = self._announced = ends
            self._counted |= ends
        else:
            self._rewind(consumer)
