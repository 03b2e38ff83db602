"""Payloads that name their schema, in a prefix or a header. Each is read with the very schema that wrote it."""

import logging
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.config.settings import Decoding
from streameval.events.decoding import PREFIX_LENGTH, Record, have_headers, id_header
from streameval.events.fields import Node
from streameval.events.schemas import avro, protobuf, protoc
from streameval.events.schemas.cursor import Buffer, Cursor
from streameval.events.schemas.registry import NoSuchSchema, RegisteredSchema, Registry
from streameval.events.schemas.scanning import Found, Part
from streameval.events.schemas.transcoding import BadSchema, ToJson, Transcoded, gathered
from streameval.logs import Throttle

log = logging.getLogger(__name__)

# The prefix's length by its first byte: 0 comes before an ID, 1 before a GUID, and any other begins plain JSON.
_LENGTHS = (PREFIX_LENGTH, 17, *[0] * 254)
_MOST_MISSES = 5  # For each order of asking, in one batch.


class _Codec(NamedTuple):
    describe: Callable[[bytes], str]
    to_json: ToJson
    scan: Callable[[Cursor], Found] | None = None


class RegistryTranscoder:
    def __init__(self, decoding: Decoding, wanted: Node) -> None:
        self._registry = Registry(decoding)
        self._wanted = wanted
        self._codecs: dict[bytes, _Codec | None] = {b"": _json("JSON")}  # None if it is unusable.
        self._log = Throttle()

    def to_json(self, payloads: list[Any], records: Sequence[Record] | None) -> Transcoded:
        payloads = _all_prefixed(payloads, records)
        by_schema = _by_prefix(payloads)
        self._learn({prefix: len(by_schema[prefix]) for prefix in by_schema.keys() - self._codecs.keys()})
        return gathered(len(payloads), ((at, self._read(prefix, payloads, at)) for prefix, at in by_schema.items()))

    def scan(self, payloads: list[Any], records: Sequence[Record] | None) -> tuple[Buffer, list[Part]]:
        """Only with the schemas that `to_json` has fetched."""
        buffer = Buffer(_all_prefixed(payloads, records))
        cursor = buffer.cursor()
        return buffer, [
            (rows, codec.scan(cursor.take(rows)))
            for prefix, rows in cursor.span(np.take(_LENGTHS, cursor.peek("u1"))).groups()
            if (codec := self._codecs.get(prefix)) and codec.scan
        ]

    def _read(self, prefix: bytes, payloads: list[Any], positions: Sequence[int]) -> Transcoded | str:
        if codec := self._codecs.get(prefix):
            start = len(prefix)
            return codec.to_json([payloads[position][start:] for position in positions])
        return "bad_schema" if prefix in self._codecs else "malformed" if _id_of(prefix) is None else "unknown_schema"

    def format_of(self, payload: bytes, record: Record | None) -> str:
        framed = _prefixed(payload, record) if record else payload
        prefix = framed[: _LENGTHS[framed[0]]]
        codec = self._codecs[prefix]
        assert codec
        name, where = codec.describe(framed[len(prefix) :]), "" if framed == payload else " in a header"
        return f"{name}, schema {_id_of(prefix)}{where}" if prefix else name

    def _learn(self, counts: dict[bytes, int]) -> None:
        """Junk can hold any number of IDs, so the likeliest are asked for first, until several in turn are missing.

        A real schema has many records, or, since registries count upward, an ID near those in use. A miss is
        not remembered: the schema may be registered at any moment.
        """
        ids = {prefix: found for prefix in counts if (found := _id_of(prefix)) is not None}
        known = [int.from_bytes(prefix) for prefix in self._codecs if len(prefix) == PREFIX_LENGTH] if ids else []

        def distance(prefix: bytes) -> int:
            return min(abs(int.from_bytes(prefix) - other) for other in known or [0])

        for order in (lambda prefix: -counts[prefix], distance):
            misses = 0
            for prefix in sorted(ids, key=order):
                if (misses := misses + (not self._look_up(prefix, ids.pop(prefix)))) == _MOST_MISSES:
                    break

    def _look_up(self, prefix: bytes, schema_id: int | uuid.UUID) -> bool:
        try:
            self._codecs[prefix] = _codec(self._registry.find(schema_id), self._wanted)
        except NoSuchSchema:
            if self._log.due("missing"):
                log.warning("the registry has no schema %s, or lacks one that it refers to", schema_id)
            return False
        except BadSchema as error:
            log.warning("schema %s cannot be used: %r", schema_id, str(error))
            self._codecs[prefix] = None
        return True


def _by_prefix(payloads: list[Any]) -> dict[bytes, list[int]]:
    """The positions of the payloads that are not empty."""
    by_schema: dict[bytes, list[int]] = {}
    for position, payload in enumerate(payloads):
        if payload:
            by_schema.setdefault(payload[: _LENGTHS[payload[0]]], []).append(position)
    return by_schema


def _all_prefixed(payloads: list[Any], records: Sequence[Record] | None) -> list[Any]:
    return list(map(_prefixed, payloads, records, strict=True)) if records and have_headers(records) else payloads


def _prefixed(payload: Any, record: Record) -> Any:
    """The header holds just what a prefix would."""
    return payload if payload is None else id_header(record) + payload


def _id_of(prefix: bytes) -> int | uuid.UUID | None:
    """None if the prefix is cut short, or its ID is negative, as none is."""
    if len(prefix) != _LENGTHS[prefix[0]]:
        return None
    if prefix[0]:
        return uuid.UUID(bytes=prefix[1:])
    return int.from_bytes(prefix) if prefix[1] < 0x80 else None


def _codec(found: RegisteredSchema, wanted: Node) -> _Codec:
    if found.kind == "JSON":
        return _json("JSON Schema")
    if found.kind == "AVRO":
        name, codec = avro.reader(found.source, found.references.values(), wanted)
        return _Codec(lambda _: f"Avro {name}", *codec)
    if found.kind != "PROTOBUF":
        raise BadSchema(f"its type is {found.kind}")
    indexed = protobuf.IndexedMessages(protoc.registered(found.source, found.references), wanted)
    return _Codec(indexed.describe, indexed.to_json, indexed.scan)


def _json(name: str) -> _Codec:
    return _Codec(lambda _: name, lambda bodies: (bodies, {}))
