"""Where a value is in a record (`a.b[1]`, `items[*].score`, `["odd.key"]`, `header:NAME`), and which is which."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from streameval.config.settings import UNWEIGHTED, FieldMapping
from streameval.errors import UsageError
from streameval.events.columns import text_of

EACH = None  # The step [*]: every element of an array is an event of its own.
Step = str | int | None
# An event has a score and a label. Each of the join's two inputs has only one of them.
RecordKind = Literal["event", "prediction", "label"]

_HEADER = "header:"
_STEP = re.compile(r"""(?:^|(?<=.)\.)([^.\[\]]+)|\[(\d{1,4})\]|\[(\*)\]|\["([^"]+)"\]|\['([^']+)'\]""")
_MOST_STEPS = 32


class Field(NamedTuple):
    text: str

    @property
    def header(self) -> str | None:
        return self.text.removeprefix(_HEADER) if self.text.startswith(_HEADER) else None

    @property
    def steps(self) -> tuple[Step, ...]:
        """Parsed only for nested records: to a table, any text can be the name of a column."""
        found = _STEP.findall(self.text)
        # The decoder cannot match a key that JSON has to escape.
        escaped = any(re.search(r'[\\"\x00-\x1f]', part) for step in found for part in step)
        if not 0 < len(found) <= _MOST_STEPS or escaped or _STEP.sub("", self.text):
            raise ValueError(f"{self.text!r} is not a field; write one like a.b[1], items[*].score or header:NAME")
        return tuple(
            int(index) if index else EACH if each else key or quoted or single
            for key, index, each, quoted, single in found
        )


PARSED_TIME = Field("")  # Holds a file's times once they are read, since their own column may also serve as text.


def named(text: str) -> tuple[str, Field]:
    """`NAME=FIELD`, or a field that is its own name."""
    name, equals, field = text.partition("=")
    return (name, Field(field)) if equals else (text.removeprefix(_HEADER), Field(text))


@dataclass(frozen=True)
class MappedFields:
    kind: RecordKind
    score: Field
    label: Field
    time: Field
    time_required: bool  # The default time field may be absent.
    weight: Field | None
    by: dict[str, Field]
    segments: dict[str, Field]
    where: dict[Field, set[str]]

    @classmethod
    def of(cls, mapping: FieldMapping, kind: RecordKind = "event") -> "MappedFields":
        where: dict[Field, set[str]] = {}
        for field, value in mapping.where:
            where.setdefault(Field(field), set()).update([value, _as_events_spell(value)])
        return cls(
            kind=kind,
            score=Field(mapping.score),
            label=Field(mapping.label),
            time=Field(mapping.time or "timestamp"),
            time_required=mapping.time is not None,
            weight=Field(mapping.weight) if mapping.weight and mapping.weight != UNWEIGHTED else None,
            by=_by_name("--by", mapping.by),
            segments=_by_name("--segment", mapping.segment),
            where=where,
        )

    @property
    def numbers(self) -> list[Field]:
        if self.kind == "label":  # Its time is Kafka's, unless a field is named.
            return [self.time] if self.time_required else []
        return [self.score, self.time, *filter(None, [self.weight])]

    @property
    def texts(self) -> list[Field]:
        label = [] if self.kind == "prediction" else [self.label]
        return [*label, *self.by.values(), *self.segments.values(), *self.where]

    @property
    def only_segments(self) -> set[Field]:
        return set(self.segments.values()) - {*self.numbers, self.label, *self.by.values(), *self.where}


def _as_events_spell(value: str) -> str:
    """The number 2.0 in an event reads as 2."""
    return text_of(float(value)) if re.fullmatch(r"-?\d+\.\d+", value) else value


def _by_name(option: str, texts: tuple[str, ...]) -> dict[str, Field]:
    """Sorted, so that the order of the options is no part of a series' identity. `--by ''` means none."""
    found = sorted(map(named, filter(None, texts)))
    if len(dict(found)) < len(found) or not all(name for name, _ in found):
        raise UsageError(f"{option}: each field needs a name of its own; write NAME=FIELD")
    return dict(found)
