"""From events to mistakes. To look up where an event is costs as much as to count it, so few are looked up.

That happens batch by batch, since a batch's records are not kept until it is counted.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from streameval.core.arrays import Floats, Ints, run_starts
from streameval.core.batch import NO_LABEL, Batch, Coded
from streameval.core.histogram.mistakes import KEPT, UNKNOWN, Mistakes, merit, ordered
from streameval.core.histogram.targets import binary_rows

_CLASSES = NO_LABEL + 1
_OPEN = np.array([np.inf, np.inf, np.nan], np.float32)  # By class: at first all pass that have a label.


class _Bar:
    """For each class of each histogram, the merit that an event must not exceed to be among the worst so far.

    Merits have single precision here, so that one sort of whole numbers ranks all lists. That only lets more pass.
    """

    def __init__(self) -> None:
        self._limits = np.empty((0, _CLASSES), np.float32)
        self._worst = np.empty(0, np.int64)  # Each is the number of a list, then a merit.
        self._unranked: list[Ints] = []

    def passing(self, histograms: Ints, codes: Ints, classes: Ints, scores: Floats) -> Ints:
        """The rows that pass. Row `i` is in histogram `histograms[codes[i]]`."""
        if (more := int(histograms.max()) + 1 - len(self._limits)) > 0:
            self._limits = np.vstack([self._limits, np.tile(_OPEN, (more, 1))])
        local = codes.astype(np.intp)
        local *= _CLASSES
        local += classes
        with np.errstate(over="ignore"):
            merits = merit(classes, scores).astype(np.float32)
        rows = (merits <= self._limits.take(histograms, axis=0).take(local)).nonzero()[0]
        lists, merits = histograms.take(codes.take(rows)) * _CLASSES + classes.take(rows), merits.take(rows)
        self._unranked.append((lists << 32) + ordered(merits.view(np.int32)) + (1 << 31))
        if sum(map(len, self._unranked)) <= len(self._worst):
            return rows
        self._rank()
        return rows[merits <= self._limits.take(lists)]

    def _rank(self) -> None:
        keys = np.sort(np.concatenate([self._worst, *self._unranked]))
        lists = keys >> 32
        starts = run_starts(lists)
        ranks = np.arange(len(keys)) - starts.repeat(np.diff(starts, append=len(keys)))
        self._worst, self._unranked, lasts = keys[ranks <= KEPT], [], keys[ranks == KEPT]
        self._limits.put(lasts >> 32, ordered((lasts - (1 << 31)).astype(np.int32)).view(np.float32))


class Shortlist:
    """The places and ids of the events that may be among the worst of their model and pane."""

    def __init__(self) -> None:
        self._places: list[Ints] = []
        self._ids: list[str | None] = []
        self._size = 0
        self._bar = _Bar()
        self._numbers: dict[Hashable, int] = defaultdict(count().__next__)  # Of the histograms.

    def enter(self, batch: Batch, histograms_of: Callable[[Batch], Coded]) -> Batch:
        """The batch, whose `origins` are now positions in this list, or -1."""
        assert batch.locate and batch.origins is not None
        if batch.models:
            parts = replace(batch, origins=np.arange(len(batch))).each_model()
            found = [np.take(part.origins, self._candidates(part, histograms_of(part))) for part in parts]  # type: ignore[arg-type]
            rows = np.unique(np.concatenate(found))
        else:
            rows = self._candidates(batch, histograms_of(batch))
        origins = np.full(len(batch), -1, np.int32)
        if len(rows):
            places, ids = batch.locate(batch.origins.take(rows))
            origins[rows] = np.arange(self._size, self._size + len(rows))
            self._places.append(places)
            self._ids += ids
            self._size += len(rows)
        return replace(batch, origins=origins, locate=None)

    def mistakes(self, events: Batch, series: Ints) -> Mistakes:
        """Of events that have been entered, and are in the list."""
        assert events.origins is not None
        ids = np.array(self._ids, object).take(events.origins) if self._ids else None
        return mistakes_among(events, series, np.concatenate(self._places).take(events.origins, axis=0), ids)

    def _candidates(self, batch: Batch, histograms: Coded) -> Ints:
        codes, numbers = histograms.codes, np.fromiter(map(self._numbers.__getitem__, histograms.values), np.int64)
        if width := len(batch.targets):
            codes, numbers = (
                (each.astype(np.int64)[:, None] * width + range(width)).ravel() for each in (codes, numbers)
            )
            batch = binary_rows(batch)
        if batch.signs is None:
            rows = self._bar.passing(numbers, codes, batch.classes, batch.scores)
        else:  # What a correction takes back may have been among the worst of an earlier delta.
            taken_back = (batch.signs < 0) & (batch.classes != NO_LABEL)
            rows = self._bar.passing(numbers, codes, np.where(taken_back, NO_LABEL, batch.classes), batch.scores)
            rows = np.append(rows, taken_back.nonzero()[0])
        return np.unique(rows // width) if width else rows


def mistakes_among(events: Batch, series: Ints, places: Ints | None = None, ids: Any = None) -> Mistakes:
    """A correction has the place of its event's first record, so that the two can meet."""
    places = np.full((len(events), 2), UNKNOWN) if places is None else places
    if events.signs is not None:
        places = np.where(events.signs[:, None] < 0, UNKNOWN, places)
    if events.originals is not None:
        places = np.where(events.originals[:, 1:2] >= 0, events.originals[:, :2], places)
    binary = binary_rows(events) if events.targets else events
    labelled = (binary.classes != NO_LABEL).nonzero()[0]
    width = len(events.targets) or 1
    rows, targets = labelled // width, labelled % width
    return Mistakes.of(
        series.take(rows),
        2 * targets + binary.classes.take(labelled),
        binary.scores.take(labelled),
        0 if events.times_ms is None else events.times_ms.take(rows),
        places.take(rows, axis=0),
        1 if events.signs is None else events.signs.take(rows),
        None if ids is None else ids.take(rows),
    )
