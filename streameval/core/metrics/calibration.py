"""Whether scores are right as probabilities. All of it is undefined once a score lies outside [0, 1]."""

from math import log, nan
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.histogram import grid
from streameval.core.histogram.keys import LOG_LOSS, SCORE, UNLABELLED_SCORE
from streameval.core.metrics.rates import ratio
from streameval.core.metrics.sweep import Sweep, shared


class Reliability(NamedTuple):
    """Buckets of labelled events, from low scores to high. An empty bucket has undefined rates."""

    weight: Floats
    predicted: Floats
    observed: Floats


def mean_of(s: Sweep, which: int, per: float | None = None) -> float:
    """One of the exact sums over labelled events, divided by their weight or by `per`."""
    total = max(s.sums[which], 0)
    return (
        float(ratio(total, s.weight if per is None else per)) if s.holds_probabilities and not s.overdrawn[0] else nan
    )


def mean_score(s: Sweep) -> float:
    """Over all three classes. Scores need not be probabilities, but must lie inside the grid."""
    if any(s.overdrawn) or s.bin_range[0] == 0 or s.bin_range[1] == grid.BINS - 1:
        return nan
    unlabelled = float(s.unlabelled.mass.sum()) if s.unlabelled_events else 0
    return float(ratio(s.sums[SCORE] + s.sums[UNLABELLED_SCORE], s.weight + unlabelled))


def normalised_entropy(s: Sweep) -> float:
    if not s.pairs > 0:
        return nan
    shares = (s.positive_weight / s.weight, s.negative_weight / s.weight)
    return float(ratio(mean_of(s, LOG_LOSS), -sum(share * log(share) for share in shares)))


def equal_width(s: Sweep, buckets: int = 10) -> Reliability:
    return _reliability(s, s.rank_of(np.arange(buckets - 1, 0, -1) / buckets))


@shared
def equal_weight(s: Sweep, buckets: int = 10) -> Reliability:
    """The better picture of skewed scores, nearly all of which share one equal-width bucket."""
    return _reliability(s, s.flagged.searchsorted(np.arange(1, buckets) / buckets * s.weight))


def _reliability(s: Sweep, ranks: Ints) -> Reliability:
    bounds = np.concatenate([[0], ranks, [len(s.bins)]])[::-1]

    def in_buckets(running: Floats) -> Floats:
        at_bounds = running.take(bounds)
        return at_bounds[:-1] - at_bounds[1:]

    weight = in_buckets(s.flagged)
    if not s.holds_probabilities:
        return Reliability(weight, weight * nan, weight * nan)
    scores = np.zeros(len(s.flagged))
    (s.edges * s.weight_in_bin).cumsum(out=scores[1:])
    return Reliability(weight, ratio(in_buckets(scores), weight), ratio(in_buckets(s.tp), weight))


def expected_error(s: Sweep) -> float:
    if not s.holds_probabilities:
        return nan
    weight, predicted, observed = equal_width(s)
    return float(ratio(float(np.nansum(weight * np.abs(predicted - observed))), s.weight))
