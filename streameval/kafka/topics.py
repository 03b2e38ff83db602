"""Topics and their settings: those that streameval writes are made or checked, and risky inputs are named."""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import wait
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConfigResource, NewTopic, ResourceType

from streameval.errors import Failure, UsageError
from streameval.kafka.cluster import TIMEOUT_S, Cluster, Topic, partitions_of
from streameval.kafka.faults import error_of, lasting

log = logging.getLogger(__name__)

MESSAGE_LIMIT = 1_000_000  # The producer's default, and just under the broker's.
UNLIMITED = (1 << 63) - 1  # As a floor.


class Needs(NamedTuple):
    cleanup: str
    partitions: int | None = None  # None: any number, and the broker's default when it is made.
    least: tuple[tuple[str, int], ...] = ()  # Settings with a floor; -1, for unlimited, passes.
    made_with: tuple[tuple[str, int | str], ...] = ()


DEAD_LETTERS = Needs("delete")


def ensure(cluster: Cluster, name: str, needs: Needs) -> Topic:
    if not cluster.find(name):
        _create(cluster, name, needs)
    deadline = time.monotonic() + 4 * TIMEOUT_S
    while True:
        try:
            topic = cluster.current(name)
            _check(cluster, topic, needs)
            cluster.first_offsets(partitions_of([topic]))
            return topic
        except KafkaException as exception:  # A new topic takes a moment to reach every broker.
            if time.monotonic() > deadline or lasting(error_of(exception), ""):
                raise
            time.sleep(0.05)


def _create(cluster: Cluster, name: str, needs: Needs) -> None:
    config = {"cleanup.policy": needs.cleanup, "max.message.bytes": 1_048_588, **dict(needs.made_with)}
    new = NewTopic(name, needs.partitions or -1, -1, config={key: str(value) for key, value in config.items()})
    try:
        cluster.answer(cluster.admin.create_topics([new], request_timeout=2 * TIMEOUT_S)[name])
        log.info("created topic %s", name)
    except KafkaException as exception:
        error = error_of(exception)
        if error.code() in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT):
            raise
        if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise lasting(error, f"creating {name}") or Failure(
                f"cannot create topic {name} ({error.str()}); create it yourself with cleanup.policy={needs.cleanup}"
                + (f" and {needs.partitions} partition" if needs.partitions else "")
            ) from None


def settings_of(cluster: Cluster, name: str) -> dict[str, str | None]:
    (future,) = cluster.admin.describe_configs([ConfigResource(ResourceType.TOPIC, name)]).values()
    return {key: entry.value for key, entry in cluster.answer(future).items()}


def _check(cluster: Cluster, topic: Topic, needs: Needs) -> None:
    if needs.partitions not in (None, topic.partition_count):
        raise UsageError(
            f"topic {topic.name} has {topic.partition_count} partitions and must have {needs.partitions}; "
            "delete it and let streameval create it, or use another --group"
        )
    found = settings_of(cluster, topic.name)
    wrong = [] if found["cleanup.policy"] == needs.cleanup else [("cleanup.policy", needs.cleanup)]
    for key, least in (("max.message.bytes", MESSAGE_LIMIT), *needs.least):
        if 0 <= int(found.get(key) or -1) < least:
            wrong.append((key, "-1" if least == UNLIMITED else f"{least} or more"))
    if wrong:
        has = ", ".join(f"{key}={found[key]}" for key, _ in wrong)
        remedy = ", ".join(f"{key}={value}" for key, value in wrong)
        raise UsageError(f"topic {topic.name} has {has}, which would lose data; set {remedy}")


_PATIENCE_S = 2.0  # Some brokers never answer this request.


def compaction_risks(cluster: Cluster, topics: Iterable[str]) -> list[str]:
    """A sentence for each topic that is compacted. A topic whose settings Kafka does not give is passed over."""
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in sorted(set(topics))]
    futures = cluster.admin.describe_configs(resources, request_timeout=_PATIENCE_S)
    wait(futures.values(), _PATIENCE_S)
    found = []
    for resource, future in futures.items():
        settings = future.result() if future.done() and not future.exception() else {}
        if "cleanup.policy" in settings and "compact" in (settings["cleanup.policy"].value or ""):
            found.append(
                f"Topic {resource.name} is compacted: Kafka deletes a record once a later one has its key. Records "
                "deleted before they are read are neither counted nor reported as lost. Unless each key is used once, "
                "set cleanup.policy=delete, or a min.compaction.lag.ms longer than any outage or replay."
            )
    return found


def warn_of_compaction(cluster: Cluster, topics: Iterable[str]) -> None:
    for risk in compaction_risks(cluster, topics):
        log.warning("%s", risk)
