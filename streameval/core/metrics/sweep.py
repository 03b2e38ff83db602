"""One pass over histograms from the highest score down. Every metric and curve is read off its result.

A sweep is of one histogram, or of many side by side, and the same code serves both. With one, what it has for each bin
is a vector and a metric is a number. With many, each of these gains a last axis, of the series. Shorter columns are
padded with empty bins, and no sum runs from one column into the next, so a series' results never depend on the others.

An event is flagged, that is predicted positive, when `score >= threshold`. Inside the core, undefined is NaN.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any, cast

import numpy as np

from streameval.core.arrays import Floats, Ints, Mask, plain
from streameval.core.batch import NEGATIVE, POSITIVE
from streameval.core.histogram import grid, sums
from streameval.core.histogram.keys import CUTS, PAIRS, SUMS, UNLABELLED, first_cut_subkey
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.metrics.rates import Confusion, Goals, ratio
from streameval.core.metrics.stack import LEAST_WEIGHT, Stack

_REGIONS = np.array([0, UNLABELLED, SUMS, CUTS, PAIRS])
_PADDING = -1  # In place of a bin.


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
        self.positive_weight, self.negative_weight = plain(tp[-1]), plain(fp[-1])
        self.weight = self.positive_weight + self.negative_weight
        self.pairs = self.positive_weight * self.negative_weight
        self.positives_in_bin, self.negatives_in_bin = tp[1:] - tp[:-1], fp[1:] - fp[:-1]
        self.weight_in_bin, self.flagged = self.positives_in_bin + self.negatives_in_bin, tp + fp
        self.occupied: Mask = bins != _PADDING
        self.known: dict[Any, Any] = {}  # See `shared`.

    def dot(self, first: Any, second: Any) -> Any:
        """The sum of their products over the bins. Padding is passed over, or it would change how the sum rounds."""
        return plain(np.multiply(first, second, order="F").sum(axis=0, where=self.occupied))

    def pick(self, values: Any, ranks: Any) -> Any:
        """Each series' values at its own ranks."""
        return plain(values[ranks, *map(np.arange, values.shape[1:])])

    def each(self, function: Callable[..., Any], *arrays: Any) -> Any:
        """For a search, which NumPy makes in one vector at a time."""
        if self.bins.ndim == 1:
            return function(*arrays)
        return np.array(list(map(function, *(array.T for array in arrays), strict=True))).T

    def rank_reaching(self, running: Floats, amounts: Any) -> Any:
        """The first rank at which a running sum, such as `tp`, reaches each amount; or the rank of its total."""
        return self.each(np.ndarray.searchsorted, running, np.minimum(amounts, running[-1]))

    def rank_of(self, threshold: float | Floats) -> Any:
        """The index into `tp` and `fp` for the bin edge at or below each threshold."""
        if not isinstance(threshold, np.ndarray):
            return np.count_nonzero(self.bins >= grid.bin_of(threshold), axis=0)
        found = grid.bins_of(threshold)
        return len(self.bins) - self.each(lambda bins: bins[::-1].searchsorted(found), self.bins)

    @cached_property
    def edges(self) -> Floats:
        """The lower edge of each bin."""
        return grid.EDGES.take(self.bins.T).T

    @cached_property
    def thresholds(self) -> Floats:
        """The threshold that gives `tp[i]` and `fp[i]`; the first flags nothing."""
        return np.insert(self.edges, 0, np.inf, axis=0)

    @cached_property
    def highest_bin(self) -> Any:
        return self.bins[:1].max(axis=0, initial=_PADDING)

    @cached_property
    def roc_auc(self) -> Any:
        """The trapezoids under the ROC curve, which give ties half credit."""
        twice_area = self.dot(self.negatives_in_bin, self.tp[1:] + self.tp[:-1])
        return plain(np.minimum(ratio(twice_area, 2 * self.pairs), 1.0))

    def matrix(self, tp: Any, fp: Any, unresolved: int = 0) -> Confusion:
        return Confusion(tp, fp, self.negative_weight - fp, self.positive_weight - tp, self.goals, unresolved)

    @cached_property
    def everywhere(self) -> Confusion:
        return self.matrix(self.tp, self.fp)

    @shared
    def at_edge(self, threshold: float) -> Confusion:
        """At the bin edge at or below the threshold."""
        rank = self.rank_of(threshold)
        return self.matrix(self.pick(self.tp, rank), self.pick(self.fp, rank))

    def at(self, threshold: float) -> Confusion:
        return self.at_edge(threshold)


