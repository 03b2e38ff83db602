"""From events to cells, with no Python statement per event."""

from collections.abc import Iterator, Sequence

import numpy as np

from streameval.core import grid, slots
from streameval.core.arrays import Floats, Ints, run_starts
from streameval.core.batch import Batch
from streameval.core.cells import Cells, gather, merge

_EPSILON = float(np.finfo(np.float64).eps)  # Caps the loss of a sure and wrong score, as scikit-learn does.
_LARGEST_SCORE = grid.EDGES[-2]
_CLASSES = len(slots.CLASS_NAMES)


def count(batch: Batch, thresholds: Sequence[float], histograms: Sequence[Ints]) -> Cells:
    """Count event `i` in histogram `ids[i]`, once for each array of `ids` in `histograms`.

    Counts will be exact at `thresholds`, as they are at every edge of the grid.
    """
    bins = grid.bins_of(batch.scores)
    found = slots.event_slots(bins, batch.classes)
    parts = [_tally(batch, found, histograms), _sums(batch, histograms)]
    for threshold in {threshold for threshold in thresholds if not grid.is_edge(threshold)}:
        rows = ((bins == grid.bin_of(threshold)) & (batch.classes != slots.NO_LABEL)).nonzero()[0]
        cut = batch.take(rows)
        sides = slots.first_cut_slot(threshold) + 2 * (cut.scores >= threshold) + cut.classes
        parts.append(_tally(cut, sides, [ids[rows] for ids in histograms]))
    return merge(parts)


def _tally(batch: Batch, found: Ints, histograms: Sequence[Ints]) -> Cells:
    keys = np.concatenate([ids << slots.SERIES_SHIFT | found for ids in histograms])
    if batch.weights is None and batch.signs is None:
        keys.sort()
        starts = run_starts(keys)
        return Cells(keys.take(starts), np.diff(starts, append=len(keys)))
    order = keys.argsort()
    rows = order % max(len(batch), 1)
    signs = np.ones(len(keys), np.int64) if batch.signs is None else batch.signs.take(rows).astype(np.int64)
    return gather(keys.take(order), signs, None if batch.weights is None else batch.weights.take(rows) * signs)


def _sums(batch: Batch, histograms: Sequence[Ints]) -> Cells:
    owners = [ids * _CLASSES + batch.classes for ids in histograms]
    size = (max(int(ids.max()) for ids in histograms) + 1) * _CLASSES
    sums = np.zeros((size // _CLASSES, slots.SUM_COUNT // _CLASSES, _CLASSES))
    for which, terms in _terms(batch):
        for owner in owners:
            sums[:, which] += np.bincount(owner, terms, size).reshape(-1, _CLASSES)
    return sum_cells(sums)


def sum_cells(sums: Floats) -> Cells:
    """The cells of real-valued sums indexed by [histogram, sum, class]."""
    sums[:, [slots.LOG_LOSS, slots.SQUARED_ERROR], slots.NO_LABEL] = 0
    at = sums.ravel().nonzero()[0]
    histogram, sum_id = np.divmod(at, slots.SUM_COUNT)
    found, digits = slots.to_digits(sum_id, sums.ravel()[at])
    used = digits != 0
    return Cells((histogram[:, None] << slots.SERIES_SHIFT | found)[used], digits[used])


def _terms(batch: Batch) -> Iterator[tuple[int, Floats]]:
    """What each event adds to each sum. Scores are clipped only where that sum is undefined anyway."""
    factors = [factor for factor in (batch.weights, batch.signs) if factor is not None]

    def weighted(terms: Floats) -> Floats:
        for factor in factors:
            terms = terms * factor
        return terms

    yield slots.SCORE, weighted(batch.scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE))
    probabilities = batch.scores.clip(0, 1)
    errors = probabilities - batch.classes
    yield slots.SQUARED_ERROR, weighted(errors * errors)
    yield slots.LOG_LOSS, weighted(-np.log(likelihoods(probabilities, batch.classes)))
    if batch.weights is not None:
        yield slots.SQUARED_WEIGHT, weighted(batch.weights)


def likelihoods(probabilities: Floats, classes: Ints) -> Floats:
    """The probability that each event's own class was given."""
    given: Floats = probabilities - (classes == slots.NEGATIVE)
    return np.abs(given, out=given).clip(_EPSILON, 1 - _EPSILON, out=given)
