"""Reading fixed ranges of offsets, outside any group. A range always comes in the same batches, whatever the timing."""

import time
from collections.abc import Iterable, Iterator

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from streameval.core.envelope import Count
from streameval.errors import Failure
from streameval.kafka.client_settings import Settings
from streameval.kafka.cluster import TIMEOUT_S, Offsets
from streameval.kafka.consumers import Backlog, offset_of
from streameval.kafka.reading import BATCH_SIZE

SETTINGS: Settings = {"enable.partition.eof": True, "fetch.wait.max.ms": 10}

_PATIENCE_S = 60


class Range(msgspec.Struct, array_like=True):
    topic: str
    partition: int
    first_offset: Count
    next_offset: Count

    @property
    def where(self) -> tuple[str, int]:
        return self.topic, self.partition

    @property
    def size(self) -> int:
        return self.next_offset - self.first_offset

    def covers(self, other: Range) -> bool:
        inside = self.first_offset <= other.first_offset and other.next_offset <= self.next_offset
        return self.where == other.where and inside

    def without(self, other: Range) -> list[Range]:
        if self.where != other.where or other.size <= 0:
            return [self]
        before = Range(*self.where, self.first_offset, min(self.next_offset, other.first_offset))
        after = Range(*self.where, max(self.first_offset, other.next_offset), self.next_offset)
        return [part for part in (before, after) if part.size > 0]


def joined(parts: Iterable[Range]) -> list[Range]:
    """The same offsets in order, with neighbours made one. The parts do not overlap."""
    found: list[Range] = []
    for part in sorted(parts, key=lambda part: (part.where, part.first_offset)):
        adjoins = found and (found[-1].where, found[-1].next_offset) == (part.where, part.first_offset)
        found.append(Range(*part.where, found.pop().first_offset, part.next_offset) if adjoins else part)
    return found


def split(starts: Offsets, ends: Offsets, size: int) -> list[Range]:
    """All partitions advance together, so that the parts of a pane tend to arrive together."""
    found = [
        ((first - start) / (ends[partition] - start), Range(*partition, first, min(first + size, ends[partition])))
        for partition, start in starts.items()
        for first in range(start, ends[partition], size)
    ]
    return [range_ for _, range_ in sorted(found, key=lambda each: (each[0], each[1].where))]


def batches(consumer: Consumer, range_: Range) -> Iterator[list[Message]]:
    """The range's committed records, which lie below the stable end. The consumer has `SETTINGS`."""
    waiting = Backlog()
    for records in _arrivals(consumer, range_):
        waiting.add(records)
        while waiting.fills_batch(BATCH_SIZE):
            yield waiting.take(BATCH_SIZE)
    if waiting.messages:
        yield waiting.take(BATCH_SIZE)


def _arrivals(consumer: Consumer, range_: Range) -> Iterator[list[Message]]:
    """Markers, aborted records and compaction leave gaps, so no one offset is waited for."""
    consumer.assign([TopicPartition(*range_.where, range_.first_offset)])
    next_offset, deadline = range_.first_offset, time.monotonic() + _PATIENCE_S
    while next_offset < range_.next_offset:
        messages = consumer.consume(min(BATCH_SIZE, range_.next_offset - next_offset), 0.05)
        if messages and not messages[0].error():
            next_offset = offset_of(messages[-1]) + 1
            if next_offset > range_.next_offset:
                messages = [message for message in messages if offset_of(message) < range_.next_offset]
            yield messages
            deadline = time.monotonic() + _PATIENCE_S
        elif time.monotonic() > deadline:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"no records came for {_PATIENCE_S} s"))
        elif messages and (error := messages[0].error()):
            if error.code() == KafkaError._PARTITION_EOF:
                next_offset = max(next_offset, offset_of(messages[0]))
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                _resume_unless_deleted(consumer, TopicPartition(*range_.where, next_offset))
            else:
                raise KafkaException(error)
    consumer.unassign()


def _resume_unless_deleted(consumer: Consumer, position: TopicPartition) -> None:
    """The client also gives up on an offset that a new leader does not have yet."""
    if (watermarks := consumer.get_watermark_offsets(position, TIMEOUT_S)) and watermarks[0] > position.offset:
        raise Failure(
            f"Kafka deleted records of {position.topic} before they could be read; "
            "raise the topic's retention, or for a replay give a later --from"
        )
    time.sleep(0.5)
    consumer.unassign()
    consumer.assign([position])
