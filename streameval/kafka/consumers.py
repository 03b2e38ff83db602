"""Our consumers. Each mends a way in which the client library's would mislead, or take memory without bound."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from streameval.clock import Timer
from streameval.events.decoding import MeasuredRecords
from streameval.kafka.client_settings import Settings
from streameval.units import SECOND

Rebalance = Callable[[Consumer, list[TopicPartition]], None]

BATCH_BYTES = 2 << 20  # Of payloads. That bounds a batch's events too, since each takes a few bytes.

_MOST_AT_ONCE = 250  # Asked of the client in one call, since the next records may be far larger than the last.
_PAUSE_S = 0.003  # Too short for the client's queue to fill up with ordinary records.


class Backlog:
    """Messages in order, and the batches cut from their front."""

    def __init__(self, messages: Sequence[Message] = ()) -> None:
        self.messages = MeasuredRecords(messages)

    def add(self, messages: list[Message]) -> int:
        """Returns their size."""
        size = messages.payload_bytes if isinstance(messages, MeasuredRecords) else sum(map(len, messages))
        self.messages.extend(messages)
        self.messages.payload_bytes += size
        return size

    def fills_batch(self, count: int) -> bool:
        return len(self.messages) >= count or self.messages.payload_bytes >= BATCH_BYTES

    def take(self, count: int) -> list[Message]:
        """At most `count`, ending with the one that brings them to `BATCH_BYTES`."""
        batch, end = self.messages, min(count, len(self.messages))
        size = batch.payload_bytes - sum(map(len, batch[end:]))
        while end and size - len(batch[end - 1]) >= BATCH_BYTES:
            end -= 1
            size -= len(batch[end])
        self.messages = MeasuredRecords(batch[end:])
        del batch[end:]
        batch.payload_bytes = size
        return batch


class BatchConsumer(Consumer):
    """`consume` returns one error alone, or a batch of records that is bounded by bytes as well as by number.

    The client library counts only records, so it can hand over too much. The excess is held for the next calls, and
    `position` stays before it. Use `consume` or `poll`, not both.
    """

    def __init__(self, settings: Settings) -> None:
        # librdkafka refuses a fetch size under message.max.bytes, which limits only producers.
        super().__init__(settings | {"message.max.bytes": 1000})
        self._held = Backlog()
        self._record_bytes = BATCH_BYTES  # The mean of the latest records.
        self._poll_timer = Timer(SECOND)

    def consume(self, num_messages: int = 1, timeout: float = 0) -> list[Message]:
        self._gather(num_messages, time.monotonic() + timeout)
        batch = self._held.take(num_messages)
        if not any(map(Message.error, batch)):
            return batch
        end = max(next(n for n, message in enumerate(batch) if message.error()), 1)
        self._held = Backlog(batch[end:] + self._held.messages)
        return batch[:end]

    def _gather(self, count: int, deadline: float) -> None:
        """It never waits for many records at once: the client would go on fetching and decompressing to find them."""
        if self._poll_timer.due():
            self._receive(1, 0)  # However much is held, the group must hear from its member.
        while not self._held.fills_batch(count):
            room = (BATCH_BYTES - self._held.messages.payload_bytes) // self._record_bytes + 1
            wanted = min(count - len(self._held.messages), room, _MOST_AT_ONCE)
            if self._receive(wanted, 0) == wanted:
                continue
            if (remaining_s := deadline - time.monotonic()) <= 0 or not self._receive(1, remaining_s):
                return
            time.sleep(_PAUSE_S)

    def _receive(self, count: int, timeout_s: float) -> int:
        if messages := super().consume(count, timeout_s):
            self._record_bytes = self._held.add(messages) // len(messages) + 1
        return len(messages)

    def position(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        records = (message for message in reversed(self._held.messages) if not message.error())
        firsts = {(record.topic(), record.partition()): offset_of(record) for record in records}
        found = super().position(partitions)
        for where in found:
            where.offset = firsts.get((where.topic, where.partition), where.offset)
        return found

    def seek(self, partition: TopicPartition) -> None:
        super().seek(partition)
        sought = partition.topic, partition.partition
        self._held = Backlog([each for each in self._held.messages if (each.topic(), each.partition()) != sought])

    def assign(self, partitions: list[TopicPartition]) -> None:
        self._held = Backlog()
        super().assign(partitions)

    def unassign(self) -> None:
        self._held = Backlog()
        super().unassign()


class Member(BatchConsumer):
    """Joins a group. What a callback raises comes out of `poll` or `consume` as it was raised.

    It does not pass through the client, which would keep its traceback for good, with every client and state in that.
    """

    _failure: BaseException | None = None

    def subscribe(self, topics: list[str], *callbacks: Any, **named: Any) -> None:
        super().subscribe(topics, *map(self._wrapped, callbacks), **{k: self._wrapped(c) for k, c in named.items()})

    def poll(self, timeout: float = -1) -> Message | None:
        message = super().poll(timeout)
        self._raise_failure()
        return message

    def _receive(self, count: int, timeout_s: float) -> int:
        received = super()._receive(count, timeout_s)
        self._raise_failure()
        return received

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    @staticmethod
    def _wrapped(callback: Rebalance) -> Rebalance:
        def wrapped(consumer: Any, partitions: list[TopicPartition]) -> None:
            consumer._held = Backlog()  # Those who use `consume` rebalance eagerly: they lose every partition.
            try:
                callback(consumer, partitions)
            except BaseException as failure:
                consumer._failure = consumer._failure or failure

        return wrapped


class Outsider(BatchConsumer):
    """Only for `assign`. It needs no right to any group, though librdkafka looks one up and reports a refusal."""

    def poll(self, timeout: float = -1) -> Message | None:
        message = super().poll(timeout)
        return message if message is not None and _concerns_it(message) else None

    def consume(self, num_messages: int = 1, timeout: float = 0) -> list[Message]:
        messages = super().consume(num_messages, timeout)
        return messages if messages and _concerns_it(messages[0]) else []


def _concerns_it(message: Message) -> bool:
    error = message.error()
    return error is None or error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED


def offset_of(message: Message) -> int:
    """Of a record, or of the end that an EOF reports. The client gives None for one that it does not know."""
    offset = message.offset()
    if offset is None or offset < 0:
        raise KafkaException(KafkaError(KafkaError._BAD_MSG, f"a record of {message.topic()} came without its offset"))
    return offset
