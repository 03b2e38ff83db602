"""What the formats share: which fields are wanted, and how a value is spelled in JSON."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from streameval.events.decoding import Decoded, JsonDecoder, Record
from streameval.events.fields import Field

Transcoded = tuple[list[Any], dict[int, str]]  # JSON or None for each payload, and the reasons for faults.
ToJson = Callable[[list[bytes]], Transcoded]  # For one or more payloads of one schema.

encode = msgspec.json.Encoder().encode  # orjson would hold kilobytes for each short text.


class Transcoder(Protocol):
    def to_json(self, payloads: list[Any], records: Sequence[Record] | None) -> Transcoded: ...

    def format_of(self, payload: bytes, record: Record | None) -> str:
        """For people to read. The payload has been through `to_json`."""


@dataclass(frozen=True)
class SchemaDecoder:
    transcoder: Transcoder
    json: JsonDecoder

    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Decoded:
        texts, faults = self.transcoder.to_json(payloads, records)
        events, later = self.json.decode(texts, None)
        return events, later | faults


class BadSchema(Exception):
    """Its argument says why."""


@dataclass(frozen=True)
class Wanted:
    """The paths of keys under a value that are mapped, or None for all. Arrays are passed through."""

    paths: frozenset[tuple[str, ...]] | None

    @classmethod
    def of(cls, fields: Iterable[Field] | None) -> "Wanted":
        if fields is None:
            return cls(None)
        return cls(frozenset(tuple(s for s in f.steps if isinstance(s, str)) for f in fields if not f.header))

    def __bool__(self) -> bool:
        return self.paths is None or bool(self.paths)

    @property
    def keys(self) -> set[str]:
        return {path[0] for path in self.paths or () if path}

    def under(self, key: str | None) -> "Wanted":
        """None stands for any key."""
        if self.paths is None:
            return self
        return Wanted(frozenset(path[1:] for path in self.paths if path and key in (None, path[0])))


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


def all_begin_with(payloads: list[bytes], prefix: bytes) -> bool:
    """All that sort between two with one prefix have it too."""
    return min(payloads).startswith(prefix) and max(payloads).startswith(prefix)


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
