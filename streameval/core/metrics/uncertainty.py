"""How far a result may lie from the truth: by chance, which depends on the weights, and by binning."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.batch import NEGATIVE, POSITIVE
from streameval.core.histogram import grid
from streameval.core.histogram.keys import SCORE, SQUARED_WEIGHT, WEIGHTED_EVENTS
from streameval.core.metrics.rates import ratio
from streameval.core.metrics.sweep import Sweep, shared

Z_95 = 1.959963984540054

_SUM_PRECISION = 1e-11  # Relative; what rounding can do to the stored sum of scores.
_TINY = 1e-200  # Keeps a division by a weight of 0 finite.


def margin(stderr: float, error_bound: float) -> float:
    """Half the width of a 95% interval."""
    return Z_95 * stderr + error_bound


@shared
def auc_error_bound(s: Sweep) -> float:
    """Only the pairs that share a bin can be misjudged, each by a half, and not even those if they truly tie."""
    return float(ratio(float(untied_positives(s) @ s.negatives_in_bin), 2 * s.pairs))


def untied_positives(s: Sweep) -> Floats:
    """Their weight in each bin, but 0 in a bin that is known to hold only one score."""
    positives = s.positives_in_bin
    if len(s.bins) and s.bins.item(0) >= grid.ONE_BIN:
        positives = np.where(s.bins == grid.ONE_BIN, 0, positives)
    if s.pairs > 0 and not s.overdrawn[0] and s.bins.item(0) < grid.BINS - 1 and s.bins.item(-1) > 0:
        # No score is under its bin's edge. So if the scores add up to what the edges do, each is on its edge, as
        # ratings and rounded scores are. That shows nothing of a bin so narrow that rounding could hide its spread.
        edges, weights = s.edges, s.weight_in_bin
        on_edges = float(edges @ weights)
        rounding = _SUM_PRECISION * (on_edges if edges.item(-1) >= 0 else float(np.abs(edges) @ weights))
        if abs(s.sums[SCORE] - on_edges) <= rounding:
            positives = np.where((grid.EDGES.take(s.bins + 1) - edges) * weights > 100 * rounding, 0, positives)
    return positives


def effective_size(s: Sweep, class_: int) -> float:
    """How many events of equal weight would be as informative as this class's (Kish)."""
    if not s.weighted:
        return s.positives if class_ == POSITIVE else s.negatives
    return _spread(s, class_).effective_size


@shared
def auc_stderr(s: Sweep) -> float:
    """DeLong: the variance, within each class, of the share of the other class that an event outranks."""
    if not s.pairs > 0:
        return nan
    return sqrt(sum(_variance_of_mean(s, class_, np.square(placements(s, class_))) for class_ in (POSITIVE, NEGATIVE)))


def placements(s: Sweep, class_: int) -> Floats:
    """By bin, the share of the other class that an event is rightly ranked against, less the AUC."""
    others = s.fp if class_ == POSITIVE else s.tp
    found = others[1:] + others[:-1]
    found *= (-0.5 if class_ == POSITIVE else 0.5) / others.item(-1)
    found += (class_ == POSITIVE) - s.roc_auc
    return found


def auc_variances(s: Sweep, class_: int) -> Floats:
    """What this class's events in each bin add to the square of `auc_stderr`, where that is defined."""
    influence, divisor = _influence(s, class_)
    variances: Floats = influence * np.square(placements(s, class_)) / divisor
    return variances


def recall_stderr(s: Sweep, threshold: float) -> float:
    """Heavy events on the rarer side of the threshold widen it more than the effective size would say."""
    if not s.positive_weight > 0:
        return nan
    tp = s.at(threshold).tp
    recall = min(tp / s.positive_weight, 1)
    if not s.weighted:
        return sqrt(ratio(recall * (1 - recall), s.positives - 1))
    rank = s.rank_of(threshold)
    deviations = np.full(len(s.bins), recall**2)
    deviations[:rank] = (1 - recall) ** 2
    if rank and (missed := s.tp[rank] - tp) > 0:  # The threshold divides the last flagged bin.
        deviations[rank - 1] += (recall**2 - (1 - recall) ** 2) * missed / max(s.positives_in_bin[rank - 1], missed)
    # No share varies by more than a half, but the estimate can, where a divided bin holds nearly all the weight.
    return min(sqrt(_variance_of_mean(s, POSITIVE, deviations)), 0.5)


def _variance_of_mean(s: Sweep, class_: int, squared_deviations: Floats) -> float:
    """Of a mean over one class, given each bin's squared deviation from it."""
    if not effective_size(s, class_) > 1 + 1e-9:
        return nan
    influence, divisor = _influence(s, class_)
    return max(float(influence @ squared_deviations), 0) / divisor


def _influence(s: Sweep, class_: int) -> tuple[Floats, float]:
    """As `Spread.influence`, but over a divisor."""
    if s.weighted:
        return _spread(s, class_).influence, 1
    size = effective_size(s, class_)
    return s.positives_in_bin if class_ == POSITIVE else s.negatives_in_bin, size * (size - 1)


class Spread(NamedTuple):
    """What unequal weights do to the precision of a mean over one class."""

    effective_size: float
    influence: Floats  # By bin. Its product with the bins' squared deviations from a mean is that mean's variance.


@shared
def _spread(s: Sweep, class_: int) -> Spread:
    """The variance is the jackknife's: leaving out an event moves a mean by w · deviation / (total − w).

    That depends on the squared weights in each bin, of which only the class's total is stored.
    """
    weights, events = s.mass_of[class_], s.positives if class_ == POSITIVE else s.negatives
    if not (total := float(weights.sum())) > 0:
        return Spread(nan, weights)
    unweighted = events - s.sums[WEIGHTED_EVENTS + class_]  # Each of these weighs 1.
    squared_total = s.sums[SQUARED_WEIGHT + class_] + unweighted
    # A bin's Σ w² is least if its weights are equal. The rest of the total comes from unequal weights within bins,
    # and is shared out as if they varied by the same proportion in each.
    means = weights / s.labelled.counts.take(s.cell_of[class_])
    squares = means * weights
    least = float(squares.sum())
    # Heavy events that were taken back leave rounding error in the stored total, so keep it to what is possible.
    if rest := max(min(squared_total, float(weights @ weights)) - least, 0):
        room = squares - np.square(means, out=means)
        if (all_room := float(room.sum())) > 0:
            room *= rest / all_room
            squares += room
    typical = np.minimum(squares / (weights + _TINY), weights)  # The weight of one event of the bin.
    squares /= np.square(total - typical) + _TINY
    squares *= (events - 1) / events
    return Spread(total**2 / (least + rest), squares)
