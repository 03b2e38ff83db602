"""A sample of the latest records of every partition."""

from collections import deque
from itertools import chain
from typing import NamedTuple

from confluent_kafka import Consumer, Message

from streameval.config.settings import Connection
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster, partitions_of

# The whole sample is decoded at once, so of larger records it has fewer.
_BYTES_PER_RECORD, _USUAL_RECORDS = 4096, 2000


class Sample(NamedTuple):
    records: list[Message]
    partitions: int


def take_sample(connection: Connection, topics: tuple[str, ...], size: int) -> Sample:
    cluster = Cluster(connection)
    records: list[Message] = []
    with cluster.explained("sampling the topic"), cluster.consumer(ours=ranges.SETTINGS) as consumer:
        partitions = partitions_of(cluster.topics(topics))
        firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions, stable=True)
        logs = sorted((ranges.Range(*p, firsts[p], ends[p]) for p in partitions), key=lambda log: log.size)
        room = _BYTES_PER_RECORD * max(size, _USUAL_RECORDS)
        # The shortest go first, so that the others can make up for them.
        for done, log in enumerate(logs):
            if room <= 0:
                return Sample(records, done)
            left = len(logs) - done
            found = _latest(consumer, log, max((size - len(records)) // left, 1), room // left)
            records += found
            room -= sum(map(len, found))
    return Sample(records, len(partitions))


def _latest(consumer: Consumer, log: ranges.Range, count: int, most_bytes: int) -> deque[Message]:
    """Markers and aborted records take up offsets, so it may have to reach further back."""
    found: deque[Message] = deque()
    reach, is_full = 0, False
    while not is_full and len(found) < count and reach < log.size:
        reach, size = min(4 * reach or count, log.size), 0
        found.clear()
        tail = ranges.Range(*log.where, log.next_offset - reach, log.next_offset)
        for record in chain.from_iterable(ranges.batches(consumer, tail)):
            found.append(record)
            size += len(record)
            while len(found) > count or (size > most_bytes and len(found) > 1):
                size -= len(found.popleft())
                is_full = True
    return found
