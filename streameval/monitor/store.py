"""A group's topics: making them, writing entries, and reading them back."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from confluent_kafka import Message

from streameval.core.envelope import Foreign, Newer
from streameval.errors import Failure, Unreadable
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster, Topic
from streameval.kafka.consumers import offset_of
from streameval.kafka.parts import Assembler, keyed_parts
from streameval.kafka.reading import read_to_end
from streameval.kafka.source import same_id
from streameval.kafka.transactions import Outgoing, write_plainly
from streameval.monitor import ledger, snapshots
from streameval.monitor.formats import ENTRY, Entry, Manifest
from streameval.monitor.history.formats import Root
from streameval.monitor.history.topic import HistoryTopic
from streameval.monitor.state import GroupState
from streameval.units import DAY, HOUR

_PATIENCE_FOR_PARTS_S = 30
_DELTAS = topics.Needs(
    "delete",
    partitions=1,
    least=(("retention.ms", HOUR), ("retention.bytes", 1 << 30)),
    made_with=(("retention.ms", 7 * DAY), ("retention.bytes", -1)),
)
# Only closed segments are compacted, so small ones keep a restore short.
_SNAPSHOTS = topics.Needs(
    "compact",
    partitions=1,
    made_with=(("segment.bytes", 16 << 20), ("segment.ms", HOUR), ("delete.retention.ms", HOUR)),
)


class DeltaReader:
    """Turns the delta topic's records into entries, and knows how far it has got."""

    def __init__(self, topic: Topic, next_offset: int) -> None:
        self.topic = topic
        self.next_offset = next_offset
        self._assembler = Assembler()
        self._begun_s: dict[bytes, float] = {}

    def between_entries(self, state: GroupState) -> bool:
        """An entry whose other parts do not come is given up, since it would hold up every snapshot."""
        unfinished, now_s = self._assembler.unfinished, time.monotonic()
        self._begun_s = {id_: self._begun_s.get(id_, now_s) for id_ in unfinished}
        for id_, begun_s in self._begun_s.items():
            if now_s - begun_s > _PATIENCE_FOR_PARTS_S:
                del unfinished[id_]
                state.skip(ledger.DAMAGED, f"an entry of {self.topic.name}", "some of its parts are missing")
        return not unfinished

    def entry(self, message: Message) -> Entry | None:
        self.next_offset = offset_of(message) + 1
        data = self._assembler.add(message.key(), message.value() or b"")
        try:
            return None if data is None else ENTRY.unseal(data)
        except Newer as error:
            raise _needs_upgrade(f"offset {message.offset()} of {self.topic.name}", error) from None

    def apply(self, message: Message, state: GroupState) -> None:
        """If the record held counts that cannot be read, the ledger will show a gap where they belong."""
        where = f"offset {message.offset()} of {self.topic.name}"
        try:
            if entry := self.entry(message):
                state.apply(entry, where)
        except Unreadable as error:
            state.skip(ledger.FOREIGN if isinstance(error, Foreign) else ledger.DAMAGED, where, error)


class NeedsUpgrade(Failure):
    """A later release has written to the group."""


def _needs_upgrade(what: str, error: Newer) -> NeedsUpgrade:
    return NeedsUpgrade(f"cannot read {what}: {error}; upgrade streameval")


class Store:
    def __init__(self, cluster: Cluster, group: str) -> None:
        self.cluster, self.group = cluster, group
        self.delta_topic, self.snapshot_topic = f"{group}-deltas", f"{group}-snapshots"
        self.history = HistoryTopic(cluster, f"{group}-history")
        self.aggregator_group = f"{group}-aggregator"

    def create(self) -> None:
        topics.ensure(self.cluster, self.delta_topic, _DELTAS)
        topics.ensure(self.cluster, self.snapshot_topic, _SNAPSHOTS)

    def create_missing(self) -> None:
        """For a running monitor, whose topics may be deleted behind its back."""
        if not (self.cluster.find(self.delta_topic) and self.cluster.find(self.snapshot_topic)):
            with suppress(Failure):  # A broker that has just started may only not know them yet.
                self.create()

    def require(self) -> None:
        for name in (self.delta_topic, self.snapshot_topic):
            if not self.cluster.find(name):
                raise Failure(f"group {self.group} has no stored state (there is no topic {name}); check --group")

    def records(self, entry: Entry) -> list[Outgoing]:
        return [Outgoing(self.delta_topic, key, part, partition=0) for key, part in keyed_parts(ENTRY.seal(entry))]

    def append(self, entry: Entry) -> None:
        """Write an entry that goes with no input offsets."""
        write_plainly(self.cluster, self.records(entry))

    def read_snapshot(self, *, stable: bool) -> snapshots.Records:
        return self._snapshot_records(*self._bounds(self.snapshot_topic, stable=stable))

    def read_manifest(self) -> Manifest | None:
        """Only the manifest. It ends each snapshot, so look from the end, further back each time."""
        first, end = self._bounds(self.snapshot_topic, stable=True)
        reach = 4
        while True:
            records = self._snapshot_records(max(end - reach, first), end)
            if snapshots.MANIFEST_KEY in records or end - reach <= first:
                with self.reading_snapshot():
                    return snapshots.manifest_in(records)
            reach *= 32

    @contextmanager
    def reading_snapshot(self, topic: str | None = None) -> Iterator[None]:
        """A snapshot from a later release must not be taken for a damaged one. Nor must its history."""
        try:
            yield
        except Newer as error:
            raise _needs_upgrade(f"the snapshot in {topic or self.snapshot_topic}", error) from None

    def _bounds(self, topic: str, *, stable: bool) -> tuple[int, int]:
        return self.cluster.bounds((topic, 0), stable=stable)

    def _snapshot_records(self, first_offset: int, end_offset: int) -> snapshots.Records:
        records: snapshots.Records = {}
        for message in read_to_end(self.cluster, self.snapshot_topic, first_offset, end_offset):
            key, value = message.key() or b"", message.value()
            if value is None:
                records.pop(key, None)
            else:
                records[key] = value
        return records

    def read_deltas(self, manifest: Manifest | Root | None) -> tuple[DeltaReader, Iterator[Message]]:
        """Those since the snapshot. If some are gone, the ledger will show what they covered as gaps."""
        topic = self.cluster.current(self.delta_topic)
        first, end = self._bounds(self.delta_topic, stable=False)
        if manifest and same_id(manifest.delta_topic_id, topic.id):
            first = min(max(first, manifest.next_delta_offset), end)
        return DeltaReader(topic, first), read_to_end(self.cluster, self.delta_topic, first, end)
