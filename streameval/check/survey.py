"""The formats and fields in a sample, whatever the mapping. Each field is named as an option would name it."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from streameval.config.settings import Decoding
from streameval.core.arrays import Floats
from streameval.events import schemas, times
from streameval.events.columns import numbers, text_of
from streameval.events.decoding import (
    ID_HEADER,
    PREFIX_LENGTH,
    Record,
    headers_of,
    id_header,
    looks_framed,
    payloads_of,
)
from streameval.events.fields import EVERYTHING

_MOST_FIELDS, _MOST_LEVELS, _MOST_ELEMENTS = 2000, 12, 50
_RECENT_MS = (946_684_800_000, 4_102_444_800_000)  # From 2000 to 2100.
_TELLING = re.compile("score|prob|label|model|version|time", re.IGNORECASE)
_KINDS = {str: "text", bool: "true/false", int: "number", float: "number"}


@dataclass
class FieldValues:
    """What one field held."""

    records: int = 0  # That gave it a value.
    values: list[Any] = field(default_factory=list)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(map(text_of, self.values))

    @cached_property
    def numbers(self) -> Floats | None:
        """None unless nearly all its values are numbers, or numbers as text."""
        if not self.values or any(isinstance(value, bool) for value in self.values):
            return None
        found = numbers(self.values)
        finite: Floats = found[np.isfinite(found)]
        return finite if len(finite) >= 0.9 * len(found) else None

    @cached_property
    def is_time(self) -> bool:
        if not (some := self.values[:200]):
            return False
        ms = times.milliseconds(some)
        return bool(((ms >= _RECENT_MS[0]) & (ms < _RECENT_MS[1])).mean() >= 0.9)

    @property
    def kind(self) -> str:
        return " or ".join(sorted({_KINDS[type(value)] for value in self.values})) or "null"


@dataclass(frozen=True)
class Survey:
    records: int
    formats: Counter[str]
    fields: dict[str, FieldValues]


def of(decoding: Decoding, records: Sequence[Record]) -> Survey:
    payloads = [None if len(each or b"") > decoding.max_payload else each for each in payloads_of(records)]
    transcoder = schemas.transcoder(decoding, EVERYTHING)
    texts = transcoder.to_json(payloads, records)[0] if transcoder else payloads
    formats: Counter[str] = Counter()
    fields: dict[str, FieldValues] = defaultdict(FieldValues)
    for record, payload, text in zip(records, payloads, texts, strict=True):
        text = text or b""
        framed = looks_framed(text)
        document = _parsed(text[PREFIX_LENGTH:] if framed else text)
        if document is None:
            named = not transcoder and (framed or id_header(record))
            formats["Avro or Protobuf, with a schema ID" if named else "unreadable" if record.value() else "empty"] += 1
        elif transcoder:
            formats[transcoder.format_of(payload or b"", record)] += 1
        else:
            formats["JSON Schema" if framed else "JSON"] += 1
        is_batch = isinstance(document, list) and all(isinstance(item, dict) for item in document)
        found = [leaf for event in (document[:_MOST_ELEMENTS] if is_batch else [document]) for leaf in _leaves(event)]
        found += [(f"header:{key}", value.decode(errors="replace")) for key, value in headers_of(record) if value]
        for name, value in found:
            if name in fields or _is_worth_adding(name, len(fields)):
                fields[name].values += [] if value is None else [value]
        for name in fields.keys() & {name for name, value in found if value is not None}:
            fields[name].records += 1
    return Survey(len(records), formats, dict(fields))


def _is_worth_adding(name: str, known: int) -> bool:
    """Among thousands of features, room is kept for the fields that matter."""
    has_room = known < _MOST_FIELDS or (known < 2 * _MOST_FIELDS and _TELLING.search(name) is not None)
    return has_room and name not in ("", f"header:{ID_HEADER}")


def _parsed(text: bytes) -> Any:
    try:
        document = json.loads(text.decode())
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict | list) else None


def _leaves(value: Any, path: str = "", level: int = 0) -> Iterator[tuple[str, Any]]:
    if level > _MOST_LEVELS:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, _with_key(path, key), level + 1)
    elif isinstance(value, list):
        positional = _is_two_classes(value)
        for index, inner in enumerate(value[:_MOST_ELEMENTS]):
            yield from _leaves(inner, f"{path}[{index if positional else '*'}]", level + 1)
    else:
        yield path, value


def _with_key(path: str, key: str) -> str:
    if re.fullmatch(r"[^.\[\]]+", key) and not key.startswith("header:"):
        return f"{path}.{key}" if path else key
    return f"{path}['{key}']" if '"' in key else f'{path}["{key}"]'


def _is_two_classes(array: list[Any]) -> bool:
    """Two probabilities, rather than a batch of two events."""
    is_pair = len(array) == 2 and all(type(value) in (int, float) and 0 <= value <= 1 for value in array)
    return is_pair and float in map(type, array) and math.isclose(sum(array), 1, abs_tol=1e-4)
