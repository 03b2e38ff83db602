"""What the formats share: which fields are wanted, and how a value is spelled in JSON."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import orjson

from streameval.events.decoding import Decoded, JsonDecoder, Record
from streameval.events.fields import Field

ToJson = Callable[[bytes], bytes]  # Raises whatever its library does if the payload is damaged.
Transcoded = tuple[list[bytes | None], dict[int, str]]  # JSON or None for each payload, and the reasons for faults.

dumps = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)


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


def transcode_each(to_json: ToJson, payloads: Iterable[Any]) -> Transcoded:
    texts: list[bytes | None] = []
    faults: dict[int, str] = {}
    for payload in payloads:
        try:
            texts.append(None if payload is None else to_json(payload))
        except Exception:  # Decoders raise many kinds.
            faults[len(texts)] = "malformed" if payload else "empty"
            texts.append(None)
    return texts, faults


# These take and ignore what else fastavro passes to the reader of a logical type.


def double(value: float, *_: object) -> float | str:
    """JSON has no NaN or infinity, and as null they would pass for missing."""
    return value if value - value == 0 else str(value)


def single(value: float, *_: object) -> Any:
    """Written as the shortest decimal that gives the same 32 bits: widened, 0.29 would fall below 0.29."""
    return np.float32(value) if value - value == 0 else str(value)


def text(value: bytes, *_: object) -> str:
    return value.decode(errors="backslashreplace")


def decimal(unscaled: bytes, scale: int) -> float | str:
    """A whole number stays text, since it may be a long ID."""
    if not 0 <= scale <= 400:
        raise ValueError("the scale is out of range")
    number = int.from_bytes(unscaled, signed=True)
    return float(number / 10**scale) if scale else str(number)
