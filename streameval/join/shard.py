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

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import DecodeError, msgpack

from streameval.errors import Unreadable
from streameval.join.disk import Disk
from streameval.join.formats import CHANGES, Case, Changes, Parcel, Position, Positions, Progress, Rewrite, text_bytes
from streameval.join.matching import Matching, next_due_ms
from streameval.units import MINUTE

log = logging.getLogger(__name__)

# In one transaction, give or take an alarm.
_MOST_SWEPT = 5000
_MOST_SWEPT_BYTES = 1 << 20
_CLOCK_SLACK_MS = MINUTE  # Between replicas.

_encode = msgpack.Encoder().encode
_decode_case = msgpack.Decoder(Case).decode
_decode_ids = msgpack.Decoder(list[bytes]).decode
_decode_progress = msgpack.Decoder(Progress).decode


def read_changes(data: bytes, shard_number: int) -> Changes:
    """An entry of the state topic, checked whole: what reaches the disk is trusted from then on."""
    changes = CHANGES.unseal(data)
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
        self._recovered: bytes | None = None  # A `Progress` that is yet to be committed.
        self.drop()

    def drop(self) -> None:
        """Go back to what is on disk."""
        (stored,) = self._disk.get([self._progress_key])
        stored = stored or _encode(Progress())
        self.committed, self._progress = _decode_progress(stored), _decode_progress(self._recovered or stored)
        self.held_bytes = 0
        self._changes: Changes = {}
        self._changed_cases: dict[bytes, Case | None] = {}  # Encoded last, when their output has its offsets.
        self._new_alarms: dict[int, list[bytes]] = defaultdict(list)

    @property
    def next_offset(self) -> int:
        return self._progress.next_offset

    @property
    def positions(self) -> Positions | None:
        """How far it has the inputs. None during a rewrite, when they may be out of date."""
        return None if self._progress.rewrite else self._progress.positions

    @property
    def changed(self) -> bool:
        return (
            bool(self.held)
            or self.next_offset != self.committed.next_offset
            or self._progress.rewrite != self.committed.rewrite
        )

    @property
    def held(self) -> int:
        """Changed keys."""
        return len(self._changes) + len(self._changed_cases)

    def take(self, parcels: list[Parcel], next_offset: int, now_ms: int) -> None:
        matching, progress = self._matching, self._progress
        admitted_ms = self._checked_time(now_ms)
        predictions = [item for parcel in parcels for item in parcel.predictions]
        labels = [item for parcel in parcels for item in parcel.labels]
        pending = matching.tally.pending
        cases = self._load(dict(predictions) | dict(labels), admitted_ms)
        self.held_bytes += text_bytes(predictions)
        new = {id_: Case() for id_, case in cases.items() if case is None}
        known: dict[bytes, Case] = cases | new  # type: ignore[assignment]
        for id_, prediction in predictions:
            matching.add_prediction(known[id_], prediction, admitted_ms)
        for id_, label in labels:
            matching.add_label(known[id_], label, admitted_ms)
        for id_, case in known.items():
            matching.settle(id_, case)
            if (due_ms := next_due_ms(case)) < case.forget_ms or id_ in new:
                self._new_alarms[due_ms].append(id_)
        self._changed_cases |= known
        progress.forget_ms = max([progress.forget_ms, *(case.forget_ms for case in known.values())])
        progress.pending += matching.tally.pending - pending
        progress.next_offset = next_offset
        for parcel in parcels:
            self._advance(parcel, now_ms)

    def _checked_time(self, now_ms: int) -> int:
        """The time to set deadlines from. If the state is from the future, this begins its repair."""
        progress = self._progress
        claims_ms = [position.complete_ms for known in progress.positions.values() for position in known.values()]
        limit_ms = now_ms + _CLOCK_SLACK_MS
        ahead = max([progress.complete_ms, progress.swept_ms, *claims_ms]) > limit_ms
        if ahead or progress.forget_ms > self._matching.latest_deadline_ms(limit_ms):
            number = int.from_bytes(self._prefix)
            log.warning("shard %d was written by a clock that was ahead; setting its deadlines again", number)
            progress.complete_ms = progress.swept_ms = progress.forget_ms = 0
            for known in progress.positions.values():
                for position in known.values():
                    position.complete_ms = 0
            progress.rewrite = Rewrite()
        return max(now_ms, progress.complete_ms + 1)  # Replicas' clocks differ a little, and alarms must lie ahead.

    def _advance(self, parcel: Parcel, now_ms: int) -> None:
        progress = self._progress
        for topic, positions in parcel.positions.items():
            known = progress.positions.setdefault(topic, {})
            for number, position in positions.items():
                was = known.get(number, Position())
                complete_ms = min(position.complete_ms, now_ms)  # Whatever the router's clock said.
                known[number] = Position(max(was.next_offset, position.next_offset), max(was.complete_ms, complete_ms))
        times_ms = [position.complete_ms for known in progress.positions.values() for position in known.values()]
        progress.complete_ms = max(progress.complete_ms, min(times_ms, default=0))

    def sweep(self, now_ms: int) -> bool:
        """Answer the alarms that are due; true if work is left. Only first in a transaction: it reads the disk."""
        matching, progress = self._matching, self._progress
        now_ms, pending = self._checked_time(now_ms), matching.tally.pending
        seen: set[bytes] = set()
        swept_ms = progress.complete_ms
        for due_ms, key, value in self._disk.scan(self._alarms, progress.swept_ms + 1, progress.complete_ms + 1):
            if len(seen) >= _MOST_SWEPT or self.held_bytes >= _MOST_SWEPT_BYTES:
                swept_ms = due_ms - 1
                break
            ids = [id_ for id_ in _decode_ids(value) if id_ not in seen]
            seen.update(ids)
            self._changes[key] = None
            for id_, case in self._load(ids, now_ms).items():
                if case is not None:
                    # While it is rewritten, loading may have changed it.
                    self._visit(id_, case, changed=progress.rewrite is not None)
        progress.swept_ms = swept_ms
        rewriting = self._rewrite_some(now_ms)
        progress.pending += matching.tally.pending - pending
        return rewriting or swept_ms < progress.complete_ms

    def _visit(self, id_: bytes, case: Case, *, changed: bool) -> None:
        """End the case's waits that are over; then forget it, or set its next alarm."""
        progress = self._progress
        ended = self._matching.expire(id_, case, progress.complete_ms)
        if case.forget_ms <= progress.complete_ms:
            self._changed_cases[id_] = None
            return
        if ended or changed:
            self._changed_cases[id_] = case
            progress.forget_ms = max(progress.forget_ms, case.forget_ms)
        self._new_alarms[next_due_ms(case)].append(id_)

    def _rewrite_some(self, now_ms: int) -> bool:
        """True if cases are left."""
        rewrite = self._progress.rewrite
        if rewrite is None or rewrite.next_id is None:
            return False
        ids: list[bytes] = []
        size, start, rewrite.next_id = 0, rewrite.next_id, None
        for id_, value in self._stored_cases(start):
            if len(ids) >= _MOST_SWEPT or size >= _MOST_SWEPT_BYTES:
                rewrite.next_id = id_
                break
            ids.append(id_)
            size += len(value)
        for id_, case in self._load(ids, now_ms).items():
            if case is not None:
                self._visit(id_, case, changed=True)
        return rewrite.next_id is not None

    def _stored_cases(self, first_id: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        for key, value in self._disk.items(self._cases + first_id, self._prefix + b"d"):
            yield key.removeprefix(self._cases), value

    def _load(self, ids: Iterable[bytes], now_ms: int) -> dict[bytes, Case | None]:
        held, values = self._changed_cases, self._disk.get([self._cases + id_ for id_ in ids])
        self.held_bytes += sum(map(len, filter(None, values)))
        cases = {
            id_: held[id_] if id_ in held else _decode_case(value) if value else None
            for id_, value in zip(ids, values, strict=True)
        }
        if self._progress.rewrite:
            for id_, case in cases.items():
                if case is not None:
                    self._matching.reschedule(id_, case, now_ms)
        return cases

    @property
    def first_needed(self) -> int:
        """A loss below this offset of the state topic does no harm, or is being mended already."""
        rewrite = self.committed.rewrite
        return max(self.committed.first_needed, (rewrite.first_offset or 0) if rewrite else 0)

    def recover(self) -> None:
        """Some of the state topic is lost: count what is left, and write it again with new alarms."""
        cases = (_decode_case(value) for _, value in self._stored_cases())
        self._progress.pending = sum(bool(prediction.due_ms) for case in cases for prediction in case.predictions)
        self._progress.rewrite = Rewrite()
        self._recovered = _encode(self._progress)

    def seek(self, next_offset: int) -> None:
        """Go on from another offset of the routed topic than the one that is committed."""
        self._progress.next_offset = next_offset
        self._recovered = _encode(self._progress)

    def finish(self, offset: int) -> Changes:
        """The transaction's changes, which will go into the state topic at this offset or a later one."""
        changes, progress = self._changes, self._progress
        for id_, case in self._changed_cases.items():
            changes[self._cases + id_] = None if case is None else _encode(case)
        for due_ms, ids in self._new_alarms.items():
            changes[self._alarms + due_ms.to_bytes(8) + offset.to_bytes(8)] = _encode(ids)
        self._release_records(offset)
        changes[self._records + offset.to_bytes(8)] = progress.forget_ms.to_bytes(8)
        changes[self._progress_key] = _encode(progress)
        return changes

    def _release_records(self, offset: int) -> None:
        """Move `first_needed` past the records whose cases are all forgotten, or all written again."""
        progress, rewritten_below = self._progress, 0
        if rewrite := progress.rewrite:
            if rewrite.first_offset is None:
                rewrite.first_offset = offset
            if rewrite.next_id is not None:
                return  # The times noted for its older records cannot be relied on.
            rewritten_below = rewrite.first_offset
        records = self._disk.scan(self._records, progress.first_needed, offset)
        progress.first_needed = offset
        for count, (earlier, key, forget_ms) in enumerate(records):
            if count >= _MOST_SWEPT or (earlier >= rewritten_below and int.from_bytes(forget_ms) > progress.swept_ms):
                progress.first_needed = earlier
                break
            self._changes[key] = None
        if progress.first_needed >= rewritten_below:
            progress.rewrite = None

    def store(self, changes: Changes, topic_id: str, next_offset: int) -> None:
        """Only for changes that Kafka has committed. Storing them again, in order, does no harm."""
        self._disk.write(changes | {self._checkpoint_key: _encode((topic_id, next_offset))})
        self._recovered = None
        self.drop()

    def checkpoint(self, topic_id: str) -> int | None:
        (stored,) = self._disk.get([self._checkpoint_key])
        stored_id, offset = msgpack.decode(stored) if stored else (None, None)
        return offset if stored_id == topic_id else None

    def erase(self) -> None:
        if self._disk.get([self._checkpoint_key]) != [None]:
            self._disk.erase(self._prefix)
        self.drop()
