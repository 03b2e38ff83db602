"""A series is a model's total, or one segment value within a model."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Model = tuple[tuple[str, str], ...]  # (field, value), without the fields that an event lacks

MISSING = "(missing)"
OVERFLOW = "(other)"

# How Python, R and spreadsheets write what JSON has as false and true, and how databases write null into text.
_RESPELT = {"False": "false", "FALSE": "false", "True": "true", "TRUE": "true", "\\N": ""}


def spelt(value: str) -> str:
    """The one spelling of a model's or a segment's value, from whichever format. Codes such as 007 keep theirs."""
    value = unicodedata.normalize("NFC", value.strip())
    return _RESPELT.get(value, value)


def all_spelt(values: Sequence[str]) -> Sequence[str]:
    """The usual values need no Python statement each."""
    plain = "".join(values).isascii() and _RESPELT.keys().isdisjoint(values)
    return list(map(str.strip if plain else spelt, values))


class Series(NamedTuple):
    model: Model = ()
    segment: str = ""
    value: str = ""

    @property
    def total(self) -> Series:
        return Series(self.model)

    @property
    def overflow(self) -> Series:
        """Where this segment value's events count while it is refused."""
        return Series(self.model, self.segment, OVERFLOW)

    def matches(self, fields: Mapping[str, str]) -> bool:
        return all((name, spelt(value)) in self.model for name, value in fields.items())

    def respelt(self) -> Series:
        """Its name as events give it today. It may have been stored under another."""
        model = tuple((name, text) for name, value in self.model if (text := spelt(value)))
        return Series(model, self.segment, self.segment and (spelt(self.value) or MISSING))
