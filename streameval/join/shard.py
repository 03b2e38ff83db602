"""One shard's cases, and the changes to them since its last transaction.

Changes reach the disk only after Kafka has them, so the disk can be behind Kafka but never ahead. After the
shard's number, a key is one of:

| Key                  | Value                                                                  |
|----------------------|------------------------------------------------------------------------|
| c, id                | its `Case`                                                             |
| a, time, offset      | an alarm: the ids to look at then. Each case has one by its next deadline |
| r, offset            | the time by which all that this record of the state topic holds is forgotten |
| p                    | `Progress`                                                             |
| x                    | on disk only: the state topic's ID, and the offset to catch up from     |
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import DecodeError, msgpack

from streameval.core.envelope import unseal
from streameval.errors import Unreadable
from streameval.join.disk import Disk
from streameval.join.formats import Case, Changes, Parcel, Position, Progress
from streameval.join.matching import Matching, next_due_ms

_MOST_SWEPT = 5000  # ids in one transaction, give or take an alarm

_encode = msgpack.Encoder().encode
_decode_case = msgpack.Decoder(Case).decode
_decode_ids = msgpack.Decoder(list[bytes]).decode
_decode_progress = msgpack.Decoder(Progress).decode


def read_changes(data: bytes, shard_number: int) -> Changes:
    """An entry of the state topic, checked whole: what reaches the disk is trusted from then on."""
    changes: Changes = unseal(data, Changes)
    prefix = shard_number.to_bytes(2)
    decoders = {prefix + b"c": _decode_case, prefix + b"a": _decode_ids, prefix + b"p": _decode_progress}
    try:
        for key, value in changes.items():
            if not key.startswith(prefix):
                raise Unreadable("it belongs to another shard")
            if value is not None and (decode := decoders.get(key[:3])):
                decode(value)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        raise Unreadable("its content is not of the expected kind") from None
    return changes


class Shard:
    def __init__(self, number: int, disk: Disk, matching: Matching) -> None:
        self._disk, self._matching = disk, matching
        self._prefix = number.to_bytes(2)
        self._cases, self._alarms, self._records = (self._prefix + kind for kind in (b"c", b"a", b"r"))
        self._progress_key, self._checkpoint_key = self._prefix + b"p", self._prefix + b"x"
        self.drop()

    def drop(self) -> None:
        """Go back to what is on disk."""
        (stored,) = self._disk.get([self._progress_key])
        self.committed, self._progress = (msgpack.decode(stored, type=Progress) if stored else Progress() for _ in "ab")
        self._changes: Changes = {}
        self._changed_cases: dict[bytes, Case | None] = {}  # Encoded last, when their output has its offsets.
        self._new_alarms: dict[int, list[bytes]] = defaultdict(list)

    @property
    def next_offset(self) -> int:
        return self._progress.next_offset

    @property
    def changed(self) -> bool:
        return bool(self.held) or self.next_offset != self.committed.next_offset

    @property
    def held(self) -> int:
        """Changed keys."""
        return len(self._changes) + len(self._changed_cases)

    def take(self, parcels: list[Parcel], next_offset: int, now_ms: int) -> None:
        matching, progress = self._matching, self._progress
        now_ms = max(now_ms, progress.complete_ms + 1)  # Replicas' clocks differ, and alarms must lie ahead.
        predictions = [item for parcel in parcels for item in parcel.predictions]
        labels = [item for parcel in parcels for item in parcel.labels]
        cases, pending = self._load(dict(predictions) | dict(labels)), matching.tally.pending
        new = {id_: Case() for id_, case in cases.items() if case is None}
        known: dict[bytes, Case] = cases | new  # type: ignore[assignment]
        for id_, prediction in predictions:
            matching.add_prediction(known[id_], prediction, now_ms)
        for id_, label in labels:
            matching.add_label(known[id_], label, now_ms)
        for id_, case in known.items():
            matching.settle(id_, case)
            if (due_ms := next_due_ms(case)) < case.forget_ms or id_ in new:
                self._new_alarms[due_ms].append(id_)
        self._changed_cases |= known
        progress.forget_ms = max([progress.forget_ms, *(case.forget_ms for case in known.values())])
        progress.pending += matching.tally.pending - pending
        progress.next_offset = next_offset
        for parcel in parcels:
            self._advance(parcel)

    def _advance(self, parcel: Parcel) -> None:
        progress = self._progress
        for topic, positions in parcel.positions.items():
            known = progress.positions.setdefault(topic, {})
            for number, position in positions.items():
                was = known.get(number, Position())
                known[number] = Position(
                    max(was.next_offset, position.next_offset), max(was.complete_ms, position.complete_ms)
                )
        times_ms = [position.complete_ms for known in progress.positions.values() for position in known.values()]
        progress.complete_ms = max(progress.complete_ms, min(times_ms, default=0))

    def sweep(self) -> bool:
        """Answer the alarms that are due; true if some are left. Only first in a transaction: it reads the disk's."""
        matching, progress = self._matching, self._progress
        ids: dict[bytes, None] = {}
        swept_ms, pending = progress.complete_ms, matching.tally.pending
        for due_ms, key, value in self._disk.scan(self._alarms, progress.swept_ms + 1, progress.complete_ms + 1):
            if len(ids) >= _MOST_SWEPT:
                swept_ms = due_ms - 1
                break
            ids |= dict.fromkeys(_decode_ids(value))
            self._changes[key] = None
        for id_, case in self._load(ids).items():
            if case is None:
                continue
            ended = matching.expire(id_, case, progress.complete_ms)
            if case.forget_ms <= progress.complete_ms:
                self._changed_cases[id_] = None
                continue
            if ended:
                self._changed_cases[id_] = case
            self._new_alarms[next_due_ms(case)].append(id_)
        progress.swept_ms = swept_ms
        progress.pending += matching.tally.pending - pending
        return swept_ms < progress.complete_ms

    def _load(self, ids: Iterable[bytes]) -> dict[bytes, Case | None]:
        held, values = self._changed_cases, self._disk.get([self._cases + id_ for id_ in ids])
        return {
            id_: held[id_] if id_ in held else _decode_case(value) if value else None
            for id_, value in zip(ids, values, strict=True)
        }

    def finish(self, offset: int) -> Changes:
        """The transaction's changes, which will go into the state topic at this offset or a later one."""
        changes, progress = self._changes, self._progress
        for id_, case in self._changed_cases.items():
            changes[self._cases + id_] = None if case is None else _encode(case)
        for due_ms, ids in self._new_alarms.items():
            changes[self._alarms + due_ms.to_bytes(8) + offset.to_bytes(8)] = _encode(ids)
        first_needed = offset
        for earlier, key, forget_ms in self._disk.scan(self._records, progress.first_needed, offset):
            if int.from_bytes(forget_ms) > progress.swept_ms:
                first_needed = earlier
                break
            changes[key] = None
        progress.first_needed = first_needed
        changes[self._records + offset.to_bytes(8)] = progress.forget_ms.to_bytes(8)
        changes[self._progress_key] = _encode(progress)
        return changes

    def store(self, changes: Changes, topic_id: str, next_offset: int) -> None:
        """Only for changes that Kafka has committed. Storing them again, in order, does no harm."""
        self._disk.write(changes | {self._checkpoint_key: _encode((topic_id, next_offset))})
        self.drop()

    def checkpoint(self, topic_id: str) -> int | None:
        (stored,) = self._disk.get([self._checkpoint_key])
        stored_id, offset = msgpack.decode(stored) if stored else (None, None)
        return offset if stored_id == topic_id else None

    def erase(self) -> None:
        if self._disk.get([self._checkpoint_key]) != [None]:
            self._disk.erase(self._prefix)
        self.drop()
