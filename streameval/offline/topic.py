"""Counting a topic's chunks on every core. Chunks are fixed and are added in order, so --jobs changes no result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from streameval import processes
from streameval.config import Config
from streameval.core.counter import Delta
from streameval.events.reader import Reader
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster
from streameval.kafka.ranges import Chunk
from streameval.offline.extent import read_patiently
from streameval.offline.steps import Steps


class Counted(NamedTuple):
    deltas: list[tuple[Delta, int]]  # Each with the offset that it reaches.
    examples: dict[str, str]  # By reason, where the first reject is.


class ChunkCounter:
    def __init__(self, config: Config) -> None:
        self._reader, self._counter, self._cluster = Reader(config), Steps(config).counter(), Cluster(config)
        self._open = ExitStack()
        self._consumer = self._open.enter_context(self._cluster.consumer(ours=ranges.SETTINGS))
        processes.rest_the_collector()

    def close(self) -> None:
        self._open.close()

    def __call__(self, chunk: Chunk) -> Counted:
        counted, counter = Counted([], {}), self._counter
        topic, number = chunk.partition
        with self._cluster.explained(f"reading {topic}"):
            for records in ranges.batches(self._consumer, chunk):
                batch, rejects = read_patiently(self._reader, records)
                counter.add(batch)
                for reason, positions in rejects.items():
                    counter.rejected[reason] += len(positions)
                    offset = records[positions[0]].offset()
                    counted.examples.setdefault(reason, f"offset {offset} of {topic} partition {number}")
                if counter.full:
                    counted.deltas.append((counter.flush(), (records[-1].offset() or 0) + 1))
        counted.deltas.append((counter.flush(), chunk.end_offset))
        return counted


def count(chunks: Sequence[Chunk], size: int, config: Config) -> Iterator[Counted]:
    """One result for each chunk, in their order. `size` is that of a full chunk."""
    # A process takes about as long to start as a chunk takes to count.
    worthwhile = sum(chunk.size for chunk in chunks) // (2 * size)
    if (jobs := min(config.jobs or min(processes.cores(), worthwhile), len(chunks))) > 1:
        yield from processes.in_order(partial(ChunkCounter, config), chunks, jobs)
    else:
        with closing(ChunkCounter(config)) as counter:
            yield from map(counter, chunks)
