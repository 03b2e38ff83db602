"""Whether a service is alive and ready, and the metrics that it exports about itself."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from confluent_kafka import KafkaException
from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streameval.kafka.faults import error_of, lasting
from streameval.service.http import Route, json_response

log = logging.getLogger(__name__)

_PATIENCE_S = 3.0  # With an answer this much overdue, the broker counts as down.
_OF_PROCESSES = ("process_cpu_seconds", "process_resident_memory_bytes")


class BrokerWatch:
    """Puts a request to the cluster at intervals. Kafka is up for as long as it is answered."""

    def __init__(self, request: Callable[[], object], interval_s: float = 1.0) -> None:
        self._request, self._interval_s = request, interval_s
        self._answered_s = -math.inf
        self.outage: str | None = None  # Its cause, once one has begun.

    @property
    def broker_up(self) -> bool:
        return time.monotonic() - self._answered_s < max(self._interval_s, 1) + _PATIENCE_S

    @property
    def trouble(self) -> str | None:
        if self.broker_up:
            return None
        return f"Kafka is not answering ({self.outage})" if self.outage else "Kafka is not answering"

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._request()
            except KafkaException as exception:
                self._note_failure(exception)
                stop.wait(min(self._interval_s, 1))
            else:
                if self.outage:
                    log.info("Kafka is answering again")
                self._answered_s, self.outage = time.monotonic(), None
                stop.wait(self._interval_s)

    def _note_failure(self, exception: KafkaException) -> None:
        if failure := lasting(error_of(exception), "checking its own health"):
            raise failure from None
        if not self.outage and not self.broker_up:
            self.outage = error_of(exception).str()
            log.warning("%s; waiting for it, and nothing is lost meanwhile", self.trouble)


def status(trouble: str | None, **details: object) -> dict[str, Any]:
    """`trouble` says why the service is not ready."""
    return {"status": trouble or "ok", "ready": not trouble, **details}


def health_routes(current: Callable[[], Mapping[str, Any]]) -> dict[str, Route]:
    """`current` gives the `status`. A service is alive even while Kafka is away: a restart would not bring it back."""
    return {
        "/healthz": lambda _: json_response(current()),
        "/readyz": lambda _: json_response(found := current(), 200 if found["ready"] else 503),
    }


def metric(name: str, help_: str, value: float) -> Metric:
    """A Prometheus counter if its name ends in _total, and otherwise a gauge."""
    return (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(name, help_, value)


def counter_by_reason(name: str, help_: str, reasons: Iterable[str], counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(name, help_, labels=["reason"])
    # Each reason is there from the start, or `increase` would miss its first counts.
    for reason, count in {**dict.fromkeys(reasons, 0), **counts}.items():
        family.add_metric([reason], count)
    return family


def process_metrics(process_ids: Iterable[int]) -> Iterator[Metric]:
    """The processor time and the memory of these processes together."""
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for process_id in process_ids:
        for found in ProcessCollector(pid=process_id.__int__, registry=None).collect():
            if found.name in _OF_PROCESSES:
                totals[found.samples[0].name, found.documentation] += found.samples[0].value
    return (metric(*key, value) for key, value in totals.items())


def render(metrics: Iterable[Metric]) -> bytes:
    registry: Any = SimpleNamespace(collect=lambda: metrics)
    return generate_latest(registry)
