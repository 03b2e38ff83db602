"""The aggregator is whichever replica owns the delta topic's one partition. It alone holds the group's state.

It applies the deltas, writes snapshots, and shows the state only while it holds the lease.
"""

import logging
import threading
import time
from itertools import chain
from typing import Any, NamedTuple

from confluent_kafka import Consumer, TopicPartition

from streameval.clock import Timer
from streameval.config.settings import Monitor
from streameval.kafka.cluster import Cluster
from streameval.kafka.faults import keep_running
from streameval.kafka.reading import Idling, long_poll, positions, raise_errors
from streameval.kafka.source import Binding
from streameval.kafka.transactions import Transactor, membership_of
from streameval.monitor.history.writer import HistoryWriter
from streameval.monitor.lease import Lease
from streameval.monitor.restore import Restored, restore, snapshot_records
from streameval.monitor.snapshots import SnapshotWriter
from streameval.monitor.state import GroupState
from streameval.monitor.store import DeltaReader, NeedsUpgrade, Store
from streameval.units import MINUTE, SECOND

log = logging.getLogger(__name__)

_TRANSACTION_TIMEOUT_MS = 60_000
_DRAIN_S = 3


class _Owned(NamedTuple):
    """What a replica has while it is the aggregator."""

    state: GroupState
    deltas: DeltaReader
    writer: SnapshotWriter
    lease: Lease


