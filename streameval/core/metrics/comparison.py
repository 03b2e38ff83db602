"""A challenger's AUC against the champion's. Models err together on the events that both score, which narrows it.

An event's placement is the share of the other class that it is rightly ranked against. By DeLong, the variance of the
difference is that of the mean difference between an event's two placements, added over the two classes.
"""

from collections.abc import Iterator
from functools import cache
from math import hypot, isfinite, nan, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints, distinct
from streameval.core.batch import NEGATIVE, POSITIVE
from streameval.core.histogram.pairs import STRIP_OF, STRIP_STARTS, STRIPS, Tiles
from streameval.core.metrics import uncertainty
from streameval.core.metrics.rates import ratio
from streameval.core.metrics.sweep import Sweep

_POINTS = 2000  # About so many stand for all the events of a class.
_SHORT_CHORD = 0.002  # Shorter ones enclose at most a millionth, which is not worth a sort to reduce.
_NORMAL = NormalDist()


class Auc(NamedTuple):
    value: float
    stderr: float
    error_bound: float


class Contest(NamedTuple):
    """A challenger against the champion on the same window."""

    difference: float
    stderr: float
    margin: float  # Half the width of the 95% interval.
    paired: bool = False


def independent(challenger: Auc, champion: Auc) -> Contest:
    stderr, error_bound = hypot(challenger.stderr, champion.stderr), challenger.error_bound + champion.error_bound
    return Contest(challenger.value - champion.value, stderr, uncertainty.margin(stderr, error_bound))


class Contender(NamedTuple):
    """What a paired contest needs to know of one model."""

    auc: float
    error_bound: float
    sides: list[_Side]  # By class.


def contenders(s: Sweep) -> Iterator[Contender | None]:
    """For each of a sweep's series; None if its AUC has no standard error."""
    of_classes: list[tuple[Any, ...]] = []
    for class_, weight in ((NEGATIVE, s.negative_weight), (POSITIVE, s.positive_weight)):
        size = uncertainty.effective_size(s, class_)
        # Scaled so that, times an event's weight, it is what the event adds to the AUC's error.
        placements = uncertainty.placements(s, class_) * ratio(np.sqrt(ratio(size, size - 1)), weight)
        of_classes.append((s.bins, s.counts_of[class_], placements, uncertainty.auc_variances(s, class_)))
    widths = ratio(s.negatives_in_bin, s.negative_weight)
    heights = ratio(uncertainty.untied_positives(s), s.positive_weight)
    for n, (stderr, end) in enumerate(zip(uncertainty.auc_stderr(s), s.occupied.sum(axis=0), strict=True)):
        if isfinite(stderr):
            sides = [_Side(*(columns[:, n] for columns in of_class)) for of_class in of_classes]
            yield Contender(s.roc_auc.item(n), _concave_error_bound(widths[:end, n], heights[:end, n]), sides)
        else:
            yield None


def paired(challenger: Contender, champion: Contender, tiles: list[Tiles]) -> Contest | None:
    """None if the tiles cannot be of these two, as when one was dropped for a time or two rivals have one tag."""
    variance = 0.0
    for class_, both in enumerate(tiles):
        sides = challenger.sides[class_], champion.sides[class_]
        for side, strips in zip(sides, both.strips, strict=True):
            variance += side.unpaired_variance(strips, both.events)
        if isfinite(variance) and len(both.events):
            variance += _paired_variance(*sides, both)
    if not isfinite(variance) or not any(len(both.events) for both in tiles):
        return None
    # Binning draws each AUC toward a half, so the errors of two that lie on one side of it do not add up.
    bounds = challenger.error_bound, champion.error_bound
    same_side = (challenger.auc - 0.5) * (champion.auc - 0.5) > 0
    margin = _margin(sqrt(variance), max(bounds) if same_side else sum(bounds))
    return Contest(challenger.auc - champion.auc, sqrt(variance), margin, paired=True)


