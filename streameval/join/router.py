"""A router: sends each prediction and label to the shard of its id, and says how complete its inputs are.

A partition is complete up to a time once the router has passed the end that it had then. Records' own times play
no part in that, so neither a backlog nor one odd timestamp can end a wait early, and an idle input holds up nothing.
"""

import logging
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, Message

from streameval.clock import Timer
from streameval.config.settings import Join
from streameval.core.arrays import Ints
from streameval.core.batch import NO_LABEL, Coded
from streameval.events.columns import coded, take
from streameval.events.ids import ROW
from streameval.events.reasons import Rejects
from streameval.join.formats import ROUTED, InputPosition, Positions, RoutedEvents, varying_bytes
from streameval.join.health import JoinMetrics
from streameval.join.inputs import REASONS, LabelReader, PredictionReader
from streameval.join.matching import MOST_AHEAD_MS, TransactionTotals
from streameval.join.topics import JoinTopics
from streameval.kafka.cluster import Cluster, Offsets, Partition, partitions_of
from streameval.kafka.consumers import BATCH_BYTES
from streameval.kafka.loop import Commit, TransactionalLoop
from streameval.kafka.parts import PART_BYTES
from streameval.kafka.reading import BATCH_SIZE, positions, read_to_end, within_log
from streameval.kafka.rejects import DeadLetters, RejectLog
from streameval.kafka.transactions import Outgoing, write_plainly
from streameval.units import SECOND

log = logging.getLogger(__name__)

_MOST_HELD = 50_000
_MOST_HELD_BYTES = 16 << 20
_MOST_PER_RECORD = 2000


class EndOffsets(NamedTuple):
    """All that had been written to the inputs by this time, in open transactions too, is below these offsets."""

    time_ms: int
    offsets: Offsets


class InputReader:
    """Reads records of any input topic. One topic may hold both predictions and labels."""

    def __init__(self, settings: Join) -> None:
        self._prediction_topics, self._label_topics = settings.input.topic, settings.label_input.topic
        self._predictions = PredictionReader(settings.input, settings.id, settings.label_expected)
        self._labels = LabelReader(settings.label_input, settings.label_id)

    def read(self, records: Sequence[Message], now_ms: int) -> tuple[RoutedEvents, Rejects]:
        topics, events = coded([record.topic() for record in records]), RoutedEvents()
        rejects: Rejects = {}
        if len(places := _places(topics, self._prediction_topics)):
            # No output record could be stamped so that both Kafka and a monitor would accept a later prediction.
            events.predictions, found = self._predictions.read(take(records, places), now_ms + MOST_AHEAD_MS)
            rejects = {reason: np.take(places, rows) for reason, rows in found.items()}
        if len(places := _places(topics, self._label_topics)):
            events.labels, found = self._labels.read(take(records, places))
            for reason, rows in found.items():
                # A record that is rejected both as a prediction and as a label counts once.
                earlier, later = rejects.get(reason, rows[:0]), np.take(places, rows)
                rejects[reason] = np.concatenate([earlier, later[~np.isin(later, earlier)]])
        return events, rejects


def _places(topics: Coded, wanted: Sequence[str]) -> Ints:
    return np.flatnonzero(np.array([topic in wanted for topic in topics.values], bool).take(topics.codes))