class Aggregator:
    def __init__(self, settings: Monitor, binding: Binding, store: Store, stop: threading.Event) -> None:
        self._settings, self._binding, self._store, self._stop = settings, binding, store, stop
        self._cluster: Cluster = store.cluster
        self._history = HistoryWriter(store) if settings.history else None
        self._owned: _Owned | None = None
        self._membership: Any = None
        self._snapshot_timer = Timer(settings.snapshot_interval)
        # The group lets a silent member go after its session timeout, counted from its last heartbeat.
        setting = self._cluster.setting
        self._lease_s = (setting("session.timeout.ms") - setting("heartbeat.interval.ms")) / 1000
        self._idling, self._patience_s = Idling(stop), min(max(settings.flush_interval / 1000, 0.1), 1)
        self._gap_timer = Timer(2 * SECOND)
        self.standing_by = False  # It has joined the group, and another replica is the owner.
        self._has_served = False
        self._snapshot_s: float | None = None
        self._took_over_s = 0.0

    @property
    def state(self) -> GroupState | None:
        owned = self._owned
        return owned.state if owned and owned.lease.held else None

    @property
    def snapshot_age_s(self) -> float | None:
        """If this owner's first snapshot is overdue, the time since it took over: that must alert too."""
        age_s = round(time.monotonic() - (self._snapshot_s or self._took_over_s), 3)
        return age_s if self._snapshot_s or age_s * 1000 > self._settings.snapshot_interval + MINUTE else None

    def run(self) -> None:
        try:
            keep_running(self._session, "aggregating", self._stop)
        except NeedsUpgrade as cause:
            if not self._has_served:
                raise
            # As in a rolling upgrade. It has left the aggregators' group, so a newer replica takes over at once.
            log.warning("%s. Until then this replica only counts, and leaves the aggregating to newer ones", cause)
            self.standing_by = True

    def _session(self) -> None:
        self._store.create_missing()
        # A sticky strategy: the owner stays the owner as others come and go.
        ours = {"partition.assignment.strategy": "cooperative-sticky"} | long_poll(self._settings.flush_interval)
        with self._cluster.consumer(self._store.aggregator_group, ours) as consumer:
            try:
                consumer.subscribe([self._store.delta_topic], self._on_assign, self._on_revoke, self._on_revoke)
                while not self._stop.is_set():
                    self._step(consumer, self._idling.left_of(self._patience_s))
                    if self._owned:
                        self._owned.lease.raise_failure()
                        if self._gap_timer.due():
                            self._owned.state.write_off_deleted()
                    if self._between_entries() and (self._snapshot_timer.due() or self._history_is_crowded()):
                        self._snapshot()
                self._finish(consumer)
            finally:
                self._give_up()
                self.standing_by = False

    def _step(self, consumer: Consumer, patience_s: float = 0.1) -> None:
        if (message := consumer.poll(patience_s)) is None:
            return
        self._idling.note_activity()
        raise_errors([message])
        if self._owned:
            self._owned.deltas.apply(message, self._owned.state)

    def _between_entries(self) -> bool:
        return self._owned is not None and self._owned.deltas.between_entries(self._owned.state)

    def _history_is_crowded(self) -> bool:
        history = self._history and self._owned and self._owned.state.history
        return bool(history and history.crowded)

    def _finish(self, consumer: Consumer) -> None:
        """Take in the last flush of this process's counters, which have stopped, and snapshot."""
        if not self._owned:
            return
        where, deadline = (self._store.delta_topic, 0), time.monotonic() + _DRAIN_S
        starts, ends = {where: self._owned.deltas.next_offset}, self._cluster.end_offsets([where], stable=False)
        while self._owned and time.monotonic() < deadline:
            if self._between_entries() and positions(consumer, starts)[where] >= ends[where]:
                break
            self._step(consumer)
        if self._between_entries():
            self._snapshot()

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        self._membership = membership_of(consumer)
        self._idling.note_activity()
        ours = [where for where in assigned if where.partition == 0]
        for where in ours:
            self.standing_by = False
            where.offset = self._take_over()
        consumer.incremental_assign(ours)
        if not (self._owned or self.standing_by):
            log.info("counting only: another replica is the aggregator")
            self.standing_by = True
        self._has_served = True

    def _take_over(self) -> int:
        began = time.monotonic()
        # Fence first: after this, the former owner cannot add to what is about to be read.
        transactor = Transactor(
            self._cluster, self._store.aggregator_group, _TRANSACTION_TIMEOUT_MS, HistoryWriter.PRODUCER
        )
        if self._history:
            self._history.take_over()
        restored = restore(self._store, self._settings.results, self._settings.history, as_aggregator=True)
        self._binding.require_same(restored.state.ledger.source)
        self._snapshot_s, self._took_over_s = None, time.monotonic()
        where = (self._store.delta_topic, 0)
        lease = Lease(transactor, self._lease_s, lambda: ({where: restored.deltas.next_offset}, self._membership))
        self._owned = _Owned(*restored, lease)
        self._snapshot_timer = Timer(self._settings.snapshot_interval, due=True)
        log.info(
            "this replica is the aggregator; restored %d series from %s records in %.1f s",
            len(restored.state.panes.index.names), f"{restored.state.ledger.records:,}", time.monotonic() - began,
        )  # fmt: skip
        return restored.deltas.next_offset

    def _on_revoke(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        if self._owned and any(where.partition == 0 for where in revoked):
            self._give_up()
            log.warning("this replica is no longer the aggregator")

    def _give_up(self) -> None:
        if self._owned:
            self._owned.lease.release()
        self._owned = None

    def _snapshot(self) -> None:
        assert self._owned
        state, deltas, writer, lease = self._owned
        if writer.damaged and state.ledger.gaps:
            return  # What is left of the damaged snapshot stays until it has been rebuilt in full.
        self._binding.require_same(state.ledger.source)
        self._store.create_missing()
        where = (self._store.snapshot_topic, 0)
        end_offset = self._cluster.end_offsets([where], stable=False)[where]
        writer.write_to(self._cluster.current(where[0]).id, end_offset)
        update = self._history and self._history.prepare(state, deltas)
        records = snapshot_records(Restored(state, deltas, writer), where[0], self._settings.stored_results)
        if lease.commit(chain(update.records() if update else (), records)):
            writer.committed()
            if update:
                update.committed()
            self._snapshot_s = time.monotonic()
