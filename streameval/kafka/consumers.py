"""The two kinds of consumer. Each mends one way in which the client library's would mislead."""

from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

Rebalance = Callable[[Consumer, list[TopicPartition]], None]


class Member(Consumer):
    """Joins a group. What a callback raises comes out of `poll` or `consume` as it was raised."""

    def subscribe(self, topics: list[str], *callbacks: Any, **named: Any) -> None:
        super().subscribe(topics, *map(_raising_whole, callbacks), **{k: _raising_whole(c) for k, c in named.items()})


def _raising_whole(callback: Rebalance) -> Rebalance:
    def wrapped(consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Python builds a C function's exception only when it is first caught. Passed on before that, it loses
        # its KafkaException, and the bare KafkaError slips through every `except`.
        try:
            callback(consumer, partitions)
        except BaseException:
            raise

    return wrapped


class Outsider(Consumer):
    """Only for `assign`. It needs no right to any group, though librdkafka looks one up and reports a refusal."""

    def poll(self, timeout: float = -1) -> Message | None:
        message = super().poll(timeout)
        return message if message is not None and _concerns_it(message) else None

    def consume(self, num_messages: int = 1, timeout: float = -1) -> list[Message]:
        messages = super().consume(num_messages, timeout)
        return list(filter(_concerns_it, messages)) if any(map(Message.error, messages)) else messages


def _concerns_it(message: Message) -> bool:
    error = message.error()
    return error is None or error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED
