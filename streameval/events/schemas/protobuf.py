"""Protobuf to JSON. Only wanted fields leave the parsed message.

A field that can tell unset from zero is missing when unset; any other has its zero value.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401  It loads the files that registries take as given.
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from streameval.events.schemas import transcoding
from streameval.events.schemas.transcoding import BadSchema, ToJson, Wanted, dumps

Convert = Callable[[Any], Any]

_SCALARS: dict[int, Convert] = {
    FieldDescriptor.TYPE_FLOAT: transcoding.single,
    FieldDescriptor.TYPE_DOUBLE: transcoding.double,
    FieldDescriptor.TYPE_BYTES: transcoding.text,
}
_VALUES: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda time: time.seconds * 1000 + time.nanos // 1_000_000,
    "confluent.type.Decimal": lambda number: transcoding.decimal(number.value, number.scale),
}
_CONTAINERS = ("google.protobuf.Struct", "google.protobuf.ListValue")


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


def messages(types: Iterable[Any], above: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each message type, nested ones too, with its position in the file."""
    for index, descriptor in enumerate(types):
        yield (*above, index), descriptor
        yield from messages(descriptor.nested_types, (*above, index))


def split_indexes(body: bytes) -> tuple[tuple[int, ...], bytes]:
    """After the schema's ID come zigzag varints: a count, then the message's position. A count of 0 means (0,)."""
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(body[:64], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1 ^ -(number & 1))
            number = shift = 0
            if len(numbers) == numbers[0] + 1:
                return tuple(numbers[1:]) or (0,), body[end:]
    raise ValueError("the message's position is damaged")


def indexed_reader(file: Any, wanted: Wanted) -> tuple[Callable[[bytes], str], ToJson]:
    """For payloads that say which of the file's messages they are: that message's name, and the reader."""
    types = dict(messages(file.message_types_by_name.values()))
    readers: dict[tuple[int, ...], ToJson] = {}
    first = reader(types[0,], wanted) if types else None

    def to_json(body: bytes) -> bytes:
        if first and not body[0]:
            return first(body[1:])
        indexes, rest = split_indexes(body)
        if indexes not in readers:
            readers[indexes] = reader(types[indexes], wanted)
        return readers[indexes](rest)

    return lambda body: types[split_indexes(body)[0]].full_name, to_json


def reader(descriptor: Any, wanted: Wanted) -> ToJson:
    parse = message_factory.GetMessageClass(descriptor).FromString
    convert = _Converters().of(descriptor, wanted)
    return lambda payload: dumps(convert(parse(payload)))


class _Converters:
    def __init__(self) -> None:
        self._known: dict[tuple[str, Wanted], Convert] = {}

    def of(self, descriptor: Any, wanted: Wanted) -> Convert:
        if (key := (descriptor.full_name, wanted)) not in self._known:
            self._known[key] = lambda message: self._known[key](message)  # For a message that holds its own type.
            self._known[key] = self._message(descriptor, wanted)
        return self._known[key]

    def _message(self, descriptor: Any, wanted: Wanted) -> Convert:
        name, fields = descriptor.full_name, descriptor.fields
        if name in _VALUES and not wanted.keys:
            return _VALUES[name]
        if name in _CONTAINERS or (descriptor.file.name == "google/protobuf/wrappers.proto" and not wanted.keys):
            return self._field(fields[0], wanted)
        if name == "google.protobuf.Value":
            kinds = {field.name: self._field(field, wanted) for field in fields if field.name != "null_value"}
            return lambda value: get(value) if (get := kinds.get(value.WhichOneof("kind"))) else None
        getters = [
            (key, self._field(field, wanted.under(key)))
            for field in fields
            for key in {field.name, field.json_name} & (wanted.keys if wanted.paths is not None else {field.name})
        ]
        return lambda message: {key: get(message) for key, get in getters}

    def _field(self, field: Any, wanted: Wanted) -> Convert:
        name, get = field.name, attrgetter(field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            return self._map(field, wanted)
        convert = self._value(field, wanted)
        if field.is_repeated:
            return lambda message: list(map(convert, get(message)) if convert else get(message))
        read: Convert = (lambda message: convert(get(message))) if convert else get
        return (lambda message: read(message) if message.HasField(name) else None) if field.has_presence else read

    def _map(self, field: Any, wanted: Wanted) -> Convert:
        get, (key, value) = attrgetter(field.name), field.message_type.fields
        convert = self._value(value, wanted.under(None)) or (lambda same: same)
        if key.type == FieldDescriptor.TYPE_STRING and (keys := wanted.keys):
            return lambda message: {k: convert(held[k]) for held in [get(message)] for k in keys if k in held}
        return lambda message: {str(k): convert(v) for k, v in get(message).items()}

    def _value(self, field: Any, wanted: Wanted) -> Convert | None:
        """None if the value will do as it is."""
        if field.message_type:
            return self.of(field.message_type, wanted)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        return _SCALARS.get(field.type)
