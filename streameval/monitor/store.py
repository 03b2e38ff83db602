"""A group's stored state: its last snapshot, and the deltas since."""

import copy
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from confluent_kafka import Message

from streameval import planning
from streameval.clock import now_ms
from streameval.config import Config
from streameval.config.settings import Monitor, Results, Texts
from streameval.core.envelope import Foreign, Newer
from streameval.errors import Failure, Unreadable, UsageError
from streameval.kafka import topics
from streameval.kafka.cluster import NO_TOPIC_ID, Cluster, Topic
from streameval.kafka.parts import Assembler, keyed_parts
from streameval.kafka.reading import read_to_end
from streameval.kafka.source import Source, same_id
from streameval.kafka.transactions import Outgoing, write_plainly
from streameval.monitor import ledger, snapshots
from streameval.monitor.formats import ENTRY, Counts, Entry, Ledger, Manifest, Windows
from streameval.monitor.state import GroupState, nothing_retained
from streameval.units import DAY, HOUR, format_instant

log = logging.getLogger(__name__)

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
        self.next_offset = (message.offset() or 0) + 1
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


class Loaded(NamedTuple):
    state: GroupState
    deltas: DeltaReader
    writer: snapshots.SnapshotWriter


class NeedsUpgrade(Failure):
    """A later release has written to the group."""


def _needs_upgrade(what: str, error: Newer) -> NeedsUpgrade:
    return NeedsUpgrade(f"cannot read {what}: {error}; upgrade streameval")


