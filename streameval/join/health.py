"""A replica's metrics. They cover what it has committed, and add up over replicas."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from threading import Lock

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from streameval.config import Config
from streameval.join.formats import Position, Progress
from streameval.join.inputs import REASONS
from streameval.join.matching import Tally
from streameval.join.skipped import Skipped
from streameval.kafka.cluster import Offsets
from streameval.logs import Throttle
from streameval.units import DAY, HOUR, MINUTE, SECOND, format_duration

log = logging.getLogger(__name__)

PREFIX = "streameval_join_"
COUNTERS = {
    "records": "Input records read, rejected ones included",
    "events": "Predictions and labels read, rejected ones included; a record may hold many",
    "matched": "Predictions that got their first label",
    "corrected": "Predictions that a later label moved to the other class",
    "expired": "Predictions whose horizon passed with no label",
    "orphan_labels": "Labels whose horizon passed with no prediction",
    "late_labels": "Labels that are further than the horizon from the predictions known for their id",
    "duplicate_predictions": "Predictions left out, since their id and group had one already",
    "conflicting_predictions": "Those of the duplicate predictions that had another score",
    "lost_records": "Offsets of the inputs or of the join's own topics whose content is lost for good",
}
_DELAYS_MS = (
    *(n * SECOND for n in (1, 10)),
    *(n * MINUTE for n in (1, 5, 15)),
    *(n * HOUR for n in (1, 6)),
    *(n * DAY for n in (1, 3, 7, 14, 30, 60, 120)),
)


class Meters:
    def __init__(self, config: Config, skipped: Skipped) -> None:
        self._skipped = skipped
        self._config, self._throttle, self._lock = config, Throttle(HOUR), Lock()
        # Each is there from the start, or `increase` would miss its first counts.
        self._counts, self._rejected = Counter(dict.fromkeys(COUNTERS, 0)), Counter(dict.fromkeys(REASONS, 0))
        self._delays, self._delay_sum_s = np.zeros(len(_DELAYS_MS) + 1, np.int64), 0.0
        self._gauges: list[Metric] = []
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def add(self, tally: Tally) -> None:
        delays_ms = np.maximum(tally.delays_ms, 0)
        with self._lock:
            self._counts.update(tally.counts, matched=len(delays_ms))
            self._rejected.update(tally.rejected)
            self._delays += np.bincount(np.searchsorted(_DELAYS_MS, delays_ms), minlength=len(self._delays))
            self._delay_sum_s += float(delays_ms.sum()) / 1000
        if tally.rejected["too_many_predictions"] and self._throttle.due("many"):
            log.warning("rejected a prediction as too_many_predictions: %s", REASONS["too_many_predictions"])
        if tally.counts["conflicting_predictions"] and self._throttle.due("conflicting"):
            log.warning(
                "some predictions repeat an id with another score, and are left out; if they are not repeats, "
                "choose an --id that is unique, or tell their models apart with --by"
            )
        if tally.counts["late_labels"] and self._throttle.due("late"):
            log.warning(
                "some labels are over %s from their predictions, and do not count; raise --label-horizon, or name "
                "the labels' own time with --label-time", format_duration(self._config.label_horizon),
            )  # fmt: skip

    def render(self, shards: list[Progress] | None, shard_count: int, ends: Offsets | None) -> bytes:
        """`shards` is None until they are restored. `ends` are those of the inputs, if Kafka is answering."""
        with self._lock:
            self._gauges = list(self._of_shards(shards, shard_count, ends))
            return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._gauges
        counts = self._counts.copy()
        counts["lost_records"] += self._skipped.lost
        for name, count in counts.items():
            yield CounterMetricFamily(PREFIX + name, COUNTERS[name], count)
        text = "Records of the join's own topics that it could not use"
        skipped = CounterMetricFamily(PREFIX + "skipped_records", text, labels=["topic", "reason"])
        for labels, count in self._skipped.counts.items():
            skipped.add_metric(labels, count)
        yield skipped
        rejected = CounterMetricFamily(PREFIX + "rejected_records", "Records not joined, by reason", labels=["reason"])
        for reason, count in self._rejected.items():
            rejected.add_metric([reason], count)
        yield rejected
        edges = [*(str(ms / 1000) for ms in _DELAYS_MS), "+Inf"]
        buckets = list(zip(edges, self._delays.cumsum().tolist(), strict=True))
        text = "From a prediction's time to that of its first label"
        yield HistogramMetricFamily(PREFIX + "label_delay_seconds", text, buckets, self._delay_sum_s)

    def _of_shards(self, shards: list[Progress] | None, shard_count: int, ends: Offsets | None) -> Iterator[Metric]:
        yield _gauge("broker_up", "1 while Kafka is answering this replica", ends is not None)
        yield _gauge("shards", "Shards that this replica is matching", len(shards or ()))
        if shards is None:  # A lag of 0 would be a lie.
            return
        yield _gauge("pending_predictions", "Predictions waiting for a label", sum(shard.pending for shard in shards))
        if complete_ms := min((shard.complete_ms for shard in shards), default=0):
            yield _gauge("complete_timestamp_seconds", "All input up to this time is joined", complete_ms / 1000)
        if ends is None:
            return
        text = "This replica's share of the input offsets that are not joined yet"
        lag = GaugeMetricFamily(PREFIX + "lag_records", text, labels=["input"])
        for name, topics in (("predictions", self._config.topic), ("labels", self._config.label_topic)):
            behind = (
                max(end - shard.positions.get(topic, {}).get(number, Position()).next_offset, 0)
                for (topic, number), end in ends.items() if topic in topics for shard in shards
            )  # fmt: skip
            lag.add_metric([name], math.ceil(sum(behind) / shard_count))
        yield lag


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(PREFIX + name, text, value)
