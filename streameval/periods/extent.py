"""Which offsets of a topic can hold the wanted event times, and from which time on Kafka still holds every event."""

import logging
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, Message

from streameval.config.settings import Input
from streameval.core.arrays import Ints
from streameval.core.batch import Batch
from streameval.core.windows.schedule import EVER, Span
from streameval.events.decoding import RegistryDown
from streameval.events.reader import Reader
from streameval.events.reasons import Rejects
from streameval.events.rules import EARLIEST_WRITTEN_MS, FUTURE_ALLOWANCE_MS
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster, partitions_of
from streameval.kafka.ranges import Range
from streameval.kafka.topics import settings_of

log = logging.getLogger(__name__)

RANGE_EVENTS = 250_000
_SAMPLE_OFFSETS = 2000
_FEW_OFFSETS = 100
_REGISTRY_PATIENCE_S = 60


class Extent(NamedTuple):
    ranges: list[Range]
    range_size: int  # The offsets in a full one.
    complete: Span  # Earlier events may have been deleted, and later ones may not be readable yet.

    @property
    def offsets(self) -> int:
        return sum(range_.size for range_ in self.ranges)


def survey(cluster: Cluster, input_: Input, from_ms: int, now_ms: int) -> Extent:
    """It reads to the end of the topic, since an event can be written any time after it happened."""
    partitions = partitions_of(cluster.topics(input_.topic))
    true_ends = cluster.end_offsets(partitions, stable=False)
    firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions, stable=True)
    if held := sum(max(true_ends[partition] - ends[partition], 0) for partition in partitions):
        log.warning("the last %s offsets wait behind an open transaction, and are left out", f"{held:,}")
    starts = cluster.offsets_at(partitions, "earliest" if from_ms <= 0 else from_ms - FUTURE_ALLOWANCE_MS)
    whole_from_ms, reader = EVER.start_ms, Reader(input_)
    with cluster.consumer(ours=ranges.SETTINGS) as consumer:
        for partition in partitions:
            first, start = firsts[partition], starts[partition]
            if start > first:
                # Kafka's timestamps chose the start, but some producers give them in the wrong unit.
                passed = _times(consumer, reader, Range(*partition, max(start - _SAMPLE_OFFSETS, first), start))
                if not any((times_ms >= from_ms).any() for times_ms in passed):
                    continue
            starts[partition] = first
            if first > 0:
                oldest = Range(*partition, first, min(first + _SAMPLE_OFFSETS, ends[partition]))
                times_ms = _first_times(consumer, reader, oldest)
                lost_ms = _latest_lost(times_ms) if len(times_ms) else _expired_before(cluster, partition[0], now_ms)
                whole_from_ms = max(whole_from_ms, lost_ms + 1)
        # A range's counts wait in memory, so records that each hold many events get shorter ranges.
        heads = ranges.split(starts, {p: min(starts[p] + _FEW_OFFSETS, ends[p]) for p in partitions}, RANGE_EVENTS)
        records = next(ranges.batches(consumer, heads[0]), []) if heads else []
        per_record = max(len(read_patiently(reader, records)[0]) // len(records), 1) if records else 1
    size = max(RANGE_EVENTS // per_record, _FEW_OFFSETS)
    waiting = [Range(*p, ends[p], ends[p] + 1) for p in partitions if ends[p] < true_ends[p]]
    whole_until_ms = min([now_ms, *_uncommitted_times(cluster, waiting)])
    return Extent(ranges.split(starts, ends, size), size, Span(whole_from_ms, whole_until_ms))


def _uncommitted_times(cluster: Cluster, waiting: list[Range]) -> list[int]:
    if not waiting:
        return []
    with cluster.consumer(ours=ranges.SETTINGS | {"isolation.level": "read_uncommitted"}) as consumer:
        return [time_ms for range_ in waiting for time_ms in record_times(consumer, range_)]


def record_times(consumer: Consumer, range_: Range) -> list[int]:
    found = [record.timestamp()[1] for records in ranges.batches(consumer, range_) for record in records]
    return [time_ms for time_ms in found if time_ms >= EARLIEST_WRITTEN_MS]


def read_patiently(reader: Reader, records: Sequence[Message]) -> tuple[Batch, Rejects]:
    """Rides out a short outage of the schema registry."""
    try:
        return reader.read(records)
    except RegistryDown as down:
        log.warning("waiting up to %s s: %s", _REGISTRY_PATIENCE_S, down)
        timer = threading.Timer(_REGISTRY_PATIENCE_S, (given_up := threading.Event()).set)
        timer.daemon = True
        timer.start()
        down.wait(given_up)
        return reader.read(records)


def _times(consumer: Consumer, reader: Reader, range_: Range) -> Iterator[Ints]:
    for records in ranges.batches(consumer, range_):
        if (times_ms := read_patiently(reader, records)[0].times_ms) is not None:
            yield times_ms


def _first_times(consumer: Consumer, reader: Reader, range_: Range) -> Ints:
    """Of the range's first events or, if --where or rejects leave none, of its records."""
    found = np.empty(0, np.int64)
    for times_ms in _times(consumer, reader, range_):
        if len(found := np.concatenate([found, times_ms])) > RANGE_EVENTS:
            break
    return found if len(found) else np.array(record_times(consumer, range_), np.int64)


def _latest_lost(times_ms: Ints) -> int:
    """Judged by the oldest records that are left: the deleted ones were as far out of order as these."""
    behind_ms = np.maximum.accumulate(times_ms) - times_ms
    # The very first may be a late one. A few late events, however, do not make the deleted ones any newer.
    front_ms = times_ms[: 16 if behind_ms.any() else 1].max()
    return int(min(front_ms + np.quantile(behind_ms, 0.75, method="higher"), times_ms.max()))


def _expired_before(cluster: Cluster, topic: str, now_ms: int) -> int:
    """For a partition with no record left to judge by. Without a time limit, any event so far may be gone."""
    return now_ms - max(int(settings_of(cluster, topic).get("retention.ms", -1)), 0)
