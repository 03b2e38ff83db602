"""Sparse histograms. Batches, panes, windows and replicas all combine by the one addition here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from streameval.core.arrays import Floats, Ints, Mask, run_starts
from streameval.core.histogram.keys import SERIES_SHIFT, SUBKEY_MASK, SUMS
from streameval.core.histogram.mistakes import Mistakes


@dataclass(frozen=True, eq=False)
class SparseHistogram:
    """Counts by key (see keys.py), for one series or many. Keys are sorted and unique; arrays never change."""

    keys: Ints
    counts: Ints
    weights: Floats | None = None
    mistakes: Mistakes | None = None  # Those of a series go wherever its cells go, but are never negated.

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, part: slice | Mask | Ints) -> SparseHistogram:
        keys, weights, mistakes = self.keys[part], None if self.weights is None else self.weights[part], None
        if self.mistakes and len(keys):
            mistakes = self.mistakes.between(keys.item(0) >> SERIES_SHIFT, keys.item(-1) >> SERIES_SHIFT)
            mistakes = mistakes if isinstance(part, slice) else mistakes[_holds(keys, mistakes.series)]
        return SparseHistogram(keys, self.counts[part], weights, mistakes or None)

    def __neg__(self) -> SparseHistogram:
        return SparseHistogram(self.keys, -self.counts, None if self.weights is None else -self.weights)

    @property
    def without_mistakes(self) -> SparseHistogram:
        return self if self.mistakes is None else _without_zeros(SparseHistogram(self.keys, self.counts, self.weights))

    @property
    def mass(self) -> Floats:
        """The weights, which are the counts where no weights were given."""
        return self.counts.astype(np.float64) if self.weights is None else self.weights

    @property
    def series(self) -> Ints:
        return self.keys >> SERIES_SHIFT

    def events_by_series(self) -> tuple[Ints, Ints]:
        """The series that have cells here, and the number of events in each."""
        starts = run_starts(self.series)
        firsts = self.keys.take(starts) & ~SUBKEY_MASK
        running = np.zeros(len(self) + 1, np.int64)
        self.counts.cumsum(out=running[1:])
        return firsts >> SERIES_SHIFT, running.take(self.keys.searchsorted(firsts + SUMS)) - running.take(starts)

    @property
    def events(self) -> int:
        return int(self.counts[self.keys & SUBKEY_MASK < SUMS].sum())

    def split(self, owners: Ints) -> dict[int, SparseHistogram]:
        """Views of each owner's cells, given the owner of every cell in ascending order."""
        starts = run_starts(owners)
        bounds = pairwise([*starts.tolist(), len(self)])
        return {owner: self[a:b] for owner, (a, b) in zip(owners[starts].tolist(), bounds, strict=True)}

    @cached_property
    def by_series(self) -> dict[int, SparseHistogram]:
        """Cached, so that a histogram that has not changed is the same object and need not be swept again."""
        return self.split(self.series)

    def only(self, ids: Ints) -> SparseHistogram:
        """The cells of these series."""
        starts = run_starts(self.series)
        wanted = np.isin(self.keys.take(starts) >> SERIES_SHIFT, ids)
        return self if wanted.all() else self[wanted.repeat(np.diff(starts, append=len(self)))]

    def renumbered(self, new_ids: Ints) -> SparseHistogram:
        """Series `i` becomes `new_ids[i]`. Series that meet are added; those given -1 are left out."""
        moves = new_ids - np.arange(len(new_ids))
        if not moves.any():
            return self
        keys = self.keys + (moves << SERIES_SHIFT).take(self.series)
        in_order = (keys[1:] > keys[:-1]).all()
        cells = (SparseHistogram if in_order else gather)(keys, self.counts, self.weights)
        if self.mistakes:
            cells = replace(cells, mistakes=self.mistakes.renumbered(new_ids))
        return cells[int(cells.keys.searchsorted(0)) :]


EMPTY = SparseHistogram(np.empty(0, np.int64), np.empty(0, np.int64))


def gather(keys: Ints, counts: Ints, weights: Floats | None, *, in_runs: bool = True) -> SparseHistogram:
    """Cells from entries in any order. The stable sort is the quicker on entries that come in sorted runs."""
    order = keys.argsort(kind="stable" if in_runs else None)
    keys = keys.take(order)
    starts = run_starts(keys)
    if len(starts) == len(keys):
        return SparseHistogram(keys, counts.take(order), None if weights is None else weights.take(order))
    summed = None if weights is None else np.add.reduceat(weights.take(order), starts)
    # For whole numbers, differences of a running sum are exact, and thrice as fast as `reduceat`.
    running = np.zeros(len(keys) + 1, np.int64)
    counts.take(order).cumsum(out=running[1:])
    return SparseHistogram(keys.take(starts), np.diff(running.take(starts), append=running[-1]), summed)


