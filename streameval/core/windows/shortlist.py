"""From events to mistakes. To look up where an event is costs as much as to count it, so few are looked up.

That happens batch by batch, since a batch's records are not kept until it is counted.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.core.arrays import Ints, Mask
from streameval.core.batch import NO_LABEL, Batch
from streameval.core.histogram.mistakes import UNKNOWN, Mistakes, candidates
from streameval.core.histogram.targets import binary_rows


class Shortlist:
    """The places and ids of the events that may be among the worst of their model and pane."""

    def __init__(self) -> None:
        self._places: list[Ints] = []
        self._ids: list[str | None] = []
        self._size = 0

    def enter(self, batch: Batch, histograms_of: Callable[[Batch], Ints]) -> Batch:
        """The batch, whose `origins` are now positions in this list, or -1."""
        assert batch.locate and batch.origins is not None
        if batch.models:
            chosen = np.zeros(len(batch), bool)
            for part in replace(batch, origins=np.arange(len(batch))).each_model():
                chosen[part.origins] |= _candidates(part, histograms_of(part))
        else:
            chosen = _candidates(batch, histograms_of(batch))
        origins, rows = np.full(len(batch), -1, np.int32), chosen.nonzero()[0]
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


def mistakes_among(events: Batch, series: Ints, places: Ints | None = None, ids: Any = None) -> Mistakes:
    """A correction has the place of its event's first record, so that the two can meet."""
    places = np.full((len(events), 2), UNKNOWN) if places is None else places
    if events.signs is not None:
        places = np.where(events.signs[:, None] < 0, UNKNOWN, places)
    if events.originals is not None:
        places = np.where(events.originals[:, 1:2] >= 0, events.originals[:, :2], places)
    binary = binary_rows(events) if events.targets else events
    labelled = (binary.classes != NO_LABEL).nonzero()[0]
    rows, targets = np.divmod(labelled, len(events.targets) or 1)
    return Mistakes.of(
        series.take(rows),
        2 * targets + binary.classes.take(labelled),
        binary.scores.take(labelled),
        0 if events.times_ms is None else events.times_ms.take(rows),
        places.take(rows, axis=0),
        1 if events.signs is None else events.signs.take(rows),
        None if ids is None else ids.take(rows),
    )


def _candidates(batch: Batch, histograms: Ints) -> Mask:
    if width := len(batch.targets):
        histograms = (histograms.astype(np.int64)[:, None] * width + np.arange(width)).ravel()
        return _candidates(binary_rows(batch), histograms).reshape(-1, width).any(axis=1)  # type: ignore[return-value]
    if batch.signs is None:
        return candidates(histograms, batch.classes, batch.scores)
    # What a correction takes back may have been among the worst of an earlier batch.
    taken_back = batch.signs < 0
    worst = candidates(histograms, np.where(taken_back, NO_LABEL, batch.classes), batch.scores)
    return worst | (taken_back & (batch.classes != NO_LABEL))
