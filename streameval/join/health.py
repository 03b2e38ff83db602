"""A replica's metrics. They cover what it has committed, and add up over replicas."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from streameval.config.settings import Join
from streameval.core.envelope import Foreign, Newer
from streameval.errors import Failure, Unreadable
from streameval.join.formats import InputPosition, ShardProgress
from streameval.join.inputs import REASONS
from streameval.join.matching import TransactionTotals
from streameval.kafka.cluster import Offsets, Partition
from streameval.logs import Throttle
from streameval.service import health
from streameval.units import DAY, HOUR, MINUTE, SECOND, format_duration

log = logging.getLogger(__name__)

PREFIX = "streameval_join_"
COUNTERS = {
    "records": "Input records read, rejected ones included",
    "events": "Predictions and labels read, rejected ones included; a record may hold many",
    "matched": "Predictions that got a label when they had none",
    "corrected": "Predictions that a later label moved to another class",
    "withdrawn": "Predictions whose label was taken back by a delete, a tombstone or a null",
    "expired": "Predictions whose horizon passed with no label",
    "orphan_labels": "Labels whose horizon passed with no prediction",
    "late_labels": "Labels that are further than the horizon from the predictions known for their id",
    "duplicate_predictions": "Predictions left out, since their id and model had one already",
    "conflicting_predictions": "Those of the duplicate predictions that had another score",
    "lost_records": "Offsets of the inputs or of the join's own topics whose content is lost for good",
}
_DELAYS_MS = (
    *(n * SECOND for n in (1, 10)),
    *(n * MINUTE for n in (1, 5, 15)),
    *(n * HOUR for n in (1, 6)),
    *(n * DAY for n in (1, 3, 7, 14, 30, 60, 120)),
)
_INPUTS = ("predictions", "labels")
_OUTCOMES = {
    "routed": "its events are read again from the inputs, if those still hold them",
    "state": "unless --state-dir has them, its ids are forgotten or out of date, so labels may be missed or miscounted",
    "ledger": "the join goes on from the offsets of its consumer group",
}

Figures = Counter[tuple[Any, ...]]  # What adds up over jobs, by a name and its labels.


class JoinReport(NamedTuple):
    """How one job is getting on."""

    trouble: str | None  # Why it is not ready.
    caught_up: bool  # Its shards have joined all that was in the inputs a short while ago.
    figures: Figures
    complete_ms: list[int] | None  # Of each of its shards. None until they are restored.
    broker_up: bool

    def outdated(self) -> JoinReport:
        """Its counters still stand."""
        return self._replace(trouble="its process has stopped answering", caught_up=False, complete_ms=None)


class SkippedRecords:
    """Records of the join's own topics that it could not use. Each is logged and counted once, and stops nothing."""

    def __init__(self) -> None:
        # By topic and reason. Each is there from the start, or `increase` would miss its first counts.
        self.counts = Counter({(kind, reason): 0 for kind in _OUTCOMES for reason in ("foreign", "damaged", "deleted")})
        self._reported: dict[tuple[Partition, str], int] = {}  # Those below this offset are counted already.
        self._throttle = Throttle()
        self.lost = 0  # Those whose content could not be had again.

    def unreadable(self, message: Message, error: Unreadable, *, lost: bool = False) -> None:
        """Raises for a record of a later release, which is whole and must not be lost."""
        topic, number, offset = str(message.topic()), message.partition() or 0, message.offset() or 0
        if isinstance(error, Newer):
            raise Failure(f"cannot read {topic} partition {number} offset {offset}: {error}; upgrade streameval")
        reason = "foreign" if isinstance(error, Foreign) else "damaged"
        self.note((topic, number), range(offset, offset + 1), reason, str(error), lost=lost)

    def note(self, partition: Partition, offsets: range, reason: str, cause: str, *, lost: bool = False) -> None:
        offsets = range(max(offsets.start, self._reported.get((partition, reason), 0)), offsets.stop)
        if not offsets:
            return
        kind = partition[0].rpartition("-")[2]
        self._reported[partition, reason] = offsets.stop
        self.counts[kind, reason] += len(offsets)
        if lost:
            self.lost += len(offsets)
        if self._throttle.due((partition, reason)):
            where = f"offset {offsets[0]}" if len(offsets) == 1 else f"offsets {offsets[0]} to {offsets[-1]}"
            outcome = "let only the join write there" if reason == "foreign" else _OUTCOMES[kind]
            log.warning("skipped %s partition %d %s: %s; %s", *partition, where, cause, outcome)

    def deleted(self, partition: Partition, offsets: range, *, lost: bool) -> None:
        self.note(partition, offsets, "deleted", "deleted while still needed", lost=lost)


