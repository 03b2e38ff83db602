"""One pass over a histogram from the highest score down. Every metric and curve is read off its result.

An event is flagged, that is predicted positive, when `score >= threshold`. Inside the core, undefined is NaN.
"""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, cast

import numpy as np

from streameval.core.arrays import Floats, Ints, run_starts
from streameval.core.batch import NEGATIVE, POSITIVE
from streameval.core.histogram import grid, sums
from streameval.core.histogram.keys import (
    CUTS,
    PAIRS,
    SUBKEY_MASK,
    SUMS,
    UNLABELLED,
    first_cut_subkey,
)
from streameval.core.histogram.sparse import EMPTY, SparseHistogram, merge
from streameval.core.metrics.rates import Confusion, Goals, ratio

_LEAST_WEIGHT = 1e-60  # Products of lighter ones could underflow.
_REGIONS = np.array([UNLABELLED, SUMS, CUTS, PAIRS])


def shared[Compute: Callable[..., Any]](compute: Compute) -> Compute:
    """For a function of a ranking, and of positional arguments, that several metrics need: it is computed once."""

    @wraps(compute)
    def remembered(ranking: Ranking, *arguments: Any) -> Any:
        if (key := (compute, *arguments)) not in ranking.known:
            ranking.known[key] = compute(ranking, *arguments)
        return ranking.known[key]

    return cast(Compute, remembered)


class Ranking:
    """`tp[i]` and `fp[i]` are the weights of positives and negatives in the `i` highest occupied `bins`."""

    def __init__(self, bins: Ints, tp: Floats, fp: Floats, goals: Goals) -> None:
        self.bins, self.tp, self.fp, self.goals = bins, tp, fp, goals
        self.positive_weight, self.negative_weight = tp.item(-1), fp.item(-1)
        self.weight = self.positive_weight + self.negative_weight
        self.pairs = self.positive_weight * self.negative_weight
        self.positives_in_bin, self.negatives_in_bin = tp[1:] - tp[:-1], fp[1:] - fp[:-1]
        self.weight_in_bin, self.flagged = self.positives_in_bin + self.negatives_in_bin, tp + fp
        self.edges: Floats = grid.EDGES.take(bins)  # The lower edge of each bin.
        self.known: dict[Any, Any] = {}  # See `shared`.

    @cached_property
    def thresholds(self) -> Floats:
        """The threshold that gives `tp[i]` and `fp[i]`; the first flags nothing."""
        return np.concatenate([[np.inf], self.edges])

    @cached_property
    def roc_auc(self) -> float:
        """The trapezoids under the ROC curve, which give ties half credit."""
        twice_area = float(self.negatives_in_bin @ (self.tp[1:] + self.tp[:-1]))
        return float(min(ratio(twice_area, 2 * self.pairs), 1.0))

    def rank_of(self, threshold: float | Floats) -> Any:
        """The index into `tp` and `fp` for the bin edge at or below each threshold."""
        found = grid.bins_of(threshold) if isinstance(threshold, np.ndarray) else grid.bin_of(threshold)
        return len(self.bins) - self.bins[::-1].searchsorted(found)

    def matrix(self, tp: Any, fp: Any, unresolved: int = 0) -> Confusion:
        return Confusion(tp, fp, self.negative_weight - fp, self.positive_weight - tp, self.goals, unresolved)

    @cached_property
    def everywhere(self) -> Confusion:
        return self.matrix(self.tp, self.fp)

    def at(self, threshold: float) -> Confusion:
        rank = self.rank_of(threshold)
        return self.matrix(self.tp.item(rank), self.fp.item(rank))


