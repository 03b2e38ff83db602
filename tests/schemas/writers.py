"""Payloads as confluent-kafka's own serializers write them."""

import functools
import json
import tempfile
from pathlib import Path

import grpc_tools.protoc
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.support.topics import Record

PROTOS = Path(__file__).with_name("protos")


def avro_record(name="Event", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


AVRO_EVENT = avro_record(
    id="string",
    timestamp={"type": "long", "logicalType": "timestamp-millis"},
    model="string",
    region="string",
    score="double",
    label=["null", "int"],
)


@functools.cache
def descriptor_set(root=PROTOS, file="shop/events.proto"):
    well_known = Path(grpc_tools.__file__).with_name("_proto")
    with tempfile.NamedTemporaryFile() as output:
        options = [f"-I{root}", f"-I{well_known}", "--include_imports", f"-o{output.name}"]
        assert grpc_tools.protoc.main(["protoc", *options, file]) == 0
        return output.read()


@functools.cache
def message_class(name, *source):
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor_set(*source)).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def as_message(event, kind=None):
    """A dict whose time is in milliseconds, as a message of shop.Event or of `kind`."""
    seconds, ms = divmod(event["timestamp"], 1000)
    return (kind or message_class("shop.Event"))(**event | {"timestamp": {"seconds": seconds, "nanos": ms * 10**6}})


class Writers:
    """Each method gives a function from a value to a `Record`."""

    def __init__(self, url, header=False):
        self.client = SchemaRegistryClient({"url": url})
        self._conf = {"schema.id.serializer": header_schema_id_serializer} if header else {}

    def avro(self, schema=AVRO_EVENT, references=()):
        return self._writer(
            AvroSerializer(self.client, Schema(json.dumps(schema), "AVRO", references), conf=self._conf)
        )

    def json(self):
        return self._writer(JSONSerializer('{"title": "Event", "type": "object"}', self.client, conf=self._conf))

    def protobuf(self, kind=None):
        return self._writer(ProtobufSerializer(kind or message_class("shop.Event"), self.client, self._conf))

    def events(self):
        """A writer of the usual event for each format."""
        write = self.protobuf()
        return {"avro": self.avro(), "json": self.json(), "protobuf": lambda event: write(as_message(event))}

    def _writer(self, serializer):
        def write(value):
            context = SerializationContext("events", MessageField.VALUE, [])
            return Record(serializer(value, context), headers=context.headers or None)

        return write
