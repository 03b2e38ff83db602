"""The history topic: finding its root, and reading values by their addresses."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from streameval.errors import Failure, Unreadable
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from streameval.kafka.consumers import offset_of
from streameval.kafka.reading import read_to_end
from streameval.monitor.history.formats import ROOT_KEY, Address
from streameval.units import DAY, HOUR

Read = Callable[[Address], bytes]

_NEEDS = topics.Needs(
    "compact",
    partitions=1,
    made_with=(("segment.bytes", 64 << 20), ("segment.ms", DAY), ("delete.retention.ms", HOUR)),
)
_FOR_SEEKING = {
    # Addresses come only from what is committed, so there is no need to wait behind an open transaction.
    "isolation.level": "read_uncommitted",
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 1,  # A seek waits for the fetch that is under way.
    "queued.max.messages.kbytes": 1024,
}
_PATIENCE_S = 20
_NEAR = 3  # Reading past so many records is quicker than a seek.


class HistoryTopic:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster, self.name = cluster, name

    def create(self) -> None:
        topics.ensure(self._cluster, self.name, _NEEDS)

    def identity(self) -> tuple[str, int]:
        """Its ID and its end. It is made again if it has been deleted."""
        if not self._cluster.find(self.name):
            with suppress(Failure):  # A broker that has just started may only not know it yet.
                self.create()
        where = (self.name, 0)
        return self._cluster.current(self.name).id, self._cluster.end_offsets([where], stable=False)[where]

    def root(self, *, stable: bool) -> bytes | None:
        """It ends each transaction, so look from the end, further back each time."""
        # The aggregator has made the topic, and must not take a broker that does not know it yet for an empty one.
        if not (self._cluster.find if stable else self._cluster.current)(self.name):
            return None
        (first, end), reach = self._bounds(stable=stable), 2
        while True:
            messages = read_to_end(self._cluster, self.name, max(end - reach, first), end)
            if roots := [message.value() for message in messages if message.key() == ROOT_KEY]:
                return roots[-1]
            if end - reach <= first:
                return None
            reach *= 8

    def scan(self, first_offset: int, end_offset: int) -> Iterator[tuple[int, bytes, int]]:
        """The offset, key and size of each record that has a value, from the first offset to the end or beyond."""
        first, end = self._bounds(stable=True)
        for message in read_to_end(self._cluster, self.name, max(first, first_offset), min(end, end_offset)):
            if message.value() is not None:
                yield offset_of(message), message.key() or b"", len(message)

    @contextmanager
    def reading(self, *, nonstop: bool = False) -> Iterator[Read]:
        """A function that gives the value at an address. It connects when it is first called.

        If it will be called `nonstop`, seeks are twice as quick; but the client then spins whenever it is not called.
        """
        settings = _FOR_SEEKING | {"fetch.queue.backoff.ms": 0 if nonstop else 1}
        with ExitStack() as stack:
            seekers: list[_Seeker] = []

            def read(address: Address) -> bytes:
                if not seekers:
                    self._cluster.current(self.name)
                    consumer = stack.enter_context(self._cluster.consumer(ours=settings))
                    seekers.append(_Seeker(consumer, self.name, range(*self._bounds(stable=False))))
                return b"".join(map(seekers[0].value, address.offsets, address.record_keys, strict=False))

            yield read

    def _bounds(self, *, stable: bool) -> tuple[int, int]:
        return self._cluster.bounds((self.name, 0), stable=stable)


class _Seeker:
    """Tells a record that is gone, which is damage, from a broker that does not answer, which passes."""

    def __init__(self, consumer: Consumer, topic: str, offsets: range) -> None:
        self._consumer, self._topic, self._offsets = consumer, topic, offsets
        self._next_offset: int | None = None

    def value(self, offset: int, key: bytes) -> bytes:
        missing = Unreadable(f"its record at offset {offset} is missing")
        if offset not in self._offsets:
            raise missing
        if self._next_offset is None:
            self._consumer.assign([TopicPartition(self._topic, 0, offset)])
        elif not 0 <= offset - self._next_offset <= _NEAR:
            self._consumer.seek(TopicPartition(self._topic, 0, offset))
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            if (message := self._consumer.poll(1)) is None:
                continue
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            self._next_offset = offset_of(message) + (0 if error else 1)
            if self._next_offset > offset:
                if error or (offset_of(message), message.key()) != (offset, key):
                    raise missing
                return message.value() or b""
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"{self._topic} gave nothing for {_PATIENCE_S} s"))
