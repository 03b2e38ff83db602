"""The latest records of every partition, read outside any group."""

from collections import deque
from itertools import chain
from typing import NamedTuple

from confluent_kafka import Consumer, Message

from streameval.config import Config
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster, partitions_of


class Sample(NamedTuple):
    records: list[Message]
    partitions: int


def take(config: Config) -> Sample:
    cluster = Cluster(config)
    records: list[Message] = []
    with cluster.explained("sampling the topic"), cluster.consumer(ours=ranges.SETTINGS) as consumer:
        partitions = partitions_of(cluster.topics(config.topic))
        firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions, stable=True)
        logs = sorted((ranges.Chunk(p, firsts[p], ends[p]) for p in partitions), key=lambda log: log.size)
        # The shortest go first, so that the others can make up for them.
        for done, log in enumerate(logs):
            records += _latest(consumer, log, max((config.sample - len(records)) // (len(logs) - done), 1))
    return Sample(records, len(partitions))


def _latest(consumer: Consumer, log: ranges.Chunk, count: int) -> deque[Message]:
    """Markers and aborted records take up offsets, so it may have to reach further back."""
    found: deque[Message] = deque(maxlen=count)
    reach = 0
    while len(found) < count and reach < log.size:
        reach = min(4 * reach or count, log.size)
        found.clear()
        found.extend(chain.from_iterable(ranges.batches(consumer, log._replace(first_offset=log.end_offset - reach))))
    return found
