"""A series is a group's total or one segment value within it. Only so many are ever admitted."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Ints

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

    def matches(self, fields: Mapping[str, str]) -> bool:
        return fields.items() <= set(self.group)


class SeriesIndex:
    """Gives each series a small id that it keeps until it is dropped."""

    def __init__(self, limit: int, names: Mapping[int, Series] | None = None) -> None:
        self.limit = limit
        self.names = dict(names or {})
        self.refusals = 0  # How often the limit has turned a series away.
        self._reindex()

    def _reindex(self) -> None:
        self._ids = {series: id_ for id_, series in self.names.items()}
        self._free_ids = (id_ for id_ in count() if id_ not in self.names)
        self._groups = sum(not series.segment for series in self._ids)
        self._values = sum(bool(series.segment) and series.value != OVERFLOW for series in self._ids)

    def admit(self, offered: list[Series]) -> Ints:
        """The id that each series counts under: its own, its overflow value's, or -1 if it is refused."""
        # Each group is charged for its overflow values in advance, so that they always fit.
        group_cost = 1 + len({series.segment for series in offered} - {""})
        # Segment values leave a tenth free: a flood of them must not lock out the next model.
        room_for_values = self.limit - self.limit // 10
        for series in offered:
            if not series.segment and series not in self._ids and self._used(group_cost) + group_cost <= self.limit:
                self._add(series)
                self._groups += 1
        ids = []
        for series in offered:
            asked = series
            if series not in self._ids and series.total in self._ids:
                if series.value != OVERFLOW and self._used(group_cost) < room_for_values:
                    self._values += 1
                else:
                    series = series._replace(value=OVERFLOW)
                self._add(series)
            ids.append(self._ids.get(series, -1))
            self.refusals += asked not in self._ids
        return np.array(ids, np.int64)

    def drop(self, unwanted: Callable[[Series], bool]) -> list[int]:
        ids = [id_ for id_, series in self.names.items() if unwanted(series)]
        for id_ in ids:
            del self.names[id_]
        self._reindex()
        return ids

    def _used(self, group_cost: int) -> int:
        return self._groups * group_cost + self._values

    def _add(self, series: Series) -> None:
        if series not in self._ids:
            self._ids[series] = id_ = next(self._free_ids)
            self.names[id_] = series
