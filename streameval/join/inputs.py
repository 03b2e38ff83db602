"""Records to predictions and labels with their ids, by the same rules that `run` reads events with."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from confluent_kafka import Message

from streameval.config.settings import Input
from streameval.core.batch import NO_LABEL, Coded
from streameval.events import reasons
from streameval.events.columns import take, texts
from streameval.events.decoding import Rows
from streameval.events.fields import EACH, Field, RecordKind
from streameval.events.reader import Reader
from streameval.events.reasons import Rejects
from streameval.events.rules import Events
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
    "too_many_predictions": f"its id already has predictions of {MOST_PER_ID} models; check --id and --by",
}


class _InputReader:
    def __init__(self, settings: Input, id_field: str, kind: RecordKind) -> None:
        self._id = Field(id_field)
        self._reader = Reader(settings, kind, [self._id])
        self._fields = fields = self._reader.fields
        self._shares_id = _spreads(fields.label if kind == "label" else fields.score) and not _spreads(self._id)

    def _events(self, records: Sequence[Message]) -> tuple[Events, list[bytes]]:
        """The events that have a usable id, and the id of every row."""
        events = self._reader.events(records)
        codes, values = texts(events.rows.columns[self._id])
        ids = take([value.encode(errors="surrogatepass") for value in values], codes)
        lengths = np.fromiter(map(len, ids), np.int64, len(ids))[events.kept]
        if self._shares_id:
            numbers = self._numbers_in_record(events.rows, len(ids))
            ids = [b"%b%b%d" % (id_, ROW, n) if n else id_ for id_, n in zip(ids, numbers, strict=True)]
        return events.without([("missing_id", lengths == 0), ("long_id", lengths > MAX_ID_BYTES)]), ids

    def _numbers_in_record(self, rows: Rows, size: int) -> list[int]:
        """Rows that share their record's id are told apart by their order, within each model."""
        by = [texts(rows.columns[field]).codes.tolist() for field in self._fields.by.values() if field in rows.columns]
        seen: Counter[Any] = Counter()
        numbers = []
        for key in zip(rows.records_of(np.arange(size)).tolist(), *by, strict=True):
            numbers.append(seen[key])
            seen[key] += 1
        return numbers


class PredictionReader(_InputReader):
    def __init__(self, settings: Input, id_field: str) -> None:
        super().__init__(settings, id_field, "prediction")

    def read(
        self, records: Sequence[Message], latest_ms: float = math.inf
    ) -> tuple[list[tuple[bytes, Prediction]], Rejects]:
        """A prediction after `latest_ms` is rejected."""
        events, ids = self._events(records)
        assert events.batch.times_ms is not None
        events = events.without([("future_time", events.batch.times_ms > latest_ms)])
        batch = events.batch
        assert batch.times_ms is not None
        weights = repeat(None) if batch.weights is None else batch.weights.tolist()
        by, segments = members(_used(batch.by), len(batch)), members(_used(batch.segments), len(batch))
        predictions = map(Prediction, batch.times_ms.tolist(), batch.scores.tolist(), weights, by, segments)
        return list(zip(_kept(ids, events), predictions, strict=True)), events.rejects


class LabelReader(_InputReader):
    def __init__(self, settings: Input, id_field: str) -> None:
        super().__init__(settings, id_field, "label")

    def read(self, records: Sequence[Message]) -> tuple[list[tuple[bytes, Label]], Rejects]:
        events, ids = self._events(records)
        if (unlabelled := events.batch.classes == NO_LABEL).any():
            codes, values = texts(events.rows.columns[self._fields.label])
            missing = np.array([not value for value in values]).take(codes[events.kept])
            # A value that --unlabelled names says nothing, but is no fault.
            events = events.without([("missing_label", unlabelled)], wanted=missing | ~unlabelled)
        assert events.batch.times_ms is not None
        theirs = take(records, events.records())
        written_ms = [record.timestamp()[1] for record in theirs]
        offsets = [record.offset() or 0 for record in theirs]
        labels = map(Label, events.batch.times_ms.tolist(), written_ms, offsets, events.batch.classes.tolist())
        return list(zip(_kept(ids, events), labels, strict=True)), events.rejects


def _kept(ids: list[bytes], events: Events) -> list[bytes]:
    return ids if isinstance(events.kept, slice) else take(ids, events.kept)


def _spreads(field: Field) -> bool:
    return field.in_payload and EACH in field.steps


def _used(columns: dict[str, Coded]) -> dict[str, Coded]:
    """Without the values of rejected rows, which may not be text at all."""
    found = {}
    for name, (codes, values) in columns.items():
        used, codes = np.unique(codes, return_inverse=True)
        found[name] = Coded(codes, [values[code] for code in used.tolist()])
    return found
