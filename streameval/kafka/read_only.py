"""A counter that joins no group and writes nothing: its counts go straight to the aggregator in memory."""

import threading
from collections.abc import Callable

from streameval.clock import Timer
from streameval.config import Config
from streameval.kafka import ledger
from streameval.kafka.cluster import Cluster, Offsets, as_positions, partitions_of
from streameval.kafka.faults import keep_running
from streameval.kafka.formats import Counts, Ledger, Source
from streameval.kafka.intake import Intake
from streameval.kafka.offsets import positions, within_log
from streameval.kafka.reading import BATCH_SIZE, patience_s, raise_errors
from streameval.units import SECOND


class ReadOnlyLoop:
    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        source: Source,
        stop: threading.Event,
        firsts: Offsets,
        job: int,
        emit: Callable[[Counts], None],
    ) -> None:
        self._config, self._cluster, self._source, self._stop = config, cluster, source, stop
        self._counted, self._job, self._emit = firsts, job, emit
        self.intake = Intake(config)
        self.starts: Offsets | None = None  # Where what is held begins; None while it is not reading.

    def run(self) -> None:
        while not self._stop.is_set():
            keep_running(self._session, "the counter", self._stop, self._release)

    def _release(self) -> None:
        self.starts = None
        self.intake.drop()

    def _share(self) -> Offsets:
        """This job's partitions, and where each has got to. One that was added later begins at its start."""
        config = self._config
        partitions = partitions_of(ledger.require_unchanged(self._source, config, self._cluster))
        mine = [p for p in partitions if (config.topic.index(p[0]) + p[1]) % (config.jobs or 1) == self._job]
        return {partition: self._counted.get(partition, 0) for partition in mine}

    def _session(self) -> None:
        """Returns when told to stop, or when there are new partitions to take on."""
        self._release()
        wanted, announced = self._share(), None
        self.intake.prepare(Ledger(), self._cluster.newest_time(wanted))
        self.starts = within_log(self._cluster, wanted)
        truncated = ledger.truncations(wanted, self.starts)
        flush, look_again = Timer(self._config.flush_interval), Timer(5 * SECOND)
        with self._cluster.consumer() as consumer:
            consumer.assign(as_positions(self.starts))
            while not self._stop.is_set():
                if messages := consumer.consume(BATCH_SIZE, patience_s(flush)):
                    raise_errors(messages)
                    self.intake.take(messages)
                del messages  # The next batch can then use the same memory, which is still in the processor's cache.
                if not (flush.due() or self.intake.full):
                    continue
                ends = positions(consumer, self.starts)
                if (ends != announced or look_again.due()) and self._share().keys() != ends.keys():
                    return
                if ends != announced:
                    self._emit(self.intake.flush(self._source, ledger.ranges(self.starts, ends), truncated))
                    truncated = []
                    self.starts = announced = ends
                    self._counted |= ends
