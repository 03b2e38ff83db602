"""Rejected records in the log: where they are and why, once a minute for each reason, and never their payload."""

import collections
import logging
from collections.abc import Callable, Sequence

from confluent_kafka import Message

from streameval.events.reasons import Rejects
from streameval.logs import Sparing

log = logging.getLogger(__name__)


class RejectLog:
    def __init__(self, explain: Callable[[str, Message], str]) -> None:
        self._explain = explain
        self._sparing = Sparing()
        self._unlogged: collections.Counter[str] = collections.Counter()

    def note(self, messages: Sequence[Message], rejects: Rejects) -> None:
        for reason, positions in rejects.items():
            self._unlogged[reason] += len(positions)
            if self._sparing.due(reason):
                first, others = messages[positions[0]], self._unlogged.pop(reason) - 1
                log.warning(
                    "rejected %s partition %s offset %s%s as %s: %s",
                    first.topic(), first.partition(), first.offset(),
                    f" and {others:,} more" if others else "", reason, self._explain(reason, first),
                )  # fmt: skip