class Sweep(Ranking):
    """The ranking of one series' labelled events, with the rest of what its histogram holds."""

    def __init__(self, histogram: SparseHistogram, goals: Goals) -> None:
        cells = SparseHistogram(histogram.keys & SUBKEY_MASK, histogram.counts, histogram.weights)
        a, b, c, d = cells.keys.searchsorted(_REGIONS).tolist()
        self.labelled, labelled_overdrawn = _events(cells[:a])
        self.unlabelled, unlabelled_overdrawn = _events(cells[a:b] if b > a else EMPTY)
        self._digits, self._cuts = cells[b:c], cells[c:d] if d > c else EMPTY
        # An event was taken back that this monitor never saw: the bins can leave that out, but the sums cannot.
        self.overdrawn = labelled_overdrawn, unlabelled_overdrawn
        self.weighted = cells.weights is not None

        keys, counts = self.labelled.keys, self.labelled.counts
        bins, is_positive = keys >> 1, keys & 1
        # A bin has one cell or two: its first for negatives, and its last for positives.
        firsts = run_starts(bins)[::-1].copy()
        lasts = np.empty_like(firsts)
        lasts[:1] = len(keys) - 1
        np.subtract(firsts[:-1], 1, out=lasts[1:])
        mass: Any = counts if self.labelled.weights is None else self.labelled.weights
        positive = mass * is_positive
        # By class, and then by bin from the highest. Where a bin lacks a class, it has the other's cell and no mass.
        self.cell_of, self.mass_of = (firsts, lasts), ((mass - positive).take(firsts), positive.take(lasts))
        super().__init__(bins.take(firsts), _running(self.mass_of[POSITIVE]), _running(self.mass_of[NEGATIVE]), goals)
        self.positives = int(counts @ is_positive) if self.weighted else int(self.positive_weight)
        self.negatives = int(counts.sum()) - self.positives if self.weighted else int(self.negative_weight)
        self.unlabelled_events = int(self.unlabelled.counts.sum()) if b > a else 0

    @property
    def by_count(self) -> Sweep:
        """The labelled events, as if each weighed 1. It has no sums."""
        return self._unweighted if self.weighted else self

    @cached_property
    def _unweighted(self) -> Sweep:
        keys, counts = (self.labelled.keys, self._cuts.keys), (self.labelled.counts, self._cuts.counts)
        return Sweep(SparseHistogram(np.concatenate(keys), np.concatenate(counts)), self.goals)

    @cached_property
    def sums(self) -> list[float]:
        return sums.from_cells(self._digits)

    @cached_property
    def unlabelled_bins(self) -> Ints:
        return self.unlabelled.keys - UNLABELLED

    @cached_property
    def bin_range(self) -> tuple[int, int]:
        """The lowest and highest bin with an event of any class."""
        ends = [self.bins.item(end) for end in (0, -1) if len(self.bins)]
        ends += [self.unlabelled_bins.item(end) for end in (0, -1) if self.unlabelled_events]
        return min(ends, default=grid.ZERO_BIN), max(ends, default=grid.ZERO_BIN)

    @cached_property
    def holds_probabilities(self) -> bool:
        lowest, highest = self.bin_range
        return lowest >= grid.ZERO_BIN and highest <= grid.ONE_BIN and not self.goals.positive_when_low

    @shared
    def at(self, threshold: float) -> Confusion:
        """Exact on the grid, and at any threshold that was configured when the events were counted.

        Elsewhere, events in the threshold's own bin are taken as flagged and reported as `unresolved`.
        """
        tp, fp = super().at(threshold)[:2]
        unresolved = 0
        if not grid.is_edge(threshold):
            own, first = grid.bin_of(threshold), first_cut_subkey(threshold)
            in_bin, cut = self.labelled[self.labelled.keys >> 1 == own], self._cuts[self._cuts.keys >> 2 == first >> 2]
            rest = merge(
                [in_bin, -SparseHistogram(cut.keys - first + 2 * own, cut.counts, cut.weights)[cut.keys < first + 2]]
            )
            rest, _ = _events(rest)  # By counts, so that no rounding error of a weight is taken for an event.
            negative, positive = np.bincount(rest.keys & 1, rest.mass, 2).tolist()
            higher = super().at(float(grid.EDGES[own + 1])) if own + 1 < grid.BINS else self.matrix(0.0, 0.0)
            tp, fp = min(higher.tp + positive, tp), min(higher.fp + negative, fp)
            unresolved = abs(int(in_bin.counts.sum() - cut.counts.sum()))
        if self.weighted:
            return self.matrix(tp, fp, unresolved)
        tp, fp = int(tp), int(fp)
        return Confusion(tp, fp, self.negatives - fp, self.positives - tp, self.goals, unresolved)


def _events(cells: SparseHistogram) -> tuple[SparseHistogram, bool]:
    """Without what rounding has left of a weight, or events taken back that were never seen; and if there were any.

    That is judged by counts alone: where weights were added and taken back in another order, rounding leaves a little.
    """
    least = cells.counts.min() if len(cells) else 1
    if least <= 0:
        cells = cells[cells.counts > 0]
    if cells.weights is not None and len(cells) and cells.weights.min() < _LEAST_WEIGHT:
        cells = SparseHistogram(cells.keys, cells.counts, np.where(cells.weights < _LEAST_WEIGHT, 0, cells.weights))
    return cells, bool(least < 0)


def _running(values: Any) -> Floats:
    """The sum of the values before each one, and then of them all."""
    running = np.zeros(len(values) + 1, values.dtype)
    values.cumsum(out=running[1:])
    return running.astype(np.float64, copy=False)
