"""Which histograms are swept together; and their like cells in one array, so that NumPy is called once for all."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Ints, keep_freed_memory
from streameval.core.histogram.keys import SUBKEY_MASK
from streameval.core.histogram.sparse import SparseHistogram

LEAST_WEIGHT = 1e-60  # Products of lighter ones could underflow.

_MOST_CELLS = 100_000  # Larger stacks outgrow the processor's cache.
_RESULT_CELLS = 50  # A series' results take as much room as so many.
_MOST_PADDING = 20_000  # So many cells take as long as one more sweep does.


def together[Item](items: Iterable[tuple[Item, SparseHistogram, Hashable]]) -> Iterator[list[Item]]:
    """Each item has a histogram and a kind. Those of a kind go together, where little would be padding."""
    keep_freed_memory()
    kinds: dict[Hashable, list[tuple[int, Item]]] = defaultdict(list)
    for item, histogram, kind in items:
        kinds[kind, histogram.weights is None].append((len(histogram.keys), item))
    for sized in kinds.values():
        sized.sort(key=itemgetter(0), reverse=True)
        found, height, padding = list[Item](), sized[0][0], 0
        for size, item in sized:
            padding += height - size
            if padding > _MOST_PADDING or len(found) * (height + _RESULT_CELLS) > _MOST_CELLS:
                yield found
                found, height, padding = [], size, 0
            found.append(item)
        yield found


class Stack(NamedTuple):
    """The subkeys of one series after those of another, so they are sorted only within each."""

    cells: SparseHistogram
    bounds: Ints  # Where each series' cells begin, and then where the last one's end.
    shape: tuple[int, ...]  # Of what is found for each series: () for a lone histogram.

    @classmethod
    def by_region(cls, histograms: SparseHistogram | Sequence[SparseHistogram], subkeys: Ints) -> list[Stack]:
        """One for the cells from each of these subkeys up to the next."""
        listed, shape = (
            ([histograms], ()) if isinstance(histograms, SparseHistogram) else (histograms, (len(histograms),))
        )
        keys, counts = [each.keys for each in listed], [each.counts for each in listed]
        weights = [each.mass for each in listed] if any(each.weights is not None for each in listed) else None
        firsts = np.add.outer([own.item(0) & ~SUBKEY_MASK if len(own) else 0 for own in keys], subkeys)
        places = np.array(list(map(np.ndarray.searchsorted, keys, firsts, strict=True)))

        def region(starts: Ints, ends: Ints) -> Stack:
            used = (starts < ends).nonzero()[0]
            parts = list(zip(used.tolist(), starts[used].tolist(), ends[used].tolist(), strict=True)) or [(0, 0, 0)]

            def joined(arrays: Sequence[Any], dtype: type) -> Any:
                return np.concatenate([arrays[n][a:b] for n, a, b in parts], dtype=dtype, casting="unsafe")

            # A subkey is the low half of its key.
            cells = joined(keys, np.uint32), joined(counts, np.int64), joined(weights, np.float64) if weights else None
            return cls(SparseHistogram(*cells), np.concatenate([[0], (ends - starts).cumsum()]), shape)

        return [region(*ends) for ends in pairwise(places.T)]

    @property
    def series(self) -> Ints:
        """The number of each cell's series, from 0."""
        return np.arange(len(self.bounds) - 1).repeat(np.diff(self.bounds))

    def reduced(self, how: np.ufunc, values: Any, empty: int = 0) -> Any:
        """For each series, the sum, the least or the greatest of these values of its cells."""
        starts, ends = self.bounds[:-1], self.bounds[1:]
        found = np.full(len(starts), empty, np.promote_types(values.dtype, np.int64))
        if len(values):
            found[starts < ends] = how.reduceat(values, starts[starts < ends])
        return found.reshape(self.shape)

    def looked_up(self, first: int, count: int) -> tuple[Any, Any]:
        """Each series' counts and weights under so many subkeys from the first. A cell that is absent has 0."""
        at = ((self.cells.keys >= first) & (self.cells.keys < first + count)).nonzero()[0]
        found, series = self.cells[at], self.bounds.searchsorted(at, "right") - 1
        counts, weights = (np.zeros((count, len(self.bounds) - 1), dtype) for dtype in (np.int64, np.float64))
        counts[found.keys - first, series], weights[found.keys - first, series] = found.counts, found.mass
        return counts.reshape(count, *self.shape), weights.reshape(count, *self.shape)

    def events(self) -> tuple[Stack, Any]:
        """Without what rounding has left of a weight, or events taken back that were never seen; and who had any.

        That is judged by counts alone: weights that were added and taken back in another order leave a little.
        """
        cells, bounds, least = self.cells, self.bounds, self.reduced(np.minimum, self.cells.counts, empty=1)
        if least.min() <= 0:
            kept = (cells.counts > 0).nonzero()[0]
            cells, bounds = cells[kept], kept.searchsorted(bounds)
        if cells.weights is not None and cells.weights.min(initial=1) < LEAST_WEIGHT:
            cells = SparseHistogram(cells.keys, cells.counts, np.where(cells.weights < LEAST_WEIGHT, 0, cells.weights))
        return Stack(cells, bounds, self.shape), least < 0
