"""The few sums beside the bins that make log loss, Brier score, mean score and effective sample size exact.

Each is stored as integer digits, so that adding and subtracting histograms never rounds.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from streameval.core.arrays import Floats, Ints, Mask
from streameval.core.batch import NEGATIVE, NO_LABEL, POSITIVE, Batch
from streameval.core.histogram import grid
from streameval.core.histogram.keys import (
    LOG_LOSS,
    PLACES,
    SCORE,
    SERIES_SHIFT,
    SQUARED_ERROR,
    SQUARED_WEIGHT,
    SUM_COUNT,
    SUMS,
    UNLABELLED_SCORE,
    WEIGHTED_EVENTS,
)
from streameval.core.histogram.sparse import SparseHistogram

_EPSILON = float(np.finfo(np.float64).eps)  # Caps the loss of a sure and wrong score, as scikit-learn does.
_LARGEST_SCORE = grid.EDGES[-2]

# Three digits in base 2**26 hold any double, and leave an int64 room for 2**37 additions.
_DIGIT_BITS, _DIGITS = 26, 3


def add(totals: Floats, batch: Batch, histograms: Sequence[Ints]) -> None:
    """Add these events to `totals[sum, histogram]`."""
    histograms = [ids.astype(np.intp) for ids in histograms]  # Or each sum would convert them again.
    for which, terms in _terms(batch, apart=bool(histograms)):
        for ids in histograms:
            np.add.at(totals[which], ids, terms)
        if not histograms:
            totals[which, 0] += terms.sum()


def _terms(batch: Batch, *, apart: bool) -> Iterator[tuple[int, Floats]]:
    """What the events add to each sum: one term each if they are to be kept `apart`."""
    scores, classes = batch.scores, batch.classes
    factors: list[Floats | Ints | Mask] = [factor for factor in (batch.weights, batch.signs) if factor is not None]

    def weighted(terms: Floats) -> Floats:
        for factor in factors:
            terms = terms * factor
        return terms

    # Clipping changes a sum only where it is undefined anyway.
    probabilities, lowest, highest = scores, scores.min(), scores.max()
    if lowest < 0 or highest > 1:
        scores, probabilities = scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE), scores.clip(0, 1)
    if batch.weights is not None:
        for class_ in (NEGATIVE, POSITIVE):
            members = (classes == class_) * (1.0 if batch.signs is None else batch.signs.astype(np.float64))
            yield WEIGHTED_EVENTS + class_, members
            yield SQUARED_WEIGHT + class_, members * batch.weights * batch.weights
    if classes.max() == NO_LABEL:
        yield UNLABELLED_SCORE, weighted(scores * (classes == NO_LABEL))
        factors.append(classes != NO_LABEL)
    yield SCORE, weighted(scores)
    errors = probabilities - classes
    yield SQUARED_ERROR, weighted(np.square(errors, out=errors))
    likelihoods = probabilities - (classes == NEGATIVE)
    np.abs(likelihoods, out=likelihoods)
    if lowest < _EPSILON or highest > 1 - _EPSILON:
        likelihoods.clip(_EPSILON, 1 - _EPSILON, out=likelihoods)
    if not (apart or factors or len(likelihoods) % 16):
        likelihoods = likelihoods.reshape(16, -1).prod(axis=0)  # Spares 15 logarithms in 16, and cannot underflow.
    yield LOG_LOSS, weighted(-np.log(likelihoods))


def as_cells(totals: Floats) -> SparseHistogram:
    histogram, which = totals.T.nonzero()
    values = totals[which, histogram][:, None]
    places = (np.frexp(values)[1] - 1) // _DIGIT_BITS + np.arange(1 - _DIGITS, 1, dtype=np.int32)
    digits = np.fmod(np.trunc(np.ldexp(values, -_DIGIT_BITS * places)), 1 << _DIGIT_BITS).astype(np.int64)
    firsts = histogram << SERIES_SHIFT | SUMS + which * PLACES + PLACES // 2
    return SparseHistogram((firsts[:, None] + places)[digits != 0], digits[digits != 0])


def from_cells(cells: SparseHistogram, series: Ints, series_count: int) -> Floats:
    """`totals[sum, series]`, given the subkeys of the sums' digits, and the series of each."""
    which, places = np.divmod(cells.keys.astype(np.int64) - SUMS, PLACES)
    terms = np.ldexp(cells.counts.astype(np.float64), np.minimum(_DIGIT_BITS * (places - PLACES // 2), 900))
    totals = np.zeros((SUM_COUNT, series_count))
    np.add.at(totals.ravel(), which * series_count + series, terms)
    return totals
