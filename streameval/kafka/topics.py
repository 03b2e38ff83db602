"""Topics and their settings: those that streameval writes are made or checked, and risky inputs are named."""

import logging
import time
from collections.abc import Iterable, Mapping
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
    made_with: tuple[tuple[str, int | str], ...] = ()  # As far as the cluster allows them.


DEAD_LETTERS = Needs("delete")


def ensure(cluster: Cluster, name: str, needs: Needs) -> Topic:
    if not cluster.find(name):
        _create(cluster, name, needs)
    deadline = time.monotonic() + 4 * TIMEOUT_S
    while True:
        try:
            topic = cluster.current(name)
            cluster.first_offsets(partitions_of([topic]))
            _check(cluster, topic, needs)
            return topic
        except KafkaException as exception:  # A new topic takes a moment to reach every broker.
            if time.monotonic() > deadline or lasting(error_of(exception), ""):
                raise
            time.sleep(0.05)


def _create(cluster: Cluster, name: str, needs: Needs) -> None:
    """Managed services forbid some settings. The topic is made without those, and `_check` says if it will do."""

    def refusal(settings: Mapping[str, int | str], *, trial: bool = False) -> KafkaError | None:
        config = {"cleanup.policy": needs.cleanup, **{key: str(value) for key, value in settings.items()}}
        new = NewTopic(name, needs.partitions or -1, -1, config=config)
        try:
            cluster.answer(cluster.admin.create_topics([new], validate_only=trial, request_timeout=2 * TIMEOUT_S)[name])
        except KafkaException as exception:
            error = error_of(exception)
            if error.code() in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT):
                raise
            if failure := lasting(error, f"creating {name}"):
                raise failure from None
            return None if error.code() == KafkaError.TOPIC_ALREADY_EXISTS else error
        return None

    wanted = allowed = {"max.message.bytes": 1_048_588, **dict(needs.made_with)}
    if refusal(wanted):
        allowed = {key: value for key, value in wanted.items() if not refusal({key: value}, trial=True)}
        if error := refusal(allowed):
            raise Failure(
                f"cannot create topic {name} ({error.str()}); create it yourself with cleanup.policy={needs.cleanup}"
                + (f" and {needs.partitions} partition" if needs.partitions else "")
            )
    forbidden = ", ".join(f"{key}={value}" for key, value in wanted.items() if key not in allowed)
    log.info("created topic %s%s", name, forbidden and f" without {forbidden}, which this cluster does not allow")


def settings_of(cluster: Cluster, name: str, patience_s: float = TIMEOUT_S) -> dict[str, str]:
    """Those that Kafka gives. Some services hide some of them, refuse the request or never answer it."""
    deadline = time.monotonic() + patience_s
    while (left_s := deadline - time.monotonic()) > 0:
        resource = ConfigResource(ResourceType.TOPIC, name)
        try:
            found = cluster.answer(cluster.admin.describe_configs([resource], request_timeout=left_s)[resource])
            return {key: entry.value for key, entry in found.items() if entry.value is not None}
        except KafkaException as exception:
            if lasting(error_of(exception), ""):
                break
            time.sleep(0.1)  # A new topic takes a moment to reach every broker.
    return {}


def _check(cluster: Cluster, topic: Topic, needs: Needs) -> None:
    if needs.partitions not in (None, topic.partition_count):
        raise UsageError(
            f"topic {topic.name} has {topic.partition_count} partitions and must have {needs.partitions}; "
            "delete it and let streameval create it, or use another --group"
        )
    found = settings_of(cluster, topic.name)
    if not found:
        wanted = [f"cleanup.policy={needs.cleanup}", *(f"{key}={_floor(least)}" for key, least in needs.least)]
        log.warning("Kafka does not give the settings of topic %s; see that it has %s", topic.name, ", ".join(wanted))
    wrong = [] if found.get("cleanup.policy") in (None, needs.cleanup) else [("cleanup.policy", needs.cleanup)]
    for key, least in (("max.message.bytes", MESSAGE_LIMIT), *needs.least):
        if 0 <= int(found.get(key) or -1) < least:
            wrong.append((key, _floor(least)))
    if wrong:
        has = ", ".join(f"{key}={found[key]}" for key, _ in wrong)
        remedy = ", ".join(f"{key}={value}" for key, value in wrong)
        raise UsageError(f"topic {topic.name} has {has}, which would lose data; set {remedy}")


def _floor(least: int) -> str:
    return "-1" if least == UNLIMITED else f"{least} or more"


def compaction_risks(cluster: Cluster, topics: Iterable[str]) -> list[str]:
    """A sentence for each topic that is compacted. A topic whose settings Kafka does not give is passed over."""
    return [
        f"Topic {name} is compacted: Kafka deletes a record once a later one has its key. Records "
        "deleted before they are read are neither counted nor reported as lost. Unless each key is used once, "
        "set cleanup.policy=delete, or a min.compaction.lag.ms longer than any outage or replay."
        for name in sorted(set(topics))
        if "compact" in settings_of(cluster, name, patience_s=2).get("cleanup.policy", "")
    ]


def warn_of_compaction(cluster: Cluster, topics: Iterable[str]) -> None:
    for risk in compaction_risks(cluster, topics):
        log.warning("%s", risk)
