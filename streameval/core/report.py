"""From the histograms of windows to rows of results, which every output format is written from."""

import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import hypot, isfinite, nan
from typing import Any, NamedTuple

from streameval.core import metrics, ranking
from streameval.core.cells import Cells
from streameval.core.curves import FIXED_CURVES
from streameval.core.drift import Drift, Reference
from streameval.core.schedule import Span
from streameval.core.series import Series
from streameval.core.sweep import Goals, Sweep

Histograms = Mapping[Series, Cells]
Values = dict[str, float | None]  # None is undefined.

CURVES = "curves"
CELLS = ("tp", "fp", "tn", "fn")


class View(NamedTuple):
    """One window at one moment."""

    window: str
    span: Span | None  # None for `all`.
    histograms: Histograms
    recent: Histograms | None  # What drift is measured on: the same, or under a delay the twin that ends now.


class Row(NamedTuple):
    series: Series
    window: str
    span: Span | None
    values: Values  # The class totals, then the metrics of the window.
    thresholds: list[Values]  # Each has the threshold, the four cells, then its metrics.
    curves: dict[str, list[float | None]]


@dataclass(frozen=True)
class Plan:
    """What to report."""

    thresholds_of: Callable[[Series], Sequence[float]] = lambda _: (0.5,)
    goals: Goals = field(default_factory=Goals)
    champion: Mapping[str, str] = field(default_factory=dict)  # The group fields that mark the champion.
    reference: Histograms | str | None = None  # Saved histograms, or the name of a window.
    names: Collection[str] = frozenset(metrics.METRICS)  # Metrics, and CURVES for those of group totals.


class Reporter:
    """Sweeps a histogram again only if it, or its reference, has changed since the last call."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._last: dict[Any, tuple[Row, float, float]] = {}
        self._chosen = {
            id(table): [metric for metric in table if metric.name in plan.names] for table in metrics.TABLES
        }

    def rows(self, views: Sequence[View]) -> list[Row]:
        """One row per series and window, in the order of the series."""
        reference, known = self.plan.reference, self._last
        if isinstance(reference, str):
            reference = next((view.histograms for view in views if view.window == reference), {})
        self._last = {}
        rows: dict[tuple[Series, str], tuple[Row, float, float]] = {}
        for series in sorted({series for view in views for series in view.histograms}):
            past, baseline = (reference or {}).get(series), None
            for view in views:
                if (cells := view.histograms.get(series)) is None:
                    continue
                recent = None if past is None else (view.recent or {}).get(series)
                # Weak references: the cache must not keep a second copy of every window alive.
                key = (series, *(part is not None and weakref.ref(part) for part in (cells, recent, past)))
                if key not in known:
                    if past is not None and baseline is None:
                        baseline = Reference(Sweep(past, self.plan.goals))
                    known[key] = self._measure(series, cells, recent, baseline)
                row, auc, stderr = self._last[key] = known[key]
                rows[series, view.window] = row._replace(window=view.window, span=view.span), auc, stderr
        return [self._against_champion(*found, rows) for found in rows.values()]

    def _measure(
        self, series: Series, cells: Cells, recent: Cells | None, reference: Reference | None
    ) -> tuple[Row, float, float]:
        sweep = Sweep(cells, self.plan.goals)
        values: Values = {
            "positives": sweep.positives,
            "negatives": sweep.negatives,
            "unlabelled": sweep.unlabelled_events,
            **self._values(metrics.OF_WINDOW, sweep),
        }
        drift = None
        if reference and recent is not None:
            drift = Drift(sweep if recent is cells else Sweep(recent, self.plan.goals), reference)
            values |= self._values(metrics.OF_DRIFT, drift)
        thresholds = []
        for threshold in self.plan.thresholds_of(series):
            matrix = sweep.at(threshold)
            found = {"threshold": threshold, **dict(zip(CELLS, map(tidy, matrix), strict=False))}
            found |= self._values(metrics.OF_THRESHOLD, matrix)
            if drift:
                found |= self._values(metrics.OF_ESTIMATE, drift.estimate.at(threshold))
            thresholds.append(found)
        wanted = FIXED_CURVES if CURVES in self.plan.names and not series.segment else ()
        curves = {c.name: list(map(tidy, c.compute(sweep, c.points).tolist())) for c in wanted}
        stderr = ranking.auc_stderr(sweep) if self.plan.champion else nan
        return Row(series, "", None, values, thresholds, curves), sweep.roc_auc, stderr

    def _against_champion(
        self, row: Row, auc: float, stderr: float, rows: Mapping[tuple[Series, str], tuple[Row, float, float]]
    ) -> Row:
        champion = self.plan.champion
        if not champion or row.series.matches(champion):
            return row
        # With several group fields, the champion's group is this one with the marking fields replaced.
        group = tuple((name, champion.get(name, value)) for name, value in row.series.group)
        rival = rows.get((row.series._replace(group=group), row.window))
        if rival is None or group == row.series.group:
            return row
        contest = metrics.Contest(auc - rival[1], hypot(stderr, rival[2]))
        return row._replace(values=row.values | self._values(metrics.OF_CONTEST, contest))

    def _values(self, table: Iterable[metrics.Metric[Any]], subject: Any) -> Values:
        return {m.name: tidy(m.compute(subject), m.rounded) for m in self._chosen[id(table)]}


def tidy(value: float, rounded: bool = True) -> float | None:
    """Undefined becomes None. Twelve digits hide the last bits, which depend on how events were batched."""
    if isinstance(value, int):
        return value
    if not isfinite(value):
        return None
    return float(value) if value.is_integer() or not rounded else float(f"{value:.12g}")
