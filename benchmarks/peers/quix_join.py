"""Quix Streams: the same join, exactly-once, with RocksDB and its changelog.

Both inputs are unkeyed, so both go by id into one topic, which spares the time alignment that `concat` would
turn on. `join_asof` and `join_interval` can neither drop a duplicate nor take back an earlier result, so one
stateful step does the join. Payloads and state use msgspec.
Leaves out the end of waits, the forgetting of ids, and checks of the records.

It is given BROKERS PREDICTIONS LABELS OUTPUT GROUP DIRECTORY.
"""

import gc
import sys

import msgspec
from quixstreams import Application
from quixstreams.models import TopicConfig
from quixstreams.models.serializers import Deserializer, Serializer

BROKERS, PREDICTIONS, LABELS, OUTPUT, GROUP, DIRECTORY = sys.argv[1:]
HORIZON_MS = 7 * 86_400_000
REPLACES = {None: {"replaces": "unlabelled"}, 0: {"replaces": "negative"}, 1: {"replaces": "positive"}}

gc.disable()


class Prediction(msgspec.Struct, tag=0, gc=False):
    id: str
    timestamp: int
    model: str
    region: str
    score: float


class Label(msgspec.Struct, tag=1, gc=False):
    id: str
    at: int
    label: int


class Case(msgspec.Struct, array_like=True, gc=False):
    predictions: dict[str, tuple[int, str, float]] = {}
    labels: list[tuple[int, int]] = []
    sent: dict[str, int | None] = {}


class Reads(Deserializer):
    def __init__(self, decoder):
        super().__init__()
        self.decode = decoder.decode

    def __call__(self, value, ctx):
        return self.decode(value)


class Writes(Serializer):
    def __init__(self, encoder):
        self.encode = encoder.encode

    def __call__(self, value, ctx):
        return self.encode(value)


encode_case, decode_case = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Case).decode


def key_of(event):
    return event.id.encode()


def join(event, state):
    stored = state.get_bytes("")
    case = decode_case(stored) if stored else Case()
    if type(event) is Label:
        case.labels.append((event.at, event.label))
    else:
        case.predictions.setdefault(event.model, (event.timestamp, event.region, event.score))
    joined = []
    for model, (time_ms, region, score) in case.predictions.items():
        _, label = max((each for each in case.labels if abs(each[0] - time_ms) <= HORIZON_MS), default=(0, None))
        if case.sent.get(model, -1) != label:
            joined.append({"score": score, "label": label, "timestamp": time_ms, "model": model, "region": region})
            if model in case.sent:
                joined[-1]["streameval"] = REPLACES[case.sent[model]]
            case.sent[model] = label
    state.set_bytes("", encode_case(case))
    return joined


app = Application(
    BROKERS,
    consumer_group=GROUP,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    consumer_extra_config={"fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 10},
    producer_extra_config={"linger.ms": 20},
    commit_interval=1,
    state_dir=DIRECTORY,
    loglevel="WARNING",
)
by_id = app.topic(
    f"{GROUP}-by-id",
    value_serializer=Writes(msgspec.msgpack.Encoder()),
    value_deserializer=Reads(msgspec.msgpack.Decoder(Prediction | Label)),
    config=TopicConfig(num_partitions=8, replication_factor=1),
)
for name, kind in ((PREDICTIONS, Prediction), (LABELS, Label)):
    app.dataframe(app.topic(name, value_deserializer=Reads(msgspec.json.Decoder(kind)))).to_topic(by_id, key=key_of)
output = app.topic(OUTPUT, value_serializer=Writes(msgspec.json.Encoder()))
app.dataframe(by_id).apply(join, stateful=True, expand=True).to_topic(output)
app.run()
