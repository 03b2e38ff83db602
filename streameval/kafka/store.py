"""A group's stored state: its last snapshot, and the deltas since."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from confluent_kafka import Message

from streameval import planning
from streameval.config import Config
from streameval.core.envelope import Newer, seal, unseal
from streameval.errors import Failure, Unreadable
from streameval.kafka import ledger, snapshots, topics
from streameval.kafka.books import Books
from streameval.kafka.cluster import Cluster, Topic
from streameval.kafka.formats import Assembler, Counts, Entry, Ledger, Manifest, keyed_parts, same_id
from streameval.kafka.reading import read_to_end
from streameval.kafka.transactions import Outgoing, write_plainly


class DeltaReader:
    """Turns the delta topic's records into entries, and knows how far it has got."""

    def __init__(self, topic: Topic, next_offset: int) -> None:
        self.topic = topic
        self.next_offset = next_offset
        self._assembler = Assembler()

    @property
    def between_entries(self) -> bool:
        return not self._assembler.unfinished

    def entry(self, message: Message) -> Entry | None:
        self.next_offset = (message.offset() or 0) + 1
        data = self._assembler.add(message.key(), message.value() or b"")
        entry: Entry | None = None if data is None else unseal(data, Entry)
        return entry

    def apply(self, message: Message, books: Books) -> None:
        with readable(f"offset {message.offset()} of {self.topic.name}"):
            if entry := self.entry(message):
                books.apply(entry)


class Loaded(NamedTuple):
    books: Books
    deltas: DeltaReader
    snapshots: snapshots.Snapshots


@contextmanager
def readable(what: str) -> Iterator[None]:
    try:
        yield
    except Newer as error:
        raise Failure(f"cannot read {what}: {error}; upgrade streameval") from None
    except Unreadable as error:
        raise Failure(f"cannot read {what}: {error}; to count the input again, {ledger.AFRESH}") from None


class Store:
    def __init__(self, cluster: Cluster, group: str) -> None:
        self.cluster, self.group = cluster, group
        self.delta_topic, self.snapshot_topic = f"{group}-deltas", f"{group}-snapshots"
        self.aggregator_group = f"{group}-aggregator"
        self._snapshot = f"the snapshot in {self.snapshot_topic}"

    def create(self) -> None:
        topics.ensure(self.cluster, self.delta_topic, topics.DELTAS)
        topics.ensure(self.cluster, self.snapshot_topic, topics.SNAPSHOTS)

    def require(self) -> None:
        for name in (self.delta_topic, self.snapshot_topic):
            if not self.cluster.find(name):
                raise Failure(f"group {self.group} has no stored state (there is no topic {name}); check --group")

    def records(self, entry: Entry) -> list[Outgoing]:
        return [Outgoing(self.delta_topic, key, part, partition=0) for key, part in keyed_parts(seal(entry))]

    def append(self, entry: Entry) -> None:
        """Write an entry that goes with no input offsets."""
        write_plainly(self.cluster, self.records(entry))

    def manifest(self) -> Manifest | None:
        """Only the manifest. It ends each snapshot, so look from the end, further back each time."""
        first, end = self._bounds(self.snapshot_topic, stable=True)
        reach = 4
        while True:
            records = self._snapshot_records(max(end - reach, first), end)
            if snapshots.MANIFEST_KEY in records or end - reach <= first:
                with readable(self._snapshot):
                    return snapshots.manifest_in(records)
            reach *= 32

    def ledger(self) -> Ledger:
        """Includes every flush that had begun by now and went on to commit."""
        manifest = self.manifest()
        found = manifest.ledger if manifest else Ledger()
        deltas, messages = self._deltas_since(manifest)
        for message in messages:
            with readable(f"offset {message.offset()} of {self.delta_topic}"):
                if isinstance(entry := deltas.entry(message), Counts):
                    ledger.enter(found, entry)
        return found

    def settings(self) -> dict[str, list[str]]:
        """The options that the monitor last ran with, as defaults for another command."""
        self.require()
        manifest = self.manifest()
        source = (manifest and manifest.ledger.source) or self.ledger().source
        inputs = {**source.mapping, "topic": sorted(source.topic_ids)} if source else {}
        return inputs | (manifest.settings if manifest else {})

    def load(self, config: Config, *, fenced: bool) -> Loaded:
        """`fenced`: the caller has fenced the last writer, and must see all that it committed."""
        topic_id = self.cluster.current(self.snapshot_topic).id
        records = self._snapshot_records(*self._bounds(self.snapshot_topic, stable=not fenced))
        state = planning.new_state(config)
        with readable(self._snapshot):
            if manifest := snapshots.manifest_in(records):
                snapshots.restore(manifest, records, state)
        books = Books(state, manifest.ledger if manifest else None)
        deltas, messages = self._deltas_since(manifest)
        for message in messages:
            deltas.apply(message, books)
        return Loaded(books, deltas, snapshots.Snapshots(records, topic_id))

    def _bounds(self, topic: str, *, stable: bool) -> tuple[int, int]:
        where = (topic, 0)
        return self.cluster.first_offsets([where])[where], self.cluster.end_offsets([where], stable=stable)[where]

    def _snapshot_records(self, first_offset: int, end_offset: int) -> snapshots.Records:
        records: snapshots.Records = {}
        for message in read_to_end(self.cluster, self.snapshot_topic, first_offset, end_offset):
            key, value = message.key() or b"", message.value()
            if value is None:
                records.pop(key, None)
            else:
                records[key] = value
        return records

    def _deltas_since(self, manifest: Manifest | None) -> tuple[DeltaReader, Iterator[Message]]:
        """Deltas that are gone are passed over here; the ledger shows what they covered as a gap."""
        topic = self.cluster.current(self.delta_topic)
        first, end = self._bounds(self.delta_topic, stable=False)
        if manifest and same_id(manifest.delta_topic_id, topic.id):
            first = min(max(first, manifest.next_delta_offset), end)
        return DeltaReader(topic, first), read_to_end(self.cluster, self.delta_topic, first, end)
