"""Payloads that name their schema, in a prefix or a header. Each is read with the very schema that wrote it."""

import base64
import logging
import uuid
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from streameval.config import Config
from streameval.events.decoding import PREFIX_LENGTH, Record, id_header
from streameval.events.schemas import avro, protobuf
from streameval.events.schemas.registry import Found, NoSuchSchema, Registry
from streameval.events.schemas.transcoding import BadSchema, ToJson, Transcoded, Wanted, transcode_each
from streameval.logs import Sparing

log = logging.getLogger(__name__)

# The prefix's length by its first byte: 0 comes before an ID, 1 before a GUID, and any other begins plain JSON.
_LENGTHS = (PREFIX_LENGTH, 17, *[0] * 254)
_MOST_MISSES = 5  # For each order of asking, in one batch.


class _Codec(NamedTuple):
    describe: Callable[[bytes], str]
    to_json: ToJson


class Framed:
    def __init__(self, config: Config, wanted: Wanted) -> None:
        self._registry = Registry(config)
        self._wanted = wanted
        self._codecs: dict[bytes, _Codec | None] = {b"": _Codec(lambda _: "JSON", bytes)}  # None if it is unusable.
        self._log = Sparing()

    def to_json(self, payloads: list[Any], records: Sequence[Record] | None) -> Transcoded:
        if records and any(map(type(records[0]).headers, records)):
            payloads = list(map(_prefixed, payloads, records))
        groups: dict[bytes, list[int]] = {}
        for position, payload in enumerate(payloads):
            if payload:
                groups.setdefault(payload[: _LENGTHS[payload[0]]], []).append(position)
        self._learn({prefix: len(groups[prefix]) for prefix in groups.keys() - self._codecs.keys()})
        texts: list[bytes | None] = [None] * len(payloads)
        faults: dict[int, str] = {}
        for prefix, positions in groups.items():
            if not (codec := self._codecs.get(prefix)):
                unknown = "unknown_schema" if _id_of(prefix) is not None else "malformed"
                faults |= dict.fromkeys(positions, "bad_schema" if prefix in self._codecs else unknown)
                continue
            bodies = map(itemgetter(slice(len(prefix), None)), map(payloads.__getitem__, positions))
            found, failed = transcode_each(codec.to_json, bodies)
            if len(found) == len(payloads):
                return found, failed
            faults |= {positions[n]: reason for n, reason in failed.items()}
            for position, text in zip(positions, found, strict=True):
                texts[position] = text
        return texts, faults

    def format_of(self, payload: bytes, record: Record | None) -> str:
        framed = _prefixed(payload, record) if record else payload
        prefix = framed[: _LENGTHS[framed[0]]]
        codec = self._codecs[prefix]
        assert codec
        where = f", schema {_id_of(prefix)}{' in a header' * (framed != payload)}" if prefix else ""
        return codec.describe(framed[len(prefix) :]) + where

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


def _codec(found: Found, wanted: Wanted) -> _Codec:
    if found.kind == "JSON":
        return _Codec(lambda _: "JSON Schema", bytes)
    if found.kind == "AVRO":
        name, to_json = avro.reader(found.source, found.references.values(), wanted)
        return _Codec(lambda _: f"Avro {name}", to_json)
    if found.kind != "PROTOBUF":
        raise BadSchema(f"its type is {found.kind}")
    files = [_file(name, source) for name, source in (*found.references.items(), ("(root)", found.source))]
    name_of, to_json = protobuf.indexed_reader(protobuf.link(files)[-1], wanted)
    return _Codec(lambda body: f"Protobuf {name_of(body)}", to_json)


def _file(name: str, source: str) -> Any:
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(source, validate=True))
    except (ValueError, DecodeError):
        raise BadSchema("the registry does not give Protobuf schemas in serialized form; use --schema") from None
    file.name = name
    return file
