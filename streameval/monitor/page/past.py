"""The live page's chart over time, and the periods chosen on it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from streameval.clock import now_ms
from streameval.core.metrics.classes import parted
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.maturity import Counts, Maturity, Profile, Waits
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Model, Series
from streameval.errors import Failure
from streameval.monitor.history.reading import Wanted
from streameval.monitor.page.cache import Cache
from streameval.monitor.page.spans import SpanReader
from streameval.monitor.replica import Replica
from streameval.monitor.state import GroupState
from streameval.outputs.page.content import comparable
from streameval.outputs.page.timeline import MEASURES, Track
from streameval.units import DAY, HOUR, MINUTE, SECOND

_STEPS_MS = (SECOND, 5 * SECOND, 30 * SECOND, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY)
_MOST_POINTS, _FEWEST_POINTS = 400, 12
_ENOUGH_LABELS = 20  # Of the rarer class in a point. With fewer, the line is mostly noise.


class Past:
    def __init__(self, replica: Replica, plan: Plan) -> None:
        self._replica, self._targets = replica, plan.targets
        names = {*MEASURES, "macro_roc_auc", "base_rate"}
        self._plan = replace(plan, thresholds_of=lambda _: (), champion={}, reference=None, names=names)
        self._profiles = Cache[Mapping[Model, Profile]](20)

    def whole(self, series: Series) -> Series:
        """Without its target: the series that is stored."""
        return series._replace(model=parted(series.model)[0]) if self._targets else series

    def _reader(self, state: GroupState, span: Span, wanted: Wanted) -> SpanReader:
        return SpanReader(state, self._replica.history() if state.history else None, span, wanted)

    def period(self, state: GroupState, name: str, span: Span, model: Model, wanted: Wanted) -> View:
        """It says of this one model whether its labels are still coming."""
        with self._reader(state, span, wanted) as reader:
            view = reader.view(name, span, with_mistakes=True)
        assert view.span
        return self._maturity(state, model).marked(view, view.span)

    def track(self, state: GroupState, series: Series, span: Span) -> dict[str, Any]:
        stored, track = self.whole(series), Track()
        maturity = self._maturity(state, stored.model)
        with self._reader(state, span, {stored, stored.total}.__contains__) as reader:
            for view in self._points(reader, stored, span):
                assert view.span
                view = maturity.marked(view, view.span)._replace(histograms={stored: view.histograms[stored]})
                for row in comparable(Reporter(self._plan).rows([view])):
                    if row.series == series:
                        track.add(row)
            return track.as_object()

    def _points(self, reader: SpanReader, series: Series, span: Span) -> Iterator[View]:
        """As many as the labels can fill."""
        if (first_ms := reader.first_ms(span.start_ms)) is None:
            return
        span = Span(first_ms, max(min(span.end_ms, now_ms()), first_ms + 1))
        whole = reader.view("", span).histograms.get(series)
        counts = Counts.of(whole) if whole else Counts()
        rarer = counts.labelled // len(self._targets) if self._targets else min(counts.positives, counts.negatives)
        points = min(max(rarer // _ENOUGH_LABELS, _FEWEST_POINTS), _MOST_POINTS)
        step_ms = next((ms for ms in _STEPS_MS if ms * points >= span.end_ms - span.start_ms), _STEPS_MS[-1])
        yield from (view for view in reader.steps(span, step_ms) if series in view.histograms)

    def _maturity(self, state: GroupState, model: Model) -> Maturity:
        waits = Waits(now_ms(), now_ms(), self._replica.settings.results.delay, state.panes.join_wait_ms)
        return Maturity(lambda: self._profiles.get(model, partial(self._profile, state, model)), waits)

    def _profile(self, state: GroupState, model: Model) -> Mapping[Model, Profile]:
        """Its events by class in every pane. If they cannot be read, a span is judged by its own."""
        with suppress(Failure), self._reader(state, EVER, Series(model).__eq__) as reader:
            views = reader.steps(EVER, SECOND)
            return {model: {view.span: Counts.of(view.histograms[Series(model)]) for view in views if view.span}}
        return {}
