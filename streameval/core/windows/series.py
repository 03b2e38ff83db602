"""A series is a model's total, or one segment value within a model."""

from collections.abc import Mapping
from typing import NamedTuple

Model = tuple[tuple[str, str], ...]  # (field, value), without the fields that an event lacks

MISSING = "(missing)"
OVERFLOW = "(other)"


class Series(NamedTuple):
    model: Model = ()
    segment: str = ""
    value: str = ""

    @property
    def total(self) -> "Series":
        return Series(self.model)

    @property
    def overflow(self) -> "Series":
        """Where this segment value's events count while it is refused."""
        return Series(self.model, self.segment, OVERFLOW)

    def matches(self, fields: Mapping[str, str]) -> bool:
        return fields.items() <= set(self.model)
