"""Records of the join's own topics that it could not use. Each is logged and counted once, and stops nothing."""

import logging
from collections import Counter

from confluent_kafka import Message

from streameval.core.envelope import Foreign, Newer
from streameval.errors import Failure, Unreadable
from streameval.kafka.cluster import Partition
from streameval.logs import Throttle

log = logging.getLogger(__name__)

_LOSSES = {
    "routed": "its events are read again from the inputs, if those still hold them",
    "state": "unless --state-dir has them, its ids are forgotten or out of date, so labels may be missed or miscounted",
    "ledger": "the join goes on from the offsets of its consumer group",
}


class Skipped:
    def __init__(self) -> None:
        # By topic and reason. Each is there from the start, or `increase` would miss its first counts.
        self.counts = Counter({(kind, reason): 0 for kind in _LOSSES for reason in ("foreign", "damaged", "deleted")})
        self._reported: dict[tuple[Partition, str], int] = {}  # Records below this offset may be read again.
        self._throttle = Throttle()
        self.lost = 0  # Those whose content could not be had again.

    def unreadable(self, message: Message, error: Unreadable, *, lost: bool = False) -> None:
        """Raises for a record of a later release, which is whole and must not be lost."""
        topic, number, offset = str(message.topic()), message.partition() or 0, message.offset() or 0
        if isinstance(error, Newer):
            raise Failure(f"cannot read {topic} partition {number} offset {offset}: {error}; upgrade streameval")
        reason = "foreign" if isinstance(error, Foreign) else "damaged"
        self.note((topic, number), range(offset, offset + 1), reason, str(error), lost=lost)

    def note(self, partition: Partition, offsets: range, reason: str, cause: str, *, lost: bool = False) -> None:
        offsets = range(max(offsets.start, self._reported.get((partition, reason), 0)), offsets.stop)
        if not offsets:
            return
        kind = partition[0].rpartition("-")[2]
        self._reported[partition, reason] = offsets.stop
        self.counts[kind, reason] += len(offsets)
        if lost:
            self.lost += len(offsets)
        if self._throttle.due((partition, reason)):
            where = f"offset {offsets[0]}" if len(offsets) == 1 else f"offsets {offsets[0]} to {offsets[-1]}"
            outcome = "let only the join write there" if reason == "foreign" else _LOSSES[kind]
            log.warning("skipped %s partition %d %s: %s; %s", *partition, where, cause, outcome)

    def deleted(self, partition: Partition, offsets: range, *, lost: bool) -> None:
        self.note(partition, offsets, "deleted", "deleted while still needed", lost=lost)
