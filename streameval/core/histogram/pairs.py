"""How two models' scores of the same events vary together, as cells in the histogram of one of the two.

The grid is cut into strips, and a tile is one strip of each model. For each class, a tile keeps six moments of its
events' two bins, x and y, counted from the start of their strips. These are whole numbers, so they add and subtract
exactly, and they show how closely the scores agree even where all of them fall in one tile.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints, distinct
from streameval.core.batch import NO_LABEL, Batch
from streameval.core.histogram import grid
from streameval.core.histogram.keys import PAIRS, SERIES_SHIFT, SUBKEY_MASK
from streameval.core.histogram.sparse import SparseHistogram, gather


def _strip_starts() -> Ints:
    """Stored counts refer to strips by index. They are narrowest where the scores of rare events crowd."""

    def decimals(mantissas: Iterable[float], powers: Iterable[int]) -> list[float]:
        return [float(f"{mantissa}e{power}") for power in powers for mantissa in mantissas]

    thousandths = [10, 14, 20, 28, 40, 55, 75, 100, 140, 180, 240, 300, 360, 420, 470, 500]
    tail = [*decimals([1], range(-12, -5)), *decimals([1, 3], [-5, -4]), *decimals([1, 2, 4], [-3])]
    low = np.array([*tail, *decimals(thousandths, [-3])])
    large = [*decimals([1, 1.5, 2, 3, 4, 5, 6, 8], range(4)), *decimals([1, 3], range(4, 9)), 1e9]
    negative = -np.array([*decimals([1], range(-12, -1)), *decimals([1, 2, 4, 7], [-1]), *large])
    edges = np.concatenate([negative, [0.0], low, np.round(1 - low, 14), large])
    return np.unique([0, *grid.bins_of(edges), grid.ONE_BIN + 1, grid.BINS])


STRIP_STARTS = _strip_starts()  # Strip `i` is the bins from STRIP_STARTS[i] up to STRIP_STARTS[i + 1].
STRIPS = len(STRIP_STARTS) - 1
STRIP_OF = np.arange(STRIPS, dtype=np.int16).repeat(np.diff(STRIP_STARTS))  # By bin.

_MOMENTS = 6  # The sums of 1, x, y, x², y² and xy.
_TRANSPOSED = np.array([0, 2, 1, 4, 3, 5])
_CELLS_PER_TAG = 2 * STRIPS * STRIPS * _MOMENTS
_TAGS = (SUBKEY_MASK + 1 - PAIRS) // _CELLS_PER_TAG

# An item of `Batch.rivals` is NO_RIVAL, or `bin | tag << 18 | apart << 32`.
NO_RIVAL = -1
_TAG_SHIFT, _APART_SHIFT, _LAST_APART_BIT = 18, 32, 30
_BIN_MASK = (1 << _TAG_SHIFT) - 1


def tag_of(fields: Iterable[tuple[str, str]], targets: Sized = ()) -> int:
    """A small number for a rival, from the fields in which it differs from the model that holds the cells."""
    text = "".join(f"{name}\0{value}\0" for name, value in sorted(fields))
    return zlib.crc32(text.encode()) % _tags_each(len(targets))


def _tags_each(width: int) -> int:
    """Where a model has several classes, each has an equal share of the tags."""
    return _TAGS // (width or 1)


def as_rivals(scores: Floats, tags: Ints | int) -> Ints:
    """Columns of `Batch.rivals`, one or one for each class, from the rival's scores, which are NaN if it has none."""
    scores = scores.reshape(len(scores), -1)
    tags = np.reshape(tags, (-1, 1)) + np.arange(scores.shape[1]) * _tags_each(scores.shape[1])
    missing = np.isnan(scores)
    bins = grid.bins_of(np.where(missing, 0.0, scores).ravel()).reshape(scores.shape)
    found: Ints = np.where(missing, NO_RIVAL, bins | tags << _TAG_SHIFT)
    return found


def are_rivals(items: Ints) -> bool:
    """Whether `as_rivals` could have given them."""
    items = items[items != NO_RIVAL]
    return bool(((items >= 0) & (items >> _TAG_SHIFT < _TAGS) & (items & _BIN_MASK < grid.BINS)).all())


def apart_in(breakdown: int) -> int:
    """The mark on a rival that counts the event under another segment value. The model's total is breakdown 0."""
    return 1 << _APART_SHIFT + min(breakdown, _LAST_APART_BIT)


