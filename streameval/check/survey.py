"""The formats and fields in a sample, whatever the mapping. Each field is named as an option would name it."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from streameval.config.settings import Decoding
from streameval.core.arrays import Floats
from streameval.core.histogram.keys import MOST_TARGETS
from streameval.events import notation, schemas, text_values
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
from streameval.events.fields import EACH, EVERYTHING, KEY, path_text

GLUE, APICURIO = "AWS Glue Schema Registry's framing", "Apicurio Registry's schema ID in a header"

_GLUE_PREFIXES, _GLUE_PREFIX_LENGTH = (b"\3\0", b"\3\5"), 18  # A version, no compression or zlib, and a UUID.
_MOST_FIELDS, _MOST_LEVELS, _MOST_ELEMENTS = 2000, 12, 50
_RECORDS_FOR_SHAPES = 200
_RECENT_MS = (946_684_800_000, 4_102_444_800_000)  # From 2000 to 2100.
_TELLING = re.compile("score|prob|label|model|version|time", re.IGNORECASE)
_KINDS = {str: "text", bool: "true/false", int: "number", float: "number"}


@dataclass
class FieldValues:
    """What one field held."""

    values: list[Any] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)  # Of each value's record.

    def add(self, position: int, value: Any) -> None:
        if value is not None:
            self.values.append(value)
            self.positions.append(position)

    @cached_property
    def records(self) -> int:
        """How many gave it a value."""
        return len(set(self.positions))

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
    def is_probability(self) -> bool:
        found = self.numbers
        return found is not None and bool(found.min() >= 0 and found.max() <= 1 and (found % 1).any())

    @cached_property
    def is_time(self) -> bool:
        if not (some := self.values[:200]):
            return False
        ms = notation.stream_times(some, None)
        return bool(((ms >= _RECENT_MS[0]) & (ms < _RECENT_MS[1])).mean() >= 0.9)

    @property
    def kind(self) -> str:
        return " or ".join(sorted({_KINDS[type(value)] for value in self.values})) or "null"


class ClassArray(NamedTuple):
    """An array with a score for each class, rather than a batch of events."""

    classes: list[str]  # Their names, or else their positions.
    is_named: bool  # Its elements are then objects with a `label` and a `score`, in any order.


@dataclass(frozen=True)
class Survey:
    records: int
    formats: Counter[str]
    fields: dict[str, FieldValues]
    class_arrays: dict[str, ClassArray]

    def column(self, name: str) -> list[Any]:
        """One of the field's values for each record, or None."""
        seen = self.fields.get(name, FieldValues())
        return list(map(dict(zip(seen.positions, seen.values, strict=True)).get, range(self.records)))


def of(decoding: Decoding, records: Sequence[Record]) -> Survey:
    payloads = [None if len(each or b"") > decoding.max_payload else each for each in payloads_of(records)]
    transcoder = schemas.transcoder(decoding, EVERYTHING)
    texts = transcoder.to_json(payloads, records)[0] if transcoder else payloads
    formats: Counter[str] = Counter()
    events: list[list[Any]] = []
    for record, payload, text in zip(records, payloads, texts, strict=True):
        text = text or b""
        framed = looks_framed(text)
        document = _parsed(text[PREFIX_LENGTH:] if framed else text)
        if document is None:
            formats[_unread_format(record, names_schema=not transcoder and bool(framed or id_header(record)))] += 1
        elif transcoder:
            formats[transcoder.format_of(payload or b"", record)] += 1
        else:
            formats["JSON Schema" if framed else "JSON"] += 1
        is_batch = isinstance(document, list) and all(isinstance(item, dict) for item in document)
        events.append(document[:_MOST_ELEMENTS] if is_batch and not _class_array(document) else [document])
    class_arrays = _class_arrays(chain.from_iterable(events[:: 1 + len(events) // _RECORDS_FOR_SHAPES]))
    fields: dict[str, FieldValues] = defaultdict(FieldValues)
    for position, record in enumerate(records):
        found = [each for event in events[position] for each in _walk(event, "", class_arrays)]
        found += [(f"header:{key}", value.decode(errors="replace")) for key, value in headers_of(record) if value]
        found += _walk(_parsed(record.key() or b"") or {}, KEY.text, ())
        for name, value in found:
            if not isinstance(value, list) and (name in fields or _is_worth_adding(name, len(fields))):
                fields[name].add(position, value)
    return Survey(len(records), formats, dict(fields), class_arrays)


def _unread_format(record: Record, *, names_schema: bool) -> str:
    if not (payload := record.value()):
        return "empty"
    if payload.startswith(_GLUE_PREFIXES) and len(payload) > _GLUE_PREFIX_LENGTH:
        return GLUE
    if any(name.startswith("apicurio.value.") for name, _ in headers_of(record)):
        return APICURIO
    return "Avro or Protobuf, with a schema ID" if names_schema else "unreadable"


def _is_worth_adding(name: str, known: int) -> bool:
    """Among thousands of features, room is kept for the fields that matter."""
    has_room = known < _MOST_FIELDS or (known < 2 * _MOST_FIELDS and _TELLING.search(name) is not None)
    return has_room and name not in ("", f"header:{ID_HEADER}")


def _parsed(text: bytes) -> Any:
    try:
        document = _opened(json.loads(text.decode()))
    except ValueError, RecursionError:
        return None
    return document if isinstance(document, dict | list) else None


def _opened(value: Any) -> Any:
    """A path goes on into the JSON that a text holds."""
    return text_values.parsed(value) if isinstance(value, str) and value.startswith(("{", "[")) else value


def _walk(value: Any, path: str, class_arrays: Container[str], level: int = 0) -> Iterator[tuple[str, Any]]:
    """Each single value and each array, with its field."""
    if level > _MOST_LEVELS:
        return
    if isinstance(value := _opened(value), dict):
        for key, inner in value.items():
            yield from _walk(inner, path_text([key], path), class_arrays, level + 1)
        return
    yield path, value
    if isinstance(value, list):
        for index, inner in enumerate(value[: MOST_TARGETS if path in class_arrays else _MOST_ELEMENTS]):
            yield from _walk(inner, path_text([index if path in class_arrays else EACH], path), class_arrays, level + 1)


def _class_arrays(events: Iterable[Any]) -> dict[str, ClassArray]:
    """A batch of events may look like one by chance, but not in nearly every record."""
    seen: dict[str, list[ClassArray | None]] = defaultdict(list)
    for event in events:
        for path, value in _walk(event, "", ()):
            if isinstance(value, list):
                seen[path].append(_class_array(value))
    found = {}
    for path, arrays in seen.items():
        if (first := next(filter(None, arrays), None)) and arrays.count(first) >= 0.9 * len(arrays):
            found[path] = first
    return found


def _class_array(array: list[Any]) -> ClassArray | None:
    if not 2 <= len(array) <= MOST_TARGETS:
        return None
    if all(isinstance(item, dict) and item.keys() == {"label", "score"} for item in array):
        names = {item["label"] for item in array if isinstance(item["label"], str)}
        return ClassArray(sorted(names), is_named=True) if len(names) == len(array) else None
    are_shares = float in map(type, array) and all(type(value) in (int, float) and 0 <= value <= 1 for value in array)
    if are_shares and math.isclose(sum(array), 1, abs_tol=0.02):  # Each may be rounded.
        return ClassArray(list(map(str, range(len(array)))), is_named=False)
    return None
