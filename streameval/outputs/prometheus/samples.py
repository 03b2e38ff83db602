"""Rows as timed Prometheus samples, in arrays. Each time series has a number, and the names that `gauges` gives it."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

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
        self._layouts: dict[Any, Ints] = {}

    def scrape(self, at_ms: int, rows: Sequence[Row]) -> Scrape:
        values: list[float | None] = []
        layouts = []
        for row in rows:
            values += row.values.values()
            for at in row.thresholds:
                values += at.values()
            for curve in row.curves.values():
                values += curve
            if (key := (row.series, row.window, row.weighted, *row.values)) not in self._layouts:
                self._layouts[key] = self._layout(row)
            layouts.append(self._layouts[key])
            if row.complete:
                marks, own = gauges.completeness_samples(row.complete), gauges.series_labels(row.series, row.window)
                values += [value for _, _, value in marks]
                layouts.append(np.array([self._id(gauges.SEGMENT_PREFIX, metric, own) for metric, _, _ in marks]))
        spans = {row.window: row.span for row in rows if row.span}
        bounds = [sample for window, span in spans.items() for sample in gauges.bound_samples(window, span)]
        values += [value for _, _, value in bounds]
        layouts.append(np.array([self._id(gauges.PREFIX, metric, labels) for metric, labels, _ in bounds], np.int64))
        ids, numbers = np.concatenate(layouts), np.array(values, np.float64)
        defined = (ids >= 0) & ~np.isnan(numbers)
        return Scrape(at_ms, ids[defined], numbers[defined])

    def _layout(self, row: Row) -> Ints:
        """The id of each of a row's values, or -1. `gauges` is shown a row that holds each value's position."""
        positions = count()
        values: Any = dict(zip(row.values, positions, strict=False))
        thresholds: Any = [
            dict(zip(at, positions, strict=False)) | {"threshold": at["threshold"]} for at in row.thresholds
        ]
        curves: Any = {name: [next(positions) for _ in curve] for name, curve in row.curves.items()}
        ids = np.full(next(positions), -1)
        own = gauges.series_labels(row.series, row.window)
        for metric, labels, position in gauges.samples(
            row._replace(values=values, thresholds=thresholds, curves=curves, complete=None)
        ):
            if metric not in self._left_out:
                ids[int(position)] = self._id(gauges.prefix(row.series), metric, own + labels)
        return ids

    def _id(self, prefix: str, metric: str, labels: gauges.Labels) -> int:
        if (name := Name(prefix, metric, labels + self._extra)) not in self._ids:
            self._ids[name] = len(self.names)
            self.names.append(name)
        return self._ids[name]
