"""Curves and tables read off a sweep, as columns of equal length. Only the fixed curves take many series at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.metrics import calibration, rates
from streameval.core.metrics.rates import ratio
from streameval.core.metrics.sweep import Sweep

Columns = dict[str, Floats]


def every_threshold(s: Sweep, most: int | None = None) -> Columns:
    """The confusion matrix and its rates at each occupied bin, highest first, or at `most` well-spread ones.

    ROC is recall over false_positive_rate; precision-recall is precision over recall; gains and lift are
    recall and lift over flagged_share; the lift chart in counts is tp over flagged_share.
    """
    ranks = np.arange(len(s.tp)) if most is None else spread_ranks(s, most)
    c = s.matrix(s.tp[ranks], s.fp[ranks])
    measures = (rates.recall, rates.false_positive_rate, rates.precision, rates.flagged_share, rates.lift)
    return {
        "threshold": s.thresholds[ranks],
        "tp": c.tp,
        "fp": c.fp,
        "tn": c.tn,
        "fn": c.fn,
        **{measure.__name__: measure(c) for measure in (*measures, rates.f1, rates.cost)},
    }


def spread_ranks(s: Sweep, most: int) -> Ints:
    """Ranks at even distances along the ROC curve, so that a rare class keeps its detail."""
    if len(s.tp) <= most:
        return np.arange(len(s.tp))
    along = np.nan_to_num(ratio(s.tp, s.positive_weight)) + np.nan_to_num(ratio(s.fp, s.negative_weight))
    return np.union1d(along.searchsorted(np.linspace(0, along[-1], most - 1)), [len(s.bins)])


def gains_table(s: Sweep, buckets: int = 10) -> Columns:
    """Equal shares of the labelled events, highest scores first. Ties at a bound are shared in proportion."""
    shares = np.arange(buckets + 1) / buckets
    flagged = shares * s.weight
    tp = np.interp(flagged, s.flagged, s.tp)
    within = s.matrix(np.diff(tp), np.diff(flagged - tp))
    so_far = s.matrix(tp[1:], (flagged - tp)[1:])
    return {
        "flagged_share": shares[1:],
        "threshold": s.thresholds.take(s.flagged.searchsorted(flagged[1:]), mode="clip"),
        "events": np.diff(flagged),
        "positives": within.tp,
        "response_rate": rates.precision(within),
        "lift": rates.lift(within),
        "cumulative_precision": rates.precision(so_far),
        "cumulative_recall": rates.recall(so_far),
        "cumulative_lift": rates.lift(so_far),
    }


class FixedCurve(NamedTuple):
    """A curve at fixed points, so that its gauges keep their labels however the scores move."""

    name: str
    help: str
    label: str
    points: Floats
    compute: Callable[[Sweep, Floats], Floats]


def _recall_over(s: Sweep, axis: Floats, points: Floats) -> Floats:
    tp = s.each(np.interp, np.multiply.outer(points, axis[-1]), axis, s.tp)
    recall: Floats = ratio(tp, s.positive_weight * (axis[-1] > 0))
    return recall


def _precision_at_recall(s: Sweep, points: Floats) -> Floats:
    ranks = s.rank_reaching(s.tp, np.multiply.outer(points, s.positive_weight))
    precision: Floats = ratio(s.pick(s.tp, ranks), s.pick(s.flagged, ranks))
    return precision


_SHARES = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1])
_TENTHS = np.arange(1.0, 11)

FIXED_CURVES = (
    FixedCurve("roc_curve", "Recall at a false-positive rate", "fpr", _SHARES, lambda s, x: _recall_over(s, s.fp, x)),
    FixedCurve(
        "gains_curve",
        "Recall when a share of the events is flagged",
        "flagged_share",
        _SHARES,
        lambda s, x: _recall_over(s, s.flagged, x),
    ),
    FixedCurve("pr_curve", "Precision where a recall is first reached", "recall", _TENTHS / 10, _precision_at_recall),
    FixedCurve(
        "calibration_predicted",
        "Mean score in each tenth of the events, lowest scores first",
        "decile",
        _TENTHS,
        lambda s, _: calibration.equal_weight(s).predicted,
    ),
    FixedCurve(
        "calibration_observed",
        "Share of positives in each tenth of the events, lowest scores first",
        "decile",
        _TENTHS,
        lambda s, _: calibration.equal_weight(s).observed,
    ),
)
