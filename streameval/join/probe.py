"""Asks the cluster, every moment, where the inputs end, and deletes what the matcher is done with."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from confluent_kafka import KafkaException

from streameval.clock import Timer
from streameval.join.formats import Progress
from streameval.join.site import Site
from streameval.kafka.cluster import TIMEOUT_S, Offsets, as_positions, partitions_of
from streameval.kafka.faults import error_of, lasting
from streameval.logs import Throttle
from streameval.units import HOUR, MINUTE

log = logging.getLogger(__name__)

_SILENCE_S = 5  # With no answer for this long, the broker counts as down.


class Ends(NamedTuple):
    """All that had been written by this time, in open transactions too, is below these offsets."""

    time_ms: int
    offsets: Offsets


class Probe:
    def __init__(self, site: Site) -> None:
        self._site, self._throttle = site, Throttle(HOUR)
        self._trim_timer = Timer(min(site.config.label_horizon / 2, MINUTE))
        self.ends = self._look()

    @property
    def broker_up(self) -> bool:
        return time.monotonic() - self._answered_at_s < _SILENCE_S

    def run(self, progress: Callable[[], dict[int, Progress]], stop: threading.Event) -> None:
        warned = False
        while not stop.wait(min(max(self._site.config.flush_interval / 1000, 0.25), 1)):
            try:
                self.ends = self._look()
                if self._trim_timer.due():
                    self._trim(progress())
                warned = False
            except KafkaException as exception:
                if failure := lasting(error_of(exception), "watching and trimming its topics"):
                    raise failure from None
                if not warned and not self.broker_up:
                    warned = True
                    log.warning("Kafka is not answering (%s); waiting for it", error_of(exception).str())

    def _look(self) -> Ends:
        time_ms = self._site.clock.now_ms()  # First: what is added during the look is then not claimed to be covered.
        offsets = self._site.cluster.end_offsets(partitions_of(self._site.look()), stable=False)
        self._answered_at_s = time.monotonic()
        return Ends(time_ms, offsets)

    def _trim(self, shards: dict[int, Progress]) -> None:
        site = self._site
        done = {(site.routed.name, number): shard.next_offset for number, shard in shards.items()}
        done |= {(site.state.name, number): shard.first_needed for number, shard in shards.items()}
        # Kafka takes a negative offset for the end of the partition.
        if not (done := {partition: offset for partition, offset in done.items() if offset > 0}):
            return
        for where, future in site.cluster.admin.delete_records(as_positions(done), request_timeout=TIMEOUT_S).items():
            try:
                site.cluster.answer(future)
            except KafkaException as exception:
                if lasting(error_of(exception), ""):
                    raise
                if self._throttle.due(where.topic):
                    log.warning(
                        "cannot trim %s (%s); it grows until that works", where.topic, error_of(exception).str()
                    )
                return  # The rest may each take as long to fail.
