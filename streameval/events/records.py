"""Records to raw columns: payloads are decoded, batches spread out, and headers set beside the fields."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streameval.config.settings import Decoding
from streameval.core.arrays import Floats, Ints
from streameval.events import schemas
from streameval.events.decoding import Decoder, JsonDecoder, Record, headers_of
from streameval.events.fields import Field
from streameval.events.reasons import Rejects
from streameval.events.schemas.transcoding import SchemaDecoder
from streameval.events.shape import Shape, take


class MeasuredRecords(list[Any]):
    """Kafka messages and the size of their payloads, which whoever changes the list keeps up to date."""

    def __init__(self, messages: Sequence[Any]) -> None:
        super().__init__(messages)
        self.payload_bytes = sum(map(len, messages))


class Table(NamedTuple):
    columns: dict[Field, Any]
    origins: Ints | None  # The record that each row came from, unless rows and records correspond.
    rejects: Rejects  # The records that gave no rows.

    def records_of(self, rows: Ints) -> Ints:
        return rows if self.origins is None else self.origins[rows]


class Extractor:
    def __init__(
        self,
        decoding: Decoding,
        numbers: Sequence[Field],
        texts: Sequence[Field],
        optional: Iterable[Field] = (),
        segments: Iterable[Field] = (),
    ) -> None:
        self._shape = Shape(numbers, texts, optional, segments)
        json, transcoder = JsonDecoder(self._shape), schemas.transcoder(decoding, (*numbers, *texts))
        self._decoder: Decoder = SchemaDecoder(transcoder, json) if transcoder else json
        self._headers = [field for field in (*numbers, *texts) if field.header]
        self._max_payload = decoding.max_payload

    def table(self, payloads: list[Any], records: Sequence[Record] | None = None) -> Table:
        oversized = self._oversized(payloads, records)
        if oversized:
            payloads = [None if position in oversized else payload for position, payload in enumerate(payloads)]
        events, faults = self._decoder.decode(payloads, records)
        columns, origins, uneven = self._shape.rows(events)
        if faults:
            decoded = np.delete(np.arange(len(payloads)), list(faults))
            origins = decoded if origins is None else decoded[origins]
            uneven = None if uneven is None else decoded[uneven]
        positions: dict[str, list[int]] = {}
        for position, reason in (faults | oversized).items():
            positions.setdefault(reason, []).append(position)
        rejects: Rejects = {reason: np.array(found) for reason, found in positions.items()}
        if uneven is not None and len(uneven):
            rejects["uneven_arrays"] = uneven
        for field, column in headers(records or [], self._headers).items():
            column = column or [None] * len(payloads)
            columns[field] = column if origins is None else take(column, origins)
        return Table(columns, origins, rejects)

    def type_fault(self, payload: bytes | None) -> str:
        """Which field of a JSON payload has which type. It holds no value."""
        try:
            msgspec.json.decode(payload or b"", type=self._shape.type)
        except (ValueError, RecursionError) as error:
            return str(error) if isinstance(error, msgspec.ValidationError) else ""
        return ""

    def _oversized(self, payloads: list[Any], records: Sequence[Record] | None) -> dict[int, str]:
        size = records.payload_bytes if isinstance(records, MeasuredRecords) else sum(map(len, filter(None, payloads)))
        if size <= self._max_payload:
            return {}
        return {n: "too_large" for n, payload in enumerate(payloads) if len(payload or b"") > self._max_payload}


def payloads_of(records: Sequence[Record]) -> list[Any]:
    return list(map(type(records[0]).value, records)) if records else []


def headers(records: Sequence[Record], fields: Sequence[Field]) -> dict[Field, list[Any]]:
    found = [dict(headers_of(record)) for record in records] if fields else []
    return {
        field: [(each.get(str(name)) or b"").decode(errors="replace") for each in found]
        for field, name in ((field, field.header) for field in fields)
    }


def timestamps(records: Sequence[Record], origins: Ints | None) -> Floats:
    """Kafka's own time for each row, or NaN."""
    times_ms = [time_ms for _, time_ms in map(type(records[0]).timestamp, records)] if records else []
    whole = np.frombuffer(struct.pack(f"{len(times_ms)}q", *times_ms), np.int64)  # Python is slow to make floats.
    found = np.where(whole < 0, np.nan, whole)
    return found if origins is None else found[origins]
