"""Payloads that one schema in a file wrote. A registry's prefix may come first; its ID is passed over."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError

from streameval.core.arrays import Mask
from streameval.errors import UsageError, suggestion
from streameval.events.decoding import PREFIX_LENGTH, Record, looks_framed
from streameval.events.fields import Node
from streameval.events.schemas import avro, protobuf, protoc
from streameval.events.schemas.cursor import Buffer, Cursor
from streameval.events.schemas.scanning import Found, Part
from streameval.events.schemas.transcoding import BadSchema, Codec, ToJson, Transcoded, Transcoder, gathered


def load(path: str, message: str | None, wanted: Node) -> Transcoder:
    file = Path(path)
    try:
        content = file.read_bytes()
        if file.suffix.lower() in (".avsc", ".json"):
            if message:
                raise BadSchema("it is Avro, and has no message types to choose from")
            return _Avro(*avro.reader(content.decode("utf-8-sig", "replace"), (), wanted))
        if file.suffix.lower() == ".proto":
            content = protoc.compile_file(file.absolute(), file.absolute().parents)
        return _Protobuf(content, message, wanted)
    except OSError as error:
        raise UsageError(f"cannot read the schema {path}: {error.strerror}") from None
    except BadSchema as error:
        raise UsageError(f"cannot use the schema {path}: {error}") from None


class _Avro:
    def __init__(self, name: str, codec: Codec) -> None:
        self._name, (self._to_json, self._scan) = name, codec
        self._lead = 0  # How many more payloads have read only with a prefix than only without.

    def to_json(self, payloads: list[Any], records: Sequence[Record] | None) -> Transcoded:
        """Bare Avro can begin with zeros too. A payload that reads both ways goes the way of the others."""
        texts, faults = gathered(len(payloads), _parts(self._to_json, _present(payloads)))
        bodies = {n: payload[PREFIX_LENGTH:] for n, payload in _present(payloads).items() if looks_framed(payload)}
        framed = gathered(len(payloads), _parts(self._to_json, bodies))[0]
        self._lead += texts.count(None) - framed.count(None)
        for position, text in enumerate(framed):
            if text and (faults.pop(position, None) or self._lead > 0):
                texts[position] = text
        return texts, faults

    def scan(self, payloads: list[Any], records: Sequence[Record] | None) -> tuple[Buffer, list[Part]]:
        """Those that may have a prefix are scanned only once the lead is too great for this batch to turn."""
        buffer = Buffer(payloads)
        framed, is_settled = _look_framed(buffer.cursor()), abs(self._lead) > len(payloads)
        as_framed = framed & (is_settled and self._lead > 0)
        as_bare = ~framed | (is_settled and self._lead < 0)
        parts = _scanned(self._scan, buffer, as_bare) + _scanned(self._scan, buffer, as_framed, PREFIX_LENGTH)
        read = ~buffer.given_up[:-1]
        self._lead += int((read & as_framed).sum() - (read & as_bare).sum())
        return buffer, parts

    def format_of(self, payload: bytes, record: Record | None) -> str:
        return f"Avro {self._name}"


class _Protobuf:
    def __init__(self, descriptor_set: bytes, message: str | None, wanted: Node) -> None:
        try:
            files = protoc.link(FileDescriptorSet.FromString(descriptor_set).file)
        except DecodeError:
            raise BadSchema("give an .avsc file, a .proto file or a descriptor set from protoc") from None
        # protoc puts the file that it was given last, after those that it imports.
        types = [found for file in files[::-1] for found in protobuf.types_in(file).values()]
        chosen = [found for found in types if message in (None, found.name, found.full_name)]
        if not chosen:
            hint = suggestion(message or "", (found.name for found in types))
            raise BadSchema(f"it has no message {message or 'type'}{hint}")
        self._name = chosen[0].full_name
        self._bare = protobuf.reader(chosen[0], wanted)
        self._is_named = bool(message)
        self._indexed = protobuf.IndexedMessages(files[-1], wanted, self._bare if message else None)

    def to_json(self, payloads: list[Any], records: Sequence[Record] | None) -> Transcoded:
        bare = _present(payloads)
        # No bare message begins with a zero.
        framed = {n: bare.pop(n)[PREFIX_LENGTH:] for n in [n for n, payload in bare.items() if looks_framed(payload)]}
        return gathered(len(payloads), [*_parts(self._bare.to_json, bare), *_parts(self._indexed.to_json, framed)])

    def scan(self, payloads: list[Any], records: Sequence[Record] | None) -> tuple[Buffer, list[Part]]:
        buffer = Buffer(payloads)
        framed = _look_framed(buffer.cursor())
        bare = _scanned(self._bare.scan, buffer, ~framed)
        return buffer, bare + _scanned(self._indexed.scan, buffer, framed, PREFIX_LENGTH)

    def format_of(self, payload: bytes, record: Record | None) -> str:
        if not self._is_named and looks_framed(payload):
            return self._indexed.describe(payload[PREFIX_LENGTH:])
        return f"Protobuf {self._name}"


def _look_framed(cursor: Cursor) -> Mask:
    """As `looks_framed`."""
    found: Mask = (cursor.peek("<u2") == 0) & (cursor.end - cursor.at > PREFIX_LENGTH)
    return found


def _scanned(scan: Callable[[Cursor], Found], buffer: Buffer, chosen: Mask, start: int = 0) -> list[Part]:
    cursor = buffer.cursor().take(rows := chosen.nonzero()[0])
    cursor.skip(start)
    return [(rows, scan(cursor))] if len(rows) else []


def _present(payloads: list[Any]) -> dict[int, bytes]:
    return {position: payload for position, payload in enumerate(payloads) if payload is not None}


def _parts(to_json: ToJson, bodies: dict[int, bytes]) -> list[tuple[dict[int, bytes], Transcoded]]:
    return [(bodies, to_json(list(bodies.values())))] if bodies else []
