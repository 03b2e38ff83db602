"""From events to cells, with no Python statement per event."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.core.arrays import Ints, run_starts
from streameval.core.batch import Batch
from streameval.core.histogram import grid, pairs, sums, targets
from streameval.core.histogram.keys import MATRIX, SERIES_SHIFT, SUM_COUNT, SUMS, event_subkeys, first_cut_subkey
from streameval.core.histogram.sparse import SparseHistogram, Sum, gather, merge

_CHUNK = 65_536  # So many events' temporary arrays stay in the processor's cache.
_MOST_ROWS = 1 << 21  # So many binary rows are made at once from events with several classes.
_EVENT_SUBKEY_BITS = SUMS.bit_length() - 1


def count(batch: Batch, thresholds: Sequence[float] = (), histograms: Sequence[Ints] = ()) -> SparseHistogram:
    """Count event `i` in histogram `ids[i]`, once for each array of `ids` in `histograms`; without any, in number 0.

    Counts will be exact at `thresholds`, as they are at every edge of the grid.
    """
    if batch.targets:
        step = _MOST_ROWS // len(batch.targets)
        chunks = (slice(start, start + step) for start in range(0, len(batch), step))
        return Sum(_count_classes(batch.take(c), thresholds, [ids[c] for ids in histograms]) for c in chunks).total()
    return merge([*_parts(batch, thresholds, histograms), *pairs.count(batch, histograms)])


def _parts(batch: Batch, thresholds: Sequence[float], histograms: Sequence[Ints]) -> list[SparseHistogram]:
    size = _size(histograms)
    found = np.empty(len(batch), np.uint32)
    totals = np.zeros((SUM_COUNT, size))
    for start in range(0, len(batch), _CHUNK):
        rows = slice(start, start + _CHUNK)
        chunk = batch.take(rows)
        found[rows] = event_subkeys(grid.bins_of(chunk.scores), chunk.classes)
        sums.add(totals, chunk, [ids[rows] for ids in histograms])
    parts = [_tally(batch, found, histograms, size, _EVENT_SUBKEY_BITS), sums.as_cells(totals)]
    for threshold in {threshold for threshold in thresholds if not grid.is_edge(threshold)}:
        inside = (found >> 1 == grid.bin_of(threshold)).nonzero()[0]
        cut = batch.take(inside)
        sides = first_cut_subkey(threshold) + 2 * (cut.scores >= threshold) + cut.classes
        parts.append(_tally(cut, sides, [ids[inside] for ids in histograms], size, SERIES_SHIFT))
    return parts


def _count_classes(batch: Batch, thresholds: Sequence[float], histograms: Sequence[Ints]) -> SparseHistogram:
    width = len(batch.targets)
    of_rows: list[Any] = [
        (ids.astype(np.int32)[:, None] * width + np.arange(width, dtype=np.int32)).ravel()
        for ids in histograms or [np.zeros(len(batch), np.int32)]
    ]
    binary = targets.binary_rows(batch)
    parts = [targets.folded(part, width) for part in _parts(binary, thresholds, of_rows)]
    if binary.rivals is not None:  # A rival's tag names the target already.
        parts += pairs.count(binary, [ids.repeat(width) for ids in histograms])

    (events, rows, subkeys), size = targets.whole_events(batch), _size(histograms)
    parts.append(_tally(events.take(rows), subkeys, [ids[rows] for ids in histograms], size, MATRIX.bit_length()))
    totals = np.zeros((SUM_COUNT, size))
    sums.add(totals, events, histograms)
    return merge([*parts, sums.as_cells(totals)])


def _size(histograms: Sequence[Ints]) -> int:
    return max((int(ids.max()) for ids in histograms), default=0) + 1


def _tally(batch: Batch, found: Ints, histograms: Sequence[Ints], size: int, subkey_bits: int) -> SparseHistogram:
    """Keys are packed as narrowly as they can be here, since 32 bits sort twice as fast as 64."""
    key_count = size << subkey_bits
    narrow: Any = np.uint32 if key_count < 1 << 32 else np.int64
    keys = np.concatenate([ids.astype(narrow) << subkey_bits | found for ids in histograms]) if histograms else found
    signs, weights = batch.signs, batch.weights
    if signs is not None:
        weights = None if weights is None else weights * signs
        signs = np.tile(signs.astype(np.int64), len(histograms) or 1)
    if weights is not None:
        weights = np.tile(weights, len(histograms) or 1)

    if signs is None and key_count <= 4 * len(keys):
        counts = np.zeros(key_count, np.int64)
        np.add.at(counts, keys, 1)
        used = (counts != 0).nonzero()[0]
        cells = SparseHistogram(used, counts[used], None if weights is None else np.bincount(keys, weights).take(used))
    elif signs is None and weights is None:
        keys = np.sort(keys)
        starts = run_starts(keys)
        cells = SparseHistogram(keys.take(starts), np.diff(starts, append=len(keys)))
    else:
        cells = gather(keys, np.ones(len(keys), np.int64) if signs is None else signs, weights, in_runs=False)
    wide = cells.keys.astype(np.int64)
    return SparseHistogram(
        wide >> subkey_bits << SERIES_SHIFT | wide & (1 << subkey_bits) - 1, cells.counts, cells.weights
    )
