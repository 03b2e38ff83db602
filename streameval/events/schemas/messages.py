"""Parsed Protobuf messages to plain values, a field at a time for a whole batch. Only wanted fields are touched.

A field that can tell unset from zero is missing when unset; any other has its zero value.
"""

import math
from collections.abc import Callable
from itertools import chain, compress, islice
from operator import attrgetter
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor

from streameval.events.columns import float32s_as_written
from streameval.events.field_tree import EVERYTHING, Node
from streameval.events.schemas.transcoding import decimal, double, text

Convert = Callable[[list[Any]], list[Any]]  # One value out for each that goes in.


def _doubles(values: list[float]) -> list[Any]:
    return values if math.isfinite(sum(values)) else list(map(double, values))


def _texts(values: list[bytes]) -> list[str]:
    return list(map(text, values))


_SCALARS: dict[int, Convert] = {
    FieldDescriptor.TYPE_DOUBLE: _doubles,
    FieldDescriptor.TYPE_FLOAT: lambda values: _doubles(float32s_as_written(values)),
    FieldDescriptor.TYPE_BYTES: _texts,
}
_VALUES: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda times: [time.seconds * 1000 + time.nanos // 1_000_000 for time in times],
    "confluent.type.Decimal": lambda numbers: [decimal(number.value, number.scale) for number in numbers],
}
_CONTAINERS = ("google.protobuf.Struct", "google.protobuf.ListValue")


class Converters:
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
        if name in _VALUES and not wanted.keys:
            return _VALUES[name]
        if name in _CONTAINERS or (descriptor.file.name == "google/protobuf/wrappers.proto" and not wanted.keys):
            return self._field(fields[0], wanted)
        if name == "google.protobuf.Value":
            kinds = [self._field(field, wanted) for field in fields if field.name != "null_value"]
            return lambda messages: [
                next((value for value in row if value is not None), None)
                for row in zip(*(kind(messages) for kind in kinds), strict=True)
            ]
        columns = {
            key: self._field(field, wanted.under(key))
            for field in fields
            for key in ({field.name} if wanted is EVERYTHING else {field.name, field.json_name} & wanted.keys)
        }
        if not columns:
            return lambda messages: [{}] * len(messages)
        keys = {f"f{n}": key for n, key in enumerate(columns)}
        struct = msgspec.defstruct("Message", list(keys), rename=keys, gc=False)
        return lambda messages: list(map(struct, *(column(messages) for column in columns.values())))

    def _field(self, field: Any, wanted: Node) -> Convert:
        name, get = field.name, attrgetter(field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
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
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda numbers: list(map(names.get, numbers, numbers))
        return _SCALARS.get(field.type, list)