class Router(TransactionalLoop):
    def __init__(self, topics: JoinTopics, metrics: JoinMetrics, stop: threading.Event) -> None:
        settings, self._join, self._metrics = topics.settings, topics, metrics
        group = f"{settings.group}-join-router"
        super().__init__("router", topics.cluster, group, topics.inputs, settings.flush_interval, stop)
        self._reader = InputReader(settings)
        self._dead_letters, self._reject_log = DeadLetters(settings.dead_letter_topic), RejectLog(_explain)
        self._idle_timer = Timer(min(settings.label_horizon / 10, 5 * SECOND), due=True)
        self._recorded: Offsets = {}  # What the ledger says.
        self._unrecorded: set[Partition] = set()  # What it does not say.
        self._awaited: EndOffsets | None = None
        self.committed_at_s = time.monotonic()
        self.refresh_ends()
        self._drop()

    def refresh_ends(self) -> None:
        """Another thread calls this at intervals."""
        time_ms = self._join.clock.now_ms()  # First, so that it claims nothing of records that come meanwhile.
        partitions = partitions_of(self._join.current_inputs())
        self.ends = EndOffsets(time_ms, self._cluster.end_offsets(partitions, stable=False))

    def _drop(self) -> None:
        self._by_shard = [RoutedEvents() for _ in range(self._join.shard_count)]
        self._routed: list[Outgoing] = []
        self._totals, self._held, self._held_bytes = TransactionTotals(), 0, 0
        self._dead_letters.clear()

    def _resume(self, consumer: Consumer, partitions: list[Partition], committed: Offsets) -> Offsets:
        self._join.current_inputs()
        ledger = self._join.read_ledger()
        self._recorded = {partition: ledger.offsets.get(partition, 0) for partition in partitions}
        self._unrecorded = {partition for partition in partitions if not ledger.has(partition)}
        # The consumer group's offsets are only a last resort: they expire, and can be rewound.
        for partition in self._unrecorded:
            self._recorded[partition] = max(self._recorded[partition], committed.get(partition, 0))
        return within_log(self._cluster, self._recorded)

    def _full(self) -> bool:
        return self._held >= _MOST_HELD or self._held_bytes >= _MOST_HELD_BYTES or self._dead_letters.full

    def _take(self, messages: list[Message]) -> None:
        events, rejects = self._reader.read(messages, self._join.clock.now_ms())
        _distribute(events, self._by_shard)
        count = len(events.predictions) + len(events.labels)
        self._held += count
        self._held_bytes += varying_bytes(events.predictions)
        if count >= _MOST_PER_RECORD:  # While they are still in the processor's cache.
            self._seal({})
        self._totals.counts.update(records=len(messages), events=count + sum(map(len, rejects.values())))
        self._totals.rejected.update({reason: len(found) for reason, found in rejects.items()})
        self._reject_log.note(messages, rejects)
        self._dead_letters.add(messages, rejects)

    def _seal(self, reached: Positions) -> None:
        for number, events in enumerate(self._by_shard):
            events.positions = reached
            self._routed += [Outgoing(self._join.routed.name, None, value, None, number) for value in sealed(events)]
            self._by_shard[number] = RoutedEvents()

    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        ends = positions(consumer, starts)
        moved = {partition: end for partition, end in ends.items() if end != self._recorded[partition]}
        moved |= {partition: ends[partition] for partition in self._unrecorded}
        if not moved and not self._idle_timer.due():
            return starts
        self._seal(self._positions(ends))
        records = [self._join.ledger_record(*item) for item in moved.items()] + self._dead_letters.take() + self._routed
        now_ms = self._join.clock.now_ms()
        for record in records:
            record.timestamp_ms = now_ms
        if not commit(records, ends):
            return None
        for partition, start in starts.items():
            if (skipped := start - self._recorded[partition]) > 0:
                self._totals.counts["lost_records"] += skipped
                log.warning("%d offsets of %s partition %d were deleted before they were joined", skipped, *partition)
        self._metrics.add(self._totals)
        self._recorded, self._unrecorded, self.committed_at_s = ends, set(), time.monotonic()
        self._drop()
        return ends

    def _positions(self, offsets: Offsets) -> Positions:
        """It names every input partition, so that a shard waits for those of other routers too."""
        latest, complete_ms = self.ends, 0
        # A busy input is never at its latest end, so an earlier one is kept until it is passed.
        for ends in (latest, self._awaited):
            if ends and all(offset >= ends.offsets.get(partition, 0) for partition, offset in offsets.items()):
                complete_ms, self._awaited = ends.time_ms, None
                break
        self._awaited = self._awaited or latest
        found: Positions = {}
        for topic, number in [*latest.offsets, *offsets]:
            position = InputPosition()
            if (topic, number) in offsets:
                position = InputPosition(offsets[topic, number], complete_ms)
            found.setdefault(topic, {})[number] = position
        return found


def route_again(topics: JoinTopics, shard_number: int, reached: Positions) -> bool:
    """Send a shard the events beyond `reached` once more, since the routed topic has lost some of them.

    It needs no transaction: the shard leaves out those that it gets twice. False if the inputs have lost some too.
    """
    cluster, reader, ledger, whole = topics.cluster, InputReader(topics.settings), topics.read_ledger(), True
    ends = {partition: end for partition, end in ledger.offsets.items() if partition[0] in topics.inputs}
    for partition, first in cluster.first_offsets(ends).items():
        position = reached.get(partition[0], {}).get(partition[1], InputPosition())
        start = max(position.next_offset, ledger.starts.get(partition, 0))
        if start < min(first, ends[partition]):
            whole = False
        for records in _batches(cluster, partition, max(start, first), ends[partition]):
            now_ms, by_shard = topics.clock.now_ms(), [RoutedEvents() for _ in range(topics.shard_count)]
            _distribute(reader.read(records, now_ms)[0], by_shard)
            values = sealed(by_shard[shard_number])
            write_plainly(cluster, [Outgoing(topics.routed.name, None, v, None, shard_number, now_ms) for v in values])
    log.info("routed the latest events of shard %d again from the inputs", shard_number)
    return whole


def _batches(cluster: Cluster, partition: Partition, start: int, end: int) -> Iterator[list[Message]]:
    batch, size = [], 0
    for message in read_to_end(cluster, partition[0], start, end, partition[1]):
        if (message.offset() or 0) >= end:
            break
        batch.append(message)
        size += len(message)
        if len(batch) >= BATCH_SIZE or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _distribute(events: RoutedEvents, by_shard: list[RoutedEvents]) -> None:
    count = len(by_shard)
    for prediction in events.predictions:
        by_shard[zlib.crc32(prediction[0]) % count].predictions.append(prediction)
    for label in events.labels:
        if label[0].endswith(ROW):  # The rows of one id can be in any shard.
            for routed in by_shard:
                routed.labels.append(label)
        else:
            by_shard[zlib.crc32(label[0]) % count].labels.append(label)


def _explain(reason: str, _: Message) -> str:
    if reason.endswith("_time"):
        return f"{REASONS[reason]} (for labels, the option is --label-time)"
    return REASONS[reason]


def sealed(events: RoutedEvents) -> Iterator[bytes]:
    """In halves until each fits a record. The positions go last."""
    predictions, labels = events.predictions, events.labels
    size = len(predictions) + len(labels)
    if size <= _MOST_PER_RECORD:
        given = [item for item in labels if item[1].class_ != NO_LABEL]
        withdrawn = [item for item in labels if item[1].class_ == NO_LABEL] if len(given) < len(labels) else []
        value = ROUTED.seal(RoutedEvents(predictions, given, events.positions, withdrawn))
        if len(value) <= PART_BYTES or size <= 1:
            yield value
            return
    some, more = (len(predictions) + 1) // 2, len(labels) // 2
    yield from sealed(RoutedEvents(predictions[:some], labels[:more]))
    yield from sealed(RoutedEvents(predictions[some:], labels[more:], events.positions))
