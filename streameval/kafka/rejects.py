"""Where rejected records go: to the dead-letter topic, and into the log."""

import collections
import logging
from collections.abc import Callable, Sequence

import numpy as np
from confluent_kafka import Message

from streameval.events.decoding import headers_of
from streameval.events.reasons import Rejects
from streameval.kafka.parts import PART_BYTES
from streameval.kafka.transactions import Outgoing
from streameval.logs import Throttle

_MOST_HELD_BYTES = 8 << 20
_OVERHEAD_BYTES = 400


class DeadLetters:
    """They are held until the flush that counts them, so that both go in one transaction."""

    def __init__(self, topic: str | None) -> None:
        self._topic = topic
        self.clear()

    def clear(self) -> None:
        self._held: list[Outgoing] = []
        self._bytes = 0

    @property
    def full(self) -> bool:
        return self._bytes > _MOST_HELD_BYTES

    def add(self, messages: Sequence[Message], rejects: Rejects) -> None:
        if self._topic:
            for reason, positions in rejects.items():
                self._held += [self._letter(self._topic, messages[n], reason) for n in np.unique(positions).tolist()]

    def take(self) -> list[Outgoing]:
        held = self._held
        self.clear()
        return held

    def _letter(self, topic: str, message: Message, reason: str) -> Outgoing:
        where = {
            "reason": reason,
            "topic": message.topic(),
            "partition": message.partition(),
            "offset": message.offset(),
        }
        ours = [(f"streameval-{name}", str(value)) for name, value in where.items()]
        key, value, theirs = message.key(), message.value(), headers_of(message)
        size = len(key or b"") + len(value or b"") + sum(len(name) + len(text or b"") + 10 for name, text in theirs)
        self._bytes += min(size, PART_BYTES) + _OVERHEAD_BYTES
        if size > PART_BYTES:  # It might not fit the topic, and would then stop the stream.
            return Outgoing(topic, None, (value or b"")[:1000], [*ours, ("streameval-truncated", str(size))])
        return Outgoing(topic, key, value, [*theirs, *ours])


log = logging.getLogger(__name__)


class RejectLog:
    """Where they are and why, once a minute for each reason, and never their payload."""

    def __init__(self, explain: Callable[[str, Message], str]) -> None:
        self._explain = explain
        self._throttle = Throttle()
        self._unlogged: collections.Counter[str] = collections.Counter()

    def note(self, messages: Sequence[Message], rejects: Rejects) -> None:
        for reason, positions in rejects.items():
            self._unlogged[reason] += len(positions)
            if self._throttle.due(reason):
                first, others = messages[positions[0]], self._unlogged.pop(reason) - 1
                log.warning(
                    "rejected %s partition %s offset %s%s as %s: %s",
                    first.topic(), first.partition(), first.offset(),
                    f" and {others:,} more" if others else "", reason, self._explain(reason, first),
                )  # fmt: skip
