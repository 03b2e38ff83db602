"""/api/results with parameters: what `query` gives, from the aggregator, and within limits."""

import io
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing

from confluent_kafka import KafkaException

from streameval.clock import now_ms
from streameval.config import Config
from streameval.config.options import key_of
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import Span
from streameval.errors import Failure, UsageError
from streameval.kafka.faults import error_of
from streameval.monitor.filters import SeriesFilter
from streameval.monitor.history.period import KeptPanes
from streameval.monitor.history.reading import NotKept, TooLarge
from streameval.monitor.replica import Replica
from streameval.outputs import destination
from streameval.periods.steps import Steps
from streameval.service.http import Response, json_response

# Requests share the interpreter with the aggregator, so none may keep it busy for long, or take much of its memory.
MOST_ROWS = 20_000
_MOST_VALUES = 20  # Of one parameter.
_MOST_WINDOWS = 3

WARNING_HEADER = "Streameval-Warning"  # One for each warning that `query` would give.

# Those of `query` that name no file or address. Any other parameter chooses series.
_OPTIONS = {
    key_of(name): name
    for name in ("from_", "to", "step", "compare", "time_zone", "window", "threshold", "format", "show")
}
_CONTENT_TYPES = {
    "json": "application/x-ndjson",
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "openmetrics": "application/openmetrics-text; version=1.0.0; charset=utf-8",
    "table": "text/plain; charset=utf-8",
}


class ResultRequests:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._answering = threading.Lock()

    def answer(self, parameters: Iterable[tuple[str, str]]) -> Response | None:
        """None if this replica is not the aggregator."""
        try:
            config = self._config(parameters)
            chosen = SeriesFilter(config.match, config.results, only_totals=config.lists_mistakes)
            destination.check(config.outputs, for_request=True)
            with self._answering:
                return self._past(config, chosen) if config.asks_for_period else self._live(config, chosen)
        except KafkaException as exception:
            return json_response({"error": f"Kafka failed ({error_of(exception).str()}); try again"}, 503)
        except Failure as failure:
            statuses: Mapping[type, int] = {UsageError: 400, NotKept: 404, TooLarge: 422}
            remedy = "; ask for less, or use `streameval query`" if isinstance(failure, TooLarge) else ""
            return json_response({"error": f"{failure}{remedy}"}, statuses.get(type(failure), 500))

    def _config(self, parameters: Iterable[tuple[str, str]]) -> Config:
        given: dict[str, list[str]] = {}
        for key, text in parameters:
            name, text = (_OPTIONS[key], text) if key in _OPTIONS else ("match", f"{key}={text}")
            given.setdefault(name, []).append(text)
        for key, name in (*_OPTIONS.items(), ("the choice of series", "match")):
            most = {"window": _MOST_WINDOWS, "threshold": _MOST_VALUES, "match": _MOST_VALUES}.get(name, 1)
            if len(given.get(name, ())) > most:
                raise UsageError(f"{key} has {len(given[name])} values, and may have at most {most}")
        settings = self._replica.settings
        config = Config.of({"format": ["json"], "jobs": ["1"], **given})
        if any(config.window) and "window" in config.asked and not config.step:
            given_instead = "from and to bound one span" if config.asks_for_period else "the monitor's own are given"
            raise UsageError(f"window needs a step; without one, {given_instead}")
        stored = settings.stored_mapping | settings.stored_results | {"topic": list(settings.input.topic)}
        return config.with_defaults(stored).for_query()

    def _live(self, config: Config, chosen: SeriesFilter) -> Response | None:
        at_ms = now_ms()
        if (views := self._replica.views(with_mistakes=config.lists_mistakes)) is None:
            return None
        chosen.require_match({series for view in views for series in view.histograms})
        views = [chosen.narrowed(view) for view in views]
        _require_few_rows(sum(len(view.histograms) for view in views), config)
        found = latest.findings if (latest := self._replica.publication()) else ()
        return self._written(destination.at_one_moment(views, at_ms)._replace(findings=found), chosen, config)

    def _past(self, config: Config, chosen: SeriesFilter) -> Response | None:
        if not (history := self._replica.history()):
            return None
        chosen.require_match(history.catalogue.names.values())
        series, steps = len(history.series(chosen.needs)), Steps(config.period)
        until_ms, (from_ms, to_ms) = self._replica.counted_until_ms(history), steps.range
        if steps.step_ms:
            span = Span(max(from_ms, history.catalogue.first_ms), min(to_ms, until_ms))
            windows = len(steps.windows(steps.end_after(until_ms))) + steps.running_total
            _require_few_rows(max(series, 1) * windows * steps.count(span), config)
        else:
            _require_few_rows(series, config)
        with closing(KeptPanes(config.period, history, chosen.needs, until_ms, most_bytes(series))) as panes:
            response = self._written(panes.step_views(), chosen, config)
            return response._replace(headers=[(WARNING_HEADER, remark) for remark in panes.remarks()])

    def _written(self, views: destination.StepViews, chosen: SeriesFilter, config: Config) -> Response:
        file = io.BytesIO()
        steps = self._between_sweeps(views.steps)
        destination.write(views._replace(steps=steps, shown=chosen.shown), config.outputs, file)
        return Response(_CONTENT_TYPES[config.format], [file.getvalue()])

    def _between_sweeps(self, steps: Iterable[list[View]]) -> Iterator[list[View]]:
        for views in steps:
            with self._replica.publisher.sweeping:
                pass
            yield views


def most_bytes(series: int) -> int:
    """How much history one request for so many series may read."""
    return 16 << 20 if series > 100 else 64 << 20


def _require_few_rows(rows: int, config: Config) -> None:
    """Each row of a --show table is many rows of output."""
    most = MOST_ROWS // {"results": 1, "curves": 1000}.get(config.show, 10)
    if rows > most:
        raise TooLarge(f"this has {rows:,} rows, one for each series, step and window, over the limit of {most:,}")
