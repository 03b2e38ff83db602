"""Reading fixed ranges of offsets, outside any group. A range always comes in the same batches, whatever the timing."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from streameval.errors import Failure
from streameval.kafka.cluster import Offsets, Partition
from streameval.kafka.reading import BATCH_SIZE
from streameval.kafka.settings import Settings

SETTINGS: Settings = {"enable.partition.eof": True, "fetch.wait.max.ms": 10}

_PATIENCE_S = 60


class Chunk(NamedTuple):
    partition: Partition
    first_offset: int
    end_offset: int

    @property
    def size(self) -> int:
        return self.end_offset - self.first_offset


def chunks(starts: Offsets, ends: Offsets, size: int) -> list[Chunk]:
    """All partitions advance together, so that the parts of a pane tend to arrive together."""
    found = [
        ((first - start) / (ends[partition] - start), Chunk(partition, first, min(first + size, ends[partition])))
        for partition, start in starts.items()
        for first in range(start, ends[partition], size)
    ]
    return [chunk for _, chunk in sorted(found)]


def batches(consumer: Consumer, chunk: Chunk) -> Iterator[list[Message]]:
    """The chunk's committed records, which lie below the stable end. The consumer has `SETTINGS`."""
    consumer.assign([TopicPartition(*chunk.partition, chunk.first_offset)])
    batch: list[Message] = []
    next_offset, deadline = chunk.first_offset, time.monotonic() + _PATIENCE_S
    while next_offset < chunk.end_offset:
        messages = consumer.consume(min(BATCH_SIZE - len(batch), chunk.end_offset - next_offset), 0.05)
        if not messages:
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"no records came for {_PATIENCE_S} s"))
            continue
        # Markers, aborted records and compaction leave gaps, so no one offset is waited for.
        next_offset = _offset(messages[-1]) + (not messages[-1].error())
        if any(map(Message.error, messages)):
            messages = _records(messages, chunk)
        batch += messages[: bisect_left(messages, chunk.end_offset, key=_offset)]
        if len(batch) == BATCH_SIZE:
            yield batch
            batch = []
        deadline = time.monotonic() + _PATIENCE_S
    consumer.unassign()
    if batch:
        yield batch


def _offset(message: Any) -> int:
    offset: int = message.offset() or 0
    return offset


def _records(messages: list[Message], chunk: Chunk) -> list[Message]:
    for error in filter(None, map(Message.error, messages)):
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise Failure(
                f"Kafka deleted records of {chunk.partition[0]} before they could be read; "
                "give a later --from, or raise the topic's retention while replaying"
            )
        if error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
    return [message for message in messages if not message.error()]
