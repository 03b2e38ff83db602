"""Whether scores are right as probabilities. All of it is undefined once a score lies outside [0, 1]."""

from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints, plain
from streameval.core.histogram import grid
from streameval.core.histogram.keys import LOG_LOSS, SCORE, UNLABELLED_SCORE
from streameval.core.metrics.rates import only_if, ratio
from streameval.core.metrics.sweep import Sweep, running_sum, shared


class Reliability(NamedTuple):
    """Buckets of labelled events, from low scores to high. An empty bucket has undefined rates."""

    weight: Floats
    predicted: Floats
    observed: Floats


def mean_of(s: Sweep, which: int, per: Any = None) -> Any:
    """One of the exact sums over labelled events, divided by their weight or by `per`."""
    mean = ratio(np.maximum(s.sums[which], 0), s.weight if per is None else per)
    return only_if(s.holds_probabilities & ~s.overdrawn[0], mean)


def mean_score(s: Sweep) -> Any:
    """Over all three classes. Scores need not be probabilities, but must lie inside the grid."""
    lowest, highest = s.bin_range
    mean = ratio(s.sums[SCORE] + s.sums[UNLABELLED_SCORE], s.weight + s.unlabelled_weight)
    return only_if(~(s.overdrawn[0] | s.overdrawn[1]) & (lowest > 0) & (highest < grid.BINS - 1), mean)


def normalised_entropy(s: Sweep) -> Any:
    shares = only_if(s.pairs > 0, ratio(np.array([s.positive_weight, s.negative_weight]), s.weight))
    return plain(ratio(mean_of(s, LOG_LOSS), -(shares * np.log(shares)).sum(axis=0)))


def equal_width(s: Sweep, buckets: int = 10) -> Reliability:
    return _reliability(s, s.rank_of(np.arange(buckets - 1, 0, -1) / buckets))


@shared
def equal_weight(s: Sweep, buckets: int = 10) -> Reliability:
    """The better picture of skewed scores, nearly all of which share one equal-width bucket."""
    return _reliability(s, s.rank_reaching(s.flagged, np.multiply.outer(np.arange(1, buckets) / buckets, s.weight)))


def _reliability(s: Sweep, ranks: Ints) -> Reliability:
    bounds = np.insert(ranks, [0, len(ranks)], 0, axis=0)[::-1]
    bounds[0] = len(s.bins)

    def in_buckets(running: Floats) -> Floats:
        at_bounds: Floats = s.pick(running, bounds)
        return at_bounds[:-1] - at_bounds[1:]

    weight = in_buckets(s.flagged)
    scores = running_sum(s.edges.clip(0, 1) * s.weight_in_bin)
    rates = (only_if(s.holds_probabilities, ratio(in_buckets(running), weight)) for running in (scores, s.tp))
    return Reliability(weight, *rates)


def expected_error(s: Sweep) -> Any:
    weight, predicted, observed = equal_width(s)
    gaps = np.nan_to_num(weight * np.abs(predicted - observed))
    return only_if(s.holds_probabilities, ratio(sum(gaps), s.weight))
