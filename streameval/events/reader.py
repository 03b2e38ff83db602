"""Records to a batch: the one way in for the monitor, replay, the join, `check` and JSON Lines.

A decoder makes rows of the payloads, and the rules make events of the rows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from streameval.config.settings import Decoding, Input
from streameval.core.arrays import Floats, Ints
from streameval.core.batch import Batch
from streameval.core.windows.admission import partition_key
from streameval.events import schemas
from streameval.events.columns import has_values, numbers, rows_of, take
from streameval.events.decoding import Decoder, MeasuredRecords, Record, Rows, payloads_of
from streameval.events.fields import Field, FieldTree, RecordKind, is_positional
from streameval.events.join_fields import PLAIN_WEIGHT, WEIGHT, Locate, join_fields_of
from streameval.events.json_decoder import JsonDecoder
from streameval.events.origins import as_ids
from streameval.events.reasons import REASONS, Rejects
from streameval.events.record_fields import RecordFields
from streameval.events.rules import Events, Rules
from streameval.events.schemas.decoder import SchemaDecoder
from streameval.events.times import KafkaTimes, RecordTimes


class Reader:
    def __init__(self, settings: Input, kind: RecordKind = "event", extra: Sequence[Field] = ()) -> None:
        """`extra` fields are decoded too, as text that the rules do not look at."""
        self.rules = Rules(settings.mapping, kind)
        self.fields = fields = self.rules.fields
        self._settings, self._extra, self._texts = settings, extra, [*extra, *fields.texts]
        self.outside = RecordFields([*fields.numbers, *self._texts], self._key_decoder_of)
        self._outside_where = RecordFields(fields.where, self._key_decoder_of)
        # It only names mistakes. So it never costs an event, and outside the payload it is read only for those.
        self._id = Field(settings.id) if settings.id and kind == "event" else None
        self._outside_id = RecordFields(filter(None, [self._id]), self._key_decoder_of)
        self._join_fields: tuple[Field, ...] = join_fields_of(fields)
        self._decoder = self._new_decoder()
        where = [field for field in fields.where if field.in_payload]
        self._where_decoder = self._decoder_of(FieldTree([], where)) if where else None

    def read(self, records: Sequence[Record]) -> tuple[Batch, Rejects]:
        """The events to count, and the position of a record once for each of its events that is rejected.

        No clock is read, so a record has the same verdict whenever it is read.
        """
        events = self.events(records)
        locate = partial(_locate, sorted(self._settings.topic), records, events.rows)
        events = events.numbered(events.row_numbers(), partial(self._origins, locate, records, events.rows))
        return self.rules.to_count(events, locate), events.rejects

    def read_payloads(self, payloads: list[Any], written_ms: int) -> tuple[Batch, Rejects]:
        """The same for payloads that come without records."""
        return self.rules.apply(self.decode(payloads), RecordTimes(written_ms))

    def events(self, records: Sequence[Record]) -> Events:
        rows = self.decode(payloads_of(records), records)
        return self.rules.events(rows, KafkaTimes(records, rows.record_of_row))

    def decode(self, payloads: list[Any], records: Sequence[Record] | None = None) -> Rows:
        if oversized := self._oversized(payloads, records):
            payloads = [None if position in oversized else payload for position, payload in enumerate(payloads)]
        rows = self._decoder.decode(payloads, records)
        if PLAIN_WEIGHT not in self._join_fields and has_values(rows.columns.get(WEIGHT)):
            # Only a weighted join's output pays for decoding this field, which many other events have too.
            self._join_fields = (*self._join_fields, PLAIN_WEIGHT)
            self._decoder = self._new_decoder()
            rows = self._decoder.decode(payloads, records)
        rows, columns = rows.with_faults(oversized), dict(rows.columns)
        for field, values in self.outside.columns(records, len(payloads)).items():
            columns[field] = values if rows.record_of_row is None else rows_of(values, rows.record_of_row)
        return Rows(columns, rows.record_of_row, self._wanted_only(rows.rejects, payloads, records))

    def explain(self, reason: str, payload: bytes | None) -> str:
        """The cause and the remedy, and for a wrong type which field has it. It holds nothing of the payload."""
        detail = self._decoder.type_fault(payload) if reason == "wrong_type" else ""
        return f"{REASONS[reason]} ({detail})" if detail else REASONS[reason]

    def optional(self, join_fields: Sequence[Field]) -> list[Field]:
        """The fields that are read although no option names them, other than the score and the label."""
        fields = self.fields
        defaults = [] if fields.time_required or fields.kind == "label" else [fields.time]
        defaults += [] if self._settings.mapping.by_required else fields.by.values()
        named = Counter([*fields.numbers, *self._texts]) - Counter(defaults)
        return [field for field in (*defaults, *join_fields) if field not in named]

    def _origins(
        self, locate: Locate, records: Sequence[Record], rows: Rows, chosen: Ints
    ) -> tuple[Ints, list[str | None]]:
        places = np.nan_to_num(np.column_stack(locate(chosen))).astype(np.int64)
        if not self._id:
            return places, []
        if not self._id.in_payload:
            column = self._outside_id.columns(take(records, rows.records_of(chosen)), len(chosen))[self._id]
        else:
            column = rows_of(rows.columns[self._id], chosen) if self._id in rows.columns else [None] * len(chosen)
        return places, as_ids(column)

    def _new_decoder(self) -> Decoder:
        fields, optional = self.fields, self.optional(self._join_fields)
        if not any(field.in_payload for field in (*fields.numbers, *self._texts)):
            return _Unread()
        texts = [*self._texts, *(field for field in self._join_fields if field in optional)]
        if self._id and self._id not in (*fields.numbers, *texts):
            texts, optional = [*texts, self._id], [*optional, self._id]
        if not self._settings.mapping.label_required and is_positional([*fields.numbers, *self._texts]):
            optional.append(fields.label)
        segments = fields.only_segments - set(self._extra)
        tells_null = fields.label if fields.kind == "label" else None
        return self._decoder_of(FieldTree(fields.numbers, texts, optional, segments, fields.whole, tells_null))

    def _decoder_of(self, tree: FieldTree, decoding: Decoding | None = None) -> Decoder:
        transcoder = schemas.transcoder(decoding or self._settings.decoding, tree.root)
        return SchemaDecoder(transcoder, JsonDecoder(tree), tree.root) if transcoder else JsonDecoder(tree)

    def _key_decoder_of(self, tree: FieldTree) -> Decoder:
        """A registry has the schemas of keys too, but a --schema file is the payload's."""
        return self._decoder_of(tree, replace(self._settings.decoding, schema=None))

    def _oversized(self, payloads: list[Any], records: Sequence[Record] | None) -> dict[int, str]:
        limit = self._settings.decoding.max_payload
        size = records.payload_bytes if isinstance(records, MeasuredRecords) else sum(map(len, filter(None, payloads)))
        if size <= limit:
            return {}
        return {position: "too_large" for position, payload in enumerate(payloads) if len(payload or b"") > limit}

    def _wanted_only(self, undecoded: Rejects, payloads: list[Any], records: Sequence[Record] | None) -> Rejects:
        """On a shared topic, a record that --where leaves out is no fault, whatever else it holds."""
        rejects = {}
        for reason, positions in undecoded.items():
            theirs = None if records is None else take(records, positions)
            wanted = np.ones(len(positions), bool)
            if theirs and self._outside_where.fields:
                wanted &= self.rules.wanted(self._outside_where.columns(theirs, len(theirs)))
            if self._where_decoder and reason in ("wrong_type", "uneven_arrays"):
                second = self._where_decoder.decode(take(payloads, positions), theirs)
                passing = self.rules.wanted(second.columns)
                left_out = second.records_of((~passing).nonzero()[0])
                wanted[np.setdiff1d(left_out, second.records_of(passing.nonzero()[0]))] = False
            if wanted.any():
                rejects[reason] = positions[wanted]
        return rejects


class _Unread:
    """The decoder for a mapping that wants nothing of the payload, which may then hold anything but a tombstone."""

    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Rows:
        there = np.array([payload is not None for payload in payloads], bool)
        return Rows({}, there.nonzero()[0], {} if there.all() else {"empty": (~there).nonzero()[0]})

    def type_fault(self, payload: bytes | None) -> str:
        return ""


def _locate(topics: list[str], records: Sequence[Record], rows: Rows, chosen: Ints) -> tuple[Floats, Floats]:
    theirs, kind = take(records, rows.records_of(chosen)), type(records[0])
    keys = list(map(kind.partition, theirs))
    if len(topics) > 1:
        keys = list(map(partial(partition_key, topics), map(kind.topic, theirs), keys, strict=True))
    return numbers(keys), numbers(list(map(kind.offset, theirs)))
