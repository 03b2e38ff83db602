"""Where a consumer should begin, and how far it has got."""

import logging

from confluent_kafka import Consumer

from streameval.kafka.cluster import Cluster, Offsets, as_offsets, as_positions

log = logging.getLogger(__name__)


def within_log(cluster: Cluster, wanted: Offsets) -> Offsets:
    """The nearest offsets that exist. The caller's ledger reports those that are skipped as lost."""
    firsts, ends = cluster.first_offsets(wanted), cluster.end_offsets(wanted, stable=False)
    for partition, offset in wanted.items():
        if offset > (end := ends[partition]):
            log.warning("%s partition %d has lost its end: it stops at %d, before %d", *partition, end, offset)
    return {partition: min(max(offset, firsts[partition]), ends[partition]) for partition, offset in wanted.items()}


def positions(consumer: Consumer, starts: Offsets) -> Offsets:
    """Past all that `consume` has returned, and past the transaction markers after it."""
    found = as_offsets(consumer.position(as_positions(starts)))
    return {partition: max(found.get(partition, start), start) for partition, start in starts.items()}