class Store:
    def __init__(self, cluster: Cluster, group: str) -> None:
        self.cluster, self.group = cluster, group
        self.delta_topic, self.snapshot_topic = f"{group}-deltas", f"{group}-snapshots"
        self.aggregator_group = f"{group}-aggregator"
        self._snapshot = f"the snapshot in {self.snapshot_topic}"

    def create(self) -> None:
        topics.ensure(self.cluster, self.delta_topic, _DELTAS)
        topics.ensure(self.cluster, self.snapshot_topic, _SNAPSHOTS)

    def require(self) -> None:
        for name in (self.delta_topic, self.snapshot_topic):
            if not self.cluster.find(name):
                raise Failure(f"group {self.group} has no stored state (there is no topic {name}); check --group")

    def records(self, entry: Entry) -> list[Outgoing]:
        return [Outgoing(self.delta_topic, key, part, partition=0) for key, part in keyed_parts(ENTRY.seal(entry))]

    def append(self, entry: Entry) -> None:
        """Write an entry that goes with no input offsets."""
        write_plainly(self.cluster, self.records(entry))

    def ledger(self) -> Ledger:
        """Includes every flush that had begun by now and went on to commit."""
        try:
            manifest = self._manifest()
        except Unreadable as damage:
            return self._ledger_from_the_beginning(None, damage)
        return self._ledger_after(_ledger_in(manifest), manifest)

    def settings(self) -> dict[str, list[str]]:
        """The options that the monitor last ran with, as defaults for another command."""
        self.require()
        try:
            manifest = self._manifest()
        except Unreadable:
            manifest = None
        source = (manifest and manifest.ledger.source) or self._ledger_after(Ledger(), manifest).source
        inputs = {**source.mapping, "topic": sorted(source.topic_ids)} if source else {}
        return inputs | (manifest.settings if manifest else {})

    def load(self, results: Results, *, fenced: bool) -> Loaded:
        """`fenced`: the caller is the aggregator. It has fenced the last one, and must see all that it committed."""
        topic_id = self.cluster.current(self.snapshot_topic).id
        records = self._snapshot_records(*self._bounds(self.snapshot_topic, stable=not fenced))
        first_offsets = self.cluster.first_offsets if fenced else nothing_retained
        panes, manifest, damaged = planning.live_panes(results), None, False
        try:
            with self._of_known_version():
                if manifest := snapshots.manifest_in(records):
                    snapshots.restore(manifest, records, panes)
        except Unreadable as damage:
            if self._ledger_from_the_beginning(manifest, damage).gaps and not fenced:
                raise Failure(f"cannot read {self._snapshot}: {damage}; run the monitor, which rebuilds it") from None
            log.warning("cannot read %s: %s; rebuilding it from the deltas and the input", self._snapshot, damage)
            state, damaged = GroupState(planning.live_panes(results), _beginning(manifest), first_offsets), True
        else:
            state = GroupState(panes, _ledger_in(manifest), first_offsets)
        deltas = self._apply_deltas(state, None if damaged else manifest)
        if damaged and manifest:
            state.apply(_announcement(manifest.ledger))
        return Loaded(state, deltas, snapshots.SnapshotWriter(records, topic_id, damaged=damaged))

    def salvage(self, settings: Monitor) -> tuple[list[Outgoing], str] | None:
        """If the snapshot is damaged: the records of a new one with all that can still be read, and what it lacks."""
        results = settings.results
        records = self._snapshot_records(*self._bounds(self.snapshot_topic, stable=False))
        panes, manifest = planning.live_panes(results), None
        try:
            with self._of_known_version():
                manifest = snapshots.manifest_in(records)
                if not (manifest and (damaged := snapshots.restore(manifest, records, panes, salvage=True))):
                    return None
            state = GroupState(panes, _ledger_in(manifest), self.cluster.first_offsets)
            deltas = self._apply_deltas(state, manifest)
            loss = f"{len(damaged)} chunks of counts, of events before {format_instant(max(p.end_ms for p in damaged))}"
        except Unreadable:
            state = GroupState(planning.live_panes(results), _beginning(manifest), self.cluster.first_offsets)
            deltas = self._apply_deltas(state, None)
            if manifest:
                state.apply(_announcement(manifest.ledger))
            loss = "the counts that neither the deltas nor the input still hold"
        loaded = Loaded(state, deltas, snapshots.SnapshotWriter(records, damaged=True))
        return list(self.snapshot_records(loaded, settings.stored_results)), loss

    def snapshot_records(self, loaded: Loaded, settings: Texts) -> Iterator[Outgoing]:
        """The records that bring the stored snapshot up to date."""
        state, deltas, writer = loaded
        with state.lock:
            state.panes.advance(now_ms())
            contents, kept = writer.capture(state.panes), copy.deepcopy(state.ledger)
        manifest = Manifest(now_ms(), deltas.topic.id or NO_TOPIC_ID, deltas.next_offset, kept, settings, contents)
        return (Outgoing(self.snapshot_topic, *change, partition=0) for change in writer.changes(manifest))

    def _manifest(self) -> Manifest | None:
        """Only the manifest. It ends each snapshot, so look from the end, further back each time."""
        first, end = self._bounds(self.snapshot_topic, stable=True)
        reach = 4
        while True:
            records = self._snapshot_records(max(end - reach, first), end)
            if snapshots.MANIFEST_KEY in records or end - reach <= first:
                with self._of_known_version():
                    return snapshots.manifest_in(records)
            reach *= 32

    @contextmanager
    def _of_known_version(self) -> Iterator[None]:
        try:
            yield
        except Newer as error:
            raise _needs_upgrade(self._snapshot, error) from None

    def _ledger_from_the_beginning(self, manifest: Manifest | None, damage: Unreadable) -> Ledger:
        """Without the damaged snapshot. It is given up only if the deltas and the input hold all that it did."""
        found = self._ledger_after(_beginning(manifest), None)
        if manifest and manifest.ledger.source:
            ledger.enter(found, _announcement(manifest.ledger))
        lost = ledger.write_off(found, self.cluster.first_offsets({gap.where for gap in found.gaps}))
        known = manifest.ledger.lost if manifest else []
        if found.source is None or not all(any(old.covers(part) for old in known) for part in lost):
            raise Failure(
                f"cannot read {self._snapshot}: {damage}, and the input may no longer hold all that it counted; "
                f"put the topic back from a copy, or keep what can be read: "
                f"streameval reset --group {self.group} --damaged"
            )
        return found

    def _ledger_after(self, found: Ledger, manifest: Manifest | None) -> Ledger:
        """Bring a ledger up to date with the deltas since this snapshot, without their counts."""
        deltas, messages = self._deltas_since(manifest)
        for message in messages:
            with suppress(Unreadable):
                counts = deltas.entry(message)
                if isinstance(counts, Counts) and not ledger.objection(found, counts):
                    ledger.enter(found, counts)
        return found

    def _apply_deltas(self, state: GroupState, manifest: Manifest | None) -> DeltaReader:
        deltas, messages = self._deltas_since(manifest)
        for message in messages:
            deltas.apply(message, state)
        return deltas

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
        """Deltas that are gone are passed over here; the ledger shows what they covered as gaps."""
        topic = self.cluster.current(self.delta_topic)
        first, end = self._bounds(self.delta_topic, stable=False)
        if manifest and same_id(manifest.delta_topic_id, topic.id):
            first = min(max(first, manifest.next_delta_offset), end)
        return DeltaReader(topic, first), read_to_end(self.cluster, self.delta_topic, first, end)


def _ledger_in(manifest: Manifest | None) -> Ledger:
    if manifest and not manifest.ledger.windows:  # Its deltas did not name their windows, but its settings do.
        with suppress(UsageError):
            schedule = planning.schedule(Config().with_defaults(manifest.settings).results)
            manifest.ledger.windows = [Windows(list(schedule.lengths_ms), schedule.delay_ms, manifest.written_ms)]
    return manifest.ledger if manifest else Ledger()


def _beginning(manifest: Manifest | None) -> Ledger:
    return ledger.beginning(_ledger_in(manifest))


def _announcement(reached: Ledger) -> Counts:
    """Counts of nothing, which show as gaps all that another ledger lacks of this one."""
    ends = ledger.counted(reached)
    return Counts(reached.source or Source({}, {}), ledger.ranges(ends, ends), 0, input_ms=0)
