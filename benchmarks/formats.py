"""Avro and Protobuf: payloads to a batch of valid events, against a plain loop over confluent-kafka's deserializer.

Both sides start from the same payloads in memory, with the schema already fetched, and are timed in CPU seconds.
The loop only collects the five mapped fields; streameval also checks them and builds its columns.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from benchmarks.measure import Failed, interleave, new_parser, print_table, spread
from streameval.config import Config
from streameval.events.reader import Reader
from streameval.kafka.reading import BATCH_SIZE
from tests.schemas.standin import StandIn
from tests.schemas.writers import AVRO_EVENT, Writers, as_message, avro_record, message_class

FEATURES = {"6 fields": 0, "46 fields": 40}  # A quarter of the further fields are text, and the rest doubles.
DISTINCT = 2000
CONTEXT = SerializationContext("events", MessageField.VALUE)
PROTO = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
message Event {{ string id = 1; google.protobuf.Timestamp timestamp = 2; string model = 3; string region = 4;
double score = 5; optional int32 label = 6; {} }}"""


def generate(features):
    rng = np.random.default_rng(0)
    now_ms = int(time.time() * 1000)
    return [
        {
            "id": f"event-{n:014d}",
            "timestamp": now_ms - n,
            "model": ("champion", "challenger")[rng.integers(2)],
            "region": f"zone-{rng.integers(7)}",
            "score": rng.random(),
            "label": int(rng.random() < 0.2),
            **{name: rng.random() if kind == "double" else f"kind-{n % 50}" for name, kind in features.items()},
        }
        for n in range(DISTINCT)
    ]


def avro(writers, features, events):
    """The payloads, and the plain loop that reads them."""
    write = writers.avro(AVRO_EVENT | {"fields": AVRO_EVENT["fields"] + avro_record(**features)["fields"]})
    deserialize = AvroDeserializer(writers.client)

    def loop(payloads):
        rows = []
        for payload in payloads:
            event = deserialize(payload, CONTEXT)
            rows.append((event["score"], event["label"], event["timestamp"], event["model"], event["region"]))
        return rows

    return [write(event).value for event in events], loop


def protobuf(writers, features, events):
    with tempfile.TemporaryDirectory() as root:
        further = " ".join(f"{kind} {name} = {n};" for n, (name, kind) in enumerate(features.items(), 7))
        Path(root, "event.proto").write_text(PROTO.format(further))
        kind = message_class("Event", root, "event.proto")
    write, deserialize = writers.protobuf(kind), ProtobufDeserializer(kind)

    def loop(payloads):
        rows = []
        for payload in payloads:
            event = deserialize(payload, CONTEXT)
            rows.append((event.score, event.label, event.timestamp, event.model, event.region))
        return rows

    return [write(as_message(event, kind)).value for event in events], loop


FORMATS = {"avro": avro, "protobuf": protobuf}


def compare(url, prepare, feature_count, options):
    features = {f"feature{n}": "double" if n % 4 else "string" for n in range(feature_count)}
    events = generate(features)
    payloads, loop = prepare(Writers(url), features, events)
    reader = Reader(Config.of({"schema_registry": [url], "segment": ["region"]}).input)

    def ours(batch):
        return reader.read_payloads(batch, int(time.time() * 1000))[0]

    wanted, batch = [(event["score"], event["label"]) for event in events], ours(payloads)
    if not wanted == [row[:2] for row in loop(payloads)] == list(zip(batch.scores, batch.classes, strict=True)):
        raise Failed("the scores and labels that were read are not those written")
    payloads = (payloads * (options.events // DISTINCT + 1))[: options.events]

    def rate(read):
        started_s = time.process_time()
        for first in range(0, len(payloads), BATCH_SIZE):
            read(payloads[first : first + BATCH_SIZE])
        return len(payloads) / (time.process_time() - started_s)

    rates = interleave({"streameval": lambda: rate(ours), "loop": lambda: rate(loop)}, options.runs)
    ratio = statistics.median(rates["streameval"]) / statistics.median(rates["loop"])
    return spread(rates["streameval"]), spread(rates["loop"]), f"{ratio:.1f}x"


def main(argv):
    parser = new_parser(__name__, __doc__, FORMATS)
    parser.add_argument("--events", type=int, default=100_000, help="events in each run")
    options = parser.parse_args(argv)
    with StandIn() as registry:
        rows = [
            (f"{name.title()}, {width}", *compare(registry.url, FORMATS[name], count, options))
            for name in options.only
            for width, count in FEATURES.items()
        ]
    print_table(["Events a CPU second", "streameval", "deserializer loop", "ratio"], rows)
