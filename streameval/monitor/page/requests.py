"""/api/page and /api/timeline. Both are the page's own, and take the ids that its content gives."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite
from typing import Any, NamedTuple

import orjson
from confluent_kafka import KafkaException

from streameval import planning
from streameval.clock import now_ms
from streameval.core.histogram.mistakes import Mistakes
from streameval.core.metrics.classes import TARGET
from streameval.core.metrics.rows import CURVES, Plan, Reporter, Row
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import Series
from streameval.errors import Failure, UsageError
from streameval.events.fields import MappedFields
from streameval.kafka.faults import error_of
from streameval.monitor.history.period import about_lost_input
from streameval.monitor.history.reading import TooLarge, Wanted
from streameval.monitor.page.cache import Cache
from streameval.monitor.page.past import Past
from streameval.monitor.publisher import Publication
from streameval.monitor.replica import Replica
from streameval.monitor.state import GroupState
from streameval.outputs.page import document
from streameval.outputs.page.content import Content, comparable
from streameval.outputs.page.detail import FINE
from streameval.outputs.page.scope import Scope
from streameval.outputs.tables.mistakes import Sources
from streameval.units import SECOND

Query = Mapping[str, str]


class _Shown(NamedTuple):
    """One window or period."""

    view: View
    rows: Sequence[Row]  # For the tables.
    remark: str = ""  # What it lacks, and why.


class LivePage:
    """A request sweeps only the chosen series; the tables of a window come from the last sweep of all."""

    def __init__(self, replica: Replica) -> None:
        settings, results = replica.settings, replica.settings.results
        self._replica, self._plan = replica, planning.plan(results)
        self._in_tables = planning.gauge_names(results) - {CURVES}
        self._fields = MappedFields.of(results.mapping).model_fields + ([TARGET] if self._plan.targets else [])
        self._sources = Sources(settings.input.topic, (), bool(settings.input.id))
        self._past = Past(replica, self._plan)
        self._reading = threading.Lock()  # The past is read for one request at a time.
        self._periods, self._tracks = Cache[_Shown](4), Cache[dict[str, Any]](50)
        self._mistakes = Cache[dict[str, Mapping[Series, Mistakes]]](1)
        refresh_ms = min(max(settings.sweep_interval, 2 * SECOND), 10 * SECOND)
        self.html = document.live_page(
            self._plan, Scope(", ".join(settings.input.topic), results), self._fields, refresh_ms
        )

    def content(self, latest: Publication, state: GroupState, views: Sequence[View], query: Query) -> dict[str, Any]:
        """The rows of all totals and of the chosen model, and the charts of the chosen series, if it is there."""
        chosen = self._series(query)
        stored = self._past.whole(chosen)
        listed = partial(self._is_listed, stored)
        plan = self._with_reference(views, listed)
        content = Content(plan, self._replica.settings.results.mapping, self._sources, views)
        for row in latest.rows:  # The menus keep what has no events in a period.
            if listed(self._past.whole(row.series)):
                content.entry(row.series)
        wanted = _thresholds(query)
        if "period" in query:
            shown = self._compared(state, plan, stored, query)
        else:
            shown = self._window(latest, views, query.get("window"))
        for view, rows, remark in shown:
            content.add_summaries(comparable([row for row in rows if listed(self._past.whole(row.series))]))
            rivals = [Series(row.champion) for row in rows if row.series == chosen.total and row.champion is not None]
            pair = [stored._replace(model=self._past.whole(each).model) for each in (chosen, *rivals)]
            view = _only(view, {*pair, *(each.total for each in pair)})  # The totals decide what is compared.
            content.add_view(view, remark)
            own = [row for row in comparable(Reporter(plan).rows([view])) if row.series in (chosen, stored)]
            content.add_summaries(own)
            for row in own:
                if stops := content.add_detail(row, FINE, wanted).get("stops"):
                    wanted = stops["threshold"].tolist()  # So that an earlier period can follow the threshold too.
        return content.as_object(latest.findings) | {"now_ms": now_ms()}

    def track(self, state: GroupState, query: Query) -> dict[str, Any]:
        """Of `range`: two times, or how far back from now."""
        series, text = self._series(query), query.get("range", "")
        span = _span(text if ".." in text else f"{max(now_ms() - _milliseconds(text), 0)}..")
        with self._reading:
            try:
                return self._tracks.get((series, text), partial(self._past.track, state, series, span))
            except (Failure, KafkaException) as error:
                return {"error": _cause(error)}

    def _is_listed(self, chosen: Series, series: Series) -> bool:
        return (
            not series.segment or series.model == chosen.model or (series[1:] == chosen[1:] and self._is_rival(series))
        )

    def _is_rival(self, series: Series) -> bool:
        return bool(self._plan.champion) and series.matches(self._plan.champion)

    def _window(self, latest: Publication, views: Sequence[View], name: str | None) -> list[_Shown]:
        """Without a name, the first."""
        name = name or views[0].window
        mistakes = self._mistakes.get(None, self._all_mistakes).get(name, {})
        rows = [row for row in latest.rows if row.window == name]
        return [_Shown(view._replace(mistakes=mistakes), rows) for view in views if view.window == name]

    def _all_mistakes(self) -> dict[str, Mapping[Series, Mistakes]]:
        return {view.window: view.mistakes for view in self._replica.views(with_mistakes=True) or ()}

    def _compared(self, state: GroupState, plan: Plan, chosen: Series, query: Query) -> list[_Shown]:
        """The period, and the one that begins `compare` earlier, if that is given."""
        later = self._period(state, plan, chosen, query["period"], _span(query["period"]))
        if not (compare := query.get("compare")):
            return [later]
        assert later.view.span
        start_ms, end_ms = later.view.span
        back_ms = end_ms - start_ms if compare == "previous" else _milliseconds(compare)
        name, span = f"{query['period']} {compare}", Span(start_ms - back_ms, end_ms - back_ms)
        return [later, self._period(state, plan, chosen, name, span)]

    def _period(self, state: GroupState, plan: Plan, chosen: Series, name: str, span: Span) -> _Shown:
        def read(wanted: Wanted, *remarks: str) -> _Shown:
            view = self._past.period(state, name, span, chosen.model, wanted)
            assert view.span
            found_ms = state.history.root.lost_input_ms if state.history else None
            lost = about_lost_input(state.ledger, found_ms, view.span.start_ms)
            rows = Reporter(replace(plan, names=self._in_tables)).rows([view])
            return _Shown(view, rows, "; ".join([*remarks, *lost]))

        def read_what_fits() -> _Shown:
            try:
                return read(lambda series: self._is_listed(chosen, series) or self._is_rival(series))
            except TooLarge:
                remark = "it is too long to list the other segments and models; `streameval query` has no limit"
                return read({chosen, chosen.total}.__contains__, remark)

        with self._reading:
            try:
                return self._periods.get((name, chosen), read_what_fits)
            except (Failure, KafkaException) as error:
                return _Shown(View(name, span, {}, {}), [], _cause(error))

    def _with_reference(self, views: Sequence[View], wanted: Wanted) -> Plan:
        """If the reference is a window, a past period is compared with it as it is now."""
        if not isinstance(self._plan.reference, str):
            return self._plan
        windows = [view for view in views if view.window == self._plan.reference]
        binary = self._plan.binary(_only(view, set(filter(wanted, view.histograms))) for view in windows)
        return replace(self._plan, reference=binary[0].histograms if binary else None)

    def _series(self, query: Query) -> Series:
        try:
            fields = dict(orjson.loads(query.get("model") or "[]"))
            segment, value = map(str, orjson.loads(query.get("segment") or '["", ""]'))
        except ValueError, TypeError:
            raise UsageError("model and segment must be ids from the page's content") from None
        return Series(tuple((name, str(fields[name])) for name in self._fields if name in fields), segment, value)


def _only(view: View, wanted: Collection[Series]) -> View:
    histograms, recent = ({s: part[s] for s in wanted if s in part} for part in (view.histograms, view.recent or {}))
    return view._replace(histograms=histograms, recent=recent)


def _cause(error: Failure | KafkaException) -> str:
    return f"Kafka failed ({error_of(error).str()})" if isinstance(error, KafkaException) else str(error)


def _milliseconds(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 15):
        raise UsageError("a time must be whole milliseconds")
    return int(text)


def _span(text: str) -> Span:
    """START..END, or START.. for until now."""
    start, _, end = text.partition("..")
    start_ms = _milliseconds(start)
    if (end_ms := _milliseconds(end) if end else max(now_ms(), start_ms) + 1) <= start_ms:
        raise UsageError("a period must begin before it ends")
    return Span(start_ms, end_ms)


def _thresholds(query: Query) -> list[float]:
    try:
        return list(filter(isfinite, [float(query.get("threshold", ""))]))
    except ValueError:
        return []
