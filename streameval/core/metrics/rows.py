"""From the histograms of windows to rows of results, which every output format is written from."""

import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import cached_property, partial
from itertools import chain
from math import isfinite, nan
from typing import Any, NamedTuple

from streameval.core.arrays import Floats
from streameval.core.histogram import pairs, targets
from streameval.core.histogram.mistakes import Mistake
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.metrics import classes, comparison, uncertainty
from streameval.core.metrics import table as metrics
from streameval.core.metrics.comparison import Auc, Contest
from streameval.core.metrics.curves import FIXED_CURVES, Columns
from streameval.core.metrics.drift import Drift, Reference
from streameval.core.metrics.rates import Goals
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows import pairing
from streameval.core.windows.panes import Histograms, View
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import Model, Series

Values = dict[str, float | None]  # None is undefined.

CURVES, MATRIX = "curves", "confusion_matrix"
TOTALS = ("positives", "negatives", "unlabelled")
CONFUSION_COUNTS = ("tp", "fp", "tn", "fn")
OF_AUC = ("roc_auc", "roc_auc_stderr", "roc_auc_error_bound")  # What a change is computed from.


class Row(NamedTuple):
    series: Series
    window: str
    span: Span | None
    values: Values  # The class totals, then the metrics of the window.
    thresholds: list[Values]  # Each has the threshold, the four counts, then its metrics.
    curves: dict[str, list[float | None]]
    champion: Model | None = None  # Which of the champion's models it is compared with.
    table: Mapping[str, Floats] = {}  # The columns of the plan's table, if there are labelled events.
    complete: Span | None = None  # Only if its breakdown lacks events of the span: the time in which it lacks none.
    earlier: Row | None = None  # What --compare puts beside it, if the events of that span are known.
    zone: tzinfo = UTC  # In which a person reads its span.
    mistakes: Sequence[Mistake] = ()  # Of a model's total, if its view has them.
    # For a model with several classes: their names; and in its summary, the confusion matrix of single labels.
    targets: tuple[str, ...] = ()
    matrix: list[list[Any]] | None = None
    weighted: bool = False  # Whether any labelled event weighs other than 1.

    @property
    def model(self) -> Model:
        """Without the target."""
        return classes.parted(self.series.model)[0] if self.targets else self.series.model

    @property
    def is_summary(self) -> bool:
        """Of all a model's classes. It has no thresholds, and of the usual values only `unlabelled`."""
        return bool(self.targets) and self.model == self.series.model

    @property
    def auc_margin(self) -> float | None:
        """Half the width of the AUC's 95% interval."""
        stderr, error_bound = self.values.get("roc_auc_stderr"), self.values.get("roc_auc_error_bound")
        return None if stderr is None or error_bound is None else uncertainty.margin(stderr, error_bound)


@dataclass(frozen=True)
class Plan:
    """What to report."""

    thresholds_of: Callable[[Series], Sequence[float]] = lambda _: (0.5,)
    goals: Goals = field(default_factory=Goals)
    champion: Mapping[str, str] = field(default_factory=dict)  # The model fields that mark the champion.
    reference: Histograms | str | None = None  # Saved histograms, or the name of a window.
    names: Collection[str] = frozenset(metrics.METRICS)  # Metrics, and CURVES for those of model totals.
    table: Callable[[Sweep], Columns] | None = None  # Such as the gains table.
    compares: bool = False  # Whether views come with earlier ones.
    targets: tuple[str, ...] = ()  # The names of the classes, if models have several.

    def binary(self, views: Iterable[View]) -> list[View]:
        """With a series for each target in place of a model with several classes."""
        return [classes.by_target(view, self.targets) for view in views]

    def past_of(self, series: Series, saved: Histograms) -> SparseHistogram | None:
        """Saved histograms without a model, such as one model's holdout, serve every model."""
        return saved.get(series, saved.get(series._replace(model=series.model[-1:] if self.targets else ())))


class _Measured(NamedTuple):
    values: Values
    thresholds: list[Values]
    curves: dict[str, list[float | None]]
    table: Columns
    auc: Auc
    weighted: bool


