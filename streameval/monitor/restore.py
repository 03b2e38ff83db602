"""A group's state from its last snapshot and the deltas since.

A damaged snapshot is given up by itself only if the deltas and the input still hold all that it counted. The state is
then built again from the beginning, with a gap for each range of offsets whose deltas are gone.
"""

import copy
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from streameval import planning
from streameval.clock import now_ms
from streameval.config import Config
from streameval.config.settings import Monitor, Results, Texts
from streameval.core.windows.live import SERIES_PER_BLOCK
from streameval.errors import Failure, Unreadable, UsageError
from streameval.kafka.cluster import NO_TOPIC_ID
from streameval.kafka.source import SEGMENT
from streameval.kafka.transactions import Outgoing
from streameval.monitor import breakdowns, ledger, snapshots
from streameval.monitor.formats import NO_FINDINGS, Counts, Ledger, Manifest, Windows
from streameval.monitor.history.resumption import Resumption
from streameval.monitor.state import FirstOffsets, GroupState, nothing_retained
from streameval.monitor.store import DeltaReader, Store
from streameval.units import format_instant

log = logging.getLogger(__name__)


class Restored(NamedTuple):
    state: GroupState
    deltas: DeltaReader
    writer: snapshots.SnapshotWriter


def snapshot_records(restored: Restored, topic: str, options: Texts) -> Iterator[Outgoing]:
    """The records that bring the stored snapshot up to date."""
    state, deltas, writer = restored
    with state.lock:
        state.panes.advance(now_ms())
        contents, kept = writer.capture(state.panes, state.findings), copy.deepcopy(state.ledger)
    manifest = Manifest(now_ms(), deltas.topic.id or NO_TOPIC_ID, deltas.next_offset, kept, options, contents)
    return (Outgoing(topic, *change, partition=0) for change in writer.changes(manifest))


def restore(store: Store, results: Results, history_ms: int = 0, *, as_aggregator: bool = False) -> Restored:
    """The aggregator waits for all that its fenced predecessor committed, and it alone has gaps counted again."""
    topic_id = store.cluster.current(store.snapshot_topic).id
    records = store.read_snapshot(stable=not as_aggregator)
    history = Resumption(store, history_ms, stable=not as_aggregator)
    first_offsets = store.cluster.first_offsets if as_aggregator else nothing_retained
    panes, manifest, findings = planning.live_panes(results), None, NO_FINDINGS
    try:
        with store.reading_snapshot():
            if manifest := snapshots.manifest_in(records):
                findings = snapshots.restore(manifest, records, panes).findings
    except Unreadable as damage:
        cause = f"cannot read the snapshot in {store.snapshot_topic}: {damage}"
        if _ledger_without_snapshot(store, manifest, damage).gaps and not as_aggregator:
            raise Failure(f"{cause}; run the monitor, which rebuilds it") from None
        log.warning("%s; rebuilding it from the deltas and the input", cause)
        writer = snapshots.SnapshotWriter(records, topic_id, damaged=True)
        return Restored(*_rebuilt(store, results, manifest, first_offsets, history), writer)
    state = GroupState(panes, _ledger_in(manifest), first_offsets)
    state.findings = findings
    deltas = _apply_deltas(store, state, manifest, history)
    state.write_off_deleted()
    state.check_history()
    return Restored(state, deltas, snapshots.SnapshotWriter(records, topic_id))


