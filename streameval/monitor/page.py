"""The live page's data. A request sweeps only the chosen series; its tables come from the last sweep of all."""

import threading
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

from streameval import planning
from streameval.config.settings import Monitor
from streameval.core.metrics.rows import Reporter, Row
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.monitor.publisher import Publication
from streameval.outputs.page import document
from streameval.outputs.page.content import FINE, Content, ids_of, worst_first
from streameval.outputs.page.timeline import Timeline
from streameval.units import HOUR, SECOND

_KEEP_TIMELINE_MS = 12 * HOUR


class LivePage:
    def __init__(self, settings: Monitor) -> None:
        self._plan = planning.plan(settings.results)
        self._timeline = Timeline(_KEEP_TIMELINE_MS)
        self._lock = threading.Lock()
        refresh_ms = min(max(settings.sweep_interval, 2 * SECOND), 10 * SECOND)
        self.html = document.live_page(self._plan, ", ".join(settings.input.topic), refresh_ms)

    def remember(self, publication: Publication) -> None:
        with self._lock:
            self._timeline.add(publication.at_ms, publication.rows)

    def content(self, rows: Sequence[Row], views: Sequence[View], query: Mapping[str, str]) -> dict[str, Any]:
        """A model, segment or window that is not there gives way to the first that is."""
        view = next((view for view in views if view.window == query.get("window")), views[0])
        rows = [row for row in rows if row.window == view.window and row.series in view.histograms]
        totals = [row for row in rows if not row.series.segment]
        models = {ids_of(row.series)[0]: row.series.model for row in totals}
        model = models.get(query.get("model", ""), next(iter(models.values()), ()))
        segments = [row for row in rows if row.series.segment and row.series.model == model]
        chosen = next((r.series for r in segments if ids_of(r.series)[1] == query.get("segment")), Series(model))
        champion = next((row.champion for row in totals if row.series.model == model), None)
        pair = {chosen} if champion is None else {chosen, chosen._replace(model=champion)}
        compared = [row for row in rows if row.series in pair]
        needed = pair | {series.total for series in pair}  # The totals decide what is compared.
        narrowed = [v._replace(histograms={s: v.histograms[s] for s in needed & v.histograms.keys()}) for v in views]
        with self._lock:
            content = Content(self._plan, views, [*totals, *segments, *compared], self._timeline)
            for row in Reporter(self._plan).rows(narrowed) if totals else []:
                if (row.series, row.window) == (chosen, view.window):
                    content.add_detail(row, FINE, _thresholds(query))
                    for line in [row, *compared, *sorted(segments, key=worst_first)[:1]]:
                        content.add_timeline(line.series)
            return content.as_object()


def _thresholds(query: Mapping[str, str]) -> list[float]:
    try:
        return list(filter(isfinite, [float(query.get("threshold", ""))]))
    except ValueError:
        return []
