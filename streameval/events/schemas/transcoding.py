"""What the formats share: the way through JSON, and how a value is spelled there."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import msgspec

from streameval.events.decoding import Record
from streameval.events.schemas.cursor import Buffer, Cursor
from streameval.events.schemas.scanning import Found, Part

Transcoded = tuple[list[Any], dict[int, str]]  # JSON or None for each payload, and the reasons for faults.
ToJson = Callable[[list[bytes]], Transcoded]  # For one or more payloads of one schema.

encode = msgspec.json.Encoder().encode  # orjson would hold kilobytes for each short text.


class Transcoder(Protocol):
    def to_json(self, payloads: list[Any], records: Sequence[Record] | None) -> Transcoded: ...

    def scan(self, payloads: list[Any], records: Sequence[Record] | None) -> tuple[Buffer, list[Part]]:
        """A payload that is in no part counts as given up."""

    def format_of(self, payload: bytes, record: Record | None) -> str:
        """For people to read. The payload has been through `to_json`."""


class Codec(NamedTuple):
    """The two ways to read the payloads of one schema."""

    to_json: ToJson
    scan: Callable[[Cursor], Found]


class BadSchema(Exception):
    """Its argument says why."""


def transcode_each(read: Callable[[bytes], Any], payloads: Iterable[bytes]) -> Transcoded:
    found: list[Any] = []
    faults: dict[int, str] = {}
    for payload in payloads:
        try:
            found.append(read(payload))
        except Exception:  # Decoders raise many kinds.
            faults[len(found)] = "malformed" if payload else "empty"
            found.append(None)
    return found, faults


def gathered(size: int, parts: Iterable[tuple[Collection[int], Transcoded | str]]) -> Transcoded:
    """Each part is some positions, and what became of them or why all of them failed. The rest stay None."""
    texts: list[Any] = [None] * size
    faults: dict[int, str] = {}
    for positions, outcome in parts:
        if isinstance(outcome, str):
            faults |= dict.fromkeys(positions, outcome)
        elif len(positions) == size:
            return outcome
        else:
            for n, (position, text) in enumerate(zip(positions, outcome[0], strict=True)):
                texts[position] = text
                if n in outcome[1]:
                    faults[position] = outcome[1][n]
    return texts, faults


# These two take and ignore what else fastavro passes to the reader of a logical type.


def double(value: float, *_: object) -> float | str:
    """JSON has no NaN or infinity, and as null they would pass for missing."""
    return value if value - value == 0 else str(value)


def text(value: bytes, *_: object) -> str:
    return value.decode(errors="backslashreplace")


def decimal(unscaled: bytes, scale: int) -> float | str:
    """A whole number stays text, since it may be a long ID."""
    if len(unscaled) > 64 or abs(scale) > 150:
        return "out of range"
    number = int.from_bytes(unscaled, signed=True)
    return float(number / 10**scale) if scale > 0 else str(number * 10**-scale)
