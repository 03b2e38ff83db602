"""The hot path: messages in, one `Counts` out per flush."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from confluent_kafka import Message

from streameval import planning
from streameval.clock import now_ms
from streameval.config.settings import Monitor
from streameval.core.windows.delta import Delta, DeltaBuilder
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import MISSING
from streameval.events import join_fields
from streameval.events.fields import named
from streameval.events.reader import Reader
from streameval.kafka.ranges import Range
from streameval.kafka.rejects import DeadLetters, RejectLog
from streameval.kafka.source import SEGMENT, Source
from streameval.logs import Throttle
from streameval.monitor import breakdowns, ledger
from streameval.monitor.formats import Counts, Ledger, Windows
from streameval.units import HOUR, MINUTE, format_duration

log = logging.getLogger(__name__)

_CLOCK_SLACK_MS = 2 * MINUTE  # The aggregator can widen a pane but not split one, and its clock may be behind.


class Intake:
    def __init__(self, settings: Monitor, *, reads_join: bool = False) -> None:
        self._reader = Reader(settings.input)
        self._schedule = replace(planning.schedule(settings.results), history_ms=settings.history)
        # Panes are widened by age, so a clock that jumped ahead would blur them for good. Age is therefore judged
        # by this time, which both the clock and a timestamp in the input have reached.
        self._input_ms = 0
        self._join_wait_ms = 0
        self._before_start: list[Range] = []
        self._segments = settings.stored_mapping.get(SEGMENT, [])
        self._reads_join = reads_join
        # A flush is counted without these segments, so that their breakdowns are marked partial, as under old options.
        self._unjoined: set[str] = set()
        self._founded_with: Source | None = None
        self._builder = DeltaBuilder(
            lambda times: self._schedule.place(times, self._input_ms - _CLOCK_SLACK_MS, for_history=True),
            planning.thresholds(settings.results),
            champion=dict(settings.results.champion),
        )
        self.dead_letters = DeadLetters(settings.dead_letter_topic)
        self.consumed = 0  # By this process, including what it dropped and read again.
        self._records = self._events = 0
        self._reject_log = RejectLog(lambda reason, message: self._reader.explain(reason, message.value()))
        self._timing_log = Throttle(HOUR)

    @property
    def full(self) -> bool:
        return self._builder.full or self.dead_letters.full

    def prepare(self, stored: Ledger, newest_ms: int | None) -> None:
        """Before reading: the group's ledger, and the latest timestamp in the input, if it is known."""
        breakdowns.require_same_fields(stored, self._segments)
        self._founded_with = stored.source or self._founded_with
        self._schedule, self._before_start = ledger.with_windows_of(stored, self._schedule), ledger.before_start(stored)
        self._input_ms = max(self._input_ms, min(newest_ms or 0, now_ms()))

    def take(self, messages: Sequence[Message]) -> None:
        batch, rejects = self._reader.read(messages)
        if self._reads_join and any(MISSING in column.values for column in batch.segments.values()):
            self._unjoined.update(self._reader.rules.unjoined_segments(self._reader.events(messages)))
        self._builder.rejected.update({reason: len(positions) for reason, positions in rejects.items()})
        self._reject_log.note(messages, rejects)
        self.dead_letters.add(messages, rejects)
        if messages:
            self._join_wait_ms = join_fields.wait_ms(messages[-1]) or self._join_wait_ms
            kafka_ms = messages[-1].timestamp()[1]
            self._input_ms = max(self._input_ms, min(kafka_ms, now_ms()) if kafka_ms > 0 else now_ms())
        self._builder.add(batch)
        taken_back = 0 if batch.signs is None else int((batch.signs < 0).sum())
        self._events += len(batch) - taken_back + sum(map(len, rejects.values()))
        self._records += len(messages)
        self.consumed += len(messages)

    def drop(self) -> None:
        self._builder.clear()
        self.dead_letters.clear()
        self._unjoined.clear()
        self._records = self._events = 0

    def flush(self, source: Source, ranges: list[Range], truncated: Sequence[Range] = ()) -> Counts:
        delta, schedule = self._builder.flush().without(self._unjoined), self._schedule
        held = [text for text in self._segments if named(text)[0] not in self._unjoined]
        self._unjoined.clear()
        # Earlier releases add only deltas that have the group's own mapping, so other segments are named apart.
        source = Source(source.topic_ids, (self._founded_with or source).mapping)
        segments = None if held == source.mapping.get(SEGMENT, []) else held
        counts = Counts(
            source, ranges, now_ms(), self._records, truncated=list(truncated), events=self._events,
            input_ms=self._input_ms, windows=Windows.of(schedule, self._input_ms),
            before_start=self._before_start, segments=segments, join_wait_ms=self._join_wait_ms,
        )  # fmt: skip
        self._records = self._events = 0
        self._explain_empty_windows(delta)
        return counts.holding(delta)

    def _explain_empty_windows(self, delta: Delta) -> None:
        windows, soon_ms = self._schedule.windows(now_ms()), now_ms() + MINUTE
        latest_start_ms = max((span.start_ms for span in windows.values()), default=EVER.start_ms)
        if all(latest_start_ms < pane.end_ms <= soon_ms for pane in delta.panes):
            return
        events = {pane: cells.events for pane, cells in delta.panes.items()}

        def most(holds: Callable[[Span], bool]) -> bool:
            return 2 * sum(count for pane, count in events.items() if holds(pane)) > sum(events.values()) > 0

        missed = [name for name, span in windows.items() if most(Span(EVER.start_ms, span.start_ms).covers)]
        if missed and self._timing_log.due(missed[-1]):
            log.warning(
                "most events are too old for the window %s. That is normal while catching up; if they always "
                "come this late, set --delay; for past periods, use `streameval replay`",
                ", ".join(missed),
            )
        if most(lambda pane: pane.end_ms > soon_ms) and self._timing_log.due(None):
            log.warning(
                "most events are ahead of this machine's clock, by up to %s, and enter the windows only when their "
                "time comes; check the producer's clock and time zone, and this machine's clock",
                format_duration(round((max(events).end_ms - now_ms()) / MINUTE) * MINUTE),
            )
