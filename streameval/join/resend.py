"""Routing a shard's events again from the inputs, after the routed topic has lost some of them.

It needs no transaction: the shard leaves out the events that it then gets twice.
"""

import logging
from collections.abc import Iterator

from confluent_kafka import Message

from streameval.join.formats import Parcel, Positions
from streameval.join.inputs import LabelReader, PredictionReader
from streameval.join.matching import MOST_AHEAD_MS
from streameval.join.router import sealed, shard_of
from streameval.join.site import Site
from streameval.kafka.cluster import Partition
from streameval.kafka.reading import BATCH_SIZE, read_to_end
from streameval.kafka.transactions import Outgoing, write_plainly

log = logging.getLogger(__name__)

_BATCH_BYTES = 4 << 20


def resend(site: Site, shard: int, positions: Positions) -> bool:
    """All that has been routed beyond `positions`, which the shard had before the loss. False if some is gone."""
    config, shards, whole = site.config, site.routed.partition_count, True
    predictions, labels = (
        PredictionReader(config.input, str(config.id)),
        LabelReader(config.label_input, config.label_id or str(config.id)),
    )
    ledger = site.read_ledger()
    ends = {partition: end for partition, end in ledger.offsets.items() if partition[0] in site.inputs}
    for (topic, number), first in site.cluster.first_offsets(ends).items():
        position = positions.get(topic, {}).get(number)
        start = max(position.next_offset if position else 0, ledger.starts.get((topic, number), 0))
        whole &= start >= min(first, ends[topic, number])
        for records in _batches(site, (topic, number), max(start, first), ends[topic, number]):
            now_ms, parcel = site.clock.now_ms(), Parcel()
            if topic in config.topic:
                found, _ = predictions.read(records, now_ms + MOST_AHEAD_MS)
                parcel.predictions = [event for event in found if shard_of(event[0], shards) == shard]
            if topic in config.label_topic:
                parcel.labels = [event for event in labels.read(records)[0] if shard_of(event[0], shards) == shard]
            write_plainly(
                site.cluster, [Outgoing(site.routed.name, None, v, None, shard, now_ms) for v in sealed(parcel)]
            )
    log.info("routed the latest events of shard %d again from the inputs", shard)
    return whole


def _batches(site: Site, partition: Partition, start: int, end: int) -> Iterator[list[Message]]:
    batch, size = [], 0
    for message in read_to_end(site.cluster, partition[0], start, end, partition[1]):
        if (message.offset() or 0) >= end:
            break
        batch.append(message)
        size += len(message)
        if len(batch) >= BATCH_SIZE or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
