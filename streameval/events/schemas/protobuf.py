"""Protobuf: which message a payload holds, and the way from the library's parsed messages to JSON.

A field that can tell unset from zero is missing when unset; any other has its zero value.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, compress, islice
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError

from streameval.events.columns import float32s_as_written
from streameval.events.fields import EVERYTHING, Node
from streameval.events.schemas import protobuf_scan, protobuf_values
from streameval.events.schemas.cursor import Cursor
from streameval.events.schemas.scanning import Convert, Found, merged
from streameval.events.schemas.transcoding import Codec, Transcoded, decimal, double, encode, gathered, transcode_each

Indexes = tuple[int, ...]  # A message type's position in its file.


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


def reader(descriptor: Any, wanted: Node) -> Codec:
    parse = message_factory.GetMessageClass(descriptor).FromString
    of_bytes, of_messages = _lists(descriptor)
    convert = _Converters().of(descriptor, wanted)

    def to_json(payloads: list[bytes]) -> Transcoded:
        try:
            # In a list each has its length before it, so none can run into the next.
            messages = of_messages.FromString(of_bytes(items=payloads).SerializeToString()).items[:]
        except DecodeError:
            parsed, faults = transcode_each(parse, payloads)
            texts = map(encode, convert([message for message in parsed if message is not None]))
            return [None if message is None else next(texts) for message in parsed], faults
        return list(map(encode, convert(messages))), {}

    return Codec(to_json, partial(protobuf_scan.message, descriptor, node=wanted))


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

    def __init__(self, file: Any, wanted: Node, chosen: Codec | None = None) -> None:
        """If one is `chosen`, it reads them all, whatever they say."""
        self._types, self._chosen = types_in(file), chosen
        self._reader = cache(lambda indexes: reader(self._types[indexes], wanted))

    def _codec(self, indexes: Indexes) -> Codec | None:
        if self._chosen and indexes:
            return self._chosen
        return self._reader(indexes) if indexes in self._types else None

    def describe(self, body: bytes) -> str:
        return f"Protobuf {self._types[split_indexes(body)[0]].full_name}"

    def to_json(self, bodies: list[bytes]) -> Transcoded:
        by_type: dict[Indexes, dict[int, Any]] = {}
        for position, (indexes, rest) in enumerate(map(split_indexes, bodies)):
            by_type.setdefault(indexes, {})[position] = rest
        parts = (
            (of_type, codec.to_json(list(of_type.values())) if (codec := self._codec(indexes)) else "malformed")
            for indexes, of_type in by_type.items()
        )
        return gathered(len(bodies), parts)

    def scan(self, cursor: Cursor) -> Found:
        parts, unread = [], np.ones(len(cursor), bool)
        # The count, and as many bytes as it says: each index below 64 takes one.
        for head, rows in cursor.span(1 + cursor.peek("u1") // 2).groups():
            indexes, rest = split_indexes(head)
            if rest == b"" and (codec := self._codec(indexes)):
                parts.append((rows, codec.scan(cursor.take(rows))))
                unread[rows] = False
        cursor.give_up(unread)
        return merged(len(cursor), parts)


def _doubles(values: list[float]) -> list[Any]:
    return values if math.isfinite(sum(values)) else list(map(double, values))


_SCALARS: dict[int, Convert] = {
    FieldDescriptor.TYPE_DOUBLE: _doubles,
    FieldDescriptor.TYPE_FLOAT: lambda values: _doubles(float32s_as_written(values)),
    FieldDescriptor.TYPE_BYTES: protobuf_values.texts,
}
_VALUES: dict[str, Convert] = {
    protobuf_values.TIMESTAMP: lambda times: [protobuf_values.epoch_ms(time.seconds, time.nanos) for time in times],
    protobuf_values.DECIMAL: lambda numbers: [decimal(number.value, number.scale) for number in numbers],
}


class _Converters:
    """Parsed messages to plain values, a field at a time for a whole batch. Only wanted fields are touched."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, Node], Convert] = {}

    def of(self, descriptor: Any, wanted: Node) -> Convert:
        """Made at first use, since a message may hold its own type."""
        key = (descriptor.full_name, wanted)

        def convert(messages: list[Any]) -> list[Any]:
            if key not in self._known:
                self._known[key] = self._message(descriptor, wanted)
            return self._known[key](messages) if messages else []

        return convert

    def _message(self, descriptor: Any, wanted: Node) -> Convert:
        name, fields = descriptor.full_name, descriptor.fields
        if name == protobuf_values.ANY_VALUE:
            kinds = [self._field(field, wanted) for field in fields if field.name != "null_value"]
            return lambda messages: [
                next((value for value in row if value is not None), None)
                for row in zip(*(kind(messages) for kind in kinds), strict=True)
            ]
        if protobuf_values.stands_for_a_value(descriptor, wanted):
            return _VALUES.get(name) or self._field(fields[0], wanted)
        columns = {
            key: self._field(field, wanted.under(key))
            for field in fields
            for key in ({field.name} if wanted is EVERYTHING else {field.name, field.json_name} & wanted.keys)
        }
        if not columns:
            return lambda messages: [{}] * len(messages)
        keys = {f"f{n}": key for n, key in enumerate(columns)}
        struct = msgspec.defstruct("Message", list(keys), rename=keys, gc=False)
        return lambda messages: list(map(struct, *(column(messages) for column in columns.values()), strict=True))

    def _field(self, field: Any, wanted: Node) -> Convert:
        name, get = field.name, attrgetter(field.name)
        if protobuf_values.is_map(field):
            return self._map(field, wanted)
        convert = self._value(field, wanted)

        def repeated(messages: list[Any]) -> list[Any]:
            arrays = [get(message)[:] for message in messages]
            values = iter(convert(list(chain.from_iterable(arrays))))
            return [list(islice(values, len(array))) for array in arrays]

        def optional(messages: list[Any]) -> list[Any]:
            present = [message.HasField(name) for message in messages]
            values = convert(list(map(get, compress(messages, present))))
            if len(values) == len(messages):
                return values
            take = iter(values).__next__
            return [take() if is_set else None for is_set in present]

        if field.is_repeated:
            return repeated
        return optional if field.has_presence else lambda messages: convert(list(map(get, messages)))

    def _map(self, field: Any, wanted: Node) -> Convert:
        get, (key, value) = attrgetter(field.name), field.message_type.fields
        convert = self._value(value, wanted.under(None))
        named = wanted.keys if key.type == FieldDescriptor.TYPE_STRING else None

        def maps(messages: list[Any]) -> list[Any]:
            found = [{str(k): held[k] for k in named or held if k in held} for held in map(get, messages)]
            take = iter(convert([value for held in found for value in held.values()])).__next__
            return [{k: take() for k in held} for held in found]

        return maps

    def _value(self, field: Any, wanted: Node) -> Convert:
        if field.message_type:
            return self.of(field.message_type, wanted)
        if field.enum_type:
            return protobuf_values.enum_names(field.enum_type)
        return _SCALARS.get(field.type, list)
