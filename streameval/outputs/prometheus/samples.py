"""Rows as timed Prometheus samples, in arrays. Each time series has a number, and the names that `gauges` gives it."""

import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.metrics.rows import Row
from streameval.errors import UsageError
from streameval.outputs.prometheus import gauges


class Name(NamedTuple):
    prefix: str
    metric: str
    labels: gauges.Labels


class Scrape(NamedTuple):
    """What the live monitor would have shown at one moment."""

    at_ms: int
    ids: Ints
    values: Floats


def check_extra_labels(extra: gauges.Labels, fields: Iterable[str]) -> None:
    taken = {*map(gauges.label_name, fields), *gauges.OWN_LABELS}
    for name, value in extra:
        if not re.fullmatch(r"(?!__)[A-Za-z_]\w*", name, re.ASCII) or not value or not value.isprintable():
            raise UsageError(f"--extra-label {name}: write a name of letters, digits and _, and a printable value")
        if name in taken:
            raise UsageError(f"--extra-label {name}: the samples already have that label; choose another name")
        taken.add(name)


class Catalogue:
    """Numbers the time series as they appear. The metrics in `left_out` are in the rows only for other outputs."""

    def __init__(self, extra: gauges.Labels, left_out: Collection[str] = ()) -> None:
        self.names: list[Name] = []  # By id.
        self._extra, self._left_out = extra, {gauges.BY_COUNT.get(name, name) for name in left_out}
        self._ids: dict[Name, int] = {}
        self._layouts: dict[Hashable, Ints] = {}

    def scrape(self, at_ms: int, rows: Sequence[Row]) -> Scrape:
        values: list[float | None] = []
        layouts = []
        for row in rows:
            values += gauges.numbers(row)
            if (layout := self._layouts.get(key := (row.series, row.window, gauges.layout(row)))) is None:
                layout = self._layouts[key] = self._layout(row)
            layouts.append(layout)
        spans = {row.window: row.span for row in rows if row.span}
        bounds = [sample for window, span in spans.items() for sample in gauges.bound_samples(window, span)]
        values += [value for _, _, value in bounds]
        layouts.append(np.array([self._id(gauges.PREFIX, metric, labels) for metric, labels, _ in bounds], np.int64))
        ids, numbers = np.concatenate(layouts), np.array(values, np.float64)
        defined = (ids >= 0) & ~np.isnan(numbers)
        return Scrape(at_ms, ids[defined], numbers[defined])

    def _layout(self, row: Row) -> Ints:
        """The id of each of a row's numbers, or -1."""
        prefix, own = gauges.prefix(row.series), gauges.series_labels(row.series, row.window)
        kept = (gauge if gauge and gauge[0] not in self._left_out else None for gauge in gauges.gauges_of(row))
        return np.array([self._id(prefix, gauge[0], own + gauge[1]) if gauge else -1 for gauge in kept])

    def _id(self, prefix: str, metric: str, labels: gauges.Labels) -> int:
        if (name := Name(prefix, metric, labels + self._extra)) not in self._ids:
            self._ids[name] = len(self.names)
            self.names.append(name)
        return self._ids[name]
