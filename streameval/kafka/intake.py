"""The hot path: messages in, one `Counts` out per flush."""

import logging
from collections.abc import Sequence

from confluent_kafka import Message

from streameval import planning
from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.counter import Counter, Delta
from streameval.events.reader import Reader
from streameval.kafka.dead_letters import DeadLetters
from streameval.kafka.formats import Counts, Range, Source
from streameval.kafka.reject_log import RejectLog
from streameval.logs import Sparing
from streameval.units import HOUR, MINUTE

log = logging.getLogger(__name__)

_CLOCK_SLACK_MS = 2 * MINUTE  # The aggregator can widen a pane but not split one, and its clock may be behind.


class Intake:
    def __init__(self, config: Config) -> None:
        self._reader = Reader(config)
        self._schedule = planning.schedule(config)
        self._counter = Counter(
            lambda times: self._schedule.place(times, now_ms() - _CLOCK_SLACK_MS), planning.thresholds(config)
        )
        self.dead_letters = DeadLetters(config.dead_letter_topic)
        self.consumed = 0  # By this process, including what it dropped and read again.
        self._records = 0
        self._reject_log = RejectLog(lambda reason, message: self._reader.explain(reason, message.value()))
        self._lateness_log = Sparing(HOUR)

    @property
    def full(self) -> bool:
        return self._counter.full or self.dead_letters.full

    def take(self, messages: Sequence[Message]) -> None:
        batch, rejects = self._reader.read(messages)
        self._counter.rejected.update({reason: len(positions) for reason, positions in rejects.items()})
        self._reject_log.note(messages, rejects)
        self.dead_letters.add(messages, rejects)
        self._counter.add(batch)
        self._records += len(messages)
        self.consumed += len(messages)

    def drop(self) -> None:
        self._counter.clear()
        self.dead_letters.clear()
        self._records = 0

    def flush(self, source: Source, ranges: list[Range]) -> Counts:
        delta, records, self._records = self._counter.flush(), self._records, 0
        self._mention_lateness(delta)
        return Counts(source, ranges, now_ms(), records).holding(delta)

    def _mention_lateness(self, delta: Delta) -> None:
        windows = self._schedule.windows(now_ms())
        if not any(pane.end_ms <= span.start_ms for pane in delta.panes for span in windows.values()):
            return
        events = {pane: cells.events for pane, cells in delta.panes.items()}
        missed = [
            name
            for name, span in windows.items()
            if 2 * sum(n for pane, n in events.items() if pane.end_ms <= span.start_ms) > sum(events.values()) > 0
        ]
        if missed and self._lateness_log.due(missed[-1]):
            log.warning(
                "most events are too old for the window %s. That is normal while catching up; if they always "
                "come this late, set --delay; for past periods, use `streameval replay`",
                ", ".join(missed),
            )
