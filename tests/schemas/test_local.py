import io
import json

import fastavro
import pytest
from confluent_kafka.schema_registry.confluent.type.decimal_pb2 import Decimal
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from streameval.errors import UsageError
from streameval.events.reader import Reader
from tests.schemas.reading import ReadBothWays, config, events, messages
from tests.schemas.writers import AVRO_EVENT, PROTOS, as_message, avro_record, descriptor_set, message_class

EVENTS = events(40)
EXPECTED = vars(ReadBothWays([json.dumps(event).encode() for event in EVENTS]))


def bare(schema, value):
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, value)
    return stream.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return tmp_path / name

    return save


def test_avro_with_and_without_a_prefix(saved, writers):
    path, write = saved("event.avsc", AVRO_EVENT), writers.avro()
    records = [write(event) if n % 2 else bare(AVRO_EVENT, event) for n, event in enumerate(EVENTS)]
    assert vars(ReadBothWays(records, schema=path)) == EXPECTED
    assert ReadBothWays([None, b"", b"{}", records[0] + b"x"], schema=path).rejects == {
        "empty": [0, 1],
        "malformed": [2, 3],
    }


@pytest.mark.parametrize(
    ("avro", "proto", "own"),
    [
        ("string", "string", "text"),
        ({"type": "array", "items": "int"}, "repeated int32", [5]),
        (avro_record("Own", weight="double", replaces="int"), "Own", {"weight": 5, "replaces": 7}),
        ({"type": "map", "values": "double"}, "map<string, double>", {"weight": 5}),
    ],
)
def test_a_users_own_field_named_streameval(saved, avro, proto, own):
    schema, event = avro_record(score="double", streameval=avro), {"score": 0.5, "streameval": own}
    source = f"""syntax = "proto3";
        message Event {{ double score = 1; {proto} streameval = 2; }}
        message Own {{ double weight = 1; int32 replaces = 2; }}"""
    path = saved("own.proto", source.encode())
    message = message_class("Event", path.parent, path.name)(**event)
    for file, payload in ((saved("own.avsc", schema), bare(schema, event)), (path, message.SerializeToString())):
        batch, rejects = Reader(config(schema=file).input).read(messages([payload]))
        assert (batch.scores.tolist(), batch.weights, batch.signs, rejects) == ([0.5], None, None, {})


@pytest.mark.parametrize(
    ("avro", "proto", "scores"),
    [
        ({"type": "array", "items": "float"}, "repeated float", [0.29, 0.71]),
        ({"type": "map", "values": "double"}, "map<string, double>", {"dog": 0.71, "cat": 0.29}),
        (
            {"type": "array", "items": avro_record("Item", label="string", score="double")},
            "repeated Item",
            [{"label": "dog", "score": 0.71}, {"label": "cat", "score": 0.29}],
        ),
    ],
)
def test_the_scores_and_labels_of_classes(saved, avro, proto, scores):
    schema, event = (
        avro_record(score=avro, label={"type": "array", "items": "string"}),
        {"score": scores, "label": ["dog"]},
    )
    source = f"""syntax = "proto3";
        message Event {{ {proto} score = 1; repeated string label = 2; }}
        message Item {{ string label = 1; double score = 2; }}"""
    path = saved("classes.proto", source.encode())
    message = message_class("Event", path.parent, path.name)(**event)
    for file, payload in ((saved("classes.avsc", schema), bare(schema, event)), (path, message.SerializeToString())):
        batch, _ = Reader(config(schema=file, classes="cat,dog").input).read(messages([payload]))
        assert (batch.scores.tolist(), batch.labels.values) == ([[0.29, 0.71]], [(1,)])


def test_avro_that_reads_both_ways_goes_with_the_others(saved):
    schema = avro_record(a="int", b="int", note="string", score="float")
    values = [{"a": 0, "b": 0, "note": "n\x0a\x02\x02\x02z", "score": 0.5}, {"a": 1, "b": 1, "note": "", "score": 0.1}]
    read = ReadBothWays([bare(schema, value) for value in values], schema=saved("event.avsc", schema), by="a")
    assert (read.scores, read.by) == ([0.5, 0.1], {"a": ["0", "1"]})


@pytest.mark.parametrize("compiled", [False, True])
def test_protobuf_with_and_without_a_prefix(saved, writers, compiled):
    path = saved("events.desc", descriptor_set()) if compiled else PROTOS / "shop" / "events.proto"
    write = writers.events()["protobuf"]
    records = [write(event) if n % 2 else as_message(event).SerializeToString() for n, event in enumerate(EVENTS)]
    assert vars(ReadBothWays(records, schema=path)) == EXPECTED


@pytest.mark.parametrize("name", ["Item", "shop.Rich.Item"])
def test_a_named_message(saved, writers, name):
    item = message_class("shop.Rich.Item")
    records = [item(score=0.29).SerializeToString(), b"", None, b'{"score": 1}', writers.protobuf(item)(item(score=1))]
    read = ReadBothWays(records, schema=saved("events.desc", descriptor_set()), message=name)
    assert (read.scores, read.rejects) == ([0.29, 0, 1], {"empty": [2], "malformed": [3]})


def test_proto2_defaults_and_the_types_that_come_with_the_libraries(saved):
    source = b"""syntax = "proto2"; import "google/type/money.proto";
        message E { optional double score = 1 [default = 0.5]; optional google.type.Money money = 2; }"""
    read = ReadBothWays([b"\x12\x00", b"\x09" + bytes(8)], schema=saved("e.proto", source))
    assert (read.scores, read.rejects) == ([0], {"missing_score": [0]})


@pytest.mark.parametrize(
    ("name", "content", "options", "said"),
    [
        ("e.avsc", b"{", {}, "not an Avro schema"),
        ("e.avsc", AVRO_EVENT, {"message": "E"}, "no message types"),
        ("e.proto", b"message {", {}, "e.proto:1"),
        ("e.bin", b"\xff\xff", {}, "descriptor set"),
        ("e.bin", descriptor_set(), {"message": "Evnt"}, "did you mean Event"),
    ],
    ids=["avro", "avro message", "proto", "other", "message"],
)
def test_unusable_files(saved, name, content, options, said):
    with pytest.raises(UsageError, match=said):
        ReadBothWays([], schema=saved(name, content), **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(UsageError, match="cannot read the schema"):
        ReadBothWays([], schema=tmp_path / "e.avsc")


def test_confluents_decimal(saved):
    field = {"name": "score", "number": 1, "type": "TYPE_MESSAGE", "type_name": ".confluent.type.Decimal"}
    file = {
        "name": "e",
        "dependency": [Decimal.DESCRIPTOR.file.name],
        "message_type": [{"name": "E", "field": [field]}],
    }
    numbers = [Decimal(value=b"\x1d", scale=scale).SerializeToString() for scale in (2, -1, 2**31 - 1)]
    path = saved("e.desc", FileDescriptorSet(file=[file]).SerializeToString())
    read = ReadBothWays([bytes([10, len(number)]) + number for number in numbers], schema=path)
    assert (read.scores, read.rejects) == ([0.29, 290], {"bad_score": [2]})


def test_an_avro_default_of_the_wrong_type_is_harmless(saved):
    schema = avro_record(score="double")
    payload = bare(schema, {"score": 0.5})
    schema["fields"][0]["default"] = "none"
    assert ReadBothWays([payload], schema=saved("e.avsc", schema)).scores == [0.5]
