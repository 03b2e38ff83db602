"""The aggregator is whichever process owns the delta topic's partition. It alone has books, and snapshots them."""

import copy
import logging
import threading
import time
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from streameval.clock import Timer, now_ms
from streameval.config import Config
from streameval.config.model import RESULTS
from streameval.kafka import ledger
from streameval.kafka.books import Books
from streameval.kafka.cluster import Cluster
from streameval.kafka.faults import keep_running
from streameval.kafka.formats import Manifest, Source
from streameval.kafka.reading import raise_errors
from streameval.kafka.store import Loaded, Store
from streameval.kafka.transactions import Outgoing, Transactor

log = logging.getLogger(__name__)

_TRANSACTION_TIMEOUT_MS = 60_000
_DRAIN_S = 2


class AggregatorLoop:
    def __init__(self, config: Config, source: Source, store: Store, stop: threading.Event) -> None:
        self._config, self._source, self._store, self._stop = config, source, store, stop
        self._cluster: Cluster = store.cluster
        self._owned: tuple[Loaded, Transactor] | None = None
        self._membership: Any = None
        self._snapshot_timer = Timer(config.snapshot_interval)
        self.member_id: str | None = None  # None until it has joined, and knows whether it is the owner.
        self.snapshot_ms: int | None = None

    @property
    def books(self) -> Books | None:
        owned = self._owned
        return owned[0].books if owned else None

    def run(self) -> None:
        keep_running(self._session, "aggregating", self._stop)

    def _session(self) -> None:
        # A sticky strategy: the owner stays the owner as others come and go.
        ours = {"partition.assignment.strategy": "cooperative-sticky"}
        with self._cluster.consumer(self._store.aggregator_group, ours) as consumer:
            try:
                consumer.subscribe([self._store.delta_topic], self._on_assign, self._on_revoke, self._on_revoke)
                while not self._stop.is_set():
                    self._step(consumer, 0.2)
                    if self._between_entries() and self._snapshot_timer.due():
                        self._snapshot()
                self._finish(consumer)
            finally:
                self._owned = self.member_id = None

    def _step(self, consumer: Consumer, wait_s: float) -> bool:
        if (message := consumer.poll(wait_s)) is None:
            return False
        raise_errors([message])
        if self._owned:
            loaded = self._owned[0]
            loaded.deltas.apply(message, loaded.books)
        return True

    def _between_entries(self) -> bool:
        return self._owned is not None and self._owned[0].deltas.between_entries

    def _finish(self, consumer: Consumer) -> None:
        """Take in the last flush of this process's counters, which have stopped, and snapshot."""
        deadline = time.monotonic() + _DRAIN_S
        while (
            self._owned and time.monotonic() < deadline and (self._step(consumer, 0.1) or not self._between_entries())
        ):
            pass
        if self._between_entries():
            self._snapshot()

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        self._membership = consumer.consumer_group_metadata()
        for where in assigned:
            if where.partition == 0:
                self.member_id = None
                where.offset = self._take_over()
        consumer.incremental_assign([where for where in assigned if where.partition == 0])
        if self.member_id is None and not self._owned:
            log.info("counting only: another replica is the aggregator")
        self.member_id = consumer.memberid()

    def _take_over(self) -> int:
        began = time.monotonic()
        # Fence first: after this, the former owner cannot add to what is about to be read.
        transactor = Transactor(self._cluster, self._store.aggregator_group, _TRANSACTION_TIMEOUT_MS)
        loaded = self._store.load(self._config, fenced=True)
        ledger.require_same(loaded.books.ledger.source, self._source, self._store.group)
        self._owned, self.snapshot_ms = (loaded, transactor), None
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
        (books, deltas, snapshots), transactor = self._owned
        ledger.require_same(books.ledger.source, self._source, self._store.group)
        with books.lock:
            books.state.advance(now_ms())
            contents, kept = snapshots.capture(books.state), copy.deepcopy(books.ledger)
        settings = self._config.given_in(RESULTS)
        manifest = Manifest(now_ms(), deltas.topic.id, deltas.next_offset, kept, settings, contents)
        records = (Outgoing(self._store.snapshot_topic, *change, partition=0) for change in snapshots.changes(manifest))
        if transactor.commit(records, {(deltas.topic.name, 0): deltas.next_offset}, self._membership):
            snapshots.committed()
            self.snapshot_ms = manifest.written_ms
