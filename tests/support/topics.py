"""Small helpers for tests on a real broker. `brokers` is a bootstrap string or a dict of client settings."""

import itertools
import json
import random
import socket
import time
import uuid
from dataclasses import dataclass
from urllib.request import ProxyHandler, build_opener

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

TIMEOUT_S = 60
DIRECT = build_opener(ProxyHandler({}))  # opens loopback URLs even where a proxy is configured
# Below the ephemeral range, so that no outgoing connection takes the port of a server that is restarting.
_PORTS = itertools.cycle(random.SystemRandom().sample(range(20_000, 32_000), 12_000))


@dataclass
class Record:
    """A value with more than the defaults. Whatever is None here is left to `produce`."""

    value: dict | bytes | None
    partition: int | None = None
    key: str | bytes | None = None
    headers: dict | list | None = None
    timestamp_ms: int | None = None


def unique(prefix="test"):
    """A topic or group name that no other test uses."""
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def free_port():
    """A loopback port that nothing listens on, and that this process has not handed out lately."""
    for port in itertools.islice(_PORTS, 1000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise RuntimeError("no free port on 127.0.0.1")


def wait_for(check, timeout=TIMEOUT_S, *, interval=0.1, retry_on=(AssertionError, OSError)):
    """Call `check` until it passes, and return its result.

    It passes by returning something true. A function that asserts should end with `return True`.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        error = None
        try:
            if value := check():
                return value
        except retry_on as raised:
            error = raised
        if time.monotonic() > deadline:
            last = f"{type(error).__name__}: {error}" if error else f"the last value was {value!r}"
            raise AssertionError(f"gave up waiting after {timeout} s; {last}") from error
        time.sleep(interval)


def client_config(brokers):
    return {"log_level": 4, **({"bootstrap.servers": brokers} if isinstance(brokers, str) else brokers)}


def create_topic(brokers, partitions=1, config=None, *, name=None):
    """Create a topic with the broker's default replication; return its name once every partition serves."""
    name = name or unique()
    admin = AdminClient(client_config(brokers))
    settings = {key: str(value) for key, value in (config or {}).items()}
    admin.create_topics([NewTopic(name, partitions, -1, config=settings)])[name].result(TIMEOUT_S)
    wait_for(
        lambda: len(end_offsets(brokers, name)) == partitions,
        interval=0.02,
        retry_on=(KeyError, KafkaException),
    )
    return name


def end_offsets(brokers, topic):
    """The high watermark of each partition, by partition number."""
    admin = AdminClient(client_config(brokers))
    # Asking for the one topic could create it.
    partitions = admin.list_topics(timeout=TIMEOUT_S).topics[topic].partitions
    ends = admin.list_offsets(
        {TopicPartition(topic, partition): OffsetSpec.latest() for partition in partitions},
        isolation_level=IsolationLevel.READ_UNCOMMITTED,
    )
    return {where.partition: end.result(TIMEOUT_S).offset for where, end in ends.items()}


def produce(brokers, topic, records, *, config=None, **defaults):
    """Write records and wait for the broker's acknowledgement of each.

    A record is a dict (sent as JSON), bytes, None or a `Record`. `defaults` are fields of `Record` for all of
    them. Records with neither partition nor key go round the partitions in turn.
    """
    producer = Producer({**client_config(brokers), "enable.idempotence": True, **(config or {})})
    partitions = itertools.cycle(sorted(producer.list_topics(topic, TIMEOUT_S).topics[topic].partitions))
    outcomes = []
    for record in records:
        given = vars(record) if isinstance(record, Record) else {"value": record}
        record = Record(**{"value": None, **defaults, **{k: v for k, v in given.items() if v is not None}})
        if record.partition is None:
            record.partition = next(partitions, -1) if record.key is None else -1
        if len(producer) >= 50_000:
            producer.flush(TIMEOUT_S)
        producer.produce(
            topic,
            json.dumps(record.value).encode() if isinstance(record.value, dict) else record.value,
            record.key,
            partition=record.partition,
            timestamp=record.timestamp_ms or 0,
            headers=record.headers,
            on_delivery=lambda error, _: outcomes.append(error),
        )
    assert producer.flush(TIMEOUT_S) == 0, f"records for {topic} were not delivered in {TIMEOUT_S} s"
    if error := next(filter(None, outcomes), None):
        raise KafkaException(error)


def read_all(brokers, topic):
    """Every committed message now in the topic, by partition and offset."""
    unread = set(end_offsets(brokers, topic))
    consumer = Consumer(
        {
            **client_config(brokers),
            "group.id": unique("reader"),
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 10,
        }
    )
    messages = []
    try:
        consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
        while unread:
            message = consumer.poll(TIMEOUT_S)
            assert message is not None, f"partitions {unread} of {topic} gave nothing for {TIMEOUT_S} s"
            if not message.error():
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
            else:
                raise KafkaException(message.error())
    finally:
        consumer.close()
    return sorted(messages, key=lambda message: (message.partition(), message.offset()))


def alter_topic(brokers, topic, config):
    """Change topic settings (None restores a default), and return the change that would undo it."""
    admin = AdminClient(client_config(brokers))

    def overrides():
        (described,) = admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
        entries = described.result(TIMEOUT_S)
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        return {key: entries[key].value if entries[key].source == own else None for key in config}

    before = overrides()
    wanted = {key: None if value is None else str(value) for key, value in config.items()}
    changes = [
        ConfigEntry(
            key,
            value,
            incremental_operation=AlterConfigOpType.DELETE if value is None else AlterConfigOpType.SET,
        )
        for key, value in wanted.items()
    ]
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=changes)
    admin.incremental_alter_configs([resource])[resource].result(TIMEOUT_S)
    wait_for(lambda: (now := overrides()) == wanted or now != before)  # the broker may respell a value
    return before


def compact(brokers, topic, timeout=TIMEOUT_S):
    """Have the broker's log cleaner compact all that is now in a topic; return how many records it removed.

    Only an append closes a segment, so this writes tombstones for the key "compaction-probe", and the last
    of them stays. The topic's settings are put back afterwards. An open transaction holds the cleaner up.
    """
    key = b"compaction-probe"

    def probe(partitions):
        produce(brokers, topic, [Record(None, partition, key) for partition in partitions])

    def held(limits):
        return [m for m in read_all(brokers, topic) if m.offset() < limits[m.partition()]]

    def cleaned():
        # The cleaner has passed everything before the first probe once that probe has gone.
        probe(ends)
        return not any(m.key() == key for m in held(ends))

    eager = {"segment.ms": 50, "min.cleanable.dirty.ratio": 0.0, "min.compaction.lag.ms": 0}
    ends = first_ends = end_offsets(brokers, topic)
    before = sum(m.key() != key for m in held(first_ends))
    undo = alter_topic(brokers, topic, eager)
    probe(ends)
    ends = end_offsets(brokers, topic)
    try:
        wait_for(cleaned, timeout, interval=0.2)
    finally:
        alter_topic(brokers, topic, undo)
    return before - len(held(first_ends))
