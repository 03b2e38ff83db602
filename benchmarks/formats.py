"""The same events as JSON, Avro and Protobuf: from payloads in memory to a batch of valid events, in CPU time.

The schemas are already fetched from the registry. A damaged payload is cut short, or has junk after it or all through.
"""

import functools
import json
import statistics
import tempfile
import time
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from benchmarks.measure import Failed, interleave, new_parser, print_table
from streameval.config import Config
from streameval.events.reader import Reader
from streameval.kafka.consumers import BATCH_BYTES
from streameval.kafka.reading import BATCH_SIZE
from tests.schemas.standin import StandIn
from tests.schemas.writers import AVRO_EVENT, Writers, as_message, avro_record, message_class

FORMATS = ("json", "avro", "protobuf")
DISTINCT = 2000  # Events, which a batch repeats in a random order.
DAMAGE = (lambda payload: payload[:-7], lambda payload: payload + b"\xff", lambda payload: payload[:5] + b"\xff" * 40)
PROTO = 'syntax = "proto3"; import "google/protobuf/timestamp.proto"; message Event {{ {} }}'
PROTO_FIELDS = """string id = 1; google.protobuf.Timestamp timestamp = 2; string model = 3; string region = 4;
double score = 5; optional int32 label = 6;"""


class Shape(NamedTuple):
    avro: dict
    proto: str  # The body of its message.
    event: Any  # From the usual event and a source of chance, to one of this shape.
    options: dict


def flat(width):
    """A quarter of the fields beyond the usual six are text, and the rest doubles."""
    kinds = {f"feature{n}": "double" if n % 4 else "string" for n in range(width - 6)}
    return Shape(
        AVRO_EVENT | {"fields": AVRO_EVENT["fields"] + avro_record(**kinds)["fields"]},
        PROTO_FIELDS + " ".join(f"{kind} {name} = {n};" for n, (name, kind) in enumerate(kinds.items(), 7)),
        lambda event, rng: (
            event
            | {name: rng.random() if kind == "double" else f"kind-{rng.randrange(50)}" for name, kind in kinds.items()}
        ),
        {"segment": ["region"]},
    )


def nested_event(event, rng):
    score = round(event["score"], 4)
    return {
        "id": event["id"],
        "timestamp": event["timestamp"],
        "served": {"name": event["model"], "version": rng.randrange(3)},
        "tags": {"region": event["region"]} | {key: f"v{rng.randrange(9)}" for key in rng.sample("abcde", 2)},
        "features": [round(rng.random(), 4) for _ in range(rng.randrange(10, 30))],
        "probabilities": [round(1 - score, 4), score],
        "note": rng.choice([None, "réessayé"]),
        "label": event["label"],
    }


NESTED = Shape(
    avro_record(
        id="string",
        timestamp={"type": "long", "logicalType": "timestamp-millis"},
        served=["null", avro_record("Served", name="string", version="int")],
        tags={"type": "map", "values": "string"},
        features={"type": "array", "items": "float"},
        probabilities={"type": "array", "items": "float"},
        note=["null", "string"],
        label=["null", "int"],
    ),
    """message Served { string name = 1; int32 version = 2; }
    string id = 1; google.protobuf.Timestamp timestamp = 2; Served served = 3; map<string, string> tags = 4;
    repeated float features = 5; repeated float probabilities = 6; optional string note = 7; optional int32 label = 8;
    """,
    nested_event,
    {"score": ["probabilities[1]"], "by": ["served.name"], "segment": ["tags.region"]},
)
SHAPES = {"6-fields": flat(6), "46-fields": flat(46), "nested": NESTED}


def events_of(shape, count, now_ms):
    rng = Random(0)
    usual = (
        {
            "id": f"event-{n:014d}",
            "timestamp": now_ms - n,
            "model": rng.choice(["champion", "challenger"]),
            "region": f"zone-{rng.randrange(7)}",
            "score": rng.random(),
            "label": int(rng.random() < 0.2),
        }
        for n in range(count)
    )
    return [shape.event(event, rng) for event in usual]


def message_kind(shape):
    with tempfile.TemporaryDirectory() as root:
        Path(root, "event.proto").write_text(PROTO.format(shape.proto))
        return message_class("Event", root, "event.proto")


def writer(format_, shape, registry_url):
    """From an event to its payload. Avro and Protobuf are written, and registered, by confluent-kafka's serializers."""
    if format_ == "json":
        return lambda event: json.dumps(event, separators=(",", ":")).encode()
    if format_ == "avro":
        write = Writers(registry_url).avro(shape.avro)
        return lambda event: write(event).value
    kind = message_kind(shape)
    write = Writers(registry_url).protobuf(kind)
    return lambda event: write(as_message(event, kind)).value


def compare(url, shape, options):
    """For each share of damaged payloads, the nanoseconds an event in each format."""
    now_ms, rng = int(time.time() * 1000), Random(0)
    events = events_of(shape, DISTINCT, now_ms)
    written = {name: list(map(writer(name, shape, url), events)) for name in FORMATS}
    order = rng.choices(range(DISTINCT), k=BATCH_SIZE)

    def cost_ns(reader, payloads):
        size = min(options.batch, BATCH_BYTES * len(payloads) // sum(map(len, payloads)))  # As a counter's are bounded.
        batches = [payloads[first : first + size] for first in range(0, len(payloads) - size + 1, size)]
        batches *= -(-options.events // (size * len(batches)))
        started_ns = time.process_time_ns()
        for batch in batches:
            reader.read_payloads(batch, now_ms)
        return round((time.process_time_ns() - started_ns) / sum(map(len, batches)))

    for share in (0, 0.01):
        bad = {at: rng.choice(DAMAGE) for at in rng.sample(range(len(order)), int(share * len(order)))}
        cases, results = {}, []
        for name, distinct in written.items():
            payloads = [bytes(bytearray(bad.get(at, bytes)(distinct[n]))) for at, n in enumerate(order)]
            registry = {} if name == "json" else {"schema_registry": [url]}
            reader = Reader(Config.of(shape.options | registry).input)
            for _ in range(2):  # The first time, it fetches the schema.
                batch, rejects = reader.read_payloads(payloads, now_ms)
            results.append((batch.scores.tolist(), batch.classes.tolist(), batch.times_ms.tolist()))
            if results[-1] != results[0] or {int(at) for each in rejects.values() for at in each} != bad.keys():
                raise Failed(f"{name} did not give the events that were written")
            cases[name] = functools.partial(cost_ns, reader, payloads)
        yield share, [statistics.median(costs) for costs in interleave(cases, options.runs).values()]


def main(argv):
    parser = new_parser(__name__, __doc__, SHAPES)
    parser.add_argument("--events", type=int, default=100_000, help="events in each run")
    parser.add_argument("--batch", type=int, default=BATCH_SIZE, help="the most payloads in a batch")
    options = parser.parse_args(argv)
    with StandIn() as registry:
        rows = [
            (name, f"{share:.0%}", *(f"{cost:,.0f}" for cost in costs))
            for name in options.only
            for share, costs in compare(registry.url, SHAPES[name], options)
        ]
    print_table(["CPU nanoseconds an event", "Damaged", "JSON", "Avro", "Protobuf"], rows)