class Reporter:
    """Sweeps a histogram again only if it, or its reference, has changed since the last call."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._known: dict[Hashable, _Measured] = {}
        self._paired: dict[Hashable, Contest | None] = {}
        self._of_window, self._of_contest, self._of_drift, self._of_threshold, self._of_noise, self._of_estimate = (
            [metric for metric in table if metric.name in plan.names] for table in metrics.TABLES
        )

    def rows(self, views: Sequence[View]) -> list[Row]:
        """One row per series and window, in the order of the series. A summary comes before its targets."""
        rows = self._binary_rows(self.plan.binary(views))
        if not (names := self.plan.targets):
            return rows
        of_targets = {(row.series, row.window): row._replace(targets=names) for row in rows}
        rows = []
        for series in sorted({series for view in views for series in view.histograms}):
            for view in (view for view in views if series in view.histograms):
                if own := of_targets.get((series, view.window)):  # The view was of targets already.
                    rows.append(own)
                else:
                    parts = [of_targets[classes.of_target(series, name), view.window] for name in names]
                    rows += [self._summary(series, view, parts), *parts]
        return rows

    def _summary(self, series: Series, view: View, parts: list[Row]) -> Row:
        histogram, earlier = view.histograms[series], None
        if view.earlier and (earlier_parts := [part.earlier for part in parts if part.earlier]):
            earlier = self._of_earlier._summary(series, view.earlier, earlier_parts)
        whole = Sweep(targets.whole(histogram), self.plan.goals)
        matrix = targets.confusion_matrix(histogram, self.plan.targets)
        values: Values = {"labelled": whole.positives, "unlabelled": whole.unlabelled_events}
        chosen = [metric for metric in metrics.OF_CLASSES if metric.name in self.plan.names]
        values |= _values(chosen, classes.Summary(whole, matrix, [part.values for part in parts]))
        values |= _values([metrics.LABELS_PENDING], series.model in view.pending)
        lines, curves = None, dict[str, list[Any]]()
        if matrix is not None:
            lines = [list(map(tidy if whole.weighted else int, line)) for line in matrix.tolist()]
        if CURVES in self.plan.names and not series.segment:
            curves[MATRIX] = list(chain.from_iterable(lines)) if lines else [None] * len(parts) ** 2
        return parts[0]._replace(
            series=series,
            values=values,
            thresholds=[],
            curves=curves,
            champion=None,
            table={},
            mistakes=(),
            earlier=earlier,
            matrix=lines,
        )

    def _binary_rows(self, views: Sequence[View]) -> list[Row]:
        measured, windows = self._measure_all(views), {view.window: view for view in views}
        rivals = self._rivals(measured) if self.plan.champion else {}
        rows = []
        known, self._paired = self._paired, {}
        for (series, window), own in measured.items():
            values, model = own.values, rivals.get(window, {}).get(series.model)
            if model is not None and (rival := measured.get((series._replace(model=model), window))):
                paired = self._paired_contest(series, model, windows[window].histograms, known)
                values = values | _values(self._of_contest, paired or comparison.independent(own.auc, rival.auc))
            span, complete = windows[window].span, windows[window].partial.get(series.segment)
            row = Row(series, window, span, values, own.thresholds, own.curves, model, own.table, complete)
            rows.append(row._replace(weighted=own.weighted))
        return self._in_time(rows, windows)

    def _in_time(self, rows: list[Row], windows: Mapping[str, View]) -> list[Row]:
        """With what no one histogram can tell: whether labels are still coming, and the change from an earlier span."""
        earlier_views = [view.earlier for view in windows.values() if view.earlier]
        before = (
            {(row.series, row.window): row for row in self._of_earlier.rows(earlier_views)} if earlier_views else {}
        )
        found = []
        for row in rows:
            view, earlier = windows[row.window], before.get((row.series, row.window))
            values = row.values | _values([metrics.LABELS_PENDING], self._whole(row.series.model) in view.pending)
            if view.earlier and "roc_auc" in values:
                change = comparison.independent(_auc(values), _auc(earlier.values if earlier else {}))
                values |= _values(metrics.OF_CHANGE, change)
            if earlier and earlier.complete and not row.complete:  # Its change rests on a partial span.
                row = row._replace(complete=earlier.complete)
            listed = view.mistakes.get(row.series)
            mistakes = listed.worst(negated=self.plan.goals.positive_when_low) if listed else ()
            found.append(row._replace(values=values, earlier=earlier, zone=view.zone, mistakes=mistakes))
        return found

    def _whole(self, model: Model) -> Model:
        return classes.parted(model)[0] if self.plan.targets else model

    @cached_property
    def _of_earlier(self) -> Reporter:
        return Reporter(
            replace(self.plan, champion={}, reference=None, table=None, names={*self.plan.names} - {CURVES})
        )

    def _paired_contest(
        self, series: Series, champion: Model, histograms: Histograms, known: Mapping[Hashable, Contest | None]
    ) -> Contest | None:
        own, rival = histograms[series], histograms[series._replace(model=champion)]
        tag_of = partial(pairing.tag_of, targets=self.plan.targets)
        if (key := (series, weakref.ref(own), weakref.ref(rival))) in known:
            contest = known[key]
        elif tiles := pairs.read(own, tag_of(series.model, champion), rival, tag_of(champion, series.model)):
            contest = comparison.paired(Sweep(own, self.plan.goals), Sweep(rival, self.plan.goals), tiles)
        else:
            contest = None
        self._paired[key] = contest
        return contest

    def _rivals(self, measured: Mapping[tuple[Series, str], _Measured]) -> dict[str, dict[Model, Model]]:
        """By window. A model's segments face the same rival as its total."""
        labelled: dict[str, dict[Model, int]] = {}
        for (series, window), own in measured.items():
            if not series.segment and any(own.values[name] for name in TOTALS):
                count = (own.values["positives"] or 0) + (own.values["negatives"] or 0)
                labelled.setdefault(window, {})[series.model] = int(count)
        return {window: _closest_champions(self.plan.champion, models) for window, models in labelled.items()}

    def _measure_all(self, views: Sequence[View]) -> dict[tuple[Series, str], _Measured]:
        saved = self.plan.reference
        if isinstance(saved, str):
            saved = next((view.histograms for view in views if view.window == saved), None)
        known, self._known = self._known, {}
        measured = {}
        for series in sorted({series for view in views for series in view.histograms}):
            past, reference = self.plan.past_of(series, saved or {}), None
            for view in views:
                if (histogram := view.histograms.get(series)) is None:
                    continue
                recent = None if past is None else (view.recent or {}).get(series)
                # Weak references: the cache must not keep a second copy of every window alive.
                key = (series, *[weakref.ref(part) for part in (histogram, recent, past) if part is not None])
                if key not in known:
                    if past is not None and reference is None:
                        reference = Reference(Sweep(past, self.plan.goals))
                    known[key] = self._measure(series, histogram, recent, reference)
                measured[series, view.window] = self._known[key] = known[key]
        return measured

    def _measure(
        self, series: Series, histogram: SparseHistogram, recent: SparseHistogram | None, reference: Reference | None
    ) -> _Measured:
        sweep = Sweep(histogram, self.plan.goals)
        totals = {"positives": sweep.positives, "negatives": sweep.negatives, "unlabelled": sweep.unlabelled_events}
        values = {**totals, **_values(self._of_window, sweep)}
        drift = None
        if reference and recent is not None:
            drift = Drift(sweep if recent is histogram else Sweep(recent, self.plan.goals), reference)
            values |= _values(self._of_drift, drift)
        thresholds = []
        for threshold in self.plan.thresholds_of(series):
            matrix = sweep.at(threshold)
            found = {"threshold": threshold, **dict(zip(CONFUSION_COUNTS, map(tidy, matrix), strict=False))}
            found |= _values(self._of_threshold, matrix) | _values(self._of_noise, (sweep, threshold))
            if drift:
                found |= _values(self._of_estimate, drift.estimate.at(threshold))
            thresholds.append(found)
        wanted = FIXED_CURVES if CURVES in self.plan.names and not series.segment else ()
        curves = {curve.name: list(map(tidy, curve.compute(sweep, curve.points).tolist())) for curve in wanted}
        auc = Auc(sweep.roc_auc, nan, nan)
        if self.plan.champion:
            auc = Auc(sweep.roc_auc, uncertainty.auc_stderr(sweep), uncertainty.auc_error_bound(sweep))
        table = self.plan.table(sweep) if self.plan.table and sweep.weight > 0 else {}
        if self.plan.goals.positive_when_low:
            values, thresholds, table = negated(values), list(map(negated, thresholds)), negated(table)
        weighted = sweep.weighted and bool((sweep.labelled.weights != sweep.labelled.counts).any())
        return _Measured(values, thresholds, curves, table, auc, weighted)


