"""A matcher: owns some shards. One transaction holds its joined events, its changes of state, and its offsets."""

import logging
import threading
import time
from collections.abc import Iterator

from confluent_kafka import Consumer, Message

from streameval.core.batch import CLASS_NAMES
from streameval.core.envelope import Foreign, Newer
from streameval.errors import Unreadable
from streameval.join.formats import CHANGES, ROUTED, Positions, ShardProgress
from streameval.join.health import JoinMetrics
from streameval.join.local_store import LocalStore
from streameval.join.matching import Matching, TransactionTotals
from streameval.join.output import OutputBuffer
from streameval.join.router import route_again
from streameval.join.shard import Shard, read_changes
from streameval.join.topics import JoinTopics
from streameval.kafka.cluster import Offsets, Partition
from streameval.kafka.consumers import offset_of
from streameval.kafka.loop import Commit, TransactionalLoop
from streameval.kafka.parts import Assembler, keyed_parts
from streameval.kafka.reading import read_to_end, within_log
from streameval.kafka.transactions import AWAIT_DELIVERY, Outgoing
from streameval.units import HOUR

log = logging.getLogger(__name__)

_MOST_HELD = 100_000  # Joined events and changed keys, in one transaction.
_MOST_HELD_BYTES = 16 << 20


class Matcher(TransactionalLoop):
    batch_size = 8

    def __init__(
        self, topics: JoinTopics, store: LocalStore, metrics: JoinMetrics, job: int, stop: threading.Event
    ) -> None:
        settings, self._join, self._metrics = topics.settings, topics, metrics
        group = f"{settings.group}-join-matcher"
        super().__init__("matcher", topics.cluster, group, [topics.routed.name], settings.flush_interval, stop)
        self._consumer_settings["max.poll.interval.ms"] = HOUR  # A restore happens between two polls, and may be long.
        if job:  # Shards are dealt out in the order of client IDs, so a restart finds the same ones in its local store.
            self._consumer_settings["client.id"] = f"streameval.{job}"
        self._store, self._output = store, OutputBuffer(settings)
        self._matching = Matching(settings.label_horizon, CLASS_NAMES.index(settings.no_label), self._output.add)
        self._shards: dict[int, Shard] = {}
        self._state_ends: dict[int, int] = {}  # At most the offset that each shard's next changes will have.
        self._overdue = False  # Some deadlines have passed that did not fit in this transaction.
        self.committed_at_s = time.monotonic()

    def progress(self) -> dict[int, ShardProgress]:
        """What is committed, for the shards that it owns."""
        shards = self._shards
        return {} if self.starts is None else {number: shard.committed for number, shard in shards.items()}

    def _drop(self) -> None:
        self._matching.totals, self._output.records, self._overdue = TransactionTotals(), [], False
        for shard in self._shards.values():
            shard.drop()

    def _resume(self, consumer: Consumer, partitions: list[Partition], committed: Offsets) -> Offsets:
        topics, began = self._join, time.monotonic()
        topics.current_inputs()
        self._shards, shards = {}, {}
        # Before the restores: a shard that is taken away again meanwhile may be trimmed, which is no loss.
        firsts = self._cluster.first_offsets(partitions)
        for number in range(topics.shard_count):
            shard, where = Shard(number, self._store, self._matching), (topics.routed.name, number)
            if where not in partitions:
                shard.erase()
                continue
            self._restore(number, shard, firsts[where], committed.get(where, 0))
            if self._stop.is_set():
                return {}
            shards[number] = shard
        wanted = {(topics.routed.name, number): shard.next_offset for number, shard in shards.items()}
        starts = within_log(self._cluster, wanted)
        for partition, start in starts.items():
            if start != wanted[partition]:
                shards[partition[1]].seek(start)
        self._shards = shards
        pending = sum(shard.committed.pending for shard in shards.values())
        log.info(
            "matching %d of %d shards; restored %s pending predictions in %.1f s",
            len(shards), topics.shard_count, f"{pending:,}", time.monotonic() - began,
        )  # fmt: skip
        return starts

    def _restore(self, number: int, shard: Shard, first_routed: int, committed: int) -> None:
        """Bring the shard up to date, and make up for what its topics have lost. `committed` is the group's offset."""
        topics, where = self._join, (self._join.routed.name, number)
        reached = self._restore_state(number, shard, committed)
        if self._stop.is_set():
            return
        new_routed, new_state = (topics.recreated(topic, shard.committed) for topic in (topics.routed, topics.state))
        if new_routed or new_state:
            ids = {topic.name: topic.id for topic in (topics.routed, topics.state)}
            shard.move_to(ids, new_routed=new_routed, new_state=new_state)
        # If the last changes are among the lost, their events are in the output and must not go there again. An offset
        # beyond the end is one of an earlier routed topic.
        if reached is None and committed <= self._cluster.end_offsets([where], stable=False)[where]:
            shard.seek(max(shard.next_offset, committed))
        if (gone := range(shard.next_offset, first_routed)) or new_routed:
            topics.skipped.deleted(where, gone or range(1), lost=not self._route_again(number, reached))

    def _restore_state(self, number: int, shard: Shard, committed: int) -> Positions | None:
        """Catch up with the state topic. Returns how far the shard has the inputs, unless a loss leaves that unsure."""
        topics, where = self._join, (self._join.state.name, number)
        # Before the state is read: a later owner may trim the topic meanwhile, which is no loss.
        first = self._cluster.first_offsets([where])[where]
        end = self._cluster.end_offsets([where], stable=False)[where]
        start = shard.checkpoint(topics.join_id)
        if topics.recreated(topics.state, shard.committed):
            # Its offsets cannot show whether the local store is behind, but the group's offset can.
            kept, start = start is not None and shard.next_offset == committed, first
        else:  # The first offset after a checkpoint is a transaction's marker.
            kept = start is not None and first - 1 <= start <= end
        if start is None or not kept:
            shard.erase()
            start = first
        assembler, last_damaged = Assembler(), -1
        for message in read_to_end(self._cluster, topics.state.name, max(start, first), end, number):
            if self._stop.is_set():
                return None
            try:
                if (data := assembler.add(message.key(), message.value() or b"")) is not None:
                    shard.store(read_changes(data, number), topics.join_id, offset_of(message) + 1)
            except Foreign as error:
                topics.skipped.unreadable(message, error)
            except Unreadable as error:
                topics.skipped.unreadable(message, error, lost=True)
                last_damaged = offset_of(message)
        self._state_ends[number] = end
        gone = range(1) if topics.recreated(topics.state, shard.committed) else range(shard.first_needed, first)
        topics.skipped.deleted(where, gone, lost=not kept)
        damaged, reached = last_damaged >= shard.first_needed, shard.positions
        if damaged or gone:
            shard.recover()
        return None if damaged or (gone and not kept) else reached

    def _route_again(self, number: int, reached: Positions | None) -> bool:
        """Before the shard commits anything that comes after the loss. False if some events are gone for good."""
        return reached is not None and route_again(self._join, number, reached)

    def _full(self) -> bool:
        held = len(self._output.records) + sum(shard.held for shard in self._shards.values())
        held_bytes = sum(shard.held_bytes for shard in self._shards.values())
        return self._overdue or held >= _MOST_HELD or held_bytes >= _MOST_HELD_BYTES

    def _take(self, messages: list[Message]) -> None:
        for message in messages:
            number, routed = message.partition() or 0, []
            try:
                routed.append(ROUTED.unseal(message.value() or b""))
            except Unreadable as error:
                damaged = not isinstance(error, Foreign | Newer)
                lost = damaged and not self._route_again(number, self._shards[number].positions)
                self._join.skipped.unreadable(message, error, lost=lost)
            self._shards[number].take(routed, offset_of(message) + 1, self._join.clock.now_ms())

    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        state, now_ms, written = self._join.state, self._join.clock.now_ms(), []
        changed = {number: shard for number, shard in self._shards.items() if shard.changed}

        def records() -> Iterator[Outgoing]:
            yield from self._output.outgoing(now_ms)
            yield AWAIT_DELIVERY  # The state holds the output's offsets.
            for number, shard in changed.items():
                changes = shard.finish(self._state_ends[number])
                parts = keyed_parts(CHANGES.seal(changes))
                written.append((number, changes, self._state_ends[number] + len(parts)))
                yield from (Outgoing(state.name, *part, partition=number, timestamp_ms=now_ms) for part in parts)

        ends = {(self._join.routed.name, number): shard.next_offset for number, shard in self._shards.items()}
        if changed and not commit(records(), ends):
            return None
        if changed:
            self.committed_at_s = time.monotonic()
        self._metrics.add(self._matching.totals)
        for number, changes, end in written:
            self._shards[number].store(changes, self._join.join_id, end)
            self._state_ends[number] = end + 1  # The transaction's marker has an offset too.
        self._drop()
        for shard in self._shards.values():
            if shard.expire(now_ms):
                self._overdue = True
        return ends
