"""The scan has two witnesses: the same events as JSON, and for damaged payloads the format's own library."""

import functools
import io
import json
from random import Random
from unittest.mock import patch

import fastavro
import numpy as np
import pytest

from streameval.events.columns import listed
from streameval.events.ids import IdReader
from streameval.events.reader import Reader
from streameval.events.schemas import cursor
from streameval.events.schemas.decoder import SchemaDecoder
from streameval.events.times import KafkaTimes
from tests.schemas.reading import NOW_MS, Read, config, events, messages
from tests.schemas.writers import PROTOS, as_message, avro_record, descriptor_set, message_class


def array(items):
    return {"type": "array", "items": items}


WIDE = avro_record(
    "Wide",
    id="long",
    timestamp={"type": "long", "logicalType": "timestamp-millis"},
    model="string",
    note="string",
    score="double",
    label=["null", "int"],
    verdict={"type": "enum", "name": "Verdict", "symbols": ["FINE", "FRAUD"]},
    probabilities=array("float"),
    marks=array("int"),
    items=array(avro_record("Item", score="float", label="boolean", name=["string", "null"])),
    classes={"type": "map", "values": "double"},
    best=["null", "Item"],
    share=["null", "double"],
    word=["null", "string"],
    number=["null", "string", "int"],
    tags=array("string"),
    inside="string",
    parent=["null", "Wide"],
    x="double",
    y="float",
    z="double",
)
SCANNED = [
    {},
    {"segment": ["id", "note", "word", "number", "share", "y", "absent"], "weight": "share"},
    {"score": "probabilities[1]", "label": "verdict", "positive": "fraud", "by": "tags[0]"},
    {"score": "items[*].score", "label": "items[*].label", "segment": ["items[*].name", "marks[*]"]},
    {"score": "classes.fraud", "label": "best.label", "segment": ["best.name", "marks[1]", "timestamp"]},
    {"score": "probabilities", "classes": "0,1", "where": "model=champion"},
]
NOT_SCANNED = [{"score": "inside.p"}, {"score": "classes", "classes": "ok,fraud"}, {"score": "best.label"}]


def wide_event(rng):
    def some(make, lengths=(0, 1, 2, 2, 2, 2, 3)):
        return [make() for _ in range(rng.choice(lengths))]

    def text():
        return rng.choice(["", "a", "a\0", "défi", "12345678", "x" * 127, "é" * 100, str(rng.random())])

    def item():
        return {"score": rng.randrange(1001) / 1000, "label": rng.random() < 0.5, "name": rng.choice([None, text()])}

    word, number = rng.choice([(text(), None), (None, rng.randrange(-2, 2)), (None, None)])
    return {
        "id": rng.choice([0, -1, 2**63 - 1, -(2**63), rng.getrandbits(rng.randrange(64))]),
        "timestamp": NOW_MS - rng.randrange(10**6),
        "model": rng.choice(["champion", "champion", "défi"]),
        "note": text(),
        "score": rng.choice([0.0, 0.29, rng.random()]) if rng.random() < 0.98 else float("nan"),
        "label": rng.choice([0, 1, 0, 1, None, -1]),
        "verdict": rng.choice(["FINE", "FRAUD"]),
        "probabilities": some(lambda: rng.randrange(1001) / 1000),
        "marks": some(lambda: rng.choice([0, -1, 300, -(2**31)])),
        "items": some(item),
        "classes": {key: rng.choice([0.0, rng.random()]) for key in some(lambda: rng.choice(["ok", "fraud", ""]))},
        "best": rng.choice([None, item()]),
        "share": rng.choice([None, 0.0, rng.random()]),
        "word": word,
        "number": number,
        "tags": some(text),
        "inside": json.dumps({"p": rng.random()}),
        "parent": None,
        **{feature: rng.choice([0.0, 0.5, 0.25]) for feature in "xyz"},
    }


def as_avro(event, schema=fastavro.parse_schema(WIDE)):  # noqa: B008
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, event)
    return stream.getvalue()


def as_protobuf(event):
    share = None if event["share"] is None else {"value": event["share"]}
    return as_message(event | {"share": share}, message_class("Wide", PROTOS, "shop/wide.proto")).SerializeToString()


@functools.cache
def written(seed):
    rng = Random(seed)
    wide = [wide_event(rng) for _ in range(300)]
    ways = {"json": lambda event: json.dumps(event).encode(), "avro": as_avro, "protobuf": as_protobuf}
    return {name: list(map(write, wide)) for name, write in ways.items()}


def damaged(payload, rng):
    at = rng.randrange(len(payload))
    junk = rng.choice([rng.randbytes(1), rng.randbytes(1), bytes([rng.randrange(8)]), b"\xff" * rng.randrange(12)])
    kinds = [payload[:at], payload[:at] + junk + payload[at + 1 :], payload + junk, payload + payload, None, b""]
    return rng.choices([payload, *kinds], [10, 2, 10, 1, 1, 0.3, 0.3])[0]


