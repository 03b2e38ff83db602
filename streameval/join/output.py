"""The joined events: flat JSON in the default mapping, each with the offsets of the records that it corrects."""

import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import orjson
from confluent_kafka import KafkaError, KafkaException, Message
from msgspec import Struct

from streameval.config.settings import UNWEIGHTED, Join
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
        seen = set()
        for change in self.records:
            prediction = change.prediction
            if id(prediction) in seen:
                continue
            seen.add(id(prediction))
            if prediction.class_ != change.former or prediction.truth != change.former_truth:
                partition = prediction.place[0] if prediction.place else -1
                value = self._value(prediction, change.former, change.former_truth)
                stamp_ms = now_ms
                if prediction.time_ms > now_ms + FUTURE_ALLOWANCE_MS:
                    # Late enough for a monitor to accept the event, and not too late for Kafka to accept the record.
                    stamp_ms = min(prediction.time_ms, now_ms + MOST_AHEAD_MS) - FUTURE_ALLOWANCE_MS
                yield Outgoing(self._topic, change.key, value, self._headers, partition, stamp_ms, change.delivered)

    def _value(self, prediction: Prediction, former: int, former_truth: Truth) -> bytes:
        time_ms, score = prediction.time_ms, prediction.score
        return b'{"score":%b,"label":%b,"timestamp":%b%b%b%b}' % (
            orjson.dumps(self._by_name(score) if isinstance(score, list) else score),
            self._label(prediction.class_, prediction.truth) if self._targets else _LABELS[prediction.class_],
            orjson.dumps(time_ms if time_ms >= _LEAST_MS else format_instant(max(time_ms, _YEAR_1_MS))),
            prediction.model,
            prediction.segments,
            self._marks(prediction, former, former_truth) if self._weighted or former != UNSENT else b"",
        )

    def _by_name(self, scores: list[Any]) -> Any:
        return dict(zip(self._models, scores, strict=True)) if self._models else scores[0]

    def _label(self, class_: int, truth: Truth) -> bytes:
        return orjson.dumps([] if class_ == NEGATIVE else spelt(truth, self._targets))

    def _marks(self, prediction: Prediction, former: int, former_truth: Truth) -> bytes:
        """events/join_fields.py reads them."""
        marks = b""
        if former != UNSENT:
            marks = _REPLACES[former]
            if self._targets and former == POSITIVE:
                marks += b',"replaced_label":' + self._label(former, former_truth)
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
