"""The joined events: flat JSON in the default mapping, each with the offsets of the records that it corrects."""

import re
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
import orjson
from confluent_kafka import KafkaError, KafkaException, Message
from msgspec import Struct

from streameval.config.settings import UNWEIGHTED, Join
from streameval.core.arrays import Ints
from streameval.core.batch import CLASS_NAMES, MAX_WEIGHT, NEGATIVE, POSITIVE, Coded, Truth
from streameval.errors import UsageError
from streameval.events.classes import spelt
from streameval.events.fields import MappedFields
from streameval.events.ids import ROW
from streameval.events.join_fields import WAIT_HEADER
from streameval.events.rules import FUTURE_ALLOWANCE_MS
from streameval.join.formats import UNSENT, Prediction
from streameval.join.matching import MOST_AHEAD_MS
from streameval.kafka.transactions import Outgoing
from streameval.units import format_instant

_OURS = ("score", "label", "timestamp", "weight", "streameval")
_LABELS = (b"0", b"1", b"null")
_REPLACES = [b',"replaces":"%b"' % name.encode() for name in CLASS_NAMES]
_LEAST_MS = 10**11  # A smaller number would be read as seconds.
_YEAR_1_MS = -62_135_596_800_000  # A time zone can put an event before it, where no date can be written.


class ClassChange(Struct, gc=False):
    """A prediction has left the class `former`."""

    key: bytes
    prediction: Prediction
    former: int
    former_truth: Truth

    def delivered(self, error: KafkaError | None, message: Message) -> None:
        if error:  # The transaction cannot commit.
            return
        prediction, offset = self.prediction, message.offset()
        if offset is None or offset < 0:  # A broker may answer so to a batch that was sent twice.
            raise KafkaException(KafkaError(KafkaError._NO_OFFSET, "Kafka gave no offset for a joined event"))
        if self.former == UNSENT:
            prediction.place = (message.partition() or 0, offset, offset)
        elif prediction.place:
            prediction.place = (prediction.place[0], prediction.place[1], offset)


class OutputBuffer:
    """The joined events of the transaction that is being gathered."""

    def __init__(self, settings: Join) -> None:
        mapping = settings.input.mapping
        self._topic, self._negative_weight = settings.output_topic, mapping.negative_weight
        self._weighted = mapping.weight not in (None, "", UNWEIGHTED) or mapping.negative_weight != 1
        self._models, self._targets = MappedFields.of(mapping).models, mapping.targets
        self._headers = [(WAIT_HEADER, b"%d" % settings.label_horizon)] if settings.no_label == "negative" else None
        self.records: list[ClassChange] = []

    def add(self, id_: bytes, prediction: Prediction) -> None:
        self.records.append(ClassChange(id_.partition(ROW)[0], prediction, prediction.class_, prediction.truth))

    def outgoing(self, now_ms: int) -> Iterator[Outgoing]:
        """One record for each prediction's net change: a second would need the offset of the first."""
        firsts = {id(change.prediction): change for change in reversed(self.records)}
        changes = [
            change
            for change in reversed(firsts.values())
            if change.prediction.class_ != change.former or change.prediction.truth != change.former_truth
        ]
        predictions = [change.prediction for change in changes]
        times_ms = np.array([prediction.time_ms for prediction in predictions], np.int64)
        # Late enough for a monitor to accept the event, and not too late for Kafka to accept the record.
        stamps_ms = times_ms.clip(now_ms + FUTURE_ALLOWANCE_MS, now_ms + MOST_AHEAD_MS) - FUTURE_ALLOWANCE_MS
        columns = changes, predictions, self._scores(predictions), _times(times_ms), stamps_ms.tolist()
        for change, prediction, score, time, stamp_ms in zip(*columns, strict=True):
            label = self._label(prediction.class_, prediction.truth) if self._targets else _LABELS[prediction.class_]
            marks = self._marks(change) if self._weighted or change.former != UNSENT else b""
            names = prediction.model + prediction.segments
            value = b"".join((b'{"score":', score, b',"label":', label, b',"timestamp":', time, names, marks, b"}"))
            partition = prediction.place[0] if prediction.place else -1
            yield Outgoing(self._topic, change.key, value, self._headers, partition, stamp_ms, change.delivered)

    def _scores(self, predictions: list[Prediction]) -> Iterable[bytes]:
        scores: list[Any] = [prediction.score for prediction in predictions]
        return map(orjson.dumps, map(self._by_name, scores)) if self._models or self._targets else _each_as_json(scores)

    def _by_name(self, scores: list[Any]) -> Any:
        return dict(zip(self._models, scores, strict=True)) if self._models else scores[0]

    def _label(self, class_: int, truth: Truth) -> bytes:
        return orjson.dumps([] if class_ == NEGATIVE else spelt(truth, self._targets))

    def _marks(self, change: ClassChange) -> bytes:
        """events/join_fields.py reads them."""
        prediction, former, marks = change.prediction, change.former, b""
        if former != UNSENT:
            marks = _REPLACES[former]
            if self._targets and former == POSITIVE:
                marks += b',"replaced_label":' + self._label(former, change.former_truth)
            if prediction.place:
                _, first, previous = prediction.place
                marks += b',"first_offset":%d' % first
                if previous != first:
                    marks += b',"previous_offset":%d' % previous
        if not self._weighted:
            return b',"streameval":{%b}' % marks[1:]
        weight = b',"weight":' + orjson.dumps(self._weight(prediction, prediction.class_))
        marks += weight
        if former != UNSENT:
            marks += b',"replaced_weight":' + orjson.dumps(self._weight(prediction, former))
        return b'%b,"streameval":{%b}' % (weight, marks[1:])

    def _weight(self, prediction: Prediction, class_: int) -> float:
        own = 1.0 if prediction.weight is None else prediction.weight
        return min(own * self._negative_weight, MAX_WEIGHT) if class_ == NEGATIVE else own


def _times(times_ms: Ints) -> list[bytes]:
    values = times_ms.tolist()
    for at in (times_ms < _LEAST_MS).nonzero()[0]:
        values[at] = format_instant(max(values[at], _YEAR_1_MS))
    return _each_as_json(values)


def _each_as_json(values: list[Any]) -> list[bytes]:
    """For values whose JSON holds no comma."""
    return orjson.dumps(values)[1:-1].split(b",") if values else []


def members(columns: dict[str, Coded], rows: int) -> list[bytes]:
    """Each row's values as JSON members, each after a comma."""
    parts = []
    for name, (codes, values) in columns.items():
        texts = [b"," + orjson.dumps({name: value})[1:-1] if value else b"" for value in values]
        parts.append(map(texts.__getitem__, codes.tolist()))
    return list(map(b"".join, zip(*parts, strict=True)) if parts else repeat(b"", rows))


def check_names(mapping: MappedFields) -> None:
    for name in mapping.models:
        if not re.fullmatch(r"[\w .-]+", name):
            raise UsageError(f"--score: a joined event cannot have a score named {name}; name it: NAME=FIELD")
    for option, fields in (("--by", mapping.by), ("--segment", mapping.segments)):
        for name in fields:
            twice = name in mapping.by and name in mapping.segments
            if twice or name in _OURS or {'"', "'"} <= set(name):
                raise UsageError(f"{option}: a joined event cannot have a field named {name}; rename it: NAME=FIELD")
