"""The cells of a sweep's histograms in one array, so that NumPy is called once for them all."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Ints
from streameval.core.histogram.keys import SERIES_SHIFT, SUBKEY_MASK
from streameval.core.histogram.sparse import SparseHistogram

LEAST_WEIGHT = 1e-60  # Products of lighter ones could underflow.


class Stack(NamedTuple):
    """Series are numbered from 0. What is found for each has the `shape`: () for one histogram, or else (series,)."""

    cells: SparseHistogram
    shape: tuple[int, ...]

    @classmethod
    def of(cls, histograms: SparseHistogram | Sequence[SparseHistogram]) -> Stack:
        if isinstance(histograms, SparseHistogram):
            return cls(cls.of([histograms]).cells, ())
        keys = np.concatenate([each.keys for each in histograms], dtype=np.int64)
        keys &= SUBKEY_MASK
        keys |= (np.arange(len(histograms)) << SERIES_SHIFT).repeat([len(each.keys) for each in histograms])
        weighted = any(each.weights is not None for each in histograms)
        weights = np.concatenate([each.mass for each in histograms]) if weighted else None
        counts = np.concatenate([each.counts for each in histograms])
        return cls(SparseHistogram(keys, counts, weights), (len(histograms),))

    @property
    def series_count(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def bounds(self) -> Ints:
        """Where each series' cells begin, and then where the last one's end."""
        return self.cells.keys.searchsorted(np.arange(self.series_count + 1) << SERIES_SHIFT)

    def parted(self, subkey: int) -> tuple[Stack, Stack]:
        """The cells below this subkey, and the others."""
        below = self.cells.keys.astype(np.uint32) < subkey
        return Stack(self.cells[below], self.shape), Stack(self.cells[~below], self.shape)

    def reduced(self, how: np.ufunc, values: Any, empty: int = 0) -> Any:
        """For each series, the sum, the least or the greatest of these values of its cells."""
        bounds, found = self.bounds, np.full(self.series_count, empty, values.dtype)
        has_cells = bounds[:-1] < bounds[1:]
        found[has_cells] = how.reduceat(values, bounds[:-1][has_cells])
        return found.reshape(self.shape)

    def looked_up(self, subkeys: Ints) -> tuple[Any, Any]:
        """The counts and the weights under these subkeys, for each series. A cell that is absent has 0."""
        keys = np.add.outer(subkeys, np.arange(self.series_count).reshape(self.shape) << SERIES_SHIFT)
        at = self.cells.keys.searchsorted(keys)
        present = at < self.cells.keys.searchsorted(keys, "right")
        counts, weights = np.zeros(keys.shape, np.int64), np.zeros(keys.shape)
        found = self.cells[at[present]]
        counts[present], weights[present] = found.counts, found.mass
        return counts, weights

    def events(self) -> tuple[Stack, Any]:
        """Without what rounding has left of a weight, or events taken back that were never seen; and who had any.

        That is judged by counts alone: weights that were added and taken back in another order leave a little.
        """
        cells, least = self.cells, self.reduced(np.minimum, self.cells.counts, empty=1)
        if least.min() <= 0:
            cells = cells[cells.counts > 0]
        if cells.weights is not None and cells.weights.min(initial=1) < LEAST_WEIGHT:
            cells = SparseHistogram(cells.keys, cells.counts, np.where(cells.weights < LEAST_WEIGHT, 0, cells.weights))
        return Stack(cells, self.shape), least < 0
