"""State to records and back. Chunks never change and are keyed by their digest, so each is written once."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streameval.core.arrays import Ints
from streameval.core.histogram.codec import pack, unpack_checked
from streameval.core.windows.live import SERIES_PER_BLOCK, LivePanes
from streameval.core.windows.renaming import renamed_index
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series_index import Activity, Position, SeriesIndex
from streameval.errors import Unreadable
from streameval.kafka.parts import split
from streameval.kafka.source import same_id
from streameval.monitor.formats import (
    CONTENTS,
    MANIFEST,
    NO_FINDINGS,
    Blob,
    Contents,
    Manifest,
    StoredActivity,
    StoredFindings,
    span,
)

MANIFEST_KEY = b"manifest"

Records = dict[bytes, bytes]  # What a compacted topic amounts to: the last value of each key.


def _blob(data: bytes) -> Blob:
    return Blob(hashlib.sha256(data).hexdigest()[:24], len(split(data)))


class SnapshotWriter:
    """Knows what is on the topic, so that a snapshot writes only the difference."""

    def __init__(self, stored: Iterable[bytes] = (), topic_id: str = "", *, damaged: bool = False) -> None:
        """`stored` are the keys on the topic. If it is `damaged`, none of their values is relied on."""
        self._topic_id, self._end_offset = topic_id, 0
        self._keys = set(stored) - {MANIFEST_KEY}
        self.damaged = damaged
        self._blobs: dict[bytes, Blob] = {}

    def write_to(self, topic_id: str, end_offset: int) -> None:
        """A topic that was deleted and made again holds none of the chunks."""
        if not same_id(topic_id, self._topic_id) or end_offset < self._end_offset:
            self._keys = set()
        self._topic_id, self._end_offset = topic_id or self._topic_id, end_offset

    def capture(self, panes: LivePanes, findings: StoredFindings = NO_FINDINGS) -> Blob:
        """Take hold of the advanced panes, and give the blob for its manifest."""
        known, blobs = self._blobs, {}

        def blob(data: bytes) -> Blob:
            blobs[data] = found = known.get(data) or _blob(data)
            return found

        index = panes.index
        positions: list[Position] = []
        numbers: dict[int, int] = {}  # By the identity of each position.

        def number_of(position: Position | None) -> int | None:
            if position is not None and id(position) not in numbers:
                numbers[id(position)] = len(positions)
                positions.append(position)
            return numbers.get(id(position))

        contents = Contents(
            [(id_, series, index.activity[id_].arrival_ms) for id_, series in index.names.items()],
            [
                (number, *pane, list(map(blob, chunks)))
                for number, block in panes.blocks.items()
                for pane, chunks in block.storage.panes.items()
            ],
            dict(panes.rejected),
            {
                id_: StoredActivity(
                    index.is_live(id_), a.earliest_ms, a.latest_ms, a.events, number_of(a.complete_from)
                )
                for id_, a in index.activity.items()
            },
            positions,
            number_of(index.last_exclusion),
            panes.input_ms,
            panes.ignored_corrections,
            findings,
        )
        self._blobs = blobs
        return blob(CONTENTS.seal(contents))

    def changes(self, manifest: Manifest) -> Iterator[tuple[bytes, bytes | None]]:
        """The records of one transaction: new chunks, tombstones for the dead, and the manifest."""
        for data, blob in self._blobs.items():
            if self.damaged or not self._keys.issuperset(blob.record_keys):
                yield from zip(blob.record_keys, split(data), strict=True)
        yield from ((key, None) for key in sorted(self._keys - self._live_keys()))
        yield MANIFEST_KEY, MANIFEST.seal(manifest)

    def committed(self) -> None:
        self._keys, self.damaged = self._live_keys(), False

    def _live_keys(self) -> set[bytes]:
        return {key for blob in self._blobs.values() for key in blob.record_keys}


def manifest_in(records: Records) -> Manifest | None:
    if MANIFEST_KEY not in records:
        if any(records):
            raise Unreadable("its manifest is missing")
        return None
    return MANIFEST.unseal(records[MANIFEST_KEY])


class Rest(NamedTuple):
    """What restoring gives, besides the panes."""

    findings: StoredFindings
    damaged: list[tuple[int, Span]]  # The blocks and panes of the chunks that were left out.


def restore(manifest: Manifest, records: Records, panes: LivePanes, *, salvage: bool = False) -> Rest:
    """Fill empty panes, checking every chunk against the manifest. To `salvage` is to leave out those that fail."""

    def read(blob: Blob) -> bytes:
        data = b"".join(records.get(key, b"") for key in blob.record_keys)
        if not data or _blob(data) != blob:
            raise Unreadable(f"its record {blob.digest} is {'damaged' if data else 'missing'}")
        return data

    contents = CONTENTS.unseal(read(manifest.contents))
    new_ids = _restore_index(contents, panes.index)
    panes.rejected.update(contents.rejected)
    panes.ignored_corrections = contents.ignored_corrections
    panes.input_ms = manifest.written_ms if contents.input_ms is None else contents.input_ms
    incomplete = []
    for number, start_ms, end_ms, blobs in contents.panes:
        pane = span(start_ms, end_ms)
        for blob in blobs:
            try:
                cells = unpack_checked(chunk := read(blob), (number + 1) * SERIES_PER_BLOCK)
                if new_ids is None:
                    panes.blocks[number].storage.add([(pane, chunk)])
                    continue
                cells = cells.renumbered(new_ids)
                for block, part in cells.split(cells.series // SERIES_PER_BLOCK).items():
                    panes.blocks[block].storage.add([(pane, pack(part))])
            except Unreadable:
                if not salvage:
                    raise
                incomplete.append((number, pane))
    return Rest(contents.findings, incomplete)


def _restore_index(contents: Contents, index: SeriesIndex) -> Ints | None:
    """Returns the id that each stored id now has, if any has changed."""
    positions: dict[int | None, Position] = dict(enumerate(contents.positions))
    stored = []
    for id_, series, arrival_ms in contents.series:
        a = contents.activity.get(id_) or StoredActivity(True, EVER.start_ms, arrival_ms, 1, None)
        activity = Activity(arrival_ms, a.earliest_ms, a.latest_ms, a.events, positions.get(a.complete_from))
        stored.append((id_, series, activity, a.live))
    if not len(stored) == len({each[0] for each in stored}) == len({each[1] for each in stored}):
        raise Unreadable("it lists a series twice")
    blocks = max([0, *(each[0] // SERIES_PER_BLOCK for each in stored), *(each[0] for each in contents.panes)]) + 1
    renamed, new_ids = renamed_index(stored, blocks * SERIES_PER_BLOCK)
    index.restore(renamed)
    index.last_exclusion = positions.get(contents.last_exclusion)
    return new_ids
