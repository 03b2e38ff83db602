"""Which field of a record plays which part."""

import re
from dataclasses import dataclass

from streameval.config.settings import UNWEIGHTED, FieldMapping
from streameval.errors import UsageError
from streameval.events.columns import text_of
from streameval.events.fields import Field, named


@dataclass(frozen=True)
class Mapping:
    score: Field
    label: Field
    time: Field
    time_required: bool  # The default time field may be absent.
    weight: Field | None
    by: dict[str, Field]
    segments: dict[str, Field]
    where: dict[Field, set[str]]

    @classmethod
    def of(cls, mapping: FieldMapping) -> "Mapping":
        where: dict[Field, set[str]] = {}
        for field, value in mapping.where:
            where.setdefault(Field(field), set()).update([value, _as_events_spell(value)])
        return cls(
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
        return [self.score, self.time, *filter(None, [self.weight])]

    @property
    def texts(self) -> list[Field]:
        return [self.label, *self.by.values(), *self.segments.values(), *self.where]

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
