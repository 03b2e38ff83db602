"""From the histograms of windows to rows of results, which every output format is written from."""

import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import cache, cached_property
from itertools import chain, repeat
from math import nan
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.histogram import targets
from streameval.core.histogram.mistakes import Mistake
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.metrics import classes, comparison, uncertainty
from streameval.core.metrics import table as metrics
from streameval.core.metrics.comparison import Auc, Contest
from streameval.core.metrics.contests import Pair, PairedContests, closest_champions
from streameval.core.metrics.curves import FIXED_CURVES, Columns
from streameval.core.metrics.drift import Drift, Reference
from streameval.core.metrics.rates import Goals
from streameval.core.metrics.stack import together
from streameval.core.metrics.sweep import Sweep
from streameval.core.metrics.tidying import by_series, tidied, tidy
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
    complete: Span | None = None  # Only if it is partial: the time in which its series lacks no events.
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


class _Subject(NamedTuple):
    """One series in one window."""

    series: Series
    histogram: SparseHistogram
    recent: SparseHistogram | None = None  # What drift is measured on,
    past: SparseHistogram | None = None  # and against.


class Reporter:
    """Sweeps a histogram again only if it, or its reference, has changed since the last call."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._known: dict[Hashable, _Measured] = {}
        self._paired = PairedContests(plan.goals, plan.targets)
        self._references: weakref.WeakKeyDictionary[SparseHistogram, Reference] = weakref.WeakKeyDictionary()
        self._of_window, self._of_contest, self._of_drift, self._of_threshold, self._of_noise, self._of_estimate = (
            [metric for metric in table if metric.name in plan.names] for table in metrics.TABLES
        )

    def rows(self, views: Sequence[View]) -> list[Row]:
        """One row per series and window, in the order of the series. A summary comes before its targets."""
        return self.steps([views])[0]

    def steps(self, steps: Sequence[Sequence[View]]) -> list[list[Row]]:
        """The rows of each step. To sweep several together is quicker, where each has few series."""
        binary = list(map(self.plan.binary, steps))
        earlier = [[view.earlier for view in views if view.earlier] for views in binary]
        before = self._of_earlier.steps(earlier) if any(earlier) else [[] for _ in steps]
        rows = map(self._binary_rows, binary, self._measure_all(binary), before, strict=True)
        return list(map(self._with_summaries, steps, rows, strict=True))

    def _with_summaries(self, views: Sequence[View], rows: list[Row]) -> list[Row]:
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

    def _binary_rows(
        self, views: Sequence[View], measured: Mapping[tuple[Series, str], _Measured], earlier_rows: Sequence[Row]
    ) -> list[Row]:
        """With what no one histogram can tell: a contest, whether labels are still coming, and a change."""
        windows = {view.window: view for view in views}
        before = {(row.series, row.window): row for row in earlier_rows}
        rivals = self._rivals(measured) if self.plan.champion else {}
        contests = self._contests(measured, windows, rivals) if rivals else {}
        pending = [_values([metrics.LABELS_PENDING], state) for state in (False, True)]
        rows = []
        for (series, window), own in measured.items():
            view, values, earlier = windows[window], own.values.copy(), before.get((series, window))
            champion = rivals[window].get(series.model) if window in rivals else None
            if contest := contests.get((series, window)):
                values |= _values(self._of_contest, contest)
            values |= pending[self._whole(series.model) in view.pending]
            if view.earlier and "roc_auc" in values:
                change = comparison.independent(_auc(values), _auc(earlier.values if earlier else {}))
                values |= _values(metrics.OF_CHANGE, change)
            # A change can rest on a partial span too.
            complete = view.partial.get(series.segment) or (earlier.complete if earlier else None)
            listed = view.mistakes.get(series)
            mistakes = listed.worst(negated=self.plan.goals.positive_when_low) if listed else ()
            found = values, own.thresholds, own.curves, champion, own.table, complete, earlier, view.zone, mistakes
            rows.append(Row(series, window, view.span, *found, weighted=own.weighted))
        return rows

    def _whole(self, model: Model) -> Model:
        return classes.parted(model)[0] if self.plan.targets else model

    @cached_property
    def _of_earlier(self) -> Reporter:
        return Reporter(
            replace(self.plan, champion={}, reference=None, table=None, names={*self.plan.names} - {CURVES})
        )

    def _contests(
        self,
        measured: Mapping[tuple[Series, str], _Measured],
        windows: Mapping[str, View],
        rivals: Mapping[str, Mapping[Model, Model]],
    ) -> dict[tuple[Series, str], Contest]:
        """Of each challenger: paired if it can be, and otherwise independent."""
        facing, independent = {}, {}
        for (series, window), own in measured.items():
            champion, histograms = rivals.get(window, {}).get(series.model), windows[window].histograms
            if champion is not None and (rival := series._replace(model=champion)) in histograms:
                facing[series, window] = Pair(series.model, champion, histograms[series], histograms[rival])
                independent[series, window] = comparison.independent(own.auc, measured[rival, window].auc)
        paired = zip(facing, self._paired.of(list(facing.values())), strict=True)
        return {place: contest or independent[place] for place, contest in paired}

    def _rivals(self, measured: Mapping[tuple[Series, str], _Measured]) -> dict[str, dict[Model, Model]]:
        """By window. A model's segments face the same rival as its total."""
        labelled: dict[str, dict[Model, int]] = {}
        for (series, window), own in measured.items():
            if not series.segment and any(own.values[name] for name in TOTALS):
                count = (own.values["positives"] or 0) + (own.values["negatives"] or 0)
                labelled.setdefault(window, {})[series.model] = int(count)
        return {window: closest_champions(self.plan.champion, models) for window, models in labelled.items()}

    def _measure_all(self, steps: Sequence[Sequence[View]]) -> list[dict[tuple[Series, str], _Measured]]:
        """For each step, by series and window."""
        known, self._known = self._known, {}
        keys: list[dict[tuple[Series, str], Hashable]] = [{} for _ in steps]
        due: dict[Hashable, _Subject] = {}
        for views, own_keys in zip(steps, keys, strict=True):
            for window, subject in self._subjects(views):
                # Weak references: the cache must not keep a second copy of every window alive.
                key = (subject.series, *[weakref.ref(part) for part in subject[1:] if part is not None])
                own_keys[subject.series, window] = key
                if key in known:
                    self._known[key] = known[key]
                else:
                    due[key] = subject
        del known
        kind_of = cache(lambda series: (*self.plan.thresholds_of(series), self._has_curves(series)))
        for alike in together((key, each.histogram, kind_of(each.series)) for key, each in due.items()):
            self._known.update(zip(alike, self._measure([due[key] for key in alike]), strict=True))
        return [{place: self._known[key] for place, key in own_keys.items()} for own_keys in keys]

    def _subjects(self, views: Sequence[View]) -> Iterator[tuple[str, _Subject]]:
        saved = self.plan.reference
        if isinstance(saved, str):
            saved = next((view.histograms for view in views if view.window == saved), None)
        for series in sorted({series for view in views for series in view.histograms}):
            past = self.plan.past_of(series, saved) if saved else None
            for view in views:
                if (histogram := view.histograms.get(series)) is not None:
                    recent = None if past is None else (view.recent or {}).get(series)
                    yield view.window, _Subject(series, histogram, recent, past)

    def _has_curves(self, series: Series) -> bool:
        return CURVES in self.plan.names and not series.segment

    def _measure(self, alike: Sequence[_Subject]) -> list[_Measured]:
        plan, sweep = self.plan, Sweep([subject.histogram for subject in alike], self.plan.goals)
        totals = dict(zip(TOTALS, (sweep.positives, sweep.negatives, sweep.unlabelled_events), strict=True))
        values = by_series(totals | _columns(self._of_window, sweep))
        thresholds = []
        for threshold in plan.thresholds_of(alike[0].series):
            matrix = sweep.at(threshold)
            found = {"threshold": np.full(len(alike), threshold), **dict(zip(CONFUSION_COUNTS, matrix, strict=False))}
            found |= _columns(self._of_threshold, matrix) | _columns(self._of_noise, (sweep, threshold))
            thresholds.append(by_series(found))
        wanted = FIXED_CURVES if self._has_curves(alike[0].series) else ()
        curves = {curve.name: tidied(curve.compute(sweep, curve.points).T) for curve in wanted}
        aucs: Iterable[Auc] = repeat(Auc(nan, nan, nan))
        if plan.champion:
            of_auc = sweep.roc_auc, uncertainty.auc_stderr(sweep), uncertainty.auc_error_bound(sweep)
            aucs = map(Auc, *(column.tolist() for column in of_auc), strict=True)
        weighted = (sweep.mass_of != sweep.counts_of).any(axis=(0, 1)).tolist() if sweep.weighted else repeat(False)
        measured = []
        for n, (subject, auc, has_weights) in enumerate(zip(alike, aucs, weighted, strict=False)):
            own, at = values[n], [each[n] for each in thresholds]
            if subject.past is not None and subject.recent is not None:
                drift = Drift(Sweep(subject.recent, plan.goals), self._reference(subject.past))
                own |= _values(self._of_drift, drift)
                for each in at:
                    each |= _values(self._of_estimate, drift.estimate.at(each["threshold"]))
            table = plan.table(Sweep(subject.histogram, plan.goals)) if plan.table and sweep.weight[n] > 0 else {}
            if plan.goals.positive_when_low:
                own, at, table = negated(own), list(map(negated, at)), negated(table)
            own_curves = {name: lines[n] for name, lines in curves.items()}
            measured.append(_Measured(own, at, own_curves, table, auc, has_weights))
        return measured

    def _reference(self, past: SparseHistogram) -> Reference:
        if past not in self._references:
            self._references[past] = Reference(Sweep(past, self.plan.goals))
        return self._references[past]


def negated(values: Mapping[str, Any]) -> dict[str, Any]:
    """With those that are scores negated: from a histogram's to the user's own, or back, if low scores are positive."""
    scores = [name for name in values if name.endswith(("threshold", "mean_score")) and values[name] is not None]
    return {**values, **{name: 0.0 - values[name] for name in scores}}


def _auc(values: Values) -> Auc:
    return Auc(*(nan if (value := values.get(name)) is None else value for name in OF_AUC))


def _values(table: Iterable[metrics.Metric[Any]], subject: Any) -> Values:
    return {metric.name: tidy(metric.compute(subject)) for metric in table}


def _columns(table: Iterable[metrics.Metric[Any]], subject: Any) -> dict[str, Any]:
    return {metric.name: metric.compute(subject) for metric in table}
