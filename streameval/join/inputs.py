"""Records to predictions and labels with their ids, by the same rules that `run` reads events with."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message

from streameval.config.settings import Input
from streameval.core.arrays import Ints, Mask
from streameval.core.batch import NO_LABEL, Batch, Coded
from streameval.events import reasons
from streameval.events.columns import texts
from streameval.events.fields import EACH, Field, MappedFields
from streameval.events.marks import REPLACES
from streameval.events.reader import Reader
from streameval.events.reasons import Rejects
from streameval.events.records import Extractor, Table, payloads_of, timestamps
from streameval.join.formats import Label, Prediction
from streameval.join.matching import MOST_PER_ID
from streameval.join.output import ROW, members

MAX_ID_BYTES = 256

REASONS = reasons.REASONS | {
    "future_time": "the time is over an hour after the record's Kafka timestamp, or two after the broker's clock; "
    "check --time, its zone and the producer's clock",
    "missing_id": "the id is missing; name its field with --id, or --label-id",
    "long_id": f"the id is over {MAX_ID_BYTES} bytes; check --id and --label-id",
    "missing_label": "the record has no label; name its field with --label, or leave it out with --label-where",
    "too_many_predictions": f"its id already has predictions of {MOST_PER_ID} groups; check --id and --by",
}

_UNREAD = "header:unread"  # Stands in for the field that only the other input has.


class _Rows(NamedTuple):
    ids: list[bytes]
    batch: Batch
    origins: Ints  # The record that each came from.
    table: Table
    kept: Ints | slice  # Which of the table's rows these are.
    rejects: Rejects


class _Input:
    def __init__(self, settings: Input, id_: Field, value: Field, numbers: list[Field], names: list[Field]) -> None:
        """`value` is the score or the label; `numbers` and `names` are the other fields to read."""
        self._reader, self._id = Reader(settings), id_
        mapping = self._reader.rules.mapping
        optional = self._reader.optional([REPLACES])
        # With REPLACES there is a field of the payload to read, even if all the others are headers.
        self._extractor = Extractor(settings.decoding, numbers, [id_, *names, *mapping.where, REPLACES], optional)
        self._shares_id = _spreads(value) and not _spreads(id_)

    def _rows(self, records: Sequence[Message]) -> _Rows:
        rules, payloads = self._reader.rules, payloads_of(records)
        table = self._extractor.table(payloads, records)
        codes, values = texts(table.columns[self._id])
        columns = {rules.mapping.score: np.zeros(len(codes))} | table.columns
        written_ms = timestamps(records, table.origins)
        batch, kept, by_row = rules.read(columns, written_ms, written_ms)
        rejects = self._reader.rejects(table, by_row, payloads, records)
        encoded = [value.encode(errors="surrogatepass") for value in values]
        ids = list(map(encoded.__getitem__, codes[kept].tolist()))
        lengths = np.fromiter(map(len, ids), np.int64, len(ids))
        if self._shares_id:
            numbers = self._row_numbers(table, np.arange(len(codes)))[kept].tolist()
            ids = [b"%b%b%d" % (id_, ROW, n) if n else id_ for id_, n in zip(ids, numbers, strict=True)]
        rows = _Rows(ids, batch, table.records_of(np.arange(len(codes))[kept]), table, kept, rejects)
        return _without(rows, {"missing_id": lengths == 0, "long_id": lengths > MAX_ID_BYTES})

    def _row_numbers(self, table: Table, rows: Ints) -> Ints:
        """Rows that share their record's id are told apart by their order, within each group."""
        by = self._reader.rules.mapping.by.values()
        groups = [texts(table.columns[field]).codes.tolist() for field in by if field in table.columns]
        seen: Counter[Any] = Counter()
        numbers = []
        for key in zip(table.records_of(rows).tolist(), *groups, strict=True):
            numbers.append(seen[key])
            seen[key] += 1
        return np.array(numbers, np.int64)


class PredictionReader(_Input):
    def __init__(self, settings: Input, id_field: str) -> None:
        settings = replace(settings, mapping=replace(settings.mapping, label=_UNREAD))
        mapping = MappedFields.of(settings.mapping)
        names = [*mapping.by.values(), *mapping.segments.values()]
        super().__init__(settings, Field(id_field), mapping.score, mapping.numbers, names)

    def read(
        self, records: Sequence[Message], latest_ms: float = math.inf
    ) -> tuple[list[tuple[bytes, Prediction]], Rejects]:
        """A prediction after `latest_ms` is rejected."""
        rows = self._rows(records)
        assert rows.batch.times_ms is not None
        rows = _without(rows, {"future_time": rows.batch.times_ms > latest_ms})
        batch = rows.batch
        assert batch.times_ms is not None
        weights = repeat(None) if batch.weights is None else batch.weights.tolist()
        by, segments = members(_used(batch.by), len(batch)), members(_used(batch.segments), len(batch))
        predictions = map(Prediction, batch.times_ms.tolist(), batch.scores.tolist(), weights, by, segments)
        return list(zip(rows.ids, predictions, strict=True)), rows.rejects


class LabelReader(_Input):
    def __init__(self, settings: Input, id_field: str) -> None:
        settings = replace(settings, mapping=replace(settings.mapping, score=_UNREAD))
        self._label = Field(settings.mapping.label)
        time = [Field(settings.mapping.time)] if settings.mapping.time else []
        super().__init__(settings, Field(id_field), self._label, time, [self._label])

    def read(self, records: Sequence[Message]) -> tuple[list[tuple[bytes, Label]], Rejects]:
        rows = self._rows(records)
        if (silent := rows.batch.classes == NO_LABEL).any():
            codes, values = texts(rows.table.columns[self._label])
            # A value that --unlabelled names says nothing, but is no fault.
            missing = np.array([not value for value in values]).take(codes[rows.kept])
            rows = _without(rows, {"missing_label": silent & missing, "": silent})
        assert rows.batch.times_ms is not None
        theirs = list(map(records.__getitem__, rows.origins.tolist()))
        written_ms = [record.timestamp()[1] for record in theirs]
        offsets = [record.offset() or 0 for record in theirs]
        labels = map(Label, rows.batch.times_ms.tolist(), written_ms, offsets, rows.batch.classes.tolist())
        return list(zip(rows.ids, labels, strict=True)), rows.rejects


def _spreads(field: Field) -> bool:
    return not field.header and EACH in field.steps


def _used(columns: dict[str, Coded]) -> dict[str, Coded]:
    """Without the values of rejected rows, which may not be text at all."""
    found = {}
    for name, (codes, values) in columns.items():
        used, codes = np.unique(codes, return_inverse=True)
        found[name] = Coded(codes, [values[code] for code in used.tolist()])
    return found


def _without(rows: _Rows, faults: dict[str, Mask]) -> _Rows:
    """Leave rows out, and reject those whose fault has a name."""
    good = ~np.logical_or.reduce(list(faults.values()))
    if good.all():
        return rows
    rejects = dict(rows.rejects)
    for reason, mask in faults.items():
        if reason and mask.any():
            rejects[reason] = np.concatenate([rejects.get(reason, rows.origins[:0]), rows.origins[mask]])
    everything = np.arange(len(good)) if isinstance(rows.kept, slice) else rows.kept
    ids = list(compress(rows.ids, good))
    return _Rows(ids, rows.batch.take(good), rows.origins[good], rows.table, everything[good], rejects)
