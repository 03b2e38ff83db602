"""A matcher: owns some shards. One transaction holds its joined events, its changes of state, and its offsets."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Consumer, Message

from streameval.clock import now_ms
from streameval.core.envelope import Newer, seal, unseal
from streameval.core.slots import CLASS_NAMES
from streameval.errors import Failure, Unreadable
from streameval.join.disk import Disk
from streameval.join.formats import Parcel, Progress
from streameval.join.health import Meters
from streameval.join.matching import Matching, Tally
from streameval.join.output import Output
from streameval.join.shard import Shard, read_changes
from streameval.join.site import AFRESH, Site
from streameval.kafka.cluster import Offsets, Partition
from streameval.kafka.formats import Assembler, keyed_parts
from streameval.kafka.reading import read_to_end
from streameval.kafka.stage import Commit, Stage
from streameval.kafka.transactions import AWAIT_DELIVERY, Outgoing
from streameval.units import HOUR

log = logging.getLogger(__name__)

_MOST_HELD = 100_000  # Joined events and changed keys, in one transaction.


class Matcher(Stage):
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
            elif self._restore(number, shard):
                shards[number] = shard
            else:
                return {}
        starts = {(site.routed.name, number): shard.next_offset for number, shard in shards.items()}
        for partition, first in firsts.items():
            self._require_kept(partition, first, starts[partition])
        self._shards = shards
        pending = sum(shard.committed.pending for shard in shards.values())
        log.info(
            "matching %d of %d shards; restored %s pending predictions in %.1f s",
            len(shards), site.routed.partition_count, f"{pending:,}", time.monotonic() - began,
        )  # fmt: skip
        return starts

    def _restore(self, number: int, shard: Shard) -> bool:
        """Catch the disk up with Kafka, unless told to stop."""
        cluster, topic = self._site.cluster, self._site.state
        where = (topic.name, number)
        first, end = cluster.first_offsets([where])[where], cluster.end_offsets([where], stable=False)[where]
        start = shard.checkpoint(topic.id)
        if start is None or not first <= start <= end:
            shard.erase()
            start = first
        assembler = Assembler()
        for message in read_to_end(cluster, topic.name, start, end, number):
            if self._stop.is_set():
                return False
            with _readable(message):
                if data := assembler.add(message.key(), message.value() or b""):
                    shard.store(read_changes(data, number), topic.id, (message.offset() or 0) + 1)
        self._require_kept(where, first, shard.committed.first_needed)
        self._state_ends[number] = end
        return True

    def _require_kept(self, partition: Partition, first: int, needed: int) -> None:
        """`first` must be read before the state: a later owner may have trimmed the topic since, and rightly."""
        if first > needed:
            topic, number = partition
            raise Failure(f"records that the join needs have been deleted from {topic} partition {number}; {AFRESH}")

    def _full(self) -> bool:
        held = len(self._output.records) + sum(shard.held for shard in self._shards.values())
        return self._overdue or held >= _MOST_HELD

    def _take(self, messages: list[Message]) -> None:
        parcels: dict[int, list[Parcel]] = defaultdict(list)
        ends = {}
        for message in messages:
            number = message.partition() or 0
            with _readable(message):
                parcels[number].append(unseal(message.value() or b"", Parcel))
            ends[number] = (message.offset() or 0) + 1
        for number, end in ends.items():
            self._shards[number].take(parcels[number], end, now_ms())

    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        state, written = self._site.state, []
        changed = {number: shard for number, shard in self._shards.items() if shard.changed}

        def records() -> Iterator[Outgoing]:
            yield from self._output.outgoing()
            yield AWAIT_DELIVERY  # The state holds the output's offsets.
            for number, shard in changed.items():
                changes = shard.finish(self._state_ends[number])
                parts = keyed_parts(seal(changes))
                written.append((number, changes, self._state_ends[number] + len(parts)))
                yield from (Outgoing(state.name, *part, partition=number) for part in parts)

        ends = {(self._site.routed.name, number): shard.next_offset for number, shard in self._shards.items()}
        if changed and not commit(records(), ends):
            return None
        self._meters.add(self._matching.tally)
        for number, changes, end in written:
            self._shards[number].store(changes, state.id, end)
            self._state_ends[number] = end + 1  # The transaction's marker has an offset too.
        self._drop()
        self._overdue = any([shard.sweep() for shard in self._shards.values()])  # noqa: C419 (each must sweep)
        return ends


@contextmanager
def _readable(message: Message) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        where = f"{message.topic()} partition {message.partition()} offset {message.offset()}"
        remedy = "upgrade streameval" if isinstance(error, Newer) else AFRESH
        raise Failure(f"cannot read {where}: {error}; {remedy}") from None
