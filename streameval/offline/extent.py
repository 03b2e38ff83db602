"""Which offsets of a topic can hold the wanted event times, and from which time on Kafka still holds every event."""

import logging
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, KafkaException
from confluent_kafka.admin import ConfigResource, ResourceType

from streameval.config import Config
from streameval.core.arrays import Ints
from streameval.core.schedule import EVER
from streameval.events.reader import Reader
from streameval.events.rules import FUTURE_ALLOWANCE_MS
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster, partitions_of
from streameval.kafka.ranges import Chunk

log = logging.getLogger(__name__)

_SAMPLE_OFFSETS = 2000


class Extent(NamedTuple):
    chunks: list[Chunk]
    whole_from_ms: int  # Events before this may have been deleted.


def survey(cluster: Cluster, config: Config, from_ms: int, now_ms: int) -> Extent:
    """It reads to the end of the topic, since an event can be written any time after it happened."""
    partitions = partitions_of(cluster.topics(config.topic))
    true_ends = cluster.end_offsets(partitions, stable=False)
    firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions, stable=True)
    if held := sum(max(true_ends[partition] - ends[partition], 0) for partition in partitions):
        log.warning("the last %s offsets wait behind an open transaction, and are left out", f"{held:,}")
    starts = cluster.offsets_at(partitions, "earliest" if from_ms <= 0 else from_ms - FUTURE_ALLOWANCE_MS)
    whole_from_ms, reader = EVER.start_ms, Reader(config)
    with cluster.consumer(ours=ranges.SETTINGS) as consumer:
        for partition in partitions:
            first, start = firsts[partition], starts[partition]
            if start > first:
                # Kafka's own times chose the start. Trust them only if the records passed over really are earlier.
                passed = _times(consumer, reader, Chunk(partition, max(start - _SAMPLE_OFFSETS, first), start), now_ms)
                if not (passed >= from_ms).any():
                    continue
            starts[partition] = first
            if first > 0:
                oldest = Chunk(partition, first, min(first + _SAMPLE_OFFSETS, ends[partition]))
                times_ms = _times(consumer, reader, oldest, now_ms)
                lost_ms = _latest_lost(times_ms) if len(times_ms) else _expired_before(cluster, partition[0], now_ms)
                whole_from_ms = max(whole_from_ms, lost_ms + 1)
    return Extent(ranges.chunks(starts, ends), whole_from_ms)


def _times(consumer: Consumer, reader: Reader, chunk: Chunk, now_ms: int) -> Ints:
    found = [reader.read(records, now_ms)[0].times_ms for records in ranges.batches(consumer, chunk)]
    return np.concatenate([np.empty(0, np.int64), *(times_ms for times_ms in found if times_ms is not None)])


def _latest_lost(times_ms: Ints) -> int:
    """Judged by the oldest records that are left: the deleted ones were as far out of order as these."""
    disorder_ms = (np.maximum.accumulate(times_ms) - times_ms).max()
    return int(min(times_ms[0] + disorder_ms, times_ms.max()))


def _expired_before(cluster: Cluster, topic: str, now_ms: int) -> int:
    """For a partition with no event left to judge by."""
    (future,) = cluster.admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
    try:
        retention_ms = int(cluster.answer(future)["retention.ms"].value)
    except KafkaException:
        retention_ms = -1
    return now_ms - max(retention_ms, 0)