def negated(values: Mapping[str, Any]) -> dict[str, Any]:
    """With those that are scores negated: from a histogram's to the user's own, or back, if low scores are positive."""
    scores = [name for name in values if name.endswith(("threshold", "mean_score")) and values[name] is not None]
    return {**values, **{name: 0.0 - values[name] for name in scores}}


def _closest_champions(champion: Mapping[str, str], labelled: Mapping[Model, int]) -> dict[Model, Model]:
    """For each challenger, the champion's model that shares most of its fields, and of those the most labelled.

    The champion can be several models: one for each version or region, say.
    `labelled` has the number of labelled events of each model that is active in the window.
    """
    marks = set(champion.items())
    ordered = sorted(labelled, key=lambda model: (labelled[model], model), reverse=True)
    candidates = {frozenset(model) - marks: model for model in ordered if marks <= set(model)}
    found = {}
    for model in labelled if candidates else ():
        if not marks <= set(model):
            fields = frozenset(pair for pair in model if pair[0] not in champion)
            closest = fields if fields in candidates else max(candidates, key=lambda other: len(other & fields))
            found[model] = candidates[closest]
    return found


def _auc(values: Values) -> Auc:
    return Auc(*(nan if (value := values.get(name)) is None else value for name in OF_AUC))


def _values(table: Iterable[metrics.Metric[Any]], subject: Any) -> Values:
    return {metric.name: tidy(metric.compute(subject), metric.rounded) for metric in table}


def tidy(value: float, rounded: bool = True) -> float | None:
    """Undefined becomes None. Twelve digits hide the last bits, which depend on how events were batched."""
    if isinstance(value, int):
        return value
    if not isfinite(value):
        return None
    return float(value) if value.is_integer() or not rounded else float(f"{value:.12g}")
