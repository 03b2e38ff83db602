"""librdkafka settings: ours, the user's on top, and those that the user may not change."""

from typing import Any

from streameval.config.settings import Connection
from streameval.config.sources import client_settings
from streameval.errors import UsageError
from streameval.kafka import aws_iam

Settings = dict[str, Any]

# A change to any of these would break exactly-once counting.
RESERVED = frozenset({
    "group.id", "group.instance.id", "group.protocol", "group.remote.assignor", "partition.assignment.strategy",
    "enable.auto.commit", "auto.commit.enable", "auto.offset.reset", "enable.partition.eof", "isolation.level",
    "transactional.id", "enable.idempotence", "acks", "request.required.acks", "allow.auto.create.topics",
})  # fmt: skip

COMMON: Settings = {
    "client.id": "streameval",
    # Faults are reported in our own words, once. Only fatal ones pass level 0, and those go to a queue.
    "log_level": 0,
    "log.queue": True,
    "allow.auto.create.topics": False,
    "reconnect.backoff.max.ms": 2000,
    "topic.metadata.refresh.interval.ms": 10_000,  # So soon are added partitions noticed.
    "socket.nagle.disable": True,
}

CONSUMER: Settings = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",  # A silent reset would hide a gap, or count events again.
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    # A short queue stays in the processor's cache, but must be refilled promptly.
    "queued.min.messages": 30_000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 5,
    # A response is decompressed whole, and can grow a thousandfold. A larger record batch still comes, by itself.
    "fetch.max.bytes": 64 << 10,
}

PRODUCER: Settings = {"enable.idempotence": True, "linger.ms": 5}


def user_settings(connection: Connection) -> Settings:
    settings: Settings = client_settings(connection.kafka, connection.kafka_file, "--kafka-file")
    for key in settings:
        if key.removeprefix("topic.") in RESERVED:
            raise UsageError(f"--kafka {key} cannot be set: exact counting depends on it; leave it out")
        if key.endswith("_cb") or key in ("logger", "on_commit", "on_delivery", "default.topic.config"):
            raise UsageError(
                f"--kafka {key} cannot be set: it takes a Python object; to sign in with a token, set "
                f"sasl.mechanism={aws_iam.MECHANISM} or sasl.oauthbearer.method=oidc"
            )
    if "debug" in settings:
        settings = {"log_level": 7, "log.queue": False} | settings
    return aws_iam.with_login({"bootstrap.servers": connection.brokers, **settings})
