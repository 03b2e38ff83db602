"""Records to predictions and labels with their ids, by the same rules that `run` reads events with."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, repeat
from typing import Any

import numpy as np
import orjson
from confluent_kafka import Message

from streameval.config.settings import Input, Pairs
from streameval.core.batch import POSITIVE, Batch, Coded
from streameval.events import reasons
from streameval.events.columns import pruned, take, text_of
from streameval.events.decoding import payloads_of
from streameval.events.ids import MAX_ID_BYTES, ROW, Identified, IdReader, before, ids_in
from streameval.events.ids import REASONS as ID_REASONS
from streameval.events.reasons import Rejects
from streameval.events.times import KafkaTimes
from streameval.join.formats import Label, Prediction, Scores
from streameval.join.matching import MOST_PER_ID
from streameval.join.output import members
from streameval.logs import Throttle
from streameval.units import HOUR

log = logging.getLogger(__name__)

REASONS = reasons.REASONS | ID_REASONS
REASONS |= {
    "future_time": "the time is over an hour after the record's Kafka timestamp, or two after the broker's clock; "
    "check --time, its zone and the producer's clock",
    "too_many_predictions": f"its id already has predictions of {MOST_PER_ID} models; check --id and --by",
}


class PredictionReader:
    def __init__(self, settings: Input, id_field: str, expected: Pairs = ()) -> None:
        self._ids = IdReader(settings, "prediction", id_field, expected)

    def read(
        self, records: Sequence[Message], latest_ms: float = math.inf
    ) -> tuple[list[tuple[bytes, Prediction]], Rejects]:
        """A prediction after `latest_ms` is rejected. One that was made stays made, so deletes are passed over."""
        events, ids, expected, _ = _identified(self._ids, records)
        assert events.batch.times_ms is not None
        if (ahead := events.batch.times_ms > latest_ms).any():
            events = events.without([("future_time", ahead)])
            ids, expected = take(ids, (~ahead).nonzero()[0]), expected[~ahead]
        batch = events.batch
        assert batch.times_ms is not None
        weights = repeat(None) if batch.weights is None else batch.weights.tolist()
        by, segments = members(_used(batch.by), len(batch)), members(_used(batch.segments), len(batch))
        predictions = list(
            map(Prediction, batch.times_ms.tolist(), _scores(batch), weights, by, segments, strict=False)
        )
        for prediction in take(predictions, (~expected).nonzero()[0]):
            prediction.expected = False
        rejects = events.rejects
        if before(self._ids.id):
            rejects = _without_empty(rejects, _tombstones(records, rejects))
        return list(zip(ids, predictions, strict=True)), rejects


class LabelReader:
    """A tombstone has no payload. Where the id is in the payload, its key stands in, but only for labels that show
    that key and id are the same: in a table keyed by something else, it would withdraw another id's label."""

    def __init__(self, settings: Input, id_field: str) -> None:
        self._ids = IdReader(settings, "label", id_field)
        self._keys_differ, self._throttle = False, Throttle(HOUR)

    def read(self, records: Sequence[Message]) -> tuple[list[tuple[bytes, Label]], Rejects]:
        events, ids, _, deletes = _identified(self._ids, records)
        assert events.batch.times_ms is not None
        theirs = take(records, events.records())
        written_ms = [record.timestamp()[1] for record in theirs]
        offsets = [record.offset() or 0 for record in theirs]
        labels = map(
            Label, events.batch.times_ms.tolist(), written_ms, offsets, events.batch.classes.tolist(), strict=False
        )
        found = list(zip(ids, labels, strict=True))
        if truths := events.batch.labels:
            for (_, label), truth in zip(found, take(truths.values, truths.codes), strict=True):
                label.truth = truth if label.class_ == POSITIVE else None
        if self._ids.id.in_payload and found:
            keys = [record.key() for record in theirs]
            for (id_, label), key in compress(zip(found, keys, strict=True), keys):
                label.by_key = id_.partition(ROW)[0] == _id_in(key)
            self._keys_differ = not any(label.by_key for _, label in compress(found, keys))
        for id_, record, time_ms in zip(deletes.ids, take(records, deletes.records), deletes.times_ms, strict=True):
            found.append((id_, _delete(record, time_ms)))
        named = self._ids_of_tombstones(records, _tombstones(records, events.rejects))
        found += [(id_, _delete(records[at], by_key=self._ids.id.in_payload)) for at, id_ in named.items()]
        if self._ids.shares_id:  # A delete does not say how many rows its id has, so ROW with no number names the rest.
            found += [(id_ + ROW, label) for id_, label in found if label.deletes]
        return found, _without_empty(events.rejects, list(named))

    def _ids_of_tombstones(self, records: Sequence[Message], positions: list[int]) -> dict[int, bytes]:
        tombstones, field = [records[position] for position in positions], self._ids.id
        if not tombstones:
            return {}
        if field.in_payload:
            found = [_id_in(record.key()) for record in tombstones]
            if self._keys_differ and not before(field) and self._throttle.due("tombstone"):
                log.warning(
                    "a tombstone withdraws nothing here, since the labels' keys are not their ids; "
                    "if the id is a part of the key, name that part, as in --label-id kafka:key.id"
                )
        else:
            found = ids_in(self._ids.reader.outside.columns(tombstones, len(tombstones))[field])
        return {at: id_ for at, id_ in zip(positions, found, strict=True) if 0 < len(id_) <= MAX_ID_BYTES}


def _identified(reader: IdReader, records: Sequence[Message]) -> Identified:
    rows = reader.reader.decode(payloads_of(records), records)
    return reader.identify(rows, lambda rows: KafkaTimes(records, rows.record_of_row))


def _scores(batch: Batch) -> list[Scores]:
    scores = (
        batch.scores.reshape(len(batch), len(batch.models) or 1, len(batch.targets)) if batch.targets else batch.scores
    )
    found: list[Any] = scores.tolist()
    if batch.models:
        for row, model in zip(*np.isnan(scores[..., 0] if batch.targets else scores).nonzero(), strict=True):
            found[row][model] = None
    return found


def _tombstones(records: Sequence[Message], rejects: Rejects) -> list[int]:
    return [at for at in np.asarray(rejects.get("empty", ())).tolist() if records[at].value() is None]


def _without_empty(rejects: Rejects, positions: list[int]) -> Rejects:
    if positions:
        rejects = rejects | {"empty": np.setdiff1d(rejects["empty"], positions)}
    return {reason: found for reason, found in rejects.items() if len(found)}


def _delete(record: Message, time_ms: float = math.nan, *, by_key: bool = False) -> Label:
    written_ms = record.timestamp()[1]
    time_ms = time_ms if abs(time_ms) <= written_ms else written_ms
    return Label(int(time_ms), written_ms, record.offset() or 0, deletes=True, by_key=by_key)


def _id_in(key: bytes | None) -> bytes:
    """The key itself, or the one value that it holds as JSON, as in "7" or {"id": 7}."""
    if key and key.startswith((b'"', b"{")):
        with suppress(ValueError):
            value = orjson.loads(key)
            (value,) = value.values() if isinstance(value, dict) else [value]
            return text_of(value).encode()
    return key or b""


def _used(columns: dict[str, Coded]) -> dict[str, Coded]:
    """Without the values of rejected rows, which may not be text at all."""
    return {name: pruned(column) for name, column in columns.items()}
