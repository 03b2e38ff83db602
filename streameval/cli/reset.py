"""streameval reset"""

import logging
import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException

from streameval.cli import joining
from streameval.config import Config
from streameval.errors import Failure, UsageError
from streameval.join.health import SkippedRecords
from streameval.join.topics import TopicNames, read_ledger
from streameval.kafka.cluster import TIMEOUT_S, Cluster
from streameval.kafka.faults import error_of
from streameval.kafka.transactions import write_plainly
from streameval.monitor.restore import salvage, stored_options
from streameval.monitor.store import Store

log = logging.getLogger(__name__)


class _Owned(NamedTuple):
    """What a monitor or a join has in Kafka."""

    name: str
    topics: list[str]
    groups: list[str]
    kept: str = ""  # A remark on what is not deleted.


def main(config: Config) -> None:
    cluster = Cluster(config.connection)
    store = Store(cluster, str(config.group))
    with cluster.explained(f"resetting group {store.group}"):
        found = [_of_monitor(store)]
        if not (config.keep_join or config.damaged):
            found.append(_of_join(cluster, config))
        if not (found := [owned for owned in found if owned.topics]):
            store.require()
        for owned in found:
            if any(map(cluster.members, owned.groups)):
                raise Failure(f"{owned.name} is running; stop every replica first (a killed one lingers for 10 s)")
        if config.damaged:
            _discard_damage(store, config)
            return
        topics = [name for owned in found for name in owned.topics]
        groups = [name for owned in found for name in owned.groups]
        what = f"topics {', '.join(topics)}, and the offsets of {' and '.join(owned.name for owned in found)}"
        if not config.yes:
            raise UsageError(f"this would delete {what} for good; add --yes to do it")
        # Offsets first: with only the topics gone, the group would begin in the middle of its input.
        for future in cluster.admin.delete_consumer_groups(groups, request_timeout=TIMEOUT_S).values():
            try:
                cluster.answer(future)
            except KafkaException as exception:
                if error_of(exception).code() != KafkaError.GROUP_ID_NOT_FOUND:
                    raise
        for future in cluster.admin.delete_topics(topics, request_timeout=2 * TIMEOUT_S).values():
            cluster.answer(future)
        deadline = time.monotonic() + TIMEOUT_S
        while any(map(cluster.find, topics)) and time.monotonic() < deadline:
            time.sleep(0.05)
    print(f"deleted {what}{''.join(owned.kept for owned in found)}")


def _of_monitor(store: Store) -> _Owned:
    topics = [
        name for name in (store.delta_topic, store.snapshot_topic, store.history.name) if store.cluster.find(name)
    ]
    return _Owned(f"group {store.group}", topics, [store.group, store.aggregator_group])


def _of_join(cluster: Cluster, config: Config) -> _Owned:
    """Its output topic is its own only under the default name: others may rely on one that the user has named."""
    group = joining.join_group(config)
    names, kept = TopicNames.of(group), ""
    try:
        topics = [name for name in names if cluster.find(name)]
    except Failure as denied:  # Its ACLs may name only the monitor's topics.
        log.warning("cannot tell whether there is a join to reset: %s", denied)
        topics = []
    ledger = read_ledger(cluster, names.ledger, SkippedRecords(), stable=True) if names.ledger in topics else None
    source = ledger.source if ledger else None
    for output in filter(cluster.find, source.mapping["output_topic"] if source else ()):
        if output == joining.own_output_topic(config):
            topics.append(output)
        else:
            kept = f"; kept its output topic {output}: delete that too, or give the new join another --output-topic"
    return _Owned(f"join {group}", topics, [f"{group}-join-router", f"{group}-join-matcher"], kept)


def _discard_damage(store: Store, config: Config) -> None:
    if not (salvaged := salvage(store, config.with_defaults(stored_options(store)).monitor)):
        raise Failure(f"the snapshot of group {store.group} is not damaged, so there is nothing to discard")
    records, loss = salvaged
    if not config.yes:
        raise UsageError(f"this would give up {loss} for good; add --yes to do it")
    write_plainly(store.cluster, records)
    print(f"gave up {loss}, and kept the rest")
