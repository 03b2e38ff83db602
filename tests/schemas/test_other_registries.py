"""Real Apicurio, and the stand-in serving Protobuf as text, as Confluent, Karapace and Redpanda do."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient

from tests.schemas.reading import Read, events
from tests.schemas.writers import PROTOS, Writers, as_message
from tests.support import apicurio, broker

EVENTS = events(60)
PLAIN = [json.dumps(event).encode() for event in EVENTS]


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + b"\0" + body


def written_with_text_schemas(url):
    """As Java's serializer registers them."""
    client, reference = SchemaRegistryClient({"url": url}), SchemaReference("shop/model.proto", "model", 1)
    client.register_schema("model", Schema((PROTOS / "shop/model.proto").read_text(), "PROTOBUF"))
    schema_id = client.register_schema(
        "text", Schema((PROTOS / "shop/events.proto").read_text(), "PROTOBUF", [reference])
    )
    return [framed(schema_id, as_message(event).SerializeToString()) for event in EVENTS]


def register(registry, subject, text, references=()):
    return registry.register(subject, {"schema": text, "schemaType": "PROTOBUF", "references": list(references)})["id"]


def test_avro_and_protobuf_read_from_real_apicurio():
    if reason := broker.why_unavailable():
        pytest.skip(reason)
    with apicurio.running() as url:
        for records in (list(map(Writers(url).avro(), EVENTS)), written_with_text_schemas(url)):
            assert vars(Read(records, schema_registry=url)) == vars(Read(PLAIN))
        assert Read([framed(999, b"")], schema_registry=url).rejects == {"unknown_schema": [0]}


def test_text_is_asked_for_in_no_special_format(registry):
    """Apicurio 3 answers 400 if an Avro schema is asked for in one."""
    records = written_with_text_schemas(registry.url)
    registry.requests.clear()
    assert vars(Read(records, schema_registry=registry.url)) == vars(Read(PLAIN))
    assert len(registry.requests) == 2 and not any("format" in path for path in registry.requests)


def test_the_files_that_a_registry_takes_as_given_need_no_reference(registry):
    given = ["google/type/decimal", "google/type/interval", "google/type/phone_number", "confluent/meta"]
    imports = "".join(f'import "{name}.proto";' for name in (*given, "confluent/type/decimal"))
    fields = "google.type.Decimal score = 1; google.type.Interval span = 2; confluent.type.Decimal fee = 3;"
    schema_id = register(registry, "given", f'syntax = "proto3"; {imports} message Event {{ {fields} }}')
    read = Read([framed(schema_id, b"\x0a\x06\x0a\x040.25")], schema_registry=registry.url, score="score.value")
    assert read.scores == [0.25]


@pytest.mark.parametrize("name", ["../outside.proto", "{}/outside.proto", "nul\0.proto"])
def test_a_reference_cannot_name_a_file_elsewhere(registry, tmp_path, name):
    register(registry, "inner", 'syntax = "proto3";')
    reference = {"name": name.format(tmp_path), "subject": "inner", "version": 1}
    schema_id = register(registry, "outer", 'syntax = "proto3"; message Event { double score = 1; }', [reference])
    assert Read([framed(schema_id, b"")], schema_registry=registry.url).rejects == {"bad_schema": [0]}
    assert not list(tmp_path.iterdir())
