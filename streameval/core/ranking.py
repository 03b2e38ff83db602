"""How well scores order positives above negatives, over all thresholds."""

import sys
from math import nan, sqrt

import numpy as np

from streameval.core import slots
from streameval.core.sweep import Ranking, Sweep, ratio


def auc_error_bound(s: Ranking) -> float:
    """Only the pairs that share a bin can be misjudged, each by a half."""
    return float(ratio(float(s.positives_in_bin @ s.negatives_in_bin), 2 * s.pairs))


def effective_sizes(s: Sweep) -> tuple[float, float]:
    """Of positives and of negatives: how many events of equal weight would be as informative (Kish)."""
    if not s.weighted:
        return s.positives, s.negatives

    def size(class_: int, events: int, weight: float) -> float:
        unweighted = events - s.sums[slots.WEIGHTED_EVENTS + class_]  # Each of these weighs 1.
        return float(ratio(weight**2, s.sums[slots.SQUARED_WEIGHT + class_] + unweighted))

    return size(slots.POSITIVE, s.positives, s.positive_weight), size(slots.NEGATIVE, s.negatives, s.negative_weight)


def auc_stderr(s: Sweep) -> float:
    """DeLong: the variance, within each class, of the share of the other class that an event outranks."""
    positives, negatives = effective_sizes(s)
    if not (s.pairs > 0 and min(positives, negatives) > 1 + 1e-9):
        return nan
    variance = 0.0
    for own, own_weight, size, others, mean in (
        (s.positives_in_bin, s.positive_weight, positives, s.fp, 1 - s.roc_auc),
        (s.negatives_in_bin, s.negative_weight, negatives, s.tp, s.roc_auc),
    ):
        scale = 2 * float(others[-1])
        deviations = others[1:] + others[:-1]
        deviations -= mean * scale
        deviations *= deviations
        variance += float(own @ deviations) / scale**2 / own_weight / (size - 1)
    return sqrt(max(variance, 0))


def average_precision(s: Ranking) -> float:
    """A step function, as in scikit-learn: no line is drawn to a precision that no threshold reaches."""
    precisions = s.tp[1:] / np.maximum(s.flagged[1:], sys.float_info.min)
    return float(min(ratio(float(s.positives_in_bin @ precisions), s.positive_weight), 1.0))


def ks(s: Ranking) -> float:
    if not s.pairs > 0:
        return nan
    gaps = s.tp * (s.negative_weight / s.positive_weight)
    gaps -= s.fp
    return float(max(gaps.max(), -gaps.min())) / s.negative_weight


def gains_area_ratio(s: Ranking) -> float:
    base_rate = ratio(s.positive_weight, s.weight)
    return float((base_rate / 2 + (1 - base_rate) * s.roc_auc) / (1 - base_rate / 2))
