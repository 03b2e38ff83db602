"""Seeded events on a real topic, with a tally taken from the generator's arrays and never from a reader."""

import collections
import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from benchmarks.measure import Failed, progress
from tests.support.broker import Broker
from tests.support.topics import client_config, create_topic, end_offsets, unique

MODELS = ("champion", "challenger")
CHUNK = 100_000
FLAT = (
    '{"id":"event-%(id)s","timestamp":%(time)s,"model":"%(model)s","region":"%(region)s",'
    '"score":%(score)s,"label":%(label)s%(extra)s}'
)
DAMAGE = (
    lambda payload: payload[:-20],
    lambda payload: payload.replace(b'"score":', b'"score":[],"was":'),
    lambda payload: payload.replace(b'"label":', b'"label":7'),
)


@dataclass(frozen=True)
class Workload:
    """The shape of the events, and the options that `streameval run` needs to read them."""

    options: tuple = ("--segment", "region")
    template: str = FLAT  # holds its fields in this order
    partitions: int = 8
    regions: int = 7
    labels: tuple = ("0", "1")
    logit_scale: float = 1
    late_ms: int = 0
    span_ms: int = 60_000  # event times rise evenly over this long before the topic is filled
    iso_times: bool = False
    extras: tuple = ("",)  # each event ends with one of these
    malformed: float = 0
    rewrite: Callable[[bytes], bytes] | None = None  # from an event's JSON to another format


@dataclass(frozen=True)
class Topic:
    """A filled topic. Event i is at offset i // partitions of partition i % partitions."""

    brokers: str
    name: str
    workload: Workload
    cells: np.ndarray  # per event: 2 * model + label, or 4 if malformed
    mean_bytes: float

    def tally(self, last=None):
        """Counts of all events, or of the `last` so many, by "MODEL CLASS" and "rejected"."""
        keys = [*(f"{model} {label}" for model in MODELS for label in ("negative", "positive")), "rejected"]
        counts = np.bincount(self.cells[-(last or 0) :], minlength=len(keys))
        return {key: int(count) for key, count in zip(keys, counts, strict=True) if count}

    def new_group(self):
        """A group name whose own topics go when this one does."""
        return unique(self.name)


def add_options(parser, events):
    parser.add_argument("--events", type=int, default=events, help="events in the topic")
    parser.add_argument("--brokers", help="a broker to use, rather than starting one")


@contextlib.contextmanager
def broker(brokers=None):
    """`brokers` if given, else the address of a new broker with the JVM's usual compiler and collector."""
    if brokers:
        yield brokers
    else:
        with Broker(heap="1g", jvm=()) as started:
            yield started.bootstrap


@contextlib.contextmanager
def filled_topic(brokers, workload, events):
    """A `Topic` with `events` rounded down to fill partitions evenly. Deleted afterwards."""
    name = create_topic(brokers, workload.partitions, name=unique("bench"))
    try:
        yield _fill(brokers, name, workload, events - events % workload.partitions)
    finally:
        delete_topics(brokers, name)


def delete_topics(brokers, prefix):
    admin = AdminClient(client_config(brokers))
    ours = [topic for topic in admin.list_topics(timeout=30).topics if topic.startswith(prefix)]
    for deleted in admin.delete_topics(ours).values():
        deleted.result()


def _fill(brokers, name, workload, events):
    started_s = time.time()
    producer = Producer(
        {
            **client_config(brokers),
            "enable.idempotence": True,
            "linger.ms": 100,
            "queue.buffering.max.messages": 2 * CHUNK,
            "delivery.report.only.error": True,
        }
    )
    rng = np.random.default_rng(0)
    cells = np.empty(events, np.int8)
    total_bytes = 0
    for first in range(0, events, CHUNK):
        ids = np.arange(first, min(first + CHUNK, events))
        times_ms = int(started_s * 1000) - workload.late_ms - workload.span_ms + ids * workload.span_ms // events
        payloads, cells[ids] = generate(workload, ids, times_ms, rng)
        total_bytes += sum(map(len, payloads))
        producer.flush()
        for place in range(workload.partitions):
            send = functools.partial(producer.produce, name, partition=(first + place) % workload.partitions)
            collections.deque(map(send, payloads[place :: workload.partitions]), maxlen=0)
    producer.flush()
    if set(end_offsets(brokers, name).values()) != {events // workload.partitions}:
        raise Failed("the broker did not take every event")
    progress(f"produced {events:,} events in {time.time() - started_s:.0f} s")
    return Topic(brokers, name, workload, cells, total_bytes / events)


def generate(workload, ids, times_ms, rng):
    """The payload of each event, and its cell in the tally."""

    def pick(texts, indexes):
        return np.array([text.encode() for text in texts], dtype=object)[indexes].tolist()

    count = len(ids)
    models = rng.integers(len(MODELS), size=count)
    labels = (rng.random(count) < 0.2).astype(int)
    logits = workload.logit_scale * (rng.normal(size=count) + 1.5 * labels - 1)
    times = times_ms.astype("datetime64[ms]").astype("S") if workload.iso_times else times_ms
    regions = [f"zone-{number}" for number in range(workload.regions)]
    columns = {
        "id": ("%014d", ids.tolist()),
        "time": ('"%sZ"' if workload.iso_times else "%d", times.tolist()),
        "model": ("%s", pick(MODELS, models)),
        "region": ("%s", pick(regions, rng.integers(len(regions), size=count))),
        "score": ("%r", (1 / (1 + np.exp(-logits))).tolist()),
        "label": ("%s", pick(workload.labels, labels)),
        "extra": ("%s", pick(workload.extras, rng.integers(len(workload.extras), size=count))),
    }
    template = (workload.template % {field: spec for field, (spec, _) in columns.items()}).encode()
    payloads = list(map(template.__mod__, zip(*(values for _, values in columns.values()), strict=True)))
    if workload.rewrite:
        payloads = list(map(workload.rewrite, payloads))
    malformed = rng.random(count) < workload.malformed
    for index in np.flatnonzero(malformed).tolist():
        payloads[index] = DAMAGE[index % len(DAMAGE)](payloads[index])
    return payloads, np.where(malformed, 4, 2 * models + labels)
