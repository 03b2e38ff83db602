"""A counter that joins no group and writes nothing: its counts go straight to the aggregator in memory."""

import threading
from collections.abc import Callable

from streameval.clock import Timer
from streameval.config import Config
from streameval.kafka import ledger
from streameval.kafka.cluster import Cluster, Offsets, as_positions, partitions_of
from streameval.kafka.counter_loop import Progress, positions, within_log
from streameval.kafka.faults import keep_running
from streameval.kafka.formats import Counts, Source
from streameval.kafka.intake import BATCH_SIZE, Intake
from streameval.units import SECOND


class ReadOnlyLoop:
    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        source: Source,
        starts: Offsets,
        job: int,
        emit: Callable[[Counts], None],
        progress: Progress,
        stop: threading.Event,
    ) -> None:
        self._config, self._source, self._starts, self._job = config, source, starts, job
        self._emit, self._progress, self._stop = emit, progress, stop
        self._cluster = cluster
        self._intake = Intake(config)

    def run(self) -> None:
        while not self._stop.is_set():
            keep_running(self._session, "counting", self._stop, lambda: self._progress(self._intake.consumed, None))

    def _share(self) -> Offsets:
        """This job's partitions, and where each has got to. One that was added later begins at its start."""
        topics = list(map(self._cluster.current, self._config.topic))
        ledger.require_same(self._source, ledger.source_of(self._config, topics), None)
        jobs = self._config.jobs or 1
        mine = [p for p in partitions_of(topics) if (self._config.topic.index(p[0]) + p[1]) % jobs == self._job]
        return {partition: self._starts.get(partition, 0) for partition in mine}

    def _session(self) -> None:
        """Returns when told to stop, or when there are new partitions to take on."""
        self._intake.drop()
        starts, announced = within_log(self._cluster, self._share()), None
        look_again = Timer(5 * SECOND)
        with self._cluster.consumer() as consumer:
            consumer.assign(as_positions(starts))
            while not self._stop.is_set():
                self._intake.take(consumer.consume(BATCH_SIZE, self._intake.patience_s))
                self._progress(self._intake.consumed, len(starts))
                if not self._intake.flush_due():
                    continue
                ends = positions(consumer, starts)
                if (ends != announced or look_again.due()) and self._share().keys() != starts.keys():
                    return
                if ends != announced:
                    self._emit(self._intake.flush(self._source, ledger.ranges(starts, ends)))
                    starts = announced = ends
                    self._starts |= ends
