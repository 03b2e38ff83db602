"""Payloads to decoded events. One bad payload costs only itself."""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import msgspec

from streameval.errors import Failure
from streameval.events.shape import Shape

ID_HEADER = "__value_schema_id"
PREFIX_LENGTH = 5  # A zero byte, and the schema's ID in the registry.


class Record(Protocol):
    """What is used of a Kafka message."""

    def value(self) -> Any: ...
    def topic(self) -> Any: ...
    def headers(self) -> Any: ...
    def timestamp(self) -> tuple[int, int]: ...
    def partition(self) -> int | None: ...
    def offset(self) -> int | None: ...


Decoded = tuple[list[Any], dict[int, str]]  # The events that decoded, and the reason at each other position.


class Decoder(Protocol):
    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Decoded:
        """Events of the shape's type. `records`, if there are any, correspond to `payloads`."""


class BadPayload(Exception):
    """Its argument is the reason."""


class RegistryDown(Failure):
    """Nothing was decoded, and the records are not at fault: they are to be read again."""

    def __init__(self, message: str, is_over: Callable[[], bool] = lambda: True) -> None:
        super().__init__(message)
        self._is_over = is_over

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args  # The registry's client stays in its own process.

    def wait(self, stop: threading.Event) -> None:
        """Until the registry answers, or `stop` is set."""
        while not stop.wait(1) and not self._is_over():
            pass


def looks_framed(payload: bytes) -> bool:
    """For when there is no registry to ask. IDs are small, so their first byte is zero too."""
    return payload.startswith(b"\0\0") and len(payload) > PREFIX_LENGTH


def headers_of(record: Record) -> list[tuple[str, Any]]:
    try:
        return list(record.headers() or ())
    except (UnicodeDecodeError, SystemError):  # The client cannot give any if one name is not UTF-8.
        return []


def id_header(record: Record) -> bytes:
    return dict(headers_of(record)).get(ID_HEADER) or b""


def decode_each(decode: Callable[[Any], Any], payloads: list[Any], mend: Callable[[Any, Exception], Any]) -> Decoded:
    """`mend` gets each payload that `decode` fails on, and returns its event or raises BadPayload."""
    events: list[Any] = []
    faults: dict[int, str] = {}
    remaining = map(decode, payloads)
    while True:
        try:
            events.extend(remaining)  # On an error it keeps what it has, and `remaining` goes on from there.
            return events, faults
        except Exception as error:
            position = len(events) + len(faults)
            try:
                events.append(mend(payloads[position], error))
            except BadPayload as bad:
                faults[position] = bad.args[0]


class JsonDecoder:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._decode = msgspec.json.Decoder(shape.type).decode

    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Decoded:
        events, faults = decode_each(self._decode, payloads, self.mend)
        for position, reason in faults.items():
            if reason == "malformed" and records and id_header(records[position]):
                faults[position] = "needs_registry"
        return events, faults

    def mend(self, payload: bytes | None, error: Exception) -> Any:
        if not payload or payload.strip() == b"null" or payload.isspace():
            raise BadPayload("empty")
        if looks_framed(payload):
            if not (text := payload[PREFIX_LENGTH:]).startswith((b"{", b"[")):
                raise BadPayload("needs_registry")
            try:
                return self._decode(text)
            except (ValueError, RecursionError) as second:
                payload, error = text, second
        if b"NaN" in payload or b"Infinity" in payload:
            # Not JSON, but Python's own encoder writes it; one NaN feature must not cost the event.
            try:
                return self._decode(json.dumps(json.loads(payload, parse_constant=str)))
            except (ValueError, RecursionError) as second:
                error = second
        if isinstance(error, RecursionError):
            raise BadPayload("too_deep")
        if not isinstance(error, msgspec.ValidationError):
            raise BadPayload("malformed")
        if self._shape.may_repair(str(error)):
            with suppress(TypeError, ValueError, RecursionError):
                # Unlike msgspec, this takes whatever the unmapped fields may hold: NaN, 1e999, text that is not UTF-8.
                return self._shape.repair(json.loads(payload.decode(errors="surrogateescape"), parse_constant=str))
        raise BadPayload("wrong_type")
