"""Counting a topic's chunks in parallel. Chunks are fixed and are added in order, so --jobs changes no result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from streameval.config import Config
from streameval.core.windows.delta import Delta
from streameval.events.reader import Reader
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster
from streameval.kafka.consumers import offset_of
from streameval.kafka.ranges import Range
from streameval.offline.extent import read_patiently
from streameval.offline.steps import Steps
from streameval.service import processes

_USUAL_JOBS = 4  # Not one per core: a container sees all its host's cores, and each job costs memory.
_MOST_CELLS = 4_000_000  # In the deltas of one result, which wait in memory.


class Counted(NamedTuple):
    deltas: list[tuple[Delta, int]]  # Each with the offset that it reaches.
    examples: dict[str, str]  # By reason, where the first reject is.
    covered: Range  # Less than was asked for, if its records hold far more events than expected.


class ChunkCounter:
    def __init__(self, config: Config) -> None:
        self._reader, self._counter, self._cluster = (
            Reader(config.input),
            Steps(config).counter(),
            Cluster(config.connection),
        )
        self._open = ExitStack()
        self._consumer = self._open.enter_context(self._cluster.consumer(ours=ranges.SETTINGS))
        processes.tune_garbage_collection()

    def close(self) -> None:
        self._open.close()

    def __call__(self, chunk: Range) -> Counted:
        counted, counter = Counted([], {}, chunk), self._counter
        topic, number = chunk.where
        with self._cluster.explained(f"reading {topic}"):
            for records in ranges.batches(self._consumer, chunk):
                batch, rejects = read_patiently(self._reader, records)
                counter.add(batch)
                for reason, positions in rejects.items():
                    counter.rejected[reason] += len(positions)
                    offset = records[positions[0]].offset()
                    counted.examples.setdefault(reason, f"offset {offset} of {topic} partition {number}")
                if counter.full:
                    next_offset = offset_of(records[-1]) + 1
                    counted.deltas.append((counter.flush(), next_offset))
                    if sum(len(cells) for delta, _ in counted.deltas for cells in delta.panes.values()) > _MOST_CELLS:
                        return counted._replace(covered=Range(*chunk.where, chunk.first_offset, next_offset))
        counted.deltas.append((counter.flush(), chunk.next_offset))
        return counted


def count(chunks: Sequence[Range], size: int, config: Config) -> Iterator[Counted]:
    """Results that cover the chunks, in their order. `size` is that of a full chunk."""
    # A process takes about as long to start as a chunk takes to count.
    worthwhile = sum(chunk.size for chunk in chunks) // (2 * size)
    jobs = min(config.jobs or min(processes.cores(), worthwhile, _USUAL_JOBS), len(chunks))
    with closing(ChunkCounter(config)) as counter:
        results = processes.in_order(partial(ChunkCounter, config), chunks, jobs) if jobs > 1 else map(counter, chunks)
        for counted, chunk in zip(results, chunks, strict=True):
            yield counted
            while counted.covered.next_offset < chunk.next_offset:
                yield (counted := counter(Range(*chunk.where, counted.covered.next_offset, chunk.next_offset)))
