"""`replay`: a topic into results. Processes count fixed ranges, added in order, so --jobs changes nothing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from streameval.clock import now_ms
from streameval.config.settings import Connection, Input, Outputs, Period
from streameval.core.windows.admission import Coverage, partition_key
from streameval.core.windows.delta import Delta
from streameval.core.windows.schedule import EVER
from streameval.core.windows.series_index import Position
from streameval.events import join_fields
from streameval.events.reader import Reader
from streameval.kafka import ranges, topics
from streameval.kafka.cluster import Cluster
from streameval.kafka.consumers import offset_of
from streameval.kafka.ranges import Range
from streameval.offline.results import deliver, prepare
from streameval.outputs.terminal import progress
from streameval.periods.extent import Extent, read_patiently, survey
from streameval.periods.steps import Steps
from streameval.service import processes
from streameval.units import format_instant

log = logging.getLogger(__name__)

_USUAL_JOBS = 4  # Not one per core: a container sees all its host's cores, and each job costs memory.
_MOST_CELLS = 4_000_000  # In the deltas of one result, which wait in memory.


class Counted(NamedTuple):
    deltas: list[tuple[Delta, int]]  # Each with the offset that it reaches.
    examples: dict[str, str]  # By reason, where the first reject is.
    covered: Range  # Less than was asked for, if its records hold far more events than expected.
    join_wait_ms: int = 0


def replay(connection: Connection, input_: Input, period: Period, outputs: Outputs) -> None:
    cluster, began_ms = Cluster(connection), now_ms()
    with prepare(period, outputs) as panes:
        from_ms = panes.steps.needed.start_ms
        with cluster.explained("finding the range"):
            extent = survey(cluster, input_, from_ms, began_ms)
        topics.warn_of_compaction(cluster, input_.topic)
        panes.complete = extent.complete
        if (whole_from_ms := extent.complete.start_ms) > max(from_ms, EVER.start_ms):
            consequence = "windows that begin earlier are left out" if period.step else "the results lack the rest"
            log.warning("Kafka retains every event only from %s on, so %s", format_instant(whole_from_ms), consequence)
        # A correction applies only to an event that was counted, so the panes are told which offsets were.
        position: Position = {}
        unread: dict[int, list[tuple[int, int]]] = {}
        new_reader = partial(RangeReader, connection, input_, period)
        with progress("Reading", extent.offsets) as advance:
            for deltas, examples, covered, join_wait_ms in _count(extent, new_reader, period.jobs):
                panes.examples = examples | panes.examples
                panes.join_wait_ms = join_wait_ms or panes.join_wait_ms
                key = partition_key(sorted(input_.topic), *covered.where)
                unread.setdefault(key, [(0, covered.first_offset)])
                for delta, next_offset in deltas:
                    position = position | {key: next_offset}
                    panes.apply(delta, Coverage(position, unread))
                advance(covered.size)
        deliver(panes, outputs)


class RangeReader:
    """Reads ranges of offsets into deltas. Each process has one."""

    def __init__(self, connection: Connection, input_: Input, period: Period) -> None:
        self._reader, self._builder, self._cluster = Reader(input_), Steps(period).builder(), Cluster(connection)
        self._open = ExitStack()
        self._consumer = self._open.enter_context(self._cluster.consumer(ours=ranges.SETTINGS))
        processes.tune_garbage_collection()

    def close(self) -> None:
        self._open.close()

    def __call__(self, range_: Range) -> Counted:
        counted, builder = Counted([], {}, range_), self._builder
        topic, number = range_.where
        with self._cluster.explained(f"reading {topic}"):
            for records in ranges.batches(self._consumer, range_):
                batch, rejects = read_patiently(self._reader, records)
                builder.add(batch)
                if records and (wait_ms := join_fields.wait_ms(records[-1])):
                    counted = counted._replace(join_wait_ms=wait_ms)
                for reason, positions in rejects.items():
                    builder.rejected[reason] += len(positions)
                    offset = records[positions[0]].offset()
                    counted.examples.setdefault(reason, f"offset {offset} of {topic} partition {number}")
                if builder.full:
                    next_offset = offset_of(records[-1]) + 1
                    counted.deltas.append((builder.flush(), next_offset))
                    if sum(len(pane) for delta, _ in counted.deltas for pane in delta.panes.values()) > _MOST_CELLS:
                        return counted._replace(covered=Range(*range_.where, range_.first_offset, next_offset))
        counted.deltas.append((builder.flush(), range_.next_offset))
        return counted


def _count(extent: Extent, new_reader: Callable[[], RangeReader], jobs: int | None) -> Iterator[Counted]:
    """Results that cover the extent's ranges, in their order."""
    # A process takes about as long to start as a range takes to count.
    worthwhile = extent.offsets // (2 * extent.range_size)
    jobs = min(jobs or min(processes.cores(), worthwhile, _USUAL_JOBS), len(extent.ranges))
    with closing(new_reader()) as read:
        results = processes.in_order(new_reader, extent.ranges, jobs) if jobs > 1 else map(read, extent.ranges)
        for counted, range_ in zip(results, extent.ranges, strict=True):
            yield counted
            while counted.covered.next_offset < range_.next_offset:
                yield (counted := read(Range(*range_.where, counted.covered.next_offset, range_.next_offset)))
