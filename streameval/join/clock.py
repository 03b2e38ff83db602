"""The join's time, which no one clock can move.

It is the median of three clocks: the broker's, this machine's wall clock, and the previous median carried forward by
the monotonic clock. The broker's is read from the timestamp that it gives a record in a LogAppendTime topic.
"""

import logging
import threading
import time
from statistics import median

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, KafkaError, KafkaException, Message

from streameval import clock
from streameval.errors import Failure
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from streameval.kafka.faults import error_of, lasting
from streameval.logs import Throttle
from streameval.units import HOUR, MINUTE, SECOND

log = logging.getLogger(__name__)

_INTERVAL_S = 10
_TOPIC = topics.Needs(
    "delete",
    made_with=(("retention.ms", HOUR), ("message.timestamp.type", "LogAppendTime")),
)


class Clock:
    """Each clock is held as its lead over the monotonic one."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._topic, self._throttle = topic, Throttle(HOUR)
        self._producer = cluster.producer({"message.timeout.ms": 10_000, "enable.idempotence": False})
        self._lead_ms: int | None = None
        try:
            topics.ensure(cluster, topic, _TOPIC)
            self._lead_ms = self._broker_lead_ms()
        except Failure as failure:
            log.warning("waits will end by this machine's clock alone, so keep it right: %s", failure)
        else:
            self._adjust(self._lead_ms)

    def now_ms(self) -> int:
        return clock.now_ms() if self._lead_ms is None else _monotonic_ms() + self._lead_ms

    def run(self, stop: threading.Event) -> None:
        while self._lead_ms is not None and not stop.wait(_INTERVAL_S):
            try:
                self._adjust(self._broker_lead_ms())
            except (KafkaException, Failure) as error:  # The monotonic clock carries on.
                log.debug("cannot read the broker's clock: %s", error)

    def _adjust(self, broker_ms: int) -> None:
        wall_ms = clock.now_ms() - _monotonic_ms()
        self._lead_ms = int(median([broker_ms, wall_ms, broker_ms if self._lead_ms is None else self._lead_ms]))
        if abs(wall_ms - broker_ms) > MINUTE and self._throttle.due("apart"):
            log.warning(
                "this machine's clock is %d s %s the broker's; set whichever is wrong",
                abs(wall_ms - broker_ms) // SECOND, "ahead of" if wall_ms > broker_ms else "behind",
            )  # fmt: skip

    def _broker_lead_ms(self) -> int:
        reports: list[tuple[KafkaError | None, Message]] = []
        self._producer.produce(self._topic, b"", partition=0, on_delivery=lambda *report: reports.append(report))
        self._producer.flush(15)
        error, message = reports[0] if reports else (KafkaError(KafkaError._TIMED_OUT), None)
        if error or message is None:
            exception = KafkaException(error)
            raise lasting(error_of(exception), f"writing to {self._topic}") or exception
        kind, time_ms = message.timestamp()
        if kind != TIMESTAMP_LOG_APPEND_TIME:
            raise Failure(f"the broker does not stamp {self._topic}; set its message.timestamp.type=LogAppendTime")
        return time_ms - _monotonic_ms()


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000
