"""What one shard knows of its ids, and the changes to that since its last transaction.

Changes reach the local store only after Kafka has them, so it can be behind Kafka but never ahead. After the shard's
number, a key is one of:

| Key             | Value                                                                          |
|-----------------|--------------------------------------------------------------------------------|
| c, id           | its `IdState`                                                                  |
| a, time, offset | the ids that have a deadline then. Each id is listed by its next one           |
| r, offset       | the time by which all that this record of the state topic holds is forgotten   |
| p               | `ShardProgress`                                                                |
| x               | in the local store only: the join's ID, and the state offset to catch up from  |
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, compress, filterfalse

from msgspec import DecodeError, msgpack

from streameval.errors import Unreadable
from streameval.events.ids import ROW
from streameval.join.formats import (
    CHANGES,
    Changes,
    IdState,
    InputPosition,
    Positions,
    Rewrite,
    RoutedEvents,
    ShardProgress,
    varying_bytes,
)
from streameval.join.local_store import LocalStore
from streameval.join.matching import Matching, States, next_due_ms
from streameval.units import MINUTE

log = logging.getLogger(__name__)

# In one transaction, give or take the ids of one deadline.
_MOST_VISITED = 5000
_MOST_VISITED_BYTES = 1 << 20
_CLOCK_SLACK_MS = MINUTE  # Between replicas.

_encode = msgpack.Encoder().encode
_decode_state = msgpack.Decoder(IdState).decode
_decode_ids = msgpack.Decoder(list[bytes]).decode
_decode_progress = msgpack.Decoder(ShardProgress).decode


def read_changes(data: bytes, shard_number: int) -> Changes:
    """An entry of the state topic, checked whole: what reaches the local store is trusted from then on."""
    changes = CHANGES.unseal(data)
    prefix = shard_number.to_bytes(2)
    decoders = {prefix + b"c": _decode_state, prefix + b"a": _decode_ids, prefix + b"p": _decode_progress}
    try:
        for key, value in changes.items():
            if not key.startswith(prefix):
                raise Unreadable("it belongs to another shard")
            if value is not None and (decode := decoders.get(key[:3])):
                decode(value)
    except DecodeError, UnicodeDecodeError, RecursionError:
        raise Unreadable("its content is not of the expected kind") from None
    return changes


class Shard:
    def __init__(self, number: int, store: LocalStore, matching: Matching) -> None:
        self._store, self._matching = store, matching
        self._prefix = number.to_bytes(2)
        self._id_prefix, self._deadline_prefix = self._prefix + b"c", self._prefix + b"a"
        self._record_prefix = self._prefix + b"r"
        self._progress_key, self._checkpoint_key = self._prefix + b"p", self._prefix + b"x"
        self._recovered: bytes | None = None  # Its progress as changed after a loss, until that is committed.
        self.drop()

    def drop(self) -> None:
        """Go back to what is stored."""
        (stored,) = self._store.get([self._progress_key])
        stored = stored or _encode(ShardProgress())
        self.committed, self._progress = _decode_progress(stored), _decode_progress(self._recovered or stored)
        self.held_bytes = 0
        self._changes: Changes = {}
        self._changed_ids: dict[bytes, IdState | None] = {}  # Encoded last, when their output has its offsets.
        self._new_deadlines: dict[int, list[bytes]] = defaultdict(list)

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
        return len(self._changes) + len(self._changed_ids)

    def take(self, routed: list[RoutedEvents], next_offset: int, now_ms: int) -> None:
        matching, progress = self._matching, self._progress
        admitted_ms = self._checked_time(now_ms)
        predictions = list(chain.from_iterable(events.predictions for events in routed))
        labels = list(chain.from_iterable(events.labels + events.withdrawals for events in routed))
        if of_rows := {id_ for events in routed for id_, _ in events.withdrawals if id_.endswith(ROW)}:
            rows = self._rows_of(of_rows, [*dict(predictions), *dict(labels)])
            labels = [(row, label) for id_, label in labels for row in rows.get(id_, [id_])]
        pending = matching.totals.pending
        ids = dict(chain(predictions, labels)).keys()
        known = self._load(ids, admitted_ms)
        states = {id_: known.get(id_) or IdState([], []) for id_ in ids}
        matching.add_predictions(states, predictions, admitted_ms)
        matching.add_labels(states, labels, admitted_ms)
        matching.settle(states, admitted_ms)
        for id_, state in states.items():
            if (due_ms := next_due_ms(state)) < state.forget_ms or id_ not in known:
                self._new_deadlines[due_ms].append(id_)
        self._changed_ids |= states
        self.held_bytes += varying_bytes(predictions)
        progress.forget_ms = max([progress.forget_ms, *[state.forget_ms for state in states.values()]])
        progress.pending += matching.totals.pending - pending
        progress.next_offset = next_offset
        for events in routed:
            self._advance(events, now_ms)

    def _rows_of(self, prefixes: set[bytes], arriving: list[bytes]) -> dict[bytes, list[bytes]]:
        """The ids that begin with each prefix, which is a record's id and ROW."""
        ids = {*arriving, *self._changed_ids}
        for prefix in prefixes:
            start = self._id_prefix + prefix
            ids.update(key.removeprefix(self._id_prefix) for key, _ in self._store.items(start, start + ROW))
        found: dict[bytes, list[bytes]] = {prefix: [] for prefix in prefixes}
        for id_ in ids - prefixes:
            if (prefix := id_[: id_.find(ROW) + 1]) in found:
                found[prefix].append(id_)
        return found

    def _checked_time(self, now_ms: int) -> int:
        """The time to set deadlines from. If a clock that was ahead has written the state, this begins a rewrite."""
        progress = self._progress
        claims_ms = [position.complete_ms for known in progress.positions.values() for position in known.values()]
        limit_ms = now_ms + _CLOCK_SLACK_MS
        ahead = max([progress.complete_ms, progress.expired_ms, *claims_ms]) > limit_ms
        if ahead or progress.forget_ms > self._matching.latest_deadline_ms(limit_ms):
            number = int.from_bytes(self._prefix)
            log.warning("shard %d was written by a clock that was ahead; setting its deadlines again", number)
            progress.complete_ms = progress.expired_ms = progress.forget_ms = 0
            for known in progress.positions.values():
                for position in known.values():
                    position.complete_ms = 0
            progress.rewrite = Rewrite()
        return max(now_ms, progress.complete_ms + 1)  # Replicas' clocks differ a little, and deadlines must lie ahead.

    def _advance(self, events: RoutedEvents, now_ms: int) -> None:
        progress = self._progress
        for topic, positions in events.positions.items():
            known = progress.positions.setdefault(topic, {})
            for number, position in positions.items():
                was = known.get(number, InputPosition())
                complete_ms = min(position.complete_ms, now_ms)  # Whatever the router's clock said.
                next_offset = max(was.next_offset, position.next_offset)
                known[number] = InputPosition(next_offset, max(was.complete_ms, complete_ms))
        times_ms = [position.complete_ms for known in progress.positions.values() for position in known.values()]
        progress.complete_ms = max(progress.complete_ms, min(times_ms, default=0))

    def expire(self, now_ms: int) -> bool:
        """Deal with the deadlines that have passed; true if work is left. It must come first in a transaction."""
        matching, progress = self._matching, self._progress
        now_ms, pending = self._checked_time(now_ms), matching.totals.pending
        seen: set[bytes] = set()
        expired_ms = progress.complete_ms
        passed = self._store.scan(self._deadline_prefix, progress.expired_ms + 1, progress.complete_ms + 1)
        for due_ms, key, value in passed:
            if len(seen) >= _MOST_VISITED or self.held_bytes >= _MOST_VISITED_BYTES:
                expired_ms = due_ms - 1
                break
            ids = [id_ for id_ in _decode_ids(value) if id_ not in seen]
            seen.update(ids)
            self._changes[key] = None
            for id_, state in self._load(ids, now_ms).items():
                # While it is rewritten, loading may have changed it.
                self._visit(id_, state, changed=progress.rewrite is not None)
        progress.expired_ms = expired_ms
        rewriting = self._rewrite_some(now_ms)
        progress.pending += matching.totals.pending - pending
        return rewriting or expired_ms < progress.complete_ms

    def _visit(self, id_: bytes, state: IdState, *, changed: bool) -> None:
        """End the id's waits that are over; then forget it, or list it by its next deadline."""
        progress = self._progress
        ended = self._matching.expire(id_, state, progress.complete_ms)
        if state.forget_ms <= progress.complete_ms:
            self._changed_ids[id_] = None
            return
        if ended or changed:
            self._changed_ids[id_] = state
            progress.forget_ms = max(progress.forget_ms, state.forget_ms)
        self._new_deadlines[next_due_ms(state)].append(id_)

    def _rewrite_some(self, now_ms: int) -> bool:
        """True if ids are left."""
        rewrite = self._progress.rewrite
        if rewrite is None or rewrite.next_id is None:
            return False
        ids: list[bytes] = []
        size, start, rewrite.next_id = 0, rewrite.next_id, None
        for id_, value in self._stored_ids(start):
            if len(ids) >= _MOST_VISITED or size >= _MOST_VISITED_BYTES:
                rewrite.next_id = id_
                break
            ids.append(id_)
            size += len(value)
        for id_, state in self._load(ids, now_ms).items():
            self._visit(id_, state, changed=True)
        return rewrite.next_id is not None

    def _stored_ids(self, first_id: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        for key, value in self._store.items(self._id_prefix + first_id, self._prefix + b"d"):
            yield key.removeprefix(self._id_prefix), value

    def _load(self, ids: Collection[bytes], now_ms: int) -> States:
        """Those of these ids that it remembers."""
        held = self._changed_ids
        states = {id_: state for id_ in filter(held.__contains__, ids) if (state := held[id_])}
        others = list(filterfalse(held.__contains__, ids))
        values = self._store.get([self._id_prefix + id_ for id_ in others])
        self.held_bytes += sum(map(len, filter(None, values)))
        states.update(zip(compress(others, values), map(_decode_state, filter(None, values)), strict=True))
        if self._progress.rewrite:
            self._matching.reschedule(states, now_ms)
        return states

    @property
    def first_needed(self) -> int:
        """Records of the state topic below this offset may be lost: they are not needed, or are being rewritten."""
        rewrite = self.committed.rewrite
        return max(self.committed.first_needed, (rewrite.first_offset or 0) if rewrite else 0)

    def recover(self) -> None:
        """Some of the state topic is lost: count what is left, and write it again with its deadlines."""
        states = (_decode_state(value) for _, value in self._stored_ids())
        self._progress.pending = sum(prediction.due_ms > 0 for state in states for prediction in state.predictions)
        self._progress.rewrite = Rewrite()
        self._recovered = _encode(self._progress)

    def seek(self, next_offset: int) -> None:
        """Go on from another offset of the routed topic than the one that is committed."""
        self._progress.next_offset = next_offset
        self._recovered = _encode(self._progress)

    def move_to(self, topic_ids: dict[str, str], *, new_routed: bool, new_state: bool) -> None:
        """Its routed or state topic has been recreated, so that topic's offsets begin again."""
        self._progress.topic_ids = topic_ids
        if new_state:
            self._progress.first_needed = 0
        self.seek(0 if new_routed else self.next_offset)

    def finish(self, offset: int) -> Changes:
        """The transaction's changes, which will go into the state topic at this offset or a later one."""
        changes, progress = self._changes, self._progress
        for id_, state in self._changed_ids.items():
            changes[self._id_prefix + id_] = None if state is None else _encode(state)
        for due_ms, ids in self._new_deadlines.items():
            changes[self._deadline_prefix + due_ms.to_bytes(8) + offset.to_bytes(8)] = _encode(ids)
        self._release_records(offset)
        changes[self._record_prefix + offset.to_bytes(8)] = progress.forget_ms.to_bytes(8)
        changes[self._progress_key] = _encode(progress)
        return changes

    def _release_records(self, offset: int) -> None:
        """Move `first_needed` past the records whose ids are all forgotten, or all written again."""
        progress, rewritten_below = self._progress, 0
        if rewrite := progress.rewrite:
            if rewrite.first_offset is None:
                rewrite.first_offset = offset
            if rewrite.next_id is not None:
                return  # The times noted for its older records cannot be relied on.
            rewritten_below = rewrite.first_offset
        records = self._store.scan(self._record_prefix, progress.first_needed, offset)
        progress.first_needed = offset
        for count, (earlier, key, forget_ms) in enumerate(records):
            needed = earlier >= rewritten_below and int.from_bytes(forget_ms) > progress.expired_ms
            if needed or count >= _MOST_VISITED:
                progress.first_needed = earlier
                break
            self._changes[key] = None
        if progress.first_needed >= rewritten_below:
            progress.rewrite = None

    def store(self, changes: Changes, join_id: str, next_offset: int) -> None:
        """Only for changes that Kafka has committed. Storing them again, in order, does no harm."""
        self._store.write(changes | {self._checkpoint_key: _encode((join_id, next_offset))})
        self._recovered = None
        self.drop()

    def checkpoint(self, join_id: str) -> int | None:
        (stored,) = self._store.get([self._checkpoint_key])
        stored_id, offset = msgpack.decode(stored) if stored else (None, None)
        return offset if stored_id == join_id else None

    def erase(self) -> None:
        if self._store.get([self._checkpoint_key]) != [None]:
            self._store.erase(self._prefix)
        self.drop()
