"""How well scores order positives above negatives over all thresholds, and which thresholds are worth operating at."""

import sys
from math import nan
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.histogram import grid
from streameval.core.metrics import rates
from streameval.core.metrics.rates import ratio
from streameval.core.metrics.sweep import Ranking, shared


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


class Point(NamedTuple):
    """An operating point. Its threshold is an edge of the grid; of equally good ones, the highest."""

    value: float = nan
    threshold: float = nan


def _point(s: Ranking, values: Floats, rank: int) -> Point:
    # To flag nothing, a threshold must lie just above the highest occupied bin.
    return Point(float(values[rank]), float(s.thresholds[rank] if rank else grid.EDGES[s.bins[0] + 1]))


@shared
def best_f1(s: Ranking) -> Point:
    if not s.positive_weight > 0:
        return Point()
    values = rates.f1(s.everywhere)
    return _point(s, values, int(values.argmax()))


@shared
def lowest_cost(s: Ranking) -> Point:
    if not s.weight > 0:
        return Point()
    values = rates.cost(s.everywhere)
    return _point(s, values, int(values.argmin()))


@shared
def recall_at_fpr(s: Ranking) -> Point:
    if not s.pairs > 0:
        return Point()
    allowed = rates.false_positive_rate(s.everywhere) <= s.goals.max_fpr
    return _point(s, rates.recall(s.everywhere), int((s.tp * allowed).argmax()))


@shared
def recall_at_precision(s: Ranking) -> Point:
    if not s.positive_weight > 0:
        return Point()
    rank = int((s.tp * (rates.precision(s.everywhere) >= s.goals.min_precision)).argmax())
    return _point(s, rates.recall(s.everywhere), rank) if rank else Point(0.0)


@shared
def precision_at_top(s: Ranking) -> Point:
    """Events tied at the boundary count in proportion, as if drawn at random."""
    if not s.weight > 0:
        return Point()
    wanted = s.goals.top_share * s.weight
    rank = min(int(s.flagged.searchsorted(wanted)), len(s.bins))
    return Point(ratio(float(np.interp(wanted, s.flagged, s.tp)), wanted), float(s.thresholds[rank]))
