"""Payloads to decoded events. One bad payload costs only itself."""

import json
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import msgspec

from streameval.events.shape import Shape


class Record(Protocol):
    """What is used of a Kafka message."""

    def value(self) -> Any: ...
    def headers(self) -> Any: ...
    def timestamp(self) -> tuple[int, int]: ...


Decoded = tuple[list[Any], dict[int, str]]  # The events that decoded, and the reason at each other position.


class Decoder(Protocol):
    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Decoded:
        """Events of the shape's type. `records`, if there are any, correspond to `payloads`."""


class BadPayload(Exception):
    """Its argument is the reason."""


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
        self._decode = msgspec.json.Decoder(shape.type).decode

    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Decoded:
        return decode_each(self._decode, payloads, self.mend)

    def mend(self, payload: bytes | None, error: Exception) -> Any:
        if not payload or payload.strip() == b"null" or payload.isspace():
            raise BadPayload("empty")
        if b"NaN" in payload or b"Infinity" in payload:
            # Not JSON, but Python's own encoder writes it; one NaN feature must not cost the event.
            try:
                return self._decode(json.dumps(json.loads(payload, parse_constant=str)))
            except (ValueError, RecursionError) as second:
                error = second
        if isinstance(error, RecursionError):
            raise BadPayload("too_deep")
        raise BadPayload("wrong_type" if isinstance(error, msgspec.ValidationError) else "malformed")
