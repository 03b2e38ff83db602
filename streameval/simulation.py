"""What the demo runs on: an embedded broker, and traffic from two fraud models, one of which goes wrong."""

import threading
import time
import uuid
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import orjson
from confluent_kafka import KafkaError, KafkaException, Producer

from streameval.clock import now_ms
from streameval.kafka.cluster import TIMEOUT_S, Cluster, Partition, Topic

DEGRADES_FROM_S, DEGRADES_UNTIL_S = 15, 35
DEGRADING = ("challenger", "br")

_AUCS = {"champion": 0.90, "challenger": 0.92}
_COUNTRIES = {"us": 0.35, "br": 0.3, "de": 0.2, "in": 0.15}
_BASE_RATE = 0.1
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

    compacts = False

    def find(self, name: str) -> Topic:
        return Topic(name, "", len(self.admin.list_topics(name, TIMEOUT_S).topics[name].partitions))

    def newest_time(self, partitions: Iterable[Partition]) -> None:
        return None


def events(rng: np.random.Generator, size: int, elapsed_s: float, time_ms: int) -> list[bytes]:
    """Scores are calibrated until the fault, which blinds the model to most of its signal."""
    models = rng.choice(list(_AUCS), size)
    countries = rng.choice(list(_COUNTRIES), size, p=list(_COUNTRIES.values()))
    labels = rng.random(size) < _BASE_RATE
    # Between unit normals this far apart, the AUC is as given.
    gaps = np.select([models == m for m in _AUCS], [2**0.5 * NormalDist().inv_cdf(a) for a in _AUCS.values()])
    fault = np.interp(elapsed_s, [DEGRADES_FROM_S, DEGRADES_UNTIL_S], [0, 0.85])
    kept = 1 - fault * ((models == DEGRADING[0]) & (countries == DEGRADING[1]))
    signals = rng.normal(size=size) + labels * gaps * kept
    scores = 1 / (1 + np.exp(gaps * gaps / 2 - gaps * signals) * (1 - _BASE_RATE) / _BASE_RATE)
    columns = (models, countries, scores.round(6), labels.astype(int))
    return [
        orjson.dumps({"timestamp": time_ms, "model": model, "country": country, "score": score, "label": label})
        for model, country, score, label in zip(*(column.tolist() for column in columns), strict=True)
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
