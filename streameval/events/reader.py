"""Records to a batch: the one way in for the monitor, replay, the join, `check` and JSON Lines.

A decoder makes rows of the payloads, and the rules make events of the rows.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from streameval.config.settings import Input
from streameval.core.arrays import Floats, Ints
from streameval.core.batch import Batch
from streameval.core.windows.admission import partition_key
from streameval.events import schemas
from streameval.events.columns import has_values, numbers, take
from streameval.events.decoding import Decoder, MeasuredRecords, Record, Rows, headers_of, payloads_of
from streameval.events.fields import Field, FieldTree, RecordKind, is_positional
from streameval.events.join_fields import JOIN_FIELDS, PLAIN_WEIGHT, WEIGHT
from streameval.events.json_decoder import JsonDecoder
from streameval.events.reasons import REASONS, Rejects
from streameval.events.rules import Events, Rules
from streameval.events.schemas.transcoding import ViaJson
from streameval.events.times import KafkaTimes, RecordTimes


class Reader:
    def __init__(self, settings: Input, kind: RecordKind = "event", extra: Sequence[Field] = ()) -> None:
        """`extra` fields are decoded too, as text that the rules do not look at."""
        self.rules = Rules(settings.mapping, kind)
        self.fields = fields = self.rules.fields
        self._settings, self._extra, self._texts = settings, extra, [*extra, *fields.texts]
        self._headers = [field for field in (*fields.numbers, *self._texts) if field.header]
        self._join_fields: tuple[Field, ...] = JOIN_FIELDS
        self._decoder = self._new_decoder()
        where = [field for field in fields.where if not field.header]
        self._where_decoder = self._decoder_of(FieldTree([], where)) if where else None

    def read(self, records: Sequence[Record]) -> tuple[Batch, Rejects]:
        """The events to count, and the position of a record once for each of its events that is rejected.

        No clock is read, so a record has the same verdict whenever it is read.
        """
        events = self.events(records)
        locate = partial(_locate, sorted(self._settings.topic), records, events.rows)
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
            self._join_fields = (*JOIN_FIELDS, PLAIN_WEIGHT)
            self._decoder = self._new_decoder()
            rows = self._decoder.decode(payloads, records)
        rows, columns = rows.with_faults(oversized), dict(rows.columns)
        for field, values in _header_columns(records or [], self._headers).items():
            values = values or [None] * len(payloads)
            columns[field] = values if rows.record_of_row is None else take(values, rows.record_of_row)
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

    def _new_decoder(self) -> Decoder:
        fields, optional = self.fields, self.optional(self._join_fields)
        texts = [*self._texts, *(field for field in self._join_fields if field in optional)]
        if not self._settings.mapping.label_required and is_positional([*fields.numbers, *self._texts]):
            optional.append(fields.label)
        segments = fields.only_segments - set(self._extra)
        return self._decoder_of(FieldTree(fields.numbers, texts, optional, segments))

    def _decoder_of(self, tree: FieldTree) -> Decoder:
        transcoder = schemas.transcoder(self._settings.decoding, tree.root)
        return ViaJson(transcoder, JsonDecoder(tree)) if transcoder else JsonDecoder(tree)

    def _oversized(self, payloads: list[Any], records: Sequence[Record] | None) -> dict[int, str]:
        limit = self._settings.decoding.max_payload
        size = records.payload_bytes if isinstance(records, MeasuredRecords) else sum(map(len, filter(None, payloads)))
        if size <= limit:
            return {}
        return {position: "too_large" for position, payload in enumerate(payloads) if len(payload or b"") > limit}

    def _wanted_only(self, undecoded: Rejects, payloads: list[Any], records: Sequence[Record] | None) -> Rejects:
        """On a shared topic, a record that --where leaves out is no fault, whatever else it holds."""
        rejects = {}
        where_headers = [field for field in self.fields.where if field.header]
        for reason, positions in undecoded.items():
            theirs = None if records is None else take(records, positions)
            wanted = np.ones(len(positions), bool)
            if theirs and where_headers:
                wanted &= self.rules.wanted(_header_columns(theirs, where_headers))
            if self._where_decoder and reason in ("wrong_type", "uneven_arrays"):
                second = self._where_decoder.decode(take(payloads, positions), theirs)
                passing = self.rules.wanted(second.columns)
                left_out = second.records_of((~passing).nonzero()[0])
                wanted[np.setdiff1d(left_out, second.records_of(passing.nonzero()[0]))] = False
            if wanted.any():
                rejects[reason] = positions[wanted]
        return rejects


def _header_columns(records: Sequence[Record], fields: Sequence[Field]) -> dict[Field, list[Any]]:
    found = [dict(headers_of(record)) for record in records] if fields else []
    return {
        field: [(each.get(str(name)) or b"").decode(errors="replace") for each in found]
        for field, name in ((field, field.header) for field in fields)
    }


def _locate(topics: list[str], records: Sequence[Record], rows: Rows, chosen: Ints) -> tuple[Floats, Floats]:
    theirs, kind = take(records, rows.records_of(chosen)), type(records[0])
    keys = list(map(kind.partition, theirs))
    if len(topics) > 1:
        keys = list(map(partial(partition_key, topics), map(kind.topic, theirs), keys))
    return numbers(keys), numbers(list(map(kind.offset, theirs)))
