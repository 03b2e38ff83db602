"""Counting gaps again: offsets that are still in the input, but whose counts were lost on the way to the aggregator.

It needs no transaction, since the ledger refuses to add any range twice.
"""

import threading
from dataclasses import replace

from msgspec import structs

from streameval.config import Config
from streameval.kafka import ledger, ranges
from streameval.kafka.cluster import Cluster, Offsets
from streameval.kafka.formats import Range, Source
from streameval.kafka.intake import Intake
from streameval.kafka.store import Store

_CHUNK_OFFSETS = 500_000


class Recount:
    def __init__(
        self, config: Config, cluster: Cluster, source: Source, stop: threading.Event, gaps: list[Range]
    ) -> None:
        self._config, self._cluster, self._source, self._stop, self._gaps = config, cluster, source, stop, gaps
        self._store = Store(cluster, str(config.group))
        self.intake = Intake(replace(config, dead_letter_topic=None))  # The first count has written the letters.
        self.starts: Offsets | None = None

    def run(self) -> None:
        with self._cluster.explained("counting again"), self._cluster.consumer(ours=ranges.SETTINGS) as consumer:
            self.intake.prepare(self._store.ledger(), self._cluster.newest_time(gap.where for gap in self._gaps))
            for gap in self._gaps:
                for chunk in ranges.chunks({gap.where: gap.first_offset}, {gap.where: gap.next_offset}, _CHUNK_OFFSETS):
                    first_offset = chunk.first_offset
                    for messages in ranges.batches(consumer, chunk):
                        if self._stop.is_set():
                            return
                        if self.intake.full:
                            next_offset = messages[0].offset() or 0
                            self._flush(Range(*gap.where, first_offset, next_offset))
                            first_offset = next_offset
                        self.intake.take(messages)
                    self._flush(Range(*gap.where, first_offset, chunk.end_offset))

    def _flush(self, counted: Range) -> None:
        ledger.require_unchanged(self._source, self._config, self._cluster)
        self._store.append(structs.replace(self.intake.flush(self._source, []), recounted=[counted]))
