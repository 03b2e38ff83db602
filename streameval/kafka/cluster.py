"""A Kafka cluster: makes clients, and answers questions about topics and groups."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any, NamedTuple

from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from streameval.config.settings import Connection
from streameval.errors import Failure, UsageError, suggestion
from streameval.kafka import client_settings as settings
from streameval.kafka.consumers import Member, Outsider
from streameval.kafka.faults import error_of, lasting

Partition = tuple[str, int]
Offsets = dict[Partition, int]

TIMEOUT_S = 5.0
NO_TOPIC_ID = "A" * 22  # The zero UUID, which a broker without topic IDs reports.

_START_UP_TRIES = 5
_NO_SUCH_RECORD = -1  # Kafka's answer for a time that is after every record.


class Topic(NamedTuple):
    name: str
    id: str  # Changes if the topic is deleted and made again. Empty if the broker reports none.
    partition_count: int


def partitions_of(topics: Iterable[Topic]) -> list[Partition]:
    return [(topic.name, number) for topic in topics for number in range(topic.partition_count)]


def as_positions(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def as_offsets(positions: Iterable[TopicPartition]) -> Offsets:
    """Without the partitions that have no offset yet."""
    offsets = {}
    for position in positions:
        if position.error:
            raise KafkaException(position.error)
        if position.offset >= 0:
            offsets[position.topic, position.partition] = position.offset
    return offsets


class Cluster:
    def __init__(self, connection: Connection) -> None:
        self.brokers = connection.brokers
        self._user = settings.user_settings(connection)
        errors: dict[int, str] = {}
        self._errors = errors  # Since the last good answer, by code.
        self._has_answered = False
        self.admin: AdminClient = self._client(
            AdminClient, {"error_cb": lambda error: errors.update({error.code(): error.str()})}
        )

    def _client(self, kind: Any, ours: settings.Settings) -> Any:
        try:
            return kind(settings.COMMON | ours | self._user)
        except KafkaException as exception:
            raise UsageError(f"--kafka: {error_of(exception).str()}") from None

    @contextmanager
    def consumer(self, group: str | None = None, ours: settings.Settings | None = None) -> Iterator[Consumer]:
        """Without a group, the consumer is only for `assign`: it neither joins nor commits."""
        ours = settings.CONSUMER | {"group.id": group or "streameval"} | (ours or {})
        consumer = self._client(Member if group else Outsider, ours)
        try:
            yield consumer
        finally:
            consumer.close()

    def producer(self, ours: settings.Settings | None = None) -> Producer:
        producer: Producer = self._client(Producer, settings.PRODUCER | (ours or {}))
        return producer

    def setting(self, key: str) -> int:
        return int((settings.CONSUMER | self._user)[key])

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """For work that does not ride out faults: any Kafka error becomes one clear line."""
        try:
            yield
        except KafkaException as exception:
            raise lasting(error_of(exception), doing) or self._unreachable(error_of(exception), doing) from None

    def start_up[T](self, work: Callable[[], T]) -> T:
        """A cluster that has never answered is taken for a mistake in the options. One that has gets a few tries."""
        with self.explained("starting"):
            for _ in range(_START_UP_TRIES - 1):
                try:
                    return work()
                except KafkaException as exception:
                    if not self._has_answered or lasting(error_of(exception), ""):
                        raise
                time.sleep(1)
            return work()

    def _unreachable(self, error: KafkaError, doing: str) -> Failure:
        self.admin.poll(0)
        if cause := self._errors.get(KafkaError._AUTHENTICATION):
            return Failure(f"Kafka refused the login ({cause}); check the sasl.* settings")
        if cause := self._errors.get(KafkaError._SSL):
            return Failure(f"TLS failed ({cause}); check security.protocol and the ssl.* settings")
        if cause := self._errors.get(KafkaError._TRANSPORT) or self._errors.get(KafkaError._RESOLVE):
            return Failure(f"cannot reach Kafka at {self.brokers} ({cause}); check --brokers and security.protocol")
        return Failure(f"Kafka at {self.brokers} failed while {doing} ({error.str()}); check --brokers, and try again")

    def answer(self, future: Any) -> Any:
        """The result of an admin request. Serving callbacks meanwhile keeps the causes of faults at hand."""
        self.admin.poll(0)
        deadline = time.monotonic() + 4 * TIMEOUT_S
        while not wait([future], 0.05).done:
            self.admin.poll(0)
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        result = future.result()
        self._errors.clear()
        self._has_answered = True
        return result

    def find(self, name: str) -> Topic | None:
        future = self.admin.describe_topics(TopicCollection([name]), request_timeout=TIMEOUT_S)[name]
        try:
            found = self.answer(future)
        except KafkaException as exception:
            if error_of(exception).code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            if error_of(exception).code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise lasting(error_of(exception), f"describing {name}") or exception from None
            raise
        if not found.partitions:
            raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE, f"topic {name} has no partitions yet"))
        id_ = str(found.topic_id)
        return Topic(name, "" if id_ == NO_TOPIC_ID else id_, len(found.partitions))

    def topics(self, names: Iterable[str]) -> list[Topic]:
        """For start-up, where a topic that is missing is the user's mistake."""
        topics = []
        for name in names:
            if not (topic := self.find(name)):
                hint = suggestion(name, self.admin.list_topics(timeout=TIMEOUT_S).topics)
                raise Failure(f"topic {name} does not exist on {self.brokers}{hint or '; check --topic'}")
            topics.append(topic)
        return topics

    def current(self, name: str) -> Topic:
        """For later, where a broker that has just started may not know a topic yet."""
        if topic := self.find(name):
            return topic
        raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART, f"topic {name} does not exist"))

    def first_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.earliest(), stable=False)

    def end_offsets(self, partitions: Iterable[Partition], *, stable: bool) -> Offsets:
        """The stable end is where the first open transaction begins; the true end lies after all of them."""
        return self._offsets(partitions, OffsetSpec.latest(), stable=stable)

    def bounds(self, where: Partition, *, stable: bool) -> tuple[int, int]:
        return self.first_offsets([where])[where], self.end_offsets([where], stable=stable)[where]

    def offsets_at(self, partitions: Iterable[Partition], when: str | int) -> Offsets:
        """Where to begin reading: `earliest`, `latest`, or at a time in epoch milliseconds."""
        partitions = list(partitions)
        if when == "earliest":
            return self.first_offsets(partitions)
        ends = self.end_offsets(partitions, stable=True)
        if isinstance(when, str):
            return ends
        found = self._offsets(partitions, OffsetSpec.for_timestamp(max(when, 0)), stable=True, lowest=_NO_SUCH_RECORD)
        return {partition: offset if offset >= 0 else ends[partition] for partition, offset in found.items()}

    def newest_time(self, partitions: Iterable[Partition]) -> int | None:
        """The latest timestamp of any record. Brokers before Kafka 3 cannot say."""
        try:
            found = self._list(partitions, OffsetSpec.max_timestamp(), stable=False)
        except KafkaException:
            return None
        return max((answer.timestamp for answer in found.values() if answer.timestamp > 0), default=None)

    def _offsets(self, partitions: Iterable[Partition], spec: Any, *, stable: bool, lowest: int = 0) -> Offsets:
        """When a request to a partition's leader fails, librdkafka answers -1001 and reports no error."""
        partitions = list(partitions)

        def ask() -> Offsets:
            found = {where: answer.offset for where, answer in self._list(partitions, spec, stable=stable).items()}
            for topic, number in partitions:
                if found.get((topic, number), OFFSET_INVALID) < lowest:
                    cause = f"the leader of {topic} partition {number} did not give its offsets"
                    raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE, cause))
            return found

        try:
            return ask()
        except KafkaException:
            # librdkafka would go on asking a former leader until its cache expires.
            for name in {topic for topic, _ in partitions}:
                self.admin.list_topics(name, TIMEOUT_S)
            return ask()

    def _list(self, partitions: Iterable[Partition], spec: Any, *, stable: bool) -> dict[Partition, Any]:
        if not (wanted := {TopicPartition(*partition): spec for partition in partitions}):
            return {}
        isolation = IsolationLevel.READ_COMMITTED if stable else IsolationLevel.READ_UNCOMMITTED
        futures = self.admin.list_offsets(wanted, isolation_level=isolation, request_timeout=TIMEOUT_S)
        return {(where.topic, where.partition): self.answer(future) for where, future in futures.items()}

    def members(self, group: str) -> set[str]:
        """Not for a process that keeps running: librdkafka can abort if the answer comes after the timeout."""
        future = self.admin.describe_consumer_groups([group], request_timeout=TIMEOUT_S)[group]
        try:
            return {member.member_id for member in self.answer(future).members}
        except KafkaException as exception:
            if error_of(exception).code() == KafkaError.GROUP_ID_NOT_FOUND:
                return set()
            raise
