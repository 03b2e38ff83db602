"""The fields that lie outside a record's payload: constants, its headers, its topic and its key."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import orjson

from streameval.errors import UsageError
from streameval.events.columns import Column, constant, rows_or_missing
from streameval.events.decoding import Decoder, Record, headers_of
from streameval.events.fields import EACH, KEY, TOPIC, Field, FieldTree


class RecordFields:
    def __init__(self, fields: Iterable[Field], decoder_of: Callable[[FieldTree], Decoder]) -> None:
        """Those of `fields` that are in the payload are left out. `decoder_of` makes the decoder of the keys."""
        self.fields = [field for field in dict.fromkeys(fields) if not field.in_payload]
        self._in_key = {field: path for field in self.fields if (path := field.within_key)}
        for field in self.fields:
            if field.constant is None and not field.header and field not in (TOPIC, KEY, *self._in_key):
                raise UsageError(f"{field.text!r} is not a field; write kafka:topic, kafka:key or kafka:key.NAME")
        tree = FieldTree([], list(self._in_key.values()))
        if any(EACH in path.steps for path in self._in_key.values()):
            raise UsageError("a key has one value for its whole record, so [*] cannot run over it")
        self._key_decoder = decoder_of(tree) if self._in_key else None

    def columns(self, records: Sequence[Record] | None, size: int) -> dict[Field, Column]:
        """One row for each of `size` records. Without records, all but the constants are missing."""
        found: dict[Field, Column] = {}
        headers = [dict(headers_of(record)) for record in records or ()] if any(f.header for f in self.fields) else []
        in_key = self._key_columns(records) if records else {}
        for field in self.fields:
            if field.constant is not None:
                found[field] = constant(field.constant, size)
            elif not records:
                found[field] = [None] * size
            elif name := field.header:
                found[field] = [(each.get(name) or b"").decode(errors="replace") for each in headers]
            elif field == TOPIC:
                found[field] = [record.topic() for record in records]
            elif field == KEY:
                found[field] = [_key_text(record.key()) for record in records]
            else:
                found[field] = in_key[self._in_key[field]]
        return found

    def _key_columns(self, records: Sequence[Record]) -> dict[Field, Column]:
        if not self._key_decoder:
            return {}
        rows = self._key_decoder.decode([record.key() for record in records], None)
        row_of_record = rows.only_row_of_each(len(records))
        return {path: rows_or_missing(rows.columns[path], row_of_record) for path in self._in_key.values()}


def _key_text(key: bytes | None) -> str:
    """Binary keys stay distinct. Kafka Connect writes a string key as JSON, in quotes that are no part of it."""
    if key and key.startswith(b'"'):
        with suppress(ValueError):
            return str(orjson.loads(key))
    return (key or b"").decode(errors="backslashreplace")
