"""Thresholds worth operating at. Each is an edge of the grid; of equally good ones, the highest."""

from math import nan
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.histogram import grid
from streameval.core.metrics import rates
from streameval.core.metrics.sweep import Ranking, ratio


class Point(NamedTuple):
    value: float = nan
    threshold: float = nan


def _point(s: Ranking, values: Floats, rank: int) -> Point:
    # To flag nothing, a threshold must lie just above the highest occupied bin.
    return Point(float(values[rank]), float(s.thresholds[rank] if rank else grid.EDGES[s.bins[0] + 1]))


def best_f1(s: Ranking) -> Point:
    if not s.positive_weight > 0:
        return Point()
    values = rates.f1(s.everywhere)
    return _point(s, values, int(values.argmax()))


def lowest_cost(s: Ranking) -> Point:
    if not s.weight > 0:
        return Point()
    values = rates.cost(s.everywhere)
    return _point(s, values, int(values.argmin()))


def recall_at_fpr(s: Ranking) -> Point:
    if not s.pairs > 0:
        return Point()
    allowed = rates.false_positive_rate(s.everywhere) <= s.goals.max_fpr
    return _point(s, rates.recall(s.everywhere), int((s.tp * allowed).argmax()))


def recall_at_precision(s: Ranking) -> Point:
    if not s.positive_weight > 0:
        return Point()
    rank = int((s.tp * (rates.precision(s.everywhere) >= s.goals.min_precision)).argmax())
    return _point(s, rates.recall(s.everywhere), rank) if rank else Point(0.0)


def precision_at_top(s: Ranking) -> Point:
    """Events tied at the boundary count in proportion, as if drawn at random."""
    if not s.weight > 0:
        return Point()
    wanted = s.goals.top_share * s.weight
    rank = min(int(s.flagged.searchsorted(wanted)), len(s.bins))
    return Point(ratio(float(np.interp(wanted, s.flagged, s.tp)), wanted), float(s.thresholds[rank]))