class Sweep(Ranking):
    """The ranking of the labelled events, with the rest of what the histograms hold."""

    def __init__(self, histograms: SparseHistogram | Sequence[SparseHistogram], goals: Goals) -> None:
        labelled, unlabelled, self._digits, self._cuts = Stack.by_region(histograms, _REGIONS)
        self._labelled, labelled_overdrawn = labelled.events()
        self._unlabelled, unlabelled_overdrawn = unlabelled.events()
        self.labelled, self.unlabelled = self._labelled.cells, self._unlabelled.cells
        # An event was taken back that this monitor never saw: the bins can leave that out, but the sums cannot.
        self.overdrawn = labelled_overdrawn, unlabelled_overdrawn
        self.weighted = self.labelled.weights is not None
        self._histograms = histograms

        # The last two are by class, and then by bin.
        bins, self.counts_of, self.mass_of = _in_columns(self._labelled)
        super().__init__(bins, running_sum(self.mass_of[POSITIVE]), running_sum(self.mass_of[NEGATIVE]), goals)
        self.negatives, self.positives = map(plain, self.counts_of.sum(axis=1))
        self.unlabelled_events = plain(self._unlabelled.reduced(np.add, self.unlabelled.counts))

    @property
    def by_count(self) -> Sweep:
        """As if each event weighed 1. Its sums still have the weights."""
        return self._unweighted if self.weighted else self

    @cached_property
    def _unweighted(self) -> Sweep:
        if isinstance(own := self._histograms, SparseHistogram):
            return Sweep(SparseHistogram(own.keys, own.counts), self.goals)
        return Sweep([SparseHistogram(each.keys, each.counts) for each in own], self.goals)

    @cached_property
    def sums(self) -> Floats:
        """By the numbers that `keys` gives them."""
        digits = self._digits
        return sums.from_cells(digits.cells, digits.series, len(digits.bounds) - 1).reshape(-1, *digits.shape)

    @cached_property
    def unlabelled_bins(self) -> Ints:
        return self.unlabelled.keys.astype(np.int64) - UNLABELLED

    @property
    def unlabelled_weight(self) -> Any:
        return self._unlabelled.reduced(np.add, self.unlabelled.mass)

    @cached_property
    def lowest_bin(self) -> Any:
        return self._labelled.reduced(np.minimum, self.labelled.keys, 2 * grid.BINS) >> 1

    @cached_property
    def bin_range(self) -> tuple[Any, Any]:
        """The lowest and highest bin with an event of any class."""
        lowest = np.minimum(self.lowest_bin, self._unlabelled.reduced(np.minimum, self.unlabelled_bins, grid.BINS))
        highest = np.maximum(self.highest_bin, self._unlabelled.reduced(np.maximum, self.unlabelled_bins, _PADDING))
        lowest, highest = np.where(lowest <= highest, [lowest, highest], grid.ZERO_BIN)
        return plain(lowest), plain(highest)

    @cached_property
    def holds_probabilities(self) -> Any:
        lowest, highest = self.bin_range
        return (lowest >= grid.ZERO_BIN) & (highest <= grid.ONE_BIN) & (not self.goals.positive_when_low)

    @shared
    def at(self, threshold: float) -> Confusion:
        """Exact on the grid, and at any threshold that was configured when the events were counted.

        Elsewhere, events in the threshold's own bin are taken as flagged and reported as `unresolved`.
        """
        tp, fp = self.at_edge(threshold)[:2]
        unresolved = 0 * self.positives
        if not grid.is_edge(threshold):
            own = grid.bin_of(threshold)
            counts, weights = self._labelled.looked_up(2 * own, 2)
            cut_counts, cut_weights = self._cuts.looked_up(first_cut_subkey(threshold), 4)
            weights -= cut_weights[:2]  # Those below the threshold.
            # By counts, so that no rounding error of a weight is taken for an event.
            flagged = np.where((counts > cut_counts[:2]) & (weights >= LEAST_WEIGHT), weights, 0)
            higher = self.at_edge(grid.EDGES.item(own + 1)) if own + 1 < grid.BINS else self.matrix(0.0, 0.0)
            tp, fp = np.minimum(higher.tp + flagged[POSITIVE], tp), np.minimum(higher.fp + flagged[NEGATIVE], fp)
            unresolved = plain(abs(counts.sum(axis=0) - cut_counts.sum(axis=0)))
        if self.weighted:
            return self.matrix(plain(tp), plain(fp), unresolved)
        tp, fp = plain(np.asarray(tp, np.int64)), plain(np.asarray(fp, np.int64))
        return Confusion(tp, fp, self.negatives - fp, self.positives - tp, self.goals, unresolved)


def _in_columns(labelled: Stack) -> tuple[Ints, Any, Any]:
    """Each series' occupied bins from the highest; and by class, the counts and the weights in them."""
    cells, bounds = labelled.cells, labelled.bounds
    bins = cells.keys >> 1
    begins = np.ones(len(bins) + 1, bool)
    np.not_equal(bins[1:], bins[:-1], out=begins[1:-1])
    begins[bounds] = True
    places = begins.cumsum()  # The number of each cell's bin, among those of all the series.
    firsts = places.take(bounds)
    series_count, height = len(bounds) - 1, int(np.diff(firsts).max())
    # Columns lie one after another in memory, since sums run down them.
    shape, size = (*labelled.shape, height), series_count * height
    places = places[:-1]
    np.subtract((np.arange(series_count) * height + firsts[1:] - 1).repeat(np.diff(bounds)), places, out=places)
    columns = np.full(size, _PADDING)
    columns[places] = bins
    places += (cells.keys & 1) * size

    def by_class(values: Any) -> Any:
        found = np.zeros(2 * size, values.dtype)
        found[places] = values
        return found.reshape(2, *shape).swapaxes(1, -1)

    counts = by_class(cells.counts)
    return columns.reshape(shape).T, counts, counts if cells.weights is None else by_class(cells.weights)


def running_sum(values: Any) -> Floats:
    """The sum of the values before each one, and then of them all."""
    running = np.empty((len(values) + 1, *values.shape[1:]), values.dtype, order="F")
    running[0] = 0
    values.cumsum(axis=0, out=running[1:])
    return running.astype(np.float64, copy=False)
