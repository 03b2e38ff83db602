import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from tests.schemas.reading import NOW_MS, ReadBothWays
from tests.schemas.writers import avro_record

MOMENT = datetime(2026, 3, 1, 12, 0, 0, 123456, UTC)
MOMENT_MS = 1_772_366_400_123
HUGE = b"\xfe" + b"\xff" * 7 + b"\x7f"  # 2**62 - 1


def array(items):
    return {"type": "array", "items": items}


@pytest.mark.parametrize(
    ("kind", "logical", "value", "ms"),
    [
        ("long", "timestamp-millis", MOMENT, MOMENT_MS),
        ("long", "timestamp-micros", MOMENT, MOMENT_MS),
        ("long", "timestamp-nanos", MOMENT_MS * 10**6 + 456_000, MOMENT_MS),
        ("long", "local-timestamp-micros", MOMENT.replace(tzinfo=None), MOMENT_MS),
        ("int", "date", date(2026, 3, 1), MOMENT_MS - 12 * 3_600_000 - 123),
        ("string", "unheard-of", MOMENT.isoformat(), MOMENT_MS),
    ],
)
def test_logical_times(registry, writers, kind, logical, value, ms):
    write = writers.avro(avro_record(score="double", timestamp=["null", {"type": kind, "logicalType": logical}]))
    records = [write({"score": 0.5, "timestamp": time}) for time in (value, None)]
    assert ReadBothWays(records, schema_registry=registry.url).times_ms == [ms, NOW_MS]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("float", 0.29),
        (["null", "string", "float"], 0.29),
        (["null", "double", "string"], "0.29"),
        ({"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 4}, Decimal("0.29")),
        (
            {"type": "fixed", "name": "D", "size": 4, "logicalType": "decimal", "precision": 5, "scale": 2},
            Decimal("0.29"),
        ),
    ],
)
def test_a_score_written_as_029_is_029(registry, writers, kind, value):
    assert ReadBothWays(
        [writers.avro(avro_record(score=kind))({"score": value})], schema_registry=registry.url
    ).scores == [0.29]


@pytest.mark.parametrize("kind", ["float", "double"])
def test_a_score_that_is_not_finite_is_bad_and_a_feature_is_harmless(registry, writers, kind):
    write = writers.avro(avro_record(score=["null", kind], feature=kind))
    records = [write({"score": score, "feature": float("nan")}) for score in (float("nan"), float("inf"), None, 0.5)]
    read = ReadBothWays(records, schema_registry=registry.url)
    assert (read.scores, read.rejects) == ([0.5], {"bad_score": [0, 1], "missing_score": [2]})


def test_enums_maps_and_unions_of_records_among_skipped_fields(registry, writers):
    model = avro_record(
        "Model", size="double", name="bytes", key={"type": "fixed", "name": "K", "size": 16, "logicalType": "uuid"}
    )
    write = writers.avro(
        avro_record(
            flag="boolean",
            shadow=model,
            kind={"type": "enum", "name": "Verdict", "symbols": ["FINE", "FRAUD"]},
            notes={"type": "map", "values": array("string")},
            label="Verdict",
            served=["null", "Model"],
            classes={"type": "map", "values": "float"},
            tail="float",
        )
    )
    key = uuid.UUID(int=7)
    served = {"size": 1.0, "name": b"v7", "key": key.bytes}
    rest = {"flag": True, "shadow": served, "kind": "FINE", "notes": {"a": ["b"]}, "tail": 0.0}
    records = [
        write(rest | {"label": "FRAUD", "served": served, "classes": {"ok": 0.3, "fraud": 0.7}}),
        write(rest | {"label": "FINE", "served": None, "classes": {"fraud": 0.1}}),
    ]
    options = {"score": "classes.fraud", "positive": "fraud", "by": ["served.name", "served.key"]}
    read = ReadBothWays(records, schema_registry=registry.url, **options)
    assert (read.scores, read.classes) == ([0.7, 0.1], ["positive", "negative"])
    assert read.by == {"served.name": ["v7", ""], "served.key": [str(key), ""]}


def test_batches(registry, writers):
    item = avro_record("Item", score="float", label="int")
    items = [{"score": 0.1, "label": 0}, {"score": 0.9, "label": 1}]
    cases = [
        (array(item), items, {}),
        (avro_record(items=array(item)), {"items": items}, {"score": "items[*].score", "label": "items[*].label"}),
        (
            avro_record(p=array(array("double")), y=array("boolean")),
            {"p": [[0.9, 0.1], [0.1, 0.9]], "y": [False, True]},
            {"score": "p[*][1]", "label": "y[*]"},
        ),
    ]
    for schema, value, options in cases:
        read = ReadBothWays([writers.avro(schema)(value)], schema_registry=registry.url, **options)
        assert (read.scores, read.classes) == ([0.1, 0.9], ["negative", "positive"])


def test_references_that_share_a_reference(registry, writers):
    def register(name, references=(), **fields):
        schema = avro_record(f"shop.{name}", **fields)
        writers.client.register_schema(name, Schema(json.dumps(schema), "AVRO", list(references)))
        return SchemaReference(f"shop.{name}", name, 1)

    number = register("Number", value="float")
    both = [register("Output", [number], score="shop.Number"), register("Truth", [number], label="shop.Number")]
    write = writers.avro(avro_record(out="shop.Output", truth="shop.Truth"), both)
    record = write({"out": {"score": {"value": 0.29}}, "truth": {"label": {"value": 1}}})
    read = ReadBothWays([record], schema_registry=registry.url, score="out.score.value", label="truth.label.value")
    assert (read.scores, read.classes) == ([0.29], ["positive"])


@pytest.mark.parametrize(
    ("kind", "value", "damage"),
    [
        ("string", "", HUGE),
        (array("double"), [], HUGE),
        (array("null"), [], HUGE),
        (array(avro_record("Nothing")), [], HUGE),
        ({"type": "map", "values": "null"}, {}, HUGE),
        (["null", "Event"], {"other": None, "score": 0.1}, b"\x02" * 1_000_000),
        ("long", 0, b"\xff" * 1_000_000),
    ],
    ids=["string", "doubles", "nulls", "empty records", "map", "recursion", "varint"],
)
@pytest.mark.parametrize("mapped", [False, True])
def test_endless_lengths_and_depths_cost_only_their_record(registry, writers, kind, value, damage, mapped):
    good = writers.avro(avro_record(other=kind, score="double"))({"other": value, "score": 0.5}).value
    options = {"segment": "other"} if mapped else {}
    read = ReadBothWays([good, good[:5] + damage + good[-8:], good], schema_registry=registry.url, **options)
    assert read.rejects.pop("malformed") == [1]
    assert read.scores == [0.5, 0.5] or (mapped and read.rejects == {"wrong_type": [0, 2]})


def test_the_limit_of_nesting(registry, writers):
    one = writers.avro(avro_record(parent=["null", "Event"], score="double"))({"parent": None, "score": 0.5}).value
    records = [one[:5] + b"\x02" * (depth - 1) + b"\x00" + one[-8:] * depth for depth in (64, 65)]
    read = ReadBothWays(records, schema_registry=registry.url)
    assert (read.scores, read.rejects) == ([0.5], {"malformed": [1]})
