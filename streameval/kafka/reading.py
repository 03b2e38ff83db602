"""Reading records: where to begin, how far a consumer has got, and reading one of our own topics to its end."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from streameval.clock import Timer
from streameval.kafka.client_settings import Settings
from streameval.kafka.cluster import Cluster, Offsets, as_offsets, as_positions
from streameval.kafka.consumers import offset_of

log = logging.getLogger(__name__)

BATCH_SIZE = 10_000

# Longer than a dead producer's open transaction can hold a reader up.
_PATIENCE_S = 90
_IDLE_AFTER_S = 3

# What we write does not grow as it is fetched, so fetches can be large.
_OWN_TOPIC = {"enable.partition.eof": True, "fetch.wait.max.ms": 10, "fetch.max.bytes": 4 << 20}


def patience_s(flush: Timer) -> float:
    """How long to wait for a batch to fill."""
    return min(max(flush.remaining_s, 0.005), 1)


def long_poll(flush_ms: int) -> Settings:
    """For a consumer that is often idle. The broker answers as soon as there is a record, so only a seek waits."""
    return {"fetch.wait.max.ms": min(max(2 * flush_ms, 500), 2000)}


class Idling:
    """The client wakes five times a second while it waits. So a consumer that has long had nothing sleeps instead."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop, self._active_s = stop, time.monotonic()

    def note_activity(self) -> None:
        self._active_s = time.monotonic()

    def left_of(self, patience_s: float) -> float:
        """How long the client is to wait: all of this, or no time at all once it has been slept here."""
        if time.monotonic() - self._active_s < _IDLE_AFTER_S:
            return patience_s
        self._stop.wait(patience_s)
        return 0


def raise_errors(messages: Sequence[Message]) -> None:
    """For what `consume` has returned, where an error comes alone."""
    if messages and (error := messages[0].error()):
        raise KafkaException(error)


def read_to_end(
    cluster: Cluster, topic: str, first_offset: int, end_offset: int, partition: int = 0
) -> Iterator[Message]:
    """Until nothing stable is left to read and `end_offset` is passed. It never stops mid-transaction.

    Transaction markers and compaction leave holes among the offsets, so no one offset is waited for.
    """
    if first_offset >= end_offset:
        return
    with cluster.consumer(ours=_OWN_TOPIC) as consumer:
        consumer.assign([TopicPartition(topic, partition, first_offset)])
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            if (message := consumer.poll(1)) is None:
                continue
            if not (error := message.error()):
                deadline = time.monotonic() + _PATIENCE_S
                yield message
            elif error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            elif offset_of(message) >= end_offset:
                return
    cause = f"{topic} gave nothing for {_PATIENCE_S} s; if Kafka is up, see hanging transactions in docs/operations.md"
    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, cause))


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
