"""A series is a group's total, or one segment value within a group."""

from collections.abc import Mapping
from typing import NamedTuple

Group = tuple[tuple[str, str], ...]  # (field, value), without the fields that an event lacks

MISSING = "(missing)"
OVERFLOW = "(other)"


class Series(NamedTuple):
    group: Group = ()
    segment: str = ""
    value: str = ""

    @property
    def total(self) -> "Series":
        return Series(self.group)

    @property
    def overflow(self) -> "Series":
        """Where this segment value's events count while it is refused."""
        return Series(self.group, self.segment, OVERFLOW)

    def matches(self, fields: Mapping[str, str]) -> bool:
        return fields.items() <= set(self.group)
