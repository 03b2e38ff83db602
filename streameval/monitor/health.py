"""A replica's health, as metrics and as JSON."""

import collections
import time
from dataclasses import dataclass
from typing import Any

from streameval.events.reasons import REASONS
from streameval.kafka.cluster import Cluster, Offsets, partitions_of
from streameval.kafka.source import Binding
from streameval.monitor import ledger
from streameval.monitor.publisher import Publication
from streameval.outputs.prometheus.gauges import PREFIX
from streameval.service import health

# Every replica exports the first four. The rest are global, so only the aggregator does.
HELP = {
    "aggregator": "1 on the replica that holds the global state and exports the results",
    "broker_up": "1 while Kafka is answering this replica",
    "assigned_partitions": "Input partitions that this replica is counting",
    "consumed_records_total": "Records that this replica has read since it started",
    "records_total": "Input records that the results cover, rejected ones included",
    "events_read_total": "Events in those records, rejected ones included",
    "rejected_records_total": "Events that were not counted, by reason; a record that cannot be decoded is one",
    "ignored_corrections_total": "Corrections from a join that were ignored, since their event was never counted",
    "skipped_deltas_total": "Records on the delta topic that were skipped as foreign, damaged or repeated",
    "recount_records": "Input offsets whose counts were lost, and are being counted again",
    "lost_records_total": "Input offsets that were deleted before they could be counted",
    "consumer_lag_records": "Input offsets that the results do not cover yet",
    "caught_up": "1 if the results cover all that was in the input, and in that of its own join, a few seconds ago",
    "snapshot_age_seconds": "Time since the state was last stored",
    "history_bytes": "Size of the stored history, without what Kafka has yet to compact away",
    "history_start_timestamp_seconds": "The time from which history holds every counted event",
    "history_lost_seconds": "How much of the time since then is lost, since its records are damaged or gone",
    "history_readable": "0 while the usual levels cannot be read from history",
    "sweep_duration_seconds": "How long the last sweep and render took",
    "series": "Live models and segment values, which count toward the limit",
    "series_limit": "The most series that can be live",
}
_SLACK_S = 10.0


class InputEnds:
    """Where the input has ended over the last few seconds."""

    def __init__(self, cluster: Cluster, binding: Binding, latency_ms: int) -> None:
        """`latency_ms` is how long a record may take to show in the results when all is well."""
        self._cluster, self._binding, self._memory_s = cluster, binding, latency_ms / 1000 + _SLACK_S
        self._ends: collections.deque[tuple[float, Offsets]] = collections.deque()

    def refresh(self) -> None:
        began_s, topics = time.monotonic(), self._binding.current_topics(self._cluster)
        self._ends.append((began_s, self._cluster.end_offsets(partitions_of(topics), stable=True)))
        while self._ends[0][0] < began_s - self._memory_s:
            self._ends.popleft()

    def lag(self, counted: Offsets) -> int:
        return sum(max(end - counted.get(partition, 0), 0) for partition, end in self._ends[-1][1].items())

    def caught_up(self, counted: Offsets) -> bool:
        """Whether all is counted that was in the input a short while ago. A busy topic always has some lag."""
        return all(counted.get(partition, 0) >= end for partition, end in self._ends[0][1].items())


def aggregator_figures(publication: Publication, ends: InputEnds | None, caught_up: bool) -> dict[str, float | None]:
    """`ends` is None while Kafka is not answering."""
    kept = publication.ledger
    counted, recount = ledger.counted(kept), sum(gap.size for gap in kept.gaps)
    return {
        "records_total": kept.records,
        "events_read_total": kept.events,
        "ignored_corrections_total": publication.ignored_corrections,
        "lost_records_total": kept.lost_records,
        "recount_records": recount,
        "consumer_lag_records": ends.lag(counted) + recount if ends else None,
        "caught_up": int(caught_up),
        "sweep_duration_seconds": round(publication.took_s, 4),
        "series": publication.series,
    }


@dataclass(frozen=True)
class Health:
    role: str  # starting, aggregator or counter
    trouble: str | None  # Why it is not ready.
    figures: dict[str, float | None]  # By the names in HELP.
    publication: Publication | None

    def as_object(self) -> dict[str, Any]:
        rejected = self.publication.rejected if self.publication else None
        return health.status(self.trouble, role=self.role, **self.figures, rejected=rejected)

    def render(self) -> bytes:
        figures = self.figures.items()
        metrics = [health.metric(PREFIX + name, HELP[name], value) for name, value in figures if value is not None]
        if self.publication:
            for name, reasons, counts in (
                ("rejected_records_total", REASONS, self.publication.rejected),
                ("skipped_deltas_total", ledger.SKIP_REASONS, self.publication.ledger.skipped),
            ):
                metrics.append(health.counter_by_reason(PREFIX + name, HELP[name], reasons, counts))
        return health.render(metrics)
