"""The hot path: messages in, one `Counts` out per flush."""

import collections
import logging
from collections.abc import Sequence

from confluent_kafka import Message

from streameval import planning
from streameval.clock import Timer, now_ms
from streameval.config import Config
from streameval.core.counter import Counter, Delta
from streameval.events.reader import Reader
from streameval.events.reasons import REASONS, Rejects
from streameval.kafka.dead_letters import DeadLetters
from streameval.kafka.formats import Counts, Range, Source
from streameval.kafka.reading import raise_errors
from streameval.logs import Sparing
from streameval.units import HOUR

log = logging.getLogger(__name__)

BATCH_SIZE = 2000


class Intake:
    def __init__(self, config: Config) -> None:
        self._reader = Reader(config)
        self._schedule = planning.schedule(config)
        self._counter = Counter(lambda times: self._schedule.place(times, now_ms()), planning.thresholds(config))
        self._timer = Timer(config.flush_interval)
        self.dead_letters = DeadLetters(config.dead_letter_topic)
        self.consumed = 0  # By this process, including what it dropped and read again.
        self._records = 0
        self._unlogged: collections.Counter[str] = collections.Counter()
        self._reject_log, self._lateness_log = Sparing(), Sparing(HOUR)

    @property
    def patience_s(self) -> float:
        """How long to wait for a batch to fill."""
        return min(max(self._timer.remaining_s, 0.005), 0.15)

    def flush_due(self) -> bool:
        return self._timer.due() or self._counter.full or self.dead_letters.full

    def take(self, messages: Sequence[Message]) -> None:
        if not messages:
            return
        raise_errors(messages)
        batch, rejects = self._reader.read(messages, now_ms())
        self._reject(messages, rejects)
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

    def _reject(self, messages: Sequence[Message], rejects: Rejects) -> None:
        self.dead_letters.add(messages, rejects)
        for reason, positions in rejects.items():
            self._counter.rejected[reason] += len(positions)
            self._unlogged[reason] += len(positions)
            if self._reject_log.due(reason):
                first, others = messages[positions[0]], self._unlogged.pop(reason) - 1
                log.warning(
                    "rejected %s partition %s offset %s%s as %s: %s",
                    first.topic(), first.partition(), first.offset(),
                    f" and {others:,} more" if others else "", reason, REASONS[reason],
                )  # fmt: skip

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
