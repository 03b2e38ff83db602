"""Compaction deletes an input's records and leaves no trace that a reader could report, so it is named up front."""

import logging
from collections.abc import Iterable
from concurrent.futures import wait

from confluent_kafka.admin import ConfigResource, ResourceType

from streameval.kafka.cluster import Cluster

log = logging.getLogger(__name__)

_PATIENCE_S = 2.0  # Some brokers never answer this request.


def risks(cluster: Cluster, topics: Iterable[str]) -> list[str]:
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


def warn(cluster: Cluster, topics: Iterable[str]) -> None:
    for risk in risks(cluster, topics):
        log.warning("%s", risk)
