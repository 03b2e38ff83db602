"""How Protobuf's types read, for the parser's messages and for the scan alike."""

from typing import Any

from streameval.events.fields import Node
from streameval.events.schemas.scanning import Convert
from streameval.events.schemas.transcoding import text

TIMESTAMP, DECIMAL, ANY_VALUE = "google.protobuf.Timestamp", "confluent.type.Decimal", "google.protobuf.Value"
WRAPPERS = "google/protobuf/wrappers.proto"
_JSON = ("google.protobuf.Struct", "google.protobuf.ListValue", ANY_VALUE)


def stands_for_a_value(descriptor: Any, wanted: Node) -> bool:
    """Any other message reads as an object of its fields."""
    is_scalar = descriptor.full_name in (TIMESTAMP, DECIMAL) or descriptor.file.name == WRAPPERS
    return descriptor.full_name in _JSON or (is_scalar and not wanted.keys)


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def epoch_ms(seconds: Any, nanos: Any) -> Any:
    return seconds * 1000 + nanos // 1_000_000


def texts(values: list[bytes]) -> list[str]:
    return list(map(text, values))


def enum_names(enum: Any) -> Convert:
    names = {value.number: value.name for value in reversed(enum.values)}
    return lambda numbers: list(map(names.get, numbers, numbers, strict=True))
