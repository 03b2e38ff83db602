"""Counting a topic's chunks on every core. Chunks are fixed and are added in order, so --jobs changes no result."""

import gc
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from confluent_kafka import Message

from streameval import processes
from streameval.config import Config
from streameval.core.batch import Batch
from streameval.core.counter import Delta
from streameval.events.decoding import RegistryDown
from streameval.events.reader import Reader
from streameval.events.reasons import Rejects
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster
from streameval.kafka.ranges import Chunk
from streameval.offline.steps import Steps

log = logging.getLogger(__name__)

_REGISTRY_PATIENCE_S = 60


class Counted(NamedTuple):
    deltas: list[Delta]
    examples: dict[str, str]  # By reason, where the first reject is.


class ChunkCounter:
    def __init__(self, config: Config, now_ms: int) -> None:
        self._now_ms = now_ms
        self._reader, self._counter, self._cluster = Reader(config), Steps(config).counter(), Cluster(config)
        self._open = ExitStack()
        self._consumer = self._open.enter_context(self._cluster.consumer(ours=ranges.SETTINGS))
        # Every batch makes thousands of objects and no cycles; the collector would only walk them again and again.
        gc.freeze()
        gc.set_threshold(100_000)

    def close(self) -> None:
        self._open.close()

    def __call__(self, chunk: Chunk) -> Counted:
        counted, counter = Counted([], {}), self._counter
        topic, number = chunk.partition
        with self._cluster.explained(f"reading {topic}"):
            for records in ranges.batches(self._consumer, chunk):
                batch, rejects = self._read(records)
                counter.add(batch)
                for reason, positions in rejects.items():
                    counter.rejected[reason] += len(positions)
                    offset = records[positions[0]].offset()
                    counted.examples.setdefault(reason, f"offset {offset} of {topic} partition {number}")
                if counter.full:
                    counted.deltas.append(counter.flush())
        counted.deltas.append(counter.flush())
        return counted

    def _read(self, records: Sequence[Message]) -> tuple[Batch, Rejects]:
        try:
            return self._reader.read(records, self._now_ms)
        except RegistryDown as down:
            log.warning("waiting up to %s s: %s", _REGISTRY_PATIENCE_S, down)
            timer = threading.Timer(_REGISTRY_PATIENCE_S, (given_up := threading.Event()).set)
            timer.daemon = True
            timer.start()
            down.wait(given_up)
            return self._reader.read(records, self._now_ms)


def count(chunks: Sequence[Chunk], config: Config, now_ms: int) -> Iterator[Counted]:
    """One result for each chunk, in their order."""
    # A process takes about as long to start as a chunk takes to count.
    worthwhile = sum(chunk.size for chunk in chunks) // (2 * ranges.CHUNK_OFFSETS)
    if (jobs := min(config.jobs or min(processes.cores(), worthwhile), len(chunks))) > 1:
        yield from processes.in_order(partial(ChunkCounter, config, now_ms), chunks, jobs)
    else:
        with closing(ChunkCounter(config, now_ms)) as counter:
            yield from map(counter, chunks)
