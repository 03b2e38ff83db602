"""The charts of one series in one window. The slider rests only on `stops`, whose counts are all exact."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.config.settings import FieldMapping
from streameval.core.arrays import Floats, Ints
from streameval.core.histogram import grid
from streameval.core.metrics import calibration, curves, ranking
from streameval.core.metrics import table as metrics
from streameval.core.metrics.drift import Drift, Reference
from streameval.core.metrics.rates import Confusion, Goals, precision, recall
from streameval.core.metrics.rows import CONFUSION_COUNTS, Row, negated
from streameval.core.metrics.sweep import Ranking, Sweep
from streameval.core.metrics.tidying import tidy
from streameval.core.windows.panes import View
from streameval.outputs import doubts
from streameval.outputs.page.axis import Population, histogram

FINE, COARSE = 300, 40  # Points along a curve.

_HUNDREDTHS = np.arange(101) / 100
# A fine curve has stops at the operating points of these, in case a user edits a goal.
_GOALS = {
    "max_fpr": [0, 0.0001, 0.0005, 0.001, 0.002, 0.005, *(n / 100 for n in (*range(1, 11), 15, 20, 25, 30))],
    "min_precision": [n / 100 for n in (*range(5, 100, 5), 96, 97, 98, 99, 100)],
}


def detail(
    row: Row,
    view: View,
    past: Sweep | None,
    goals: Goals,
    points: int,
    wanted: Sequence[float],
    mapping: FieldMapping,
) -> dict[str, Any]:
    """With about `points` stops along the curves, and one at the grid edge at or below each `wanted` score."""
    s = Sweep(view.histograms[row.series], goals)
    axis, bars = histogram(
        {
            "positives": Population(s.bins, s.positives_in_bin),
            "negatives": Population(s.bins, s.negatives_in_bin),
            "unlabelled": Population(s.unlabelled_bins, s.unlabelled.mass),
        }
    )
    values, thresholds = row.values, row.thresholds
    if goals.positive_when_low:  # The page works on the scores as they were counted, and negates what it writes.
        values, thresholds = negated(values) | {"mean_score": values["mean_score"]}, list(map(negated, thresholds))
    configured = [at["threshold"] for at in thresholds]
    operating = [value for name, value in values.items() if name.endswith("_threshold") and value is not None]
    ranks = np.union1d(curves.spread_ranks(s, points), _hull(s))[1:]
    ends = grid.EDGES[[s.bin_range[0], s.bin_range[1] + 1]]
    asked = grid.EDGES[grid.bins_of(np.array([w for w in wanted if w not in configured], float))]
    exact_goals = {name: [getattr(goals, name), *(each if points > COARSE else ())] for name, each in _GOALS.items()}
    operating += _meeting(s, exact_goals)
    rounds, hundredths = axis.round_thresholds(), _HUNDREDTHS[slice(*_HUNDREDTHS.searchsorted(ends))]
    plain: list[Any] = [axis.edges[[0, -1]], rounds, hundredths if s.holds_probabilities else []]
    plain += [s.thresholds[ranks], ends, asked, operating, configured]
    stops = np.unique(np.concatenate(plain))
    stops = stops[np.isfinite(stops)]
    matrices = _matrices(s, stops, configured)
    columns = {"threshold": stops, "place": axis.place(stops), **_measured(metrics.OF_THRESHOLD, matrices)}
    columns |= {name: _tidied(getattr(matrices, name)) for name in CONFUSION_COUNTS}
    del columns["cost"]  # Its prices can be changed on the page.
    if s.weighted:
        by_count = _matrices(s.by_count, stops, configured)
        columns |= {f"{rate.__name__}_by_count": rate(by_count).round(6) for rate in (precision, recall)}
    found = {
        "values": values,
        "doubts": doubts.of_series(row.series, s, mapping),
        "configured": configured,
        "round_thresholds": rounds,
        "exact_goals": exact_goals,
        "weighted": s.weighted,
        "probabilities": bool(s.holds_probabilities),
        "histogram": bars,
        "stops": columns,
        "calibration": {name: _tidied(column) for name, column in calibration.equal_weight(s)._asdict().items()},
        "deciles": {name: _tidied(column) for name, column in curves.gains_table(s).items()},
    }
    if past and (of_drift := (view.recent or {}).get(row.series)) is not None:
        recent = s if of_drift is view.histograms[row.series] else Sweep(of_drift, goals)
        estimate = Drift(recent, Reference(past)).estimate
        columns |= _measured(metrics.OF_ESTIMATE, _matrices(estimate, stops))
        found["drift"] = drift = histogram({"now": _events(recent), "reference": _events(past)})[1]
        drift["reference_events"] = past.positives + past.negatives + past.unlabelled_events
    return found


def _meeting(s: Ranking, goals: dict[str, list[float]]) -> list[float]:
    """The thresholds that best meet each goal, but for the first of each kind, which the row has."""
    return [
        find(Ranking(s.bins, s.tp, s.fp, replace(s.goals, **{name: goal}))).threshold  # type: ignore[arg-type]
        for name, find in (("max_fpr", ranking.recall_at_fpr), ("min_precision", ranking.recall_at_precision))
        for goal in goals[name][1:]
    ]


def _matrices(s: Ranking, stops: Floats, configured: Sequence[Any] = ()) -> Confusion:
    """A configured threshold may lie inside a bin, where only `at` knows the counts."""
    ranks = s.rank_of(stops)
    tp, fp, unresolved = s.tp[ranks], s.fp[ranks], np.zeros(len(stops))
    for threshold in configured:
        at, exact = stops.searchsorted(threshold), s.at(threshold)
        tp[at], fp[at], unresolved[at] = exact.tp, exact.fp, exact.unresolved
    return s.matrix(tp, fp, unresolved)  # type: ignore[arg-type]


def _hull(s: Ranking) -> Ints:
    """The ranks on the ROC curve's convex hull. Whatever the errors cost, the lowest cost is at one of them."""
    ranks: Ints = np.append(True, np.diff(s.flagged) > 0).nonzero()[0]
    while True:
        up, across = np.diff(s.tp[ranks]), np.diff(s.fp[ranks])
        corners = up[:-1] * across[1:] > up[1:] * across[:-1]
        if corners.all():
            return ranks
        ranks = ranks[np.concatenate([[True], corners, [True]])]


def _measured(table: list[metrics.Metric[Confusion]], matrices: Confusion) -> dict[str, Any]:
    return {metric.name: metric.compute(matrices).round(6) for metric in table}


def _tidied(column: Floats) -> list[float | None]:
    return list(map(tidy, column.tolist()))


def _events(s: Sweep) -> Population:
    """Drift counts events, whatever their class and weight."""
    bins = np.concatenate([s.labelled.keys >> 1, s.unlabelled_bins])
    return Population(bins, np.concatenate([s.labelled.counts, s.unlabelled.counts]).astype(float))
