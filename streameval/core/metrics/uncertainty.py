"""How far a result may lie from the truth: by chance, which depends on the weights, and by binning."""

from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Floats, plain
from streameval.core.batch import NEGATIVE, POSITIVE
from streameval.core.histogram import grid
from streameval.core.histogram.keys import SCORE, SQUARED_WEIGHT, WEIGHTED_EVENTS
from streameval.core.metrics.rates import only_if, ratio
from streameval.core.metrics.sweep import Sweep, shared

Z_95 = 1.959963984540054

_SUM_PRECISION = 1e-11  # Relative; what rounding can do to the stored sum of scores.
_TINY = 1e-200  # Keeps a division by a weight of 0 finite.


def margin(stderr: float, error_bound: float) -> float:
    """Half the width of a 95% interval."""
    return Z_95 * stderr + error_bound


@shared
def auc_error_bound(s: Sweep) -> Any:
    """Only the pairs that share a bin can be misjudged, each by a half, and not even those if they truly tie."""
    return ratio(s.dot(untied_positives(s), s.negatives_in_bin), 2 * s.pairs)


@shared
@np.errstate(invalid="ignore")  # The outermost bins have infinite edges.
def untied_positives(s: Sweep) -> Floats:
    """Their weight in each bin, but 0 in a bin that is known to hold only one score."""
    positives = s.positives_in_bin
    if s.highest_bin.max() >= grid.ONE_BIN:
        positives = positives * (s.bins != grid.ONE_BIN)
    # No score is under its bin's edge. So if the scores add up to what the edges do, each is on its edge, as
    # ratings and rounded scores are. That shows nothing of a bin so narrow that rounding could hide its spread.
    edges, weights = s.edges, s.weight_in_bin
    on_edges = s.dot(edges, weights)
    rounding = _SUM_PRECISION * (on_edges if s.lowest_bin.min() >= grid.ZERO_BIN else s.dot(np.abs(edges), weights))
    known = ~s.overdrawn[0] & (s.highest_bin < grid.BINS - 1) & (s.lowest_bin > 0)
    if (rounded := known & (abs(s.sums[SCORE] - on_edges) <= rounding) & (s.pairs > 0)).any():
        positives = positives * ~(rounded & ((grid.EDGES[s.bins + 1] - edges) * weights > 100 * rounding))
    return positives


def effective_size(s: Sweep, class_: int) -> Any:
    """How many events of equal weight would be as informative as this class's (Kish)."""
    if not s.weighted:
        return s.positives if class_ == POSITIVE else s.negatives
    return _spread(s, class_).effective_size


@shared
def auc_stderr(s: Sweep) -> Any:
    """DeLong: the variance, within each class, of the share of the other class that an event outranks."""
    variances = (_variance_of_mean(s, class_, placements(s, class_) ** 2) for class_ in (POSITIVE, NEGATIVE))
    return plain(np.sqrt(sum(variances)))


def placements(s: Sweep, class_: int) -> Floats:
    """By bin, the share of the other class that an event is rightly ranked against, less the AUC."""
    others = s.fp if class_ == POSITIVE else s.tp
    found = others[1:] + others[:-1]
    found *= ratio(-0.5 if class_ == POSITIVE else 0.5, others[-1])
    found += (class_ == POSITIVE) - s.roc_auc
    return found


def auc_variances(s: Sweep, class_: int) -> Floats:
    """What this class's events in each bin add to the square of `auc_stderr`, where that is defined."""
    influence, divisor = _influence(s, class_)
    variances: Floats = ratio(influence * np.square(placements(s, class_)), divisor)
    return variances


def recall_stderr(s: Sweep, threshold: float) -> Any:
    """Heavy events on the rarer side of the threshold widen it more than the effective size would say."""
    tp = s.at(threshold).tp
    recall = np.minimum(ratio(tp, s.positive_weight), 1)
    if not s.weighted:
        return plain(np.sqrt(ratio(recall * (1 - recall), s.positives - 1)))
    # The share of each bin's positives that is missed. The threshold may divide its own bin.
    own, missed = grid.bin_of(threshold), s.at_edge(threshold).tp - tp
    shares = (s.bins < own) + (s.bins == own) * missed / np.maximum(s.positives_in_bin, missed + _TINY)
    variance = _variance_of_mean(s, POSITIVE, shares * recall**2 + (1 - shares) * (1 - recall) ** 2)
    # No share varies by more than a half, but the estimate can, where a divided bin holds nearly all the weight.
    return plain(np.minimum(np.sqrt(variance), 0.5))


def _variance_of_mean(s: Sweep, class_: int, squared_deviations: Floats) -> Any:
    """Of a mean over one class, given each bin's squared deviation from it."""
    influence, divisor = _influence(s, class_)
    variance = ratio(np.maximum(s.dot(influence, squared_deviations), 0), divisor)
    return only_if(effective_size(s, class_) > 1 + 1e-9, variance)


def _influence(s: Sweep, class_: int) -> tuple[Floats, Any]:
    """As `Spread.influence`, but over a divisor."""
    if s.weighted:
        return _spread(s, class_).influence, 1
    size = effective_size(s, class_)
    return s.positives_in_bin if class_ == POSITIVE else s.negatives_in_bin, size * (size - 1.0)


class Spread(NamedTuple):
    """What unequal weights do to the precision of a mean over one class."""

    effective_size: Any
    influence: Floats  # By bin. Its product with the bins' squared deviations from a mean is that mean's variance.


@shared
def _spread(s: Sweep, class_: int) -> Spread:
    """The variance is the jackknife's: leaving out an event moves a mean by w · deviation / (total − w).

    That depends on the squared weights in each bin, of which only the class's total is stored.
    """
    weights, events = s.mass_of[class_], s.positives if class_ == POSITIVE else s.negatives
    total = s.dot(weights, 1)
    unweighted = events - s.sums[WEIGHTED_EVENTS + class_]  # Each of these weighs 1.
    squared_total = s.sums[SQUARED_WEIGHT + class_] + unweighted
    # A bin's Σ w² is least if its weights are equal. The rest of the total comes from unequal weights within bins,
    # and is shared out as if they varied by the same proportion in each.
    means = weights / np.maximum(s.counts_of[class_], 1)
    squares = means * weights
    least = s.dot(squares, 1)
    # Heavy events that were taken back leave rounding error in the stored total, so keep it to what is possible.
    rest = np.maximum(np.minimum(squared_total, s.dot(weights, weights)) - least, 0)
    room = squares - np.square(means, out=means)
    room *= np.nan_to_num(ratio(rest, s.dot(room, 1)))
    squares += room
    typical = np.minimum(squares / (weights + _TINY), weights)  # The weight of one event of the bin.
    squares /= np.square(total - typical) + _TINY
    squares *= ratio(events - 1, events)
    return Spread(plain(ratio(total**2, least + rest)), squares)
