"""A model with several classes keeps them all in one histogram, so that it is stored, admitted and corrected whole.

Each class in turn is the target of a binary problem, itself against the rest, whose cells lie in a region of their own.
Where a binary model has its events, each event is there once, as a positive or as unlabelled. The sums there are of the
true class's score, which makes the histogram's own log loss the multiclass one.
"""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.batch import NO_LABEL, POSITIVE, Batch, Truth
from streameval.core.histogram import grid, pairs
from streameval.core.histogram.keys import (
    CUTS,
    LISTS,
    MATRIX,
    MOST_TARGETS,
    SERIES_SHIFT,
    SUBKEY_MASK,
    TARGET_SHIFT,
    TARGETS,
    event_subkeys,
)
from streameval.core.histogram.sparse import SparseHistogram, gather

_split: WeakKeyDictionary[SparseHistogram, list[SparseHistogram]] = WeakKeyDictionary()


def binary_rows(batch: Batch) -> Batch:
    """A row for each event and target, event by event."""
    assert batch.labels is not None
    width = len(batch.targets)
    classes = np.zeros((len(batch.labels.values), width), np.uint8)
    for row, truth in zip(classes, batch.labels.values, strict=True):
        if truth is None:
            row[:] = NO_LABEL
        else:
            row[np.array(truth, int)] = POSITIVE
    weights = None if batch.weights is None else batch.weights.repeat(width)
    signs = None if batch.signs is None else batch.signs.repeat(width)
    rows = Batch(batch.scores.ravel(), classes.take(batch.labels.codes, axis=0).ravel(), None, weights, signs)
    if batch.rivals is None:
        return rows
    return replace(rows, rivals=batch.rivals.reshape(len(batch), -1, width).swapaxes(1, 2).reshape(len(rows), -1))


def whole_events(batch: Batch) -> tuple[Batch, Ints, Ints]:
    """A binary row for each event; then positions among those rows, and a subkey that each is to be counted under."""
    assert batch.labels is not None
    truths = np.array([_index(truth) for truth in batch.labels.values]).take(batch.labels.codes)
    scores = np.where(truths >= 0, batch.scores[np.arange(len(batch)), truths], 0.0)
    if batch.scores.min() < 0 or batch.scores.max() > 1:  # Such an event leaves log loss undefined.
        scores[((batch.scores < 0) | (batch.scores > 1)).any(axis=1)] = -1
    labelled = batch.classes != NO_LABEL
    in_matrix = np.where(truths >= 0, MATRIX + truths * MOST_TARGETS + batch.scores.argmax(axis=1), LISTS)
    classes = np.where(labelled, POSITIVE, NO_LABEL).astype(np.uint8)
    # Only the sums need the scores. One bin will do for the probabilities, and one for the rest.
    subkeys = np.append(event_subkeys(grid.ZERO_BIN - (scores < 0), classes), in_matrix[labelled])
    rows = np.append(np.arange(len(batch)), labelled.nonzero()[0])
    return Batch(scores, classes, None, batch.weights, batch.signs), rows, subkeys.astype(np.uint32)


def _index(truth: Truth) -> int:
    return truth if isinstance(truth, int) else -1


def folded(cells: SparseHistogram, width: int) -> SparseHistogram:
    """Histogram `n * width + target` becomes that target's part of histogram `n`."""
    numbers = np.arange((cells.keys.max(initial=0) >> SERIES_SHIFT) + 1)
    series, target = np.divmod(numbers, width)
    firsts = numbers << SERIES_SHIFT
    starts = cells.keys.searchsorted(firsts)
    lengths = np.diff(starts, append=len(cells))
    keys = ((series << SERIES_SHIFT | TARGETS | target << TARGET_SHIFT) - firsts).repeat(lengths)
    keys += cells.keys
    if (cells.keys.searchsorted(firsts + CUTS) == starts + lengths).all():
        return replace(cells, keys=keys)
    subkeys = cells.keys & SUBKEY_MASK
    cut_keys = series.repeat(lengths) << SERIES_SHIFT | _salted(subkeys, target.repeat(lengths))
    return gather(np.where(subkeys >= CUTS, cut_keys, keys), cells.counts, cells.weights)


def split(histogram: SparseHistogram, width: int) -> list[SparseHistogram]:
    """One series' binary histogram for each target: the same objects each time, so they need not be swept again."""
    if len(found := _split.get(histogram, [])) != width:
        cells = replace(histogram, keys=histogram.keys & SUBKEY_MASK)
        bounds = cells.keys.searchsorted([CUTS, *(TARGETS + (np.arange(width + 1) << TARGET_SHIFT))]).tolist()
        cuts = cells[bounds[0] : bounds[1]]
        cells.keys[bounds[1] :] &= (1 << TARGET_SHIFT) - 1
        found = [cells[bounds[n + 1] : bounds[n + 2]] for n in range(width)]
        # The other targets' cuts come along, under hashes that no threshold has.
        found = [_with(own, replace(cuts, keys=_salted(cuts.keys, n))) for n, own in enumerate(found)]
        found = _split[histogram] = [_with(own, pairs.of_target(histogram, n, width)) for n, own in enumerate(found)]
    return found


def whole(histogram: SparseHistogram) -> SparseHistogram:
    """One series' cells that are of whole events."""
    return histogram[: _position(histogram, MATRIX)]


def _position(histogram: SparseHistogram, subkey: int) -> int:
    return int(histogram.keys.searchsorted(histogram.keys[0] & ~SUBKEY_MASK | subkey)) if len(histogram) else 0


def _salted(cut_subkeys: Ints, target: Ints | int) -> Ints:
    """Cuts do not fit a target's region, so the target changes their threshold's hash. Doing it twice undoes it."""
    return cut_subkeys ^ target << 2


def _with(own: SparseHistogram, more: SparseHistogram) -> SparseHistogram:
    if not len(more):
        return own
    weights = None if own.weights is None else np.concatenate([own.weights, more.mass])
    return gather(np.concatenate([own.keys, more.keys]), np.concatenate([own.counts, more.counts]), weights)


def confusion_matrix(histogram: SparseHistogram, targets: Sequence[str]) -> Floats | None:
    """The weight of one series' events by true and by highest-scored class. None if any label is a list."""
    cells = histogram[_position(histogram, MATRIX) : _position(histogram, LISTS + 1)]
    cells = cells[cells.counts > 0]
    if LISTS in (subkeys := cells.keys & SUBKEY_MASK):
        return None
    matrix = np.zeros((MOST_TARGETS, MOST_TARGETS))
    matrix.flat[subkeys - MATRIX] = cells.mass.clip(0)
    return matrix[: len(targets), : len(targets)].copy()