class _Side:
    """One model's events of one class, by bin from the lowest."""

    def __init__(self, bins: Ints, counts: Ints, placements: Floats, variances: Floats) -> None:
        members = counts.nonzero()[0][::-1].copy()
        self.bins, self.placements, self._variances = bins[members], placements[members], variances[members]
        # The number of events below each bin, and below each strip.
        self._below = np.concatenate([[0], counts[members].cumsum()])
        self._below_strip = self._below.take(self.bins.searchsorted(STRIP_STARTS))

    def unpaired_variance(self, strips: Ints, paired_events: Floats) -> float:
        """What the events that the other model lacks add, taking them as typical of their strips."""
        events = np.diff(self._below_strip)
        unpaired = events - np.bincount(strips, paired_events, STRIPS)
        if not unpaired.any():
            return 0
        shares = unpaired / np.maximum(events, 1)
        return nan if shares.min() < 0 else float(self._variances @ shares.take(STRIP_OF.take(self.bins)))

    def shape(self, strips: Ints, normals: Floats) -> Floats:
        """Each column of standard normal values, bent to the distribution of the events in its strip."""
        used, numbers = distinct(strips)
        count = _POINTS // len(used) + 8
        low, high = self._below_strip.take([used, used + 1])[:, :, None]
        places = self._below.searchsorted(low + (high - low) * np.arange(1, 2 * count, 2) // (2 * count), "right")
        shares = 1 / (1 + np.exp(-1.702 * normals))  # Within 0.01 of the normal distribution function.
        quantiles = self.bins.take(places - 1).take(numbers * count + (shares * count).astype(np.int64))
        return _standardised(quantiles + shares)


def _paired_variance(first: _Side, second: _Side, tiles: Tiles) -> float:
    """A lattice of points stands for each tile's events, with exactly their means, deviations and correlation."""
    along, across = _lattice(min(max(int(sqrt(_POINTS / len(tiles.events))), 2), 24))
    correlations = tiles.correlations
    loose = correlations.clip(-0.99, 0.99)  # Or the points would lie on a line, and have no shape across it.
    along, across = along * np.sqrt((1 + loose) / 2), across * np.sqrt((1 - loose) / 2)
    x, y = first.shape(tiles.strips[0], along + across), second.shape(tiles.strips[1], along - across)
    y = correlations * x + np.sqrt(1 - correlations**2) * _standardised(y - x * (x * y).mean(axis=0))
    x, y = tiles.means[:, None] + tiles.deviations[:, None] * [x, y]
    differences = np.interp(x, first.bins, first.placements) - np.interp(y, second.bins, second.placements)
    return float(np.square(differences).mean(axis=0) @ tiles.squared_weights)


@cache
def _lattice(side: int) -> Floats:
    """Two columns of independent standard normal values."""
    quantiles = [_NORMAL.inv_cdf((number + 0.5) / side) for number in range(side)]
    return np.reshape(np.meshgrid(quantiles, quantiles), (2, -1, 1))


def _standardised(columns: Floats) -> Floats:
    centred: Floats = columns - columns.sum(axis=0) / len(columns)
    centred /= np.sqrt(np.square(centred).sum(axis=0) / len(columns)) + 1e-12
    return centred


def _concave_error_bound(widths: Floats, heights: Floats) -> float:
    """The most that binning can have changed the AUC, if a higher score never makes a positive less likely.

    `auc_error_bound` lets the ROC curve turn a right angle in every bin, and would swamp a paired interval. A concave
    curve turns one in all, and so encloses at most length² / 4 with its longest chord. The longest chords may count
    in full instead, where that is less.
    """
    areas = widths * heights / 2
    squared_lengths = np.where(areas > 0, widths**2 + heights**2, 0)
    long = (squared_lengths > _SHORT_CHORD**2).nonzero()[0]
    long = long.take((-squared_lengths.take(long)).argsort())
    in_full, lengths = np.append(0, areas.take(long).cumsum()), squared_lengths.take(long)
    squared_lengths[long] = 0
    return min(float((in_full + np.append(lengths, squared_lengths.max()) / 4).min()), float(areas.sum()))


def _margin(stderr: float, error_bound: float) -> float:
    """The least that covers the truth 95% of the time, whatever the bias within the bound (Armstrong and Kolesár)."""
    if error_bound >= 10 * stderr:
        return error_bound + _NORMAL.inv_cdf(0.95) * stderr
    bias, reach = error_bound / stderr, uncertainty.Z_95
    for _ in range(6):  # Newton's method, for the margin beyond the bias.
        far = -reach - 2 * bias
        reach -= (_NORMAL.cdf(reach) - _NORMAL.cdf(far) - 0.95) / (_NORMAL.pdf(reach) + _NORMAL.pdf(far))
    return error_bound + reach * stderr