class JoinMetrics:
    def __init__(self, settings: Join, skipped: SkippedRecords) -> None:
        self._settings, self._skipped, self._throttle, self._lock = settings, skipped, Throttle(HOUR), Lock()
        self._figures: Figures = Counter()

    def add(self, totals: TransactionTotals) -> None:
        delays_ms = np.maximum(totals.delays_ms, 0)
        buckets = np.bincount(np.searchsorted(_DELAYS_MS, delays_ms)).tolist()
        with self._lock:
            self._figures.update({(name,): count for name, count in totals.counts.items()})
            self._figures.update({("rejected", reason): count for reason, count in totals.rejected.items()})
            self._figures.update({("delays", bucket): count for bucket, count in enumerate(buckets)})
            self._figures.update({("matched",): len(delays_ms), ("delay_ms",): int(delays_ms.sum(dtype=float))})
        if totals.rejected["too_many_predictions"] and self._throttle.due("many"):
            log.warning("rejected a prediction as too_many_predictions: %s", REASONS["too_many_predictions"])
        if totals.counts["conflicting_predictions"] and self._throttle.due("conflicting"):
            log.warning(
                "some predictions repeat an id with another score, and are left out; if they are not repeats, "
                "choose an --id that is unique, or tell their models apart with --by"
            )
        if totals.counts["late_labels"] and self._throttle.due("late"):
            log.warning(
                "some labels are over %s from their predictions, and do not count; raise --label-horizon, or name "
                "the labels' own time with --label-time", format_duration(self._settings.label_horizon),
            )  # fmt: skip

    def figures(self, shards: list[ShardProgress], shard_count: int, ends: Offsets) -> Figures:
        """`ends` are those of the inputs."""
        with self._lock:
            figures = self._figures.copy()
        figures.update({("skipped", *labels): count for labels, count in self._skipped.counts.items()})
        figures.update({("lost_records",): self._skipped.lost, ("pending",): sum(shard.pending for shard in shards)})
        for name, input_ in zip(_INPUTS, (self._settings.input, self._settings.label_input), strict=True):
            behind = (
                max(end - shard.positions.get(topic, {}).get(number, InputPosition()).next_offset, 0)
                for (topic, number), end in ends.items() if topic in input_.topic for shard in shards
            )  # fmt: skip
            figures["lag", name] = math.ceil(sum(behind) / shard_count)
        return figures


def trouble(reports: Sequence[JoinReport]) -> str | None:
    return next((report.trouble for report in reports if report.trouble), None)


def render(reports: Sequence[JoinReport]) -> bytes:
    """The metrics of a replica, from the reports of its jobs."""
    figures: Figures = Counter()
    for report in reports:
        figures.update(report.figures)
    return health.render([*_gauges(reports, figures), *_counters(figures)])


def _counters(figures: Figures) -> Iterator[Metric]:
    for name, text in COUNTERS.items():
        yield health.metric(f"{PREFIX}{name}_total", text, figures[name,])
    text = "Records of the join's own topics that it could not use"
    skipped = CounterMetricFamily(PREFIX + "skipped_records", text, labels=["topic", "reason"])
    for (name, *labels), count in figures.items():
        if name == "skipped":
            skipped.add_metric(labels, count)
    yield skipped
    rejected = {key[1]: count for key, count in figures.items() if key[0] == "rejected"}
    yield health.counter_by_reason(PREFIX + "rejected_records", "Records not joined, by reason", REASONS, rejected)
    edges = [*(str(ms / 1000) for ms in _DELAYS_MS), "+Inf"]
    buckets = list(zip(edges, accumulate(figures["delays", bucket] for bucket in range(len(edges))), strict=True))
    text = "From a prediction's time to that of its first label"
    yield HistogramMetricFamily(PREFIX + "label_delay_seconds", text, buckets, figures["delay_ms",] / 1000)


def _gauges(reports: Sequence[JoinReport], figures: Figures) -> Iterator[Metric]:
    broker_up = all(report.broker_up for report in reports)
    complete_ms = [time_ms for report in reports for time_ms in report.complete_ms or ()]
    yield _gauge("broker_up", "1 while Kafka is answering this replica", broker_up)
    yield _gauge("shards", "Shards that this replica is matching", len(complete_ms))
    if any(report.complete_ms is None for report in reports):  # A lag of 0 would be a lie.
        return
    yield _gauge("pending_predictions", "Predictions waiting for a label", figures["pending",])
    if least_ms := min(complete_ms, default=0):
        yield _gauge("complete_timestamp_seconds", "All input up to this time is joined", least_ms / 1000)
    if broker_up:
        text = "This replica's share of the input offsets that are not joined yet"
        lag = GaugeMetricFamily(PREFIX + "lag_records", text, labels=["input"])
        for name in _INPUTS:
            lag.add_metric([name], figures["lag", name])
        yield lag


def _gauge(name: str, text: str, value: float) -> Metric:
    return health.metric(PREFIX + name, text, value)
