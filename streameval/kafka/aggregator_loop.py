"""The aggregator is whichever process owns the delta topic's partition. It alone has books, and snapshots them.

It shows its books only under a lease, which each of its transactions renews: Kafka commits one only for a member
of the group that has not been fenced.
"""

import copy
import logging
import threading
import time
from collections.abc import Iterable
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from streameval.clock import Timer, now_ms
from streameval.config import Config
from streameval.config.model import RESULTS
from streameval.kafka import ledger
from streameval.kafka.books import Books
from streameval.kafka.cluster import Cluster
from streameval.kafka.faults import keep_running
from streameval.kafka.formats import NO_TOPIC_ID, Manifest, Source
from streameval.kafka.offsets import positions
from streameval.kafka.reading import raise_errors
from streameval.kafka.store import Loaded, Store
from streameval.kafka.transactions import Outgoing, Transactor, membership_of
from streameval.units import MINUTE

log = logging.getLogger(__name__)

_TRANSACTION_TIMEOUT_MS = 60_000
_DRAIN_S = 3


class AggregatorLoop:
    def __init__(self, config: Config, source: Source, store: Store, stop: threading.Event) -> None:
        self._config, self._source, self._store, self._stop = config, source, store, stop
        self._cluster: Cluster = store.cluster
        self._owned: tuple[Loaded, Transactor] | None = None
        self._membership: Any = None
        self._snapshot_timer = Timer(config.snapshot_interval)
        # The group lets a silent member go after its session timeout, counted from its last heartbeat.
        setting = self._cluster.setting
        self._lease_s = (setting("session.timeout.ms") - setting("heartbeat.interval.ms")) / 1000
        self._lease_end_s = self._renewal_s = 0.0
        self.standing_by = False  # It has joined the group, and another replica is the owner.
        self._snapshot_ms: int | None = None
        self._took_over_ms = 0

    @property
    def books(self) -> Books | None:
        owned = self._owned
        return owned[0].books if owned and time.monotonic() < self._lease_end_s else None

    @property
    def snapshot_age_s(self) -> float | None:
        """If this owner's first snapshot is overdue, the time since it took over: that must alert too."""
        age_ms = now_ms() - (self._snapshot_ms or self._took_over_ms)
        return age_ms / 1000 if self._snapshot_ms or age_ms > self._config.snapshot_interval + MINUTE else None

    def run(self) -> None:
        keep_running(self._session, "aggregating", self._stop)

    def _session(self) -> None:
        # A sticky strategy: the owner stays the owner as others come and go.
        ours = {"partition.assignment.strategy": "cooperative-sticky"}
        with self._cluster.consumer(self._store.aggregator_group, ours) as consumer:
            try:
                consumer.subscribe([self._store.delta_topic], self._on_assign, self._on_revoke, self._on_revoke)
                while not self._stop.is_set():
                    self._step(consumer)
                    if self._owned and time.monotonic() > self._renewal_s:
                        self._commit([])
                    if self._between_entries() and self._snapshot_timer.due():
                        self._snapshot()
                self._finish(consumer)
            finally:
                self._owned, self.standing_by = None, False

    def _step(self, consumer: Consumer) -> None:
        if (message := consumer.poll(0.1)) is None:
            return
        raise_errors([message])
        if self._owned:
            loaded = self._owned[0]
            loaded.deltas.apply(message, loaded.books)

    def _between_entries(self) -> bool:
        return self._owned is not None and self._owned[0].deltas.between_entries

    def _finish(self, consumer: Consumer) -> None:
        """Take in the last flush of this process's counters, which have stopped, and snapshot."""
        if not self._owned:
            return
        where, deadline = (self._store.delta_topic, 0), time.monotonic() + _DRAIN_S
        starts, ends = {where: self._owned[0].deltas.next_offset}, self._cluster.end_offsets([where], stable=False)
        while self._owned and time.monotonic() < deadline:
            if self._between_entries() and positions(consumer, starts)[where] >= ends[where]:
                break
            self._step(consumer)
        if self._between_entries():
            self._snapshot()

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        self._membership = membership_of(consumer)
        ours = [where for where in assigned if where.partition == 0]
        for where in ours:
            self.standing_by = False
            where.offset = self._take_over()
        consumer.incremental_assign(ours)
        if not (self._owned or self.standing_by):
            log.info("counting only: another replica is the aggregator")
            self.standing_by = True

    def _take_over(self) -> int:
        began = time.monotonic()
        # Fence first: after this, the former owner cannot add to what is about to be read.
        transactor = Transactor(self._cluster, self._store.aggregator_group, _TRANSACTION_TIMEOUT_MS)
        loaded = self._store.load(self._config, fenced=True)
        ledger.require_same(loaded.books.ledger.source, self._source, self._store.group)
        self._lease_end_s, self._renewal_s, self._snapshot_ms, self._took_over_ms = 0, 0, None, now_ms()
        self._owned = loaded, transactor
        self._snapshot_timer = Timer(self._config.snapshot_interval, due=True)
        log.info(
            "this replica is the aggregator; restored %d series from %s records in %.1f s",
            len(loaded.books.state.index.names), f"{loaded.books.ledger.records:,}", time.monotonic() - began,
        )  # fmt: skip
        return loaded.deltas.next_offset

    def _on_revoke(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        if self._owned and any(where.partition == 0 for where in revoked):
            self._owned = None
            log.warning("this replica is no longer the aggregator")

    def _snapshot(self) -> None:
        assert self._owned
        books, deltas, snapshots = self._owned[0]
        ledger.require_same(books.ledger.source, self._source, self._store.group)
        snapshots.write_to(self._cluster.current(self._store.snapshot_topic).id)
        with books.lock:
            books.state.advance(now_ms())
            contents, kept = snapshots.capture(books.state), copy.deepcopy(books.ledger)
        settings = self._config.given_in(RESULTS)
        manifest = Manifest(now_ms(), deltas.topic.id or NO_TOPIC_ID, deltas.next_offset, kept, settings, contents)
        records = (Outgoing(self._store.snapshot_topic, *change, partition=0) for change in snapshots.changes(manifest))
        if self._commit(records):
            snapshots.committed()
            self._snapshot_ms = manifest.written_ms

    def _commit(self, records: Iterable[Outgoing]) -> bool:
        assert self._owned
        (loaded, transactor), began = self._owned, time.monotonic()
        offsets = {(self._store.delta_topic, 0): loaded.deltas.next_offset}
        if committed := transactor.commit(records, offsets, self._membership):
            self._lease_end_s, self._renewal_s = began + self._lease_s, time.monotonic() + self._lease_s / 5
        return committed