def all_of(reader, payloads):
    batch, rejects = reader.read(messages(payloads))
    numbers = [batch.scores, batch.classes, batch.times_ms, batch.weights, batch.origins]
    return (
        [None if column is None else np.nan_to_num(column, nan=-7).tolist() for column in numbers],
        {name: listed(column) for name, column in (batch.by | batch.segments).items()},
        {reason: positions.tolist() for reason, positions in rejects.items()},
    )


@pytest.fixture(scope="module", params=["avro", "protobuf"])
def schema(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / {"avro": "avro.avsc", "protobuf": "protobuf.desc"}[request.param]
    is_avro = request.param == "avro"
    path.write_bytes(json.dumps(WIDE).encode() if is_avro else descriptor_set(PROTOS, "shop/wide.proto"))
    return path


@pytest.fixture
def given_up(monkeypatch):
    """The payloads that were not scanned."""
    found, via_json = [], SchemaDecoder._via_json
    monkeypatch.setattr(cursor, "FEW", 2)
    monkeypatch.setattr(SchemaDecoder, "_via_json", lambda *args: found.extend(args[1]) or via_json(*args))
    return found


@pytest.mark.parametrize("options", SCANNED + NOT_SCANNED, ids=str)
def test_the_same_events_read_as_their_json_does(schema, given_up, options):
    payloads = written(0)
    expected = all_of(Reader(config(**options).input), payloads["json"])
    assert all_of(Reader(config(schema=schema, **options).input), payloads[schema.stem]) == expected
    assert (len(given_up) < 150) == (options in SCANNED)


@pytest.mark.parametrize("options", SCANNED, ids=str)
def test_damage_has_the_same_verdict_from_the_scan_as_from_the_library(schema, given_up, options):
    rng = Random(str(options))
    payloads = [damaged(payload, rng) for payload in written(0)[schema.stem] * 3]
    reader = Reader(config(schema=schema, **options).input)
    scanned = all_of(reader, payloads)
    assert len(given_up) < 0.8 * len(payloads)
    with patch.object(cursor, "FEW", len(payloads) + 1):
        assert all_of(reader, payloads) == scanned


def test_schemas_formats_and_junk_in_one_batch(registry, writers, given_up):
    wide, rng = events(300), Random(0)
    ways = list(writers.events().values())
    records = [rng.choice(ways)(event) for event in wide]
    texts = [json.dumps(event).encode() for event in wide]
    for at in range(0, 300, 30):
        records[at] = texts[at] = b"junk"
    reader = Reader(config(schema_registry=registry.url).input)
    assert vars(Read(records, reader)) == vars(Read(records, reader)) == vars(Read(texts))
    assert len(given_up) < 300 + 130  # The first time, their schemas had yet to be fetched.


def test_a_long_array_does_not_hold_up_its_batch(schema, given_up):
    long = {"avro": as_avro, "protobuf": as_protobuf}[schema.stem](wide_event(Random(0)) | {"tags": [""] * 50_000})
    payloads = [*written(0)[schema.stem], long]
    with patch.object(cursor.Cursor, "skip", autospec=True, side_effect=cursor.Cursor.skip) as steps:
        assert 300 in Reader(config(schema=schema).input).decode(payloads).only_row_of_each(301)
    assert (steps.call_count < 1000, long in given_up) == (True, True)


CHANGE_PROTO = """syntax = "proto3";
message Envelope { Row before = 1; Row after = 2; string op = 3; }
message Row { string id = 1; optional int32 label = 2; }"""
CHANGE_AVRO = avro_record(
    before=["null", avro_record("Row", id="string", label=["null", "int"])], after=["null", "Row"], op="string"
)


@pytest.mark.parametrize("label", ["after.label", "after.absent"])
def test_change_events_withdraw_labels_in_every_format(tmp_path, given_up, label):
    rows = [{"id": "a", "label": 1}, {"id": "a", "label": None}, {"id": "b", "label": 0}]
    changes = [(None, rows[0]), (rows[0], rows[1]), (rows[0], rows[2]), (rows[2], None)] * 2
    changes = [{"before": before, "after": after, "op": "u"} for before, after in changes]
    (tmp_path / "c.avsc").write_text(json.dumps(CHANGE_AVRO))
    (tmp_path / "c.proto").write_text(CHANGE_PROTO)
    envelope = message_class("Envelope", tmp_path, "c.proto")

    def labels(payloads, **options):
        ids, records = IdReader(config(label=label, **options).input, "label", "after.id"), messages(payloads)
        found = ids.identify(ids.reader.decode(payloads, records), lambda rows: KafkaTimes(records, rows.record_of_row))
        rejects = {reason: positions.tolist() for reason, positions in found.events.rejects.items()}
        return found.ids, found.events.batch.classes.tolist(), found.deletes.ids, rejects

    expected = labels([json.dumps(change).encode() for change in changes])
    assert labels([as_avro(change, CHANGE_AVRO) for change in changes], schema=tmp_path / "c.avsc") == expected
    assert labels([envelope(**c).SerializeToString() for c in changes], schema=tmp_path / "c.proto") == expected
    assert expected[2] == [b"a", b"b"] * 2
    assert list(expected[3]) == ([] if label == "after.label" else ["missing_label"])
