"""streameval reset"""

import time

from confluent_kafka import KafkaError, KafkaException

from streameval.config import Config
from streameval.errors import Failure, UsageError
from streameval.kafka.cluster import TIMEOUT_S, Cluster
from streameval.kafka.faults import error_of
from streameval.kafka.transactions import write_plainly
from streameval.monitor.restore import salvage, stored_options
from streameval.monitor.store import Store


def main(config: Config) -> None:
    cluster = Cluster(config.connection)
    store = Store(cluster, str(config.group))
    groups = [store.group, store.aggregator_group]
    with cluster.explained(f"resetting group {store.group}"):
        topics = [name for name in (store.delta_topic, store.snapshot_topic) if cluster.find(name)]
        if not topics:
            store.require()
        if any(map(cluster.members, groups)):
            raise Failure(f"group {store.group} is running; stop every replica first (a killed one lingers for 10 s)")
        if config.damaged:
            _discard_damage(store, config)
            return
        what = f"topics {' and '.join(topics)}, and the offsets of group {store.group}"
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
    print(f"deleted {what}")


def _discard_damage(store: Store, config: Config) -> None:
    if not (salvaged := salvage(store, config.with_defaults(stored_options(store)).monitor)):
        raise Failure(f"the snapshot of group {store.group} is not damaged, so there is nothing to discard")
    records, loss = salvaged
    if not config.yes:
        raise UsageError(f"this would give up {loss} for good; add --yes to do it")
    write_plainly(store.cluster, records)
    print(f"gave up {loss}, and kept the rest")
