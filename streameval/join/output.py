"""The joined events: flat JSON in the default mapping, and the command that reads them."""

import shlex
from itertools import repeat

import orjson

from streameval.config import Config
from streameval.core.batch import MAX_WEIGHT, Coded
from streameval.core.slots import CLASS_NAMES, NEGATIVE
from streameval.errors import UsageError
from streameval.events.mapping import Mapping
from streameval.join.formats import UNSENT, Prediction
from streameval.kafka.transactions import Outgoing
from streameval.units import format_instant

ROW = b"\xff"  # Between an id and a row's number within its record. No text holds it.

_OURS = ("score", "label", "timestamp", "weight", "streameval")
_LABELS = (b"0", b"1", b"null")
# By the former class. events/marks.py reads them.
_MARKS = {class_: {"replaces": name} for class_, name in enumerate(CLASS_NAMES)} | {UNSENT: dict[str, str]()}
_UNWEIGHTED = {class_: b',"streameval":' + orjson.dumps(marks) if marks else b"" for class_, marks in _MARKS.items()}
_LEAST_MS = 10**11  # A smaller number would be read as seconds.
_YEAR_1_MS = -62_135_596_800_000  # A time zone can put an event before it, where no date can be written.


class Output:
    def __init__(self, config: Config) -> None:
        self._topic, self._negative_weight = str(config.output_topic), config.negative_weight
        self._weighted = bool(config.weight) or config.negative_weight != 1
        self.records: list[Outgoing] = []

    def add(self, id_: bytes, prediction: Prediction, class_: int) -> None:
        time_ms = prediction.time_ms
        value = b'{"score":%b,"label":%b,"timestamp":%b%b%b%b}' % (
            orjson.dumps(prediction.score),
            _LABELS[class_],
            orjson.dumps(time_ms if time_ms >= _LEAST_MS else format_instant(max(time_ms, _YEAR_1_MS))),
            prediction.group,
            prediction.segments,
            self._weights(prediction, class_) if self._weighted else _UNWEIGHTED[prediction.class_],
        )
        self.records.append(Outgoing(self._topic, id_.partition(ROW)[0], value))

    def _weights(self, prediction: Prediction, class_: int) -> bytes:
        own = 1.0 if prediction.weight is None else prediction.weight
        weights = {
            name: min(own * self._negative_weight, MAX_WEIGHT) if of == NEGATIVE else own
            for name, of in (("weight", class_), ("replaced_weight", prediction.class_))
            if of != UNSENT
        }
        marks = _MARKS[prediction.class_] | weights
        return b"," + orjson.dumps({"weight": weights["weight"], "streameval": marks})[1:-1]


def members(columns: dict[str, Coded], rows: int) -> list[bytes]:
    """Each row's values as JSON members, each after a comma."""
    parts = []
    for name, (codes, values) in columns.items():
        texts = [b"," + orjson.dumps({name: value})[1:-1] if value else b"" for value in values]
        parts.append(map(texts.__getitem__, codes.tolist()))
    return list(map(b"".join, zip(*parts, strict=True)) if parts else repeat(b"", rows))


def check_names(mapping: Mapping) -> None:
    for option, fields in (("--by", mapping.by), ("--segment", mapping.segments)):
        for name in fields:
            twice = name in mapping.by and name in mapping.segments
            if twice or name in _OURS or {'"', "'"} <= set(name):
                raise UsageError(f"{option}: a joined event cannot have a field named {name}; rename it: NAME=FIELD")


def run_command(config: Config) -> str:
    mapping = Mapping.of(config)
    words = ["streameval", "run", "--brokers", str(config.brokers), "--topic", str(config.output_topic)]
    words += ["--group", f"{config.group}-monitor"]
    for name in () if list(mapping.by) == ["model"] else mapping.by or [""]:
        words += ["--by", _field(name)]
    for name in mapping.segments:
        words += ["--segment", _field(name)]
    if config.listen == Config.listen:  # It is taken, by this join.
        words += ["--listen", f"{config.listen[0]}:{config.listen[1] + 1}"]
    return shlex.join(words)


def _field(name: str) -> str:
    if not set(name) & set(".[]:"):
        return name
    return f"{name}=['{name}']" if '"' in name else f'{name}=["{name}"]'