def merge(parts: Sequence[SparseHistogram]) -> SparseHistogram:
    cells, found = _added(parts), [part.mistakes for part in parts if part.mistakes]
    if not found or found == [cells.mistakes]:
        return cells
    mistakes = Mistakes.merged(found)
    # Two corrections can cancel each other's cells. Their series then needs an empty cell for its mistakes to go with.
    if len(lacking := (listed := mistakes.listed)[~_holds(cells.keys, listed)]):
        keys, zeros = np.append(cells.keys, lacking << SERIES_SHIFT), np.zeros(len(lacking), np.int64)
        weights = None if cells.weights is None else np.pad(cells.weights, (0, len(lacking)))
        cells = gather(keys, np.append(cells.counts, zeros), weights)
    return SparseHistogram(cells.keys, cells.counts, cells.weights, mistakes or None)


def _holds(keys: Ints, series: Ints) -> Mask:
    """Whether each of these series has a cell."""
    return keys.searchsorted(series << SERIES_SHIFT) < keys.searchsorted(series + 1 << SERIES_SHIFT)


def _added(parts: Sequence[SparseHistogram]) -> SparseHistogram:
    parts = sorted(filter(len, parts), key=len)
    if len(parts) < 2:
        return parts[0] if parts else EMPTY
    if len(parts[-1]) > 3 * sum(map(len, parts[:-1])):
        return _without_zeros(_add_few(parts[-1], _added(parts[:-1])))
    weighted = any(part.weights is not None for part in parts)
    return _without_zeros(
        gather(
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.mass for part in parts]) if weighted else None,
        )
    )


def _add_few(many: SparseHistogram, few: SparseHistogram) -> SparseHistogram:
    """A running sum mostly has the keys already, so look them up rather than sort everything again."""
    at = many.keys.searchsorted(few.keys)
    new = many.keys.take(at, mode="clip") != few.keys
    at += new.cumsum() - new
    kept = np.ones(len(many) + np.count_nonzero(new), bool)
    kept[at[new]] = False

    def with_room(old: Any) -> Any:
        if len(old) == len(kept):
            return old.copy()
        longer = np.zeros(len(kept), old.dtype)
        longer[kept] = old
        return longer

    def added(old: Any, more: Any) -> Any:
        total = with_room(old)
        total[at] += more
        return total

    keys = many.keys
    if len(keys) < len(kept):
        keys = with_room(keys)
        keys[at] = few.keys
    weighted = many.weights is not None or few.weights is not None
    return SparseHistogram(keys, added(many.counts, few.counts), added(many.mass, few.mass) if weighted else None)


def _without_zeros(cells: SparseHistogram) -> SparseHistogram:
    if cells.counts.all():
        return cells
    # One event can arrive in a cell as a lighter one is taken back: no count, but a weight.
    return cells[cells.counts != 0 if cells.weights is None else (cells.counts != 0) | (cells.weights != 0)]


class Sum:
    """Adds many parts in few merges, while holding only a bounded number of cells unmerged."""

    def __init__(self, parts: Iterable[SparseHistogram] = (), most_unmerged: int = 500_000) -> None:
        self._most_unmerged = most_unmerged
        self._total = EMPTY
        self._parts: list[SparseHistogram] = []
        self._unmerged = 0
        for part in parts:
            self.add(part)

    @property
    def size(self) -> int:
        """The memory that it holds, in cells."""
        return len(self._total) + self._unmerged

    def add(self, cells: SparseHistogram) -> None:
        self._parts.append(cells)
        self._unmerged += len(cells) + 100  # A part costs memory even if it is tiny.
        if self._unmerged > max(self._most_unmerged, len(self._total) // 4):
            self.total()

    def total(self) -> SparseHistogram:
        if self._parts:
            self._total = merge([self._total, *self._parts])
            self._parts, self._unmerged = [], 0
        return self._total


def slide(window: SparseHistogram, changes: Sequence[SparseHistogram]) -> SparseHistogram:
    """A window after panes have entered it (positive changes) and left it (negative ones)."""
    window = merge([window, *changes])
    # Where every event has left, any weight that remains is rounding error.
    return window if window.weights is None or window.counts.all() else window[window.counts != 0]
