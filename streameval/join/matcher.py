"""A matcher: owns some shards. One transaction holds its joined events, its changes of state, and its offsets."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator

from confluent_kafka import Consumer, Message

from streameval.core.batch import CLASS_NAMES
from streameval.core.envelope import Foreign, Newer
from streameval.errors import Unreadable
from streameval.join.disk import Disk
from streameval.join.formats import CHANGES, ROUTED, Parcel, Progress
from streameval.join.health import Meters
from streameval.join.matching import Matching, Tally
from streameval.join.output import Output
from streameval.join.resend import resend
from streameval.join.shard import Shard, read_changes
from streameval.join.site import Site
from streameval.kafka.cluster import Offsets, Partition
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
    max_poll_interval_ms = HOUR  # A restore happens between two polls, and may be long.

    def __init__(self, site: Site, disk: Disk, meters: Meters, stop: threading.Event) -> None:
        group, self._site, self._meters = f"{site.config.group}-join-matcher", site, meters
        super().__init__("matcher", site.cluster, group, [site.routed.name], site.config.flush_interval, stop)
        self._disk, self._output = disk, Output(site.config)
        self._matching = Matching(site.config.label_horizon, CLASS_NAMES.index(site.config.no_label), self._output.add)
        self._shards: dict[int, Shard] = {}
        self._state_ends: dict[int, int] = {}  # At most the offset that each shard's next changes will have.
        self._overdue = False
        self.committed_at_s = time.monotonic()

    def progress(self) -> dict[int, Progress]:
        """What is committed, for the shards that it owns."""
        shards = self._shards
        return {} if self.starts is None else {number: shard.committed for number, shard in shards.items()}

    def _drop(self) -> None:
        self._matching.tally, self._output.records, self._overdue = Tally(), [], False
        for shard in self._shards.values():
            shard.drop()

    def _resume(self, consumer: Consumer, partitions: list[Partition], committed: Offsets) -> Offsets:
        site, began = self._site, time.monotonic()
        site.look()
        self._shards, shards = {}, {}
        firsts = site.cluster.first_offsets(partitions)
        for number in range(site.routed.partition_count):
            shard = Shard(number, self._disk, self._matching)
            if (site.routed.name, number) not in partitions:
                shard.erase()
            elif self._restore(number, shard, committed.get((site.routed.name, number), 0)):
                shards[number] = shard
            else:
                return {}
        wanted = {(site.routed.name, number): shard.next_offset for number, shard in shards.items()}
        # A shard that has just been taken away again may have been trimmed since, and rightly: `firsts` is from before.
        for partition, first in firsts.items():
            if gone := range(wanted[partition], first):
                site.skipped.deleted(partition, gone, lost=not self._resend(partition[1], shards[partition[1]]))
        starts = within_log(site.cluster, wanted)
        for partition, start in starts.items():
            if start != wanted[partition]:
                shards[partition[1]].seek(start)
        self._shards = shards
        pending = sum(shard.committed.pending for shard in shards.values())
        log.info(
            "matching %d of %d shards; restored %s pending predictions in %.1f s",
            len(shards), site.routed.partition_count, f"{pending:,}", time.monotonic() - began,
        )  # fmt: skip
        return starts

    def _restore(self, number: int, shard: Shard, committed: int) -> bool:
        """Catch the disk up with Kafka, unless told to stop. `committed` is the group's offset in the routed topic."""
        site = self._site
        where = (site.state.name, number)
        # Before the state is read: a later owner may trim the topic meanwhile, and rightly.
        first = site.cluster.first_offsets([where])[where]
        end = site.cluster.end_offsets([where], stable=False)[where]
        start = shard.checkpoint(site.state_id)
        kept = start is not None and first - 1 <= start <= end  # The first offset after it is a transaction's marker.
        if start is None or not kept:
            shard.erase()
            start = first
        assembler, last_lost = Assembler(), first - 1
        for message in read_to_end(site.cluster, site.state.name, max(start, first), end, number):
            if self._stop.is_set():
                return False
            offset = message.offset() or 0
            try:
                if (data := assembler.add(message.key(), message.value() or b"")) is not None:
                    shard.store(read_changes(data, number), site.state_id, offset + 1)
            except Unreadable as error:
                damaged = not isinstance(error, Foreign)
                site.skipped.unreadable(message, error, lost=damaged)
                if damaged:
                    last_lost = offset
        site.skipped.deleted(where, range(shard.first_needed, first), lost=not kept)
        if last_lost >= shard.first_needed:
            shard.recover()
            # If the last changes are among the lost, their events are in the output and must not go there again.
            shard.seek(max(shard.next_offset, committed))
        self._state_ends[number] = end
        return True

    def _resend(self, number: int, shard: Shard) -> bool:
        """Before the shard commits anything that comes after the loss. False if some events are gone for good."""
        return shard.positions is not None and resend(self._site, number, shard.positions)

    def _full(self) -> bool:
        held = len(self._output.records) + sum(shard.held for shard in self._shards.values())
        held_bytes = sum(shard.held_bytes for shard in self._shards.values())
        return self._overdue or held >= _MOST_HELD or held_bytes >= _MOST_HELD_BYTES

    def _take(self, messages: list[Message]) -> None:
        parcels: dict[int, list[Parcel]] = defaultdict(list)
        ends = {}
        for message in messages:
            number = message.partition() or 0
            try:
                parcels[number].append(ROUTED.unseal(message.value() or b""))
            except Unreadable as error:
                lost = not isinstance(error, Foreign | Newer) and not self._resend(number, self._shards[number])
                self._site.skipped.unreadable(message, error, lost=lost)
            ends[number] = (message.offset() or 0) + 1
        for number, end in ends.items():
            self._shards[number].take(parcels[number], end, self._site.clock.now_ms())

    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        state, now_ms, written = self._site.state, self._site.clock.now_ms(), []
        changed = {number: shard for number, shard in self._shards.items() if shard.changed}

        def records() -> Iterator[Outgoing]:
            yield from self._output.outgoing(now_ms)
            yield AWAIT_DELIVERY  # The state holds the output's offsets.
            for number, shard in changed.items():
                changes = shard.finish(self._state_ends[number])
                parts = keyed_parts(CHANGES.seal(changes))
                written.append((number, changes, self._state_ends[number] + len(parts)))
                yield from (Outgoing(state.name, *part, partition=number, timestamp_ms=now_ms) for part in parts)

        ends = {(self._site.routed.name, number): shard.next_offset for number, shard in self._shards.items()}
        if changed and not commit(records(), ends):
            return None
        if changed:
            self.committed_at_s = time.monotonic()
        self._meters.add(self._matching.tally)
        for number, changes, end in written:
            self._shards[number].store(changes, self._site.state_id, end)
            self._state_ends[number] = end + 1  # The transaction's marker has an offset too.
        self._drop()
        self._overdue = any([shard.sweep(now_ms) for shard in self._shards.values()])  # noqa: C419 (each must sweep)
        return ends
