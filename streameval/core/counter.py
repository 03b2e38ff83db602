"""The counter turns batches into a delta: the histograms, by pane and series, of all since the last flush."""

import collections
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count as numbers
from typing import Any

import numpy as np

from streameval.core.arrays import Ints, distinct
from streameval.core.batch import ARRAYS, Batch, Coded
from streameval.core.cells import Cells, Sum
from streameval.core.counting import count
from streameval.core.schedule import EVER, Placement, Span
from streameval.core.series import Group, Series, SeriesIndex
from streameval.core.slots import SERIES_SHIFT, SLOT_MASK

TOO_MANY_SERIES = "too_many_series"


@dataclass(frozen=True)
class Delta:
    series: list[Series]  # Cells name a series by its position here.
    panes: dict[Span, Cells]
    rejected: dict[str, int] = field(default_factory=dict)

    def admitted(self, index: SeriesIndex) -> tuple[Ints, "Delta"]:
        """The ids in `index`, and this delta under those ids, with events of refused groups as rejects."""
        ids = index.admit(self.series)
        rejected = collections.Counter(self.rejected)
        refused = (ids < 0) & np.array([not series.segment for series in self.series], bool)
        if refused.any():
            rejected[TOO_MANY_SERIES] += sum(c[refused[c.series]].events for c in self.panes.values())
        panes = {pane: kept for pane, cells in self.panes.items() if len(kept := cells.renumbered(ids))}
        return ids, Delta([], panes, dict(+rejected))


class Counter:
    """Refuses nothing. When it is `full` its owner flushes it, so a flood of names cannot displace good ones."""

    MOST_SERIES = 20_000
    MOST_CELLS = 4_000_000

    def __init__(
        self, place: Callable[[Ints], Placement] | None, thresholds: Sequence[float] = (), fold_size: int = 262_144
    ) -> None:
        """`place` gives times their panes; without it there is one pane. Events are counted `fold_size` at once."""
        self._place = place
        self._thresholds = thresholds
        self._fold_size = fold_size
        self.clear()

    def clear(self) -> None:
        self.rejected: collections.Counter[str] = collections.Counter()
        self._series: dict[Series, int] = collections.defaultdict(numbers().__next__)
        self._panes: dict[Span, Sum] = collections.defaultdict(Sum)
        self._cells = 0
        self._batches: list[Batch] = []
        self._waiting = 0

    @property
    def full(self) -> bool:
        return len(self._series) > self.MOST_SERIES or self._cells > self.MOST_CELLS

    def add(self, batch: Batch) -> None:
        if not len(batch):
            return
        self._batches.append(batch)
        # A distinct name costs about as much memory as four events.
        names = sum(len(column.values) for column in (*batch.by.values(), *batch.segments.values()))
        self._waiting += max(len(batch), 4 * min(names, len(batch)))
        if self._waiting >= self._fold_size:
            self._fold()

    def flush(self) -> Delta:
        self._fold()
        panes = {pane: parts.total() for pane, parts in self._panes.items()}
        delta = Delta(list(self._series), panes, dict(self.rejected))
        self.clear()
        return delta

    def _fold(self) -> None:
        if not self._batches:
            return
        batch = _joined(self._batches)
        self._batches, self._waiting = [], 0
        series = self._series_ids(batch)
        panes, pane_indexes = [EVER], None
        if self._place and batch.times_ms is not None:
            panes, pane_indexes = self._place(batch.times_ms)
        # Number the (pane, series) pairs that occur, count by that number, then translate back.
        width = len(self._series)
        pairs = np.concatenate(series if pane_indexes is None else [pane_indexes * width + ids for ids in series])
        used, histograms = distinct(pairs)
        cells = count(batch, self._thresholds, np.split(histograms, len(series)) if len(used) > 1 else ())
        pane_of, series_of = np.divmod(used, width)
        owners = cells.series
        keys = (series_of << SERIES_SHIFT).take(owners) | cells.keys & SLOT_MASK
        for index, part in Cells(keys, cells.counts, cells.weights).split(pane_of.take(owners)).items():
            self._panes[panes[index]].add(part)
        self._cells += len(cells)

    def _series_ids(self, batch: Batch) -> list[Ints]:
        """Each event's series in its group's total, and in each breakdown."""
        groups: list[Group] = [()]
        group_codes: Ints = np.zeros(len(batch), np.int64)
        for name, column in batch.by.items():
            pairs, group_codes = _pairs(group_codes, column)
            groups = [(*groups[code], (name, value)) if value else groups[code] for code, value in pairs]
        ids = [np.array([self._series[Series(group)] for group in groups]).take(group_codes)]
        for name, column in batch.segments.items():
            pairs, codes = _pairs(group_codes, column)
            ids.append(np.array([self._series[Series(groups[g], name, value)] for g, value in pairs]).take(codes))
        return ids


def _pairs(codes: Ints, column: Coded) -> tuple[list[tuple[int, str]], Ints]:
    """The (code, value) pairs that occur, and each row's index among them."""
    width = len(column.values)
    used, indexes = distinct(codes * width + column.codes)
    return [(pair // width, column.values[pair % width]) for pair in used.tolist()], indexes


def _joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    arrays: dict[str, Any] = {}
    for name in ARRAYS:
        columns = [getattr(batch, name) for batch in batches]
        if any(column is not None for column in columns):
            # Only signs and weights, which default to 1, can be in some batches and not in others.
            filled = [np.ones(len(b), np.int8) if c is None else c for b, c in zip(batches, columns, strict=True)]
            arrays[name] = np.concatenate(filled)
    return Batch(
        **arrays,
        by={name: _joined_column([batch.by[name] for batch in batches]) for name in batches[0].by},
        segments={name: _joined_column([b.segments[name] for b in batches]) for name in batches[0].segments},
    )


def _joined_column(columns: list[Coded]) -> Coded:
    codes: dict[str, int] = collections.defaultdict(numbers().__next__)
    parts = [np.fromiter(map(codes.__getitem__, c.values), np.int64, len(c.values)).take(c.codes) for c in columns]
    return Coded(np.concatenate(parts), list(codes))
