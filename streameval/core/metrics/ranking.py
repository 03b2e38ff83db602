"""How well scores order positives above negatives over all thresholds, and which thresholds are worth operating at."""

import sys
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Floats, plain
from streameval.core.histogram import grid
from streameval.core.metrics import rates
from streameval.core.metrics.rates import only_if, ratio
from streameval.core.metrics.sweep import Ranking, shared


def average_precision(s: Ranking) -> Any:
    """A step function, as in scikit-learn: no line is drawn to a precision that no threshold reaches."""
    precisions = s.tp[1:] / np.maximum(s.flagged[1:], sys.float_info.min)
    return plain(np.minimum(ratio(s.dot(s.positives_in_bin, precisions), s.positive_weight), 1.0))


def ks(s: Ranking) -> Any:
    gaps = s.tp * ratio(s.negative_weight, s.positive_weight)
    gaps -= s.fp
    return plain(ratio(np.abs(gaps, out=gaps).max(axis=0), s.negative_weight))


def gains_area_ratio(s: Ranking) -> Any:
    base_rate = ratio(s.positive_weight, s.weight)
    return (base_rate / 2 + (1 - base_rate) * s.roc_auc) / (1 - base_rate / 2)


class Point(NamedTuple):
    """An operating point. Its threshold is an edge of the grid; of equally good ones, the highest."""

    value: Any
    threshold: Any


def _point(s: Ranking, values: Floats, rank: Any, defined: Any) -> Point:
    # To flag nothing, a threshold must lie just above the highest occupied bin.
    threshold = np.where(rank > 0, s.pick(s.thresholds, rank), grid.EDGES[s.highest_bin + 1])
    return Point(only_if(defined, s.pick(values, rank)), only_if(defined, threshold))


@shared
def best_f1(s: Ranking) -> Point:
    values = rates.f1(s.everywhere)
    return _point(s, values, values.argmax(axis=0), s.positive_weight > 0)


@shared
def lowest_cost(s: Ranking) -> Point:
    values = rates.cost(s.everywhere)
    return _point(s, values, values.argmin(axis=0), s.weight > 0)


@shared
def recall_at_fpr(s: Ranking) -> Point:
    allowed = rates.false_positive_rate(s.everywhere) <= s.goals.max_fpr
    return _point(s, rates.recall(s.everywhere), (s.tp * allowed).argmax(axis=0), s.pairs > 0)


@shared
def recall_at_precision(s: Ranking) -> Point:
    """Where no threshold is precise enough, the recall is 0."""
    rank = (s.tp * (rates.precision(s.everywhere) >= s.goals.min_precision)).argmax(axis=0)
    recall, threshold = _point(s, rates.recall(s.everywhere), rank, s.positive_weight > 0)
    return Point(recall, only_if(rank > 0, threshold))


@shared
def precision_at_top(s: Ranking) -> Point:
    """Events tied at the boundary count in proportion, as if drawn at random."""
    wanted = s.goals.top_share * s.weight
    threshold = s.pick(s.thresholds, s.rank_reaching(s.flagged, wanted))
    return Point(ratio(plain(s.each(np.interp, wanted, s.flagged, s.tp)), wanted), only_if(s.weight > 0, threshold))
