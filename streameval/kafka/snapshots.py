"""State to records and back. Chunks never change and are keyed by their digest, so each is written once."""

import hashlib
from collections.abc import Iterator, Mapping

from streameval.core.envelope import seal, unseal
from streameval.core.packing import unpack_checked
from streameval.core.series import SeriesIndex
from streameval.core.shard import SERIES_PER_SHARD
from streameval.core.state import State
from streameval.errors import Unreadable
from streameval.kafka.formats import Blob, Contents, Manifest, same_id, span, split

MANIFEST_KEY = b"manifest"

Records = dict[bytes, bytes]  # What a compacted topic amounts to: the last value of each key.


def _blob(data: bytes) -> Blob:
    return Blob(hashlib.sha256(data).hexdigest()[:24], len(split(data)))


class Snapshots:
    """Knows what is on the topic, so that a snapshot writes only the difference."""

    def __init__(self, stored: Mapping[bytes, bytes] | None = None, topic_id: str = "") -> None:
        self._topic_id = topic_id
        self._keys = set(stored or ()) - {MANIFEST_KEY}
        self._blobs: dict[bytes, Blob] = {}

    def write_to(self, topic_id: str) -> None:
        """A topic that was deleted and made again holds none of the chunks."""
        if not same_id(topic_id, self._topic_id):
            self._keys = set()
        self._topic_id = topic_id or self._topic_id

    def capture(self, state: State) -> Blob:
        """Take hold of an advanced state, and give the blob for its manifest."""
        known, blobs = self._blobs, {}

        def blob(data: bytes) -> Blob:
            blobs[data] = found = known.get(data) or _blob(data)
            return found

        contents = Contents(
            [(id_, series, state.seen_ms[id_]) for id_, series in state.index.names.items()],
            [
                (number, *pane, list(map(blob, chunks)))
                for number, shard in state.shards.items()
                for pane, chunks in shard.panes.items()
            ],
            dict(state.rejected),
        )
        self._blobs = blobs
        return blob(seal(contents))

    def changes(self, manifest: Manifest) -> Iterator[tuple[bytes, bytes | None]]:
        """The records of one transaction: new chunks, tombstones for the dead, and the manifest."""
        for data, blob in self._blobs.items():
            if not self._keys.issuperset(blob.record_keys):
                yield from zip(blob.record_keys, split(data), strict=True)
        yield from ((key, None) for key in sorted(self._keys - self._live_keys()))
        yield MANIFEST_KEY, seal(manifest)

    def committed(self) -> None:
        self._keys = self._live_keys()

    def _live_keys(self) -> set[bytes]:
        return {key for blob in self._blobs.values() for key in blob.record_keys}


def manifest_in(records: Records) -> Manifest | None:
    if MANIFEST_KEY not in records:
        if any(records):
            raise Unreadable("its manifest is missing")
        return None
    manifest: Manifest = unseal(records[MANIFEST_KEY], Manifest)
    return manifest


def restore(manifest: Manifest, records: Records, state: State) -> None:
    """Fill an empty state, checking every chunk against the manifest."""

    def read(blob: Blob) -> bytes:
        data = b"".join(records.get(key, b"") for key in blob.record_keys)
        if not data or _blob(data) != blob:
            raise Unreadable(f"its record {blob.digest} is {'damaged' if data else 'missing'}")
        return data

    contents: Contents = unseal(read(manifest.contents), Contents)
    state.index = SeriesIndex(state.index.limit, {id_: series for id_, series, _ in contents.series})
    state.seen_ms = {id_: seen_ms for id_, _, seen_ms in contents.series}
    state.rejected.update(contents.rejected)
    for number, start_ms, end_ms, blobs in contents.panes:
        chunks = list(map(read, blobs))
        for chunk in chunks:
            unpack_checked(chunk, (number + 1) * SERIES_PER_SHARD)
        state.shards[number].panes[span(start_ms, end_ms)] = chunks
