"""Writing a run of records exactly once, however often the attempt is cut short or repeated.

Each transaction also writes a receipt to a compacted topic: the run's name, and how many of its records are written.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from confluent_kafka import KafkaError, KafkaException

from streameval.kafka import topics
from streameval.kafka.cluster import Cluster, Topic
from streameval.kafka.reading import read_to_end
from streameval.kafka.transactions import Outgoing, Transactor
from streameval.units import MINUTE

_RECEIPTS = topics.Needs("compact", partitions=1, made_with=(("segment.bytes", 1 << 20),))
_MOST_RECORDS, _MOST_BYTES = 50_000, 16 << 20  # In one transaction.


class WriteOnce:
    def __init__(self, cluster: Cluster, topic: Topic, name: str) -> None:
        """Fences any other attempt at the same run. A topic that is recreated has none of the earlier runs."""
        self._receipts = topics.ensure(cluster, f"{topic.name}-sent", _RECEIPTS).name
        self._key = f"{topic.id} {name}".encode()
        self._transactor = Transactor(cluster, f"{topic.name}-send-{name}", MINUTE)
        first, end = cluster.bounds((self._receipts, 0), stable=False)
        self.written = 0
        for receipt in read_to_end(cluster, self._receipts, first, end):
            if receipt.key() == self._key and (count := receipt.value() or b"0").isdigit():
                self.written = int(count)

    def write(self, records: Iterable[Outgoing]) -> None:
        """`records` is the whole run, of which the first `written` are passed over."""
        for part in _parts(islice(records, self.written, None)):
            receipt = Outgoing(self._receipts, self._key, b"%d" % (self.written + len(part)), partition=0)
            if not self._transactor.commit([*part, receipt], {}, None):
                raise KafkaException(KafkaError(KafkaError._FAIL, "a transaction was aborted"))
            self.written += len(part)


def _parts(records: Iterable[Outgoing]) -> Iterator[list[Outgoing]]:
    part, size = [], 0
    for record in records:
        part.append(record)
        size += len(record.value or b"")
        if len(part) >= _MOST_RECORDS or size >= _MOST_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part
