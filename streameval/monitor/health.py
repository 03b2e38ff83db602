"""A replica's health, as gauges and as JSON."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streameval.events.reasons import REASONS
from streameval.monitor.ledger import SKIP_REASONS
from streameval.outputs.gauges import PREFIX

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
    "caught_up": "1 if the results cover all that was in the input a few seconds ago",
    "snapshot_age_seconds": "Time since the state was last stored",
    "sweep_duration_seconds": "How long the last sweep and render took",
    "series": "Live groups and segment values, which count toward the limit",
    "series_limit": "The most series that can be live",
}
_OF_PROCESSES = ("process_cpu_seconds", "process_resident_memory_bytes")


@dataclass(frozen=True, eq=False)
class Health:
    role: str  # starting, aggregator or counter
    trouble: str | None  # Why it is not ready.
    figures: dict[str, float | None]  # By the names in HELP.
    rejected: dict[str, int] | None
    skipped: dict[str, int] | None
    process_ids: list[int]

    def as_object(self) -> dict[str, object]:
        status = self.trouble or "ok"
        return {
            "status": status,
            "ready": not self.trouble,
            "role": self.role,
            **self.figures,
            "rejected": self.rejected,
        }

    def render(self) -> bytes:
        registry = CollectorRegistry(auto_describe=False)
        registry.register(self)
        return generate_latest(registry)

    def collect(self) -> Iterable[Metric]:
        for name, value in self.figures.items():
            if value is not None:
                yield _family(name.endswith("_total"))(PREFIX + name, HELP[name], value)
        if self.rejected is not None:
            yield _by_reason("rejected_records_total", REASONS, self.rejected)
        if self.skipped is not None:
            yield _by_reason("skipped_deltas_total", SKIP_REASONS, self.skipped)
        yield from _process_totals(self.process_ids)


def _by_reason(name: str, reasons: Iterable[str], counts: dict[str, int]) -> Metric:
    family = CounterMetricFamily(PREFIX + name, HELP[name], labels=["reason"])
    # Each reason is there from the start, or `increase` would miss its first counts.
    for reason, count in (dict.fromkeys(reasons, 0) | counts).items():
        family.add_metric([reason], count)
    return family


def _family(counter: bool) -> type[CounterMetricFamily] | type[GaugeMetricFamily]:
    return CounterMetricFamily if counter else GaugeMetricFamily


def _process_totals(process_ids: list[int]) -> Iterator[Metric]:
    totals: Counter[tuple[str, str, str]] = Counter()
    for process_id in process_ids:
        for found in ProcessCollector(pid=process_id.__int__, registry=None).collect():
            if found.name in _OF_PROCESSES:
                totals[found.name, found.documentation, found.type] += found.samples[0].value  # type: ignore[assignment]
    for (name, help_, kind), value in totals.items():
        yield _family(kind == "counter")(name, help_, value)
