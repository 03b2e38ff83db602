"""How well scores order positives above negatives, over all thresholds."""

import sys
from math import nan

import numpy as np

from streameval.core.metrics.sweep import Ranking, ratio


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