def count(batch: Batch, histograms: Sequence[Ints]) -> Iterator[SparseHistogram]:
    """The cells of each labelled event with each of its rivals. `histograms` are as in `counting.count`."""
    if batch.rivals is None:
        return
    labelled, bins = batch.classes != NO_LABEL, grid.bins_of(batch.scores)
    for rivals in batch.rivals.T:
        paired = labelled & (rivals != NO_RIVAL)
        if not paired.any():
            continue
        rows = slice(None) if paired.all() else paired.nonzero()[0]
        rivals = rivals[rows]
        own_bins, rival_bins = bins[rows], rivals & _BIN_MASK
        own_strips, rival_strips = STRIP_OF.take(own_bins), STRIP_OF.take(rival_bins)
        groups = 2 * ((rivals & SUBKEY_MASK) >> _TAG_SHIFT) + batch.classes[rows]
        tiles, codes = distinct((groups * STRIPS + own_strips) * STRIPS + rival_strips)
        x = (own_bins - STRIP_STARTS.take(own_strips)).astype(np.float64)
        y = (rival_bins - STRIP_STARTS.take(rival_strips)).astype(np.float64)
        terms = [np.ones(len(x)), x, y, x * x, y * y, x * y]
        if batch.weights is not None:
            terms.append(np.square(batch.weights[rows]))
        if batch.signs is not None:
            terms = [term * batch.signs[rows] for term in terms]
        if not histograms:
            yield _cells(PAIRS + tiles * _MOMENTS, codes, terms)
        for breakdown, ids in enumerate(histograms):
            used, numbers = distinct(ids[rows].astype(np.int64) * len(tiles) + codes)
            owners, at = np.divmod(used, len(tiles))
            apart = rivals & apart_in(breakdown)
            counted = [term * (apart == 0) for term in terms] if apart.any() else terms
            yield _cells(owners << SERIES_SHIFT | PAIRS + tiles.take(at) * _MOMENTS, numbers, counted)


def _cells(first_keys: Ints, numbers: Ints, terms: Sequence[Floats]) -> SparseHistogram:
    """With weights, the cell that counts a tile's events has the sum of their squares, and the others have none."""
    totals = np.column_stack([np.bincount(numbers, term, len(first_keys)) for term in terms])
    counts, weights = totals[:, :_MOMENTS].astype(np.int64).ravel(), None
    if len(terms) > _MOMENTS:
        weights = np.zeros(len(counts))
        weights[::_MOMENTS] = totals[:, _MOMENTS]
    cells = SparseHistogram((first_keys[:, None] + np.arange(_MOMENTS)).ravel(), counts, weights)
    return cells[counts != 0 if weights is None else (counts != 0) | (weights != 0)]


def of_target(histogram: SparseHistogram, target: int, width: int) -> SparseHistogram:
    """One series' cells for one of several classes, as a binary model would have them."""
    cells = _with_tags(histogram, target * _tags_each(width), _tags_each(width))
    return replace(cells, keys=cells.keys + PAIRS)


def has_tiles(histogram: SparseHistogram) -> bool:
    """Of one series."""
    return len(histogram) > 0 and histogram.keys.item(-1) & SUBKEY_MASK >= PAIRS


def _with_tags(histogram: SparseHistogram, tag: int, tags: int = 1) -> SparseHistogram:
    """Of one series, with keys that count from the first of these tags."""
    first = (histogram.keys.item(0) & ~SUBKEY_MASK if len(histogram) else 0) + PAIRS + tag * _CELLS_PER_TAG
    start, end = histogram.keys.searchsorted([first, first + tags * _CELLS_PER_TAG]).tolist()
    cells = histogram[start:end]
    return replace(cells, keys=cells.keys - first)


class Tiles(NamedTuple):
    """The occupied tiles of one class. Where there are two rows, the first is of x and the second of y."""

    strips: Ints
    events: Floats
    squared_weights: Floats
    means: Floats  # As bins of the grid.
    deviations: Floats  # Standard deviations.
    correlations: Floats


def read(own: SparseHistogram, own_tag: int, rival: SparseHistogram, rival_tag: int) -> list[Tiles]:
    """By class, with `own` as x; or nothing, if they share no event. Either histogram may hold an event's cells."""
    here, there = _with_tags(own, rival_tag), _with_tags(rival, own_tag)
    if not len(here) + len(there):
        return []
    shape = (2, STRIPS, STRIPS, _MOMENTS)
    class_, y, x, moment = np.unravel_index(there.keys, shape)
    transposed = np.ravel_multi_index((class_, x, y, _TRANSPOSED.take(moment)), shape)
    keys, counts = np.append(here.keys, transposed), np.append(here.counts, there.counts)
    cells = gather(keys, counts, np.append(here.mass, there.mass))
    tiles, numbers = distinct(cells.keys // _MOMENTS)
    moments, masses = np.zeros((2, _MOMENTS, len(tiles)))
    moments[cells.keys % _MOMENTS, numbers], masses[cells.keys % _MOMENTS, numbers] = cells.counts, cells.mass
    classes, *strips = np.unravel_index(tiles, shape[:3])
    chosen = ((classes == each) & (moments[0] > 0) for each in range(2))
    return [_tiles(np.array(strips)[:, rows], moments[:, rows], masses[0, rows]) for rows in chosen]


def _tiles(strips: Ints, moments: Floats, squared_weights: Floats) -> Tiles:
    events = moments[0]
    means, squares, products = moments[1:3] / events, moments[3:5] / events, moments[5] / events
    deviations = np.sqrt(np.maximum(squares - means * means, 0))
    correlations = ((products - means.prod(axis=0)) / np.maximum(deviations.prod(axis=0), 1e-9)).clip(-1, 1)
    means += STRIP_STARTS.take(strips)
    return Tiles(strips, events, np.maximum(squared_weights, 0), means, deviations, correlations)
