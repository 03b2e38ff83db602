"""Asks the cluster, every moment, what health rests on: is it there, and where does the input end."""

import collections
import logging
import threading
import time

from confluent_kafka import KafkaException

from streameval.config import Config
from streameval.kafka.cluster import Cluster, Offsets, partitions_of
from streameval.kafka.faults import error_of, lasting
from streameval.kafka.source import Source
from streameval.monitor import ledger

log = logging.getLogger(__name__)

_INTERVAL_S = 1.0
_SILENCE_S = 4.0  # With no answer for this long, the broker counts as down.
_SLACK_S = 10.0


class Probe:
    def __init__(self, config: Config, cluster: Cluster, source: Source) -> None:
        self._config, self._cluster, self._source = config, cluster, source
        self._freshness_s = (config.flush_interval + 2 * config.sweep_interval) / 1000 + _SLACK_S
        self._ends: collections.deque[tuple[float, Offsets]] = collections.deque()
        self.trouble: str | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.look()
            stop.wait(_INTERVAL_S)

    def look(self) -> None:
        began = time.monotonic()
        try:
            topics = ledger.require_unchanged(self._source, self._config, self._cluster)
            self._ends.append((began, self._cluster.end_offsets(partitions_of(topics), stable=True)))
        except KafkaException as exception:
            if failure := lasting(error_of(exception), "checking its own health"):
                raise failure from None
            if not self.trouble and not self.broker_up:
                self.trouble = error_of(exception).str()
                log.warning("Kafka is not answering (%s); waiting for it, and nothing is lost meanwhile", self.trouble)
            return
        if self.trouble:
            log.info("Kafka is answering again")
        self.trouble = None
        while self._ends[0][0] < began - self._freshness_s:
            self._ends.popleft()

    @property
    def broker_up(self) -> bool:
        return bool(self._ends) and time.monotonic() - self._ends[-1][0] < _SILENCE_S

    def lag(self, counted: Offsets) -> int | None:
        if not self.broker_up:
            return None
        return sum(max(end - counted.get(partition, 0), 0) for partition, end in self._ends[-1][1].items())

    def caught_up(self, counted: Offsets) -> bool:
        """Whether all is counted that was in the input a short while ago. A busy topic always has some lag."""
        since = time.monotonic() - self._freshness_s
        ends = next((ends for at, ends in list(self._ends) if at >= since), None)
        return ends is not None and all(counted.get(partition, 0) >= end for partition, end in ends.items())