def salvage(store: Store, settings: Monitor) -> tuple[list[Outgoing], str] | None:
    """If the snapshot is damaged: the records of a new one with all that can still be read, and what it lacks."""
    records, panes, manifest = store.read_snapshot(stable=False), planning.live_panes(settings.results), None
    try:
        with store.reading_snapshot():
            manifest = snapshots.manifest_in(records)
            if not (manifest and (rest := snapshots.restore(manifest, records, panes, salvage=True)).damaged):
                return None
        state = GroupState(panes, _ledger_in(manifest), store.cluster.first_offsets)
        state.findings, damaged = rest
        # Which events were in those chunks is unknown, so no earlier event of their series may be corrected.
        position = ledger.coverage(state.ledger).position
        for id_, activity in panes.index.activity.items():
            if ends_ms := [pane.end_ms for block, pane in damaged if block == id_ // SERIES_PER_BLOCK]:
                activity.complete_from, activity.earliest_ms = position, max(ends_ms)
        state.ledger.former_gaps = []
        deltas = _apply_deltas(store, state, manifest)
        end_ms = max(pane.end_ms for _, pane in damaged)
        loss = f"{len(damaged)} chunks of counts, of events before {format_instant(end_ms)}"
    except Unreadable:
        state, deltas = _rebuilt(store, settings.results, manifest, store.cluster.first_offsets)
        loss = "the counts that neither the deltas nor the input still hold"
    restored = Restored(state, deltas, snapshots.SnapshotWriter(records, damaged=True))
    return list(snapshot_records(restored, store.snapshot_topic, settings.stored_results)), loss


def stored_ledger(store: Store) -> Ledger:
    """The ledger alone. It includes every flush that had begun by now and went on to commit."""
    try:
        manifest = store.read_manifest()
    except Unreadable as damage:
        return _ledger_without_snapshot(store, None, damage)
    return _enter_deltas(store, _ledger_in(manifest), manifest)


def stored_options(store: Store) -> Texts:
    """The options that the monitor last ran with, as defaults for another command."""
    store.require()
    try:
        manifest = store.read_manifest()
    except Unreadable:
        manifest = None
    found = manifest.ledger if manifest and manifest.ledger.source else _enter_deltas(store, Ledger(), manifest)
    inputs = {**found.source.mapping, "topic": sorted(found.source.topic_ids)} if found.source else {}
    if found.breakdowns:
        inputs[SEGMENT] = breakdowns.current_options(found)
    return inputs | (manifest.settings if manifest else {})


def _rebuilt(
    store: Store,
    results: Results,
    manifest: Manifest | None,
    first_offsets: FirstOffsets,
    history: Resumption | None = None,
) -> tuple[GroupState, DeltaReader]:
    state = GroupState(planning.live_panes(results), ledger.beginning(_ledger_in(manifest)), first_offsets)
    deltas = _apply_deltas(store, state, None, history)
    for counts in _reaching(manifest):
        state.apply(counts)
    state.check_history()
    return state, deltas


def _ledger_without_snapshot(store: Store, manifest: Manifest | None, damage: Unreadable) -> Ledger:
    """What rebuilding would give. It refuses if that would lose counts."""
    found = _enter_deltas(store, ledger.beginning(_ledger_in(manifest)), None)
    for counts in _reaching(manifest):
        ledger.enter(found, counts)
    lost = ledger.write_off(found, store.cluster.first_offsets({gap.where for gap in found.gaps}))
    lost_before = manifest.ledger.lost if manifest else []
    if found.source is None or not all(any(old.covers(part) for old in lost_before) for part in lost):
        raise Failure(
            f"cannot read the snapshot in {store.snapshot_topic}: {damage}, and the input may no longer hold all "
            "that it counted; put the topic back from a copy, or keep what can be read: "
            f"streameval reset --group {store.group} --damaged"
        )
    return found


def _reaching(manifest: Manifest | None) -> Iterator[Counts]:
    """Counts of nothing at the snapshot's offsets. Whatever a ledger lacks of those then shows as its gaps."""
    if manifest and manifest.ledger.source:
        ends = ledger.counted(manifest.ledger)
        yield Counts(manifest.ledger.source, ledger.ranges(ends, ends), written_ms=0, input_ms=0)


def _apply_deltas(
    store: Store, state: GroupState, since: Manifest | None, history: Resumption | None = None
) -> DeltaReader:
    deltas, messages = store.read_deltas(since)
    for message in history.alongside(state, deltas, messages) if history else messages:
        deltas.apply(message, state)
    return deltas


def _enter_deltas(store: Store, found: Ledger, since: Manifest | None) -> Ledger:
    deltas, messages = store.read_deltas(since)
    for message in messages:
        with suppress(Unreadable):
            counts = deltas.entry(message)
            if isinstance(counts, Counts) and not ledger.objection(found, counts):
                ledger.enter(found, counts)
    return found


def _ledger_in(manifest: Manifest | None) -> Ledger:
    if manifest and not manifest.ledger.windows:  # From a release whose deltas did not name their windows.
        with suppress(UsageError):
            schedule = planning.schedule(Config().with_defaults(manifest.settings).results)
            manifest.ledger.windows = [Windows.of(schedule, manifest.written_ms)]
    return manifest.ledger if manifest else Ledger()
