"""Protobuf to JSON: linking a schema's files, and parsing the messages of a batch in one call."""

from collections.abc import Iterable, Iterator
from functools import cache
from operator import itemgetter
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401  It loads the files that registries take as given.
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError

from streameval.events.field_tree import Node
from streameval.events.schemas.messages import Converters
from streameval.events.schemas.transcoding import (
    BadSchema,
    ToJson,
    Transcoded,
    all_begin_with,
    encode,
    gathered,
    transcode_each,
)

Indexes = tuple[int, ...]  # A message type's position in its file.


def link(files: Iterable[Any]) -> list[Any]:
    """The FileDescriptor of each FileDescriptorProto."""
    given = {file.name: file for file in files}
    pool, added = descriptor_pool.DescriptorPool(), set()

    def add(name: str) -> Any:
        if name not in added:
            added.add(name)
            file = given.get(name) or FileDescriptorProto.FromString(
                descriptor_pool.Default().FindFileByName(name).serialized_pb
            )
            for dependency in file.dependency:
                add(dependency)
            pool.Add(file)
        return pool.FindFileByName(name)

    try:
        return list(map(add, given))
    except (KeyError, TypeError) as error:
        raise BadSchema(f"it is incomplete or invalid ({str(error)[:200]})") from None


def types_in(file: Any) -> dict[Indexes, Any]:
    def walk(types: Iterable[Any], above: Indexes) -> Iterator[tuple[Indexes, Any]]:
        for index, descriptor in enumerate(types):
            yield (*above, index), descriptor
            yield from walk(descriptor.nested_types, (*above, index))

    return dict(walk(file.message_types_by_name.values(), ()))


def split_indexes(body: bytes) -> tuple[Indexes, bytes | None]:
    """After the schema's ID come zigzag varints: a count, then the indexes. A count of 0 means (0,)."""
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(body[:64], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1 ^ -(number & 1))
            number = shift = 0
            if len(numbers) == numbers[0] + 1:
                return tuple(numbers[1:]) or (0,), body[end:]
    return (), None


def reader(descriptor: Any, wanted: Node) -> ToJson:
    parse = message_factory.GetMessageClass(descriptor).FromString
    of_bytes, of_messages = _lists(descriptor)
    convert = Converters().of(descriptor, wanted)

    def to_json(payloads: list[bytes]) -> Transcoded:
        try:
            # In a list each has its length before it, so none can run into the next.
            messages = of_messages.FromString(of_bytes(items=payloads).SerializeToString()).items[:]
        except DecodeError:
            parsed, faults = transcode_each(parse, payloads)
            texts = map(encode, convert([message for message in parsed if message is not None]))
            return [None if message is None else next(texts) for message in parsed], faults
        return list(map(encode, convert(messages))), {}

    return to_json


def _lists(descriptor: Any) -> list[Any]:
    """Two message classes that are alike on the wire: a list of bytes, and a list of these messages."""
    package = f"streameval_lists.{descriptor.full_name}_"
    file = FileDescriptorProto(name=package, package=package, dependency=[descriptor.file.name])
    items: Any = {"name": "items", "number": 1, "label": FieldDescriptorProto.LABEL_REPEATED}
    file.message_type.add(name="Bytes").field.add(**items, type="TYPE_BYTES")
    file.message_type.add(name="Parsed").field.add(**items, type="TYPE_MESSAGE", type_name=f".{descriptor.full_name}")
    added = descriptor.file.pool.AddSerializedFile(file.SerializeToString())
    return list(map(message_factory.GetMessageClass, added.message_types_by_name.values()))


class IndexedMessages:
    """Reads bodies that begin by saying which of a file's messages they are."""

    def __init__(self, file: Any, wanted: Node) -> None:
        self._types = types_in(file)
        self._reader = cache(lambda indexes: reader(self._types[indexes], wanted))

    def describe(self, body: bytes) -> str:
        return f"Protobuf {self._types[split_indexes(body)[0]].full_name}"

    def to_json(self, bodies: list[bytes]) -> Transcoded:
        indexes, rest = split_indexes(bodies[0])
        start = len(bodies[0]) - len(rest or b"")
        if indexes in self._types and all_begin_with(bodies, bodies[0][:start]):
            return self._reader(indexes)(list(map(itemgetter(slice(start, None)), bodies)))
        by_type: dict[Indexes, dict[int, Any]] = {}
        for position, (indexes, rest) in enumerate(map(split_indexes, bodies)):
            by_type.setdefault(indexes, {})[position] = rest
        parts = (
            (of_type, self._reader(indexes)(list(of_type.values())) if indexes in self._types else "malformed")
            for indexes, of_type in by_type.items()
        )
        return gathered(len(bodies), parts)
