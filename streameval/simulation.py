"""What the demo runs on: an embedded broker, and scores from a fraud model and its shadow, which goes wrong."""

import threading
import time
import uuid
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import orjson
from confluent_kafka import KafkaError, KafkaException, Producer

from streameval.clock import now_ms
from streameval.core.arrays import Floats
from streameval.kafka.cluster import TIMEOUT_S, Cluster, Partition, Topic

DEGRADES_FROM_S, DEGRADES_UNTIL_S = 15, 35
DEGRADING = ("challenger", "br")
SCORES = ["champion=score", "challenger=shadow_score"]  # The values of --score that read both.

_AUCS = {"champion": 0.90, "challenger": 0.92}
_COUNTRIES = {"us": 0.35, "br": 0.3, "de": 0.2, "in": 0.15}
_BASE_RATE = 0.1
_CORRELATION = 0.9  # Of the two models' errors.
_TICK_S = 0.05


class EmbeddedBroker:
    """librdkafka's mock cluster, which speaks enough of the protocol but keeps none of its promises.

    The cluster lives as long as the client that made it, and so as long as this object."""

    def __init__(self) -> None:
        self._host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._host.list_topics(timeout=TIMEOUT_S).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def create_topic(self, name: str) -> None:
        self._host.list_topics(name, TIMEOUT_S)


class EmbeddedCluster(Cluster):
    """It has no controller to describe topics or groups."""

    def find(self, name: str) -> Topic:
        return Topic(name, "", len(self.admin.list_topics(name, TIMEOUT_S).topics[name].partitions))

    def newest_time(self, partitions: Iterable[Partition]) -> None:
        return None


def events(rng: np.random.Generator, size: int, elapsed_s: float, time_ms: int) -> list[bytes]:
    """Scores are calibrated until the fault, which blinds the model to most of its signal."""
    countries = rng.choice(list(_COUNTRIES), size, p=list(_COUNTRIES.values()))
    labels, shared_noise = rng.random(size) < _BASE_RATE, rng.normal(size=size)
    fault = np.interp(elapsed_s, [DEGRADES_FROM_S, DEGRADES_UNTIL_S], [0, 0.85]) * (countries == DEGRADING[1])

    def scores_of(model: str) -> Floats:
        gap = 2**0.5 * NormalDist().inv_cdf(_AUCS[model])  # Between unit normals this far apart, the AUC is as given.
        noise = _CORRELATION**0.5 * shared_noise + (1 - _CORRELATION) ** 0.5 * rng.normal(size=size)
        signals = noise + labels * gap * (1 - fault * (model == DEGRADING[0]))
        odds_against: Floats = np.exp(gap * gap / 2 - gap * signals) * (1 - _BASE_RATE) / _BASE_RATE
        return (1 / (1 + odds_against)).round(6)

    columns = (countries, *map(scores_of, _AUCS), labels.astype(int))
    common = {"timestamp": time_ms, "model": "champion"}  # The name under which the default mapping reads `score`.
    return [
        orjson.dumps(common | {"country": country, "score": score, "shadow_score": shadow_score, "label": label})
        for country, score, shadow_score, label in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _apart(payload: bytes) -> tuple[bytes, bytes]:
    """An event as a prediction and a label, which share an `id`."""
    event = orjson.loads(payload) | {"id": uuid.uuid4().hex}
    label = {"id": event["id"], "label": event.pop("label")}
    return orjson.dumps(event), orjson.dumps(label)


def produce(cluster: Cluster, topic: str, rate: float, stop: threading.Event, label_topic: str | None = None) -> int:
    """Until `stop` is set; returns how many events were delivered."""
    errors: list[KafkaError] = []
    producer = cluster.producer(
        {"delivery.report.only.error": True, "on_delivery": lambda error, _: errors.append(error)}
    )
    rng, began, sent = np.random.default_rng(), time.monotonic(), 0
    while not errors and not stop.wait(0 if sent < (time.monotonic() - began - _TICK_S) * rate else _TICK_S):
        elapsed_s = time.monotonic() - began
        size = min(int(elapsed_s * rate) - sent, 10_000)
        while producer.poll(0) >= 0 and len(producer) > 70_000 and not stop.wait(_TICK_S):
            pass
        for payload in events(rng, size, elapsed_s, now_ms()):
            if label_topic:
                payload, label = _apart(payload)
                producer.produce(label_topic, label)
            producer.produce(topic, payload)
        sent += size
    if producer.flush(10):
        errors.append(KafkaError(KafkaError._MSG_TIMED_OUT))
    if errors:
        raise KafkaException(errors[0])
    return sent
