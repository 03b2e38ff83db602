"""What scores alone can say before labels come, by comparison with a reference histogram."""

from functools import cached_property
from math import nan

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.histogram import grid
from streameval.core.metrics.sweep import Ranking, Sweep, running_sum

_PSI_BUCKETS = 10


class Scores:
    """The distribution of scores whatever their class. It counts events: a weight may depend on the label."""

    def __init__(self, sweep: Sweep) -> None:
        bins = np.concatenate([sweep.labelled.keys >> 1, sweep.unlabelled_bins])
        order = bins.argsort(kind="stable")
        counts = np.concatenate([sweep.labelled.counts, sweep.unlabelled.counts])
        self.bins: Ints = bins.take(order)
        self._running = np.concatenate([[0], counts.take(order).cumsum()])
        self.events = int(self._running[-1])

    def up_to(self, bins: Ints) -> Ints:
        """The number of events in each of these bins and below."""
        return self._running.take(self.bins.searchsorted(bins, "right"))

    def quantile_bins(self, buckets: int) -> Ints:
        """Bucket bounds that also set apart each score common enough to fill a bucket alone."""
        found = self.bins.take(self._running[1:].searchsorted(np.arange(1, buckets) * self.events / buckets))
        common = self.up_to(found) - self.up_to(found - 1) > self.events / buckets
        return np.unique(np.concatenate([found, found[common] - 1]))


class Reference:
    """It keeps neither the sweep nor its histogram alive."""

    def __init__(self, sweep: Sweep) -> None:
        self.scores = Scores(sweep)
        self.calibration = _calibration(sweep) if sweep.pairs > 0 else None

    @cached_property
    def buckets(self) -> Ints:
        """The highest bin of each."""
        return np.append(self.scores.quantile_bins(_PSI_BUCKETS), grid.BINS)


def _calibration(s: Sweep) -> tuple[Floats, Floats]:
    """Scores, ascending, and the share of positives at each: an isotonic fit, joined by straight lines."""
    # Start from buckets of equal weight, and from buckets with equally many of each class,
    # so that both a rare class and a long tail are followed closely.
    marks = [total.searchsorted(np.linspace(0, total[-1], 101)) for total in (s.flagged, s.tp, s.fp)]
    ranks = np.unique(np.concatenate(marks))
    positions = running_sum(s.bins * s.weight_in_bin)
    pools: list[tuple[float, float, float]] = []
    for weight, positives, position in np.diff([s.flagged[ranks], s.tp[ranks], positions[ranks]]).T.tolist():
        # Going down the scores, pool neighbours until the share of positives falls.
        while pools and positives * pools[-1][0] >= pools[-1][1] * weight:
            above = pools.pop()
            weight, positives, position = weight + above[0], positives + above[1], position + above[2]
        pools.append((weight, positives, position))
    weight, positives, position = np.array(pools[::-1]).T
    return position / weight, positives / weight


class Drift:
    """A window's scores against the reference. Without events on both sides, all is undefined."""

    def __init__(self, sweep: Sweep, reference: Reference) -> None:
        self._sweep, self._reference = sweep, reference
        self._now, self._then = Scores(sweep), reference.scores
        self._defined = self._now.events > 0 and self._then.events > 0

    @property
    def events(self) -> int:
        return self._now.events

    @property
    def psi(self) -> float:
        if not self._defined:
            return nan
        bounds = self._reference.buckets
        counts = np.diff([self._now.up_to(bounds), self._then.up_to(bounds)], prepend=0)
        # Half an event in each bucket keeps an empty one finite.
        padded = counts[:, counts.any(axis=0)].astype(float) + 0.5
        now, then = padded / padded.sum(axis=1, keepdims=True)
        return float((now - then) @ np.log(now / then))

    @property
    def ks(self) -> float:
        if not self._defined:
            return nan
        # The largest gap is at one of the window's own bins, or just below one.
        bins = np.concatenate([self._now.bins, self._now.bins - 1])
        now, then = (scores.up_to(bins) / scores.events for scores in (self._now, self._then))
        return float(np.abs(now - then).max())

    @cached_property
    def estimate(self) -> Ranking:
        """The ranking to expect if each score still means what it meant in the reference.

        Labels that have come are not used: the early ones are seldom a fair sample.
        """
        s, calibration = self._sweep, self._reference.calibration
        if calibration is None or not self._defined:
            return Ranking(s.bins[:0], np.zeros(1), np.zeros(1), s.goals)
        bins, at = np.unique(np.concatenate([s.labelled.keys >> 1, s.unlabelled_bins]), return_inverse=True)
        mass = np.bincount(at, np.concatenate([s.labelled.mass, s.unlabelled.mass]))
        positive = mass * np.interp(bins, *calibration)
        tp, fp = (running_sum(part[::-1]) for part in (positive, mass - positive))
        return Ranking(bins[::-1], tp, fp, s.goals)
